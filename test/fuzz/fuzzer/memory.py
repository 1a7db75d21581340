"""The reference's global memory, which grows to just what the kernel touches."""

import zlib

import ml_dtypes
import numpy as np

from .tensors import FLOATS, FP8, NUMPY, UNKNOWN, Tensor, nearest, require

MOST_ELEMENTS = 2**17
PALETTE = 509


def palette(dtype, values, rng):
    """The numbers that an array is filled with: `small`, `index`, `wide`, or `special` for wide with extremes."""
    if dtype == "int1":
        return rng.random(PALETTE) < 0.6
    if values == "index":
        return rng.integers(0, 48, PALETTE).astype(NUMPY[dtype])
    if values == "small":
        return rng.integers(0 if dtype[0] == "u" else -4, 6, PALETTE).astype(NUMPY[dtype])
    if dtype in FLOATS + FP8:
        wide, extremes = nearest(rng.normal(0, 3, PALETTE), dtype), list(nearest([np.inf, -np.inf, np.nan, 0], dtype))
    else:
        limits = np.iinfo(dtype)
        wide = rng.integers(limits.min, limits.max, PALETTE, dtype, endpoint=True)
        extremes = [limits.min, limits.max, 0, 1]
    if values == "special":
        wide[:16] = extremes * 4
    return wide


class Region:
    """One array's elements from `low` up to `high`, as one program or all of them see it."""

    def __init__(self, name, array, program, barriers_passed):
        self.dtype, self.private, self.program = array.dtype, array.private, program
        self.palette = palette(array.dtype, array.values, np.random.default_rng(zlib.crc32(name.encode())))
        self.low = self.high = 0
        self.lanes, self.uses = self.initial(0, 0), set()
        self.added = 0  # atomics have moved no element further than this
        # For each offset that is posted, how many barriers came before.
        self.posted, self.barriers_passed = {} if array.posted else None, barriers_passed

    def initial(self, low, high):
        mixed = (np.arange(low, high) + self.program * 7919) * 0x1E3779B97F4A7C15 >> 24
        return Tensor(self.palette[mixed % PALETTE], self.dtype)

    def cover(self, low, high):
        if self.low == self.high:
            self.low = self.high = low
        low, high = min(low, self.low), max(high, self.high)
        require(high - low <= MOST_ELEMENTS, "an array is too large")
        if (low, high) != (self.low, self.high):
            grown, old = self.initial(low, high), slice(self.low - low, self.high - low)
            grown.data[old], grown.error[old] = self.lanes.data, self.lanes.error
            self.low, self.high, self.lanes = low, high, grown

    def places(self, offsets, use):
        self.uses.add(use)
        if self.posted is not None:
            self.check_posted(offsets.tolist(), use)
        elif not self.private:
            require(len(self.uses) == 1 and use not in ("store", "xchg", "cas"), "programs race")
        self.cover(int(offsets.min()), int(offsets.max()) + 1)
        return offsets - self.low

    def check_posted(self, offsets, use):
        now = self.barriers_passed()
        if use == "load":
            require(all(self.posted.get(each, now) < now for each in offsets), "programs race")
        else:
            require(use == "store" and self.posted.keys().isdisjoint(offsets), "programs race")
            self.posted |= dict.fromkeys(offsets, now)

    def load(self, offsets):
        places = self.places(offsets, "load")
        return self.lanes[places]

    def store(self, offsets, values, use="store"):
        places = self.places(offsets, use)
        data, error = self.lanes.data, self.lanes.error
        data[places], error[places] = values.data, 0
        # Of the lanes with one address, any may win.
        agrees = (data[places] == values.data) | (values.data != values.data) & (data[places] != data[places])
        np.maximum.at(error, places, np.where(agrees, values.error, UNKNOWN))

    def update(self, offsets, values, use):
        """An atomic. Gives the old values, which are only certain where no other lane or program may come first."""
        places = self.places(offsets, use)
        old, alone = self.lanes[places], self.private & (np.bincount(places)[places] == 1)
        if use == "xchg":
            self.store(offsets, values, use)
            return Tensor(old.data, self.dtype, np.where(alone, old.error, UNKNOWN))
        certain = values.error == 0
        if self.dtype in FLOATS and use == "add":  # small whole numbers add up alike in any order
            certain &= (values.data % 1 == 0) & (abs(values.data) <= 256) & (old.data % 1 == 0) & (old.error == 0)
            self.added += np.bincount(places, np.where(certain, abs(values.data), 0)).max()
            certain &= abs(old.data) + 2 * self.added <= 2 ** min(ml_dtypes.finfo(NUMPY[self.dtype]).nmant + 1, 24)
        elif self.dtype in FLOATS:
            require(use in ("min", "max") and self.dtype in FLOATS[2:], "floats have no such atomic")
            certain &= (values.data == values.data) & (old.data == old.data)
        function = {"add": np.add, "min": np.minimum, "max": np.maximum}.get(use) or getattr(np, f"bitwise_{use}")
        function.at(self.lanes.data, places, values.data)
        self.lanes.error[places[~certain]] = UNKNOWN
        return Tensor(old.data, self.dtype, np.where(alone, old.error, UNKNOWN))

    def swap(self, offsets, expected, values):
        require(self.dtype not in FLOATS, "a float's bits are not known")
        places = self.places(offsets, "cas")
        old, alone = self.lanes[places], np.bincount(places)[places] == 1
        self.lanes.data[places] = np.where(old.data == expected.data, values.data, old.data)
        self.lanes.error[places] = np.where(alone, old.error + expected.error + values.error, UNKNOWN)
        return Tensor(old.data, self.dtype, np.where(alone, old.error, UNKNOWN))
