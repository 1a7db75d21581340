"""The text of PRINT and TRAP."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np

from mtiac.sim.native.language import Refusal
from mtiac.target.metadata import Message

_NARROW_FLOATS = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
}


def _value(bits: int, kind: str) -> object:
    data = bits.to_bytes(8, "little", signed=True)
    if kind in _NARROW_FLOATS or kind == "fp32":
        # By way of its shortest decimal, so that 0.1 does not print as 0.10000000149011612.
        return float(str(np.frombuffer(data, _NARROW_FLOATS.get(kind, np.float32))[0].astype(np.float32)))
    if kind == "fp64":
        return float(np.frombuffer(data, np.float64)[0])
    width = 64 if kind.startswith("*") else int(kind[1:])
    bits %= 2**width
    return bits - 2**width if kind.startswith("i") and width > 1 and bits >> width - 1 else bits


def format_message(messages: Sequence[Message], number: int, values: Sequence[int]) -> str:
    if not 0 <= number < len(messages):
        raise Refusal(f"there is no message {number}; the ELF has {len(messages)}")
    message = messages[number]
    if len(values) != len(message.types):
        raise Refusal(f"message {number} takes {len(message.types)} values, and was given {len(values)}")
    try:
        return message.template.format(*map(_value, values, message.types))
    except (ValueError, LookupError, AttributeError, TypeError, ArithmeticError, MemoryError) as error:
        raise Refusal(f"message {number} cannot be formatted: {error}") from error
