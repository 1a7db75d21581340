"""Each PE transposes the tile of a matrix that lies where it does on the chip.

mtiac run examples/extensions/pe_ids.py
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def transpose(x, out, TILE: tl.constexpr):
    rows = tl.mtia.get_pe_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.mtia.get_pe_id(1) * TILE + tl.arange(0, TILE)[None, :]
    height, width = tl.mtia.get_pe_grid_size(0) * TILE, tl.mtia.get_pe_grid_size(1) * TILE
    tl.store(out + columns * height + rows, tl.load(x + rows * width + columns))


def main() -> None:
    x = np.random.default_rng(0).standard_normal((256, 256), dtype=np.float32)
    out = np.empty_like(x)

    run = transpose[(64,)](x, out, TILE=32)  # one program for each PE

    np.testing.assert_array_equal(out, x.T)
    print(f"64 tiles transposed in {run.report.cycles:,} cycles")


if __name__ == "__main__":
    main()
