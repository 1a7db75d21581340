"""Softmax along the rows of a matrix, with one program for each row.

mtiac run examples/softmax.py
mtiac run -O pipeline=0 examples/softmax.py
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def softmax(scores, shares, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places, live = tl.program_id(0) * width + columns, columns < width
    row = tl.load(scores + places, mask=live, other=float("-inf"))
    weights = tl.exp(row - tl.max(row))  # taking off the largest keeps exp from overflowing
    tl.store(shares + places, weights / tl.sum(weights), mask=live)


def main() -> None:
    height, width = 2048, 1000
    scores = np.random.default_rng(0).standard_normal((height, width), dtype=np.float32)
    shares = np.empty_like(scores)

    run = softmax[(height,)](scores, shares, width, BLOCK=mtiac.next_power_of_2(width))

    weights = np.exp(scores.astype(np.float64))
    np.testing.assert_allclose(shares, weights / weights.sum(axis=1, keepdims=True), rtol=1e-5)
    print(f"{height:,} rows agree with NumPy; they took {run.report.cycles:,} simulated cycles")


if __name__ == "__main__":
    main()
