from dataclasses import dataclass, field

from mtiac.dialects import build
from mtiac.dialects.control import advancing, branch, loop, when
from mtiac.dialects.edit import before, inline, replace
from mtiac.dialects.ints import Flag, Int, both, choose
from mtiac.dialects.launch import launch_value, pe_count, pe_id
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    LOOPS,
    attribute_of,
    body_of,
    closure,
    controls,
    depends_on,
    ops_in,
    owner_of,
    producer,
    walk,
)
from mtiac.passes.base import Pass
from mtiac.passes.options import PID_MAPPINGS


@dataclass(frozen=True)
class LoopOverPrograms(Pass):
    """Wraps the kernel in the loop that runs one PE's share of the programs, in ascending order.

    Before:
        %id = tt.get_program_id {axis = 0}; ...
    After:
        scf.if %count > 0 { scf.for %turn = 0 to %count { %id = (%turn * %pes + %pe) % %grid_x; ... } {programs} }

    `linear` gives each PE one run of programs, `round_robin` deals them in turn, and `zigzag` deals every other round
    backwards. `auto` takes zigzag if a loop's length depends on the program, and round robin otherwise. A
    `tt.pid_mapping` in the kernel overrides them all, in whatever order it gives.
    """

    mapping: str = field(default="auto", metadata={"choices": PID_MAPPINGS})

    def run(self, function: ir.Operation) -> None:
        mapping = self.mapping if self.mapping != "auto" else "zigzag" if _is_uneven(function) else "round_robin"
        custom = next(iter(walk(function, "tt.pid_mapping")), None)
        *kernel, end = ops_in(body_of(function))
        # The author's mapping stays in front of the loop, with the constants that were hoisted out of it.
        kernel = [op for op in kernel if op.name not in ("tt.pid_mapping", "arith.constant")]
        with ir.InsertionPoint(end), function.location:
            grid = [launch_value(f"grid_{axis}") for axis in "xyz"]
            total = grid[0] * grid[1] * grid[2]
            deal = _Deal(mapping, total) if custom is None else _CustomDeal(body_of(custom), total)
            with when(deal.count > 0), loop(deal.count) as turn:
                number = deal.program(turn)
                ids = _coordinates(number, grid)
                build.create("mtia.begin_program", [number.value])
                marker = build.create("mtia.program", [each.value for each in ids])
        marker.parent.attributes["programs"] = build.attribute(deal.mapping)
        if custom is not None:
            custom.erase()
        for op in reversed(kernel):
            op.move_after(marker)
        if not walk(function, "tt.print"):
            marker.erase()
        for op in walk(function, "tt.get_program_id", "tt.get_num_programs"):
            with before(op):
                wanted = (ids if op.name == "tt.get_program_id" else grid)[attribute_of(op, "axis")]
                narrow = wanted.cast(op.result.type)
            if op.name == "tt.get_program_id":
                owner_of(narrow).attributes["program_axis"] = op.attributes["axis"]
            replace(op, [narrow])


def _coordinates(number: Int, grid: list[Int]) -> list[Int]:
    """Dividing is slow, and needless in a grid of one dimension."""
    (x,) = branch(number < grid[0], lambda: [number.value], lambda: [(number % grid[0]).value], [build.integer(64)])
    return [Int(x), number // grid[0] % grid[1], number // grid[0] // grid[1]]


class _Deal:
    """This PE's programs: how many, and the number of each."""

    def __init__(self, mapping: str, total: Int) -> None:
        self.mapping, self.pe, self.pes = mapping, pe_id(), pe_count()
        self.rounds, self.left_over = total // self.pes, total % self.pes
        self.count = self.rounds + choose(self._seat(self.rounds) < self.left_over, 1, 0)

    def _seat(self, turn: Int) -> Int:
        return choose((turn & 1).equals(0), self.pe, self.pes - 1 - self.pe) if self.mapping == "zigzag" else self.pe

    def program(self, turn: Int) -> Int:
        if self.mapping == "linear":
            return self.pe * self.rounds + self.pe.min(self.left_over) + turn
        return turn * self.pes + self._seat(turn)


class _CustomDeal:
    mapping = "custom"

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


def _is_uneven(function: ir.Operation) -> bool:
    limits = [each for op in walk(function, *LOOPS) for each in controls(op)]
    return any(producer(each, "tt.get_program_id") for each in closure(limits, depends_on))
