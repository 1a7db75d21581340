"""Tells MLIR of the operations that `definition.py` has defined, and what its own passes may do with them."""

from collections.abc import Sequence
from typing import Any

from mtiac.ir.definition import MIXED_GROUPS, Op, Trait
from mtiac.ir.fields import ValueField
from mtiac.ir.mlir import ext, ir, register


class _Reads(ir.MemoryEffectsOpInterface):
    @staticmethod
    def get_effects(op: Op, effects: Any) -> None:
        effects.append(ir.MemoryEffect.Read)
        if op.is_pinned:
            effects.append(ir.MemoryEffect.Write)


class _Allocates(ir.MemoryEffectsOpInterface):
    @staticmethod
    def get_effects(op: Op, effects: Any) -> None:
        effects.append(ir.MemoryEffect.Allocate, op.result)


_MLIR_TRAITS = {
    Trait.TERMINATOR: ir.IsTerminatorTrait,
    Trait.PURE: ext.Pure,
    Trait.READ_ONLY: _Reads,
    Trait.ALLOCATES: _Allocates,
}


def load(dialect: Any) -> None:
    """MLIR is told only how many values each operation has. Its class verifies the rest, with better messages."""
    kinds = [each for each in Op.defined if each.dialect is dialect]
    for kind in kinds:
        counts = _counts(kind.operand_fields, ext.Operand[Any]) | _counts(kind.result_fields, ext.Result[Any])
        type(
            kind.__name__,
            (dialect.Operation,),
            {"__annotations__": counts | dict.fromkeys(kind.region_names, ext.Region)},
            name=kind.OPERATION_NAME.partition(".")[2],
            traits=[theirs for ours, theirs in _MLIR_TRAITS.items() if ours in kind.traits],
        )
    dialect.load()
    for kind in kinds:
        ir.DynamicOpTrait.attach(kind.OPERATION_NAME, kind)
        register(dialect, kind)


def _counts(fields: list[ValueField], value: Any) -> dict[str, Any]:
    """All the lists stand as one, so that no attribute has to give their sizes."""
    counts = {each.name: value for each in fields if not each.is_list}
    for first in [each for each in fields if each.is_list][:1]:
        counts |= {f"{first.name}{n}": Sequence[value] for n in range(MIXED_GROUPS if first.role.is_mixed else 1)}
    return counts
