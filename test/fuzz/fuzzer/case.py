"""One test: a kernel's body and everything needed to launch it."""

import json
import re
import tomllib
from dataclasses import asdict, dataclass, field

# A `pid_mapping`, and combining functions. Those given to `tl.reduce` commute; all are associative.
HELPERS = {
    "backwards": "def backwards(pe, turn, pes, programs):\n    return turn * pes + pes - 1 - pe",
    "product": "def product(a, b):\n    return a * b",
    "larger": "def larger(a, b):\n    return tl.where(a > b, a, b)",
    "smaller": "def smaller(a, b):\n    return tl.minimum(a, b)",
    "last_odd": "def last_odd(a, b):\n    return tl.where((b & 1) != 0, b, a)",
    "sum_and_or": "def sum_and_or(a, x, b, y):\n    return a + b, x | y",
    "recurrence": "def recurrence(a, x, b, y):\n    return a * b, x * b + y",
}


@dataclass(frozen=True)
class Array:
    """A pointer parameter. Its memory is as large as the kernel's accesses turn out to be, and no larger."""

    dtype: str
    values: str  # the kind of contents: see `memory.palette`
    private: bool = False  # each program gets its own part, so that stores cannot race
    posted: bool = False  # each element is stored once, and loaded only after a later barrier
    alias_of: str = ""
    start: int = 0  # where an alias points, in elements from the other


@dataclass(frozen=True)
class Case:
    body: str
    grid: tuple[int, ...] = (1,)
    numbers: dict = field(default_factory=dict)
    arrays: dict = field(default_factory=dict)
    keywords: dict = field(default_factory=dict)
    machine: dict = field(default_factory=dict)  # "table.key": value

    def used(self, table):
        """The entries of `table` that the body or the mapping names."""
        words = {*re.findall(r"\w+", self.body), self.keywords.get("pid_mapping")}
        return {name: each for name, each in table.items() if name in words}

    def to_toml(self):
        def inline(table):
            return "{" + ", ".join(f"{json.dumps(key)} = {json.dumps(each)}" for key, each in table.items()) + "}"

        arrays = self.used(self.arrays)
        arrays |= {each.alias_of: self.arrays[each.alias_of] for each in arrays.values() if each.alias_of}
        lines = [f'body = """\n{self.body}\n"""', f"grid = {list(self.grid)}"]
        lines += [f"numbers = {inline(self.used(self.numbers))}"]
        lines += [f"keywords = {inline(self.keywords)}", f"machine = {inline(self.machine)}"]
        lines += [f"arrays.{name} = {inline({k: v for k, v in asdict(a).items() if v})}" for name, a in arrays.items()]
        return "\n".join(lines) + "\n"

    @staticmethod
    def from_toml(text):
        table = tomllib.loads(text)
        arrays = {name: Array(**each) for name, each in table.get("arrays", {}).items()}
        return Case(**table | {"body": table["body"].strip(), "grid": tuple(table["grid"]), "arrays": arrays})
