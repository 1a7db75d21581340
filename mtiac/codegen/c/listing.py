"""The lines of one C function: their indentation, the names of their variables, and the source that they came from."""

import linecache
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from mtiac.target.errors import SourcePosition

_KEYWORDS = (
    "alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern false "
    "float for goto if inline int long nullptr register restrict return short signed sizeof static static_assert "
    "struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while"
)
_TAKEN_BY_THE_HEADER = re.compile(r"(bool|[iuf](8|16|32|64|128))(x\d+)?$|(?i:mtia)(_|$)|_$|_[_A-Z]|\d|$")
_ASSIGNMENT = re.compile(r"\s*(?:for )?(\w+)(?: *[-+*/|&^]?=[^=]| in )")
_INDENT = "  "


class Listing:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.position: SourcePosition | None = None  # of the operation being written
        self._depth, self._quoted = 1, ""
        self._taken, self._numbers = {*_KEYWORDS.split(), "pe"}, Counter[str]()

    def name(self, wish: str = "") -> str:
        """A new identifier. Without a wish, it is the variable that the source line assigns, and a number."""
        assignment = _ASSIGNMENT.match(self._source_line())
        stem = re.sub(r"\W", "_", wish or (assignment[1] if assignment else "t"), flags=re.ASCII)
        if _TAKEN_BY_THE_HEADER.match(stem):
            stem = f"v_{stem}"
        name = stem if wish else ""
        while not name or name in self._taken:
            self._numbers[stem] += 1
            name = f"{stem}_{self._numbers[stem]}"
        self._taken.add(name)
        return name

    def add(self, text: str, quote: bool = True) -> None:
        """Adds a line, after its source line unless that was the last one quoted."""
        if quote and self.position is not None:
            place = f"{os.path.basename(self.position.file)}:{self.position.line}"
            if place != self._quoted:
                self._quoted = place
                # A backslash at the end would continue the comment.
                self.add(f"// {place}: {self._source_line().strip()}".rstrip("\\: "), quote=False)
        self.lines += [_INDENT * self._depth + line for line in text.split("\n")]

    @contextmanager
    def braces(self, opening: str) -> Iterator[None]:
        if opening == "else":
            self.lines[-1] += " else {"
        else:
            self.add(f"{opening} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}", quote=False)

    def _source_line(self) -> str:
        return linecache.getline(self.position.file, self.position.line) if self.position else ""
