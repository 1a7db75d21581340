"""Sum a vector over the reduction network, and for comparison with atomics.

mtiac run examples/extensions/reduction_network.py
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def total(x, out, BLOCK: tl.constexpr, NETWORK: tl.constexpr):
    mine = tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)))
    if NETWORK:
        everything = tl.mtia.re_reduce(tl.mtia.re_reduce(mine, direction="right"), direction="down")
        if tl.program_id(0) == tl.num_programs(0) - 1:  # the south-east corner
            tl.store(out, everything)
    else:
        tl.atomic_add(out, mine)


def main() -> None:
    x = np.random.default_rng(0).integers(-9, 10, 64 * 1024).astype(np.float32)
    for name, network in {"atomics": False, "the reduction network": True}.items():
        out = np.zeros(1, np.float32)
        run = total[(64,)](x, out, BLOCK=1024, NETWORK=network)
        np.testing.assert_array_equal(out, x.sum())
        print(f"{name}: {run.report.cycles:,} cycles")


if __name__ == "__main__":
    main()
