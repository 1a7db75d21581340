"""What the profiler, the tracer and the checker hear of. With no observers, none of it costs anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from mtiac.sim.riscv.port import Atomic, Gather, Load, Scatter, Store

if TYPE_CHECKING:
    from mtiac.sim.processor.circular import Advance, Pointer
    from mtiac.sim.processor.command import Access, Command, Engine, Window
    from mtiac.sim.processor.waits import Wait

GlobalRequest = Load | Store | Gather | Scatter | Atomic

# Waiting for: a CB's data; a CB's room; the core's earlier commands; a place in a full window; bandwidth or latency;
# the other PEs of a broadcast, a chain or a barrier.
Stall = Literal["data", "room", "dependency", "issue", "memory", "peers"]


class Observer:
    """A window stands for its core. What a core does is heard when it runs, which may be ahead of the clock."""

    def issued(self, access: Access) -> None:
        """A core has issued a command, or begun a wait."""

    def started(self, command: Command) -> None:
        """Its unit has taken it."""

    def released(self, engine: Engine) -> None:
        """A unit is free for another command."""

    def finished(self, command: Command) -> None:
        """It has had its effect."""

    def waited(self, wait: Wait) -> None:
        """A wait is over, perhaps at once."""

    def promised(self, pointer: Pointer, advance: Advance) -> None:
        """A core has asked for a push or a pop."""

    def advanced(self, pointer: Pointer, advance: Advance) -> None:
        """A push or a pop has taken effect."""

    def met(self, windows: Sequence[Window]) -> None:
        """These cores have all reached a barrier."""

    def began(self, window: Window, program: int) -> None:
        """A core has written PROGRAM."""

    def ran(self, window: Window, start: float, stop: float, pc: int) -> None:
        """A core ran instructions, and then was at `pc`."""

    def stalled(self, window: Window, start: float, stop: float, pc: int, stall: Stall) -> None:
        """A core waited."""

    def accessed_local(self, window: Window, offset: int, size: int, write: bool, pc: int) -> None:
        """Heard only in check mode."""

    def accessed_global(self, window: Window, request: GlobalRequest) -> None:
        """A core's own access has had its effect."""


Observers = Sequence[Observer]
