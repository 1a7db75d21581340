"""Each folder here holds files as one release wrote them. Never make them again: add a folder."""

import numpy as np
import pytest


@pytest.fixture(scope="session")
def new_arguments():
    """Gives fresh arguments for the kernel in `kernel.py`, whose grid is (3,)."""

    def make():
        left, right = (np.random.default_rng(0).integers(-2, 3, (rows, 32)).astype(np.float16) for rows in (70, 32))
        return left, right, np.zeros((70, 32), np.float32), np.zeros(1, np.int32), 70, 0.25

    return make
