"""Every jit function of TorchInductor's `triton_helpers` compiles to an ELF."""

import subprocess
import sys

import numpy as np
import pytest

import mtiac

pytest.importorskip("triton", reason="it compiles real Triton's objects")
helpers = pytest.importorskip("torch._inductor.runtime.triton_helpers", reason="it compiles PyTorch's kernels")

CALLS = """promote_to_tensor(n); fp8e4m3fn_to_float32(i.to(tl.uint8)); div_floor_integer(i, n); remainder_integer(i, n)
pow_integer(i, i); is_floating(1.0); _prod_accumulate(x, x); prod(x, 0); minimum(x, x); maximum(i, n); min2(x, 0)
max2(x, 0); minimum_with_index(x, i, x, i); maximum_with_index(x, i, x, i); min_with_index(x, i, 0); exp(x, False)
max_with_index(x, i, 0); online_softmax_reduce(x, x, 0, True); online_softmax_combine(x, x, x, False); any(x > 0, 0)
online_softmax_combine_with_sum(x, x, x, x, True); welford_reduce(x, x, x, x, n == 0); welford(x, x, x, 0); frexp(x)
welford_combine(x, x, x, x, x, x); device_assert_then(n > 0, "empty", x); rand_eager_kernel(n, n, i, 4); rand4x(n, i, 8)
_random_4x_to_block(x, x, x, x); randn4x(n, i, 8); randint64(n, i, n, n + 9); _any_combine(i, i); x_grid_barrier(words)
bucketize_binary_search(x, p, n, n, 1, 0, tl.int32, False, None, None, None); unpack_flag(packed, tl.uint32)
pack_value_flag(x, i, tl.uint32, tl.uint64); unpack_value(packed, tl.float32, tl.uint32); select_one(x, i == 2, 0)
exclusive_scan_decoupled_lookback(scratch, tl.sum(x), n, helpers.maximum, tl.uint32, tl.uint64); inline_asm_pack(x, 32)
exclusive_scan_decoupled_lookback_64(scratch, tl.sum(x).to(tl.float64), n, helpers.maximum); inline_asm_unpack(x, n, 8)
_compare_and_swap_with_index(x, i, None, False, 0, 3, True, False); sort_with_index(x, i, n, stable=True)
_bitonic_merge_with_index(x, i, n, 2, True, 3, False, True); if_mask(None, x); constexpr_next_power_of_2(5)"""
CALLS = CALLS.replace("\n", "; ").split("; ")

KERNEL = """
from torch._inductor.runtime import triton_helpers as helpers

@jit
def keep(result, out):
    # Stored, so that the code which computes it is not dead.
    if isinstance(result, tl.tuple):
        for k in tl.static_range(len(result)):
            keep(result[k], out + 8 * k)
    elif isinstance(result, tl.tensor):
        tl.store(out + tl.arange(0, result.numel), tl.ravel(result[None]))

@jit
def kernel(p, words, scratch, n, out):
    i = tl.arange(0, 8)
    x, packed = tl.load(p + i), tl.load(scratch + i)
    keep(helpers.{call}, out)
"""


@pytest.mark.parametrize("call", CALLS)
def test_helper(kernels, call):
    kernel = kernels.load_with_triton(KERNEL.format(call=call)).kernel
    arrays = [np.zeros(8, each) for each in ("float32", "uint32", "uint64")]
    assert mtiac.jit(kernel).warmup(*arrays, 5, np.zeros(32), grid=(1,), debug=True).elf.startswith(b"\x7fELF")


def test_no_helper_is_left_out():
    names = {name for name, each in vars(helpers).items() if hasattr(each, "arg_names")}
    assert names and names <= {call.partition("(")[0] for call in CALLS}


@pytest.mark.slow
def test_they_also_compile_as_our_objects():
    """Under `mtiac run`, `triton` is ours."""
    command = [
        sys.executable,
        "-m",
        "mtiac",
        "run",
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        f"{__file__}::test_helper",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert f"{len(CALLS)} passed" in result.stdout, result.stdout + result.stderr
