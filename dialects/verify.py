"""What the verifiers of both dialects share. A verifier reports at its operation and returns whether all is well."""

from collections.abc import Collection

from mtiac.dialects.mlir import ir


def require(op: ir.OpView, holds: bool, message: str) -> bool:
    if not holds:
        op.location.emit_error(f"'{op.OPERATION_NAME}' {message}")
    return holds


def one_of(op: ir.OpView, attribute: str, choices: Collection[object]) -> bool:
    listed = ", ".join(map(str, choices)) if len(choices) <= 8 else "those in the machine's reference"
    return require(op, op.attributes[attribute].value in choices, f"needs `{attribute}` to be one of {listed}")
