"""Loops over single elements, which become blocks if their turns are independent."""

import numpy as np
import pytest

rng = np.random.default_rng(0)


def both_ways(kernel, grid, x, n):
    """The results and the cycles, without `merge_turns` and with it."""
    outs = np.tile(np.arange(2 * len(x), dtype=np.float32), (2, 1))
    launches = [kernel[grid](x, out, n, merge_turns=bool(merge)) for merge, out in enumerate(outs)]
    return outs, [each.report.cycles for each in launches]


@pytest.mark.parametrize(
    "turn",
    [
        "tl.store(out + i, tl.load(x + i) * 2)",
        "tl.store(out + i, tl.load(out + i) + tl.load(x + i))",
        "v = tl.load(x + i)\n  tl.store(out + 2 * i, v)\n  tl.store(out + 2 * i + 1, -v)",
        "v = tl.load(x + i)\n  if v > 0: v = tl.load(x + i + 1) + 1\n  tl.store(out + i, v)",
    ],
)
def test_independent_turns_run_as_blocks(turn, define):
    kernel = define(f"p = tl.program_id(0)\nfor i in range(p * n, p * n + n):\n  {turn}", "x", "out", "n")
    (single, merged), (slow, quick) = both_ways(kernel, (64,), rng.standard_normal(64 * 601, np.float32), 600)
    np.testing.assert_array_equal(merged, single)
    assert quick < slow / 3


@pytest.mark.parametrize(
    "turn",
    [
        "tl.store(out + i + 1, tl.load(out + i) + tl.load(x + i))",
        "tl.store(out + i, tl.load(x + i))\n  tl.store(out + i + 1, -1.0)",
        "tl.store(out + i // 2, tl.load(x + i))",
        "tl.store(out + i, tl.load(out + 3) + 1)",
        "tl.store(out + i + (tl.load(x + i) > 0), i)",
        "tl.store(out + i * 2**30 * 4, i)",
        "if i > n: tl.store(out + i, tl.load(x - 2**20))",
    ],
)
def test_turns_that_meet_keep_their_order_and_arms_not_taken_touch_nothing(turn, define):
    kernel = define(f"for i in range(n):\n  {turn}", "x", "out", "n")
    (single, merged), _ = both_ways(kernel, (1,), rng.standard_normal(64, np.float32), 40)
    np.testing.assert_array_equal(merged, single)
