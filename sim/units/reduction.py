"""The reduction network, which adds up a block along a row or a column of REs."""

from collections.abc import Sequence
from math import ceil

from mtiac.sim.clock import Clock
from mtiac.sim.numerics import Array
from mtiac.sim.processor.command import Command, Engine
from mtiac.sim.processor.meetings import JointCommand
from mtiac.sim.processor.observer import Observers
from mtiac.sim.processor.plan import ACCUMULATOR_BYTES, LOCAL_SPACES, Fields, LocalMemory, Plan, matrix
from mtiac.sim.units.dpe import DpeEngine
from mtiac.target.machine import Machine
from mtiac.target.registers import Element, Space

_SPACES = (*LOCAL_SPACES, Space.BANKS)


class ChainPlan(Plan):
    def __init__(self, fields: Fields) -> None:
        columns, rows = fields.sizes(2)
        a = fields.form("a", _SPACES, (Element.FP32, Element.INT32))
        out = fields.form("out", _SPACES, [a.element])
        cycles = ceil(rows * columns * ACCUMULATOR_BYTES / fields.machine.re.link_bytes_per_cycle)
        super().__init__(fields, [matrix(out, rows, columns), matrix(a, rows, columns)], cycles)
        self._terms = f"{rows} x {columns} elements of {a.element.name}"

    def terms(self, command: Command) -> str:
        return self._terms

    def add(self, local: LocalMemory, offsets: Sequence[int], passed: Array | None) -> Array | None:
        """Has its effect, given what the neighbour passed. Gives what it passes on."""
        out, a = self.operands
        if not out.extent:
            return None
        own = a.view(local, offsets[1])
        out.view(local, offsets[0])[...] = total = own.copy() if passed is None else passed + own
        return total


class ChainEngine(Engine):
    """The whole chain streams at the pace of its slowest PE, and each PE is a hop behind the one before."""

    def __init__(
        self, machine: Machine, clock: Clock, local: LocalMemory, observers: Observers, dpe: DpeEngine
    ) -> None:
        super().__init__(machine, clock, local, observers)
        self._dpe = dpe
        self._last_finish = 0.0

    def start(self, command: Command) -> None:
        assert isinstance(command, JointCommand)
        if not (commands := command.take()):
            return
        engines = [each.engine for each in commands if isinstance(each.engine, ChainEngine)]
        end = time = self.clock.jitter(max(engine._stream() for engine in engines))
        for engine in engines:
            engine._last_finish = time = max(time, engine._last_finish)
            self.clock.at(time, engine.finish)
            self.clock.at(end, engine.accept)
            time += self.machine.re.hop_cycles

    def _stream(self) -> float:
        """When the latest command would have streamed, if no other PE were slower."""
        plan = self.running[-1].plan
        fed = self.local.bandwidth.stream(self.clock.now, plan.traffic, plan.cycles)
        return max(fed, self._dpe.use_port(plan.traffic))

    def finish(self) -> None:
        command = self.running.popleft()
        assert isinstance(command, JointCommand) and isinstance(command.plan, ChainPlan)
        command.meeting.passed = command.plan.add(self.local, command.offsets, command.meeting.passed)
        command.finish(self.machine.commands.result_latency)
