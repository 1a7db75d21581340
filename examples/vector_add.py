"""A first kernel: add two vectors.

mtiac run examples/vector_add.py
mtiac compile examples/vector_add.py --emit mtia
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def vector_add(left, right, total, length, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = lanes < length  # the last block hangs over the end
    tl.store(total + lanes, tl.load(left + lanes, mask=live) + tl.load(right + lanes, mask=live), mask=live)


def main() -> None:
    length, block = 1_000_003, 1024
    left, right = np.random.default_rng(0).standard_normal((2, length), dtype=np.float32)
    total = np.empty(length, np.float32)

    run = vector_add[(mtiac.cdiv(length, block),)](left, right, total, length, BLOCK=block)

    np.testing.assert_array_equal(total, left + right)
    print(f"{length:,} sums agree with NumPy; they took {run.report.cycles:,} simulated cycles")


if __name__ == "__main__":
    main()
