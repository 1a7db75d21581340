"""Sums for sizing grids and blocks. Kernels may call them too, on compile-time values."""

from typing import Any

from mtiac.language.functions import constexpr_function


@constexpr_function
def cdiv(dividend: Any, divisor: Any) -> Any:
    """The quotient, rounded up."""
    return (dividend + divisor - 1) // divisor


@constexpr_function
def next_power_of_2(number: Any) -> int:
    """The least power of two that is not below `number`; 0 for 0, as in Triton."""
    return 1 << (int(number) - 1).bit_length() if number > 0 else 0
