"""The lanes of integer tensors that are made of ranges and constants alone."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mtiac.dialects import tt
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, is_a, predicate_of, producer
from mtiac.ir.types import bits_of, is_bool, is_float, shape_of

_SIGNED: dict[type, Callable[..., Any]] = {
    **{arith.AddIOp: operator.add, arith.SubIOp: operator.sub, arith.MulIOp: operator.mul},
    **{arith.AndIOp: operator.and_, arith.OrIOp: operator.or_, arith.XOrIOp: operator.xor},
    **{arith.MinSIOp: np.minimum, arith.MaxSIOp: np.maximum, arith.SelectOp: np.where, arith.TruncIOp: np.positive},
}
_NOT_NEGATIVE: dict[type, Callable[..., Any]] = {
    **dict.fromkeys((arith.DivSIOp, arith.DivUIOp), operator.floordiv),
    **dict.fromkeys((arith.RemSIOp, arith.RemUIOp), operator.mod),
    **dict.fromkeys((arith.ShRSIOp, arith.ShRUIOp), operator.rshift),
    **{arith.ShLIOp: operator.lshift, arith.MinUIOp: np.minimum, arith.ExtUIOp: np.positive},
}
_PREDICATES = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
_PREDICATES |= {"gt": np.greater, "ge": np.greater_equal}


class Numbers(dict[ir.Value, Any]):
    """An array of 64-bit integers for each such value, if all fit 32 bits and nothing wraps; else None. True is 1."""

    def __missing__(self, value: ir.Value) -> Any:
        lanes = None if is_float(value.type) else self._compute(producer(value), shape_of(value.type))
        if lanes is not None:
            most = 2 ** min(bits_of(value.type) - 1, 31)
            least, most = (0, 2) if is_bool(value.type) else (-most, most)
            lanes = np.asarray(lanes, np.int64) if least <= np.min(lanes) and np.max(lanes) < most else None
        return self.setdefault(value, lanes)

    def _compute(self, op: ir.OpView | None, shape: tuple[int, ...]) -> Any:
        if isinstance(op, tt.MakeRange):
            return np.arange(op.start, op.end)
        if isinstance(op, arith.ConstantOp) and (number := constant_of(op.result)) is not None:
            return np.broadcast_to(number, shape)
        kinds = *_SIGNED, *_NOT_NEGATIVE, arith.ExtSIOp, arith.CmpIOp, tt.Rearrangement
        if op is None or not is_a(op, *kinds) or any(self[each] is None for each in op.operands):
            return None
        operands = [self[each] for each in op.operands]
        first, last = operands[0], operands[-1]
        match op:
            case tt.Trans():
                return first.transpose(op.order)
            case tt.Rearrangement():
                return np.broadcast_to(first, shape) if is_a(op, tt.Broadcast, tt.Splat) else first.reshape(shape)
            case arith.ExtSIOp():
                return -first if is_bool(op.in_.type) else first
            case arith.CmpIOp():
                predicate = predicate_of(op)
                is_plain = not is_bool(op.lhs.type) and (predicate[0] != "u" or min(first.min(), last.min()) >= 0)
                return _PREDICATES[predicate[-2:]](first, last) if is_plain else None
        if type(op) in _SIGNED:
            return _SIGNED[type(op)](*operands)
        fold = _NOT_NEGATIVE[type(op)]
        divides, shifts = fold in (operator.floordiv, operator.mod), fold in (operator.lshift, operator.rshift)
        undefined = (divides and not last.all()) or (shifts and last.max() >= min(bits_of(op.result.type), 32))
        return None if undefined or min(first.min(), last.min()) < 0 else fold(*operands)
