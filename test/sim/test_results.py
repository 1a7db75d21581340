"""What each command computes, against NumPy, `math` and exact fractions."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from tiny import ABSENT, Code, X, Y, banks, buffer, launch, number, operand, scratch

from mtiac.target.commands import COMMANDS, Unit
from mtiac.target.registers import Element, Space

f16, bf16, f32 = np.float16, ml_dtypes.bfloat16, np.float32
ELEMENTS = {np.int8: Element.INT8, np.int32: Element.INT32, np.int64: Element.INT64}
ELEMENTS |= {f16: Element.FP16, bf16: Element.BF16, f32: Element.FP32}
SPECIAL = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 1e-42, -1e-30, 3e38, -3e38, -12.5, 88.0, -100.0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Bench:
    """Puts arrays in local memory, and fetches them back after the commands."""

    def __init__(self):
        self.code, self.image = Code(), np.zeros(300_000, np.uint8)
        self.code.load(scratch(0), X, self.image.size)
        self.used = 0

    def put(self, array, flag=False):
        """The array's operand. A single row repeats, and so does a single column."""
        array = np.atleast_2d(array)
        at, self.used = self.used, self.used + -(-array.nbytes // 32) * 32
        self.image[at : at + array.nbytes] = np.frombuffer(array.tobytes(), np.uint8)
        pitch = array.shape[1] * array.itemsize if len(array) > 1 else 0
        return scratch(at, ELEMENTS[array.dtype.type], pitch, flag)

    def result(self, shape, dtype):
        start = self.used
        placed = self.put(np.zeros(shape, dtype))
        return placed, self.image[start : start + math.prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(
            shape
        )

    def run(self):
        self.code.store(X, scratch(0), self.image.size)
        launch(self.code, self.image)


def se(name, *sources, dtype=f32):
    bench, sources = Bench(), [np.atleast_2d(source) for source in sources]
    rows, columns = np.broadcast_shapes(*(source.shape for source in sources))
    operands = {key: bench.put(each, flag=each.shape[1] < columns) for key, each in zip("abc", sources, strict=False)}
    out, result = bench.result((rows, columns), dtype)
    bench.code.command(f"se.{name}", columns, rows, out=out, **operands)
    bench.run()
    return result[0] if rows == 1 else result


def assert_same(actual, expected):
    """Equal, with NaNs in the same places and zeros of the same sign."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    np.testing.assert_array_equal(actual, expected)
    assert np.array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))


UNARY = {
    "abs": np.abs,
    "neg": np.negative,
    "convert": np.positive,
    "fill": np.positive,
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "reciprocal": lambda x: 1 / x,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "cos": np.cos,
    "erf": np.vectorize(math.erf),
    "tanh": np.tanh,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "min": np.fmin, "max": np.fmax}
BINARY |= {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}


def test_every_se_command_is_covered_here():
    reductions = {f"{name}_{lines}" for name in ("sum", "min", "max") for lines in ("rows", "columns")}
    names = {name.removeprefix("se.") for name, command in COMMANDS.items() if command.unit is Unit.SE}
    assert names == {*UNARY, *BINARY, *reductions, "fma", "select"}


@pytest.mark.parametrize("name", UNARY)
def test_functions_are_correctly_rounded(name, rng):
    x = np.concatenate([SPECIAL, rng.normal(0, 4, 20_000), rng.normal(0, 1e-3, 5000)]).astype(f32)
    with np.errstate(all="ignore"):
        assert_same(se(name, x), UNARY[name](x.astype(np.float64)).astype(f32))


@pytest.mark.parametrize("name", BINARY)
def test_binary_commands_broadcast_a_row_against_a_column(name):
    row = np.array([SPECIAL], f32)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(se(name, row, row.T), BINARY[name](row, row.T).astype(f32))


def test_a_multiply_add_rounds_once(rng):
    # The product is just short of half an ulp of c, which is odd. FP64 rounds the sum to a tie, and that goes up.
    a, b = f32([1 + 2**-23] * 2) * f32([2**-24, 2**-100]), f32([1 - 2**-23] * 2) * f32([1, 2**-50])
    c = f32([1 + 2**-23, 2**-127 + 2**-149])
    assert (a.astype(np.float64) * b + c).astype(f32).tolist() != c.tolist()
    assert_same(se("fma", a, b, c), c)
    assert_same(se("fma", -a, b, -c), -c)

    a, b = rng.normal(size=(2, 300)).astype(f32)
    exact = [Fraction(float(x)) * Fraction(float(y)) - Fraction(float(x * y)) for x, y in zip(a, b, strict=True)]
    assert_same(se("fma", a, b, -(a * b)), [float(each) for each in exact])
    assert_same(
        se("fma", f32([math.inf, 0, -0.0]), f32([1, math.inf, 1]), f32([1, 1, -0.0])), [math.inf, math.nan, -0.0]
    )


@pytest.mark.parametrize("dtype", [f16, bf16])
@pytest.mark.parametrize("count", [100, 30_000])
def test_narrow_floats_convert_exactly_and_round_to_nearest_even(dtype, count, rng):
    narrow = rng.integers(0, 2**16, count).astype(np.uint16).view(dtype)
    # Many have their low bits clear, and so lie on ties.
    wide = (rng.integers(0, 2**32, count) & rng.choice([-1, -(2**12), -(2**15)], count)).astype(np.uint32).view(f32)
    with np.errstate(all="ignore"):
        assert_same(se("convert", narrow), narrow.astype(f32))
        for values in (wide, wide[abs(wide) <= 65504]):  # with and without what overflows FP16
            assert_same(se("convert", values, dtype=dtype), values.astype(dtype))


def test_int8_results_truncate_and_saturate():
    x = f32([1.9, -1.9, 127.5, 300, -300, math.inf, math.nan])
    assert se("convert", x, dtype=np.int8).tolist() == [1, -1, 127, 127, -128, 127, 0]
    assert se("add", np.int8([100, -100]), np.int8([100, -100]), dtype=np.int8).tolist() == [127, -128]


def test_int32_sources_round_to_fp32_but_compare_exactly():
    low, high = np.int32([2**24]), np.int32([2**24 + 1])
    assert se("sub", high, low)[0] == 0
    assert se("lt", low, high, dtype=np.int8)[0] == 1


def test_select_and_fill_keep_every_bit():
    payloads = np.uint32([0x7F800001, 0xFFC12345, 0x80000000]).view(f32)
    assert se("fill", payloads).tobytes() == payloads.tobytes()
    chosen = se("select", f32([math.nan, 2, -0.0]), payloads, np.int8([1, 2, 3]))
    assert chosen.tobytes() == payloads[:2].tobytes() + f32(3).tobytes()
    halves = np.uint16([0x7C01, 0xFE33]).view(f16)
    assert se("select", np.int8([0, 0]), f32([1, 1]), halves, dtype=f16).tobytes() == halves.tobytes()


def test_immediates_of_each_type_and_an_update_in_place():
    bench = Bench()
    out, result = bench.result((2, 3), f32)
    bench.code.command("se.fill", 3, 2, out=out, a=number(0.5))
    for element, bits in ((Element.INT8, -2), (Element.INT32, -30), (Element.FP16, 0x5C00), (Element.BF16, 0x4580)):
        bench.code.command("se.add", 3, 2, out=out, a=out, b=operand(Space.IMMEDIATE, bits, element))
    bench.run()
    assert (result == 0.5 - 2 - 30 + 256 + 4096).all()


@pytest.mark.parametrize(("name", "combine"), [("sum", np.add), ("min", np.fmin), ("max", np.fmax)])
@pytest.mark.parametrize(("lines", "axis"), [("rows", 1), ("columns", 0)])
@pytest.mark.parametrize("length", [0, 1, 37])
def test_reductions_start_from_their_seed(name, combine, lines, axis, length, rng):
    shape, kept = ((5, length), (5, 1)) if axis else ((length, 5), (1, 5))
    a, seed = rng.integers(-50, 50, shape).astype(f16), rng.integers(-50, 50, kept).astype(f32)
    a[:1, :1] = math.nan
    bench = Bench()
    out, result = bench.result(kept, f32)
    bench.code.command(f"se.{name}_{lines}", *shape[::-1], out=out, a=bench.put(a), b=bench.put(seed))
    bench.run()
    assert_same(result, combine.reduce(np.concatenate([seed, a], axis), axis, keepdims=True))


def test_a_reduction_counts_a_repeated_source_every_time():
    bench = Bench()
    out, result = bench.result((1, 2), f32)
    bench.code.command("se.sum_columns", 2, 10, out=out, a=bench.put(f32([1, 2])), b=number(0.5))
    bench.run()
    assert result.tolist() == [[10.5, 20.5]]


@pytest.mark.parametrize("dtype", [np.int8, f16, np.int64])
def test_the_mlu_transposes_and_repeats_rows(dtype, rng):
    bench, a = Bench(), rng.integers(-100, 100, (5, 7)).astype(dtype)
    (first, transposed), (second, repeated) = bench.result((7, 5), dtype), bench.result((3, 7), dtype)
    bench.code.command("mlu.transpose", 5, 7, out=first, a=bench.put(a))
    bench.code.command("mlu.copy", 7, 3, out=second, a=bench.put(a[0]))
    bench.run()
    assert np.array_equal(transposed, a.T) and np.array_equal(repeated, a[[0, 0, 0]])


@pytest.mark.parametrize(("dtype", "wide"), [(f16, f32), (bf16, f32), (np.int8, np.int32)])
@pytest.mark.parametrize(
    ("flip_a", "flip_b", "k"), [(False, False, 50), (True, False, 3), (False, True, 3), (False, False, 0)]
)
def test_products(dtype, wide, flip_a, flip_b, k, rng):
    a, b, c = (rng.integers(-9, 9, shape) for shape in ((33, k), (k, 70), (33, 70)))
    bench = Bench()
    out, result = bench.result(c.shape, wide)
    factors = {"a": bench.put((a.T if flip_a else a).astype(dtype), flip_a)}
    factors |= {"b": bench.put((b.T if flip_b else b).astype(dtype), flip_b)}
    bench.code.command("dpe.matmul", 70, 33, k, out=out, c=bench.put(c.astype(wide)), **factors)
    bench.run()
    assert np.array_equal(result, a @ b + c)


@pytest.mark.parametrize("k", [1024, 5001])
def test_int8_products_are_exact_at_any_depth(k):
    bench, a = Bench(), np.full((2, k), 127, np.int8)
    out, result = bench.result((2, 2), np.int32)
    bench.code.command("dpe.matmul", 2, 2, k, out=out, a=bench.put(a), b=bench.put(a, flag=True), c=ABSENT)
    bench.run()
    assert (result == 127 * 127 * k).all()


def test_the_banks_accumulate_and_feed_the_se(rng):
    bench, a, b = Bench(), rng.integers(-3, 3, (40, 8)).astype(f16), rng.integers(-3, 3, (8, 40)).astype(f16)
    out, result = bench.result((40, 40), f16)
    factors = {"a": bench.put(a), "b": bench.put(b), "bank": 3}
    bench.code.command("dpe.matmul", 40, 40, 8, out=banks(), c=ABSENT, **factors)
    bench.code.command("dpe.matmul", 40, 40, 8, out=banks(), c=banks(), **factors)
    bench.code.command("se.convert", 40, 40, out=out, a=banks(3 * 4096, pitch=2 * 32 * 4))
    bench.run()
    assert np.array_equal(result, 2 * a @ b)


def test_a_dma_has_four_dimensions_and_signed_strides():
    x, y = np.arange(4 * 5 * 6 * 8, dtype=f32).reshape(4, 5, 6, 8), np.zeros((2, 5, 3, 4), f32)
    view = x[3:1:-1, :, ::2, 7::-2]
    code, block = Code(), {"pitch2": 100, "pitch3": 1000}
    start = X + view.ctypes.data - x.ctypes.data
    code.command("dma.in", 4, 3, 5, 2, out=scratch(0, pitch=20), address=start, strides=view.strides[::-1], **block)
    code.command("dma.out", 4, 3, 5, 2, a=scratch(0, pitch=20), address=Y, strides=y.strides[::-1], **block)
    launch(code, x, y)
    assert np.array_equal(y, view)


def test_indexed_dma_moves_one_row():
    code, x, y = Code(), np.arange(20, dtype=f32).reshape(5, 4), np.zeros((5, 4), f32)
    code.command("dma.in_row", 4, 99, out=scratch(0), address=X, strides=[4, 16], index=3)
    code.command("dma.out_row", 4, 99, a=scratch(0), address=Y + 64, strides=[4, 16], index=-3)
    launch(code, x, y)
    assert np.array_equal(y[1], x[3]) and not y[[0, 2, 3, 4]].any()


def test_one_dma_may_stride_from_one_buffer_to_another():
    code, x, y = Code(), f32([1, 2]), f32([3, 4])
    code.command("dma.in", 2, 2, out=scratch(0, pitch=8), address=X, strides=[4, Y - X])
    code.command("dma.out", 2, 2, a=scratch(0, pitch=8), address=Y, strides=[4, X - Y])
    launch(code, buffers=[buffer("x", X, x), buffer("y", Y, y)])
    assert (x.tolist(), y.tolist()) == ([3, 4], [1, 2])


@pytest.mark.parametrize("columns", [2, 33, 64])
@pytest.mark.parametrize(("name", "zero"), [("min", -0.0), ("max", 0.0)])
def test_extremes_order_the_zeros_and_pass_over_any_nan(name, zero, columns):
    signalling = np.uint32(0x7F800001).view(f32)
    a, b = (np.resize(f32(each), columns) for each in ([0.0, -0.0, signalling, 1], [-0.0, 0.0, 1, signalling]))
    assert_same(se(name, a, b), np.resize([zero, zero, 1, 1], columns))

    bench = Bench()
    rows = bench.put(np.stack([np.resize(f32(each), columns) for each in ([0.0, -0.0], [-0.0, 0.0], [signalling, 1])]))
    out, result = bench.result((3, 1), f32)
    bench.code.command(f"se.{name}_rows", columns, 3, out=out, a=rows, b=bench.put(f32(np.nan)))
    bench.run()
    assert_same(result[:, 0], [zero, zero, 1])


def test_a_sum_of_negative_zeros_is_one():
    bench = Bench()
    out, result = bench.result((1, 1), f32)
    bench.code.command("se.sum_rows", 40, out=out, a=bench.put(np.full(40, -0.0, f32)), b=bench.put(f32(-0.0)))
    bench.run()
    assert_same(result, [[-0.0]])


def test_a_product_beyond_fp32_may_be_brought_back_by_its_seed():
    bench = Bench()
    a, b = (bench.put(np.array(each, ml_dtypes.bfloat16)) for each in (2.0**127, 2))
    out, result = bench.result((1, 1), f32)
    bench.code.command("dpe.matmul", 1, 1, 1, out=out, a=a, b=b, c=bench.put(f32(-(2.0**120))))
    bench.run()
    assert result[0, 0] == 2.0**128 - 2.0**120


@pytest.mark.parametrize("name", ["se.convert", "se.abs", "mlu.copy"])
@pytest.mark.parametrize("shift", [-4, 4])
def test_a_result_may_overlap_its_source_anyhow(name, shift):
    bench, x = Bench(), np.arange(3002, dtype=f32)
    bench.put(x)
    bench.code.command(name, 1500, 2, out=scratch(4 + shift, pitch=6000), a=scratch(4, pitch=6000))
    bench.run()
    assert np.array_equal(bench.image[4 + shift :][:12_000].view(f32), x[1:-1])
