"""`Int` folds in Python exactly what the operations that it would otherwise emit compute."""

import itertools
import operator

import pytest

from mtiac.ir import build
from mtiac.ir.edit import before
from mtiac.ir.ints import Int, both, choose, either, flag_value
from mtiac.ir.mlir import PassManager
from mtiac.ir.query import body_of, constant_of, ops_in, terminator_of
from mtiac.ir.types import integer

CORNERS = (0, 1, -1, 2, 63, -7, 2**31, 2**63 - 1, -(2**63))
ALL_PAIRS = list(itertools.product(CORNERS, repeat=2))
DIVISIONS = [(a, b) for a, b in ALL_PAIRS if b]
SHIFTS = [(a, b) for a, b in ALL_PAIRS if 0 <= b < 64]
OPERATIONS = {
    **dict.fromkeys((operator.add, operator.sub, operator.mul, operator.and_), ALL_PAIRS),
    **dict.fromkeys((Int.min, Int.max, Int.unsigned_min), ALL_PAIRS),
    **dict.fromkeys((operator.lt, operator.le, operator.gt, operator.ge, Int.equals), ALL_PAIRS),
    **dict.fromkeys((operator.floordiv, operator.mod), DIVISIONS),
    **dict.fromkeys((operator.lshift, operator.rshift), SHIFTS),
}


@pytest.fixture
def here(parse):
    """Builds inside a function of `n` and `m` (i64), `narrow` (i32) and `flag`."""
    values = parse("func.func @f(%n: i64, %m: i64, %narrow: i32, %flag: i1) { return }")
    with before(terminator_of(body_of(values.function))):
        yield values


def hidden(number):
    """A constant that `Int` takes for a run-time value."""
    return Int(build.constant(number, integer(64)))


def folded_by_mlir(here, results):
    values = [Int.of(each if isinstance(each, Int) else flag_value(each)).value for each in results]
    sink = build.create("mtia.program", values)
    PassManager.parse("func.func(canonicalize)").run(here.function)
    return [constant_of(each) for each in sink.operands]


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda each: each.__name__)
def test_known_and_run_time_operands_agree(here, operation):
    pairs = OPERATIONS[operation]
    known = [operation(Int(a), Int(b)) for a, b in pairs]
    expected = [each.known if isinstance(each, Int) else int(each) for each in known]
    assert None not in expected
    for left, right in ((hidden, hidden), (hidden, Int), (Int, hidden)):
        assert folded_by_mlir(here, [operation(left(a), right(b)) for a, b in pairs]) == expected


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_wrapping_agrees(here, bits):
    numbers = (*CORNERS, 128, 255)
    expected = [Int(each).wrapped(bits).known for each in numbers]
    assert folded_by_mlir(here, [hidden(each).wrapped(bits) for each in numbers]) == expected


def test_identities_emit_nothing(here):
    n = Int(here.n)
    assert [n + 0, Int(0) + n, n - 0, n * 1, Int(1) * n, n // 1, n.min(n), n.max(n)] == [n] * 8
    assert [n - n, n * 0, Int(0) * n, n % 1] == [0] * 4
    assert [n < n, n <= n, n.equals(n)] == [False, True, True]
    assert [choose(True, n, 5), choose(False, 5, n), choose(here.flag, n, n)] == [n] * 3
    assert [both(here.flag, False), either(here.flag, True)] == [False, True]
    assert [both(True, here.flag), either(False, here.flag)] == [here.flag] * 2
    assert [op.name for op in ops_in(body_of(here.function))] == ["func.return"]


def test_equality_asks_whether_two_are_plainly_the_same(here):
    assert Int(here.n) == Int(here.n) != Int(here.m)
    assert Int(here.n) != 0
    assert Int.of(build.constant(-3, integer(8))) == -3
    assert Int.of(2**64 - 1) == -1


def test_narrow_values_keep_their_sign_but_true_is_one(here):
    assert Int.of(here.narrow).held.owner.name == "arith.extsi"
    assert Int.of(here.flag).held.owner.name == "arith.extui"
    assert Int.of(flag_value(True)) == 1
    assert Int.of(here.narrow).cast(integer(32)) == here.narrow
