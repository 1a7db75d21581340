"""Runs the library on a 2 x 2 chip, which simulates faster and gives every PE several turns."""

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def small_chip(use_settings):
    use_settings("[chip]\nrows = 2\ncolumns = 2\n")


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape, dtype=np.float16: rng.standard_normal(shape).astype(dtype)


@pytest.fixture(scope="session")
def close():
    """Compares with an exact answer, to a few roundings of the result's type."""

    def check(found, wanted, tolerance=None):
        tolerance = tolerance or {"float16": 2e-3, "bfloat16": 2e-2, "float32": 1e-5}[found.dtype.name]
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found.astype(float), wanted, rtol=tolerance, atol=tolerance)

    return check
