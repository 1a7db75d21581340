"""Keeps PyTorch from computing on the host with values that a timing-only launch skipped."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from mtiac.pytorch.internals import tree_leaves
from mtiac.runtime.arguments.arrays import host_buffer
from mtiac.runtime.arguments.uncomputed import any_marked, mark, with_marks
from mtiac.sim.errors import NotComputed
from mtiac.sim.interface import Buffer
from mtiac.target.errors import SourcePosition

_IGNORES_SELF = ("zero_", "fill_", "copy_", "uniform_", "normal_", "random_", "bernoulli_")


def run_on_host(
    operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], place: Callable[[], tuple[str, int]]
) -> Any:
    """Calls an operator that computes. `place` gives the user's file and line, or an empty name."""
    if not any_marked():
        return operator(*args, **kwargs)
    schema, name = getattr(operator, "_schema", None), getattr(operator, "overloadpacket", operator).__name__
    outs = [each.name for each in schema.arguments if each.is_out] if schema else []
    ignored = int(name in _IGNORES_SELF or name.endswith("_like") or name.startswith("new_"))
    read = args[ignored:], [value for key, value in kwargs.items() if key not in outs]
    if any(with_marks(each).uncomputed is not None for each, _ in _memories(read)):
        file, line = place()
        raise NotComputed(
            f"{getattr(operator, 'overloadpacket', operator)} runs on the host, and reads values that a timing-only "
            "launch did not compute; run the model in full, or write this with operators that run on the chip",
            position=SourcePosition(file, line) if file else None,
        )
    result = operator(*args, **kwargs)
    for each, is_dense in _memories((args[: name in _IGNORES_SELF], [kwargs.get(key) for key in outs])):
        if is_dense:
            mark(each)
    return result


def _memories(values: Any) -> Iterator[tuple[Buffer, bool]]:
    """The bytes that each tensor spans, and whether all of them are its own."""
    for each in tree_leaves(values):
        if isinstance(each, torch.Tensor) and each.is_cpu and each.layout == torch.strided and each.numel():
            count = 1 + sum((size - 1) * stride for size, stride in zip(each.shape, each.stride(), strict=True))
            span = range(each.data_ptr(), each.data_ptr() + count * each.element_size())
            yield host_buffer("", each, span, span.start), count == each.numel()
