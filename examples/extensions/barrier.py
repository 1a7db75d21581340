"""Scale a vector by its largest magnitude in one launch, with a barrier between the two phases.

mtiac run examples/extensions/barrier.py
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def normalize(x, peaks, out, PES: tl.constexpr, BLOCK: tl.constexpr):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    with tl.mtia.on_core(0):
        loaded = tl.load(x + lanes)
        handed = tl.copy(loaded)  # for the vector core, while this one goes on with `loaded`
        peak = tl.max(tl.abs(loaded))
    tl.store(peaks + tl.program_id(0), peak)
    tl.pe_runtime_barrier()
    tl.store(out + lanes, handed / tl.max(tl.load(peaks + tl.arange(0, PES))))


def main() -> None:
    x = np.random.default_rng(0).standard_normal(64 * 1024, dtype=np.float32)
    peaks, out = np.empty(64, np.float32), np.empty_like(x)

    run = normalize[(64,)](x, peaks, out, PES=64, BLOCK=1024)

    np.testing.assert_allclose(out, x / np.abs(x).max(), rtol=1e-6)
    print(f"both phases took {run.report.cycles:,} cycles")


if __name__ == "__main__":
    main()
