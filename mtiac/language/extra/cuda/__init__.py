"""`tl.extra.cuda`: libdevice, and NVIDIA's intrinsics, which are refused."""

from mtiac.language.builder import refused
from mtiac.language.extra.cuda import libdevice

__all__ = ["libdevice"]

_WHY = "it is an intrinsic of NVIDIA's GPUs"
globaltimer, smid = refused("globaltimer", _WHY), refused("smid", _WHY)
num_threads, num_warps = refused("num_threads", _WHY), refused("num_warps", _WHY)
convert_custom_float8_sm70 = refused("convert_custom_float8_sm70", _WHY)
convert_custom_float8_sm80 = refused("convert_custom_float8_sm80", _WHY)


def gdc_wait() -> None:
    """There is nothing to wait for: a launch starts after the one before it has ended."""


def gdc_launch_dependents() -> None:
    """The next launch starts when this one ends, which is late enough."""
