"""The reduction network, which adds up a block along a row or a column of REs."""

from math import ceil

from mtiac.sim.basics.clock import Clock
from mtiac.sim.memory.local import ACCUMULATOR_BYTES, LocalMemory
from mtiac.sim.native.primitives import single_bits, single_of
from mtiac.sim.processor.command import Command, Engine
from mtiac.sim.processor.meetings import JointCommand
from mtiac.sim.processor.plan import LOCAL_SPACES, Fields, Plan, matrix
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
        self.terms = f"{rows} x {columns} elements of {a.element.name}"

    def add(self, local: LocalMemory, offsets: list[int], passed: list[int] | None) -> list[int] | None:
        """Has its effect, given what the neighbour passed. Gives what it passes on."""
        out, a = self.operands[0], self.operands[1]
        if not out.extent:
            return None
        source, target, totals = a.bytes(local, offsets[1]), out.bytes(local, offsets[0]), [0] * (a.rows * a.columns)
        for row in range(a.rows):
            for column, own in enumerate(source[row * a.pitch :].u32()[: a.columns]):
                at = row * a.columns + column
                if passed is None:
                    totals[at] = own
                elif a.element == Element.INT32:
                    totals[at] = passed[at] + own
                else:
                    totals[at] = single_bits(single_of(passed[at]) + single_of(own))
        for row in range(a.rows):
            for column in range(a.columns):
                target[row * out.pitch :].u32()[column] = totals[row * a.columns + column]
        return totals


class ChainEngine(Engine):
    """The whole chain streams at the pace of its slowest PE, and each PE is a hop behind the one before."""

    _dpe: DpeEngine
    _last_finish: float

    def __init__(self, machine: Machine, clock: Clock, local: LocalMemory, dpe: DpeEngine) -> None:
        super().__init__(machine, clock, local)
        self._dpe = dpe

    def start(self, command: Command) -> None:
        assert isinstance(command, JointCommand)
        commands, end = command.take(), 0.0
        if not commands:
            return
        for each in commands:
            end = max(end, _engine_of(each)._stream(each.plan))
        end = time = self.clock.jitter(end)
        for each in commands:
            engine = _engine_of(each)
            engine._last_finish = time = max(time, engine._last_finish)
            self.clock.at(time, engine._finish)
            self.clock.at(end, engine.accept)
            time += self.machine.re.hop_cycles

    def _stream(self, plan: Plan) -> float:
        """When a command would have streamed, if no other PE were slower."""
        fed = self.local.bandwidth.stream(self.clock.now, plan.traffic, plan.cycles)
        return max(fed, self._dpe.use_port(plan.traffic))

    def _finish(self) -> None:
        command = self.running.pop(0)
        plan = command.plan
        assert isinstance(command, JointCommand) and isinstance(plan, ChainPlan)
        meeting = command.meeting
        meeting.is_skipped = meeting.is_skipped or command.is_skipped()
        plan.mark_results(self.local, command.offsets, meeting.is_skipped)
        if not meeting.is_skipped:
            meeting.passed = plan.add(self.local, command.offsets, meeting.passed)
        command.finish(self.machine.commands.result_latency)


def _engine_of(command: Command) -> ChainEngine:
    engine = command.engine
    assert isinstance(engine, ChainEngine)
    return engine
