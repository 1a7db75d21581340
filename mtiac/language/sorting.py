"""Sorting along the last dimension, by a bitonic network.

Rows are kept as the columns of a matrix, and so are the shorter runs of each. Every step then compares the matrix's
upper half with its lower, so the units meet whole blocks, and no gather.
"""

from mtiac.language.arithmetic import where
from mtiac.language.builder import builder
from mtiac.language.casts import require_tensor, to_tensor
from mtiac.language.dtypes import int32, uint8, uint32
from mtiac.language.reductions import at_least_32_bits, max, min
from mtiac.language.shapes import arange, broadcast_to, join, permute, require_axis, reshape, split, trans
from mtiac.language.values import Operand, method, tensor
from mtiac.target.errors import CompileError

MOST_UNROLLED = 32  # lanes; a loop would keep such small programs from being merged


def _length(x: tensor, dim: int | None) -> int:
    rank = len(require_tensor(x).shape)
    if require_axis(-1 if dim is None else dim, rank) != rank - 1:
        raise CompileError("only the last dimension can be sorted", hint="move it there with tl.trans")
    return x.shape[-1]


def _as_columns(x: tensor) -> tensor:
    """In the same order, and in a type that the SE compares, if there is one."""
    if x.dtype == uint32:
        x = (x ^ 2**31).to(int32, bitcast=True)
    elif x.dtype.is_int() and (x.dtype.int_bitwidth == 16 or x.dtype == uint8):
        x = x.to(int32)
    return trans(reshape(x, x.numel // x.shape[-1], x.shape[-1]))


def _as_rows(columns: tensor, like: tensor) -> tensor:
    rows = reshape(trans(columns), *like.shape[:-1], columns.shape[0]).to(like.dtype)
    return rows ^ 2**31 if like.dtype == uint32 else rows


def _pairs(runs: tensor) -> tensor:
    """Each run of the left half beside one of the right, along a new middle dimension."""
    return reshape(runs, runs.shape[0], 2, runs.shape[1] // 2)


def _merged(runs: tensor, falls: Operand) -> tensor:
    """Sorts bitonic columns. Shuffling the halves together brings each distance to the top in turn."""
    length, count = runs.shape

    half = runs.numel // 2
    if isinstance(falls, tensor) and length > 1:
        falls = reshape(broadcast_to(falls, length // 2, count), half)

    def exchange(runs: tensor) -> tensor:
        upper, lower = split(trans(reshape(runs, 2, half)))
        swaps = (lower < upper) ^ falls if isinstance(falls, tensor) else upper < lower if falls else lower < upper
        halves = (reshape(where(swaps, *each), length // 2, count) for each in ((lower, upper), (upper, lower)))
        return reshape(permute(join(*halves), 0, 2, 1), length, count)

    if length <= 2 or runs.numel <= MOST_UNROLLED:
        for _ in range(length.bit_length() - 1):
            runs = exchange(runs)
        return runs
    start = runs, to_tensor(length)
    return builder().repeat_while(start, lambda state: state[1] > 1, lambda x: (exchange(x[0]), x[1] >> 1))[0]


def _best(x: tensor, k: int, descending: bool) -> tensor:
    """Runs are joined in pairs, one rising and one falling. Once they are k long, only a pair's better half goes on."""
    rows = x.numel // x.shape[-1]
    runs = reshape(_as_columns(x), 1, x.numel)
    while (count := runs.shape[1] // 2) >= rows:
        if runs.shape[0] < k:
            runs = reshape(permute(_pairs(runs), 1, 0, 2), 2 * runs.shape[0], count)
        else:
            left, right = split(permute(_pairs(runs), 0, 2, 1))
            runs = where(left < right if descending else right < left, right, left)
        runs = _merged(runs, descending if count == rows else (arange(0, count) < count // 2)[None, :])
    return _as_rows(runs, x)


@method
def sort(x: tensor, dim: int | None = None, descending: bool = False) -> tensor:
    return _best(x, x.shape[-1], bool(descending)) if _length(x, dim) > 1 else x


def bitonic_merge(x: tensor, dim: int | None = None, descending: bool = False) -> tensor:
    return _as_rows(_merged(_as_columns(x), bool(descending)), x) if _length(x, dim) > 1 else x


def topk(x: tensor, k: int, dim: int | None = None, descending: bool = True) -> tensor:
    if not isinstance(k, int) or not 0 < k <= _length(x, dim) or k & k - 1:
        raise CompileError(f"`k` must be a compile-time power of two no greater than {_length(x, dim)}, not {k!r}")
    if k == 1:
        return (max if descending else min)(x, -1, keep_dims=True)
    best = _best(x, k, bool(descending))
    # Triton's discards values with `max` or `min`, so its result has their type.
    return best if k == x.shape[-1] else at_least_32_bits(best)
