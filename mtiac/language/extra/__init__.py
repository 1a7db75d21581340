"""`tl.extra`: libdevice, and the vendors' modules."""

from mtiac.language.extra import cuda, hip, libdevice

__all__ = ["cuda", "hip", "libdevice"]
