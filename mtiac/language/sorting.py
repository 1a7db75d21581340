"""Sorting along the last dimension, by a bitonic network."""

from mtiac.language.arithmetic import where
from mtiac.language.builder import builder
from mtiac.language.casts import require_tensor, to_tensor
from mtiac.language.reductions import at_least_32_bits
from mtiac.language.shapes import gather, positions, require_axis
from mtiac.language.values import method, tensor
from mtiac.target.errors import CompileError

_State = tuple[tensor, tensor, tensor]


def _length(x: tensor, dim: int | None) -> int:
    rank = len(require_tensor(x).shape)
    if require_axis(-1 if dim is None else dim, rank) != rank - 1:
        raise CompileError("only the last dimension can be sorted", hint="move it there with tl.trans")
    return x.shape[-1]


def _merge_runs(x: tensor, shortest: int, descending: bool) -> tensor:
    """Sort bitonic runs of length `shortest`, then of twice that, up to the whole row."""
    index = positions(x.shape, len(x.shape) - 1)

    def exchange(state: _State) -> _State:
        x, run, distance = state
        partner = gather(x, index ^ distance, -1)
        # Runs alternate in direction, so that each pair of them is bitonic.
        keeps_greater = (index & distance != 0) ^ (index & run != 0) ^ bool(descending)
        x = where(where(keeps_greater, partner > x, partner < x), partner, x)
        return x, where(distance == 1, run * 2, run), where(distance == 1, run, distance >> 1)

    start = x, to_tensor(shortest), to_tensor(shortest // 2)
    return builder().repeat_while(start, lambda state: state[1] <= x.shape[-1], exchange)[0]


@method
def sort(x: tensor, dim: int | None = None, descending: bool = False) -> tensor:
    return _merge_runs(x, 2, descending) if _length(x, dim) > 1 else x


def bitonic_merge(x: tensor, dim: int | None = None, descending: bool = False) -> tensor:
    return _merge_runs(x, x.shape[-1], descending) if _length(x, dim) > 1 else x


def topk(x: tensor, k: int, dim: int | None = None, descending: bool = True) -> tensor:
    if not isinstance(k, int) or not 0 < k <= _length(x, dim) or k & k - 1:
        raise CompileError(f"`k` must be a compile-time power of two no greater than {_length(x, dim)}, not {k!r}")
    if k == 1 and x.dtype.is_fp8():  # Triton takes a plain `max` or `min`, which FP8 has
        x = at_least_32_bits(x)
    best = gather(sort(x, dim, descending), positions((*x.shape[:-1], k), len(x.shape) - 1), -1)
    # Triton's discards values with `max` or `min`, so its result has their type.
    return best if 1 < k == x.shape[-1] else at_least_32_bits(best)
