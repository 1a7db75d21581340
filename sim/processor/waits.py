"""A core that waits for its own commands, or for a CB."""

from mtiac.sim.processor.command import Access, Window
from mtiac.target.registers import Control


class Wait(Access):
    """A core blocked on a control register."""

    control: Control
    value: int
    drains: int  # a bit for each unit

    def __init__(self, window: Window, time: float, pc: int, control: Control) -> None:
        super().__init__(window, time, pc)
        self.control = control

    def _is_blocked(self) -> bool:
        if self.drains:
            for command in reversed(self.window.commands):
                if self.drains >> command.plan.unit & 1:
                    command.wake_when(True, self.wake)
                    return True
        if self.must_wait():
            return True
        for observer in self.window.observers:
            observer.waited(self, self.drains)
        return False

    def begin(self) -> bool:
        """Returns whether the core is blocked."""
        for observer in self.window.observers:
            observer.issued(self)
        return self._is_blocked()

    def wake(self) -> None:
        if not self._is_blocked():
            self.window.resume(self.value, self.stall, self.pc)
