"""One kernel with its exponential on each core, and then on the vector unit in place of the SE.

mtiac run examples/extensions/hints.py
"""

import numpy as np

import mtiac
import mtiac.language as tl
from mtiac.language.extra import libdevice


@mtiac.jit
def decay(x, out, BLOCK: tl.constexpr, CORE: tl.constexpr, UNIT: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    with tl.mtia.on_core(CORE):
        weight = libdevice.exp(-tl.load(x + lanes), unit=UNIT)
    tl.store(out + lanes, 1 - weight)


def main() -> None:
    x = np.random.default_rng(0).uniform(0, 4, 64 * 256).astype(np.float32)
    for core, unit in [(0, "se"), (1, "se"), (1, "vector")]:
        out = np.empty_like(x)
        report = decay[(64,)](x, out, BLOCK=256, CORE=core, UNIT=unit, tile_height=1, tile_width=2).report
        np.testing.assert_allclose(out, 1 - np.exp(-x), atol=1e-6)
        busy = f"SE busy for {report.busy['se']:,}, vector unit for {report.busy['vector']:,}"
        print(f"core {core}, {unit}: {report.cycles:,} cycles; {busy}")


if __name__ == "__main__":
    main()
