"""What a PE does across its programs: merging small ones, and keeping the tiles that they share."""

import numpy as np
import pytest

import mtiac

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, dtype=np.float32)


def test_small_rows_are_merged(define):
    body = """
    row, i = tl.program_id(0), tl.arange(0, 128)
    v = tl.load(x + row * n + i, mask=i < n, other=0.0)
    scale = tl.rsqrt(tl.sum(v * v) / n)
    tl.store(out + row * n + i, v * scale * tl.load(gain + i, mask=i < n), mask=i < n)
    tl.store(scales + row, scale)
    """
    kernel, x, gain = define(body, "x", "gain", "out", "scales", "n"), normal(8191, 120), normal(120)
    want = 1 / np.sqrt((x * x).mean(1))
    cycles = {}
    for merge in (False, True):
        out, scales = np.zeros_like(x), np.zeros_like(want)
        cycles[merge] = kernel[(len(x),)](x, gain, out, scales, 120, merge_programs=merge).report.cycles
        np.testing.assert_allclose(scales, want, rtol=1e-5)
        np.testing.assert_allclose(out, x * want[:, None] * gain, rtol=1e-5)
    assert cycles[True] < min(5_800, cycles[False] / 1.3)


@pytest.mark.parametrize(
    "body",
    [
        "j = p * 8 + i; tl.store(out + j, tl.load(x + j, mask=j < 101, other=2.0) + q, mask=j < 157)",
        "if tl.load(slots + p) < 0: return\ntl.store(out + p * 8 + i, tl.load(x + tl.load(slots + p) * 8 + i))",
        "tl.store(out + p * 8 + i, tl.load(x + p // d * 8 + i) * (p % d) + p // 2, mask=tl.load(slots + p) % 4 != 0)",
        "v = tl.load(x + p * 8 + i)\nif p % 5 == 0: v = -v\nelse: v += tl.max(v)\ntl.store(out + p * 8 + i, v)",
        # Flags that are alike at both ends of a run, and not between them
        "if (p > 3) & (p < 9): tl.store(out + p * 8 + i, 1.0)",
        "if tl.minimum(p, 2 * d - p) > 3: tl.store(out + p * 8 + i, 1.0)",
        "if (p.to(tl.uint32) - d) // 4 > 0: tl.store(out + p * 8 + i, 1.0)",
        "tl.store(out + p * 8 + i, 1.0, mask=p * 2**29 + i < d)",
        "if d > 0: tl.store(out + p * 8 + i, 1.0, mask=(tl.load(slots + q) % 2 == 0) | (p * 8 + i < 101))",
        "v = tl.zeros([8], tl.float32)\nfor t in range(d): v += tl.cumsum(tl.load(x + p + t + i))\n"
        "tl.store(out + p * 8 + i, tl.where(i == d, v, 1.0))",
        "a, b = tl.split(tl.reshape(tl.load(x + p * 8 + i), [4, 2]))\n"
        "tl.store(out + p * 8 + i, tl.reshape(tl.trans(tl.join(b, a)), [8]))",
        "k = tl.arange(0, 16); a = tl.load(x + p + k[:, None] + k); b = tl.load(x + k[:, None] * 16 + k)\n"
        "tl.store(out + p, tl.max(tl.dot(a, b)))",
    ],
)
@pytest.mark.parametrize("width", [4, 16])
def test_merged_programs_give_what_single_ones_do(body, width, define):
    start = "p, q, i = tl.program_id(0), tl.program_id(1), tl.arange(0, 8)\nout += q * 256\n"
    kernel, x = define(start + body, "x", "slots", "out", "d"), normal(512)
    slots = np.where(rng.random(32) < 0.2, -1, rng.permutation(32)).astype(np.int32)
    single, merged = np.zeros((2, 3, 256), np.float32)
    kernel[(27, 3)](x, slots, single, 6, merge_programs=False)
    compiled = kernel[(27, 3)](x, slots, merged, 6, merge_width=width, check=True)
    assert "run_length" not in compiled.asm["tt"] and f"<{width}x" in compiled.asm["mtia"]
    np.testing.assert_allclose(merged, single, rtol=1e-5, atol=1e-5)
    assert single.any()


def test_a_run_of_tiny_masked_programs_is_judged_by_its_ends(define):
    body = "i = tl.program_id(0) * 16 + tl.arange(0, 16); tl.store(out + i, tl.load(x + i, mask=i < n), mask=i < n)"
    x, out = normal(16 * 1024), np.zeros(16 * 1024, np.float32)
    report = define(body, "x", "out", "n")[(1024,)](x, out, len(x) - 20, tile_height=1, tile_width=1).report
    np.testing.assert_array_equal(out, np.pad(x[:-20], (0, 20)))
    assert report.instructions < 14 * 1024


def test_heads_that_gather_the_same_rows_are_merged(define):
    body = """
    head, t, d = tl.program_id(1), tl.arange(0, 32), tl.arange(0, 128)
    rows = tl.load(table + tl.program_id(0) * 32 + t)
    top = tl.max(tl.load(x + (rows[:, None] * 8 + head) * 128 + d), 0)
    tl.store(out + (tl.program_id(0) * 8 + head) * 128 + d, top)
    """
    x, table = normal(64, 8, 128).astype(np.float16), rng.permutation(64).astype(np.int32)
    out = np.zeros((2, 8, 128), np.float16)
    report = define(body, "x", "table", "out")[(2, 8)](x, table, out, tile_height=1, tile_width=1).report
    np.testing.assert_array_equal(out, x[table].reshape(2, 32, 8, 128).max(1))
    assert report.commands < 300


@pytest.mark.parametrize("group", [2, 64])
def test_tiles_that_heads_share_are_read_once(group, define):
    body = """
    head, i = tl.program_id(1), tl.arange(0, 32)
    total = tl.zeros([32, 32], tl.float32)
    for k in range(tl.program_id(0) + 2):
        live = (i < 32 - head % 2 * (group == 2))[:, None]
        total += tl.load(w + (head // group * 3 + k) * 1024 + i[:, None] * 32 + i, mask=live, other=0.0)
    tl.store(out + (head * 2 + tl.program_id(0)) * 32 + i, tl.sum(total, 0))
    """
    kernel, w = define(body, "w", "out", "group"), normal(16, 3, 32, 32)
    # Merged heads share their loads too, so each way is tried alone.
    ways = [{"cache_tiles": cached, "merge_programs": merged} for cached, merged in ((0, 0), (1, 0), (0, 1))]
    moved, results = [], np.zeros((len(ways), 32, 2, 32), np.float32)
    for way, out in zip(ways, results, strict=True):
        launch = kernel[(2, 32)](w, out, group, **way, check=True, tile_height=1, tile_width=2)
        moved.append(launch.report.bytes["sram"])
        np.testing.assert_array_equal(out, results[0])
    np.testing.assert_allclose(results[1, 0, 1], w[0].sum((0, 1)), atol=1e-4)
    assert group == 2 or max(moved[1:]) < moved[0] / 8


RAGGED = """
i, total = tl.arange(0, 256), tl.zeros([256], tl.float32)
for row in range(tl.load(lengths + tl.program_id(0))):
    total += tl.sin(tl.load(x + row * 256 + i))
tl.store(out + tl.program_id(0) * 256 + i, tl.load(out + tl.program_id(0) * 256 + i) + total)
"""


@pytest.mark.parametrize(("programs", "pes"), [(1, 2), (3, 2), (37, 3), (130, 8), (700, 8), (200, 9)])
@pytest.mark.parametrize("two_cores", [True, False])
def test_each_program_runs_once_whoever_steals_it(programs, pes, two_cores, define, use_settings):
    use_settings(machine_keys={"chip.rows": pes, "chip.columns": pes})
    kernel, x = define(RAGGED, "x", "lengths", "out"), normal(40, 256)
    lengths, out = (rng.random(programs) ** 4 * 40).astype(np.int32), np.zeros((programs, 256), np.float32)
    compiled = kernel.warmup(x, lengths, out, grid=(1,), use_dual_core=two_cores)
    compiled.executable[(programs,)](x, lengths, out, check=True, jitter=programs)
    np.testing.assert_allclose(out, np.vstack([x[:1] * 0, np.sin(x)]).cumsum(0)[lengths], atol=1e-4)


def test_idle_pes_relieve_those_with_long_programs(define):
    kernel, x = define(RAGGED, "x", "lengths", "out"), normal(100, 256)
    lengths, out = np.tile(np.int32([100] + [0] * 7), 32), np.zeros((256, 256), np.float32)
    dealt, stolen = (kernel[(256,)](x, lengths, out, steal_programs=each).report.cycles for each in (False, True))
    assert stolen < dealt / 2


def test_programs_merge_along_a_later_axis_if_the_first_decides_their_branches(define):
    body = """
    row, head, i = tl.program_id(0), tl.program_id(1), tl.arange(0, 64)
    at, total = (row * 16 + head) * 4, tl.zeros([64], tl.float32)
    for part in range(tl.load(lengths + row)):
        total += tl.load(x + (at + part) * 64 + i) * tl.exp(tl.load(weights + at + part))
    tl.debug_barrier()
    tl.store(out + at * 16 + i, total)
    """
    x, weights, out = normal(64, 16, 4, 64), normal(64, 16, 4), np.zeros((64, 16, 64), np.float32)
    lengths = rng.integers(0, 5, 64, dtype=np.int32)
    report = define(body, "x", "weights", "lengths", "out")[(64, 16)](x, weights, lengths, out).report
    live = np.arange(4) < lengths[:, None, None]
    np.testing.assert_allclose(out, (x * (np.exp(weights) * live)[..., None]).sum(2), atol=1e-4)
    assert report.cycles < 3_000


def test_check_mode_sees_a_race_between_programs_that_are_merged_and_changes_no_cycle(define):
    body = "p = tl.program_id(0); tl.store(x + tl.maximum(p, first) * 8 + tl.arange(0, 8), p)"
    kernel, x = define(body, "x", "first"), np.zeros((1024, 8), np.int32)
    with pytest.raises(mtiac.SimulationError, match="race"):
        kernel[(1024,)](x, 2, check=True)
    assert not x.any()
    assert kernel[(1024,)](x, 0, check=True).report.cycles == kernel[(1024,)](x, 0).report.cycles
    assert (np.arange(1024) == x.T).all()
