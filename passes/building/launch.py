"""What a PE knows of its launch."""

from mtiac.dialects import mtia
from mtiac.ir.ints import Int
from mtiac.ir.types import integer
from mtiac.target.metadata import LaunchSlot


def launch_value(slot: LaunchSlot) -> Int:
    return Int(mtia.LaunchValue(slot=slot, out=integer(64)).out)


def pe_id() -> Int:
    return Int(mtia.PeId(out=integer(64)).out)


def pe_count() -> Int:
    return launch_value(LaunchSlot.PE_ROWS) * launch_value(LaunchSlot.PE_COLUMNS)
