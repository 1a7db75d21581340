"""The chip, as Triton's host API describes a target."""

from dataclasses import dataclass

WARP_SIZE = 32  # the chip has no warps, but scripts divide by this


@dataclass(frozen=True)
class GPUTarget:
    backend: str
    arch: int | str
    warp_size: int


TARGET = GPUTarget("mtia", "mtia-2i", WARP_SIZE)
