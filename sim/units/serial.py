"""What the units that work only in local memory have in common."""

from mtiac.sim.basics.clock import Clock
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.processor.command import Command, Engine
from mtiac.sim.processor.plan import Plan
from mtiac.sim.units.bench import Bench
from mtiac.target.machine import Machine


class LocalPlan(Plan):
    def apply(self, local: LocalMemory, offsets: list[int], bench: Bench) -> None:
        """Has its effect, on operands that start at these offsets."""
        raise NotImplementedError


class SerialEngine(Engine):
    """As it stands it serves the SE and the MLU, which run one command at a time."""

    _bench: Bench

    def __init__(self, machine: Machine, clock: Clock, local: LocalMemory, bench: Bench) -> None:
        super().__init__(machine, clock, local)
        self._bench = bench

    def start(self, command: Command) -> None:
        end = self.local.bandwidth.stream(self.clock.now, command.plan.traffic, command.cycles)
        self.clock.at(self.clock.jitter(end), self._finish_and_accept)

    def _finish_and_accept(self) -> None:
        self.finish()
        self.accept()

    def finish(self) -> None:
        """The oldest running command has its effect. Having it last makes a missing wait show in the results."""
        command = self.running.pop(0)
        plan, is_skipped = command.plan, command.is_skipped()
        assert isinstance(plan, LocalPlan)
        plan.mark_results(self.local, command.offsets, is_skipped)
        if not is_skipped:
            plan.apply(self.local, command.offsets, self._bench)
        command.finish(self.machine.commands.result_latency)
