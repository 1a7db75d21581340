"""`tl.standard`: the language again, with the helpers that kernels are known to take from Triton's module."""

import operator
from collections.abc import Callable

from mtiac.language.arithmetic import maximum, minimum, where
from mtiac.language.core import __getattr__
from mtiac.language.functions import constexpr_function
from mtiac.language.values import tensor

__all__ = ["__getattr__"]


def _combiner(function: Callable[[tensor, tensor], tensor]) -> Callable[[tensor, tensor], tensor]:
    """A function of this module may be given to `reduce`, as the builtin itself may not."""
    return lambda a, b: function(a, b)


_sum_combine, _prod_combine = _combiner(operator.add), _combiner(operator.mul)
_xor_combine, _or_combine = _combiner(operator.xor), _combiner(operator.or_)
_elementwise_max, _elementwise_min = _combiner(maximum), _combiner(minimum)


def _index_combiner(beats: Callable[[tensor, tensor], tensor]) -> Callable[..., tuple[tensor, tensor]]:
    def combine(value1: tensor, index1: tensor, value2: tensor, index2: tensor) -> tuple[tensor, tensor]:
        first = beats(value1, value2) | (value1 == value2) & (index1 < index2)
        return where(first, value1, value2), where(first, index1, index2)

    return combine


_argmax_combine_tie_break_left = _argmax_combine_tie_break_fast = _index_combiner(operator.gt)
_argmin_combine_tie_break_left = _argmin_combine_tie_break_fast = _index_combiner(operator.lt)


@constexpr_function
def _log2(i: int) -> int:
    return max(i, 1).bit_length() - 1


@constexpr_function
def _is_power_of_two(i: int) -> bool:
    return i > 0 and i.bit_count() == 1
