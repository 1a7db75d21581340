"""What the verifiers of both dialects share. A verifier reports at its operation and returns whether all is well."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from mtiac.dialects.mlir import ir

_MOST_LISTED = 10


def require(op: ir.OpView, holds: bool, message: str) -> bool:
    if not holds:
        op.location.emit_error(f"'{op.OPERATION_NAME}' {message}")
    return holds


def one_of(op: ir.OpView, attribute: str, choices: Collection[object]) -> bool:
    listed = ", ".join(map(str, choices)) if len(choices) <= _MOST_LISTED else "those in the machine's reference"
    return require(op, op.attributes[attribute].value in choices, f"needs `{attribute}` to be one of {listed}")


def has_axis(op: ir.OpView, rank: int) -> bool:
    return require(op, 0 <= op.attributes["axis"].value < rank, f"needs an axis below {rank}")


def tolerate_missing_parts(operations: Iterable[Any]) -> None:
    """Our verifiers run before MLIR's own check that operands and attributes exist, and must not fail on that."""

    def tolerant(verify: Callable[[ir.OpView], bool]) -> Callable[[ir.OpView], bool]:
        def run(op: ir.OpView) -> bool:
            try:
                return verify(op)
            except (LookupError, AttributeError, StopIteration):
                return require(op, False, "lacks an operand or an attribute, or has one of the wrong kind")

        return run

    for operation in operations:
        if hasattr(operation, "verify_invariants"):
            operation.verify_invariants = tolerant(operation.verify_invariants)
