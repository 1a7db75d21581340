"""A core that waits for its own commands, or for a CB."""

from mtiac.sim.processor.command import Access, Window
from mtiac.sim.processor.observer import Observers
from mtiac.target.commands import Unit
from mtiac.target.registers import Control


class Wait(Access):
    """A core blocked on a control register."""

    __slots__ = ("control", "drains", "observers", "value")

    def __init__(self, window: Window, time: float, pc: int, control: Control, observers: Observers) -> None:
        super().__init__(window, None, time, pc)
        self.control, self.observers = control, observers
        self.value: int | None = None
        self.drains: list[Unit] = []

    def must_wait(self) -> bool:
        if self.drains:
            for command in reversed(self.window.commands):
                if command.plan.unit in self.drains:
                    command.on_retired.append(self)
                    return True
        if super().must_wait():
            return True
        for observer in self.observers:
            observer.waited(self)
        return False

    def begin(self) -> bool:
        """Returns whether the core is blocked."""
        for observer in self.observers:
            observer.issued(self)
        return self.must_wait()

    def wake(self) -> None:
        if not self.must_wait():
            self.window.resume(self.value, self.stall, self.pc)
