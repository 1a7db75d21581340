"""Mocks of the frameworks around the kernels, which answer as they would on an H100.

After `mock()`, the modules that install.py lists are imported as they were published. Every other module of their
packages is a mock: it has the values in ANSWERS, and an `Unknown` for any other name.
"""

import contextlib
import enum
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import triton
import triton.language as tl
from install import SOURCES, WHEELS, file_of

CAPABILITY = (9, 0)
MULTIPROCESSORS = 132

PUBLISHED = {module: SOURCES / wheel / file_of(module) for wheel, (_, modules) in WHEELS.items() for module in modules}
PACKAGES = {module.partition(".")[0] for module in PUBLISHED} | {"einops", "sgl_kernel", "transformers", "unsloth_zoo"}


class Unknown:
    """A name that is imported but must not matter. It refuses to decide a branch, so no path is taken by accident."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> "Unknown":
        if name.startswith("__"):
            raise AttributeError(name)
        return Unknown(f"{self._name}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> "Unknown":
        return Unknown(f"{self._name}()")

    def __or__(self, other: Any) -> Any:  # in annotations
        return Any

    __ror__ = __or__

    def __bool__(self) -> bool:
        raise NotImplementedError(f"hosts.py has no answer for {self._name}")


def always(answer: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer


def unchanged(function: Any) -> Any:
    return function


def dispatcher(kernel: Any, **_: Any) -> Callable[..., Any]:
    """vLLM's decorator for a function that returns the grid and the arguments of a launch."""

    def decorate(plan: Callable[..., Any]) -> Callable[..., None]:
        def launch(*args: Any, **kwargs: Any) -> None:
            grid, arguments = plan(*args, **kwargs)
            kernel[grid](**arguments)

        return launch

    return decorate


no_context = always(contextlib.nullcontext())
platform = SimpleNamespace(
    **dict.fromkeys(["is_cuda", "is_cuda_alike"], always(True)),
    **dict.fromkeys(["is_cpu", "is_rocm", "is_xpu"], always(False)),
    get_device_capability=always(CAPABILITY),
    has_device_capability=lambda wanted: wanted <= 90,
    is_device_capability=lambda wanted: wanted == 90,
    is_device_capability_family=lambda wanted: wanted == 90,
    fp8_dtype=always(torch.float8_e4m3fn),
)
kv_modes = ["NONE", "FP8_PER_TENSOR", "INT8_PER_TOKEN_HEAD", "FP8_PER_TOKEN_HEAD", "INT4_PER_TOKEN_HEAD"]

ANSWERS: dict[str, dict[str, Any]] = {
    "vllm.envs": dict(VLLM_BATCH_INVARIANT=False, VLLM_TUNED_CONFIG_FOLDER=None),
    "vllm.model_executor.layers.fused_moe.utils": dict(
        resolve_moe_use_td=always(False),
        enable_swap_ab=always(False),  # an H100 swaps only for FP8 blocks of under 64 rows, which no case has
    ),
    "vllm.model_executor.layers.quantization.utils.quant_utils": dict(
        FP8_DTYPE=torch.float8_e4m3fn, get_fp8_min_max=always((-448.0, 448.0))
    ),
    "vllm.model_executor.warmup.jit_warmup_triton_helper": dict(triton_kernel_dispatcher_with_warmup=dispatcher),
    "vllm.platforms": dict(current_platform=platform),
    "vllm.triton_utils": dict(HAS_TRITON=True, tl=tl, triton=triton, use_tensor_descriptor=always(False)),
    "vllm.utils.math_utils": dict(next_power_of_2=triton.next_power_of_2),
    "vllm.utils.platform_utils": dict(get_device_name_as_file_name=always("NVIDIA_H100_80GB_HBM3")),
    "vllm.v1.attention.backends.utils": dict(NULL_BLOCK_ID=0),
    "vllm.v1.kv_cache_interface": dict(
        KVQuantMode=enum.IntEnum("KVQuantMode", kv_modes, start=0), is_quantized_kv_cache=always(False)
    ),
    "fla.backends": dict(dispatch=unchanged),
    "fla.utils": dict(
        **dict.fromkeys(["IS_NVIDIA", "IS_NVIDIA_HOPPER", "IS_TF32_SUPPORTED", "IS_BF16X3_SUPPORTED"], True),
        **dict.fromkeys(["IS_AMD", "IS_INTEL", "IS_NPU", "IS_NVIDIA_BLACKWELL", "IS_TMA_SUPPORTED"], False),
        **{f"TRITON_ABOVE_{version}": True for version in ("3_4_0", "3_5_1", "3_6_0", "3_7_1", "3_8_0")},
        IS_GATHER_SUPPORTED=True,
        autotune_cache_kwargs={},
        check_shared_mem=always(True),
        input_guard=unchanged,
    ),
    "flag_gems.runtime": dict(
        # One of its own configurations for the convolution, which is the only tuned kernel that is launched.
        get_tuned_config=always([triton.Config(dict(BLOCK_NI_HO_WO=128, BLOCK_CO=64, BLOCK_CI=32))]),
        get_heuristic_config=always({}),
    ),
    "flag_gems.utils": dict(libentry=always(unchanged)),
    "liger_kernel.utils": dict(infer_device=always("cuda"), is_npu_available=always(False)),
    "conch.platforms": dict(current_platform=SimpleNamespace(is_amd=always(False))),
    "sglang.srt.layers.dp_attention": dict(is_dp_attention_enabled=always(False)),
    "sglang.srt.server_args": dict(get_global_server_args=always(SimpleNamespace(disable_piecewise_cuda_graph=False))),
    "sglang.srt.utils": dict(
        **dict.fromkeys(["is_cpu", "is_hip", "is_npu"], always(False)),
        cdiv=triton.cdiv,
        device_context=no_context,
        is_cuda=always(True),
    ),
    "unsloth.kernels.utils": dict(
        MAX_FUSED_SIZE=65536,
        calculate_settings=lambda width: (triton.next_power_of_2(width), 32),  # 32 warps for rows as wide as ours
        is_cdna=always(False),
        torch_gpu_device=no_context,
        triton_cast=tl.cast,
        triton_tanh=tl.extra.libdevice.tanh,
    ),
    "unsloth_zoo.utils": dict(Version=lambda text: tuple(int(part) for part in text.split(".")[:2])),
}


class Mock(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        path = f"{self.__name__}.{name}"
        return importlib.import_module(path) if path in PUBLISHED or path in ANSWERS else Unknown(path)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name in PUBLISHED:
            return importlib.util.spec_from_file_location(name, PUBLISHED[name])
        if name.partition(".")[0] in PACKAGES:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return Mock(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(ANSWERS.get(module.__name__, {}))


def mock() -> None:
    """Make the kernels' modules importable."""
    if not all(file.exists() for file in PUBLISHED.values()):
        sys.exit("the kernels are missing: run `python benchmarks/production/install.py` first")
    for name in [name for name in os.environ if name.startswith("FLA_")]:  # these would choose other code in fla
        del os.environ[name]
    sys.meta_path.insert(0, Finder())
    torch.cuda.device = no_context
    torch.cuda.get_device_capability = always(CAPABILITY)
