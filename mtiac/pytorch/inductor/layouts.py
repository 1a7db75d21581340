"""Gives convolutions their arrays with the channels last, whatever the graph says of them.

That happens as the graph is lowered, so that its nodes keep eager PyTorch's strides, which `as_strided` and the
graph's results go by. Inductor makes a copy only where it cannot have the array written in that order.
"""

from typing import Any

from torch._inductor import ir
from torch._inductor.lowering import fallback_handler, register_lowering
from torch._inductor.virtualized import V

from mtiac.pytorch import library


def _laid_out(array: Any, outermost_first: list[int]) -> Any:
    order = [outermost_first[::-1].index(each) for each in range(len(outermost_first))]
    return ir.ExternKernel.require_stride_order(array, order)


def _channels_last(array: Any) -> Any:
    return _laid_out(array, [0, *range(2, len(array.get_size())), 1])


def _launch(operator: Any, *arguments: Any) -> Any:
    return fallback_handler(operator, add_to_fallback_set=False)(*arguments)


@register_lowering(library.convolution, type_promotion_kind=None)
def _convolution(x: Any, weight: Any, *rest: Any) -> Any:
    *window, groups, _, dtype, activation, operands = rest
    image, filters = (each.meta["val"] for each in V.graph.current_node.args[:2])
    taps = list(range(2, filters.dim()))
    # Each tap's weights must be a matrix that is contiguous one way or the other.
    if not any(filters.stride(axis) == 1 and filters.shape[axis] > 1 for axis in (0, 1)):
        weight = _laid_out(weight, [*taps, 1, 0] if library.has_few_channels(image, groups) else [1, *taps, 0])
    operands = [_channels_last(each) if len(each.get_size()) == image.dim() else each for each in operands]
    return _launch(library.convolution, _channels_last(x), weight, *window, groups, True, dtype, activation, operands)


@register_lowering(library.weight_gradient, type_promotion_kind=None)
def _weight_gradient(x: Any, gradient: Any, *rest: Any) -> Any:
    return _launch(library.weight_gradient, _channels_last(x), _channels_last(gradient), *rest)
