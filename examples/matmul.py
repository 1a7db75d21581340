"""An FP16 matrix product, checked against NumPy and set against the chip's roofline. `make demo` runs it.

mtiac run examples/matmul.py [SIZE]
"""

import argparse

import numpy as np

import mtiac
import mtiac.language as tl

# A 128 x 256 tile keeps the dot product engine busier than the link that feeds it.
ROWS, COLUMNS, DEPTH = 128, 256, 64


@mtiac.jit
def matmul(left, right, product, M, N, K, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    """Each program computes one tile of product = left @ right. The matrices are in row-major order."""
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
    parser = argparse.ArgumentParser(description="Multiply two square matrices on the simulator.")
    parser.add_argument("size", type=int, nargs="?", default=2048)
    size = parser.parse_args().size
    left, right = np.random.default_rng(0).standard_normal((2, size, size), dtype=np.float32).astype(np.float16)
    product = np.empty((size, size), np.float16)

    grid = mtiac.cdiv(size, ROWS), mtiac.cdiv(size, COLUMNS)
    run = matmul[grid](left, right, product, size, size, size, ROWS, COLUMNS, DEPTH)

    np.testing.assert_allclose(product, left.astype(np.float32) @ right.astype(np.float32), rtol=1e-3, atol=1e-2)
    machine, cycles = run.machine, run.report.cycles
    multiplying = size**3 / (machine.chip.pes * machine.dpe.fp16_macs_per_cycle)
    moving = (left.nbytes + right.nbytes + product.nbytes) / machine.sram.bytes_per_cycle
    roofline = max(multiplying, moving)
    teraflops = 2 * size**3 / cycles * machine.chip.clock_ghz / 1000
    print(f"{size} x {size} x {size} FP16 matrix product: agrees with NumPy")
    print(f"{cycles:,} cycles on the simulated chip (a model, not silicon), {teraflops:.1f} TFLOPS")
    print(f"{roofline / cycles:.1%} of the roofline ({roofline:,.0f} cycles)")


if __name__ == "__main__":
    main()
