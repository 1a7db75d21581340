"""Which global accesses may be swapped."""

import itertools

import pytest

from mtiac.dialects import mtia
from mtiac.ir.query import walk
from mtiac.passes.analysis.aliases import ANYWHERE, conflict, is_fence, reads_constant_memory, written_groups

ACCESSES = {
    "load": '"mtia.load"(%at, %live, %at) {{{}}} : (i64, i1, i64) -> i64',
    "store": '"mtia.store"(%at, %at, %live) {{{}}} : (i64, i64, i1) -> ()',
    "atomic_cas": '"mtia.atomic_cas"(%at, %at, %at) {{{}}} : (i64, i64, i64) -> i64',
}


@pytest.fixture
def accesses(parse):
    """Makes a function from pairs of a kind of access and its attributes, and gives it and the accesses."""

    def run(*wanted):
        lines = [ACCESSES[kind].format(attributes) for kind, attributes in wanted]
        function = parse("\n".join(["func.func @f(%at: i64, %live: i1) {", *lines, "return }"])).function
        return function, walk(function, mtia.Access, mtia.Dma)

    return run


def within(*groups):
    return f"groups = array<i64: {', '.join(map(str, groups))}>"


def test_plain_accesses_conflict_when_one_writes_what_the_other_may_touch(accesses):
    everything = {0, 1, 2}
    reach = {within(0): {0}, within(1): {1}, within(0, 2): {0, 2}, within(ANYWHERE): everything, "": everything}
    cases = list(itertools.product(("load", "store"), reach))
    _, ops = accesses(*cases)
    for (first, (kind, groups)), (second, (other_kind, others)) in itertools.product(
        zip(ops, cases, strict=True), repeat=2
    ):
        expected = "store" in (kind, other_kind) and bool(reach[groups] & reach[others])
        assert conflict(first, [second]) == expected, (kind, groups, other_kind, others)


@pytest.mark.parametrize(
    ("kind", "attribute", "orders"),
    [
        ("load", "volatile = true", True),
        ("atomic_cas", 'sem = "acquire"', True),
        ("atomic_cas", 'sem = "release"', True),
        ("atomic_cas", 'sem = "acq_rel"', True),
        ("atomic_cas", 'sem = "relaxed"', False),
    ],
)
def test_a_fence_conflicts_even_with_a_load_of_other_memory(accesses, kind, attribute, orders):
    _, (op, load) = accesses((kind, f"{within(0)}, {attribute}"), ("load", within(1)))
    assert is_fence(op) == conflict(op, [load]) == conflict(load, [op]) == orders


def test_memory_is_constant_if_nothing_in_the_kernel_may_write_it(accesses):
    loads = [("load", each) for each in (within(0), within(1), within(ANYWHERE), f"{within(0)}, volatile = true")]
    for stores, expected in [
        ([], [True, True, True, False]),
        ([("store", within(1))], [True, False, False, False]),
        ([("atomic_cas", f'{within(0)}, sem = "relaxed"')], [False, True, False, False]),
        ([("store", within(ANYWHERE))], [False] * 4),
    ]:
        function, ops = accesses(*loads, *stores)
        assert [reads_constant_memory(op, written_groups(function)) for op in ops[:4]] == expected
