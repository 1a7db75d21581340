"""Arrays and numbers as people pass them."""

from collections import namedtuple

import ml_dtypes
import numpy as np
import pytest

import mtiac
import mtiac.language as tl


@mtiac.jit
def copy(source, target, n, source_stride=1, target_stride=1, BLOCK: tl.constexpr = 64):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i * target_stride, tl.load(source + i * source_stride, mask=i < n), mask=i < n)


@mtiac.jit
def put(out, value):
    tl.store(out, value)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs PyTorch")


@pytest.mark.parametrize(
    "dtype",
    [
        *(np.bool_, np.int8, np.uint16, np.int32, np.uint64, np.float16, np.float32, np.float64),
        *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
    ],
)
def test_element_types(dtype):
    source, target = (np.arange(100) % 7).astype(dtype), np.zeros(100, dtype)
    copy[(2,)](source, target, 100)
    assert target.tobytes() == source.tobytes()


@pytest.mark.parametrize("name", ["bool", "int64", "float16", "bfloat16", "float8_e4m3fn"])
def test_torch_element_types(torch, name):
    source = (torch.arange(100) % 7).to(getattr(torch, name))
    target = torch.zeros_like(source)
    copy[(2,)](source, target, 100)
    assert target.float().tolist() == source.float().tolist()


@pytest.mark.parametrize(("source_step", "target_step"), [(3, 1), (-1, 2), (2, -3)])
def test_strided_and_reversed_views(source_step, target_step):
    source, whole = np.arange(300, dtype=np.float32)[::source_step][:90], np.full(300, -1, np.float32)
    expected = whole.copy()
    expected[::target_step][:90] = source
    copy[(2,)](source, whole[::target_step][:90], 90, source_step, target_step)
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "source", [np.broadcast_to(4.0, 50), np.broadcast_arrays(4.0, np.zeros(50))[0]], ids=["to", "arrays"]
)
def test_a_broadcast_read_only_input(source):
    target = np.zeros(50, np.float32)
    copy[(1,)](source, target, 50, 0)
    assert target.tolist() == [4] * 50


def test_a_torch_view_that_needs_gradients(torch):
    source, target = torch.randn(40, 3, requires_grad=True), torch.zeros(40)
    copy[(1,)](source[:, 1], target, 40, 3)
    assert torch.equal(target, source[:, 1])


@pytest.mark.parametrize("programs", [0, 1])
def test_empty_arrays(programs):
    empty = np.empty(0, np.float32)
    run = copy[(programs,)](empty, empty, 0)
    assert run.report.bytes == {"sram": 0, "dram": 0}


def test_a_program_sees_its_stores_through_another_argument():
    @mtiac.jit
    def relay(before, after, steps):
        i = tl.arange(0, 32)
        for step in range(steps):
            tl.store(after + step * 32 + i, tl.load(before + step * 32 + i) + 1)

    rows = np.zeros((9, 32), np.float32)
    relay[(1,)](rows[:-1], rows[1:], 8)
    np.testing.assert_array_equal(rows, np.arange(9)[:, None] + np.zeros(32))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        *((-5, np.int64), (1, np.int64), (2**31, np.int64), (-(2**63), np.int64), (2**64 - 1, np.uint64)),
        *((True, np.bool_), (-0.375, np.float32), (np.int16(-7), np.int64), (np.float32(2.5), np.float32)),
    ],
)
def test_scalars(value, dtype):
    out = np.zeros((), dtype)
    put[(1,)](out, value)
    assert out == value


def test_annotations_set_the_type_of_a_scalar():
    @mtiac.jit
    def wide(out, count: tl.int64, scale: tl.float64):
        tl.store(out, (count << 40) * scale)

    out = np.zeros(1)
    wide[(1,)](out, 3, 0.1)
    assert out[0] == (3 << 40) * 0.1
    with pytest.raises(mtiac.LaunchError, match=r"`count` is of type float"):
        wide[(1,)](out, 3.5, 0.1)
    with pytest.raises(mtiac.LaunchError, match=r"`count` is \d+, which does not fit"):
        wide[(1,)](out, 2**63, 0.1)


def test_none_and_tuples():
    @mtiac.jit
    def affine(out, pair, bias):
        value = tl.load(pair.x) * pair.scale
        if bias is not None:
            value += tl.load(bias)
        tl.store(out, value)

    pair, out = namedtuple("Pair", "x scale")(np.float32([3]), 5), np.zeros(1, np.float32)
    affine[(1,)](out, pair, None)
    assert out[0] == 15
    affine[(1,)](out, pair, np.float32([2]))
    assert out[0] == 17


def test_reinterpret():
    out = np.zeros(1, np.uint32)
    put[(1,)](mtiac.reinterpret(out, tl.float32), 1.0)
    assert out[0] == 0x3F800000


def test_a_host_descriptor():
    @mtiac.jit
    def corner(source, target):
        target.store([0, 0], source.load([8, 16]))

    source, target = np.arange(12 * 32, dtype=np.float32).reshape(12, 32), np.ones((8, 16), np.float32)
    corner[(1,)](*(mtiac.TensorDescriptor.from_tensor(each, [8, 16]) for each in (source, target)))
    np.testing.assert_array_equal(target, np.vstack([source[8:, 16:], np.zeros((4, 16))]))


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ([1.0, 2.0], "is a list"),
        ({}, "is a dict"),
        (bytearray(4), "np.frombuffer"),
        (np.float32, "such as tl.float32"),
        (np.timedelta64(5, "ns"), "is a timedelta64"),
        (mtiac.reinterpret([1], tl.float32), "reinterprets a list"),
        (mtiac.reinterpret(np.zeros(4), "junk"), "type junk"),
        (mtiac.reinterpret(np.zeros(17, np.uint8)[1:], tl.float32), "not aligned"),
        (2**64, "does not fit in 64 bits"),
        (np.zeros(4, ">f4"), "foreign byte order"),
        (np.zeros(4, np.complex64), "complex64"),
        (np.zeros(4, object), "object"),
        (np.zeros(17, np.uint8)[1:].view(np.float32), "not aligned"),
        (np.zeros(4, [("x", "f4"), ("tag", "u1")])["x"], "not aligned"),
    ],
)
def test_unusable_arguments_are_refused_by_name(source, problem):
    with pytest.raises(mtiac.LaunchError, match=f"argument `source` .*{problem}"):
        copy[(1,)](source, np.zeros(4, np.float32), 4)


def test_unusable_tensors_are_refused_by_name(torch):
    for source, problem in [
        (torch.zeros(4, device="meta"), "CPU tensors"),
        (torch.ones(4).to_sparse(), "not a dense"),
        (torch.nn.UninitializedParameter(), "lazy parameter"),
    ]:
        with pytest.raises(mtiac.LaunchError, match=f"argument `source` .*{problem}"):
            copy[(1,)](source, torch.zeros(4), 4)


def test_a_store_to_a_read_only_array_is_refused_by_name():
    target = np.zeros(4, np.float32)
    target.flags.writeable = False
    with pytest.raises(mtiac.MtiacError, match=r"target.*read-only|read-only.*target"):
        copy[(1,)](np.ones(4, np.float32), target, 4)
    assert not target.any()
