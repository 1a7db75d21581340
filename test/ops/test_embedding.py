import numpy as np
import pytest

import mtiac
from mtiac import ops


def pool(rows, offsets, function):
    bags = np.split(rows.astype(float), offsets[1:])
    return np.stack([function(bag, axis=0) if len(bag) else np.zeros(rows.shape[1]) for bag in bags])


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_empty_short_and_long_bags(normal, close, mode):
    table, offsets = normal(50, 37) - 3, np.array([0, 0, 1, 4, 4, 190, 200])
    indices = np.random.default_rng(0).integers(0, 50, 200)
    close(ops.embedding_bag(table, indices, offsets, mode=mode), pool(table[indices], offsets, getattr(np, mode)))


@pytest.mark.parametrize("width", [1, 24, 9000])
def test_weights_and_strided_arrays(normal, close, width):
    table, weights = normal(width, 9, dtype=np.float32).T, normal(14)[::2]
    indices, offsets = np.arange(14, dtype=np.int32)[::-2] % 9, np.array([0, 9, 3, 9], np.int32)[::2]
    found = ops.embedding_bag(table, indices, offsets, weights=weights, check=True)
    close(found, pool(table[indices] * weights[:, None], offsets, np.sum))


def test_no_indices_and_no_bags(normal):
    nothing = np.zeros(0, np.int64)
    assert ops.embedding_bag(normal(0, 4), nothing, np.zeros(2, np.int64)).tolist() == [[0] * 4] * 2
    assert ops.embedding_bag(normal(3, 4), nothing, nothing).shape == (0, 4)


@pytest.mark.parametrize("index", [-1, 5, 2**40])
def test_an_index_outside_the_table_stops_the_launch(normal, index):
    table, out = normal(9, 8)[2:7], np.full((1, 8), 7, np.float16)
    with pytest.raises(mtiac.SimulationError, match="`indices` names a row"):
        ops.embedding_bag(table, np.array([0, index]), np.array([0]), out=out)
    assert (out == 7).all()
