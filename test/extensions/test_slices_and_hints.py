"""`extract_slice`, `copy`, and the hints for a core and a unit."""

import math

import numpy as np
import pytest

import mtiac

SQUARE = "i[:, None] * 16 + i[None, :]"


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int64])
def test_slices_at_run_time_offsets(launch, dtype):
    body = f"""
    part = tl.extract_slice(tl.load(x + {SQUARE}), (pid * 2, 8 - pid), (4, 8))
    tl.store(out + pid * 32 + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8)[None, :], part + part)
    """
    x, out = np.arange(256).reshape(16, 16).astype(dtype), np.zeros((6, 4, 8), dtype)
    run = launch(body, x=x, out=out)
    np.testing.assert_array_equal(out, [2 * x[2 * p : 2 * p + 4, 8 - p : 16 - p] for p in range(6)])
    assert run.report.busy["mlu"] == 0  # it is a view


@pytest.mark.parametrize(
    ("whole", "wanted"),
    [
        (SQUARE, lambda x: x),
        (f"tl.load(x + {SQUARE}).T", lambda x: x.T),
        (f"tl.load(x + {SQUARE}) > 100", lambda x: x > 100),
        (f"tl.load(x + {SQUARE}, mask=i[:, None] < 5, other=-1)", lambda x: np.where(x < 80, x, -1)),
        ("tl.load(x + i)[None, :].broadcast_to(16, 16)", lambda x: x % 16),
        ("tl.full((16, 16), 3, tl.float32)", lambda x: np.full_like(x, 3)),
    ],
)
def test_any_block_can_be_sliced(launch, whole, wanted):
    body = f"""
    part = tl.extract_slice(tl.extract_slice({whole}, (pid, 3), (8, 8)), (1, pid % 4), (2, 4))
    tl.store(out + pid * 8 + tl.arange(0, 8), part.reshape(8))
    """
    x, out = np.arange(256, dtype=np.float32).reshape(16, 16), np.zeros((6, 2, 4), np.float32)
    launch(body, x=x, out=out)
    np.testing.assert_array_equal(out, [wanted(x)[p + 1 : p + 3, 3 + p % 4 : 7 + p % 4] for p in range(6)])


def test_pointers_can_be_sliced(launch):
    x = np.zeros(16, np.int32)
    launch("tl.store(tl.extract_slice(x + i, 2 * pid, 2), pid)", x=x)
    assert x.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 0, 0, 0, 0]


def test_a_slice_keeps_its_values_when_the_whole_moves_on(launch):
    body = """
    whole = tl.load(x + i)
    part = tl.zeros([4], tl.float32)
    for k in range(3):
        last, part = part, tl.extract_slice(whole, k * 4, 4)
        whole = whole * 2
        tl.store(out + k * 4 + tl.arange(0, 4), part + last)
    """
    x, out = np.arange(16, dtype=np.float32), np.zeros((3, 4), np.float32)
    launch(body, 1, x=x, out=out)
    parts = x[:12].reshape(3, 4) * [[1], [2], [4]]
    np.testing.assert_array_equal(out, parts + np.vstack([np.zeros(4), parts[:2]]))


def test_slices_are_operands_of_dot(launch):
    body = """
    panel = tl.load(x + i[:, None] * 64 + tl.arange(0, 64)[None, :])
    total = tl.zeros((16, 16), tl.float32)
    for k in range(3):
        total += tl.dot(tl.extract_slice(panel, (0, k * 16), (16, 16)), tl.extract_slice(panel, (0, 48), (16, 16)))
    tl.store(out + i[:, None] * 16 + i[None, :], total)
    """
    x, out = np.random.default_rng(0).integers(-4, 4, (16, 64)).astype(np.float16), np.zeros((16, 16), np.float32)
    launch(body, 1, x=x, out=out)
    np.testing.assert_array_equal(out, (x[:, :16] + x[:, 16:32] + x[:, 32:48]) @ x[:, 48:])


@pytest.mark.parametrize("offset", [-1, 13, 2**40])
def test_a_run_time_offset_out_of_range_stops_the_launch(launch, offset):
    body = "tl.store(out + tl.arange(0, 4), tl.extract_slice(tl.load(x + i), offset, 4))"
    with pytest.raises(mtiac.SimulationError, match="`extract_slice` along axis 0 must be from 0 to 12"):
        launch(body, 1, x=np.zeros(16, np.float32), out=np.zeros(4, np.float32), offset=offset)


def test_a_copy_is_handed_to_the_other_core(launch):
    body = """
    with tl.mtia.on_core(0):
        loaded = tl.load(x + pid * 16 + i)
        handed, doubled = tl.copy(loaded), loaded * 2
    tl.store(out + pid * 16 + i, handed + doubled + tl.copy(pid))
    """
    x, out = np.arange(96, dtype=np.float32), np.zeros(96, np.float32)
    run = launch(body, x=x, out=out)
    np.testing.assert_array_equal(out, 3 * x + x // 16)
    assert run.report.busy["mlu"] > 0 and on_scalar_core(run, "mtia.copy")


def on_scalar_core(run, name):
    """Whether the scalar core's function has the operation."""
    return any(name in each for each in run.asm["mtia"].split("func.func") if "mtia.core = 0" in each)


@pytest.mark.parametrize(("core", "loads_ahead", "computes_ahead"), [(None, 1, 0), (0, 1, 1), (1, 0, 0)])
def test_the_core_hint_moves_commands_also_of_callees(launch, core, loads_ahead, computes_ahead):
    body = f"""
    {"if True" if core is None else f"with tl.mtia.on_core({core})"}:
        y = root(tl.load(x + pid * 16 + i))
    tl.store(out + pid * 16 + i, y * 3)
    """
    x, out = np.arange(288, dtype=np.float32), np.zeros(288, np.float32)
    run = launch(body, 18, helpers="@mtiac.jit\ndef root(x):\n    return tl.sqrt(x)", x=x, out=out)
    np.testing.assert_array_equal(out, np.sqrt(x) * 3)
    assert [on_scalar_core(run, each) for each in ("dma_in", '"sqrt"', '"mul"')] == [loads_ahead, computes_ahead, 0]


def test_what_cannot_run_ahead_is_still_right(launch):
    body = """
    with tl.mtia.on_core(0):
        if pid == 5:
            return
        total = tl.zeros([16], tl.float32)
        for k in range(3):
            total += tl.cumsum(tl.load(x + pid * 16 + i))
            with tl.mtia.on_core(1):
                total *= 2
        tl.store(x + pid * 16 + i, total)
    """
    x = np.ones((6, 16), np.float32)
    launch(body, x=x)
    np.testing.assert_array_equal(x, [*[14 * np.arange(1, 17)] * 5, np.ones(16)])


@pytest.mark.parametrize("name", ["exp", "log2", "tanh", "sqrt", "sin", "erf", "sinh"])
def test_the_vector_unit_leaves_the_se_idle(launch, name):
    x, out = np.linspace(0.1, 9, 16, dtype=np.float32), np.zeros(16, np.float32)
    run = launch(f"tl.store(out + i, libdevice.{name}(tl.load(x + i), unit='vector'))", 1, x=x, out=out)
    np.testing.assert_allclose(out, [getattr(math, name)(each) for each in x], rtol=2**-23)
    assert run.report.busy["se"] == 0 and run.report.busy["vector"] > 0


def test_the_se_leaves_the_vector_unit_idle(launch):
    x, out = np.linspace(-9, 9, 16, dtype=np.float32), np.zeros(16, np.float32)
    run = launch("tl.store(out + i, libdevice.exp(tl.load(x + i), unit='se'))", 1, x=x, out=out)
    np.testing.assert_allclose(out, np.exp(x), rtol=1e-6)
    assert run.report.busy["se"] > 0 and run.report.busy["vector"] == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tl.extract_slice(i, 13, 4)", "must be from 0 to 12, not 13"),
        ("tl.extract_slice(i, -1, 4)", "must be from 0 to 12, not -1"),
        ("tl.extract_slice(i, pid, 32)", "cannot take 32 lanes of the 16"),
        ("tl.extract_slice(i, 0, 3)", "powers of two"),
        ("tl.extract_slice(i, 0, pid)", "compile-time integers"),
        ("tl.extract_slice(i, 0.5, 4)", "must be integers"),
        ("tl.extract_slice(i, i, 4)", "a single value"),
        ("tl.extract_slice(i, (0, 0), (4, 4))", "for each dimension"),
        ("with tl.mtia.on_core(2):\n    pass", "`core` cannot be 2"),
        ("with tl.mtia.on_core(pid):\n    pass", "`core` cannot be a run-time"),
        ("with pid:\n    pass", "the only `with` statement"),
        ("tl.mtia.on_core(0)", "write `with"),
        ("libdevice.exp(1.0, unit='dpe')", "`unit` cannot be 'dpe'"),
        ("libdevice.atan(1.0, unit='se')", "the SE has no table"),
        ("libdevice.exp(i.to(tl.float64), unit='se')", "no table for this function of fp64"),
        ("libdevice.floor(1.0, unit='vector')", "takes no `unit`"),
    ],
)
def test_misuse_is_a_compile_error(launch, body, message):
    with pytest.raises(mtiac.CompileError, match=message):
        launch(body)
