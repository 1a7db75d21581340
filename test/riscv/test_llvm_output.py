"""What LLVM makes of fixed-length vectors must decode, and give NumPy's answers."""

import re

import numpy as np
import pytest

from mtiac.codegen.backend import build_elf
from mtiac.sim.image import Image
from mtiac.target.machine import default_machine
from mtiac.target.metadata import Entry, Metadata
from mtiac.target.registers import CODE_BASE, LOCAL_BASE, VECTOR_CORE

from .harness import GLOBAL_BASE, System

TYPES = {"i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "half": "f2", "float": "f4", "double": "f8"}
SLOT = 2048  # bytes for each input and result
STACK = 65536

# Each entry is IR that ends with the result, and the result from NumPy. V is the vector type, E its element's, M the
# mask's and N the number of lanes. %a and %b are vectors, %m is %a < %b, and %in is the address of %a.
ANY_TYPE = [
    ("select M %m, V %a, V %b", lambda a, b, m: np.where(m, a, b)),
    ("shufflevector V %a, V %b, REVERSE", lambda a, b, m: a[::-1]),
    ("shufflevector V %a, V %b, ZIP", lambda a, b, m: np.stack([a, b], 1).ravel()[: len(a)]),
    ("shufflevector V %a, V %b, EVENS", lambda a, b, m: np.concatenate([a, b])[::2]),
    ("shufflevector V %a, V %b, SLIDE", lambda a, b, m: np.concatenate([a[3:], b[:3]])),
    ("shufflevector V %a, V %b, <N x i32> splat (i32 2)", lambda a, b, m: np.full_like(a, a[2])),
    ("%e = extractelement V %a, i64 3; insertelement V %b, E %e, i64 1", lambda a, b, m: np.r_[b[0], a[3], b[2:]]),
    ("call V @llvm.masked.load(ptr %in, M %m, V %b)", lambda a, b, m: np.where(m, a, b)),
    (
        "%p = getelementptr E, ptr %in, REVERSE; call V @llvm.masked.gather(<N x ptr> %p, M %m, V %b)",
        lambda a, b, m: np.where(m, a[::-1], b),
    ),
    (
        "store V %b, ptr %out; call void @llvm.masked.store(V %a, ptr %out, M %m); load volatile V, ptr %out",
        lambda a, b, m: np.where(m, a, b),
    ),
    (
        "store V %b, ptr %out; %p = getelementptr E, ptr %out, REVERSE;"
        "call void @llvm.masked.scatter(V %a, <N x ptr> %p, M %m); load volatile V, ptr %out",
        lambda a, b, m: np.where(m[::-1], a[::-1], b),
    ),
    (
        "store V %b, ptr %out; call void @llvm.masked.compressstore(V %a, ptr %out, M %m); load volatile V, ptr %out",
        lambda a, b, m: np.r_[a[m], b[m.sum() :]],
    ),
    (
        "%r = shufflevector M %m, M %m, REVERSE; %x = xor M %m, %r; sext M %x to <N x i8>",
        lambda a, b, m: -(m ^ m[::-1]).astype("i1"),
    ),
    ("%x = call i1 @llvm.vector.reduce.xor(M %m); zext i1 %x to i8", lambda a, b, m: np.int8(m.sum() % 2)),
]
INTEGER = [
    ("%p = mul V %a, %b; sub V %p, %a", lambda a, b, m: a * b - a),
    ("sdiv V %a, splat (E 7)", lambda a, b, m: (a - np.fmod(a, 7)) // 7),
    ("urem V %a, splat (E 10)", lambda a, b, m: unsigned(a) % 10),
    ("%o = or V %b, splat (E 1); srem V %a, %o", lambda a, b, m: np.fmod(a, b | 1)),
    ("%s = and V %b, splat (E 7); ashr V %a, %s", lambda a, b, m: a >> (b & 7)),
    ("call V @llvm.abs(V %a, i1 0)", lambda a, b, m: abs(a)),
    ("call V @llvm.ctpop(V %a)", lambda a, b, m: np.bitwise_count(unsigned(a)).astype(a.dtype)),
    (
        "call V @llvm.ctlz(V %a, i1 0)",
        lambda a, b, m: np.array([8 * a.itemsize - x.bit_length() for x in unsigned(a).tolist()], a.dtype),
    ),
    (
        "call V @llvm.bitreverse(V %a)",
        lambda a, b, m: np.packbits(np.unpackbits(a.byteswap().view("u1")), bitorder="little").view(a.dtype),
    ),
    ("call V @llvm.usub.sat(V %a, V %b)", lambda a, b, m: np.maximum(unsigned(a), unsigned(b)) - unsigned(b)),
    ("call E @llvm.vector.reduce.add(V %a)", lambda a, b, m: a.sum(dtype=a.dtype)),
    ("call E @llvm.vector.reduce.mul(V %a)", lambda a, b, m: a.prod(dtype=a.dtype)),
    ("call E @llvm.vector.reduce.smax(V %a)", lambda a, b, m: a.max()),
]
FLOAT = [
    ("%p = fmul V %a, %b; fsub V %p, %a", lambda a, b, m: a * b - a),
    ("%x = call V @llvm.fabs(V %a); %s = call V @llvm.sqrt(V %x); fdiv V %s, %b", lambda a, b, m: np.sqrt(abs(a)) / b),
    ("call V @llvm.fma(V %a, V splat (E 4.0), V %b)", lambda a, b, m: a * 4 + b),
    ("call V @llvm.maximum(V %a, V %b)", lambda a, b, m: np.maximum(a, b)),
    ("call V @llvm.minnum(V %a, V %b)", lambda a, b, m: np.minimum(a, b)),
    ("call V @llvm.copysign(V %a, V %b)", lambda a, b, m: np.copysign(a, b)),
    ("call V @llvm.floor(V %a)", lambda a, b, m: np.floor(a)),
    ("call V @llvm.roundeven(V %a)", lambda a, b, m: np.rint(a)),
    ("call V @llvm.round(V %a)", lambda a, b, m: np.trunc(a + np.copysign(0.5, a.astype(float))).astype(a.dtype)),
    ("%c = call M @llvm.is.fpclass(V %a, i32 8); zext M %c to <N x i8>", lambda a, b, m: a < 0),
    ("call <N x i8> @llvm.fptosi.sat(V %a)", lambda a, b, m: a.clip(-128, 127).astype("i1")),
    ("call E @llvm.vector.reduce.fadd(E 0.0, V %a)", lambda a, b, m: np.add.accumulate(a)[-1]),
    ("call E @llvm.vector.reduce.fmax(V %a)", lambda a, b, m: a.max()),
]


def unsigned(a):
    return a.view(f"u{a.itemsize}")


def casts(element):
    source = np.dtype(TYPES[element])
    for name, code in TYPES.items():
        to = np.dtype(code)
        if to != source and (source.kind, code) != ("f", "i1"):  # the floats are beyond i8
            resize = {"i": ("trunc", "sext"), "f": ("fptrunc", "fpext")}[to.kind][to.itemsize > source.itemsize]
            operation = resize if to.kind == source.kind else {"i": "fptosi", "f": "sitofp"}[to.kind]
            yield f"{operation} V %a to <N x {name}>", lambda a, b, m, to=to: a.astype(to)


def kernel(element, lanes, bodies, results):
    """Computes all the results and only then stores them, so that registers spill."""
    compare = "icmp slt" if element.startswith("i") else "fcmp olt"
    lines = [f"%second = getelementptr i8, ptr %in, i64 {SLOT}", "%a = load V, ptr %in", "%b = load V, ptr %second"]
    lines += [f"%m = {compare} V %a, %b"]
    stores = []
    for number, (body, result) in enumerate(zip(bodies, results, strict=True)):
        for name in ("out", "e", "p", "r", "x", "o", "s", "c"):
            body = re.sub(rf"%{name}\b", f"%{name}{number}", body)
        *steps, last = body.split(";")
        lines += [f"%out{number} = getelementptr i8, ptr %in, i64 {SLOT * (2 + number)}", *steps, f"%{number} = {last}"]
        kind = "f" if result.dtype.kind == "f" else "i"
        type = next(name for name, code in TYPES.items() if code == f"{kind}{result.itemsize}")
        stores += [f"store volatile {f'<N x {type}>' if result.ndim else type} %{number}, ptr %out{number}"]
    lane = np.arange(lanes)
    orders = {"REVERSE": lane[::-1], "ZIP": lane // 2 + lane % 2 * lanes, "EVENS": 2 * lane, "SLIDE": lane + 3}
    words = {name: f"<{lanes} x i32> <{', '.join(f'i32 {i}' for i in order)}>" for name, order in orders.items()}
    words |= {"V": f"<{lanes} x {element}>", "M": f"<{lanes} x i1>", "E": element, "N": str(lanes)}
    text = "\n".join(["define void @kernel(ptr %in) {", "entry:", *lines, *stores, "ret void", "}"])
    return re.sub(r"\b[A-Z]+\b", lambda found: words[found[0]], text)


@pytest.mark.parametrize("lanes", [4, 20, 128])
@pytest.mark.parametrize("element", TYPES)
@pytest.mark.slow
def test_vector_operations(element, lanes):
    random, dtype = np.random.default_rng(lanes), np.dtype(TYPES[element])
    if dtype.kind == "i":
        a, b = np.frombuffer(random.bytes(2 * lanes * dtype.itemsize), dtype).reshape(2, -1)
    else:
        a, b = random.normal(0, 100, (2, lanes)).astype(dtype)
    entries = [*ANY_TYPE, *(INTEGER if dtype.kind == "i" else FLOAT), *casts(element)]
    if lanes.bit_count() > 1:  # LLVM 22 turns this one into a plain masked store
        entries = [entry for entry in entries if "compressstore" not in entry[0]]
    bodies, functions = zip(*entries, strict=True)
    with np.errstate(over="ignore"):
        results = [np.asarray(function(a, b, a < b)) for function in functions]

    metadata = Metadata("kernel", (), (Entry(VECTOR_CORE, "kernel", 0, STACK),), STACK)
    image = Image(build_elf(kernel(element, lanes, bodies, results), metadata, default_machine()))
    assert image.starts[VECTOR_CORE] == CODE_BASE
    data = a.tobytes().ljust(SLOT, b"\0") + b.tobytes().ljust(SLOT * (1 + len(results)), b"\0")
    for address in (LOCAL_BASE + STACK, GLOBAL_BASE):
        stack = (LOCAL_BASE, LOCAL_BASE + STACK)
        system = System(image.code, address, local=bytes(STACK) + data, memory=data, stack=stack)
        assert system.run().vector_cycles
        memory = system.memory if address == GLOBAL_BASE else system.local[STACK:]
        for number, (body, result) in enumerate(zip(bodies, results, strict=True)):
            actual = np.frombuffer(memory, result.dtype, result.size, SLOT * (2 + number))
            np.testing.assert_array_equal(actual, result.ravel(), err_msg=body)
