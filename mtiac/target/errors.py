"""Errors that are the user's to mend, shown without a traceback."""

import linecache
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

_CALLS_SHOWN = 4  # at each end of a long chain


class MtiacError(Exception):
    """The base of every error that mtiac raises on purpose."""


class LaunchError(MtiacError):
    """A launch's grid, arguments or keywords cannot be used."""


class ArgumentError(LaunchError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"argument `{self.name}` {self.problem}"


@dataclass(frozen=True)
class SourcePosition:
    file: str
    line: int
    column: int = 0  # in characters from 1; 0 if unknown

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")

    def excerpt(self) -> list[str]:
        """The source line with a caret under it, or nothing if the file is gone."""
        text = linecache.getline(self.file, self.line).rstrip()
        if not text:
            return []
        before = text[: self.column - 1] if self.column else text[: len(text) - len(text.lstrip())]
        return [f"    {text.expandtabs(4)}", f"    {' ' * len(before.expandtabs(4))}^"]


class CompileError(MtiacError):
    """A kernel cannot be compiled. `positions` holds the place, then the calls that led there."""

    def __init__(self, message: str, positions: Sequence[SourcePosition] = (), hint: str = "") -> None:
        super().__init__(message, tuple(positions), hint)
        self.message, self.positions, self.hint = message, tuple(positions), hint

    def __str__(self) -> str:
        lines = [] if self.positions else [f"error: {self.message}"]
        hidden = range(_CALLS_SHOWN, len(self.positions) - _CALLS_SHOWN)
        for depth, position in enumerate(self.positions):
            if depth in hidden and len(hidden) > 1:
                lines += [f"note: and through {len(hidden)} more calls"] * (depth == hidden.start)
                continue
            lines += [f"{position}: {'note: called from here' if depth else 'error: ' + self.message}"]
            lines += position.excerpt()
        return "\n".join([*lines, f"hint: {self.hint}"] if self.hint else lines)


def did_you_mean(name: str, known: Iterable[str], quote: str = "", likeness: float = 0.6) -> str:
    """A question that offers the nearest of the known names; empty if none is near."""
    return "".join(f"did you mean {quote}{each}{quote}?" for each in get_close_matches(name, list(known), 1, likeness))
