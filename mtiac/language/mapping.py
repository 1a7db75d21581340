"""`map_elementwise`: scalar code, with its own branches and loops, for every lane."""

from collections.abc import Sequence
from typing import Any

from mtiac.language.builder import builder
from mtiac.language.casts import constant, to_tensor
from mtiac.language.reductions import as_tensors, reduce
from mtiac.language.shapes import common_shape, interleave, join, reshape, split, stretch, zeros
from mtiac.language.values import Operand, tensor
from mtiac.target.errors import CompileError


def _deal(x: tensor, hands: int) -> list[tensor]:
    """Hand i gets the lanes whose index is i modulo `hands`."""
    if hands == 1:
        return [x]
    even, odd = (_deal(half, hands // 2) for half in split(reshape(x, x.numel // 2, 2)))
    return [each for pair in zip(even, odd, strict=True) for each in pair]


def _collect(hands: Sequence[tensor]) -> tensor:
    return hands[0] if len(hands) == 1 else interleave(_collect(hands[::2]), _collect(hands[1::2]))


def _sample_result(function: Any, inputs: Sequence[tensor]) -> Any:
    """A result that is good only for its types: it comes from code that never runs."""
    samples = []
    zeroes = [constant(0, each.dtype) for each in inputs]
    builder().choose(to_tensor(False), lambda: samples.append(builder().call(function, *zeroes)), lambda: None)
    return samples[0]


def map_elementwise(scalar_fn: Any, *args: Operand, pack: int = 1) -> Any:
    shape = common_shape(*args)
    inputs = [stretch(to_tensor(each), shape) for each in args]
    if not inputs or not isinstance(pack, int) or pack < 1 or inputs[0].numel % pack:
        raise CompileError("`map_elementwise` needs at least one tensor, and a `pack` that divides its size")
    lanes = [hand for each in inputs for hand in _deal(each, pack)]
    sample = _sample_result(scalar_fn, lanes)
    blanks = [zeros(lanes[0].shape, each.dtype) for each in as_tensors(sample)]

    def apply(*scalars: tensor) -> tuple[tensor, ...]:
        own = scalars[: len(lanes)]
        return *own, *as_tensors(builder().call(scalar_fn, *own))

    # A reduction's region is the one place where scalar code runs for every lane, so reduce over pairs of copies.
    results = reduce(tuple(join(each, each) for each in lanes + blanks), -1, apply)[len(lanes) :]
    outputs = tuple(reshape(_collect(results[at : at + pack]), shape) for at in range(0, len(results), pack))
    return outputs if isinstance(sample, tuple) else outputs[0]
