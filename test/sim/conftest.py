import sys
from pathlib import Path

import pytest

from mtiac.sim.native import library
from mtiac.sim.native.bridge import Heap

sys.path.insert(0, str(Path(__file__).parent))  # for `tiny` and `parts`


@pytest.fixture(scope="session")
def native():
    """`native(entry, *arguments)` calls an entry of `parts`."""
    import parts

    loaded = library.load(library.build([parts]))

    def call(*arguments):
        with Heap(loaded) as heap:
            return heap.call(*arguments)

    return call
