"""`tl.extra.libdevice`: the C-like mathematical library of GPUs, for FP32, FP64 and integers."""

import math
import operator
from collections.abc import Callable
from functools import partial

from mtiac.language import math as tl_math
from mtiac.language.arithmetic import clamp, promote, where
from mtiac.language.builder import emit, refused, require_option
from mtiac.language.casts import cast, to_tensor, type_of
from mtiac.language.dtypes import dtype, float32, float64, get_int_dtype, int32, int64, uint32, uint64
from mtiac.language.libm import bessel, directed, elementary, floats, special
from mtiac.language.shapes import broadcast
from mtiac.language.values import Operand, tensor
from mtiac.target.errors import CompileError

_Function = Callable[..., tensor]


def _taking(allowed: tuple[dtype, ...], function: _Function) -> _Function:
    """`function`, with its arguments promoted to one of the allowed types."""

    def apply(*args: Operand, unit: str | None = None) -> tensor:
        if unit is not None:
            raise CompileError("this function takes no `unit`", hint="that is for roots and transcendental functions")
        operands = promote(*args)
        if operands[0].dtype not in allowed:
            message = f"this libdevice function is for {' or '.join(map(str, allowed))}, not {operands[0].dtype}"
            raise CompileError(message, hint=f"convert with `.to(tl.{allowed[0].codegen_name()})`")
        return function(*operands)

    return apply


_on_floats = partial(_taking, (float32, float64))
_on_integers = partial(_taking, (int32, uint32, int64, uint64))


def _hinted(function: _Function, has_table: bool = False) -> _Function:
    """`function` of floats, with the unit hint. In FP64 all of it runs on the vector core."""

    def apply(*args: Operand, unit: str | None = None) -> tensor:
        require_option("unit", unit, (None, "se", "vector"))
        if unit == "se" and not (has_table and type_of(args[0]) == float32):
            hint = "it has exp, exp2, log, log2, sin, cos, tanh, erf, sqrt and rsqrt of FP32; drop `unit`"
            raise CompileError(f"the SE has no table for this function of {type_of(args[0])}", hint=hint)
        return _on_floats(elementary.in_fp64(function) if unit == "vector" else function)(*args)

    return apply


_tabled = partial(_hinted, has_table=True)


def _instruction(name: str) -> _Function:
    return lambda *operands: emit(name, operands)


def _reciprocal(function: _Function) -> _Function:
    return _on_floats(lambda *args: div_rn(1, function(*args)))


def _bessel(function: Callable[[tensor, int], tensor], order: int) -> _Function:
    return _hinted(elementary.in_fp64(lambda x: function(x, order)))


def _of_any_order(function: Callable[[tensor, tensor], tensor]) -> _Function:
    def apply(order: Operand, x: Operand, unit: str | None = None) -> tensor:
        if not type_of(order).is_int():
            raise CompileError(f"the order of a Bessel function must be an integer, not {type_of(order)}")
        orders, x = broadcast(cast(order, float64), x)
        return _hinted(elementary.in_fp64(lambda wide: function(wide, orders)))(x, unit=unit)

    return apply


# Rounding and arithmetic.

abs = tl_math.abs
floor, ceil = _on_floats(_instruction("math.floor")), _on_floats(_instruction("math.ceil"))
trunc, round = _on_floats(_instruction("math.trunc")), _on_floats(_instruction("math.round"))
rint = nearbyint = _on_floats(floats.nearest_integer)
# As multiply-adds, which round the same and are never fused with a neighbour.
add_rn = _on_floats(lambda x, y: floats.fused(x, 1.0, y))
sub_rn = _on_floats(lambda x, y: floats.fused(y, -1.0, x))
mul_rn = _on_floats(lambda x, y: floats.fused(x, y, -0.0))
fma = fma_rn = _on_floats(floats.fused)
div_rn = _on_floats(floats.rounded_quotient)
fast_dividef = _on_floats(operator.truediv)
rcp_rn = _reciprocal(lambda x: x)
sqrt = sqrt_rn = _tabled(floats.square_root)
rsqrt = rsqrt_rn = _tabled(elementary.rsqrt)
cbrt, rcbrt = _hinted(elementary.cbrt), _hinted(_reciprocal(elementary.cbrt))
hypot = norm3d = norm4d = _on_floats(floats.norm)
rhypot = rnorm3d = rnorm4d = _on_floats(floats.reciprocal_norm)
fmod, remainder = _on_floats(floats.fmod), _on_floats(floats.remainder)
fdim = _on_floats(lambda x, y: where(x <= y, 0, x - y))
saturatef = _on_floats(lambda x: clamp(x, 0, 1))

# Floats as encodings.

isnan, isinf = _on_floats(floats.isnan), _on_floats(floats.isinf)
finitef = isfinited = _on_floats(floats.isfinite)
signbit = _on_floats(lambda x: floats.signbit(x).to(int32))
copysign, nextafter = _on_floats(floats.copysign), _on_floats(floats.nextafter)


@_on_floats
def ilogb(x: tensor) -> tensor:
    finite = where(floats.magnitude(x) > 0, floats.decompose(x)[1], int32.get_int_min_value())
    return where(floats.isinf(x), int32.get_int_max_value(), finite)


@_on_floats
def logb(x: tensor) -> tensor:
    finite = where(x == 0, -math.inf, floats.decompose(x)[1].to(x.dtype))
    return where(floats.isfinite(x), finite, floats.magnitude(x))


def ldexp(x: Operand, exponent: Operand) -> tensor:
    if not type_of(exponent).is_int():
        raise CompileError(f"the exponent of `ldexp` must be an integer, not {type_of(exponent)}")
    return _on_floats(lambda value: floats.ldexp(value, cast(exponent, int32)))(x)


scalbn = ldexp

# Transcendental functions.

exp = fast_expf = _tabled(elementary.exp)
exp2, expm1 = _tabled(elementary.exp2), _hinted(elementary.expm1)
exp10 = fast_exp10f = _hinted(elementary.exp10)
log = fast_logf = _tabled(elementary.log)
log2 = fast_log2f = _tabled(elementary.log2)
log10 = fast_log10f = _hinted(elementary.log10)
log1p = _hinted(elementary.log1p)
sin = fast_sinf = _tabled(elementary.sin)
cos = fast_cosf = _tabled(elementary.cos)
tan = fast_tanf = _hinted(elementary.tan)
sinpi, cospi = _hinted(elementary.sinpi), _hinted(elementary.cospi)
asin, acos = _hinted(elementary.asin), _hinted(elementary.acos)
atan, atan2 = _hinted(elementary.atan), _hinted(elementary.atan2)
sinh, cosh = _hinted(elementary.sinh), _hinted(elementary.cosh)
tanh = fast_tanhf = _tabled(elementary.tanh)
asinh, acosh, atanh = _hinted(elementary.asinh), _hinted(elementary.acosh), _hinted(elementary.atanh)
erf, erfc, erfcx = _tabled(special.erf), _hinted(special.erfc), _hinted(special.erfcx)
erfinv, erfcinv = _hinted(special.erfinv), _hinted(special.erfcinv)
normcdf, normcdfinv = _hinted(special.normcdf), _hinted(special.normcdfinv)
lgamma, tgamma = _hinted(special.lgamma), _hinted(special.tgamma)
j0, j1 = _bessel(bessel.first_kind, 0), _bessel(bessel.first_kind, 1)
y0, y1 = _bessel(bessel.second_kind, 0), _bessel(bessel.second_kind, 1)
cyl_bessel_i0, cyl_bessel_i1 = _bessel(bessel.modified, 0), _bessel(bessel.modified, 1)
jn, yn = _of_any_order(bessel.first_kind_of_order), _of_any_order(bessel.second_kind_of_order)


def pow(x: Operand, y: Operand, unit: str | None = None) -> tensor:
    if not isinstance(y, tensor) and y == 2 and unit is None:
        return mul_rn(x, x)
    if isinstance(y, tensor) and y.dtype.is_int():  # FP32 would not hold every integer
        return _hinted(lambda base: elementary.pow(*promote(base.to(float64), y)).to(base.dtype))(x, unit=unit)
    return _hinted(elementary.pow)(x, y, unit=unit)


fast_powf = pow

# Integers.


def _unsigned(x: tensor) -> tensor:
    return x.to(get_int_dtype(x.dtype.int_bitwidth, signed=False))


clz = _on_integers(lambda x: emit("math.ctlz", [x]).to(int32))
popc = _on_integers(lambda x: emit("math.ctpop", [x]).to(int32))
ffs = _on_integers(lambda x: where(x == 0, 0, emit("math.cttz", [x]) + 1).to(int32))
hadd = _on_integers(lambda x, y: (x & y) + ((x ^ y) >> 1))
rhadd = _on_integers(lambda x, y: (x | y) - ((x ^ y) >> 1))
mul24 = _taking((int32, uint32), lambda x, y: (x << 8 >> 8) * (y << 8 >> 8))


@_on_integers
def mulhi(x: tensor, y: tensor) -> tensor:
    high = tl_math.umulhi(x, y)
    return high - where(x < 0, y, 0) - where(y < 0, x, 0) if x.dtype.is_int_signed() else high


@_on_integers
def brev(x: tensor) -> tensor:
    bits, width = _unsigned(x), x.dtype.int_bitwidth
    for span in (1 << level for level in range(width.bit_length() - 1)):
        low_halves = (1 << width) // ((1 << span) + 1)
        bits = (bits & low_halves) << span | bits >> span & low_halves
    return bits.to(x.dtype)


def sad(x: Operand, y: Operand, z: Operand) -> tensor:
    difference = _on_integers(lambda a, b: where(a > b, a - b, b - a))(x, y)
    return difference + cast(z, difference.dtype)


@_on_integers
def byte_perm(x: tensor, y: tensor, selector: tensor) -> tensor:
    pool = hiloint2double(y, x).to(uint64, bitcast=True)
    first, second, third, fourth = ((pool >> (selector >> 4 * at & 7) * 8 & 0xFF) << 8 * at for at in range(4))
    return (first | second | third | fourth).to(x.dtype)


# Conversions.


def _bits_as(target: dtype) -> _Function:
    return lambda x: cast(x, target, bitcast=True)


int_as_float = uint_as_float = _bits_as(float32)
float_as_int, float_as_uint = _bits_as(int32), _bits_as(uint32)
longlong_as_double, double_as_longlong = _bits_as(float64), _bits_as(int64)


def hiloint2double(high: Operand, low: Operand) -> tensor:
    return (cast(high, uint64) << 32 | cast(low, uint32)).to(float64, bitcast=True)


def double2loint(x: Operand) -> tensor:
    return double_as_longlong(x).to(int32)


def double2hiint(x: Operand) -> tensor:
    return (double_as_longlong(x) >> 32).to(int32)


def _to_integer(rounding: _Function, target: dtype, x: Operand, source: dtype = float32) -> tensor:
    """It saturates. As on NVIDIA's GPUs, NaN gives zero between types of 32 bits, and otherwise the top bit alone."""
    whole = rounding(x)
    if 64 not in (source.primitive_bitwidth, target.primitive_bitwidth):
        return whole.to(target)
    return where(
        floats.isnan(to_tensor(x)), target.get_int_min_value() or 2 ** (target.int_bitwidth - 1), whole.to(target)
    )


def _to_float(mode: str, target: dtype, x: Operand) -> tensor:
    exact = to_tensor(x)
    nearest = exact.to(target)
    if mode == "rn":
        return nearest
    if exact.dtype.is_int():
        back = _to_integer(trunc, exact.dtype, nearest)
        above = (back > exact) | (nearest >= float(exact.dtype.get_int_max_value() + 1))
    else:
        back = nearest.to(exact.dtype)
        above = back > exact
    lower = where(above, nextafter(nearest, -math.inf), nearest)
    upper = where(back < exact, nextafter(nearest, math.inf), nearest)
    return lower if mode == "rd" else upper if mode == "ru" else where(exact < 0, upper, lower)


llrint, llround = partial(_to_integer, rint, int64), partial(_to_integer, round, int64)


def _families() -> dict[str, _Function]:
    """The functions that come in each rounding mode, such as `float2int_rd` and `ll2double_rz`."""
    integers = {"int": int32, "uint": uint32, "ll": int64, "ull": uint64}
    made: dict[str, _Function] = {}
    for mode, rounding in {"rn": rint, "rz": trunc, "rd": floor, "ru": ceil}.items():
        made[f"double2float_{mode}"] = partial(_to_float, mode, float32)
        for real, real_type in {"float": float32, "double": float64}.items():
            for whole, whole_type in integers.items():
                made[f"{real}2{whole}_{mode}"] = partial(_to_integer, rounding, whole_type, source=real_type)
                made[f"{whole}2{real}_{mode}"] = partial(_to_float, mode, real_type)
        for name in ("add", "sub", "mul", "div", "fma", "rcp", "sqrt") if mode != "rn" else ():
            made[f"{name}_{mode}"] = _on_floats(partial(getattr(directed, name), mode))
    return made


globals().update(_families())
rcp64h = refused("rcp64h", "it is an instruction of NVIDIA's GPUs")
