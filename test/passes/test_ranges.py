"""`Ranges` is never wrong, and knows enough for the usual block offsets."""

import operator
import random

import pytest

from mtiac.passes.analysis.ranges import Range, Ranges

BINARY = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul, "minsi": min, "maxsi": max}
BINARY |= {"andi": operator.and_, "divsi": lambda a, b: int(a / b) if b else -1}
BINARY |= {"remsi": lambda a, b: a - int(a / b) * b if b else a}
BINARY |= {"xori": operator.xor}  # which it knows nothing of


def wrap(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def random_function(rng):
    """Its text, and the number that each value holds in one run. Bytes wrap often."""
    numbers = {"a": wrap(rng.randrange(256), 8), "b": wrap(rng.randrange(256) * 8, 8), "flag": rng.randrange(2)}
    lines, widths = [], {"a": 8, "b": 8}
    for name in (f"v{each}" for each in range(24)):
        x = rng.choice(list(widths))
        bits, kind = widths[x], rng.choice([*BINARY, "constant", "constant", "shli", "select", "cast", "cast"])
        y = rng.choice([each for each in widths if widths[each] == bits])
        if kind in BINARY:
            text, number = f"{kind} %{x}, %{y} : i{bits}", BINARY[kind](numbers[x], numbers[y])
        elif kind == "constant":
            text = f"constant {(number := rng.choice([0, 1, -1, 3, 4, 16, -32, 127, -128]))} : i{bits}"
        elif kind == "shli":
            lines.append(f"%{name}_shift = arith.constant {(shift := rng.randrange(bits))} : i{bits}")
            text, number = f"shli %{x}, %{name}_shift : i{bits}", numbers[x] << shift
        elif kind == "select":
            text, number = f"select %flag, %{x}, %{y} : i{bits}", numbers[x if numbers["flag"] else y]
        elif bits == 16:
            text, number, bits = f"trunci %{x} : i16 to i8", numbers[x], 8
        else:
            cast = rng.choice(["extsi", "extui"])
            text, number, bits = f"{cast} %{x} : i8 to i16", numbers[x] % 256 if cast == "extui" else numbers[x], 16
        lines.append(f"%{name} = arith.{text}")
        numbers[name], widths[name] = wrap(number, bits), bits
    head = "func.func @f(%a: i8, %b: i8 {tt.divisibility = 8}, %flag: i1) {"
    return "\n".join([head, *lines, "return }"]), {name: numbers[name] for name in widths}


def test_every_value_is_within_its_range(parse):
    for seed in range(300):
        text, numbers = random_function(random.Random(seed))
        values, ranges = parse(text), Ranges()
        for name, number in numbers.items():
            found = ranges.of(getattr(values, name))
            assert found.low <= number <= found.largest <= found.high, (seed, name)
            assert number % 2**found.zeros == 0, (seed, name)


@pytest.fixture
def offsets(parse):
    return parse("""func.func @f(%n: i32, %aligned: i32 {tt.divisibility = 16}) {
        %id = "tt.get_program_id"() {axis = 0} : () -> i32
        %zero = arith.constant 0 : i32
        %block = arith.constant 64 : i32
        %end = arith.constant 1000 : i32
        %first = arith.muli %id, %block : i32
        scf.for %bounded = %zero to %end step %block : i32 {}
        scf.for %unbounded = %zero to %n step %block : i32 {}
        return
    }""")


def test_an_offset_may_wrap_between_blocks_but_not_within_one(offsets):
    assert Ranges().of(offsets.id) == Range(0, 2**31 - 1)
    assert Ranges().of(offsets.first) == Range(-(2**31), 2**31 - 1, zeros=6)
    for start, room in ((offsets.first, 63), (offsets.unbounded, 127), (offsets.aligned, 15), (offsets.n, 0)):
        assert Ranges().can_rise(start, room)
        assert not Ranges().can_rise(start, room + 1)


def test_a_counter_stays_near_its_bounds(offsets):
    found = Ranges().of(offsets.bounded)
    assert (found.low, found.zeros) == (0, 6)
    assert 960 <= found.high <= 1064
