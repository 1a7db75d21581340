"""Locks that a forked child can take."""

import os
import threading


def fork_safe_lock() -> "threading.RLock":
    """A fork waits for it, so the child finds neither the lock held nor what it guards half changed."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
