"""The text of a CSV's cells: how it is kept from being a formula, and how spreadsheets spell it when they save."""

import csv
import io
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from operator import itemgetter
from unicodedata import normalize

# A spreadsheet works out a cell that starts with one of these signs, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"(?P<whole>[-+]?[1-9][0-9]{0,2}(?P<mark>[,.'\u2019\s])[0-9]{3}((?P=mark)[0-9]{3})*)([.,]0+)?")
_TRUTHS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "True"),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), "False"),
}
_WIDTH = 10  # a spreadsheet rounds a number to no fewer characters, unless it gives an exponent


def line_of(cells: Iterable[str]) -> str:
    texts = ("'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell for cell in cells)
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(texts)
    return line.getvalue()


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def whole_number(cell: str) -> str | None:
    """The digits of a count, which may have marks between its thousands or zeros after its point."""
    if grouped := _GROUPED.fullmatch(cell := normalize("NFKC", cell).strip()):
        return grouped["whole"].replace(grouped["mark"], "")
    plain = re.fullmatch(r"([0-9]{1,30})([.,]0*)?", cell)
    return plain and plain[1]


def plainly(cell: str) -> str:
    """The cell with Python's truth values and decimal point."""
    text = normalize("NFKC", cell).strip()
    return text.replace(",", ".") if _NUMBER.fullmatch(text) else _TRUTHS.get(text.lower(), cell.strip())


class Values:
    """The values of one column, to be found by what a spreadsheet made of them."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values, self._by_text = set(values), defaultdict[str, set[str]](set)
        for each in self._values:
            self._by_text[plainly(each)].add(each)
        self._numbers = sorted((Decimal(text), text) for text in self._by_text if _NUMBER.fullmatch(text))

    def saved_as(self, cell: str) -> list[str]:
        if cell in self._values:
            return [cell]
        texts = {plainly(cell)}
        for reading in filter(_NUMBER.fullmatch, (plainly(cell), whole_number(cell) or "")):
            shown, is_rounded = Decimal(reading), "E" in reading or ("." in reading and len(reading) >= _WIDTH)
            slack = Decimal(5).scaleb(int(shown.as_tuple().exponent) - 1) * is_rounded
            first = bisect_left(self._numbers, shown - slack, key=itemgetter(0))
            last = bisect_right(self._numbers, shown + slack, key=itemgetter(0))
            texts |= {text for _, text in self._numbers[first:last]}
        return sorted(value for text in texts for value in self._by_text.get(text, ()))
