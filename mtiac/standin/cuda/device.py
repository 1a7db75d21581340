"""What `torch.cuda` and `torch.accelerator` tell of the one device."""

import inspect
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import ContextDecorator
from functools import wraps
from types import SimpleNamespace
from typing import Any

import torch

from mtiac.runtime.settings import active_settings
from mtiac.standin.driver import Driver

DEVICE = torch.device("cuda", 0)
NAME = "MTIA-2i (simulated)"
CUDA_VERSION = "12.8"


def is_cuda(device: Any) -> bool:
    """Whether it names the CUDA device, as a number alone does. One that does not exist is refused."""
    if isinstance(device, bool) or not isinstance(device, int | str | torch.device):
        return False
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"invalid device ordinal: --as-cuda gives only cuda:0, and not {device}")
    return bool(device.type == "cuda")


def get_device_properties(device: Any = None) -> SimpleNamespace:
    is_cuda(device)
    settings, told = active_settings(), Driver().get_device_properties()
    (major, minor), machine = settings.capability(), settings.machine()
    shared = ("shared_memory_per_block", "shared_memory_per_block_optin", "shared_memory_per_multiprocessor")
    return SimpleNamespace(
        name=NAME,
        gcnArchName=NAME,
        uuid=uuid.UUID(int=0),
        major=major,
        minor=minor,
        multi_processor_count=machine.chip.pes,
        total_memory=machine.dram.bytes,
        L2_cache_size=machine.sram.bytes,
        **dict.fromkeys(shared, machine.local.bytes),
        regs_per_multiprocessor=told["max_num_regs"],
        warp_size=told["warpSize"],
        clock_rate=told["sm_clock_rate"],
        memory_clock_rate=told["mem_clock_rate"],
        memory_bus_width=told["mem_bus_width"],
        max_threads_per_block=1024,
        max_threads_per_multi_processor=2048,
        **dict.fromkeys(("is_integrated", "is_multi_gpu_board", "pci_bus_id", "pci_device_id", "pci_domain_id"), 0),
    )


class Block(ContextDecorator):
    """For `with`, where CUDA would have something to put back."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: Any) -> None:
        pass


class DeviceGuard(Block):
    idx = 0

    def __init__(self, device: Any) -> None:
        set_device(device)


def set_device(device: Any) -> None:
    if not (isinstance(device, int) and device < 0):
        is_cuda(device)


def always(answer: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer


def answer(*modules: Any, **answers: Any) -> None:
    """Put each in `torch.cuda` and those of its relatives that have the name, unless the modules are given."""
    relatives = torch.cuda.memory, torch.cuda.random, torch.cuda.streams, torch.cuda.graphs
    for name, value in answers.items():
        if not modules:
            vars(torch.cuda)[name] = own = _distinct(value)
            for module in relatives:
                vars(module).update({name: own} if hasattr(module, name) else {})
        accelerators = [each for each in (torch.accelerator, torch.accelerator.memory) if hasattr(each, name)]
        for module in modules or accelerators:
            setattr(module, name, _distinct(value))


def _distinct(value: Any) -> Any:
    """Dynamo knows PyTorch's functions by their identity, so no two may be one."""
    return (lambda *args, **kwargs: value(*args, **kwargs)) if inspect.isroutine(value) else value


def _free_and_total(device: Any = None) -> tuple[int, int]:
    return (total := get_device_properties(device).total_memory), total


def install() -> None:
    torch.version.cuda = CUDA_VERSION
    in_use = [f"{peak}memory_{kind}" for peak in ("", "max_") for kind in ("allocated", "reserved")]
    nothing_to_do = (
        *("init", "_lazy_init", "synchronize", "empty_cache", "ipc_collect", "set_sync_debug_mode", "_sleep"),
        *("reset_peak_memory_stats", "reset_accumulated_memory_stats", "reset_max_memory_allocated"),
        "set_per_process_memory_fraction",
    )
    answer(
        **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported", "is_tf32_supported"), always(True)),
        **dict.fromkeys(("current_device", "get_sync_debug_mode", "utilization", *in_use), always(0)),
        **dict.fromkeys(("_exchange_device", "_maybe_exchange_device"), always(0)),
        **dict.fromkeys(nothing_to_do, always(None)),
        **dict.fromkeys(("device", "_DeviceGuard"), DeviceGuard),
        device_of=Block,
        device_count=always(1),
        can_device_access_peer=always(False),
        cudart=always(SimpleNamespace(cudaProfilerStart=always(0), cudaProfilerStop=always(0))),
        memory_snapshot=lambda *args, **kwargs: [],
        set_device=set_device,
        get_device_properties=get_device_properties,
        get_device_name=lambda device=None: get_device_properties(device).name,
        get_arch_list=lambda: ["sm_{}{}".format(*active_settings().capability())],
        mem_get_info=_free_and_total,
        memory_stats=lambda device=None: defaultdict(int),
        memory_summary=always("--as-cuda does not count memory"),
    )
    torch.cuda.get_device_capability = lambda device=None: active_settings().capability()
    answer(
        torch.accelerator,
        current_accelerator=always(torch.device("cuda")),
        **dict.fromkeys(("current_device_index", "current_device_idx"), always(0)),
        **dict.fromkeys(("set_device_index", "set_device_idx"), set_device),
        device_index=DeviceGuard,
        get_memory_info=_free_and_total,
    )
    module_of = torch.get_device_module
    torch.get_device_module = wraps(module_of)(lambda device=None: module_of(device or DEVICE))
    marks = dict.fromkeys(("range_push", "range_pop", "range_start", "range_end", "mark"), always(0))
    answer(torch.cuda.nvtx, **marks)
    vars(torch.cuda.profiler).update(start=always(None), stop=always(None))
