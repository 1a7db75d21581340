"""Two matrix products: one that broadcasts its operands, and one that splits K along each row of PEs.

mtiac run examples/extensions/broadcast.py
"""

import numpy as np

import mtiac
import mtiac.language as tl


@mtiac.jit
def matmul(a, b, c, K: tl.constexpr, N: tl.constexpr, TILE: tl.constexpr, BROADCAST: tl.constexpr):
    """A row of PEs shares its tiles of `a`, and a column its tiles of `b`."""
    lanes = tl.arange(0, TILE)
    rows, columns = tl.mtia.get_pe_id(0) * TILE + lanes[:, None], tl.mtia.get_pe_id(1) * TILE + lanes[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, K, TILE):
        left = tl.load(a + rows * K + k + lanes[None, :], direction="right" if BROADCAST else None)
        right = tl.load(b + (k + lanes[:, None]) * N + columns, direction="down" if BROADCAST else None)
        total = tl.dot(left, right, total)
    tl.store(c + rows * N + columns, total)


@mtiac.jit
def split_k(a, b, c, M, K: tl.constexpr, TILE: tl.constexpr):
    """Each column of PEs takes one tile of K, and each row one tile of M, if there is one left."""
    lanes = tl.arange(0, TILE)
    top, k = tl.mtia.get_pe_id(0) * TILE, tl.mtia.get_pe_id(1) * TILE + lanes
    rows, shared = top + lanes[:, None], b + k[:, None] * TILE + lanes[None, :]
    if top < M:
        product = tl.dot(tl.load(a + rows * K + k[None, :]), tl.load(shared, direction="down"))
        tl.store(c + rows * TILE + lanes[None, :], product, direction="right")
    else:
        tl.consume(shared, direction="down")  # the rest of the column counts on this PE


def main() -> None:
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 512, 512)).astype(np.float16)
    product = a.astype(np.float32) @ b.astype(np.float32)
    for name, broadcast in {"separate loads": False, "broadcasts": True}.items():
        c = np.empty((512, 512), np.float32)
        report = matmul[(64,)](a, b, c, K=512, N=512, TILE=64, BROADCAST=broadcast).report
        np.testing.assert_array_equal(c, product)
        print(f"{name}: {report.cycles:,} cycles, {report.bytes['sram']:,} bytes of SRAM traffic")

    c = np.empty((320, 64), np.float32)
    report = split_k[(64,)](a[:320], b[:, :64].copy(), c, M=320, K=512, TILE=64).report
    np.testing.assert_array_equal(c, product[:320, :64])
    print(f"split K: {report.cycles:,} cycles")


if __name__ == "__main__":
    main()
