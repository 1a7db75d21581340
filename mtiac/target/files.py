"""Reads the text files that users write: machine files, MLIR, C and the CSVs of sweeps. Python reads its own."""

import codecs
import io
import linecache
import re
import tomllib
from typing import Any

from mtiac.target.errors import CompileError, SourcePosition

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decode(data: bytes) -> str:
    """The one rule for text: UTF-8, or UTF-16 after its mark as PowerShell writes it. Any other byte becomes U+FFFD."""
    encoding = "utf-16" if data.startswith(UTF16_MARKS) else "utf-8-sig"
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()


def remember(file: str, text: str) -> None:
    """Have errors quote this text. The file may be a pipe, or in an encoding that Python does not take it to have."""
    linecache.cache[file] = (len(text), None, [f"{line}\n" for line in text.split("\n")], file)


def parse_toml(text: str, file: str, lines_before: int = 0) -> dict[str, Any]:
    """The tables in `text`, which follows `lines_before` lines of `file`."""
    lines = text.removesuffix("\n").split("\n")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)$", str(error))
        line, column = map(int, place.groups()) if place and place[1] else (len(lines), 0)
        message = str(error)[: place.start()] if place else "a value is too long or too deeply nested"
    found = "".join(lines[line - 1 : line])[column - 1 : column]
    hint = (
        "" if found.isprintable() else f"there is an invisible character here, U+{ord(found):04X}; type the line again"
    )
    raise CompileError(f"this is not TOML: {message}", [SourcePosition(file, lines_before + line, column)], hint)
