"""A launch's programs, as the cores announce them through PROGRAM."""

from dataclasses import dataclass, field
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


@dataclass(slots=True)
class _Search:
    """What a program has heard of, found by going back through the atomics no further than has been needed."""

    position: int
    programs: dict[int, int]  # all that each did up to this position
    addresses: set[int] = field(default_factory=set)


class ProgramOrder:
    """Only atomics order programs. Sharing a PE does not, since another grid or another chip would part them."""

    def __init__(self) -> None:
        self._log: list[tuple[int, int, bool]] = []  # the program, the address, and whether it releases too
        self._searches: dict[int, _Search] = {}
        self._last_barrier = 0

    @property
    def position(self) -> int:
        return len(self._log)

    def synchronise(self, program: int, address: int, releases: bool) -> None:
        self._log.append((program, address, releases))
        self._searches.pop(program, None)

    def barrier(self) -> None:
        """A kernel with a barrier counts on which PE runs what, so what came before one is left to the PEs' order."""
        self._log.append((-1, -1, False))
        self._last_barrier = self.position

    def forget(self, program: int) -> None:
        self._searches.pop(program, None)

    def orders(self, earlier: int, position: int, later: int) -> bool:
        """Whether what `earlier` did at `position` comes before what `later` does now."""
        if earlier == later or position < self._last_barrier:
            return True
        search = self._searches.setdefault(later, _Search(self.position, {later: self.position}))
        while earlier not in search.programs and search.position > position:
            search.position -= 1
            program, address, releases = self._log[search.position]
            if releases and address in search.addresses:
                search.programs.setdefault(program, search.position)
            if program in search.programs:
                search.addresses.add(address)
        return search.programs.get(earlier, -1) >= position
