"""Lets ordinary Python observe a launch."""

from mtiac.sim.native.language import host
from mtiac.sim.processor.circular import Advance, Pointer
from mtiac.sim.processor.command import Command, Observer, Stall, Window


class Listener:
    """It hears some of what an `Observer` does. It may look at the records that it is shown, but must keep none."""

    def started(self, command: Command) -> None:
        pass

    def released(self, command: Command) -> None:
        pass

    def finished(self, command: Command) -> None:
        pass

    def advanced(self, pointer: Pointer, advance: Advance) -> None:
        pass

    def ran(self, window: Window, start: float, stop: float, pc: int) -> None:
        pass

    def stalled(self, window: Window, start: float, stop: float, pc: int, stall: Stall) -> None:
        pass

    def ended(self, cycles: int) -> None:
        """Of a launch that did not fail."""


class Relay(Observer):
    _listener: Listener

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    @host
    def started(self, command: Command) -> None:
        self._listener.started(command)

    @host
    def released(self, command: Command) -> None:
        self._listener.released(command)

    @host
    def finished(self, command: Command) -> None:
        self._listener.finished(command)

    @host
    def advanced(self, pointer: Pointer, advance: Advance) -> None:
        self._listener.advanced(pointer, advance)

    @host
    def ran(self, window: Window, start: float, stop: float, pc: int) -> None:
        self._listener.ran(window, start, stop, pc)

    @host
    def stalled(self, window: Window, start: float, stop: float, pc: int, stall: Stall) -> None:
        self._listener.stalled(window, start, stop, pc, stall)
