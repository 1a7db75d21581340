"""`tl.extra.hip`: libdevice, and AMD's intrinsics, which are refused."""

from mtiac.language.builder import refused
from mtiac.language.extra.hip import libdevice

__all__ = ["libdevice"]

_WHY = "it is an intrinsic of AMD's GPUs"
memrealtime, smid = refused("memrealtime", _WHY), refused("smid", _WHY)
num_threads, num_warps = refused("num_threads", _WHY), refused("num_warps", _WHY)
