from dataclasses import dataclass, field
from functools import reduce

from mtiac.dialects import mtia, tt
from mtiac.ir.control import advancing, branch, loop, when
from mtiac.ir.edit import before, inline, replace
from mtiac.ir.flow import controls, depends_on
from mtiac.ir.ints import Flag, Int, both, choose, ints
from mtiac.ir.locations import set_name
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import LOOPS, closure, ops_in, owner_of, parent_of, producer, walk
from mtiac.ir.types import integer
from mtiac.passes.base import Pass
from mtiac.passes.building.launch import launch_value, pe_count, pe_id
from mtiac.passes.options import OWN_MAPPING, PID_MAPPINGS
from mtiac.target.machine import default_machine
from mtiac.target.metadata import LaunchSlot


@dataclass(frozen=True)
class LoopOverPrograms(Pass):
    """Wraps the kernel in the loop that runs one PE's share of the programs, in ascending order.

    Before:
        %id = tt.get_program_id {axis = 0}; ...
    After:
        scf.if %count > 0 { scf.for %turn = 0 to %count { %id = (%turn * %pes + %pe) % %grid_x; ... } {programs} }

    `linear` gives each PE one run of programs, `round_robin` deals them in turn, and `zigzag` deals every other round
    backwards. `auto` takes zigzag if a loop's length is computed from the program's id, and round robin otherwise. A
    `tt.pid_mapping` in the kernel overrides them all, in whatever order it gives. Where programs have been merged, it
    deals runs of them.
    """

    mapping: str = field(default="auto", metadata={"choices": PID_MAPPINGS})

    def run(self, function: func.FuncOp) -> None:
        mapping = self.mapping if self.mapping != "auto" else "zigzag" if _is_uneven(function) else "round_robin"
        custom = next(iter(walk(function, tt.PidMapping)), None)
        run = next(iter(walk(function, mtia.RunLength)), None)
        *kernel, end = ops_in(function.entry_block)
        # The author's mapping stays in front of the loop, with the constants that were hoisted out of it.
        kernel = [op for op in kernel if not isinstance(op, tt.PidMapping | arith.ConstantOp)]
        with ir.InsertionPoint(end), function.location:
            grid = [launch_value(each) for each in (LaunchSlot.GRID_X, LaunchSlot.GRID_Y, LaunchSlot.GRID_Z)]
            runs = list(grid)
            if run is not None:
                length, runs[run.axis] = _runs(run, grid)
            total = runs[0] * runs[1] * runs[2]
            deal = _Deal(mapping, total) if custom is None else _CustomDeal(custom.deal, total)
            with when(deal.count > 0), loop(deal.count) as turn:
                number = deal.program(turn)
                ids = _coordinates(number, runs)
                for name, each in {"turn": turn, "program": number, "turns": deal.count}.items():
                    set_name(each.value, name)
                if run is None:
                    mtia.BeginProgram(number=number)
                else:
                    ids[run.axis] *= length
                    count = length.min(grid[run.axis] - ids[run.axis])
                    _announce(ids, run.axis, count, grid)
                marker = mtia.Program(ids=ids)
        mtia.PROGRAMS.put(parent_of(marker), deal.mapping)
        if custom is not None:
            custom.erase()
        for op in reversed(kernel):
            op.move_after(marker)
        if run is not None:
            replace(run, [count.value])
        if not walk(function, tt.Print):
            marker.erase()
        for query in walk(function, tt.GridQuery):
            with before(query):
                narrow = (ids if isinstance(query, tt.GetProgramId) else grid)[query.axis].cast(query.out.type)
            if isinstance(query, tt.GetProgramId):
                mtia.PROGRAM_AXIS.put(owner_of(narrow), query.axis)
            replace(query, [narrow])


def _rounded_up(dividend: Int, divisor: Int) -> Int:
    return (dividend + (divisor - 1)) // divisor


def _runs(run: mtia.RunLength, grid: list[Int]) -> list[Int]:
    """Their length, and how many lie along their axis: as even as can be, over the PEs' rounds and along that axis."""
    total, pes, size = grid[0] * grid[1] * grid[2], pe_count(), grid[run.axis]
    if run.is_fixed:
        return [Int(run.width), _rounded_up(size, Int(run.width))]

    def even() -> list[ir.Value]:
        each = _rounded_up(total, pes)
        count = _rounded_up(size, _rounded_up(each, _rounded_up(each, Int(run.width))))
        return [_rounded_up(size, count).value, count.value]

    return ints(branch(total > pes, even, lambda: [Int(1).value, size.value], [integer(64)] * 2))


def _announce(ids: list[Int], axis: int, count: Int, grid: list[Int]) -> None:
    """The first comes last, so that messages name it."""
    step = reduce(Int.__mul__, grid[:axis], Int(1))
    last = (ids[2] * grid[1] + ids[1]) * grid[0] + ids[0] + (count - 1) * step
    with loop(count) as back:
        mtia.BeginProgram(number=last - back * step)
        set_name(back.value, "back")


def _coordinates(number: Int, grid: list[Int]) -> list[Int]:
    """Dividing is slow, and needless in a grid of one dimension."""

    def divided() -> list[ir.Value]:
        row = number // grid[0]
        (plane,) = branch(row < grid[1], lambda: [Int(0).value], lambda: [(row // grid[1]).value], [integer(64)])
        return [(number % grid[0]).value, (row - Int(plane) * grid[1]).value, plane]

    return ints(branch(number < grid[0], lambda: [number.value, *[Int(0).value] * 2], divided, [integer(64)] * 3))


class _Deal:
    """This PE's programs: how many, and the number of each."""

    def __init__(self, mapping: str, total: Int) -> None:
        self.mapping, self.pe, self.pes = mapping, pe_id(), pe_count()
        chip = default_machine().chip.pes  # the usual count, and dividing by a constant is quick
        self.rounds = choose(self.pes.equals(chip), total // chip, total // self.pes)
        self.left_over = total - self.rounds * self.pes
        self.count = self.rounds + choose(self._seat(self.rounds) < self.left_over, 1, 0)

    def _seat(self, turn: Int) -> Int:
        return choose((turn & 1).equals(0), self.pe, self.pes - 1 - self.pe) if self.mapping == "zigzag" else self.pe

    def program(self, turn: Int) -> Int:
        if self.mapping == "linear":
            return self.pe * self.rounds + self.pe.min(self.left_over) + turn
        return turn * self.pes + self._seat(turn)


class _CustomDeal:
    mapping = OWN_MAPPING

    def __init__(self, formula: ir.Block, total: Int) -> None:
        self._formula, self._total = formula, total

        def has_program(turn: Int) -> Flag:
            number = self.program(turn)
            return both(turn < total, both(number >= 0, number < total))

        with advancing(has_program) as turns:
            turns.position += 1
        self.count = turns.position

    def program(self, turn: Int) -> Int:
        arguments = pe_id(), turn, pe_count(), self._total
        return Int.of(inline(self._formula, [each.value for each in arguments])[0])


def _is_uneven(function: func.FuncOp) -> bool:
    loops = walk(function, scf.ForOp) if walk(function, mtia.RunLength) else walk(function, *LOOPS)
    limits = [each for op in loops for each in controls(op)]
    computed = closure(limits, lambda value: [] if producer(value, mtia.Load) else depends_on(value))
    return any(producer(each, tt.GetProgramId) for each in computed)
