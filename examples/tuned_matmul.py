"""A matrix product whose tiles the autotuner chooses, and which `mtiac sweep` can try on other chips.

mtiac run examples/tuned_matmul.py [SIZE]
mtiac sweep examples/tuned_matmul.py --set chip.rows=2,4,8 --set sram.bytes_per_cycle=500,2000 --plot matmul.png
"""

import sys

import numpy as np

import mtiac
import mtiac.language as tl

TILES = [(32, 64), (64, 64), (64, 128), (128, 256)]


@mtiac.autotune([mtiac.Config({"ROWS": rows, "COLUMNS": columns}) for rows, columns in TILES], key=["M", "N", "K"])
@mtiac.jit
def matmul(left, right, product, M, N, K, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr = 64):
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    tile = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, K, DEPTH):
        k = start + tl.arange(0, DEPTH)
        a = tl.load(left + rows * K + k[None, :], mask=(rows < M) & (k[None, :] < K), other=0.0)
        b = tl.load(right + k[:, None] * N + columns, mask=(k[:, None] < K) & (columns < N), other=0.0)
        tile = tl.dot(a, b, tile)
    tl.store(product + rows * N + columns, tile.to(tl.float16), mask=(rows < M) & (columns < N))


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else 768
    left, right = np.random.default_rng(0).standard_normal((2, size, size), dtype=np.float32).astype(np.float16)
    product = np.empty((size, size), np.float16)

    def grid(meta: dict[str, int]) -> tuple[int, int]:
        return mtiac.cdiv(size, meta["ROWS"]), mtiac.cdiv(size, meta["COLUMNS"])

    run = matmul[grid](left, right, product, size, size, size)

    np.testing.assert_allclose(product, left.astype(np.float32) @ right.astype(np.float32), rtol=1e-3, atol=1e-2)
    print(f"agrees with NumPy; {matmul.best_config.kwargs} took {run.report.cycles:,} simulated cycles")


if __name__ == "__main__":
    main()
