import numpy as np
import pytest

from mtiac import ops


def awkward(shape, dtype):
    """Many ties, and the values at the ends of the type's range."""
    rng = np.random.default_rng(0)
    if np.issubdtype(dtype, np.integer):
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max, 2**31, 2**31 - 1, -(2**32)]
    else:
        ends = [np.nan, -np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max]
    return rng.choice(np.array([*range(-20, 20), *ends], dtype), shape)


def order(x, axis, largest):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)  # NaNs are equal, and last
    return np.argsort(-ranks if largest else ranks, axis, kind="stable")


@pytest.mark.parametrize(
    ("shape", "axis", "k", "largest", "dtype"),
    [
        ((37, 50), 1, 5, True, np.float32),
        ((2, 9, 3), 1, 9, False, np.float16),
        ((8195,), 0, 6, True, np.float32),  # its last chunk has fewer than k
        ((2, 300), 1, 40, True, np.float32),
        ((2, 300), 1, 300, False, np.int64),
        ((300,), 0, 1, True, np.int64),
        ((20, 3), 0, 20, True, np.float64),
    ],
)
def test_the_first_of_a_stable_order(shape, axis, k, largest, dtype):
    x = awkward(shape, dtype)
    values, indices = (
        ops.sort(x, axis, descending=largest) if k == shape[axis] else ops.topk(x, k, axis, largest=largest)
    )
    np.testing.assert_array_equal(indices, order(x, axis, largest).take(range(k), axis))
    np.testing.assert_array_equal(values, np.take_along_axis(x, indices, axis))


def test_one_long_row_is_shared_by_all_pes():
    x = np.random.default_rng(0).standard_normal(32768, np.float32)
    with ops.reports() as reports:
        assert ops.topk(x, 1)[1] == x.argmax()
    assert min(reports[0].pe_cycles) > max(reports[0].pe_cycles) * 0.9
