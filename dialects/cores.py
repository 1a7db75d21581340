"""Which of a PE's two cores runs an operation: the one that its author asked for, and the one that it was given."""

from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, walk
from mtiac.target.registers import SCALAR_CORE, VECTOR_CORE


def hinted_core(location: ir.Location) -> int | None:
    """The core that the author asked for. It rides in a location named `core0` or `core1`, which every pass keeps."""
    if isinstance(location, ir.CallSiteLoc):
        inner = hinted_core(location.callee)
        return hinted_core(location.caller) if inner is None else inner
    return {"core0": 0, "core1": 1}.get(location.name_str) if isinstance(location, ir.NameLoc) else None


def core_of(op: ir.Operation) -> int:
    return int(attribute_of(op, "core", VECTOR_CORE))


def on_core(core: int) -> dict[str, int]:
    """The attributes that put a new operation on that core."""
    return {"core": core} if core == SCALAR_CORE else {}


def use_one_core(function: ir.Operation) -> None:
    """Gives everything back to the vector core, which is always correct."""
    for op in walk(function):
        if "core" in op.attributes:
            del op.attributes["core"]
