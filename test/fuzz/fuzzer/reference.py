"""Runs a case's body as plain Python, one program after another. Nothing here imports mtiac."""

import functools
import math
import re
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from . import blocks, library, strided
from .case import HELPERS
from .meetings import Meetings
from .memory import MOST_ELEMENTS, Region
from .tensors import NUMPY, Tensor, promoted, require, stretched, tensor

ARRAY_SPACING = 2**48  # between the addresses of two arrays
# These keep a case's simulation short.
MOST_STEPS = 1500
MOST_LANES = 150_000


@dataclass(frozen=True)
class Outcome:
    """An array before and after the launch, with a row for each program if it is private."""

    low: int  # the offset of each row's first element
    before: np.ndarray
    after: np.ndarray
    error: np.ndarray


class _Returned(Exception):
    pass


class _Variables(dict):
    def __setitem__(self, name, value):
        super().__setitem__(name, value if isinstance(value, strided.Strided) else tensor(value))


class _Launch:
    def __init__(self, case):
        self.case, self.names = case, list(case.arrays)
        self.regions, self.program, self.steps, self.lanes = {}, 0, 0, 0
        self.meetings = Meetings(self)

    def pointer(self, name):
        array = self.case.arrays[name]
        return Tensor(self.names.index(array.alias_of or name) * ARRAY_SPACING + array.start, f"*{array.dtype}")

    def region(self, name, program):
        key = name, program if self.case.arrays[name].private else 0
        if key not in self.regions:
            self.regions[key] = Region(name, self.case.arrays[name], key[1], self.meetings.barriers_passed)
        return self.regions[key]

    def step(self, lanes=0):
        self.steps, self.lanes = self.steps + 1, self.lanes + lanes
        require(self.steps <= MOST_STEPS and self.lanes <= MOST_LANES, "the launch is too long")
        return True

    def access(self, pointer, value, mask, action, *more):
        """Calls `action(region, offsets, *more, values)` on the live lanes; it may give new lanes for `value`."""
        dtype = pointer.dtype.removeprefix("*")
        require(dtype != pointer.dtype and tensor(mask).dtype == "int1", "not a pointer and a mask")
        pointer, value, mask = stretched(pointer, tensor(value, dtype).to(dtype), tensor(mask))
        self.step(pointer.data.size)
        live, result = mask.certain(), value.rearranged(np.array)
        pointer[live].certain()
        numbers = (pointer.data + ARRAY_SPACING // 2) // ARRAY_SPACING
        for number in np.unique(numbers[live]):
            chosen, region = live & (numbers == number), self.region(self.names[number], self.program)
            offsets = pointer.data[chosen] - number * ARRAY_SPACING
            if (found := action(region, offsets, *(each[chosen] for each in (*more, value)))) is not None:
                result.data[chosen], result.error[chosen] = found.data, found.error
        return result

    def load(self, pointer, mask=True, other=0, volatile=False, boundary_check=(), padding_option="", direction=None):
        if isinstance(pointer, strided.Strided):
            (pointer, mask), other = pointer.lanes(pointer.offsets, boundary_check), strided.padding_for(padding_option)
        if direction:
            self.meetings.broadcast(pointer, mask, direction)
        other = Tensor(0, pointer.dtype[1:]) if type(other) is int and not other else other
        return self.access(pointer, other, mask, lambda region, offsets, _: region.load(offsets))

    def store(self, pointer, value, mask=True, boundary_check=(), direction=None):
        if isinstance(pointer, strided.Strided):
            pointer, mask = pointer.lanes(pointer.offsets, boundary_check)
        if direction:
            value, mask = self.meetings.re_reduce(value, direction), tensor(mask) & self.meetings.is_last(direction)
        self.access(pointer, value, mask, Region.store)

    def atomic(self, use, pointer, value, mask=True, sem=None):
        old = self.access(pointer, value, mask, functools.partial(Region.update, use=use))
        return Tensor(old.data, old.dtype, np.where(tensor(mask).data, old.error, np.inf))

    def swap(self, pointer, expected, value, sem=None):
        require(all((x.shape, f"*{x.dtype}") == (pointer.shape, pointer.dtype) for x in (expected, value)), "unlike")
        return self.access(pointer, value, True, Region.swap, expected)

    def consume(self, pointer, mask=True, direction=None):
        self.load(pointer, mask, direction=direction)

    def range(self, start, stop, step):
        dtype = promoted(promoted(tensor(start), tensor(stop))[0], tensor(step))[0].dtype
        require(dtype in ("int32", "int64"), "a counter is narrow")
        require(isinstance(step, int) or step > 0, "only a constant step counts down")
        for counter in range(*(int(tensor(each).certain()) for each in (start, stop, step))):
            self.step()
            yield Tensor(counter, dtype)

    def language(self):
        def finish():
            raise _Returned

        grid = (*self.case.grid, 1, 1)
        names = {name: name for name in NUMPY} | vars(blocks)
        names |= {"load": self.load, "store": self.store, "step": self.step, "finish": finish}
        names |= strided.functions(self) | {"mtia": self.meetings.namespace(), "consume": self.consume}
        names |= {"pe_runtime_barrier": self.meetings.barrier, "atomic_cas": self.swap}
        names |= {"atomic_load": lambda pointer, sem: self.load(pointer)}
        names |= {"atomic_store": lambda pointer, value, mask=True, sem=None: self.store(pointer, value, mask)}
        for use in ("add", "min", "max", "and", "or", "xor", "xchg"):
            names[f"atomic_{use}"] = functools.partial(self.atomic, use)
        return SimpleNamespace(
            **names,
            program_id=lambda axis: tensor(self.program // math.prod(grid[:axis]) % grid[axis]),
            num_programs=lambda axis: tensor(grid[axis]),
            static_range=range,
            debug_barrier=lambda: None,
        )

    def outcome(self, name):
        programs = range(math.prod(self.case.grid) if self.case.arrays[name].private else 1)
        rows = [self.region(name, program) for program in programs]
        touched = [row for row in rows if row.low < row.high]
        low, high = min((row.low for row in touched), default=0), max((row.high for row in touched), default=1)
        require((high - low) * len(rows) <= 2 * MOST_ELEMENTS, "an array is too large")
        for row in rows:
            row.cover(low, high)
        dtype = NUMPY[self.case.arrays[name].dtype]
        before = np.stack([row.initial(low, high).data for row in rows]).astype(dtype)
        after = np.stack([row.lanes.data for row in rows]).astype(dtype)
        return Outcome(low, before, after, np.stack([row.lanes.error for row in rows]))


def evaluate(case):
    """The `Outcome` of each array. Raises `Undefined` if the case cannot be judged."""
    launch, arrays = _Launch(case), case.used(case.arrays)
    names = {"tl": launch.language(), "libdevice": library.namespace(), "range": launch.range}
    exec("\n".join(case.used(HELPERS).values()), names)
    body = re.sub(r"\bwhile ", "while tl.step() and ", re.sub(r"\breturn\b", "tl.finish()", case.body))
    code = compile(body, "<kernel>", "exec")
    with np.errstate(all="ignore"):
        arguments = {name: tensor(each) for name, each in case.used(case.numbers).items()}
        arguments |= {name: launch.pointer(name) for name in arrays}
        for launch.program in range(math.prod(case.grid)):
            try:  # noqa: SIM105
                exec(code, names, _Variables(arguments))
            except _Returned:
                pass
        launch.meetings.require_all_came()
        return {name: launch.outcome(name) for name in dict.fromkeys(x.alias_of or n for n, x in arrays.items())}
