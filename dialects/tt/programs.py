"""A program's place in the grid, and what it tells the host and the other programs."""

from collections.abc import Sequence

from mtiac.dialects.tt.base import TritonOp, mask_for
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Operand, Result
from mtiac.ir.types import integer


class GridQuery(TritonOp, traits=Trait.PURE):
    axis: int
    out: Result

    def check(self) -> None:
        self.require_axis(self.axis, 3)
        self.require_types(integer(32))


class GetProgramId(GridQuery, name="get_program_id"):
    """The running program's place along an axis of the grid."""


class GetNumPrograms(GridQuery, name="get_num_programs"):
    """The grid's size along an axis."""


class Barrier(TritonOp, name="barrier", traits=Trait.SIGNALS):
    """The program's earlier global accesses finish before its later ones start. With `all_pes`, on every PE."""

    all_pes: bool = False


class Print(TritonOp, name="print", traits=Trait.SIGNALS):
    """Prints a line for each lane of its operands, which have one type; one line if there are none.

    `template` is a `str.format` template with a field for each operand, and `types` gives their signature types.
    """

    values: Sequence[Operand]
    template: str
    types: tuple[str, ...]

    def check(self) -> None:
        self.require(len(self.types) == len(self.values), "needs a signature type for each operand")


class Assert(TritonOp, name="assert"):
    """Stops the launch with `message` unless every lane is true."""

    condition: Operand
    message: str

    def check(self) -> None:
        self.require_types(mask_for(self.condition.type))
