"""Loads, stores, block pointers, descriptors and atomics."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mtiac


def test_masked_lanes_take_other_or_zero(launch):
    x, flags, out = np.arange(1, 6, dtype="int16"), np.array([True, False] * 4), np.full((3, 8), 7, "float32")
    body = """
        i = tl.arange(0, 8)
        tl.store(out + i, tl.load(x + i, i < 5))
        tl.store(out + 8 + i, tl.load(x + 7 - i, i > 2, other=-2.5))
        tl.store(out + 16 + i, 1, mask=tl.load(flags + i))
        tl.store(flags + i, i * 256)
    """
    launch(body, x=x, flags=flags, out=out)
    assert_array_equal(out, [[1, 2, 3, 4, 5, 0, 0, 0], [-2, -2, -2, 5, 4, 3, 2, 1], [1, 7] * 4])
    assert_array_equal(flags.view("uint8"), [0] + [1] * 7)


def test_pointers_convert_and_select(launch):
    x, out = np.arange(256, dtype="int32"), np.zeros((2, 4), "int32")
    body = """
        i = tl.arange(0, 4)
        second = (x.to(tl.int64) + 4).to(tl.pointer_type(tl.int32))
        tl.store(out + i, tl.load(tl.where(i < 2, second + i, x + (i + 200).to(tl.uint8))))
        tl.store(out + 4 + i, tl.load((x + 9).to(tl.pointer_type(tl.int8)) - 4 * i))
    """
    launch(body, x=x, out=out)
    assert_array_equal(out, [[1, 2, 202, 203], [9, 8, 7, 6]])


def test_block_pointers_pad_and_clip_on_every_side(launch, rng):
    x, out = rng.random((6, 10), "float32"), np.zeros((7, 12), "float32")
    body = """
        source = tl.make_block_ptr(x, (rows, 10), (10, 1), (-1, -1), (8, 4), (1, 0))
        target = tl.make_block_ptr(out, (7, 11), (12, 1), (0, 0), (8, 4), (1, 0))
        for _ in range(3):
            tl.store(target, tl.load(source, boundary_check=(0, 1), padding_option="nan"), boundary_check=(0, 1))
            source, target = tl.advance(source, (0, 4)), target.advance((0, 4))
    """
    launch(body, x=x, out=out, rows=6)
    assert_array_equal(out, np.pad(np.pad(x, (1, 0), constant_values=np.nan), ((0, 0), (0, 1))))


def test_descriptors(launch, rng):
    x, tile, rows = rng.integers(1, 99, (10, 12), "int32"), np.zeros((8, 8), "int32"), np.zeros((8, 8), "int32")
    before = np.pad(x, ((0, 8), (0, 8)))
    body = """
        whole = tl.make_tensor_descriptor(x, [10, width], [width, 1], [8, 8])
        by_row = tl.make_tensor_descriptor(x, [10, width], [width, 1], [1, 8])
        tl.make_tensor_descriptor(tile, [8, 8], [8, 1], [8, 8]).store([0, 0], whole.load([4, 8]))
        picked = by_row.gather(14 - 2 * tl.arange(0, 8), 8)
        tl.make_tensor_descriptor(rows, [8, 8], [8, 1], [1, 8]).scatter(picked, 7 - tl.arange(0, 8), 0)
        whole.atomic_add([8, 8], tl.full((8, 8), 100, tl.int32))
    """
    launch(body, x=x, tile=tile, rows=rows, width=12)
    assert_array_equal(tile, before[4:12, 8:16])
    assert_array_equal(rows, before[0:16:2, 8:16])
    before[8:, 8:] += 100
    assert_array_equal(x, before[:10, :12])


def test_block_pointers_and_descriptors_reach_past_32_bits(launch):
    x, out = np.zeros(2**32 + 40, "int8"), np.zeros((6, 16), "int8")  # only touched pages take memory
    x[2**31 - 8 : 2**31 + 8], x[-16:], x[:16] = range(1, 17), range(17, 33), 99
    body = """
        i = tl.arange(0, 16)
        block = tl.make_block_ptr(x, (size,), (1,), (-8,), (16,), (0,))
        for row in range(2):
            block = tl.advance(block, (step,)).advance((step + row * 40,))
            tl.store(out + row * 16 + i, tl.load(block, boundary_check=(0,)))
        below = tl.make_block_ptr(x, (size,), (1,), (40 - size,), (16,), (0,))
        tl.store(out + 32 + i, tl.load(below, boundary_check=(0,)))
        tl.store(out + 48 + i, tl.make_tensor_descriptor(x, [(size - 41).to(tl.uint32)], [1], [16]).load([2**31 - 8]))
        tl.store(out + 64 + i, whole.load([size - 8]))
        rows = tl.make_tensor_descriptor(x, [size, 16], [0 * step, 1], [1, 16])
        tl.store(out + 80 + i, tl.sum(rows.gather(size - 1 + tl.arange(0, 8), 0), 0))
    """
    launch(body, x=x, out=out, size=x.size, step=2**30, whole=mtiac.TensorDescriptor.from_tensor(x, [16]))
    middle, end = range(1, 17), [*range(25, 33), *[0] * 8]
    assert_array_equal(out, [middle, end, [0] * 16, middle, end, [99] * 16])


def test_padding_and_rounding_go_with_a_descriptor_through_branches_and_loops(launch, rng):
    x = np.array([1 + 2**-11, 1 + 3 * 2**-11, -1 - 2**-11 - 2**-23, np.finfo("f4").max, -np.inf, np.nan], "float32")
    x.view("uint32")[-1], out = 0x7F800001, np.zeros((2, 2, 8), "float32")
    body = """
        if tl.program_id(0) == 1:
            window = tl.make_tensor_descriptor(x, [6], [1], [8], padding_option="nan")
        for turn in range(2):
            place = out + tl.program_id(0) * 16 + turn * 8 + tl.arange(0, 8)
            tl.store(place, window.load([0])) if turn == 0 else tl.store(place, -window.load([0]))
            window = tl.make_tensor_descriptor(x, [6], [1], [8])
    """
    launch(body, (2,), x=x, out=out, window=mtiac.TensorDescriptor(x, [6], [1], [8], round_f32_to_tf32=True))
    rounded, plain = [1, 1 + 2**-9, -1 - 2**-10, np.inf, -np.inf, np.nan, 0, 0], np.pad(x, (0, 2))
    assert_array_equal(out, [[rounded, -plain], [np.pad(x, (0, 2), constant_values=np.nan), -plain]])


def test_an_expected_zero_is_checked_when_debugging(define):
    kernel = define("i = tl.arange(0, 4)\ntl.store(x + i, tl.expect_zero(tl.load(x + i), i < n))", "x", "n")
    x = np.array([0, 0, 5, 0], "int32")
    kernel[(1,)](x, 3)
    kernel[(1,)](x, 2, debug=True)
    with pytest.raises(mtiac.SimulationError, match="expect_zero"):
        kernel[(1,)](x, 3, debug=True)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "float32", "float64"])
def test_atomics_from_many_programs(launch, rng, dtype):
    x = rng.integers(-50, 50, (16, 8)).astype(dtype)
    x[:, 0], x[:, 1] = -abs(x[:, 0]) - 1, abs(x[:, 1]) + 1
    out = np.stack([np.zeros_like(x[0]), x[0], x[0]])
    body = """
        i = tl.arange(0, 8)
        row = tl.load(x + tl.program_id(0) * 8 + i)
        tl.atomic_add(out + i, row, mask=i != 7)
        tl.atomic_max(out + 8 + i, row, sem="relaxed")
        (out + 16 + i).atomic_min(row)
    """
    launch(body, grid=(16,), x=x, out=out)
    assert_array_equal(out, [np.where(np.arange(8) == 7, 0, x.sum(0, dtype)), x.max(0), x.min(0)])


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_atomics_give_the_old_values(launch, dtype):
    x, old = np.array([1, -2, 3, -4], dtype), np.zeros((3, 4), dtype)
    body = """
        i = tl.arange(0, 4)
        three = tl.full((4,), 3, x.dtype.element_ty)
        tl.store(old + i, tl.atomic_cas(x + i, three, tl.full((4,), -9, three.dtype)))
        tl.store(old + 4 + i, tl.atomic_max(x + i, -3))
        tl.store(old + 8 + i, tl.atomic_xchg(x + i, i))
    """
    launch(body, x=x, old=old)
    assert_array_equal(old, [[1, -2, 3, -4], [1, -2, -9, -4], [1, -2, -3, -3]])
    assert_array_equal(x, range(4))


def test_bitwise_atomics_on_floats_change_their_bits(launch):
    x = np.array([1.5, -2.0, 3.0], "float32")
    launch("tl.atomic_or(x, -1.0)\ntl.atomic_xor(x + 1, -2.0)\ntl.atomic_and(x + 2, 2.0)", x=x)
    assert_array_equal(x, [-1.5, 0.0, 2.0])


def test_programs_hand_on_a_value_by_polling(launch):
    turn, value, seen = np.zeros(1, "int32"), np.ones(1, "int64"), np.ones(2, "bool")
    body = """
        me = tl.program_id(0)
        tl.store(seen, tl.atomic_poll(turn, me))
        tl.store(value, tl.atomic_load(value) * 3 + me)
        tl.store(seen + 1, tl.atomic_poll(turn, -1, timeout_ns=300))
        tl.atomic_store(turn, me + 1)
    """
    launch(body, grid=(4,), turn=turn, value=value, seen=seen)
    assert (value[0], *seen) == (((1 * 3 * 3 + 1) * 3 + 2) * 3 + 3, True, False)


@pytest.mark.parametrize("dtype", ["int16", "int32", "uint64"])
def test_check_mode_takes_an_atomic_store_for_a_release(define, dtype):
    body = """
        tl.atomic_poll(turn, tl.program_id(0))
        tl.store(count, tl.load(count) + 1)
        tl.atomic_store(turn, tl.program_id(0) + 1)
    """
    turn, count = np.zeros(1, dtype), np.zeros(1, "int32")
    define(body, "turn", "count")[(4,)](turn, count, check=True)
    assert (turn[0], count[0]) == (4, 4)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, "float16"])
def test_half_precision_atomics_at_the_ends_of_an_array(launch, dtype):
    both = np.zeros(8, dtype)
    x, y = both[1:3], both[3:7]  # each end shares its word with something else
    body = """
        tl.atomic_add(x + tl.arange(0, 2), 1.0)
        tl.atomic_add(y + tl.arange(0, 4), 2.0)
    """
    launch(body, grid=(3,), x=x, y=y)
    assert_array_equal(both.astype("float32"), [0, 3, 3, 6, 6, 6, 6, 0])
    with pytest.raises(mtiac.SimulationError, match="out of bounds"):
        launch("tl.atomic_add(y + 4, 1.0)", y=y)


def test_half_precision_atomics(launch):
    x = np.array([[1, -2, 3, -4, 5, -6, 7, -8]] * 3, "float16")
    body = """
        i = tl.arange(0, 8)
        tl.atomic_add(x + i, 0.5, i > 0)
        tl.make_tensor_descriptor(x, [3, 8], [8, 1], [1, 8]).atomic_max([1, 0], (i[None, :] - 4).to(tl.float16))
        tl.atomic_cas(x + 16 + i, tl.full((8,), -4, tl.float16), tl.full((8,), 9, tl.float16))
    """
    launch(body, grid=(2,), x=x)
    assert_array_equal(x, [[1, -1, 4, -3, 6, -5, 8, -7], [1, -2, 3, -1, 5, 1, 7, 3], [1, -2, 3, 9, 5, -6, 7, -8]])
