"""A model of circular buffers and local memory, which gives Inductor's kernels their blocks and fusion its limits."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.target.costs import AXIS_INSTRUCTIONS, COMMAND_INSTRUCTIONS, Costs
from mtiac.target.machine import Machine

SLOTS = 2  # of a buffer that DMA fills or drains while a unit works on it
SPARE_BUFFERS = 3  # circular buffers for what passes between the units and the cores
SMALLEST_BLOCK = 1024  # lanes; a command on fewer costs more to issue than to run
ROW_TEMPORARIES = 3  # a row that is kept for a later pass, and the operand and result of the command at work
LANE_BYTES = 4  # Inductor computes in FP32


class Access(NamedTuple):
    """A load or a store. Axes go by Inductor's names: `x`, `y` and `z`, and `r0_` and `r1_` for those reduced."""

    axes: tuple[str, ...]  # those along which its address changes
    dense_axis: str | None  # the one along which it has a stride of one
    element_bytes: int
    is_result: bool = False  # whether it stores to a new array in DRAM


class Work(NamedTuple):
    passes: int  # of the SE, over the whole block
    commands: int
    temporaries: int  # the most blocks that are alive at once


class Footprint(NamedTuple):
    """What a kernel does with each block."""

    accesses: tuple[Access, ...]
    work: Work
    whole: tuple[str, ...] = ()  # the axes that one block must cover


def most_buffers(machine: Machine) -> int:
    """How many arrays one kernel may read and write, so that each still has a circular buffer that overlaps DMA."""
    by_memory = (machine.local.bytes // (SMALLEST_BLOCK * LANE_BYTES) - ROW_TEMPORARIES) // SLOTS
    return max(min(machine.local.circular_buffers - SPARE_BUFFERS, by_memory), 3)


def longest_row(machine: Machine, buffers: int, across: bool) -> int:
    """How long a reduction can be and stay in local memory. If memory runs `across` it, a block is a beat wide."""
    rows = machine.fabric.beat // LANE_BYTES if across else 1
    fits = machine.local.bytes // (rows * LANE_BYTES * (SLOTS * buffers + ROW_TEMPORARIES))
    return next_power_of_2(fits + 1) // 2


def reduction_parts(machine: Machine, results: int, length: int, across: bool) -> int:
    """Into how many parts to cut each reduction so that every PE has work, if that repays a second launch."""
    beat = machine.fabric.beat // LANE_BYTES
    # Rows that do not start on a beat pay for one more, so their blocks are made wide enough to hide that.
    programs = cdiv(results, 1 if not across else 4 * beat if results % beat else beat)
    pes, volume = machine.chip.pes, results * length * LANE_BYTES
    costs = Costs(machine)
    if programs >= pes or costs.link(volume / programs) < costs.sram(volume) + 2 * machine.chip.launch_cycles:
        return 1
    # Where the programs do not fill the PEs evenly, four turns each keep the idle last turn a small part.
    wanted = min(next_power_of_2(cdiv(pes, programs)) * (1 if pes % programs == 0 else 4), length)
    # An even cut keeps the addresses free of conditions.
    return next((parts for parts in range(wanted, 4 * wanted) if length % parts == 0), wanted)


@lru_cache(maxsize=4096)
def best_blocks(footprint: Footprint, sizes: tuple[tuple[str, int], ...], machine: Machine) -> dict[str, int]:
    """A block size for each axis: the fastest of those that fit local memory, or else the smallest."""

    def rank(blocks: Mapping[str, int]) -> tuple[int, float]:
        needed = _local_bytes(footprint, blocks)
        return max(needed, machine.local.bytes), _cycles(footprint, dict(sizes), blocks, machine)

    return min(_choices(footprint, dict(sizes), machine), key=rank)


def _choices(footprint: Footprint, sizes: Mapping[str, int], machine: Machine) -> Iterator[dict[str, int]]:
    def sides(axis: str) -> list[int]:
        covering = next_power_of_2(max(sizes[axis], 1))
        largest = min(covering, machine.local.bytes // LANE_BYTES)
        return [covering] if axis in footprint.whole else [1 << shift for shift in range(largest.bit_length())]

    for choice in itertools.product(*map(sides, sizes)):
        yield dict(zip(sizes, choice, strict=True))


def _local_bytes(footprint: Footprint, blocks: Mapping[str, int]) -> int:
    moved = sum(each.element_bytes * math.prod(blocks[axis] for axis in each.axes) for each in footprint.accesses)
    return SLOTS * moved + footprint.work.temporaries * LANE_BYTES * math.prod(blocks.values())


def _cycles(footprint: Footprint, sizes: Mapping[str, int], blocks: Mapping[str, int], machine: Machine) -> float:
    """The time of the busiest resource, plus one block's way through them all, which nothing overlaps."""
    turns = {axis: cdiv(max(sizes[axis], 1), blocks[axis]) for axis in sizes}
    lanes = {axis: max(sizes[axis], 1) / turns[axis] for axis in sizes}
    programs = math.prod(count for axis, count in turns.items() if not axis.startswith("r"))
    steps = math.prod(turns.values()) // programs
    costs, pes = Costs(machine), machine.chip.pes
    moved = sum(_bytes_moved(access, sizes, lanes, costs) for access in footprint.accesses)
    commands = footprint.work.commands + len(footprint.accesses)
    issue = costs.core(commands * COMMAND_INSTRUCTIONS) + costs.waits(commands)
    compute = costs.se(footprint.work.passes * math.prod(lanes.values())) + issue
    step = max(costs.link(moved), compute, issue + costs.core(AXIS_INSTRUCTIONS * len(sizes)))
    fills = sum(_part_lines(access, sizes, blocks, machine) for access in footprint.accesses if access.is_result)
    shared = max(costs.sram(programs * steps * moved), costs.dram(fills * machine.sram.line))
    busiest = max(cdiv(programs, pes) * steps * step, shared)
    transfer = costs.transfer(moved, min(programs, pes))
    return busiest + min(transfer, compute) + transfer / 2


def _part_lines(access: Access, sizes: Mapping[str, int], blocks: Mapping[str, int], machine: Machine) -> float:
    """How many lines of an array are written by more than one block, and so are first read from DRAM."""
    if not (axis := access.dense_axis):
        return 0
    line, run, row = machine.sram.line, blocks[axis] * access.element_bytes, sizes[axis] * access.element_bytes
    total = math.prod(sizes[each] for each in access.axes) * access.element_bytes
    if run >= row:  # whole rows, which are taken to lie end to end
        run = row * max((blocks[each] for each in access.axes if each != axis), default=1)
    return total / max(run, line) if run % line or (run < row < total and row % line) else 0


def _bytes_moved(access: Access, sizes: Mapping[str, int], lanes: Mapping[str, float], costs: Costs) -> float:
    run, row = (lanes[axis], sizes[axis]) if (axis := access.dense_axis) else (1, 1)
    runs = math.prod(lanes[each] for each in access.axes) / run
    return runs * costs.paid_bytes(run * access.element_bytes, row * access.element_bytes)
