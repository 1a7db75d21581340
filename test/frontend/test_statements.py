"""Which programs are accepted, and what is said about those that are not. Triton must agree on both."""

import textwrap
from contextlib import nullcontext

import pytest

from mtiac.target.errors import CompileError

PRELUDE = """
import math
import statistics
from typing import NamedTuple

import numpy as np

PLAIN = 3
FIXED = tl.constexpr(4)
SIZES = tl.constexpr((2, 4))

class Pair(NamedTuple):
    first: object
    second: object

class Couple(NamedTuple):
    first: object
    second: object

@aggregate
class Span:
    start: tl.tensor
    size: tl.constexpr

    @jit
    def lanes(self):
        return self.start + tl.arange(0, self.size)

    @jit
    def __add__(self, other):
        return Span(self.start + other, self.size)

@aggregate
class Doubled:
    size: tl.constexpr

    @constexpr_function
    def __init__(self, half):
        self.size = tl.constexpr(2 * half)

@constexpr_function
def wider(dtype):
    return tl.float64 if dtype == tl.float32 else tl.int64

def undecorated(x):
    return x

@jit
def sign(x):
    if x < 0:
        return -1
    if x == 0:
        return 0
    return 1

@jit
def uneven(x):
    if x < 0:
        return 1.0
    return x

@jit
def total(*values):
    result = 0
    for i in tl.static_range(len(values)):
        result += values[i]
    return result

@jit
def apply(f, x, times: tl.constexpr = 2):
    if times == 0:
        return x
    else:
        return apply(f, f(x), times - 1)

@jit
def padded(p, n):
    if n > 0:
        return tl.make_tensor_descriptor(p, [n], [1], [4], "nan"), Pair(n, 1)
    return tl.make_tensor_descriptor(p, [n], [1], [4]), Couple(n, 2)

@constexpr_function
def length(block):
    return block.shape[0]

@constexpr_function
def halved(x):
    return x // 2

@jit
def kernel(p, n):
    v = tl.arange(0, 4)
"""

ACCEPTED = [
    "tl.load(p + tl.arange(0, Doubled(2).size) + v, cache_modifier='cg')",
    "x = None\nif n > 0:\n    x = v\nelse:\n    x = -v\ntl.store(p + x, 0)",
    "if n > 0:\n    x: tl.constexpr = 'a'\nelse:\n    x: tl.constexpr = 1\nx: tl.constexpr = 2",
    "tl.store(p, sign(n) + total(1, n, n) + apply(sign, n))",
    "tl.store(p + tl.arange(0, FIXED), tl.zeros(SIZES, tl.int32).sum(0) + FIXED.value)",
    "tl.store(p, n.to(wider(n.dtype)) * math.pi)",
    "pair = Pair(n, v)\nfor i in range(n):\n    pair = Pair(pair.first + 1, pair[1] * 2)\ntl.store(p + v, pair.second)",
    "span = Span(n, 4)\nwhile span.start < 9:\n    span = span + 1\ntl.store(p + span.lanes(), 1)",
    "span = tl.aggregate_replace(Span(n, 4), size=2)\ntl.static_assert(span.lanes().shape[0] == 2)",
    "a, (b, c) = n, (1, 2.0)\ntl.static_assert(c.dtype == tl.float32)",
    "both = [x + 1 for x in (n, v)]\ntl.store(p + both[1], both[0])",
    "if n > 0:\n    x = 1\nelse:\n    x = 2\ntl.store(p, x)",
    "if n > 0:\n    x = 1\nif n > 1:\n    x = 2.0",
    "if n > 0:\n    if n > 5:\n        return\n    v += 1\ntl.store(p + v, 0)",
    "for i in tl.static_range(3):\n    if n == i:\n        return\n    tl.store(p + i, 0)",
    "for i in tl.static_range(2):\n    pass\nfor j in range(n):\n    for i in tl.static_range(3):\n        v += i",
    "for i in tl.range(n, 0, -2, num_stages=3):\n    v += i",
    "for i in range(n.to(tl.int64)):\n    tl.static_assert(i.dtype == tl.int64)",
    "for i in range(n.to(tl.int8), n.to(tl.int8), n.to(tl.int8)):\n    tl.static_assert(i.dtype == tl.int8)",
    "while tl.condition(n > 0, disable_licm=True):\n    n -= 1",
    "size: tl.constexpr\nsize = 2\ntl.arange(0, size)",
    "mode: tl.constexpr = 'a'\nif mode == 'b' and missing:\n    missing()",
    "mask = None\nif mask is not None:\n    missing()",
    "tl.store(p, n if 0 < n <= 4 else -n)",
    "if (m := n + 1) > 2:\n    tl.store(p, m)",
    "tl.store(p, max(n, 1, 2) + min(1, 2) + int(2.5) + float('inf'))",
    "tl.static_assert(isinstance(v, tl.tensor) and hasattr(v, 'shape') and v.shape + (1,) == [4, 1])",
    "print('v', v, n)\nassert n > 0, f'{FIXED} is the size'",
    "d = tl.make_tensor_descriptor(p, [n, n], [n, 1], [8, 8])\nd.store([0, n], d.load([n, 0]) + d.shape[0])",
    "x = None\nif n > 0:\n    x = v\ntl.static_assert(x is None)",
    "x = tl.int8\nif n > 0:\n    x = v\nelse:\n    x = -v\ntl.store(p + x, 0)",
    "if n > 0:\n    x = 1\n    return\nelse:\n    x = 2\ntl.store(p, x)",
    "if n > 0:\n    if True:\n        return\n    x = 1\nelse:\n    x = 2\ntl.store(p, x)",
    "if n > 0:\n    v = v * 0.5\n    if True:\n        return\n    v = v.to(tl.int32)\ntl.store(p + v, 1)",
    "tl.arange(0, halved(length(v)))",
    "tl.reduce(v, 0, tl.standard._xor_combine) + tl.reduce(v, 0, tl.cdiv) + tl.map_elementwise(total, v, n)",
    "tl.reshape(tl.multiple_of(n, 4), ()) + tl.sum(n[None]) + tl.rand(1, n) + tl.expand_dims(1, 0)",
    "tl.atomic_and(p, 1.0)",
    "tl.atomic_cas(p, 0.0, 1.0) + p.to(tl.pointer_type(tl.uint32)).atomic_cas(n, 1)",
    "tl.store(p, tl.load(p, cache_modifier='.cv'), cache_modifier='.wt')",
    "tl.arange(0, int(math.sqrt(16.0))) + statistics.median_low((1, 2, 3))",
    "tl.assume(n > 0)\ntl.assume(FIXED > 0)",
    "tl.store(p, 1) if n > 0 else tl.debug_barrier()\nx = print('a') if n > 0 else tl.assume(n < 1)",
    "d, pair = padded(p, n)\ntl.store(p + v, d.load([pair.second]))",
    "d = padded(p, n)[0]\nfor i in range(n):\n    d = tl.make_tensor_descriptor(p, [n / 2], [1], [4], 'nan')",
    "x = Pair(n, n)\nif n > 0:\n    x = Couple(n + 1, n)\ntl.store(p, x.second)",
    "x = Pair(n, n)\nfor i in range(n):\n    x = (i.to(tl.uint32), i)\ntl.static_assert(x.first.dtype == tl.int32)",
    "x = Span(n, 4)\nwhile x.start < 9:\n    x = Span(x.start + 1, 8)\ntl.static_assert(x.size == 4)",
    "x = Span(n, 4)\nif n > 0:\n    x = Span(n, 8)\ntl.static_assert(x.size == 4)",
    "x = Span(n, 4)\nif n > 0:\n    x = Span(n, 8)\nelse:\n    x = Span(n, 8)\ntl.static_assert(x.size == 8)",
    "x = Doubled(1)\nif n > 0:\n    x, n = Doubled(2), 1\nelse:\n    x = Doubled(2)\ntl.static_assert(x.size == 4)",
    "if n > 0:\n    x, n = (), 1\nelse:\n    x = ()\ntl.static_assert(len(x) == 0)",
    "while (m := n * n) > 4 and m < 99:\n    n -= 1",
    "tl.static_assert(tl.join(v.to(tl.uint32), v).dtype == tl.uint32)",
    "tl.full((4,), 2**70, tl.float32)",
]

# The line that is at fault ends in a comment, with part of the message.
REJECTED = [
    "tl.store(p, PLAIN)  # not a constexpr",
    "undecorated(n)  # not a constexpr",
    "tl.store(p, missing)  # `missing` is not defined",
    "abs(n)  # Python's `abs`",
    "tl.missing(n)  # has no attribute `missing`",
    "sign(n, n)  # too many positional arguments",
    "uneven(n)  # the result is",
    "if n > 0:\n    x = 1\ntl.store(p, x)  # `x` is not defined",
    "for i in range(n):\n    x = 1\ntl.store(p, x)  # `x` is not defined",
    "if n > 0:  # `x` is int32 on one path, but fp32 on another\n    x = 1\nelse:\n    x = 2.0",
    "if n > 0:  # `v` is int32[4] before the `if`\n    v = v * 0.5\nelse:\n    v = v * 0.25",
    "x = 0\nfor i in range(n):  # `x` is int32 before the loop, but int32[4] in it\n    x += v",
    "x: tl.constexpr = 0\nwhile n > 0:  # `x` is the compile-time value 0\n    x += 1",
    "if v > 0:  # must be a single value\n    pass",
    "if 0.5:  # must be a boolean\n    pass",
    "for i in range(n):\n    if i > 2:\n        return  # cannot `return`",
    "for i in range(n):\n    break  # `break`",
    "for i in range(0.5):  # must be integers\n    pass",
    "for i in (1, 2):  # takes one variable over `range`\n    pass",
    "for i in tl.static_range(n):  # compile-time integers\n    pass",
    "size = 4\ntl.arange(0, size)  # compile-time integers",
    "x: tl.constexpr = 1\nx: tl.constexpr = 2  # already defined",
    "mode = 'a'  # compile-time variable",
    "if n > 0:  # `x` is Span\n    x = Span(n, 2)\nelse:\n    x = Span(n, 8)",
    "x = Span(n, 4)\nif n > 0:  # `x` is Span\n    x = Span(n + 1, 8)",
    "x = (n, n)\nfor i in range(n):  # `x` is (int32, int32) before the loop\n    x = (i, 0.5)",
    "d = padded(p, n)[0]\nfor i in range(n):  # before the loop\n    d = tl.make_tensor_descriptor(p, [n], [1], [8])",
    "tl.store(p, 1) if n > 0 else n  # one alternative gives None",
    "v[0] = 1  # cannot be changed in place",
    "Span(n, 4).start = n  # cannot be changed in place",
    "a, b = n, n, n  # cannot unpack 3 values",
    "a = b = n  # chained assignment",
    "(n, n)[n]  # index must be known",
    "v**2  # `**` on tensors",
    "1 in (1, 2)  # `in`",
    "f = lambda x: x  # `lambda`",
    "n if n > 0 else 0.5  # one alternative gives",
    "int(n)  # is for compile-time values",
    "tl.static_assert(FIXED == 5, 'too small')  # too small",
    "tl.static_assert(n > 0)  # compile-time boolean",
    "tl.store(p, v)  # the value has shape [4]",
    "tl.store(p + v, 0, mask=v)  # must be boolean",
    "tl.load(p, cache_modifier='.xx')  # cache_modifier",
    "tl.atomic_add(p, 1, sem='weak')  # `sem` cannot be 'weak'",
    "tl.reduce(v, 0, uneven)  # too many positional arguments",
    "tl.make_tensor_descriptor(p, [n, n], [n, 2], [8, 8])  # last stride must be 1",
    "1 // 0  # ZeroDivisionError",
    "if n > 0:\n    return\nelse:\n    x = 1\ntl.store(p, x)  # `x` is not defined",
    "if n > 0:  # `x` is fp32 on one path\n    x = 0.5\n    return\nelse:\n    x = 1",
    "if n > 0:  # `v` is int32[4] before the `if`\n    v = v * 0.5\n    return",
    "x: tl.constexpr = None\nif n > 0:  # `x` is the compile-time value None\n    x = v",
    "FIXED.to(tl.int64)  # number 4 has no attribute `to`",
    "tl.join(v, 1)  # not the number 1",
    "tl.broadcast_to(0.5, 4)  # not the number 0.5",
    "tl.rand(n, 0)  # not the number 0",
    "tl.multiple_of(8, 4)  # not the number 8",
    "tl.max_contiguous(n, 4)  # one value for each dimension",
    "v.sum().sum()  # `sum` needs a block",
    "tl.reshape(n, 1)  # `reshape` needs a block",
    "tl.map_elementwise(sign, n)  # needs a block",
    "v.reduce(0, tl.maximum)  # must be a jit function",
    "tl.associative_scan(v, 0, combine_fn=max)  # must be a jit function",
    "tl.map_elementwise(tl.abs, v)  # must be a jit function",
    "tl.max(v, return_indices=True)  # needs an axis",
    "v.argmin(None)  # needs an axis",
    "halved(n)  # `halved` runs at compile time",
    "n.to(p.dtype)  # cannot cast int32",
    "v.to(tl.float8e5)  # cannot cast int32 to fp8e5",
    "tl.load(p.to(tl.pointer_type(tl.float8e5)), n > 0, other=0)  # the integer 0",
    "tl.load(p + v, v < n, other=v[:, None])  # has shape [4, 1]",
    "tl.load(p, cache_modifier='.wb')  # cannot be '.wb'",
    "tl.store(p, 1, cache_modifier='.ca')  # cannot be '.ca'",
    "tl.atomic_cas(p, 0.0, 1)  # of type fp32, not int32",
    "tl.atomic_cas(p + v, 0.0, 1.0)  # of type fp32[4], not fp32",
    "p.to(tl.pointer_type(tl.int64)).atomic_cas(0, 1)  # of type int64, not int32",
    "tl.assume(v >= 0)  # needs one boolean",
    "tl.assume(n)  # needs one boolean",
    "np.exp(tl.load(p))  # `exp` runs at compile time",
    "statistics.median((n, n))  # `median` runs at compile time",
]

# Triton has these, or leaves them to run for ever.
REFUSED = [
    "tl.inline_asm_elementwise('mov.b32 $0, $1;', '=r,r', [v], tl.int32, True, 1)  # `inline_asm_elementwise`",
    "tl.extra.cuda.globaltimer()  # `globaltimer` is not supported",
    "tl.extra.libdevice.rcp64h(0.5)  # `rcp64h` is not supported",
    "for i in tl.static_range(10**12):  # more than 200000 operations\n    pass",
    "while (n := n - 1) > 0:  # cannot assign to an existing variable\n    pass",
    "while True:  # never ends\n    pass",
    "for i in range(0, n, 0):  # step cannot be zero\n    pass",
    "tl.advance(tl.make_block_ptr(p, (n,), (1,), (0,), (4,), (0,)), (4,))  # is not used",
]

# Triton's frontend takes all of these, and its backend fails on those with a comment.
FP8 = "x = tl.load(p + v).to(tl.float8e5)\n"
ON_FP8 = [
    "tl.store(p + v, x + x)  # FP8 has no arithmetic",
    "tl.store(p + v, 1, mask=x < 0.5)  # FP8 has no arithmetic",
    "tl.store(p, tl.sum(x))  # FP8 has no arithmetic",
    "tl.store(p, tl.argmax(x, 0))  # FP8 has no arithmetic",
    "-x\ntl.store(p + v, (x * 1.0).to(tl.float32) + tl.abs(x) / x + tl.max(x) + -tl.full((4,), 2, x.dtype))",
]


def source(body):
    return PRELUDE + textwrap.indent(body, "    ") + "\n"


@pytest.mark.parametrize("body", ACCEPTED)
def test_accepted(kernels, body):
    assert "func.func @kernel" in kernels.ours(kernels.load(source(body)).kernel, "*fp32", "i32")


@pytest.mark.parametrize("body", ACCEPTED)
def test_accepted_as_by_triton(kernels, body):
    kernel = kernels.load_with_triton(source(body)).kernel
    assert "tt.func" in kernels.theirs(kernel, "*fp32", "i32")
    assert "func.func @kernel" in kernels.ours(kernel, "*fp32", "i32")


@pytest.mark.parametrize("body", REJECTED + REFUSED + [FP8 + each for each in ON_FP8 if "#" in each])
def test_rejected(kernels, body):
    with pytest.raises(CompileError) as caught:
        kernels.ours(kernels.load(source(body)).kernel, "*fp32", "i32")
    line, _ = caught.value.positions[-1].excerpt()
    assert line.partition("  # ")[2] in caught.value.message
    assert "  # " in line


@pytest.mark.parametrize("body", REJECTED)
def test_rejected_as_by_triton(kernels, body):
    kernel = kernels.load_with_triton(source(body)).kernel
    from triton.compiler.errors import CompilationError

    with pytest.raises((CompilationError, RuntimeError)):
        kernels.theirs(kernel, "*fp32", "i32")


@pytest.mark.parametrize("body", ON_FP8)
def test_arithmetic_on_fp8_is_rejected_where_triton_cannot_make_code_of_it(kernels, body, monkeypatch, tmp_path):
    kernel = kernels.load_with_triton(source(FP8 + body)).kernel
    import triton
    from triton.backends.compiler import GPUTarget

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    with pytest.raises(RuntimeError) if "#" in body else nullcontext():
        triton.compile(triton.compiler.ASTSource(kernel, {"p": "*fp32", "n": "i32"}), GPUTarget("cuda", 90, 32))
    with pytest.raises(CompileError) if "#" in body else nullcontext():
        kernels.ours(kernel, "*fp32", "i32")


@pytest.mark.parametrize(
    ("body", "meant"),
    [
        ("tl.stor(p, 1)", "store"),
        ("v.reshap(2, 2)", "reshape"),
        ("value = 1\ntl.store(p, valeu)", "value"),
        ("tl.store(p, FIXD)", "FIXED"),
        ("tl.load(p, maks=True)", "mask"),
        ("tl.where(n > 0, 1, 2).to(tl.float32, bit_cast=True)", "bitcast"),
        ("tl.zeros((4,), dtyp=tl.int8)", "dtype"),
        ("apply(sign, n, time=1)", "times"),
    ],
)
def test_a_misspelling_gets_a_suggestion(kernels, body, meant):
    with pytest.raises(CompileError, match=f"hint: did you mean `{meant}`"):
        kernels.ours(kernels.load(source(body)).kernel, "*fp32", "i32")


def test_endless_recursion_is_an_error(kernels):
    with pytest.raises(CompileError, match="nested more than 100 deep"):
        kernels.ours(kernels.load(source("apply(sign, n, -1)")).kernel, "*fp32", "i32")
