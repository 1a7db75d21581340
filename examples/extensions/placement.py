"""Deal programs of unequal cost with a mapping of one's own, on a quarter of the chip.

mtiac run examples/extensions/placement.py
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def segment_sums(x, starts, out, BLOCK: tl.constexpr):
    segment, lanes = tl.program_id(0), tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for row in range(tl.load(starts + segment), tl.load(starts + segment + 1)):
        total += tl.load(x + row * BLOCK + lanes)
    tl.store(out + segment * BLOCK + lanes, total)


@mtiac.jit
def first_alone(pe, turn, pes, programs):
    """PE 0 runs only program 0. The others take the rest in turn."""
    if pe == 0:
        return 0 if turn == 0 else programs
    return turn * (pes - 1) + pe


def main() -> None:
    starts = np.cumsum([0, 100, *[16] * 90], dtype=np.int32)  # the first segment is the long one
    x = np.random.default_rng(0).integers(-9, 10, (starts[-1], 256)).astype(np.float32)
    south_east = {"tile_height": 4, "tile_width": 4, "base_pe": 36}
    for name, mapping in {"round robin": "round_robin", "the first alone": first_alone}.items():
        out = np.empty((91, 256), np.float32)
        run = segment_sums[(91,)](x, starts, out, BLOCK=256, pid_mapping=mapping, **south_east)
        np.testing.assert_array_equal(out, np.add.reduceat(x, starts[:-1]))
        print(f"{name}: {run.report.cycles:,} cycles on {np.count_nonzero(run.report.pe_cycles)} PEs")


if __name__ == "__main__":
    main()
