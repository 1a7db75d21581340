"""The one device that scripts find when they ask Triton's driver."""

from collections.abc import Callable
from typing import Any

from mtiac.language.target_info import TARGET, GPUTarget
from mtiac.runtime.bench import do_bench
from mtiac.runtime.compiled import current_target
from mtiac.runtime.settings import active_settings

# The chip has no register file to share out. This lets a script's occupancy sums come out above zero.
REGISTERS = 65536


class Driver:
    @property
    def utils(self) -> "Driver":
        return self

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_target(self) -> GPUTarget:
        return current_target()

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: Any) -> None:
        """There is only one."""

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return active_settings().capability()

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0) if active_settings().as_cuda else torch.device("cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda if active_settings().as_cuda else torch.cpu

    def get_benchmarker(self) -> Callable[..., Any]:
        return do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        """Benchmarks pass this to `clear_cache`."""

    def clear_cache(self, cache: None) -> None:
        """No launch leaves anything cached for the next."""

    def get_device_properties(self, device: Any = None) -> dict[str, int]:
        machine = active_settings().machine()
        kilohertz = round(machine.chip.clock_ghz * 1e6)
        return {
            "multiprocessor_count": machine.chip.pes,
            "max_shared_mem": machine.local.bytes,
            "max_num_regs": REGISTERS,
            "warpSize": TARGET.warp_size,
            "sm_clock_rate": kilohertz,
            # Scripts take bandwidth to be two transfers of this many bits in each cycle.
            "mem_clock_rate": kilohertz,
            "mem_bus_width": round(machine.dram.bytes_per_cycle * 8 / 2),
        }


class CublasLt:
    """The product that scripts compare their kernels with. Like PyTorch's, it runs on the host and takes no cycles."""

    def __init__(self, workspace: Any) -> None:
        pass

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        out.copy_(a.float() @ b.float().T)

    def gemm(self, a: Any, b: Any, c: Any, out: Any, alpha: float, beta: float) -> None:
        out.copy_(alpha * (a.float() @ b.float().T) + beta * c.float())


def set_allocator(allocator: Callable[..., Any] | None) -> None:
    """Accepted for scripts written for a GPU. Descriptors made in a kernel need no global memory here."""


def max_shared_mem(device: Any = None) -> int:
    return active_settings().machine().local.bytes
