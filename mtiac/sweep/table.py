"""The CSV of a sweep: a row for each point, with its results and what they were made from."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import Any

from mtiac.runtime.compiling.cache import key_of
from mtiac.runtime.launching.history import milliseconds
from mtiac.runtime.tuning.trials import Outcome
from mtiac.sweep.axes import Point, label
from mtiac.sweep.cells import Values, line_of, plainly, whole_number
from mtiac.sweep.sheet import Sheet, find_table
from mtiac.target.errors import CompileError, MtiacError
from mtiac.target.files import decode
from mtiac.target.machine import Machine

FORMAT = 1
UNITS = ("dma_in", "dma_out", "dpe", "se", "mlu", "re", "vector")
COUNTS = ("cycles", "instructions", "commands", *(f"busy.{unit}" for unit in UNITS), "bytes.sram", "bytes.dram")
RESULTS = (COUNTS[0], "microseconds", "grid", *COUNTS[1:], "error")

Row = dict[str, str]
Key = tuple[str, ...]  # a point's values, in the order of the columns


@dataclass(frozen=True)
class Origin:
    """Digests of what a row depends on, besides its point."""

    source: str
    arguments: str
    setup: str  # the digests of the machine with its flags, and of the compiler, with a hyphen between


def digest(*parts: object) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return "h" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:11]


def setup_of(machine: object, dram: object, *others: object) -> str:
    # Format 1 began with the first digest alone, which had the release's number in it.
    return f"{digest(machine, dram, '0.1.0', *others)}-{digest(key_of())}"


_DIFFERENCES = {
    "source": "from another version of the kernel's source, or of the script",
    "arguments": "with other arguments or another grid",
    "setup": "with another machine file, --dram, --device or --as-cuda",
}
_OWN_COLUMNS = (*RESULTS, *_DIFFERENCES, "format")


class CannotResume(MtiacError):
    """Its text follows the file's name."""


class Table:
    """Holds a row for each point measured, and keeps them in the order of `points`.

    `variables` are the names that a sweep of this kernel could vary. A column of any other name is the user's own, and
    is kept, as are rows above the header and rows that are no points.
    """

    def __init__(self, points: Sequence[Point], origin: Origin, variables: Collection[str] = ()) -> None:
        self.is_outdated = False  # whether the file had rows of another compiler's, which are to be measured again
        self._points = points
        self._columns = {name: _column_for(name) for name in points[0]}
        self._variables = {*map(_column_for, variables), *self._columns.values()}
        self._stamp = asdict(origin) | {"format": str(FORMAT)}
        self._rows: dict[Key, Row | None] = dict.fromkeys(map(self._key, points))
        self._title: list[list[str]] = []
        self._remarks: list[list[str]] = []
        self._note_columns: list[str] = []
        self._notes: dict[Key, list[str]] = {}

    def results(self, point: Point) -> Row | None:
        return self._rows.get(self._key(point))

    def measured(self) -> list[tuple[Point, Row]]:
        """Also those of points that only an earlier sweep had."""
        return [(dict(zip(self._columns, key, strict=True)), row) for key, row in self._rows.items() if row]

    def measured_here(self) -> list[tuple[Point, Row]]:
        """Only of this sweep's own points is it certain what a cell such as `1` stands for."""
        return [(point, row) for point in self._points if (row := self.results(point))]

    def add(self, point: Point, results: Row) -> None:
        self._rows[self._key(point)] = results

    def retime(self, machine_at: Callable[[Point], Machine]) -> None:
        """A spreadsheet may have rounded the times."""
        for point in self._points:
            if row := self.results(point):
                row["microseconds"] = microseconds(int(row["cycles"]), machine_at(point))

    def line(self, point: Point, results: Row) -> str:
        key = self._key(point)
        notes = self._notes.get(key, [""] * len(self._note_columns))
        return line_of([*key, *(results.get(name, "") for name in RESULTS), *self._stamp.values(), *notes])

    def text(self) -> str:
        head = [*self._title, [*self._columns.values(), *_OWN_COLUMNS, *self._note_columns]]
        rows = [self.line(*each) for each in self.measured()]
        return "".join([*map(line_of, head), *rows, *map(line_of, self._remarks)])

    def resume(self, content: bytes) -> None:
        """Take the rows of a file that this same sweep wrote, but for those that failed: the cause may be gone."""
        if not (text := decode(content)).strip():
            return
        if not (sheet := find_table(text, _OWN_COLUMNS, [*self._columns.values(), *_OWN_COLUMNS, *self._variables])):
            raise CannotResume("is not the CSV of a sweep")
        self._check_header(sheet)
        if sheet.rows and not text.endswith("\n") and self._is_cut_short(sheet.header, sheet.rows[max(sheet.rows)]):
            del sheet.rows[max(sheet.rows)]
        known = [*self._columns.values(), *_OWN_COLUMNS]
        others = [index for index, name in enumerate(sheet.header) if name not in known]
        self._take_rows(sheet, [sheet.header.index(name) for name in known], others)
        if "\ufffd" in self.text() and "\ufffd".encode() not in content:
            raise CannotResume("has text that is not UTF-8, which would be lost; save it as 'CSV UTF-8'")

    def _check_header(self, sheet: Sheet) -> None:
        header, ours = sheet.header, list(self._columns.values())
        for row in (dict(zip(header, cells, strict=False)) for cells in sheet.rows.values()):
            version = row.get("format", "")
            if row.get("setup") and re.fullmatch("[0-9]{1,9}", version) and int(version) > FORMAT:
                raise CannotResume(f"has format {version}, from a later mtiac; this one reads format {FORMAT}")
        if missing := [name for name in _OWN_COLUMNS if name not in header]:
            raise CannotResume(f"lacks what a sweep needs to resume: it has no column {' or '.join(missing)}")
        theirs = [name for name in header if name in self._variables]
        if not {*ours} <= {*theirs}:  # then this kernel's names are no guide
            theirs = [name for name in header[: header.index(RESULTS[0])] if name and name not in _OWN_COLUMNS]
        if {*theirs} != {*ours}:
            raise CannotResume(f"sweeps {', '.join(theirs) or 'nothing'}, and this sweeps {', '.join(ours)}")
        if repeated := [name for name in (*ours, *_OWN_COLUMNS) if header.count(name) > 1]:
            raise CannotResume(f"has two columns named {repeated[0]}")

    def _is_cut_short(self, header: list[str], cells: list[str]) -> bool:
        """Whether a last line with no end is the start of a row, and not a remark."""
        is_whole = dict(zip(header, cells, strict=False)).get("format")
        return not is_whole and (len(cells) > 1 or any(key[0].startswith(cells[0]) for key in self._rows))

    def _take_rows(self, sheet: Sheet, places: list[int], note_places: list[int]) -> None:
        """`places` are those of our columns in the sheet, in our order."""
        self._title, self._note_columns = sheet.title, [sheet.header[each] for each in note_places]
        width, found = len(self._columns), []
        for number, cells in sheet.rows.items():
            padded = [cell for cell, _ in zip_longest(cells, sheet.header, fillvalue="")]
            ordered = [padded[each] for each in (*places, *note_places)]
            row = {name: cell.strip() for name, cell in zip(_OWN_COLUMNS, ordered[width:], strict=False)}
            if any(row[name] for name in _DIFFERENCES):
                found.append((number, tuple(ordered[:width]), self._checked(row, number), ordered[len(places) :]))
            else:
                self._remarks.append(ordered)
        keys, firsts = self._keys_for([key for _, key, _, _ in found]), dict[Key, int]()
        for key, (number, _, results, notes) in zip(keys, found, strict=True):
            if any(notes):
                self._notes[key] = notes
            if results:
                if (first := firsts.setdefault(key, number)) != number and results != self._rows[key]:
                    raise CannotResume(f"has different results for one point in rows {first} and {number}")
                self._rows[key] = results

    def _checked(self, row: Row, number: int) -> Row | None:
        """The row's results as we spell them, or None if its point is to be measured again."""
        if whole_number(row["format"]) != str(FORMAT):
            raise CannotResume(f"is damaged in row {number}: its format is '{row['format']}'")
        if row["error"] or not any(row[name] for name in COUNTS):
            return None
        for name, difference in _DIFFERENCES.items():
            if row[name].lower().partition("-")[0] != self._stamp[name].partition("-")[0]:
                raise CannotResume(f"was made {difference}")
        if row["setup"].lower() != self._stamp["setup"]:
            self.is_outdated = True
            return None
        results = {name: plainly(row[name]) for name in RESULTS}
        for name in COUNTS:
            if (count := whole_number(row[name])) is None:
                raise CannotResume(f"is damaged in row {number}: {name} is '{row[name]}', and not a count in full")
            results[name] = count
        return results

    def _keys_for(self, written: Sequence[Key]) -> list[Key]:
        """Each point as this sweep spells it, such as `True, 1.0` for a spreadsheet's `TRUE, 1`."""
        values, present = list(map(Values, zip(*self._rows, strict=True))), set(written)

        def respelled(column: int, cell: str) -> str:
            first, *others = values[column].saved_as(cell) or [plainly(cell)]
            if others:
                raise CannotResume(f"has {list(self._columns)[column]} = {cell}, which may be {first} or {others[0]}")
            return first

        keys = [tuple(respelled(*each) for each in enumerate(key)) for key in written]
        # Where the file has both spellings they are two points, as the constants 1 and 1.0 are.
        return [old if new in present else new for old, new in zip(written, keys, strict=True)]

    def _key(self, point: Point) -> Key:
        return tuple(point[name] for name in self._columns)


def recheck(
    done: Sequence[tuple[Point, Row]], measure: Callable[[Sequence[Point]], Iterable[tuple[Point, Row]]], causes: str
) -> None:
    """Measure the cheapest of the resumed rows again, for the sake of what no digest covers."""
    if done:
        point, then = min(done, key=lambda pair: int(pair[1]["instructions"]))
        [(_, now)] = measure([point])
        if now.get("cycles") != then["cycles"]:
            found = f"fails ({now['error']})" if now["error"] else f"takes {int(now['cycles']):,}"
            raise CannotResume(
                f"has {int(then['cycles']):,} cycles for {label(point)}, which now {found}: {causes} have changed"
            )


def _column_for(name: str) -> str:
    """An axis with the name of one of our columns gets an underscore after it."""
    return name + "_" * (name in _OWN_COLUMNS)


def microseconds(cycles: int, machine: Machine) -> str:
    return f"{milliseconds(cycles, machine) * 1000:.3f}"


def results_of(outcome: Outcome, machine: Machine | None) -> Row:
    """The launch's own report is the last; any before it are of launches that its hooks made."""
    if isinstance(outcome, Exception):
        return {"error": _reason(outcome)}
    assert machine
    return totals_of([vars(outcome[-1])], machine) | {"grid": "x".join(map(str, outcome[-1].grid))}


def totals_of(launches: Sequence[Mapping[str, Any]], machine: Machine) -> Row:
    def total(key: str, part: str = "") -> int:
        return sum(each[key][part] if part else each[key] for each in launches)

    counts = {name: str(total(*name.split("."))) for name in COUNTS}
    return counts | {"microseconds": microseconds(total("cycles"), machine), "grid": "", "error": ""}


def _reason(error: Exception) -> str:
    """One line."""
    if isinstance(error, CompileError):
        text = f"{error.positions[0]}: {error.message}" if error.positions else error.message
    elif isinstance(error, MtiacError):
        text = str(error).partition("\n")[0].replace("error: ", "", 1)
    else:
        text = f"{type(error).__name__}: {error}"
    return " ".join(text.split()) or type(error).__name__
