"""Habits from a GPU that cost cycles on this chip, each beside its cure. docs/porting.md explains them.

mtiac run examples/tuning.py
"""

import numpy as np
from matmul import matmul

import mtiac
import mtiac.language as tl

X = np.random.default_rng(0).integers(-8, 8, 2**19).astype(np.float32)


@mtiac.jit
def square(x, out, n, BLOCK: tl.constexpr, TYPE: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        i = start + tl.arange(0, BLOCK)
        values = tl.load(x + i).to(TYPE)
        tl.store(out + i, values * values)


@mtiac.jit
def column_sums(x, out, ROWS: tl.constexpr):
    rows, columns = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, 16)
    tl.atomic_add(out + columns, tl.sum(tl.load(x + rows[:, None] * 16 + columns[None, :]), 0))


def squaring(programs: int = 64, block: int = 1024, dtype: tl.dtype = tl.float32, in_place: bool = False) -> int:
    out = X.copy()
    run = square[(programs,)](out if in_place else X, out, X.size, block, dtype)
    np.testing.assert_array_equal(out, X * X)
    return run.report.cycles


def summing(rows: int) -> int:
    x, out = X.reshape(-1, 16), np.zeros(16, np.float32)
    run = column_sums[(len(x) // rows,)](x, out, rows)
    np.testing.assert_array_equal(out, x.sum(0))
    return run.report.cycles


def multiplying(tile: int) -> int:
    a, b = X.astype(np.float16).reshape(1024, 512), X.astype(np.float16).reshape(512, 1024)
    out = np.empty((1024, 1024), np.float16)
    run = matmul[1024 // tile, 1024 // tile](a, b, out, 1024, 1024, 512, tile, tile, 64)
    np.testing.assert_array_equal(out, (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float16))
    return run.report.cycles


def main() -> None:
    plain = squaring()
    rows = [
        ("4 programs", squaring(programs=4), "64 programs", plain),
        ("blocks of 64", squaring(block=64), "blocks of 1,024", plain),
        ("4 blocks that spill", squaring(programs=4, block=2**17), "64 programs, blocks of 1,024", plain),
        ("FP64", squaring(dtype=tl.float64), "FP32", plain),
        ("a loop that works in place", squaring(in_place=True), "another array for the result", plain),
        ("atomics for each row", summing(rows=1), "sum 64 rows first", summing(rows=64)),
        ("64 x 64 tiles of a product", multiplying(64), "128 x 128 tiles", multiplying(128)),
    ]
    print(f"{'habit':28}{'cycles':>8}   {'cure':30}{'cycles':>7}")
    for habit, before, cure, after in rows:
        print(f"{habit:28}{before:8,}   {cure:30}{after:7,}")
        assert after < before, "the cure no longer helps"


if __name__ == "__main__":
    main()
