"""Which programs of a launch are ordered with each other, going by their atomics and barriers."""

from dataclasses import dataclass, field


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
