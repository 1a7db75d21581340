"""The machine that an operation plans for, and the launch of its kernel."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from mtiac.ops.blocks import Strided
from mtiac.ops.operands import Operand
from mtiac.runtime.jit import LAUNCH_KEYWORDS
from mtiac.runtime.launching.device import current_residents, is_in_devices_dram
from mtiac.runtime.settings import active_settings
from mtiac.target.errors import ArgumentError, LaunchError, did_you_mean
from mtiac.target.machine import Machine

BLOCKS_IN_MEMORY = 8  # of FP32: two on the way in, two on the way out, temporaries and parameters
LIKELY, LIKE_ARRAYS = 4, 8


def machine_for(keywords: Mapping[str, Any]) -> Machine:
    """The machine, cut down to the PEs that a launch with these keywords gets."""
    machine = active_settings().machine()
    sides = {"rows": machine.chip.rows, "columns": machine.chip.columns}
    for side, keyword in (("rows", "tile_height"), ("columns", "tile_width")):
        if (size := keywords.get(keyword)) is not None:
            if not isinstance(size, int) or not 1 <= size <= sides[side]:
                raise ArgumentError(keyword, f"must be a whole number from 1 to {sides[side]}, not {size!r}")
            sides[side] = size
    return replace(machine, chip=replace(machine.chip, rows=sides["rows"], columns=sides["columns"]))


def power_of_2_within(limit: int) -> int:
    """The largest that is not above `limit`, and at least one."""
    return 1 << max(limit.bit_length() - 1, 0)


def block_elements(machine: Machine) -> int:
    """The most elements that a block may have, if local memory is to hold enough of them for the units to overlap."""
    return power_of_2_within(machine.local.bytes // (4 * BLOCKS_IN_MEMORY))


def dram_bytes(array: Operand, machine: Machine, keywords: Mapping[str, Any], is_result: bool = False) -> int:
    """The array's size if it lies in DRAM, and otherwise zero. It may be cached, but plans do not change with that."""
    asked = keywords.get("dram") or []
    if not isinstance(asked, Collection):
        raise ArgumentError("dram", f"must be an array's name or a list of names, not {asked!r}")
    names = [*active_settings().dram, *([asked] if isinstance(asked, str) else asked)]
    size = array.layout.nbytes
    return size if array.name in names or size > machine.sram.bytes or is_in_devices_dram(array.array, is_result) else 0


def cold_odds(size: int, machine: Machine) -> float:
    """Against the cache holding arrays of this size. They compete with their model's, or else with a few like them."""
    residents = current_residents()
    if residents and residents.model_bytes:
        return LIKELY if residents.model_bytes > residents.memory.most_scratch else 1 / LIKELY
    return LIKELY if size * LIKE_ARRAYS > machine.sram.bytes else 1


def launch(kernel: Any, programs: int, keywords: Mapping[str, Any], **arguments: Any) -> None:
    """`keywords` are the caller's. A kernel names its arrays as its operation does, so `dram` needs no translation."""
    for name in keywords.keys() - LAUNCH_KEYWORDS:
        arrays = [each for each, value in arguments.items() if value is None or isinstance(value, Strided)]
        advice = did_you_mean(name, [*arrays, *LAUNCH_KEYWORDS], "`")
        problem = f"`{name}` is neither a parameter of this operation nor a launch keyword"
        raise LaunchError(f"{problem}; {advice}" if advice else problem)
    kernel[(programs,)](**arguments, **keywords)
