"""What a PE knows of its launch, and what it tells the host."""

from collections.abc import Sequence
from typing import Annotated

from mtiac.dialects.mtia.base import MtiaOp, OnCore
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Integer, IntegerResult
from mtiac.target.metadata import LaunchSlot


class LaunchValue(MtiaOp, name="launch_value", traits=Trait.PURE):
    """A slot of the launch block, or the one that is so many `further`."""

    slot: Annotated[LaunchSlot, {each.name.lower(): each for each in LaunchSlot}]
    out: IntegerResult
    further: int = 0


class PeId(MtiaOp, name="pe_id", traits=Trait.PURE):
    """This PE's number, counting row by row within the launch."""

    out: IntegerResult


class BeginProgram(MtiaOp, name="begin_program"):
    """Tells the simulator's checks which program a core's next accesses and commands belong to."""

    number: Integer


class Message(OnCore, name="message", traits=Trait.SIGNALS):
    """Prints `template` with the bits of `values`, or stops the launch with it if `trap` is true.

    One that `guards_dma` checks the next DMA command, and goes to the core that issues it.
    """

    values: Sequence[Integer]
    template: str
    types: tuple[str, ...]
    trap: bool
    guards_dma: bool = False

    def check(self) -> None:
        self.require(len(self.types) == len(self.values), "needs a signature type for each operand")
