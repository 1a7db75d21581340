"""`tl.extra`: libdevice, and the vendors' modules."""
