"""From a kernel and its described arguments to an executable, by way of the cache on disk."""
