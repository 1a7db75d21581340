"""Every value of the 8- and 16-bit types, and the extremes of the wider ones. Results must match bit for bit."""

import itertools

import numpy as np
import pytest
from edge_values import DTYPES, FLOATS, FP8, INTEGERS, can_convert, codes, converted, edges, every_value, exact

pytestmark = pytest.mark.usefixtures("rng")  # which silences NumPy


def assert_same(found, wanted, expression, inputs):
    wrong = np.flatnonzero((codes(found) != codes(wanted)) & ~((found != found) & (wanted != wanted)))[:4]
    given = {name: each[wrong] for name, each in inputs.items()}
    assert not wrong.size, f"{expression} of {given} is {found[wrong]}, not {wanted[wrong]}"


@pytest.fixture(scope="session")
def check_lanes(launch):
    """Like `check`, over blocks or with a program for each scalar. Zeros must have the right sign."""

    def run(expected, scalars=False, **inputs):
        (size,) = {each.size for each in inputs.values()}
        block = 1 if scalars else min(size, 4096)
        outputs = {f"out{index}": np.zeros(size, each.dtype) for index, each in enumerate(expected.values())}
        lines = ["i = tl.program_id(0)" + ("" if scalars else f" * {block} + tl.arange(0, {block})")]
        lines += [f"{name} = tl.load({name} + i)" for name in inputs]
        lines += [f"tl.store({name} + i, {each})" for name, each in zip(outputs, expected, strict=True)]
        launch("\n".join(lines), (size // block,), **inputs, **outputs)
        for (expression, wanted), found in zip(expected.items(), outputs.values(), strict=True):
            assert_same(found, wanted, expression, inputs)

    return run


def casts(name, x):
    return {f"x.to(tl.{target})": converted(x, target) for target in DTYPES if can_convert(name, target)}


def extreme(x, y, larger):
    """A NaN loses to a number, and -0 is below +0."""
    a, b = exact(x), exact(y)
    return np.where((a > b if larger else a < b) | (b != b) | (a == b) & (np.signbit(a) != larger), x, y)


def operations(name, x, y):
    """Those that move or compare values, and arithmetic that rounds at most once."""
    a, b, sign = exact(x), exact(y), 1 << x.itemsize * 8 - 1
    magnitude = abs(x) if name in INTEGERS else np.where(a == a, (codes(x) & sign - 1).view(x.dtype), x)
    larger = extreme(x, y, larger=True)
    widened = larger if x.itemsize > 2 else converted(larger, "int32" if name in INTEGERS else "float32")
    expected = {"tl.abs(x)": magnitude, "tl.where(y.to(tl.float64) > 0, x, y)": np.where(b > 0, x, y)}
    expected |= {"tl.max(tl.join(x, y), -1)": widened}
    if name in FP8:
        return expected
    expected |= {"-x": -x, "x + y": x + y, "x * y": x * y, "x < y": a < b, "x != y": a != b, "~(x >= y)": ~(a >= b)}
    expected |= {"tl.maximum(x, y)": larger, "tl.minimum(x, y)": extreme(x, y, larger=False)}
    if name in INTEGERS:
        seven = x.dtype.type(7)
        return expected | {"x // 7": (x - np.fmod(x, seven)) // seven, "x + 1 > x": x + 1 > x, "~x": ~x}
    expected |= {"x + 0.0": x + x.dtype.type(0), "x * 0.0": x * x.dtype.type(0), "x - x": x - x}
    expected |= {"tl.sum(tl.join(x, y), -1)": x + y, "tl.maximum(x, 0.0)": extreme(x, np.zeros_like(x), larger=True)}
    return expected | {"tl.maximum(x, y, tl.PropagateNan.ALL)": np.where(a != a, x, np.where(b != b, y, larger))}


@pytest.mark.parametrize("name", DTYPES)
def test_blocks(check_lanes, name):
    x = every_value(name)
    y = np.random.default_rng(0).permutation(x)
    y[x == 0] = x[x == 0][::-1]  # zeros of opposite signs meet
    check_lanes(casts(name, x) | ({} if name == "int1" else operations(name, x, y)), x=x, y=y)


@pytest.mark.parametrize("name", ["int8", "uint64", *FLOATS, "float8e5", "float8e4b8"])
def test_scalars(check_lanes, name):
    x = edges(name)[:256]
    y = np.random.default_rng(0).permutation(x)
    check_lanes(casts(name, x) | operations(name, x, y), scalars=True, x=x, y=y)


@pytest.mark.parametrize("name", ["int16", "uint32", "float16", "float32", "float64"])
def test_a_chain_of_casts_rounds_at_each_step(check_lanes, name):
    x, expected = edges(name), {}
    for middle, last in itertools.permutations(("int8", "int32", "float16", "bfloat16", "float32", "float8e5"), 2):
        if middle != name and can_convert(name, middle) and can_convert(middle, last):
            # Triton, too, takes an integer straight to the narrower of two floats.
            skips = name in INTEGERS and middle == "float32" and last in FLOATS
            expected[f"x.to(tl.{middle}).to(tl.{last})"] = converted(x if skips else converted(x, middle), last)
    check_lanes(expected, x=x)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("int8", [-128, 127]),
        ("uint64", [2**64 - 1, 2**63 + 2**55 + 1]),
        ("float16", [-0.0, 65504, np.nan]),
        ("float32", [-np.inf, 1 + 2**-8 + 2**-23, -(2**-149)]),
    ],
)
def test_constants_fold_to_what_would_be_computed(launch, name, values):
    x = np.array(values, DTYPES[name])
    expected = casts(name, x) | operations(name, x, x[::-1].copy())
    outputs = {f"out{index}": np.zeros_like(each) for index, each in enumerate(expected.values())}
    numbers, lines = [f"float('{each}')" if name in FLOATS else each for each in x.tolist()], []
    for index, pair in enumerate(zip(numbers, numbers[::-1], strict=True)):
        shape, lane = ("(1,)", "tl.arange(0, 1)") if index % 2 else ("()", 0)
        lines += [
            f"{variable} = tl.full({shape}, {each}, tl.{name})" for variable, each in zip("xy", pair, strict=True)
        ]
        lines += [f"tl.store({out} + {index} + {lane}, {each})" for out, each in zip(outputs, expected, strict=True)]
    launch("\n".join(lines), **outputs)
    for (expression, wanted), found in zip(expected.items(), outputs.values(), strict=True):
        assert_same(found, wanted, expression, {"x": x})


def test_a_stored_number_first_takes_its_own_type(launch):
    whole, brain, double = np.zeros(1, "int32"), np.zeros(1, DTYPES["bfloat16"]), np.zeros(1)
    body = "tl.store(whole, 2.0**24 + 1)\ntl.store(brain, 2**24 + 2**16 + 1)\ntl.store(double, 0.1)"
    launch(body, whole=whole, brain=brain, double=double)
    assert (whole[0], float(brain[0]), double[0]) == (2**24, 2**24 + 2**17, float(np.float32(0.1)))


def test_fp8_with_a_bias_of_15_rounds_ties_away_and_has_no_nan(check_lanes):
    x = every_value("float16")
    magnitude = np.minimum(codes(x) & 0x7FFF, 0x3F00)
    wanted = (codes(x) >> 8 & 0x80 | magnitude + 0x40 >> 7).astype("uint8")
    wanted[x != x] = 0x7E
    every = "(x.to(tl.uint16, bitcast=True) >> 8).to(tl.uint8).to(tl.float8e4b15, bitcast=True)"
    expected = {"x.to(tl.float8e4b15)": wanted, f"tl.abs({every})": (codes(x) >> 8 & 0x7F).astype("uint8")}
    check_lanes({f"{text}.to(tl.uint8, bitcast=True)": each for text, each in expected.items()}, x=x)


def test_libdevice_at_the_ends_of_fp64(check, check_lanes):
    most, least = np.finfo(float).max, np.finfo(float).tiny
    x = np.array([0.0, -0.0, 1, -1, -2, most, -most, np.nan])
    expected = {"libdevice.sinpi(x)": x * 0, "libdevice.cospi(x % 4 + 0.5)": abs(x * 0)}
    expected |= {"libdevice.normcdfinv(x * 0 + 0.5)": abs(x * 0)}
    expected |= {"libdevice.llrint(x)": np.array([0, 0, 1, -1, -2, 2**63 - 1, -(2**63), -(2**63)])}
    expected |= {"libdevice.double2uint_rz(x)": np.array([0, 0, 1, 0, 0, 2**32 - 1, 0, 2**31], "uint32")}
    check_lanes(expected, x=x)
    expected = {"cyl_bessel_i1(x)": [np.inf, -np.inf], "lgamma(x)": [np.inf] * 2, "rhypot(x, x)": [0.5**0.5 / most] * 2}
    expected |= {"tgamma(y)": [1 / least, -1 / least], "y0(y * 2.0**-52)": [-473.9990734230043, np.nan]}
    wanted = {f"libdevice.{call}": np.array(each) for call, each in expected.items()}
    check(wanted, rtol=1e-13, x=np.array([most, -most]), y=np.array([least, -least]))


@pytest.mark.parametrize(("format_", "name"), [("e4m3", "float8e4nv"), ("e5m2", "float8e5")])
def test_a_scaled_product_takes_every_code_and_every_scale(launch, format_, name):
    a, b = np.zeros((2, 256, 32), "uint8"), np.zeros((32, 16), DTYPES["bfloat16"])
    a[0, :, 0], a[1, :, 0], b[0] = np.arange(256), codes(np.array(1, DTYPES[name])), 1
    scales, out = np.stack([np.full(256, 120), np.arange(256)]).astype("uint8"), np.zeros((2, 256, 16), "float32")
    body = f"""
        m, k, n = tl.program_id(0) * 256 + tl.arange(0, 256)[:, None], tl.arange(0, 32), tl.arange(0, 16)
        left, right = tl.load(a + m * 32 + k), tl.load(b + k[:, None] * 16 + n)
        tl.store(out + m * 16 + n, tl.dot_scaled(left, tl.load(scales + m), "{format_}", right, None, "bf16"))
    """
    launch(body, (2,), a=a, b=b, scales=scales, out=out)
    factors = np.where(scales == 255, np.nan, 2.0 ** (scales - 127.0))
    np.testing.assert_array_equal(out[..., 5], a[..., 0].view(DTYPES[name]).astype(float) * factors)


@pytest.mark.parametrize(("precision", "error"), [("tf32", 2.0**-13), ("ieee", 2.0**-21)])
@pytest.mark.parametrize("left", ["float32", "bfloat16"])
def test_fp32_products_over_the_whole_range(launch, rng, precision, error, left):
    most = np.finfo("float32").max
    ends = [0, 1, 0.5, 2, 257, 1 + 2**-10, 1e30, 3.4e38, most / 2, most, np.inf, np.nan]
    anywhere = rng.uniform(1, 2, 104) * rng.choice([-1, 1], 104) * 2.0 ** rng.integers(-109, 128, 104)
    y = np.concatenate([ends, np.negative(ends), anywhere]).astype("float32")
    x = y.astype(DTYPES[left])
    body = f"""
        i, k = tl.arange(0, 128), tl.arange(0, 16)
        a = tl.load(x + i[:, None] + k, k == 0, 0).to(tl.float32)
        b = tl.load(y + i + k[:, None], k[:, None] == 0, 0)
        tl.store(out + i[:, None] * 128 + i, tl.dot(a, b, input_precision="{precision}"))
        tl.store(turned + i[:, None] * 128 + i, tl.dot(b.T, a.T, input_precision="{precision}"))
    """
    out, turned = np.zeros((2, 128, 128), "float32")
    launch(body, x=x, y=y, out=out, turned=turned)
    wanted = np.outer(x.astype("float32"), y)
    for found in (out, turned.T):
        np.testing.assert_allclose(found, wanted, rtol=error, atol=2.0**-146)
        if precision == "ieee":
            np.testing.assert_array_equal(found[1], y)


@pytest.mark.parametrize("name", ["float8e4nv", "float8e5"])
def test_fp8_arithmetic_that_folds_away(check_lanes, name):
    x = every_value(name).astype("float32")
    x, narrow = np.where(np.isinf(x), 0, x), f"x.to(tl.{name})"
    expected = {
        f"{narrow} * 1.0": x,
        f"{narrow} * tl.full(x.shape, 1, tl.float16).to(tl.{name})": x,
        f"-(-tl.full(x.shape, 3, tl.{name}) * 0.5)": np.full_like(x, 1.5),
    }
    check_lanes({f"({text}).to(tl.float32)": each for text, each in expected.items()}, x=x)
