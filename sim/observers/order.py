"""Which programs of a launch are ordered with each other, going by their atomics and barriers."""

from mtiac.sim.basics.lists import put
from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.native.language import Record, outline


class _Search(Record):
    """What a program has heard of, found by going back through the atomics no further than has been needed."""

    position: int
    programs: Table
    heard: list[int]  # for each, all that it did up to this position
    addresses: Table

    def __init__(self, program: int, position: int) -> None:
        self.position, self.programs, self.heard, self.addresses = position, Table(), [position], Table()
        self.programs.slot(program)


class ProgramOrder(Record):
    """Only atomics order programs. Sharing a PE does not, since another grid or another chip would part them."""

    _log: list[tuple[int, int, bool]]  # the program, the address, and whether it releases too
    _searched: Table
    _searches: list[_Search]
    _last_barrier: int

    def __init__(self) -> None:
        self._log, self._searched, self._searches = [], Table(), []

    @property
    def position(self) -> int:
        return len(self._log)

    def synchronise(self, program: int, address: int, releases: bool) -> None:
        self._log.append((program, address, releases))
        self.forget(program)

    def barrier(self) -> None:
        """A kernel with a barrier counts on which PE runs what, so what came before one is left to the PEs' order."""
        self._log.append((-1, -1, False))
        self._last_barrier = self.position

    def forget(self, program: int) -> None:
        slot = self._searched.find(program)
        if slot != ABSENT:
            self._searched.remove(slot)

    @outline
    def orders(self, earlier: int, position: int, later: int) -> bool:
        """Whether what `earlier` did at `position` comes before what `later` does now."""
        if earlier == later or position < self._last_barrier:
            return True
        if not self._searched.has(later):
            put(self._searches, self._searched.slot(later), _Search(later, self.position))
        search = self._searches[self._searched.find(later)]
        while not search.programs.has(earlier) and search.position > position:
            search.position -= 1
            program, address, releases = self._log[search.position]
            if releases and search.addresses.has(address) and search.programs.slot(program) == len(search.heard):
                search.heard.append(search.position)
            if search.programs.has(program):
                search.addresses.slot(address)
        return search.programs.has(earlier) and search.heard[search.programs.find(earlier)] >= position
