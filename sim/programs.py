"""A launch's programs, as the cores announce them through PROGRAM."""

from itertools import count, islice

from mtiac.sim.errors import Refusal, SimulationError

_RULE = "pid_mapping must deal each program to exactly one PE"


class Roll:
    """Makes sure that each program runs once, if the code announces any or is `required` to."""

    def __init__(self, programs: int, required: bool) -> None:
        self._programs, self._required = programs, required
        self._pes: dict[int, int] = {}  # by program

    def call(self, program: int, pe: int) -> None:
        if not 0 <= program < self._programs:
            raise Refusal(f"there is no program {program} in a grid of {self._programs}")
        if program in self._pes:
            raise Refusal(f"program {program} runs here and also on PE {self._pes[program]}; {_RULE}")
        self._pes[program] = pe

    def check_complete(self) -> None:
        if (self._pes or self._required) and (absent := self._programs - len(self._pes)):
            first = islice((each for each in count() if each not in self._pes), min(absent, 3))
            listed = ", ".join(map(str, first)) + ", ..." * (absent > 3)
            raise SimulationError(f"{absent} of the grid's {self._programs} programs never ran ({listed}); {_RULE}")
