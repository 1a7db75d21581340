"""How far cycles depend on what the machine only assumes: each such parameter halved and doubled, then all at once."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mtiac.profile.wording import table
from mtiac.sweep.axes import Axes, Point, spelled
from mtiac.target.builtin import assumed_keys
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine, with_keys

HALVED, DOUBLED = "halved", "doubled"
Change = tuple[str, str]  # a key and one of those, or else one of these:
AS_IT_IS, ALL_BETTER, ALL_WORSE = ("", "as it is"), ("", "all for the better"), ("", "all for the worse")
_WORSE_IF_LARGER = ("_cycles", "latency", "slowdown", "beat", "line", "granule", "step", "alignment")
_SHOWN = 0.001  # the least change that gets a row


def changes_of(machine: Machine, base: str) -> dict[Change, dict[str, float]]:
    """The keys that each change sets, of those that the built-in machine `base` assumes."""
    changes: dict[Change, dict[str, float]] = {AS_IT_IS: {}, ALL_BETTER: {}, ALL_WORSE: {}}
    for key in assumed_keys(base):
        value = machine[key]
        for way, values in (HALVED, (value / 2, int(value) // 2)), (DOUBLED, (value * 2,)):
            if (new := _first_allowed(machine, key, values)) is not None:
                changes[key, way] = {key: new}
                changes[ALL_WORSE if (way == DOUBLED) == key.endswith(_WORSE_IF_LARGER) else ALL_BETTER][key] = new
    return changes


def _first_allowed(machine: Machine, key: str, values: Sequence[float]) -> float | None:
    """A count is rounded down, and some keys are at the end of their range."""
    for value in values:
        with suppress(MtiacError):
            if with_keys(machine, {key: value}) != machine:
                return value
    return None


@dataclass(frozen=True)
class OneAtATime(Axes):
    """A point for each change, in place of every combination."""

    by_change: dict[Change, Point]

    @staticmethod
    def of(machine: Machine, base: str, options: Mapping[str, str]) -> "OneAtATime":
        own = {key: machine[key] for key in assumed_keys(base)}
        points = {
            change: {**options, **{key: spelled(value) for key, value in (own | keys).items()}}
            for change, keys in changes_of(machine, base).items()
        }
        return OneAtATime({}, {name: [value] for name, value in options.items()}, dict.fromkeys(own, ()), points)

    def points(self, configs: Sequence[Point]) -> list[Point]:
        return list(self.by_change.values())


@dataclass(frozen=True)
class Sensitivity:
    cycles: Mapping[Change, int]  # without the changes that failed, or that the machine cannot have

    def ratio(self, change: Change) -> float | None:
        return self.cycles[change] / self.cycles[AS_IT_IS] if change in self.cycles else None

    def swing(self, key: str) -> float:
        """The most that a key moves the cycles, as a share of them."""
        return max(abs((self.ratio((key, way)) or 1) - 1) for way in (HALVED, DOUBLED))

    def keys(self) -> list[str]:
        """Those that matter most come first."""
        return sorted(dict.fromkeys(key for key, _ in self.cycles if key), key=self.swing, reverse=True)

    def extremes(self, together: bool) -> tuple[Change, Change]:
        """The changes that give the fewest and the most cycles."""
        among = [each for each in self.cycles if together or each not in (ALL_BETTER, ALL_WORSE)]
        return min(among, key=self.cycles.__getitem__), max(among, key=self.cycles.__getitem__)

    def percent(self, change: Change) -> str:
        ratio = self.ratio(change)
        return "-" if ratio is None else f"{round(ratio - 1, 3) + 0.0:+.1%}"

    def lines(self, machine: Machine) -> Iterator[str]:
        yield f"{self.cycles[AS_IT_IS]:,} cycles on the machine as it is"
        for together, how in (False, "one assumed parameter halved or doubled"), (True, "all of them at once"):
            (least, down), (most, up) = ((self.cycles[each], self.percent(each)) for each in self.extremes(together))
            if not together or {ALL_BETTER, ALL_WORSE} <= self.cycles.keys():
                yield f"{least:,} to {most:,} ({down} to {up}) with {how}"
        moving = [key for key in self.keys() if self.swing(key) >= _SHOWN]
        rows = [(key, f"{machine[key]:,}", self.percent((key, HALVED)), self.percent((key, DOUBLED))) for key in moving]
        yield from table(("parameter", "value", HALVED, DOUBLED), rows, "<>>>") if rows else ()
        if others := len(self.keys()) - len(moving):
            yield f"  and {others} that move it by less than {_SHOWN:.1%}"
