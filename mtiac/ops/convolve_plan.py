"""Chooses the blocks of a convolution, by estimating the cycles of every choice."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from mtiac.ops.gemm_plan import FACTOR_SLOTS
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.target.costs import PORT_HEADROOM, SPLIT_BYTES, SPLIT_COMMANDS, SPLIT_PRODUCTS, SUM_BYTES, Costs, overlapped
from mtiac.target.machine import Machine

TAP_INSTRUCTIONS = 300  # to issue one step: find the tap, fill the border, load both factors and multiply


@dataclass(frozen=True)
class Work:
    """Every size is at least one."""

    repeats: int  # the groups, times a transposed convolution's phases
    planes: int  # the result's depth
    pixels: tuple[int, int, int]  # its batch, height and width
    inner: int  # the channels that are summed over
    columns: int  # the result's channels
    taps: int
    element_bytes: int
    epilogue_commands: int
    epilogue_bytes: int  # for each element of the result: itself, and the operands that are as large
    depthwise: bool


@dataclass(frozen=True)
class Plan:
    box: tuple[int, ...]  # of pixels
    inner: int  # the channels of a step, and of a tile. Their blocks are the next powers of two.
    columns: int
    share_weights: int  # how many PEs do: all of a row, which take boxes side by side, or one
    share_pixels: int  # likewise of a column, which take channels side by side


def sides(size: int, least: int, most: int) -> list[int]:
    """The powers of two from `least` to `most`, up to the first that covers `size`."""
    return [least << each for each in range(max(min(next_power_of_2(size), most) // least, 1).bit_length())]


def even_sides(size: int, grain: int, most: int) -> list[int]:
    """Multiples of `grain` up to `most`: for each number of parts, the least that covers `size`."""
    return sorted({cdiv(size, cdiv(size, side) * grain) * grain for side in range(grain, most + 1, grain)})


def boxes(pixels: tuple[int, ...], least: int, most: int) -> list[tuple[int, ...]]:
    """For each number of pixels, the box of which the fewest cover them all, and of those the widest."""
    best: dict[int, tuple[int, ...]] = {}
    for box in sorted(itertools.product(*(sides(each, 1, most) for each in pixels)), key=lambda x: count(pixels, x)):
        best.setdefault(math.prod(box), box)
    return [box for size, box in best.items() if min(least, max(best)) <= size <= most]


def count(pixels: tuple[int, ...], box: tuple[int, ...]) -> int:
    return math.prod(map(cdiv, pixels, box))


@lru_cache(maxsize=1024)
def best_plan(work: Work, machine: Machine) -> Plan:
    """The fastest of those that fit local memory, or else the smallest."""

    def rank(plan: Plan) -> tuple[int, float]:
        return max(_local_bytes(plan, work, machine), machine.local.bytes), _cycles(plan, work, machine)

    return min(_plans(work, machine), key=rank)


def _plans(work: Work, machine: Machine) -> Iterator[Plan]:
    tile, most = machine.dpe.tile, machine.dpe.tile * machine.re.banks
    depths = [1] if work.depthwise else even_sides(work.inner, tile // 2, 16 * tile)
    teams = [(1, 1), (machine.chip.columns, 1), (machine.chip.columns, machine.chip.rows)][: 1 if work.depthwise else 3]
    for box, inner, columns, team in itertools.product(
        boxes(work.pixels, tile, most), depths, even_sides(work.columns, tile // 2, most), teams
    ):
        yield Plan(box, inner, columns, *team)


def _turns(plan: Plan, work: Work, machine: Machine) -> tuple[int, int]:
    """How many tiles the busiest PE computes, and how many PEs are at work together."""
    tiles, across = work.planes * count(work.pixels, plan.box), cdiv(work.columns, plan.columns)
    jobs = work.repeats * cdiv(tiles, plan.share_weights) * cdiv(across, plan.share_pixels)
    turns = cdiv(jobs, machine.chip.pes // (plan.share_weights * plan.share_pixels))
    return turns, cdiv(work.repeats * across * tiles, turns)


def _local_bytes(plan: Plan, work: Work, machine: Machine) -> int:
    rows, copies = math.prod(plan.box), min(_turns(plan, work, machine)[0], 2)
    inner, columns = next_power_of_2(plan.inner), next_power_of_2(plan.columns)
    factors = rows * columns if work.depthwise else (rows + columns) * inner
    parts = SPLIT_BYTES if work.element_bytes == 4 and not work.depthwise else 0
    results = rows * columns * (2 * SUM_BYTES + copies * work.epilogue_bytes)
    return factors * (FACTOR_SLOTS * work.element_bytes + parts) + results


def _cycles(plan: Plan, work: Work, machine: Machine) -> float:
    costs, tile, (turns, busy) = Costs(machine), machine.dpe.tile, _turns(plan, work, machine)
    rows, columns, inner = math.prod(plan.box), min(plan.columns, work.columns), min(plan.inner, work.inner)
    live, area = math.prod(work.pixels) / count(work.pixels, plan.box), rows * plan.columns

    def paid(runs: float, run: int, row: int) -> float:
        return runs * costs.paid_bytes(run * work.element_bytes, row * work.element_bytes)

    if work.depthwise:
        pixels, weights, compute = paid(live, columns, work.columns), 0.0, costs.chained_se(area)
    else:
        pixels, weights = paid(live, inner, work.inner), paid(inner, columns, work.columns)
        products = SPLIT_PRODUCTS if work.element_bytes == 4 else 1
        whole_tiles = max(rows, tile) * cdiv(plan.columns, tile) * tile
        compute = costs.dpe(whole_tiles * plan.inner * products, work.element_bytes)
        compute = max(compute, PORT_HEADROOM * 2 * products * costs.bank_port(area)) + costs.waits(2 * products)
        compute = max(compute, costs.se((rows + plan.columns) * plan.inner * SPLIT_COMMANDS * (products > 1)))
    # Broadcasts keep the PEs in step, so all load pixels and then all load weights: the two times add up.
    load = costs.transfer(pixels, busy / plan.share_pixels) + costs.transfer(weights, busy / plan.share_weights)
    load += machine.sram.latency
    steps = work.taps * cdiv(work.inner, plan.inner)
    summing = steps * overlapped(compute, load, costs.core(TAP_INSTRUCTIONS))
    finishing = costs.se(area * work.epilogue_commands) + costs.core(TAP_INSTRUCTIONS)
    moving = costs.transfer(live * columns * work.epilogue_bytes, busy)
    return load + turns * (max(summing, steps * load + moving) + finishing) + moving
