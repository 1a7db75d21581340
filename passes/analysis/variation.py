"""How a kernel's values differ between neighbouring programs along one axis of the grid."""

from enum import IntEnum

from mtiac.dialects import mtia, tt
from mtiac.ir.definition import Trait
from mtiac.ir.flow import deciding
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import (
    closure,
    constant_of,
    is_a,
    is_elementwise,
    is_pinned,
    owner_of,
    parent_of,
    producer,
    users,
    walk,
)
from mtiac.ir.types import bits_of, is_bool, is_float, is_tensor, shape_of
from mtiac.passes.analysis.aliases import reads_constant_memory, written_groups

QUOTIENTS, REMAINDERS = (arith.DivSIOp, arith.DivUIOp), (arith.RemSIOp, arith.RemUIOp)
SHORTEST_PERIOD = 4  # of a constant divisor that is worth ending a run at
# Programs that hold one of these may wait for each other, or can tell how they are run.
_SOLITARY = (mtia.AtomicCas, mtia.PeId, tt.Print, tt.Assert, tt.PidMapping, scf.WhileOp)
_STEERED = (mtia.Prefix, mtia.SelectWithin, tt.ExtractSlice, scf.ForOp, scf.IfOp)
_WIDENABLE = (
    *(Trait.ELEMENTWISE, tt.Move, tt.Combining, tt.Gather, tt.ExtractSlice),
    *(mtia.Load, mtia.Store, mtia.AtomicRmw, mtia.SelectWithin, mtia.Unpack),
)


class Formula(IntEnum):
    """What a scalar that can be worked out at the start of a program is, over a run of programs."""

    SAME = 0
    COUNTER = 1  # it rises by one, and is not negative
    COMPUTED = 2  # from counters, or from flags that were loaded
    LOADED = 3  # it is unlikely to be the same twice


class Unmergeable(Exception):
    pass


def steering(op: ir.OpView) -> list[ir.Value]:
    """The operands that programs must agree on to do `op` together."""
    match op:
        case mtia.Prefix():
            return [op.count]
        case mtia.SelectWithin():
            return [op.start, op.stop]
        case tt.ExtractSlice():
            return list(op.offsets)
    return deciding(op)


class Variation:
    """Raises `Unmergeable` for a kernel whose programs must run apart."""

    def __init__(self, function: func.FuncOp, axis: int) -> None:
        ops = walk(function)
        atomics = [op for op in ops if isinstance(op, mtia.AtomicRmw)]
        if any(users(op.out) for op in atomics):
            raise Unmergeable
        if any(is_a(op, *_SOLITARY) or is_pinned(op) or (isinstance(op, tt.Barrier) and op.all_pes) for op in ops):
            raise Unmergeable
        self.axis, self._function, self._written = axis, function, written_groups(function)
        self._formulas: dict[ir.Value, Formula | None] = {}
        self.varying: dict[ir.Value, None] = {}
        self.steered: dict[ir.OpView, list[ir.Value]] = {}  # by these varying scalars
        self.periods: dict[ir.OpView, None] = {}  # divisions of a counter: a run ends where the quotient steps
        self.stores: dict[ir.OpView, None] = dict.fromkeys(atomics)  # each program's counts, even if all are alike
        # Arithmetic that steers, and cannot be done early. Programs agree on the flags and lengths that it starts from.
        steerers = (each for op in ops if is_a(op, *_STEERED) for each in steering(op))
        self._late = set(map(owner_of, closure(filter(self._is_late, steerers), self._late_operands)))
        pending = [op.out for op in ops if isinstance(op, tt.GetProgramId) and op.axis == axis]
        pending += [op.out for op in atomics]
        while pending:
            if (value := pending.pop()) not in self.varying:
                self.varying[value] = None
                pending += [each for use in value.uses for each in self._reached(use.owner, use.operand_number, value)]

    def _is_late(self, value: ir.Value) -> bool:
        return is_elementwise(producer(value)) and not is_tensor(value) and self.formula(value) is None

    def _late_operands(self, value: ir.Value) -> list[ir.Value]:
        return list(filter(self._is_late, owner_of(value).operands))

    def _reached(self, op: ir.OpView, position: int, value: ir.Value) -> list[ir.Value]:
        if value in steering(op) or op in self._late:
            is_seldom_alike = op in self._late and not is_bool(value.type) and not producer(value, arith.SelectOp)
            if isinstance(op, scf.ForOp) or is_seldom_alike or self.formula(value) in (None, Formula.LOADED):
                raise Unmergeable
            self.steered.setdefault(op, []).append(value)
            return []
        if isinstance(op, scf.ForOp | scf.YieldOp):
            owner, index = op if isinstance(op, scf.ForOp) else parent_of(op), position - len(deciding(op))
            return [owner.results[index], *([owner.inner_iter_args[index]] if isinstance(owner, scf.ForOp) else ())]
        is_matrix = isinstance(op, tt.Dot) and len(shape_of(op.out.type)) == 2
        if not (is_matrix or is_a(op, *_WIDENABLE)) or isinstance(parent_of(op), tt.Combining):
            raise Unmergeable
        if isinstance(op, mtia.Store):
            self.stores[op] = None
        if self._is_period(op):
            self.periods[op] = None
        return [] if op in self.periods and isinstance(op, QUOTIENTS) else list(op.results)

    def _is_period(self, op: ir.OpView) -> bool:
        if not isinstance(op, QUOTIENTS + REMAINDERS) or is_tensor(op.result):
            return False
        is_long = (constant_of(op.rhs) or SHORTEST_PERIOD) >= SHORTEST_PERIOD
        return is_long and self.formula(op.lhs) is Formula.COUNTER and self.formula(op.rhs) is Formula.SAME

    def formula(self, value: ir.Value) -> Formula | None:
        """None for what depends on a tensor, a loop or a store, or is not safe to work out early."""
        if value not in self._formulas:
            self._formulas[value] = None if is_tensor(value) else self._find(value)
        return self._formulas[value]

    def _find(self, value: ir.Value) -> Formula | None:
        if (op := producer(value)) is None:
            return Formula.SAME if owner_of(value) == self._function else None
        if isinstance(op, tt.GridQuery | mtia.LaunchValue | arith.ConstantOp):
            return Formula.COUNTER if isinstance(op, tt.GetProgramId) and op.axis == self.axis else Formula.SAME
        is_load = reads_constant_memory(op, self._written)
        may_fail = is_load or (isinstance(op, QUOTIENTS + REMAINDERS) and (constant_of(op.rhs) or 0) <= 0)
        is_plain = is_load or (is_elementwise(op) and len(op.results) == 1 and not is_float(value.type))
        if not is_plain or (may_fail and parent_of(op) != self._function):
            return None
        if self._is_period(op):
            return Formula.SAME if isinstance(op, QUOTIENTS) else Formula.COUNTER
        known = [each for each in map(self.formula, op.operands) if each is not None]
        if len(known) < len(op.operands):
            return None
        if (most := max(known)) is Formula.SAME:
            return most
        if most is Formula.COUNTER and isinstance(op, arith.ExtSIOp | arith.TruncIOp) and bits_of(value.type) >= 32:
            return most
        return Formula.LOADED if is_load or (most is Formula.LOADED and not is_bool(value.type)) else Formula.COMPUTED
