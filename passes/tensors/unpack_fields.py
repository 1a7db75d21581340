from math import prod

import numpy as np

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, redirect
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import constant_of, predicate_of, producer, walk
from mtiac.ir.rules import Patterns
from mtiac.ir.types import bits_of, element_of, integer, is_bool, is_integer, is_tensor, shape_of, tensor
from mtiac.passes.analysis.intervals import Intervals
from mtiac.passes.analysis.layout import is_uniform, look_through
from mtiac.passes.analysis.numbers import Numbers
from mtiac.passes.base import Pass
from mtiac.passes.building.words import loaded_once, set_starts_apart

MOST_FIELDS = 32

_pattern = Patterns()


class UnpackFields(Pass):
    """Finds where each word of a tensor is repeated only to be cut into its fields, as quantised weights are.

    It may be repeated by `interleave`, by a broadcast or by the addresses of its load. The words then stay as they are,
    and the vector core cuts them up in lanes of one byte.

    Before:
        %twice = tt.reshape (tt.join %words, %words) : tensor<32x8xi32>
        %w = arith.andi (arith.shrsi %twice, [0, 4, 0, 4, 0, 4, 0, 4]), 15
    After:
        %w = arith.extui (mtia.unpack %words {axis = 1, shifts = [0, 4], bits = 4} : tensor<32x8xi8>)
    """

    def run(self, function: func.FuncOp) -> None:
        _pattern.rewrite(function)
        for op in walk(function, arith.ShRSIOp, arith.ShRUIOp):
            if is_tensor(op.result) and not is_uniform(op.rhs) and (load := _load_of(op.lhs)) is not None:
                set_starts_apart([load.address, op.rhs])
        intervals, numbers = Intervals(), Numbers()
        for op in walk(function, arith.AndIOp, arith.SelectOp, arith.MinUIOp):
            if is_tensor(op.result) and not is_bool(op.result.type):
                with before(op):
                    found = _unpacked(op, numbers) if isinstance(op, arith.AndIOp) else _unguarded(op, intervals)
                if found is not None:
                    redirect(op.result, found)


@_pattern(arith.SelectOp)
def _chosen_field(op: arith.SelectOp) -> ir.Value | None:
    """select(c, x >> s & m, x >> t & m) = x >> select(c, s, t) & m, where c tests a remainder"""
    if not is_tensor(op.condition) or not is_integer(op.result.type) or is_bool(op.result.type):
        return None
    (x, s, mask), (also_x, t, also_mask) = _field(op.true_value), _field(op.false_value)
    if x != also_x or mask != also_mask or mask is None or _load_of(x) is None:
        return None
    test = producer(look_through(op.condition)[0], arith.CmpIOp)
    if test is None or producer(look_through(test.lhs)[0], arith.RemSIOp, arith.RemUIOp, arith.AndIOp) is None:
        return None
    shifts = arith.select(op.condition, *(build.constant(each, x.type) for each in (s, t)))
    return arith.andi(arith.shrui(x, shifts), build.constant(mask, x.type))


def _field(value: ir.Value) -> tuple[ir.Value, int, int | None]:
    """`value` as x >> shift & mask, with a logical shift."""
    masking = producer(value, arith.AndIOp)
    x, mask = (value, None) if masking is None else (masking.lhs, constant_of(masking.rhs))
    shifting = producer(x, arith.ShRSIOp, arith.ShRUIOp)
    if shifting is None or (shift := constant_of(shifting.rhs)) is None or not 0 <= shift < bits_of(x.type):
        return x, 0, mask
    widened = producer(shifting.lhs, arith.ExtUIOp)
    most = 2 ** max(bits_of((shifting.lhs if widened is None else widened.in_).type) - shift, 0) - 1
    if masking is None:
        return shifting.lhs, shift, most if widened is not None or isinstance(shifting, arith.ShRUIOp) else None
    return shifting.lhs, shift, mask if mask is not None and 0 <= mask <= most else None


def _unguarded(op: arith.SelectOp | arith.MinUIOp, intervals: Intervals) -> ir.Value | None:
    """Drops the guards that the language puts round a shift, if its amount is surely below the width."""
    test = op if isinstance(op, arith.MinUIOp) else producer(op.condition, arith.CmpIOp)
    if test is None or (test is not op and predicate_of(test) != "ule") or (most := constant_of(test.rhs)) is None:
        return None
    return (op.lhs if test is op else op.true_value) if intervals[test.lhs].within(0, most) else None


def _unpacked(op: arith.AndIOp, numbers: Numbers) -> ir.Value | None:
    mask, shifted, shape = constant_of(op.rhs), producer(op.lhs, arith.ShRSIOp, arith.ShRUIOp), shape_of(op.result.type)
    if shifted is None or mask is None or not 0 < mask < 256 or mask & mask + 1 or any(n & n - 1 for n in shape):
        return None
    if (amounts := numbers[shifted.rhs]) is None or amounts.min() < 0:
        return None
    varying = [axis for axis in range(len(shape)) if np.any(amounts != amounts.take([0], axis))]
    if len(varying) != 1:
        return None
    (axis,), bits, live = varying, mask.bit_length(), None
    line = np.moveaxis(amounts, axis, 0).reshape(shape[axis], -1)[:, 0]
    words, repeated = _repetition(shifted.lhs)
    if not any(repeated) and (load := _load_of(shifted.lhs)) is not None:
        run = next(n for n in (2**each for each in range(32)) if np.all(line.reshape(-1, n) == line[:n]))
        with before(load):
            words, live = loaded_once(load, axis, run, numbers) or (None, None)
        repeated = [each == axis and 2**n < run for each, size in enumerate(shape) for n in _digits(size)]
    if words is None or not any(repeated) or not is_tensor(words):
        return None
    # Along each axis, how often in a row each word comes.
    digits = iter(repeated)
    along = [[next(digits) for _ in _digits(size)] for size in shape]
    runs = [2 ** sum(each) for each in along]
    if any(each != sorted(each) for each in along):
        return None
    line = line.reshape(-1, runs[axis])
    shifts = tuple(map(int, line[0]))
    fits = all(each + bits <= bits_of(words.type) and each % 8 + bits <= 8 for each in shifts)
    spread = all(run in (1, size) for other, (run, size) in enumerate(zip(runs, shape, strict=True)) if other != axis)
    if not (fits and spread and len(shifts) <= MOST_FIELDS and np.all(line == line[0])):
        return None
    packed = [size // run for size, run in zip(shape, runs, strict=True)]
    if list(shape_of(words.type)) != packed:
        words = tt.Reshape(source=words, out=tensor(packed, element_of(words.type))).out
    packed[axis], element = shape[axis], element_of(op.result.type)
    fields = mtia.Unpack(source=words, axis=axis, shifts=shifts, bits=bits, out=tensor(packed, integer(8))).out
    fields = fields if live is None else arith.select(live, fields, build.constant(0, fields.type))
    fields = fields if bits_of(element) == 8 else arith.extui(tensor(packed, element), fields)
    return fields if tuple(packed) == shape else tt.Broadcast(source=fields, out=op.result.type).out


def _digits(size: int) -> range:
    """The binary digits of a position along an axis, highest first."""
    return range(size.bit_length() - 1)[::-1]


def _load_of(value: ir.Value) -> mtia.Load | None:
    widened = producer(value, arith.ExtSIOp, arith.ExtUIOp)
    return producer(value if widened is None else widened.in_, mtia.Load)


def _repetition(value: ir.Value) -> tuple[ir.Value, list[bool]]:
    """The tensor whose lanes `value` repeats in order, and which binary digits of a lane's number do not matter."""
    op, sizes = producer(value), shape_of(value.type)
    match op:
        case tt.Reshape() | tt.ExpandDims():
            return _repetition(op.source)
        case arith.ExtSIOp() | arith.ExtUIOp() if not is_bool(op.in_.type):
            return _repetition(op.in_)
        case tt.Join() if op.left == op.right:
            source, digits = _repetition(op.left)
            return source, [*digits, True]
        case tt.Broadcast():
            source, digits = _repetition(op.source)
            own, before_ = iter(digits), shape_of(op.source.type)
            return source, [
                old == 1 or next(own) for old, new in zip(before_, sizes, strict=True) for _ in _digits(new)
            ]
    return value, [False] * (prod(sizes).bit_length() - 1)
