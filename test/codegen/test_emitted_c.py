"""Unedited C gives the bits that the direct path does, in nearly as many cycles."""

import ml_dtypes
import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.target.errors import MtiacError

f16, f32 = np.float16, np.float32


@pytest.fixture
def agree(build_c):
    """Launches a kernel both ways, and gives the two reports."""

    def check(kernel, grid, **arguments):
        copies = {name: each.copy() if isinstance(each, np.ndarray) else each for name, each in arguments.items()}
        direct = kernel[grid](**arguments)
        built = build_c(direct.asm["c"])
        report = built[grid](**{each.name: copies[each.name] for each in built.metadata.parameters})
        for name, array in arguments.items():
            if isinstance(array, np.ndarray):
                assert copies[name].tobytes() == array.tobytes(), np.argwhere(copies[name] != array)
        assert arguments["out"].any()
        return direct.report, report

    return check


def small_workloads():
    rng = np.random.default_rng(0)

    def normal(*shape, dtype=f32):
        return rng.standard_normal(shape).astype(dtype)

    def matmul(m, n, k, dtype=f16, out=f16, acc=tl.float32):
        a, b = (4 * normal(m, k)).astype(dtype), (4 * normal(k, n)).astype(dtype)
        sizes = {"M": m, "N": n, "K": k, "a_row": k, "a_col": 1, "b_row": n, "b_col": 1}
        sizes |= {"ACC": acc, "BM": 64, "BN": 64, "BK": 32, "BAND": 8}
        return (
            "matmul",
            (mtiac.cdiv(m, 64) * mtiac.cdiv(n, 64),),
            {"a": a, "b": b, "out": np.zeros((m, n), out), **sizes},
        )

    x, row = normal(70, 200), normal(200)
    rows = {"x": x, "out": np.zeros_like(x), "width": 200}
    q, k, v = normal(3, 1, 128, 32, dtype=f16)
    offsets = np.array([0, 5, 5, 45, 64], np.int32)
    return {
        "add": ("add", (14,), {"x": x, "y": x[::-1].copy(), "out": np.zeros_like(x), "n": x.size, "BLOCK": 1024}),
        "bias_gelu": ("bias_gelu_residual", (55,), {**rows, "bias": row, "residual": -x, "n": x.size, "BLOCK": 256}),
        "softmax": ("softmax", (70,), {**rows, "pitch": 200, "BLOCK": 256}),
        "layernorm": (
            "layernorm_sigmoid",
            (70,),
            {**rows, "gain": row, "shift": -row, "pitch": 200, "eps": 1e-5, "BLOCK": 256},
        ),
        "transpose": ("transpose", (2, 4), {"x": x, "out": np.zeros_like(x), "rows": 70, "cols": 200, "TILE": 64}),
        "matmul": matmul(128, 128, 256),
        "matmul_int8": matmul(128, 128, 256, np.int8, np.int32, tl.int32),
        "matmul_ragged": matmul(100, 90, 150),
        "attention": (
            "causal_attention",
            (2, 1),
            {"q": q, "k": k, "v": v, "out": np.zeros_like(q), "seq": 128, "scale": 0.2, "D": 32, "BM": 64, "BN": 32},
        ),
        "embedding_bag": (
            "embedding_bag",
            (4,),
            {
                "table": normal(50, 128, dtype=f16),
                "indices": rng.integers(0, 50, 64, np.int32),
                "offsets": offsets,
                "out": np.zeros((4, 128), f32),
                "D": 128,
                "CHUNK": 32,
            },
        ),
    }


@pytest.mark.parametrize("name", small_workloads())
def test_workload(name, agree, workload_kernels):
    kernel, grid, arguments = small_workloads()[name]
    direct, through_c = agree(getattr(workload_kernels, kernel), grid, **arguments)
    assert through_c.commands == direct.commands
    assert through_c.cycles == pytest.approx(direct.cycles, rel=0.05)


def each_into_out(expressions, lanes):
    """A body that stores each expression of x and y, over blocks or over one element after another."""
    opening = "if True:\n    i = tl.arange(0, 64)" if lanes == "vector" else "for i in range(64):"
    lines = ["x, y = tl.load(xs + i), tl.load(ys + i)"]
    lines += [f"tl.store(out + {64 * row} + i, {each})" for row, each in enumerate(expressions)]
    return opening + "".join(f"\n    {line}" for line in lines)


def pairs(values, dtype):
    with np.errstate(over="ignore"):
        values = np.array(values).astype(dtype)
    return {"xs": np.repeat(values, 8), "ys": np.tile(values, 8)}


@pytest.mark.parametrize("lanes", ["scalar", "vector"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.slow
def test_integers_wrap(dtype, lanes, agree, define):
    bits = 8 * np.dtype(dtype).itemsize
    expressions = [
        *(
            "x + y",
            "(x - y) >> 1",
            "x * y // 3",
            "x // (y & 126)",
            "x % (y & 126)",
            "x << y",
            "x >> y",
            "1 << (y & 63)",
        ),
        *("x + 1 > x", "x * 2 // 2", "tl.abs(x)", "-x", "~x ^ y | 5", "tl.minimum(x, y)", "tl.maximum(x, 9)"),
        *("(x < y) + (x >= 3)", "(x < y) < (y > 2)", "tl.where(x > y, 1, -1) * 2147483647 * 3", "x.to(tl.int8)"),
        *(["tl.umulhi(x, y)", "libdevice.clz(x)", "libdevice.popc(x)", "x.to(tl.int32) + -2147483648"] * (bits > 16)),
    ]
    arguments = pairs([0, 1, -1, 7, 33, 65, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))], dtype)
    arguments["out"] = np.zeros((len(expressions), 64), np.int64)
    agree(define(each_into_out(expressions, lanes), *arguments), (1,), **arguments)


@pytest.mark.parametrize("lanes", ["scalar", "vector"])
@pytest.mark.parametrize("dtype", [f16, ml_dtypes.bfloat16, f32, np.float64])
@pytest.mark.slow
def test_floats_round_and_saturate(dtype, lanes, agree, define):
    expressions = [
        *("x * y + x", "x * x * y", "x % y", "x < y", "x != y", "~(x >= y)", "tl.maximum(x, y)", "tl.abs(x) * -0.1"),
        *("tl.minimum(x, y, tl.PropagateNan.ALL)", "tl.where(x == x, y, -float('inf'))", "tl.floor(x.to(tl.float64))"),
        *(f"x.to(tl.{each})" for each in ("int8", "uint8", "int32", "uint32", "int64", "float16")),
    ]
    arguments = pairs([-0.0, 1.0009765625, -300.7, 1 / 3, 3e9, -np.inf, np.nan, 1e-7], dtype)
    arguments["out"] = np.zeros((len(expressions), 64))
    kernel = define(each_into_out(expressions, lanes), *arguments)
    agree(kernel, (1,), **arguments)


def test_values_that_loops_carry_change_all_at_once(agree, define):
    body = """
        a, b, c = 1, 2, 3
        for i in range(n, 0, -2):
            a, b, c = b, c, a + i
        while a < 1000:
            if a % 2 == 0:
                a, b = b + a, a
            else:
                a, c = c * 3 + a, a
        tl.store(out, a * 1000000 + b * 1000 + c)
    """
    agree(define(body, "out", "n"), (1,), out=np.zeros(1, np.int32), n=9)


def test_gathers_scatters_and_atomics(agree, define):
    body = """
        i = tl.arange(0, 32)
        places = tl.load(order + i)
        tl.store(out + places, tl.load(x + places * places % 32, mask=i % 3 > 0, other=-1), mask=i < n)
        tl.store(out + 32, tl.atomic_add(x + 32, 1.5) + tl.atomic_max(x + 33, -2.0) + tl.atomic_xchg(x + 34, 4.0))
        tl.store(order + 32, tl.atomic_cas(order + 33, 33, 5) + tl.atomic_xor(order + 34, 6, mask=n > 40))
        tl.atomic_min(order + 35, tl.load(order + 1, volatile=True))
    """
    order = np.concatenate([np.random.default_rng(0).permutation(32), np.arange(32, 36)]).astype(np.int32)
    arguments = {"x": -np.arange(35, dtype=f32), "order": order, "out": np.zeros(33, f32), "n": 29}
    agree(define(body, *arguments), (1,), **arguments)


@pytest.mark.parametrize("length", [200, 2**15], ids=["in copies", "under locks"])
def test_blocks_of_atomics(agree, define, length):
    body = """
        tl.atomic_add(out + tl.arange(0, 8)[:, None] * pitch + tl.arange(0, 16)[None, :], 1.0)
        tl.atomic_add(out + 1, 2.0)
    """
    agree(define(body, "out", "pitch"), (12,), out=np.zeros(length, f32), pitch=20)


def test_names_and_text_that_mean_something_to_c(agree, define):
    body = """
        long = tl.load(out) + double + \\
            f32 + pe + größe + MTIA_LOCAL + t_1  # /* and */
        tl.device_print("*/ a {comment} /* \\\\ é", long)
        tl.store(out, long)
    """
    arguments = dict.fromkeys(["double", "f32", "pe", "größe", "MTIA_LOCAL", "t_1"], 3)
    direct, through_c = agree(define(body, "out", *arguments), (1,), out=np.zeros(1, np.int32), **arguments)
    assert through_c.printed == direct.printed != ()


def test_a_trap_points_into_the_c(build_c, define):
    kernel, out = define("tl.device_assert(tl.load(out) > 0, 'not positive')", "out"), np.zeros(1, np.int32)
    text = kernel.warmup(out, grid=(1,), debug=True).asm["c"]
    (line,) = (number for number, each in enumerate(text.splitlines(), 1) if "mtia_write(TRAP" in each)
    with pytest.raises(MtiacError, match=rf"(?s)(?=.*not positive).*kernel\.c:{line}:"):
        build_c(text)[(1,)](out)


def test_it_reads_like_the_kernel_and_needs_no_clang(define, monkeypatch):
    monkeypatch.setenv("PATH", "")
    body = "i = tl.program_id(0) * 64 + tl.arange(0, 64)\ntl.store(result + i, tl.exp(tl.load(scores + i)))"
    arrays = np.zeros(64, f32), np.zeros(64, f32)
    text = define(body, "scores", "result").warmup(*arrays, grid=(1,), merge_programs=False).asm["c"]
    assert "void vector_core(i64 pe, const f32 *scores, f32 *result) {" in text
    assert ".py:8: tl.store(result + i, tl.exp(tl.load(scores + i)))" in text
    for piece in ("for (i64 i = 0; i < ", "SE_EXP);", "A_FORM, mtia_front(0, FP32, 0));", "mtia_push(0, 256);"):
        assert piece in text


def test_sparse_scatters_and_tables(agree, define):
    body = """
    i = tl.arange(0, 1024)
    codes = tl.load(x + i)
    tl.store(out + tl.cumsum(codes < 9, 0), tl.load(table + codes), mask=codes < 9)
    """
    x, table = np.random.default_rng(0).integers(0, 256, 1024, np.uint8), np.arange(1, 257, dtype=f32)
    agree(define(body, "x", "table", "out"), (1,), x=x, table=table, out=np.zeros(1024, f32))
