"""Matrix products."""

import math

from mtiac.language import environment
from mtiac.language.arithmetic import maximum, where
from mtiac.language.builder import emit, require_option
from mtiac.language.casts import require_tensor
from mtiac.language.dtypes import (
    bfloat16,
    dtype,
    float8e4nv,
    float8e5,
    float16,
    float32,
    float64,
    int8,
    int32,
    signless,
    uint8,
)
from mtiac.language.narrow_floats import E4M3_SHRINK, shrunk_e4m3
from mtiac.language.shapes import broadcast_to, expand_dims, interleave, reshape, trans, zeros
from mtiac.language.values import tensor
from mtiac.target.errors import CompileError

_PRECISIONS = ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6")
_ACCUMULATORS = {int8: int32, float16: float32, bfloat16: float32, float32: float32, float64: float64}
_FORMATS = {"e2m1": uint8, "e4m3": float8e4nv, "e5m2": float8e5, "bf16": bfloat16, "fp16": float16}


def _precision(input_precision: str | None, allow_tf32: bool | None) -> str:
    if input_precision is not None and allow_tf32 is not None:
        raise CompileError("give `input_precision` or `allow_tf32`, not both")
    default = environment.F32_DEFAULT.get() or ("tf32" if allow_tf32 is None or allow_tf32 else "ieee")
    precision = (input_precision or default).lower()
    require_option("input_precision", precision, _PRECISIONS)
    return precision


def _has_few_sums(a: tensor, b: tensor) -> bool:
    """Whether scaling the result is less work than scaling both factors."""
    return math.prod(a.shape[:-1]) * b.shape[-1] < a.numel + b.numel


def _sums_in_fp32(acc: tensor | None, out_dtype: dtype | None, a: tensor, b: tensor) -> bool:
    fits = acc is None or (require_tensor(acc).shape, acc.dtype) == ((*a.shape[:-1], b.shape[-1]), float32)
    return fits and out_dtype in (None, float32)


def dot(
    input: tensor,
    other: tensor,
    acc: tensor | None = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    max_num_imprecise_acc: int | None = None,
    out_dtype: dtype | None = None,
) -> tensor:
    a, b = require_tensor(input), require_tensor(other)
    if not len(a.shape) == len(b.shape) >= 2 or a.shape[:-2] != b.shape[:-2] or a.shape[-1] != b.shape[-2]:
        raise CompileError(f"cannot multiply shapes {list(a.shape)} and {list(b.shape)}")
    if a.dtype == b.dtype == float8e4nv and _has_few_sums(a, b) and _sums_in_fp32(acc, out_dtype, a, b):
        product = dot(shrunk_e4m3(a), shrunk_e4m3(b), None, input_precision, allow_tf32) * E4M3_SHRINK**2
        return product if acc is None else product + acc
    if a.dtype.is_fp8() and b.dtype.is_fp8():
        a, b = a.to(float16), b.to(float16)
    if a.dtype != b.dtype or a.dtype not in _ACCUMULATORS:
        hint = "both must be int8, FP8, or the same one of fp16, bf16, fp32 and fp64"
        raise CompileError(f"cannot multiply {a.dtype} by {b.dtype}", hint=hint)

    shape, wide = (*a.shape[:-1], b.shape[-1]), _ACCUMULATORS[a.dtype]
    asked = out_dtype or (float32 if acc is None else require_tensor(acc).dtype)
    if asked == bfloat16 and a.dtype != int8:
        raise CompileError("`dot` cannot accumulate in bf16", hint="accumulate in fp32, then use `.to(tl.bfloat16)`")
    result = float16 if a.dtype == asked == float16 else wide
    if acc is not None and (acc.shape, signless(acc.dtype)) != (shape, signless(result)):
        raise CompileError(f"the accumulator must be {result}{list(shape)}, not {acc.type}")

    operands = [a, b, zeros(shape, wide) if acc is None else acc.to(wide)]
    if len(shape) > 3:
        operands = [reshape(each, math.prod(shape[:-2]), *each.shape[-2:]) for each in operands]
    product = emit("tt.dot", operands, operands[2].type, precision=_precision(input_precision, allow_tf32))
    return reshape(product, shape).to(result)


def _decode_e2m1(pairs: tensor) -> tensor:
    """Under the five bits of E5M2's exponent, a code's value is too small by the difference of the biases."""
    signed = pairs.to(int8, bitcast=True)
    low, high = ((each >> 3).to(uint8, bitcast=True) & 0x8E for each in (signed << 4, signed))
    return interleave(low, high).to(float8e5, bitcast=True).to(float32) * 2.0**14


def _decode_scale(scale: tensor) -> tensor:
    if scale.dtype.is_floating():
        return scale.to(float32)
    exponent = scale.to(uint8, bitcast=True).to(int32)
    return where(exponent == 0xFF, math.nan, maximum(exponent << 23, 1 << 22).to(float32, bitcast=True))


def _dequantise(x: tensor, scale: tensor | None, format_: str, packed_along_k: bool) -> tensor:
    """An operand, with K as its last dimension, unpacked and scaled, in FP32."""
    require_option("format", format_, list(_FORMATS))
    stored = _FORMATS[format_]
    if x.dtype != stored and not (x.dtype.is_int_unsigned() and x.dtype.int_bitwidth == stored.primitive_bitwidth):
        raise CompileError(f"{x.dtype} cannot hold values of format {format_}")
    if format_ == "e2m1":
        pairs = x if packed_along_k else trans(x)
        x = _decode_e2m1(pairs)
        x = x if packed_along_k else trans(x)
    elif not packed_along_k:
        raise CompileError("only e2m1 can be packed along a dimension other than K")
    else:
        x = x.to(stored, bitcast=True).to(float32)
    if scale is None:
        return x
    if require_tensor(scale).numel == 1:
        return x * _decode_scale(scale)
    group = x.shape[-1] // scale.shape[-1]
    if scale.shape[-2:-1] != x.shape[-2:-1] or group not in (16, 32):
        raise CompileError(
            f"expected {x.shape[-2]} rows of scales, one scale to 16 or 32 values of K; got {scale.type}"
        )
    factors = broadcast_to(expand_dims(_decode_scale(scale), -1), *scale.shape, group)
    return x * reshape(factors, *scale.shape[:-1], x.shape[-1])


def dot_scaled(
    lhs: tensor,
    lhs_scale: tensor | None,
    lhs_format: str,
    rhs: tensor,
    rhs_scale: tensor | None,
    rhs_format: str,
    acc: tensor | None = None,
    fast_math: bool = False,
    lhs_k_pack: bool = True,
    rhs_k_pack: bool = True,
    out_dtype: dtype = float32,
) -> tensor:
    require_option("out_dtype", out_dtype, [float32])
    a = _dequantise(require_tensor(lhs), lhs_scale, lhs_format, lhs_k_pack)
    b = trans(_dequantise(trans(rhs), rhs_scale, rhs_format, rhs_k_pack))
    # BF16 holds the scaled values of every format but FP16.
    element = float32 if "fp16" in (lhs_format, rhs_format) else bfloat16
    return dot(a.to(element), b.to(element), acc, input_precision="ieee")
