"""Small helpers for writing text."""

from collections.abc import Iterator, Sequence


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for row in (heads, *rows):
        padded = [f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True)]
        yield "  ".join(["", *padded]).rstrip()


def count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def rounded(number: float) -> str:
    """To three figures, with a prefix such as M for a million."""
    number = float(f"{number:.3g}")
    thousands = min((len(f"{number:.0f}") - 1) // 3, 5)
    return f"{number / 1000**thousands:.4g}{('', 'k', 'M', 'G', 'T', 'P')[thousands]}"


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text)
