import numpy as np
import pytest
from numpy.testing import assert_array_equal

RANGES = [(0, 10, 3), (10, 0, -3), (9, 0, -3), (5, 5, 1), (5, 0, 2), (0, 5, -2), (-7, 8, 5), (3, -9, -4), (0, 1, 9)]
RANGES += [(0, 5, 0)]


def digest(values):
    total = 0
    for each in values:
        total = total * 7 + each + 100
    return total


def test_unsigned_bounds_may_pass_the_largest_int32(launch):
    body = """
        for i in range(tl.load(bounds), tl.load(bounds + 1)):
            tl.store(out + (i - tl.load(bounds)), i)
    """
    out = np.zeros(4, "uint32")
    launch(body, bounds=np.array([2**31 - 2, 2**31 + 2], "uint32"), out=out)
    assert out.tolist() == list(range(2**31 - 2, 2**31 + 2))


@pytest.mark.parametrize(
    ("dtype", "start", "end", "step"),
    [
        ("uint64", 2**63 - 2, 2**63 + 2, 1),
        ("uint64", 2**63 + 2, 2**63 - 2, 1),
        ("uint64", 2**63 + 2, 2**63 - 3, -2),
        ("uint64", 0, 2**64 - 1, 2**62),
        ("int32", 2**31 - 1, -1, -(2**29)),
        ("int32", -(2**31), 2**31 - 1, -1),
        ("int64", 2**63 - 1, -(2**63), -(2**62)),
    ],
)
def test_a_range_at_the_edges_of_its_type(launch, dtype, start, end, step):
    body = f"""
        for i in range(tl.load(bounds), tl.load(bounds + 1), {step}):
            tl.store(out, i)
            out += 1
    """
    expected, out = list(range(start, end, step)), np.full(5, 7, dtype)
    launch(body, bounds=np.array([start, end], dtype), out=out)
    assert out.tolist() == expected + [7] * (5 - len(expected))


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_an_unsigned_range_counts_down_to_zero(launch, dtype):
    out = np.zeros(4, dtype)
    launch("for i in range(tl.load(top), -1, -1): tl.store(out + i, i + 1)", top=np.array([2], dtype), out=out)
    assert out.tolist() == [1, 2, 3, 0]


def test_only_a_constant_step_counts_down(launch):
    out = np.zeros((len(RANGES), 3), "int64")
    body = """
        row = tl.program_id(0) * 3
        start, end, step = tl.load(bounds + row), tl.load(bounds + row + 1), tl.load(bounds + row + 2)
        given = tl.zeros((), tl.int64)
        down, narrow = given, given
        for i in range(start, end, step):
            given = given * 7 + i + 100
        for i in range(start, end, -2):
            down = down * 7 + i + 100
        for i in tl.range(start.to(tl.int8), end.to(tl.int8), step.to(tl.int8)):
            narrow = narrow * 7 + i + 100
        tl.store(out + row, given)
        tl.store(out + row + 1, down)
        tl.store(out + row + 2, narrow)
    """
    launch(body, grid=(len(RANGES),), bounds=np.array(RANGES, "int32"), out=out)
    upward = [range(a, b, c) if c > 0 else () for a, b, c in RANGES]
    downward = [range(a, b, -2) for a, b, _ in RANGES]
    assert_array_equal(out, [[digest(up), digest(down), digest(up)] for up, down in zip(upward, downward, strict=True)])


def test_early_returns(launch):
    helpers = """
        @mtiac.jit
        def classify(n):
            if n % 2 == 0:
                if n % 4 == 0:
                    return 40, n
                n = n * 10
            for divisor in tl.static_range(3, 6):
                if n % divisor == 0:
                    return divisor, -n
            return 0, n + 1
    """
    body = """
        me = tl.program_id(0)
        if me == 7:
            return
        kind, value = classify(me)
        tl.store(out + me * 2, kind)
        slot = out
        if kind == 3:
            return
        else:
            slot += me * 2 + 1
        tl.store(slot, value if value > 0 else value * 2)
    """
    out = np.full((8, 2), -1, "int32")
    launch(body, (8,), helpers, out=out)
    assert_array_equal(out, [[40, 0], [0, 2], [4, -40], [3, -1], [40, 4], [5, -10], [3, -1], [-1, -1]])


def test_loops_carry_tuples_and_aggregates(launch):
    helpers = """
        from mtiac.language.aggregates import aggregate

        @aggregate
        class Cursor:
            at: tl.tensor
            width: tl.constexpr

            @mtiac.jit
            def write(self, value):
                tl.store(self.at + tl.arange(0, self.width), value)
                return Cursor(self.at + self.width, self.width)
    """
    body = """
        cursor, pair = Cursor(out, 2), (0, 1)
        while pair[0] < limit:
            if pair[0] % 2 == 1:
                cursor = cursor.write(pair[0])
            pair = pair[1], pair[0] + pair[1]
    """
    out = np.zeros(14, "int32")
    launch(body, helpers=helpers, out=out, limit=30)
    assert_array_equal(out, np.repeat([1, 1, 3, 5, 13, 21, 0], 2))


def test_printing(launch, capfd):
    launch('print("{x}", tl.load(x))\ntl.device_print("bits", tl.load(x), hex=True)', x=np.array([-2], "int8"))
    printed = capfd.readouterr().out
    assert "{x}: -2" in printed and "bits: 0xfe" in printed


def test_an_existing_loop_variable_keeps_its_last_value(launch):
    out = np.zeros(3, "int32")
    launch(
        "i = -1\nfor i in range(0, 5 * tl.program_id(0), 2): pass\ntl.store(out + tl.program_id(0), i)", (3,), out=out
    )
    assert_array_equal(out, [-1, 4, 8])
