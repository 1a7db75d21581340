"""Finds a table in a CSV that a person has opened and saved: under a title, with any separator, in any case."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from mtiac.sweep.cells import unescaped

SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Sheet:
    title: list[list[str]]  # the rows above the header
    header: list[str]
    rows: dict[int, list[str]]  # by the number that a spreadsheet shows; none is empty, or longer than the header


def find_table(text: str, marks: Collection[str], names: Collection[str]) -> Sheet | None:
    """The header is the first row with most of the `marks`. Those of its cells that are `names` get their spelling."""
    for separator in SEPARATORS:
        with suppress(csv.Error):
            records, title = _records(text, separator), list[list[str]]()
            for _, cells in records:
                if 2 * len({each.strip().lower() for each in cells} & {*marks}) > len(marks):
                    rows = {number: row for number, row in records if row != cells}
                    width = max(map(len, [cells, *rows.values()]))
                    return Sheet(title, _respelled(cells, names) + [""] * (width - len(cells)), rows)
                title += [cells] * (not cells[0].lower().startswith("sep="))  # Excel's way to name the separator
    return None


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    for number, cells in enumerate(csv.reader(io.StringIO(text), delimiter=separator), 1):
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, list(map(unescaped, cells))


def _respelled(header: list[str], names: Collection[str]) -> list[str]:
    header = [each.strip() for each in header]
    absent = {name.lower(): name for name in names if name not in header}
    return [each if each in names else absent.pop(each.lower(), each) for each in header]
