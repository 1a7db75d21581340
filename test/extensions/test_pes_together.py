"""PE ids, the reduction network, broadcast loads and the barrier."""

import ml_dtypes
import numpy as np
import pytest

import mtiac

AXES = {"down": 0, "right": 1}
each_direction = pytest.mark.parametrize("direction", AXES)


def blocks(*shape, dtype=np.float32):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


@pytest.mark.parametrize("mapping", ["auto", "linear", "round_robin", "zigzag"])
def test_program_p_runs_on_pe_p(define, mapping):
    body = """
    for axis in tl.static_range(2):
        tl.store(out + tl.program_id(0) * 4 + axis, tl.mtia.get_pe_id(axis))
        tl.store(out + tl.program_id(0) * 4 + 2 + axis, tl.mtia.get_pe_grid_size(axis))
    """
    out = np.zeros((64, 4), np.int32)
    define(body, "out")[(64,)](out, pid_mapping=mapping)
    assert out.tolist() == [[row, column, 8, 8] for row in range(8) for column in range(8)]


@each_direction
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int32, np.uint8, np.bool_])
def test_each_pe_gets_its_partial_sum(launch, direction, dtype):
    x, out = blocks(2, 3, 16, dtype=dtype), np.zeros((2, 3, 16))
    launch(f"tl.store(out + pid * 16 + i, tl.mtia.re_reduce(tl.load(x + pid * 16 + i), '{direction}'))", x=x, out=out)
    np.testing.assert_array_equal(out, x.astype(float).cumsum(AXES[direction]))


def test_scalars_and_constants_are_reduced_over_both_axes(launch):
    body = """
    tl.store(out + pid, tl.mtia.re_reduce(tl.mtia.re_reduce(pid, "right"), "down"))
    tl.store(out + 6 + pid, tl.mtia.re_reduce(1.0, "right"))
    """
    out = np.zeros(12, np.float32)
    launch(body, out=out)
    assert out.tolist() == [0, 1, 3, 3, 8, 15, 1, 2, 3, 1, 2, 3]


def test_a_reduction_in_a_loop_over_several_programs(launch):
    body = """
    total = tl.zeros([16], tl.float32)
    for k in range(n):
        total = tl.mtia.re_reduce(total + tl.load(x + (pid * n + k) * 16 + i), "right")
    tl.store(out + pid * 16 + i, total, mask=i <= pid)
    """
    x, out = blocks(3, 2, 3, 4, 16), np.zeros((18, 16), np.float32)
    launch(body, 18, x=x, out=out, n=4)
    total = 0
    for k in range(4):
        total = (total + x[:, :, :, k]).cumsum(2)
    np.testing.assert_array_equal(out, np.tril(total.reshape(18, 16)))


@each_direction
def test_only_the_last_pe_stores_the_sum(launch, direction):
    x, out = blocks(2, 3, 16), np.zeros((2, 3, 16), np.float16)
    body = f"tl.store(out + pid * 16 + i, tl.load(x + pid * 16 + i), mask=i < 11, direction='{direction}')"
    launch(body, x=x, out=out)
    wanted = np.zeros_like(out)
    np.moveaxis(wanted, AXES[direction], 0)[-1, :, :11] = x.sum(AXES[direction])[:, :11]
    np.testing.assert_array_equal(out, wanted)


@each_direction
def test_a_broadcast_reads_memory_once(launch, direction):
    body = """
    shared = tl.load(x + tl.mtia.get_pe_id(axis) * 16 + i, mask=i < n, other=-1, direction=direction)
    tl.store(out + pid * 16 + i, shared)
    """
    axis, x, traffic = 1 - AXES[direction], blocks(3, 16), {}
    for each in (None, direction):
        out = np.zeros((2, 3, 16), np.float32)
        run = launch(body.replace("axis", str(axis)), x=x, out=out, n=13, direction=each)
        traffic[each] = run.report.bytes["sram"]
        np.testing.assert_array_equal(out, np.where(np.arange(16) < 13, x[np.indices((2, 3))[axis]], -1))
    assert traffic[direction] < traffic[None]


def test_a_scalar_is_broadcast(launch):
    out = np.zeros(6, np.int64)
    run = launch("tl.store(out + pid, tl.load(x + pid // 3, direction='right'))", x=np.array([5, 7]), out=out)
    assert out.tolist() == [5, 5, 5, 7, 7, 7]
    assert 'direction = "right"' in run.asm["mtia"]


@pytest.mark.parametrize(
    "body",
    [
        """
        source = tl.make_block_ptr(x, (2, 12), (16, 1), (pid // 3, 0), (1, 16), (1, 0))
        target = tl.make_block_ptr(out, (2, 16), (16, 1), (pid // 3, 0), (1, 16), (1, 0))
        target.store(source.load(boundary_check=(1,), direction="right") * (pid + 1), direction="right")
        """,
        """
        source = tl.make_tensor_descriptor(x, (2, 12), (16, 1), (1, 16))
        target = tl.make_tensor_descriptor(out, (2, 16), (16, 1), (1, 16))
        target.store((pid // 3, 0), source.load((pid // 3, 0), direction="right") * (pid + 1), direction="right")
        """,
    ],
    ids=["block pointers", "descriptors"],
)
def test_other_accesses_take_a_direction(launch, body):
    x, out = blocks(2, 16), np.zeros((2, 16), np.float32)
    run = launch(body, x=x, out=out)
    np.testing.assert_array_equal(out, x * [[6], [15]] * (np.arange(16) < 12))
    assert run.asm["tt"].count('direction = "right"') == 2


def test_a_pe_that_consumes_takes_part(launch):
    body = """
    for k in range(3):
        if pid % 3 == k:
            tl.store(out + pid * 16 + i, tl.load(x + k * 16 + i, mask=i < n, other=0, direction="right"))
        else:
            tl.consume(x + k * 16 + i, mask=i < n, direction="right")
    """
    x, out = blocks(3, 16), np.zeros((2, 3, 16), np.float32)
    launch(body, x=x, out=out, n=9)
    np.testing.assert_array_equal(out, [x * (np.arange(16) < 9)] * 2)


@pytest.mark.parametrize("core", [0, 1])
def test_a_load_meets_a_consume_whichever_core_suits_each(launch, core):
    body = f"""
    if pid % 3 == 0:
        with tl.mtia.on_core({core}):
            tl.store(x + 16 + pid * 16 + i, tl.load(x + i, direction="right"))
    else:
        tl.consume(x + i, direction="right")
    """
    x = blocks(7, 16)
    launch(body, x=x)
    np.testing.assert_array_equal(x[[1, 4]], x[[0, 0]])


def test_a_reduction_cannot_be_applied_lane_by_lane(launch):
    helpers = "@mtiac.jit\ndef combine(a, b):\n    return tl.mtia.re_reduce(a, 'right')"
    with pytest.raises(mtiac.CompileError, match="other PEs"):
        launch("tl.reduce(i, 0, combine)", helpers=helpers)


def test_the_barrier_orders_stores_before_other_pes_loads(launch):
    body = """
    for step in range(3):
        mine = tl.load(x + (pid + 1) % 6 * 16 + i) + 1
        BARRIER
        tl.store(x + pid * 16 + i, mine)
        BARRIER
    """
    x = blocks(6, 16)
    wanted = np.roll(x, -3, 0) + 3
    launch(body.replace("BARRIER", "tl.pe_runtime_barrier()"), x=x)
    np.testing.assert_array_equal(x, wanted)
    with pytest.raises(mtiac.SimulationError, match="race"):
        launch(body.replace("BARRIER", "tl.debug_barrier()"), x=x)


MEETINGS = {
    "broadcast": "tl.store(out + pid * 16 + i, tl.load(x + pid // 3 + i, direction='right'))",
    "reduction": "tl.store(out + pid * 16 + i, tl.load(x + i), direction='down')",
    "barrier": "tl.pe_runtime_barrier()",
}


@pytest.mark.parametrize("meeting", MEETINGS)
@pytest.mark.parametrize(("guard", "programs"), [("pid != 4", 6), ("True", 4), ("True", 7)])
def test_a_pe_that_stays_away_is_named(launch, meeting, guard, programs):
    with pytest.raises(mtiac.SimulationError, match=meeting) as caught:
        launch(f"if {guard}:\n    {MEETINGS[meeting]}", programs, x=blocks(32), out=blocks(7, 16))
    assert "kernel" in str(caught.value) and ".py:" in str(caught.value)


def test_pes_must_name_the_same_block(launch):
    with pytest.raises(mtiac.SimulationError, match="disagree"):
        launch("tl.consume(x + pid * 16 + i, direction='right')", x=blocks(6, 16))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tl.mtia.get_pe_id(2)", "`axis` cannot be 2"),
        ("tl.mtia.get_pe_grid_size(pid)", "`axis` cannot be a run-time"),
        ("tl.mtia.re_reduce(i, 'left')", "`direction` cannot be 'left'"),
        ("tl.mtia.re_reduce(i.to(tl.int64), 'down')", "at most 32 bits, not int64"),
        ("tl.mtia.re_reduce(x, 'down')", "at most 32 bits, not pointer"),
        ("tl.load(x + i, direction='up')", "`direction` cannot be 'up'"),
        ("tl.store(x + i, i, direction='')", "`direction` cannot be ''"),
        ("tl.consume(x + i, direction=None)", "`direction` cannot be None"),
        ("tl.consume(x + i * i % 16, direction='down')", "cannot be broadcast"),
        ("tl.load(x + i, volatile=True, direction='down')", "cannot be broadcast"),
    ],
)
def test_misuse_is_a_compile_error(launch, body, message):
    with pytest.raises(mtiac.CompileError, match=message):
        launch(body, x=blocks(16))
