"""`tl.math` and libdevice, against NumPy and Python's `math` in FP64."""

import math
from statistics import NormalDist

import numpy as np
import pytest

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, -3.0, 1e-40, 1e-310, 1e30]
DTYPES = ["float32", "float64"]


def lifted(function, at_poles=np.nan):
    def total(*args):
        try:
            return function(*args)
        except OverflowError:
            return np.inf
        except ValueError:
            return at_poles

    return np.vectorize(total, otypes=[float])


def normal_quantile(p):
    return {0: -np.inf, 1: np.inf}[p] if p in (0, 1) else NormalDist().inv_cdf(p) if 0 < p < 1 else np.nan


def samples(rng, dtype):
    decades = np.log10(np.finfo(dtype).max)
    wide = rng.choice([-1, 1], 112) * 10 ** rng.uniform(-decades, decades, 112)
    spans = [rng.uniform(-limit, limit, 96) for limit in (1, 4, 30, 750)]
    return np.concatenate([SPECIAL, wide, *spans]).astype(dtype)


def check_ulps(check, dtype, ulps, expected, **inputs):
    info = np.finfo(dtype)
    rounded = {expression: each.astype(dtype) for expression, each in expected.items()}
    check(rounded, rtol=ulps * info.eps, atol=ulps * info.smallest_subnormal, **inputs)


GROUPS = {
    "exponentials": {"exp": np.exp, "exp2": np.exp2, "exp10": lambda x: 10**x, "expm1": np.expm1, "cbrt": np.cbrt},
    "logarithms": {"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p},
    "circular": {"sin": np.sin, "cos": np.cos, "tan": np.tan},
    "inverse": {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "rsqrt": lambda x: 1 / np.sqrt(x)},
    "hyperbolic": {"sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh},
    "area": {"asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh},
    "error": {"erf": lifted(math.erf), "erfc": lifted(math.erfc)},
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.slow
def test_within_four_epsilons(check, rng, group, dtype):
    x = samples(rng, dtype)
    check_ulps(check, dtype, 4, {f"libdevice.{name}(x)": f(x.astype(float)) for name, f in GROUPS[group].items()}, x=x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_of_two_arguments(check, rng, dtype):
    x = np.concatenate([np.repeat(SPECIAL, 16), samples(rng, dtype)[256:], samples(rng, dtype)]).astype(dtype)
    y = np.concatenate([np.tile(SPECIAL, 16), rng.uniform(-100, 100, 256), rng.integers(-3, 4, 512)]).astype(dtype)
    a, b = x.astype(float), y.astype(float)
    expected = {"libdevice.pow(x, y)": a**b, "libdevice.atan2(x, y)": np.arctan2(a, b)}
    check_ulps(check, dtype, 4, expected | {"libdevice.hypot(x, y)": np.hypot(a, b)}, x=x, y=y)


@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_functions(check, rng, dtype):
    x, y, n = samples(rng, dtype), rng.permutation(samples(rng, dtype)), rng.integers(-1200, 1200, 512, "int32") >> 1
    ordinary = np.isfinite(x) & (x != 0)
    expected = {"floor(x)": np.floor(x), "ceil(x)": np.ceil(x), "trunc(x)": np.trunc(x), "rint(x)": np.rint(x)}
    expected |= {"round(x)": np.trunc(x) + np.trunc(2 * np.modf(x)[0]), "sqrt(x)": np.sqrt(x), "isinf(x)": np.isinf(x)}
    expected |= {
        "copysign(x, y)": np.copysign(x, y),
        "nextafter(x, y)": np.nextafter(x, y),
        "signbit(x)": np.signbit(x),
    }
    expected |= {"ldexp(x, n)": np.ldexp(x, n), "remainder(x, y)": lifted(math.remainder)(x, y).astype(dtype)}
    expected |= {"ilogb(x)": np.where(ordinary, np.frexp(x)[1] - 1, np.where(np.isinf(x), 2**31 - 1, -(2**31)))}
    expected |= {"float2int_rd(x)": np.nan_to_num(np.floor(x.astype(float))).clip(-(2**31), 2**31 - 1).astype("int32")}
    check({f"libdevice.{call}": each for call, each in expected.items()}, x=x, y=y, n=n)


@pytest.mark.slow
def test_gamma_and_the_normal_distribution(check, rng):
    x = np.concatenate([[1, 2, 0.5, 1e-300, np.inf, np.nan, 171.5, 172], rng.uniform(-30, 30, 120)])
    p = np.concatenate([[0, 1, 0.5, 2, np.nan, 1e-300, 1e-20, 1 - 1e-12], rng.random(120)])
    check({"libdevice.lgamma(x)": lifted(math.lgamma)(x)}, rtol=1e-14, atol=2e-14, x=x)
    expected = {"libdevice.tgamma(x)": lifted(math.gamma)(x), "libdevice.normcdfinv(p)": lifted(normal_quantile)(p)}
    check(expected | {"libdevice.normcdf(x)": lifted(math.erfc)(-x / math.sqrt(2)) / 2}, rtol=2e-13, x=x, p=p)
    small = np.concatenate([[0, 1, -1, 1e-200], rng.uniform(-1, 1, 60)])
    check({"libdevice.erf(libdevice.erfinv(x))": small}, rtol=1e-15, x=small)


@pytest.mark.slow
def test_bessel_functions_match_their_integrals(check, rng):
    x = rng.uniform(0.1, 40, 64)
    nodes, weights = np.polynomial.legendre.leggauss(400)

    def integral(integrand, end):
        return integrand((nodes[:, None] + 1) * end / 2).T @ weights * end / 2 / np.pi

    for n in (0, 1):
        j = integral(lambda t, n=n: np.cos(n * t - x * np.sin(t)), np.pi)
        y = integral(lambda t, n=n: np.sin(x * np.sin(t) - n * t), np.pi)
        y -= integral(lambda t, n=n: (np.exp(n * t) + (-1) ** n * np.exp(-n * t)) * np.exp(-x * np.sinh(t)), 8)
        i = integral(lambda t, n=n: np.exp(x * np.cos(t)) * np.cos(n * t), np.pi)
        expected = {f"libdevice.j{n}(-x)": j * (-1) ** n, f"libdevice.y{n}(x)": y, f"libdevice.cyl_bessel_i{n}(x)": i}
        check(expected, rtol=1e-11, atol=1e-11, x=x)

    n = rng.integers(0, 30, 64)
    j = integral(lambda t: np.cos(n * t - x * np.sin(t)), np.pi)
    y = integral(lambda t: np.sin(x * np.sin(t) - n * t), np.pi)
    y -= integral(lambda t: np.exp(n * t - x * np.sinh(t)) + (-1) ** n * np.exp(-n * t - x * np.sinh(t)), 9)
    check({"libdevice.jn(n, -x)": j * (-1) ** n, "libdevice.yn(n, x)": y}, rtol=1e-10, atol=1e-10, x=x, n=n)


@pytest.mark.slow
def test_bessel_functions_of_any_order_at_their_limits(check):
    n = np.array([0, 3, 3, 3, -1, 3, 200, 5], "int32")
    x = np.array([0, 0, np.inf, np.nan, 1, -np.inf, 1e-3, -1e-3], "float32")
    j = np.array([1, 0, 0, np.nan, np.nan, 0, 0, -(5e-4**5) / 120], "float32")
    y = np.array([-np.inf, -np.inf, 0, np.nan, np.nan, np.nan, -np.inf, np.nan], "float32")
    check({"libdevice.jn(n, x)": j, "libdevice.yn(n, x)": y}, rtol=1e-6, x=x, n=n)


@pytest.mark.parametrize("bits", [32, 64])
def test_integer_functions(check, rng, bits):
    x, y = rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (2, 64), f"int{bits}") >> rng.integers(0, bits, 64, "int8")
    x[0] = 0

    def each(function):
        results = [
            function(a, b, f"{a % 2**bits:0{bits}b}") % 2**bits for a, b in zip(x.tolist(), y.tolist(), strict=True)
        ]
        return np.array(results, f"uint{bits}").view(x.dtype)

    expected = {
        "libdevice.clz(x)": each(lambda a, b, digits: (digits + "1").index("1")),
        "libdevice.popc(x)": each(lambda a, b, digits: digits.count("1")),
        "libdevice.ffs(x)": each(lambda a, b, digits: digits[::-1].find("1") + 1),
        "libdevice.brev(x)": each(lambda a, b, digits: int(digits[::-1], 2)),
        "libdevice.mulhi(x, y)": each(lambda a, b, digits: a * b >> bits),
        "libdevice.rhadd(x, y)": each(lambda a, b, digits: a + b + 1 >> 1),
        "tl.umulhi(x, y)": each(lambda a, b, digits: (a % 2**bits) * (b % 2**bits) >> bits),
    }
    check(expected, x=x, y=y)


def test_byte_permutation_and_directed_conversions(check):
    x, odd = np.array([0x33221100, 0x33221100], "int32"), np.array([2**24 + 1, -(2**24) - 1], "int32")
    expected = {"libdevice.byte_perm(x, 0x77665544, 0x0527)": np.array([0x00552277] * 2, "int32")}
    expected["libdevice.int2float_rd(odd)"] = np.array([2**24, -(2**24) - 2], "float32")
    expected["libdevice.int2float_rz(odd)"] = np.array([2**24, -(2**24)], "float32")
    expected["libdevice.double2float_ru(odd.to(tl.float64))"] = np.array([2**24 + 2, -(2**24)], "float32")
    check(expected, x=x, odd=odd)


def test_sigmoid_softmax_and_half_turns(check, rng):
    x = rng.normal(0, 3, (4, 16)).astype("float32")
    a = x.astype(float)
    expected = {"x.sigmoid()": 1 / (1 + np.exp(-a)), "tl.softmax(x, 1)": np.exp(a) / np.exp(a).sum(1, keepdims=True)}
    expected |= {"libdevice.sinpi(x)": np.sin(np.pi * a), "libdevice.cospi(x)": np.cos(np.pi * a)}
    check(expected | {"tl.fma(x, x, 1)": a * a + 1, "1 / x": 1 / a}, rtol=2e-6, x=x)


def test_the_small_functions(check, rng):
    x, y = rng.uniform(-3, 3, (2, 64))
    erfc, bits = lifted(math.erfc), x.view("int64")
    expected = {
        "erfcx(x)": erfc(x) * np.exp(x * x),
        "erfcinv(libdevice.erfc(x + 4))": x + 4,
        "fdim(x, y)": np.fmax(x - y, 0),
    }
    expected |= {"logb(x)": np.floor(np.log2(abs(x))), "saturatef(x)": x.clip(0, 1), "rcbrt(x)": 1 / np.cbrt(x)}
    expected |= {"rnorm3d(x, y, 2)": (x * x + y * y + 4) ** -0.5, "llround(x)": np.rint(x).astype("int64")}
    expected |= {"pow(x, y.to(tl.int32))": x ** np.trunc(y), "pow(x, 2)": x * x, "double2hiint(x)": bits >> 32}
    expected["hiloint2double(libdevice.double2hiint(x), libdevice.double2loint(x))"] = x
    check({f"libdevice.{call}": each for call, each in expected.items()}, rtol=1e-14, x=x, y=y)

    a, b = rng.integers(-(2**22), 2**22, (2, 64), "int32")
    expected = {"hadd(a, b)": a + b >> 1, "mul24(a + 2**24, b)": a * b, "sad(a, b, 5)": abs(a - b) + 5}
    check({f"libdevice.{call}": each for call, each in expected.items()}, a=a, b=b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_scalars_go_the_same_way(check, dtype):
    x, y = np.array(2.0**60, dtype), np.array(0.7, dtype)
    a, b = x.astype(float), y.astype(float)
    expected = {"x % y": np.fmod(a, b), "tl.sin(x)": np.sin(a), "libdevice.pow(x, y)": a**b, "tl.exp(y)": np.exp(b)}
    check_ulps(check, dtype, 4, expected | {"y.to(tl.float8e4nv)": np.array(0.6875)}, x=x, y=y)
