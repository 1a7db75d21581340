"""Loads and stores at random indices reach the elements that NumPy does, also where they wrap or are negative."""

import os
import random

import numpy as np
import pytest

KERNEL = """
import mtiac
import mtiac.language as tl

@mtiac.jit(do_not_specialize=["a", "b", "n"])
def kernel(x, table, loaded, stored, paired, a, b, n):
    i, j = tl.arange(0, {rows})[:, None], tl.arange(0, {columns})[None, :]
    for k in range({turns}):
        offset, mask = tl.broadcast_to({offset}, {rows}, {columns}), {mask}
        tl.store(loaded + (k * {rows} + i) * {columns} + j, tl.load(x + {middle} + offset, mask=mask, other=-1))
        tl.store(stored + {middle} + offset, offset + 7, mask=mask)
        tl.store(paired + {middle} + offset * 2 + 1, tl.load(x + {middle} + offset * 2, mask=mask), mask=mask)
        tl.store(paired + {middle} + offset * 2, tl.load(x + ({middle} + offset * 2 + 1), mask=mask), mask=mask)
"""
MIDDLE, TABLE = 1 << 15, np.random.default_rng(0).integers(0, 40, 64, dtype=np.int32)
SCALARS = [(1, 2, 99), (5, 19, 13), (32, 3, 64), (-7, 16, 22), (-64, -3, 5), (2**31 - 20, 4, 99), (0, 1, 0)]


class Lanes(np.ndarray):
    """Integers that divide as Triton's do."""

    def __mod__(self, other):
        return np.fmod(self, other)

    def __floordiv__(self, other):
        return np.floor_divide(self - self % other, other)


class Language:
    minimum, maximum = np.minimum, np.maximum
    where = staticmethod(lambda *operands: np.where(*operands).view(Lanes))
    load = staticmethod(lambda index: TABLE[index].view(Lanes))


def random_index(rng, depth):
    if depth == 0:
        plain = ["i", "j", "j", "j", "(j + a)", "(j + a * 32)", "(i * b + j)", "(31 - j)", "(i + b)", "(i * 16 + j)"]
        return rng.choice([*plain, "(j + k * 32)", "(i + k * b)", "(j + k * 32 + a)"])
    x, y = random_index(rng, depth - 1), random_index(rng, rng.randrange(depth))
    period, scalar = rng.choice(["2", "2", "3", "4", "8", "16", "b"]), rng.choice(["a", "b", "17", "32"])
    forms = [f"{x} % {period}", f"{x} // {period}", f"{x} // {period} * {rng.choice(['b', '40'])} + {x} % {period}"] * 2
    forms += [f"{x} {each}" for each in ("* 2", "& 3", "& -4", ">> 1", "<< 1", "^ 1", "^ 6", "| 1")]
    forms += [f"tl.minimum({x}, {scalar})", f"tl.maximum({x}, {scalar})", f"{x} + {y}", f"{x} + {y} * 32", f"{x} - {y}"]
    forms += [f"tl.where({random_mask(rng, depth - 1)}, {x}, {y})", f"{x} + ({x} + 1) % 2 * 2 - 1"]
    forms += [f"tl.load(table + ({x} // {period} & 63)) * 16 + {x} % {period}", f"tl.load(table + (i & 63)) * 9 + {x}"]
    return f"({rng.choice(forms)})"


def random_mask(rng, depth):
    limit = rng.choice(["n", "n", "b", "i", "(n - k * 8)"])
    return f"({random_index(rng, depth)} {rng.choice(['<', '<', '<', '<=', '>', '>=', '==', '!='])} {limit})"


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("PIECES_SEEDS", "0 16").split())))
def test_random_accesses(load_source, seed):
    rng = random.Random(seed)
    (rows, columns), turns = rng.choice([(4, 32), (2, 128), (16, 16), (32, 4)]), rng.choice([1, 1, 5])
    offset = random_index(rng, rng.choice([1, 1, 2])) + rng.choice([" + i * 128", " + i * b", " + j", ""])
    mask = rng.choice(["(j < n)", "(i < n)", "(j < n) & (i < b)", f"({offset} < n)", random_mask(rng, 1)])
    mask += rng.choice(["", "", f" & {random_mask(rng, 1)}", f" | {random_mask(rng, 0)}"])
    fields = {"rows": rows, "columns": columns, "turns": turns, "offset": offset, "mask": mask, "middle": MIDDLE}
    kernel, x = load_source(KERNEL.format(**fields)).kernel, np.arange(2 * MIDDLE, dtype=np.int32)
    k, i, j = (each.view(Lanes) for each in np.indices((turns, rows, columns), np.int32))
    for a, b, n in SCALARS:
        names = {"tl": Language, "table": 0, "i": i, "j": j, "k": k, "a": np.int32(a), "b": np.int32(b), "n": n}
        with np.errstate(over="ignore"):
            at, live = np.asarray(eval(offset, names), np.int64), np.asarray(eval(mask, names))
        if (abs(at[live]) >= MIDDLE // 2).any():
            continue
        loaded, stored, expected = np.zeros(at.shape, np.int32), np.zeros_like(x), np.zeros_like(x)
        paired, swapped, both = np.zeros_like(x), np.zeros_like(x), MIDDLE + 2 * at[live, None] + [0, 1]
        swapped[both] = both ^ 1
        kernel[(1,)](x, TABLE, loaded, stored, paired, a, b, n, check=True)
        expected[MIDDLE + at[live]] = at[live] + 7
        case = f"{offset} where {mask}, in {rows} x {columns} with {a = }, {b = }, {n = }"
        np.testing.assert_array_equal(loaded, np.where(live, MIDDLE + at, -1), case)
        np.testing.assert_array_equal(stored, expected, case)
        np.testing.assert_array_equal(paired, swapped, case)
