"""What programs for a GPU count on. `test_as_cuda.py` runs these under `mtiac run --as-cuda`."""

import copy
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch.utils.checkpoint import checkpoint

from mtiac import MtiacError


@triton.jit
def add_one(x):
    tl.store(x, tl.load(x) + 1)


def bumped(x):
    assert x.is_cuda and x.device == torch.device("cuda:0") and x.get_device() == 0
    with torch.cuda.device(x.device), torch.cuda.device_of(x):
        add_one[(1,)](x)
    return x


@pytest.mark.parametrize("device", ["cuda", "cuda:0", 0, torch.device("cuda")])
def test_every_way_to_ask_for_the_device(device):
    host = torch.zeros(1)
    made = torch.zeros(1, device=device), host.to(device), host.to(device, torch.half), host.to(device=device)
    made += host.cuda(device), host.new_zeros(1, device=device), torch.as_tensor(host.numpy(), device=device)
    made += host.pin_memory().cuda(non_blocking=True), host.to(made[0]), torch.cuda.FloatTensor([0])
    assert [bumped(each).item() for each in made] == [1] * 10 and host.item() == 0


def test_a_tensor_is_copied_just_when_it_would_move():
    array = np.zeros(2, np.float32)
    there = torch.from_numpy(array)[:1].cuda()
    before = there.cpu()
    bumped(there.cuda()), bumped((there * 1).cuda()), bumped(there[:1].to(there.device))
    assert (array[0], before.item(), there.item()) == (0, 0, 2) and before.cpu() is before
    with torch.device("cuda"):
        assert (made := torch.ones(1)).cuda() is made


def test_there_is_one_device_and_it_is_the_chip():
    chip = torch.cuda.get_device_properties("cuda")
    assert torch.cuda.is_available() and torch.accelerator.device_count() == 1 and chip.multi_processor_count == 64
    assert torch.cuda.get_device_capability() == (chip.major, chip.minor) == (9, 0)
    target = triton.runtime.driver.active.get_current_target()
    assert (target.backend, target.arch, tl.target_info.is_cuda()) == ("cuda", 90, False)
    with pytest.raises(RuntimeError, match="only cuda:0"):
        torch.ones(1).to("cuda:1")
    with pytest.raises(MtiacError, match="CUDA graphs"):
        torch.cuda.CUDAGraph()


def test_events_tell_simulated_time():
    x, side, start = torch.zeros(1, device="cuda"), torch.cuda.Stream(), torch.cuda.Event(enable_timing=True)
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side != torch.cuda.default_stream()
        start.record()
        milliseconds = triton.testing.do_bench(lambda: bumped(x))
    torch.cuda.current_stream().wait_stream(side)
    assert start.elapsed_time(side.record_event()) == milliseconds > 0


def test_generators_repeat_from_a_seed_or_a_state():
    own = torch.Generator(device="cuda").manual_seed(7)
    first, twin = torch.rand(3, device="cuda", generator=own), copy.deepcopy(own)
    second = torch.rand(3, device="cuda", generator=own)
    assert not first.equal(second) and second.equal(torch.rand(3, device="cuda", generator=twin))
    assert own.get_state().view(torch.int64).tolist() == [7, 8] and isinstance(own, torch.Generator)
    torch.cuda.manual_seed(7)
    state, drawn = torch.cuda.get_rng_state(), torch.rand(3, device="cuda")
    torch.cuda.set_rng_state(state)
    assert drawn.equal(torch.rand(3, device="cuda")) and torch.cuda.default_generators[0].initial_seed() == 7


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, gradient):
        return gradient * bumped(torch.ones(1, device=gradient.device, dtype=gradient.dtype))


def test_training():
    model, saved = torch.nn.Linear(1, 1, bias=False).to("cuda"), io.BytesIO()
    with torch.autocast("cuda", torch.bfloat16):
        out = checkpoint(lambda x: Doubled.apply(model(x)), torch.ones(1, 1).cuda(), use_reentrant=False)
    out.backward()
    assert out.dtype == torch.bfloat16 and model.weight.grad.item() == 2
    torch.save(model.weight, saved)
    assert torch.load(io.BytesIO(saved.getvalue()), map_location="cuda") == model.weight
    assert torch.mm(out, out, out_dtype=torch.float32).dtype == torch.float32


def test_an_operator_runs_its_python_for_cuda():
    library = torch.library.Library("written_for_cuda", "DEF")
    library.define("one(Tensor x) -> Tensor")
    library.impl("one", lambda x: bumped(torch.zeros(1, device=x.device)), "CUDA")
    library.impl("one", lambda x: x, "CPU")
    assert torch.ops.written_for_cuda.one(torch.zeros(1).cuda()).item() == 1


def test_a_compiled_function_may_ask_for_cuda():
    def moved(x):
        return (x + torch.ones(1, device="cuda") + torch.ones(1).cuda()).to("cuda")

    assert bumped(torch.compile(moved, backend="eager", fullgraph=True)(torch.ones(1).cuda())).item() == 4


def test_threads_and_children_have_it_too():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: bumped(torch.zeros(1, device="cuda"))).result().item() == 1
    child = "import torch; print(torch.ones(1).cuda().device)"
    assert subprocess.check_output([sys.executable, "-c", child], text=True) == "cuda:0\n"


def test_code_for_any_accelerator_finds_it():
    assert torch.get_device_module() is torch.cuda and torch.get_device_module("cpu") is torch.cpu
    start, end = torch.Event("cuda", enable_timing=True), torch.Event(enable_timing=True)
    with torch.Stream(device="cuda") as stream:
        start.record(), bumped(torch.zeros(1).type("torch.cuda.HalfTensor")), end.record()
        assert torch.cuda.current_stream() is stream
    assert start.elapsed_time(end) > 0 and isinstance(torch.Stream("cpu"), torch.Stream)
    assert issubclass(torch._C.Stream, torch.Stream) and torch.cuda.cudart().cudaProfilerStart() == 0
