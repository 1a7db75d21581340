"""How a launch fails."""

from collections.abc import Sequence

from mtiac.sim.native.language import Refusal
from mtiac.target.errors import MtiacError, SourcePosition

Note = tuple[str, SourcePosition | None]


class SimulationError(MtiacError):
    """A launch stopped. `notes` are further places that bear on it, each with a sentence."""

    def __init__(
        self,
        cause: str,
        pe: int | None = None,
        core: int | None = None,
        position: SourcePosition | None = None,
        notes: Sequence[Note] = (),
    ) -> None:
        super().__init__(cause, pe, core, position, tuple(notes))
        self.cause, self.pe, self.core, self.position, self.notes = cause, pe, core, position, tuple(notes)

    def __str__(self) -> str:
        who = "" if self.pe is None else f"PE {self.pe}, core {self.core}: "
        lines = _located(f"error: {who}{self.cause}", self.position)
        for text, position in self.notes:
            lines += _located(f"note: {text}", position)
        return "\n".join(lines)


def _located(text: str, position: SourcePosition | None) -> list[str]:
    return [f"{position}: {text}", *position.excerpt()] if position else [text]


class NotComputed(SimulationError):
    """A timing-only launch cannot go on, since its cycles depend on a value that it skipped."""


class Steered(Refusal):
    """A skipped value would decide something. As with any Refusal, whoever knows the core and its pc reports it."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} depends on a value that was not computed")
