"""`tl.math`: the mathematical functions that every Triton target has."""

from collections.abc import Callable

from mtiac.language import narrow_floats, reductions
from mtiac.language.arithmetic import elementwise, promote
from mtiac.language.builder import emit
from mtiac.language.casts import to_tensor
from mtiac.language.dtypes import dtype, float32, float64, int32, int64, uint32, uint64
from mtiac.language.libm import elementary, floats, special
from mtiac.language.values import Operand, method, tensor
from mtiac.target.errors import CompileError


def _require(name: str, allowed: tuple[dtype, ...], x: tensor) -> tensor:
    if x.dtype not in allowed:
        message = f"`{name}` is for {' or '.join(map(str, allowed))}, not {x.dtype}"
        raise CompileError(message, hint=f"convert with `.to(tl.{allowed[0].codegen_name()})`")
    return x


def _unary(name: str, function: Callable[[tensor], tensor], *allowed: dtype) -> Callable[[Operand], tensor]:
    def apply(x: Operand) -> tensor:
        return function(_require(name, allowed or (float32, float64), to_tensor(x)))

    apply.__name__ = apply.__qualname__ = name
    return method(apply)


def _sigmoid(x: tensor) -> tensor:
    return emit("tt.extern_elementwise", [x], symbol="sigmoid") if x.dtype == float32 else 1 / (1 + exp(-x))


exp = _unary("exp", elementary.exp)
exp2 = _unary("exp2", elementary.exp2)
log = _unary("log", elementary.log)
log2 = _unary("log2", elementary.log2)
sin = _unary("sin", elementary.sin)
cos = _unary("cos", elementary.cos)
rsqrt = _unary("rsqrt", elementary.rsqrt)
erf = _unary("erf", special.erf)
sigmoid = _unary("sigmoid", _sigmoid)
sqrt = _unary("sqrt", floats.square_root)
sqrt_rn = _unary("sqrt_rn", floats.square_root, float32)
floor = _unary("floor", lambda x: emit("math.floor", [x]))
ceil = _unary("ceil", lambda x: emit("math.ceil", [x]))


@method
def abs(x: Operand) -> tensor:
    x = to_tensor(x)
    if x.dtype.is_fp8():  # the one computation that Triton has for it
        return narrow_floats.fp8_magnitude(x)
    return x if x.dtype.is_int_unsigned() else elementwise([x], "math.absf", "math.absi")


def fma(x: Operand, y: Operand, z: Operand) -> tensor:
    return elementwise(promote(x, y, z), "math.fma")


def fdiv(x: Operand, y: Operand, ieee_rounding: bool = False, approx: bool = False) -> tensor:
    if ieee_rounding and approx:
        raise CompileError("`ieee_rounding` and `approx` cannot both be set")
    return floats.rounded_quotient(x, y) if ieee_rounding else elementwise(promote(x, y, dividing=True), "arith.divf")


def div_rn(x: Operand, y: Operand) -> tensor:
    left, right = promote(x, y)
    return fdiv(_require("div_rn", (float32,), left), right, ieee_rounding=True)


def umulhi(x: Operand, y: Operand) -> tensor:
    left, right = promote(x, y)
    return emit("tt.mulhiui", [_require("umulhi", (uint32, int32, uint64, int64), left), right])


@method
def softmax(x: tensor, dim: int | None = None, keep_dims: bool | None = None, ieee_rounding: bool = False) -> tensor:
    axis = 0 if dim is None else dim
    weights = exp(x - reductions.max(x, axis, keep_dims=True))
    return fdiv(weights, reductions.sum(weights, axis, keep_dims=True), ieee_rounding)
