"""Small helpers for writing text."""

from collections.abc import Iterator, Sequence


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for row in (heads, *rows):
        padded = [f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True)]
        yield "  ".join(["", *padded]).rstrip()


def count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text)
