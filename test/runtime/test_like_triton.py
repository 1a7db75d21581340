"""What Triton's host API takes and gives besides tensors: wrappers, pointers, and aggregates' fields."""

import copy
import ctypes
import enum
import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.language.aggregates import aggregate


@mtiac.jit
def fetch(source, out, at):
    tl.store(out, tl.load(source + at).to(tl.int32))


def fetched(source, at=0):
    out = np.zeros(1, np.int32)
    fetch[(1,)](source, out, at)
    return out.item()


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs PyTorch")


def test_copies_and_views_of_a_reinterpreted_tensor_keep_its_type(torch):
    wrapper = mtiac.reinterpret(torch.full((2, 2), -1, dtype=torch.int8), tl.uint8)
    copies = wrapper.clone(), wrapper.cpu(), wrapper.to("cpu"), wrapper.T.contiguous(), wrapper[1], wrapper.view(4)
    copies += copy.copy(wrapper), copy.deepcopy(wrapper), wrapper.new_empty((2, 2)).copy_(wrapper)
    assert [fetched(each) for each in copies] == [255] * 9
    assert fetched(wrapper.view(torch.int8)) == fetched(mtiac.reinterpret(wrapper, torch.int8)) == -1
    wrapper.dtype = tl.int16
    assert fetched(wrapper) == -1 and wrapper.sum() == -4


def test_a_copy_of_a_reinterpreted_array_keeps_its_type():
    assert fetched(mtiac.reinterpret(np.full(4, -2, np.int8), tl.uint8).copy().reshape(2, 2)) == 254


@dataclass
class Pointer:
    address: int
    dtype: object
    owner: object = None

    def data_ptr(self):
        return self.address


def test_any_object_with_an_address_and_a_type_is_a_pointer(torch):
    tensor, array, words = torch.arange(8, dtype=torch.int16), np.arange(8), (ctypes.c_int32 * 2)(6, 7)
    assert fetched(Pointer(tensor[4:].data_ptr(), torch.int16), -3) == 1
    assert fetched(Pointer(array.ctypes.data + 16, array.dtype, [array]), 5) == 7
    assert fetched(mtiac.reinterpret(Pointer(ctypes.addressof(words), tl.int8, words), tl.int32), 1) == 7
    with pytest.raises(mtiac.SimulationError):
        fetched(Pointer(array.ctypes.data, array.dtype, array), 8)
    with pytest.raises(mtiac.SimulationError):
        fetched(Pointer(4096, tl.int32))


class Mode(enum.Enum):
    FAST = 1


@aggregate
class Box:
    held: tl.constexpr

    @mtiac.constexpr_function
    def doubled(self):
        return self.held.value * 2


@pytest.mark.parametrize("value", [16, 0.5, True, False, "sum", (2, 3), [1], tl.float16, tl.pi32_t, fetch])
def test_a_field_read_on_the_host_is_a_constexpr_that_acts_like_its_value(value):
    field = Box(value).held
    assert isinstance(field, tl.constexpr) and field.value == value and type(field.value) is type(value)
    assert field == value and bool(field) == bool(value) and Box(field).held.value == value


def test_a_field_still_serves_as_the_plain_value():
    rows = Box(4).held
    assert isinstance(rows, int) and (2 * rows + 1).value == 9 and np.zeros(rows).shape == (4,)
    assert json.dumps([rows, Box("a").held]) == '[4, "a"]' and f"{rows} {Box(True).held}" == "4 True"
    assert pickle.loads(pickle.dumps(rows)).value == 4 and isinstance(Box(tl.int8).held, tl.dtype)
    assert Box(None).held is None and Box(Mode.FAST).held is Mode.FAST


def test_kernels_see_the_plain_value_of_a_field(define):
    body = "tl.store(out, box.doubled() + box.held + n.to(tl.int32))\ntl.static_assert(FLAG is True)"
    kernel, out = define(body, "out", "n", "box: tl.constexpr", "FLAG: tl.constexpr"), np.zeros(1, np.int32)
    kernel[(1,)](out, Box(5).held, Box(4), Box(True).held)
    assert out.item() == 17


def test_what_holds_kernels_can_be_copied_after_a_launch(define):
    kernel = define("tl.store(out, N + 1)", "out", "N: tl.constexpr")
    tuned, out = mtiac.autotune([mtiac.Config({"N": 3}), mtiac.Config({"N": 3}, num_warps=8)], [])(kernel), np.zeros(1)
    twin, compiled = copy.deepcopy((tuned, tuned[(1,)](out)))
    twin.fn._unsafe_update_src(kernel.src.replace("+ 1", "+ 2"))
    for each, stored in (twin, 5), (tuned, 4), (compiled, 4):
        each[(1,)](out)
        assert out[0] == stored


def test_an_array_on_a_gpu_is_refused_as_such(define):
    with pytest.raises(mtiac.LaunchError, match="cannot reach a GPU's memory"):
        define("pass", "x")[(1,)](type("DeviceArray", (), {"__cuda_array_interface__": {}})())
