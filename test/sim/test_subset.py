"""The engine's compiler and its cache, apart from the chip."""

import os
import signal
import textwrap
import time

import pytest
import subset_samples as samples
from hypothesis import given, settings
from hypothesis import strategies as st

from mtiac.sim.native import library
from mtiac.sim.native.bridge import Heap, Interface
from mtiac.sim.native.compiler.module import compile_modules
from mtiac.target.errors import CompileError


@pytest.fixture(scope="module")
def loaded():
    return library.load(library.build([samples]))


@pytest.fixture
def heap(loaded):
    with Heap(loaded) as heap:
        yield heap


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(*[st.integers(-9, 60) | st.integers(-(10**6), 10**6)] * 2)
def test_native_code_agrees_with_python(loaded, a, b):
    with Heap(loaded) as heap:
        for function in (samples.arithmetic, samples.floats, samples.loops, samples.records):
            assert heap.call(function, a, b) == function.__wrapped__(a, b)


def test_integers_wrap(heap):
    assert heap.call(samples.arithmetic, -(2**63), -1)[:5] == [2**63 - 1, 1 - 2**63, -(2**63), -(2**63), 0]


def test_exceptions_cross_in_both_directions(heap):
    assert heap.call(samples.attempt, lambda area: area, 2) is None
    assert str(heap.call(samples.attempt, lambda area: area, 3)) == "162 is too much for a side of 3"
    with pytest.raises(ZeroDivisionError):
        heap.call(samples.attempt, lambda area: 1 // area, 0)


@pytest.mark.parametrize(("how", "most"), list(enumerate([3, 4, 4, 4, 3, 4, 1])))
def test_every_access_is_checked(heap, how, most):
    heap.call(samples.reach, bytearray(4), how, most)
    for at in (most + 1, 2**63 - 1, *[-1] * (how != 5), *[most - 1] * (how == 3)):
        with pytest.raises(IndexError, match="in reach"):
            heap.call(samples.reach, bytearray(4), how, at)


def test_garbage_goes_and_the_rest_stays(heap):
    root, total = heap.call(samples.churn, 100_000)
    assert (total, root.next.side, root.next.twice) == (100 * 199, 199, 2 * 199**2)
    assert heap.used_bytes < 2 * 2**20


def test_a_record_outlives_its_heap_harmlessly(loaded):
    with Heap(loaded) as heap:
        root, _ = heap.call(samples.churn, 1)
    with pytest.raises(ValueError, match="closed"):
        root.area()


def test_a_signal_stops_native_code(heap):
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            heap.call(samples.spin)
    finally:
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("table = {n: 1}", "the subset has no Dict"),
        ("n = 1.5", "this is a float, where a int is needed"),
        ("items = []", "an empty list needs an annotation"),
        ("n = unknown", "`unknown` is not defined"),
        ("n = n.real", "has no field `real`"),
        ("n = n or 1", "only booleans"),
        ("n = sum([n])", "cannot call `sum`"),
        ("n = wrong(n, n)", "needs 1 arguments, and has 2"),
        ("n = wrong(n=n)", "no keyword arguments"),
        ("a, b = n, n, n", "unpacks 3 values into 2"),
        ("n = n**n", "no Pow"),
        ("return", "this is a none"),
    ],
)
def test_what_is_outside_the_subset_is_shown_at_its_line(load_source, line, message):
    text = f"""\
    from mtiac.sim.native.language import entry

    @entry
    def wrong(n: int) -> int:
        {line}
        return n
    """
    with pytest.raises(CompileError) as caught:
        compile_modules([load_source(textwrap.dedent(text))])
    assert message in caught.value.message and caught.value.positions[0].line == 5


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Asks the cache for what a source file says. Gives that, and whether it had to be built."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = tmp_path / "rule.py"

    def ask(text=None, imported_at=None):
        if text:
            source.write_text(text)
        builds = []

        def build():
            builds.append(source.read_bytes())
            return Interface({}, [], {}), builds[0]

        return library.cached([source], imported_at or time.time() + 1, build)[1], bool(builds)

    return ask


def test_an_edit_or_another_processor_means_another_build(fetch, monkeypatch):
    monkeypatch.setenv("MTIAC_CACHE", "off")
    assert [fetch("a"), fetch(), fetch("b"), fetch("a")] == [(b"a", True), (b"a", False), (b"b", True), (b"a", False)]
    monkeypatch.setattr(library, "_processor", lambda: ("x", "y", "z"))
    assert fetch() == (b"a", True)


def test_a_process_older_than_an_edit_stores_nothing(fetch):
    assert [fetch("a", imported_at=1)[1], fetch()[1]] == [True, True]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-9] + b"\0" * 9])
def test_a_damaged_entry_costs_one_build(fetch, damage):
    fetch("a")
    (entry,) = library.folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [fetch(), fetch()] == [(b"a", True), (b"a", False)]


def test_a_cache_that_cannot_be_written_costs_a_build_each_time(fetch):
    library.folder().write_text("a file is in the way")
    assert [fetch("a"), fetch()] == [(b"a", True)] * 2


def test_only_the_latest_entries_are_kept(fetch):
    for number in range(library.MOST_KEPT + 3):
        fetch(str(number))
    assert len(os.listdir(library.folder())) == library.MOST_KEPT
