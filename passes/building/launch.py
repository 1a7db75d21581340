"""What a PE knows of its launch."""

from mtiac.dialects import mtia
from mtiac.ir.ints import Int
from mtiac.ir.mlir import func, ir
from mtiac.ir.types import integer
from mtiac.target.metadata import LaunchSlot


def launch_value(slot: LaunchSlot) -> Int:
    return Int(mtia.LaunchValue(slot=slot, out=integer(64)).out)


def pe_id() -> Int:
    return Int(mtia.PeId(out=integer(64)).out)


def pe_count() -> Int:
    return launch_value(LaunchSlot.PE_ROWS) * launch_value(LaunchSlot.PE_COLUMNS)


def program_count() -> Int:
    return launch_value(LaunchSlot.GRID_X) * launch_value(LaunchSlot.GRID_Y) * launch_value(LaunchSlot.GRID_Z)


def array_bytes(argument: ir.BlockArgument) -> Int:
    """From a pointer argument to the end of its array."""
    further = len(argument.owner.arguments) + argument.arg_number
    return Int(mtia.LaunchValue(slot=LaunchSlot.FIRST_ARGUMENT, further=further, out=integer(64)).out)


def reserve_spill(function: func.FuncOp, size: int) -> Int:
    """The address of a new part of the spill area, with `size` bytes for each PE."""
    earlier = mtia.SPILL_BYTES.of(function)
    mtia.SPILL_BYTES.put(function, earlier + size)
    return launch_value(LaunchSlot.SPILL) + (pe_count() * earlier if earlier else 0)
