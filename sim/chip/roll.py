"""A launch's programs, as the cores announce them through PROGRAM."""

from itertools import count, islice

from mtiac.sim.basics.table import Table
from mtiac.sim.errors import SimulationError
from mtiac.sim.native.language import Record, Refusal

_RULE = "pid_mapping must deal each program to exactly one PE"


class Roll(Record):
    """Makes sure that each program runs once, if the code announces any or is required to."""

    _programs: int
    _called: Table
    _pes: list[int]  # of each

    def __init__(self, programs: int) -> None:
        self._programs, self._called, self._pes = programs, Table(), []

    def call(self, program: int, pe: int) -> None:
        if not 0 <= program < self._programs:
            raise Refusal(f"there is no program {program} in a grid of {self._programs}")
        slot = self._called.slot(program)
        if slot < len(self._pes):
            raise Refusal(f"program {program} runs here and also on PE {self._pes[slot]}; {_RULE}")
        self._pes.append(pe)

    def count(self) -> int:
        return len(self._pes)

    def check_complete(self, is_required: bool) -> None:
        if (self._called.count or is_required) and (absent := self._programs - self._called.count):
            called = set(self._called.keys)
            first = islice((each for each in count() if each not in called), min(absent, 3))
            listed = ", ".join(map(str, first)) + ", ..." * (absent > 3)
            raise SimulationError(f"{absent} of the grid's {self._programs} programs never ran ({listed}); {_RULE}")
