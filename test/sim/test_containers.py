"""The engine's containers, against Python's."""

from collections import Counter

import numpy as np
import parts
from hypothesis import given, settings
from hypothesis import strategies as st

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
PLACES = st.integers(0, 40_000) | st.integers(0, 40).map(lambda each: each * 1024)


@quick
@given(st.lists(st.integers(-20, 20) | st.integers(-(2**63), 2**63 - 1), min_size=20, max_size=300))
def test_a_table_holds_what_was_added_and_not_removed(native, keys):
    assert native(parts.toggled, keys) == sorted(key for key, count in Counter(keys).items() if count % 2)


@quick
@given(st.lists(st.tuples(PLACES, PLACES.map(lambda each: each or 1), st.integers(0, 5)), max_size=8), PLACES, PLACES)
def test_shadows_and_bits_agree_with_an_array(native, strokes, first, size):
    array = np.zeros(82_000, int)
    for start, length, number in strokes:
        array[start : start + length] = number
    part = array[first : first + size]
    assert native(parts.painted, strokes, first, size) == (part.tolist(), (array % 2).sum(), (part % 2).any())


SMALL = st.integers(0, 12) | st.integers(0, 12).map(lambda each: each * 4096)


@settings(quick, max_examples=300)
@given(st.lists(st.tuples(SMALL, SMALL, st.integers(0, 1)), max_size=12), SMALL, SMALL.filter(bool))
def test_spans_and_edges_agree_with_an_array(native, strokes, first, size):
    array = np.zeros(100_000, int)
    for start, length, number in strokes:
        array[start : start + length] = number
    part = array[first : first + size]
    edges = first + np.flatnonzero(np.diff(part, prepend=0, append=0))
    assert native(parts.spanned, strokes, first, size) == (edges.tolist(), part.any(), part.all())
