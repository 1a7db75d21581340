"""What kernels and scripts may ask about the target. It is no GPU, so they take their portable paths."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GPUTarget:
    backend: str
    arch: int | str
    warp_size: int


TARGET = GPUTarget("mtia", "mtia-2i", warp_size=32)  # the chip has no warps, but scripts divide by this


def host_target(cuda_capability: str | None) -> GPUTarget:
    """What host code is told, which may be that this is CUDA. Kernels never are: they would ask for PTX."""
    return GPUTarget("cuda", int(cuda_capability.replace(".", "")), TARGET.warp_size) if cuda_capability else TARGET


def current_target() -> GPUTarget:
    return TARGET


def is_cuda() -> bool:
    return False


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    return False


def is_hip() -> bool:
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip_gfx1250 = is_hip
