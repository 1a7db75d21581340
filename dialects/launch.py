"""What a PE knows of its launch, and the loop over its programs."""

from mtiac.dialects import build
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir


def launch_value(slot: str) -> Int:
    return Int(build.value("mtia.launch_value", [], build.integer(64), slot=slot))


def pe_id() -> Int:
    return Int(build.value("mtia.pe_id", [], build.integer(64)))


def pe_count() -> Int:
    return launch_value("pe_rows") * launch_value("pe_columns")


def is_program_loop(op: ir.Operation) -> bool:
    return op.name == "scf.for" and "programs" in op.attributes
