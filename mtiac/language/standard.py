"""`tl.standard`: the language again, with the helpers that kernels are known to take from Triton's module."""

from mtiac.language.arithmetic import add, maximum, minimum, mul
from mtiac.language.core import __getattr__
from mtiac.language.functions import constexpr_function

__all__ = ["__getattr__"]

_sum_combine, _prod_combine, _elementwise_max, _elementwise_min = add, mul, maximum, minimum


@constexpr_function
def _log2(i: int) -> int:
    return max(i, 1).bit_length() - 1


@constexpr_function
def _is_power_of_two(i: int) -> bool:
    return i > 0 and i.bit_count() == 1
