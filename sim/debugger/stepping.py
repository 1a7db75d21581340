"""Runs every core one instruction at a time and never ahead of the clock, so that a stop shows one instant."""

from collections.abc import Callable

from mtiac.sim.chip.driver import Driver
from mtiac.sim.riscv.port import Stop


class Stepper:
    """Takes over a driver of a launch that has a debugger."""

    def __init__(self, driver: Driver, now: Callable[[], float], arrived: Callable[["Stepper"], None]) -> None:
        self.driver, self.core = driver, driver.core
        self.pc = self.core.pc  # of the instruction that is under way, or else is next; zero once it has returned
        self.previous_pc = 0
        self.steps = 0
        self.under_way = False
        self._now, self._arrived = now, arrived
        driver.stepper = self._step

    def __str__(self) -> str:
        return f"PE {self.driver.pe.number}, core {self.driver.number}"

    def _step(self) -> Stop:
        if self.core.time > self._now():
            return Stop.PAUSED  # the driver comes back at the core's time
        if not self.under_way:
            self._arrived(self)
        if not self.pc:
            return Stop.FINISHED
        stop = self.driver.run_core(-1)
        self.under_way = stop not in (Stop.PAUSED, Stop.FINISHED)
        if self.under_way:
            return stop
        self.previous_pc, self.pc = self.pc, self.core.pc
        self.steps += 1
        return Stop.PAUSED
