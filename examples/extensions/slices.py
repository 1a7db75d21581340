"""A moving average that loads its block once and slices it, and for comparison one that loads every tap.

mtiac run examples/extensions/slices.py
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def moving_average(x, out, length, taps, BLOCK: tl.constexpr, SLICE: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    wide = start + tl.arange(0, 2 * BLOCK)
    window = tl.load(x + wide, mask=wide < length, other=0)
    total = tl.zeros([BLOCK], tl.float32)
    for tap in range(taps):
        total += tl.extract_slice(window, [tap], [BLOCK]) if SLICE else tl.load(x + start + tap + tl.arange(0, BLOCK))
    tl.store(out + start + tl.arange(0, BLOCK), total / taps)


def main() -> None:
    taps, outputs = 24, 64 * 512
    x = np.random.default_rng(0).standard_normal(outputs + taps - 1, dtype=np.float32)
    for name, sliced in {"loads": False, "slices": True}.items():
        out = np.empty(outputs, np.float32)
        report = moving_average[(64,)](x, out, x.size, taps, BLOCK=512, SLICE=sliced).report
        np.testing.assert_allclose(out, np.convolve(x, np.full(taps, 1 / taps), "valid"), atol=1e-6)
        print(f"{name}: {report.cycles:,} cycles, {report.bytes['sram']:,} bytes of SRAM traffic")


if __name__ == "__main__":
    main()
