"""What kernels may ask about the target. It is no GPU, so they take their portable paths."""

from typing import NamedTuple


class Target(NamedTuple):
    backend: str = "mtia"
    arch: str = "mtia-2i"
    warp_size: int = 32


def current_target() -> Target:
    return Target()


def is_cuda() -> bool:
    return False


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    return False


def is_hip() -> bool:
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip_gfx1250 = is_hip
