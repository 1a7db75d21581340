"""Chooses how a matrix product is shared among the PEs, by estimating the cycles of every way to do it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.target.costs import (
    PORT_HEADROOM,
    SPLIT_BYTES,
    SPLIT_COMMANDS,
    SPLIT_PRODUCTS,
    STEP_INSTRUCTIONS,
    SUM_BYTES,
    Costs,
    overlapped,
)
from mtiac.target.machine import Machine
from mtiac.target.metadata import STACK_BYTES

DIMENSIONS = ("m", "n", "k", "batch")
FACTOR_SLOTS = 3  # one step in the DPE, the next one ready, and a third on its way
LEAST_GAIN = 0.01  # that is worth the commands that prefetch


@dataclass(frozen=True)
class Product:
    """Every size is at least one."""

    batch: int
    m: int
    n: int
    k: int
    factor_bytes: int
    result_bytes: int
    epilogue_commands: int  # of the SE, for each element of the result
    epilogue_bytes: int  # likewise, of the operands that have a value for each
    dram_bytes: tuple[int, int] = (0, 0)  # of a and b
    widened: bool = False  # whether b is INT8, which the SE converts to the type of a
    along_k: tuple[bool, bool] = (True, False)  # whether the elements of a, and of b, are neighbours along K
    result_in_dram: bool = False
    cold_odds: float = 1  # against the cache holding the factors


@dataclass(frozen=True)
class Plan:
    """The PEs of a column differ in one dimension, and those of a row in one, which may be the same."""

    down: str
    right: str
    m: int  # a tile's size
    n: int
    k: int  # the depth of one step
    resident: str | None = None  # the factor whose block serves for many tiles; one step must then cover `depth`
    ahead: int = 0  # how many steps early the factors are prefetched

    def ways(self, dimension: str, machine: Machine) -> int:
        """Into how many parts the PEs cut a dimension."""
        return (machine.chip.rows if self.down == dimension else 1) * (
            machine.chip.columns if self.right == dimension else 1
        )

    def tiles(self, product: Product) -> dict[str, int]:
        return {"batch": product.batch, "m": cdiv(product.m, self.m), "n": cdiv(product.n, self.n)}

    def turns(self, product: Product, machine: Machine) -> dict[str, int]:
        """How many of them each PE takes."""
        return {name: cdiv(count, self.ways(name, machine)) for name, count in self.tiles(product).items()}

    def direction(self, dimension: str) -> str | None:
        """The line along which PEs differ only in that dimension, and so share the factor that lacks it."""
        return "right" if self.right == dimension else "down" if self.down == dimension else None

    def depth(self, product: Product, machine: Machine) -> int:
        """A PE's share of K, in whole beats."""
        beat = cdiv(machine.fabric.beat, product.factor_bytes)
        return cdiv(product.k, self.ways("k", machine) * beat) * beat


@lru_cache(maxsize=1024)
def best_plan(product: Product, machine: Machine) -> Plan:
    """The fastest of those that fit local memory, or else the smallest.

    What lies in DRAM may be cached or not, so both times count.
    """

    def rank(plan: Plan) -> tuple[int, float]:
        cost = Cost(plan, product, machine)
        needed = cost.local_bytes() + sum(STACK_BYTES.values())
        cycles = cost.cycles() + product.cold_odds * cost.cold_cycles()
        return max(needed, machine.local.bytes), cycles * (1 + LEAST_GAIN * bool(plan.ahead))

    return min(_plans(product, machine), key=rank)


def _plans(product: Product, machine: Machine) -> Iterator[Plan]:
    tile = machine.dpe.tile
    sides = range(tile, tile * machine.re.banks + 1, tile)
    heights, widths = ([each for each in sides if each - tile < size] for size in (product.m, product.n))
    for choices in itertools.product(DIMENSIONS, DIMENSIONS, heights, widths):
        for step in (tile << shift for shift in range(5)):
            plan = Plan(*choices, step)
            if step >= plan.depth(product, machine):
                yield from (replace(plan, resident=factor) for factor in "ba")
                break
            yield plan
            if any(product.dram_bytes) and machine.fabric.prefetch:
                yield replace(plan, ahead=1 + cdiv(machine.sram.line, step * product.factor_bytes))


class _Factor(NamedTuple):
    """What one tile needs of a or b. Times are for its whole depth."""

    block_bytes: int
    slots: int
    load: float  # on the link or at the SRAM, when all PEs load theirs at once
    mean_load: float  # less where the block is resident
    mean_sram: float


class Cost:
    """What a plan takes of each resource. Times are one PE's, in cycles."""

    def __init__(self, plan: Plan, product: Product, machine: Machine) -> None:
        self.plan, self.product, self.machine, self.costs = plan, product, machine, Costs(machine)
        tiles, self.turns = plan.tiles(product), plan.turns(product, machine)
        self.tiles = math.prod(self.turns.values())
        self.storing = math.prod(min(count, plan.ways(name, machine)) for name, count in tiles.items())  # PEs
        self.m, self.n, self.depth = min(plan.m, product.m), min(plan.n, product.n), plan.depth(product, machine)
        self.block = next_power_of_2(plan.m) * next_power_of_2(plan.n)  # the lanes that hold a tile
        self.reductions = (plan.down, plan.right).count("k")
        self.split = product.factor_bytes == 4  # the DPE multiplies FP32 in BF16 parts
        self.in_banks = self.block <= self.costs.bank_elements() and not (plan.resident or self.split)
        self.factors = (
            self._factor(plan.m, self.m, "n", plan.resident == "a", False),
            self._factor(plan.n, self.n, "m", plan.resident == "b", product.widened),
        )

    def _factor(self, side: int, live: int, lacks: str, resident: bool, widened: bool) -> _Factor:
        machine, element_bytes = self.machine, self.product.factor_bytes
        sharing = {"right": machine.chip.columns, "down": machine.chip.rows, None: 1}[self.plan.direction(lacks)]
        reads = max(self.storing * self.plan.ways("k", machine) / sharing, 1)
        moved, uses = live * self.depth * (1 if widened else element_bytes), self.turns[lacks] if resident else 1
        sram, load = self.costs.sram(moved * reads), self.costs.transfer(moved, reads)
        slots = min(self.tiles // uses, 2) if resident else FACTOR_SLOTS
        block_bytes = next_power_of_2(side) * self.plan.k * element_bytes
        return _Factor(block_bytes, slots + widened, load, load / uses, sram / uses)

    def local_bytes(self) -> int:
        """Enough for the units to overlap: a few steps of factors, and two of each result if more tiles follow."""
        factors = sum(
            each.block_bytes * each.slots + each.block_bytes // 4 * SPLIT_BYTES * self.split for each in self.factors
        )
        copies = min(self.tiles, 2)
        sums = (0 if self.in_banks else copies) + bool(self.reductions)
        if self.plan.resident and self.reductions and self.product.result_bytes < SUM_BYTES:
            in_turn = self.costs.network(self.block) + self.costs.se(self.m * self.n * self.product.epilogue_commands)
            sums += (copies - 1) * (in_turn >= self._compute())  # the SE must narrow a total while the next arrives
        return factors + (4 * sums + copies * (self.product.result_bytes + self.product.epilogue_bytes)) * self.block

    def cycles(self) -> float:
        """With all in SRAM or in its cache."""
        tile, ends = self._times
        return self.tiles * tile + ends

    def cold_cycles(self) -> float:
        """With nothing cached. Only the first tile that needs a block waits for DRAM, and later ones cannot help it."""
        plan, product, line, (tile, _) = self.plan, self.product, self.machine.sram.line, self._times
        cycles = self.cycles()
        for index, (name, lacks, side) in enumerate((("a", "n", plan.m), ("b", "m", plan.n))):
            if product.dram_bytes[index]:
                own, other, fetches = self.factors[index], self.factors[1 - index], self.tiles / self.turns[lacks]
                dram = self.costs.dram(product.dram_bytes[index]) / fetches
                if plan.resident == name:  # its next block waits in line behind the other factor's loads
                    cycles += dram + (fetches - 1) * max(dram - tile, 0)
                    continue
                # DRAM rests while the link passes the other factor, or the rest of lines that a step left behind.
                run = plan.k if product.along_k[index] else side
                hits = max(1 - run * (1 if index and product.widened else product.factor_bytes) / line, 0)
                unforeseen = min(plan.ahead / cdiv(self.depth, plan.k), 1) or 1  # the share of steps with no prefetch
                cycles += fetches * (overlapped(tile, dram + unforeseen * (other.mean_load + hits * own.load)) - tile)
        splits_lines = product.result_in_dram and plan.n < product.n and plan.n * product.result_bytes % line
        fills = self.costs.dram(product.batch * product.m * product.n * product.result_bytes) * bool(splits_lines)
        return max(cycles, self.costs.dram(sum(product.dram_bytes)) + fills * (1 - 1 / self.tiles)) + fills / self.tiles

    @cached_property
    def _times(self) -> tuple[float, float]:
        """A tile's on the busiest resource; and the first loads and the last tile's way out, which nothing overlaps."""
        costs, product, (a, b) = self.costs, self.product, self.factors
        result_bytes = self.m * self.n * product.result_bytes
        sram_store, store = costs.sram(result_bytes * self.storing), costs.transfer(result_bytes, self.storing)
        # Broadcasts keep the PEs in step, so all load a and then all load b: the two times add up.
        loads = a.mean_load + b.mean_load
        if self.tiles > 1 and not any(product.dram_bytes):  # they get no more of the SRAM than each store does
            loads += max(sram_store - costs.link(result_bytes), 0)
        memory = max(loads, a.mean_sram + b.mean_sram + sram_store, store)
        network = costs.network(self.reductions * self.block)
        epilogue = costs.se(self.m * self.n * product.epilogue_commands)
        splitting = costs.se((self.m + self.n) * self.depth * SPLIT_COMMANDS * self.split)
        splitting += costs.waits(cdiv(self.depth, self.plan.k) * SPLIT_COMMANDS * self.split)
        splitting += costs.se(self.n * self.depth * product.widened)
        compute = self._compute()
        tile = overlapped(compute, memory, network, epilogue + splitting) + costs.waits(1 + self.reductions)
        # A step's loads and its product never overlap each other, so whichever is not the limit counts once.
        first_step = min(a.load + b.load, compute) / cdiv(self.depth, self.plan.k)
        if self.plan.resident:
            first_step = max(first_step, (a if self.plan.resident == "a" else b).load)
        return tile, first_step + network + epilogue + store

    def _compute(self) -> float:
        """The DPE's time for a tile, with its waits."""
        costs, steps = self.costs, cdiv(self.depth, self.plan.k)
        area = self.block if self.reductions else self.plan.m * self.plan.n  # the network takes whole blocks
        products = SPLIT_PRODUCTS if self.split else 1
        busy, port = costs.dpe(area * self.depth * products, self.product.factor_bytes), costs.bank_port(area)
        if self.in_banks:  # each step waits for the last, and the next tile for the banks to be read
            busy += costs.waits(steps)
            busy += port if self.reductions else costs.se(area)
        else:  # each step preloads and drains the banks, which hides only while the port has time to spare
            busy = max(busy, PORT_HEADROOM * 2 * port * (steps * products + self.reductions))
        return max(busy, costs.core(steps * STEP_INSTRUCTIONS * (2 if self.plan.ahead else 1)))
