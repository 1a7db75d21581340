"""What the cases share: rooflines, inputs, the check of a result, and the choice of one configuration."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

# Whole-chip limits per cycle, of the default machine.
FP16_MACS = 64 * 1024
INT8_MACS = 128 * 1024
SRAM_BYTES = 2000

bf16, f16, f32, i32 = torch.bfloat16, torch.float16, torch.float32, torch.int32


@dataclass
class Work:
    """The compulsory work of a case's scored launch."""

    kernel: str
    nbytes: float  # each input that the launch needs, read once, and each of its outputs, written once
    macs: float = 0  # of matrix products, without padding or the masked half of a causal square
    macs_per_cycle: int = FP16_MACS

    def roofline(self) -> float:
        """Cycles that no schedule can beat: the busier of the DPEs and the SRAM."""
        return max(self.macs / self.macs_per_cycle, self.nbytes / SRAM_BYTES)


def nbytes(*tensors: Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def normal(*shape: int, dtype: torch.dtype = bf16, scale: float = 1.0) -> Tensor:
    return (torch.randn(shape) * scale).to(dtype)


def blank(*shape: int, dtype: torch.dtype = bf16) -> Tensor:
    """An output full of NaN, so that an element which the kernel leaves out fails the check."""
    return torch.full(shape, torch.nan, dtype=dtype)


def check(name: str, got: Tensor, want: Tensor, tolerance: float, *, floor: float | None = None) -> None:
    """Require |got - want| <= tolerance * (|want| + floor) everywhere. The floor is `want`'s RMS unless given."""
    if got.shape != want.shape:
        raise AssertionError(f"{name} is wrong: its shape is {tuple(got.shape)}, not {tuple(want.shape)}")
    got, want = got.detach().float(), want.detach().float()
    floor = want.square().mean().sqrt().item() if floor is None else floor
    error = torch.where(got == want, 0, (got - want).abs() / (want.abs() + floor)).max().item()
    if not error <= tolerance:  # NaN too
        raise AssertionError(f"{name} is wrong: the error is {error:.2g}, and {tolerance:g} is allowed")
    print(f"{name} is right: the error is {error:.2g}, and {tolerance:g} is allowed")


def pin(kernel: Any, **blocks: int) -> None:
    """Leave an autotuned kernel with the first of its own configurations that has these blocks."""
    while "configs" not in vars(kernel):
        kernel = kernel.fn
    kernel.configs = [next(config for config in kernel.configs if config.kwargs == blocks)]
