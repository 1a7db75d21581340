"""The CSV of a sweep: a row for each point, with its results and what they were made from."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from mtiac.runtime.launching.history import milliseconds
from mtiac.runtime.tuning.trials import Outcome
from mtiac.sweep.axes import Point
from mtiac.target.errors import CompileError, MtiacError
from mtiac.target.machine import Machine

FORMAT = 1
UNITS = ("dma_in", "dma_out", "dpe", "se", "mlu", "re", "vector")
COUNTS = ("cycles", "instructions", "commands", *(f"busy.{unit}" for unit in UNITS), "bytes.sram", "bytes.dram")
RESULTS = (COUNTS[0], "microseconds", "grid", *COUNTS[1:], "error")

Row = dict[str, str]


@dataclass(frozen=True)
class Origin:
    """Digests of what a row depends on, besides its point."""

    source: str
    arguments: str
    setup: str


_DIFFERENCES = {
    "source": "from another version of the kernel's source",
    "arguments": "with other arguments or another grid",
    "setup": "with another machine file, --dram or version of mtiac",
}
_OWN_COLUMNS = (*RESULTS, *_DIFFERENCES, "format")


class CannotResume(MtiacError):
    """Its text follows the file's name."""


class Table:
    """Holds a row for each point measured, and keeps them in the order of `points`."""

    def __init__(self, points: Sequence[Point], origin: Origin) -> None:
        # An axis with the name of one of our columns gets an underscore after it.
        self._columns = {name: name + "_" * (name in _OWN_COLUMNS) for name in points[0]}
        self._stamp = asdict(origin) | {"format": str(FORMAT)}
        self._rows: dict[tuple[str, ...], Row | None] = dict.fromkeys(map(self._key, points))

    def results(self, point: Point) -> Row | None:
        return self._rows.get(self._key(point))

    def measured(self) -> list[tuple[Point, Row]]:
        """Also those of points that only an earlier sweep had."""
        return [(dict(zip(self._columns, key, strict=True)), row) for key, row in self._rows.items() if row]

    def add(self, point: Point, results: Row) -> None:
        self._rows[self._key(point)] = results

    def line(self, point: Point, results: Row) -> str:
        return _line([*self._key(point), *(results.get(name, "") for name in RESULTS), *self._stamp.values()])

    def text(self) -> str:
        return _line([*self._columns.values(), *_OWN_COLUMNS]) + "".join(self.line(*each) for each in self.measured())

    def resume(self, content: bytes) -> None:
        """Take the rows of a file that this same sweep wrote, but for those that failed: the cause may be gone."""
        text = content.decode("utf-8-sig", errors="replace")  # the last line may end within a character
        try:
            lines = list(filter(None, csv.reader(io.StringIO(text, newline=""))))
        except csv.Error:
            raise CannotResume("is not the CSV of a sweep") from None
        if not text.strip():
            return
        header, *rest = lines
        if rest and not content.endswith(b"\n") and (len(rest[-1]) < len(header) or not rest[-1][-1]):
            rest.pop()  # cut short
        rows = [dict(zip(header, line, strict=False)) for line in rest]
        for row in rows:
            if (version := row.get("format", "")).isdecimal() and int(version) > FORMAT:
                raise CannotResume(f"has format {version}, from a later mtiac; this one reads format {FORMAT}")
        if not {*_OWN_COLUMNS} <= {*header}:
            raise CannotResume("is not the CSV of a sweep")
        theirs, ours = [name for name in header if name not in _OWN_COLUMNS], list(self._columns.values())
        if sorted(theirs) != sorted(ours):
            raise CannotResume(f"sweeps {', '.join(theirs) or 'nothing'}, and this sweeps {', '.join(ours)}")
        for number, (line, row) in enumerate(zip(rest, rows, strict=True), 2):
            if len(line) != len(header) or not _is_sound(row):
                raise CannotResume(f"is damaged in row {number}")
            if row["error"]:
                continue
            for name, difference in _DIFFERENCES.items():
                if row[name] != self._stamp[name]:
                    raise CannotResume(f"was made {difference}")
            self.add({name: row[column] for name, column in self._columns.items()}, {n: row[n] for n in RESULTS})

    def _key(self, point: Point) -> tuple[str, ...]:
        return tuple(point[name] for name in self._columns)


def _line(cells: Sequence[str]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerow(cells)
    return text.getvalue()


def _is_sound(row: Row) -> bool:
    numbers = [*(row[name] for name in COUNTS), row["microseconds"].replace(".", "", 1)]
    return row["format"] == str(FORMAT) and bool(row["error"] or all(each.isdecimal() for each in numbers))


def results_of(outcome: Outcome, machine: Machine | None) -> Row:
    """The launch's own report is the last; any before it are of launches that its hooks made."""
    if isinstance(outcome, Exception):
        return {"error": _reason(outcome)}
    assert machine
    report = outcome[-1]
    counts: Mapping[str, int] = {
        **{name: getattr(report, name) for name in ("cycles", "instructions", "commands")},
        **{f"busy.{unit}": report.busy[unit] for unit in UNITS},
        **{f"bytes.{memory}": traffic for memory, traffic in report.bytes.items()},
    }
    return {name: str(counts[name]) for name in COUNTS} | {
        "microseconds": f"{milliseconds(report.cycles, machine) * 1000:.3f}",
        "grid": "x".join(map(str, report.grid)),
        "error": "",
    }


def _reason(error: Exception) -> str:
    """One line."""
    if isinstance(error, CompileError):
        text = f"{error.positions[0]}: {error.message}" if error.positions else error.message
    elif isinstance(error, MtiacError):
        text = str(error).partition("\n")[0].replace("error: ", "", 1)
    else:
        text = f"{type(error).__name__}: {error}"
    return " ".join(text.split()) or type(error).__name__
