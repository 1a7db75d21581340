"""Functions in the subset that mean the same as ordinary Python, and a few that only native code can run."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import TypeVar

from mtiac.sim.native.language import Bytes, Opaque, Record, Refusal, entry, generated, host, lanes
from mtiac.sim.native.runtime import collect, heed_signals

T = TypeVar("T")
PRIMES = (2, 3, 5, 7)


class Colour(IntEnum):
    RED, GREEN, BLUE = range(3)


@entry
def arithmetic(a: int, b: int) -> list[int]:
    divisor = b if b else 3
    results = [a + b, a - b, a * b, a // divisor, a % divisor, a // 8, a % 8, a & b, a | b, a ^ ~b, -a, a >> 3, a << 2]
    results.append(abs(a) + min(a, b, 5) - max(a, b) + (a < b) + (0 <= a < b <= 50) + (not a or b > 3))
    results.append(PRIMES[a % len(PRIMES)] + (a in (1, b)) + (b not in (0, 2)))
    return results


@entry
def floats(a: int, b: int) -> tuple[float, float, int, bool]:
    x = a / 4
    return x * b - 0.5, max(-x, abs(b)) if b else x, int(x), x == b


def evens(stop: int) -> Iterator[tuple[int, int]]:
    for each in range(0, stop, 2):
        if each != 4:
            yield each, stop - each


def last(items: list[T]) -> T:
    return items[-1]


@entry
def loops(a: int, b: int) -> list[int]:
    found: list[int] = []
    for each, rest in evens(a % 20):
        if each == 2:
            continue
        if rest < b % 5:
            break
        found.append(each)
    for index, each in enumerate([b] * (a % 3)):
        found.append(index + each)
    for each in range(b % 7, -1, -2):
        found.append(each)
    while len(found) > 6:
        found.append(found.pop(0) + found.pop(2) - found.pop())
    backwards = [last([a, b]), int(last([1.5, 2.5]))]
    for each in reversed(found):
        backwards.append(each)
    backwards[0], backwards[1] = backwards[1], backwards[0]
    return backwards


class Shape(Record):
    side: int
    next: "Shape | None"

    def __init__(self, side: int) -> None:
        self.side, self.next = side, None

    def area(self) -> int:
        return self.side * self.side

    @property
    def twice(self) -> int:
        return 2 * self.area()


class Prism(Shape):
    height: int

    def __init__(self, side: int, height: int) -> None:
        super().__init__(side)
        self.height = height

    def area(self) -> int:
        return super().area() * self.height


@generated(lambda: [f"return {' + '.join(['a'] * 3)}"])
def thrice(a: int) -> int:
    return 3 * a


@entry
def records(a: int, b: int) -> list[int]:
    shape = Prism(a, b) if a % 2 else Shape(b)
    measures: list[Callable[[], int]] = [shape.area, Shape(3).area]
    results = [shape.twice, measures[0](), measures[1](), shape.next is None, thrice(a)]
    if isinstance(shape, Prism) and shape.height:
        results.append(shape.height)
    match a % 4:
        case Colour.RED | Colour.BLUE:
            results.append(1)
        case Colour.GREEN:
            results.append(2)
        case _:
            results.append(3)
    return results


@host
def ask(question: Opaque[Callable[[int], int]], shape: Shape) -> Shape:
    return Prism(question(shape.area()), 2)


def check(question: Opaque[Callable[[int], int]], side: int) -> None:
    area = ask(question, Shape(side)).area()
    if area > 100:
        raise Refusal(f"{area} is too much for a side of {side}")


@entry
def attempt(question: Opaque[Callable[[int], int]], side: int) -> Opaque[Refusal | None]:
    try:
        check(question, side)
    except Refusal as refusal:
        return refusal
    return None


@entry
def reach(data: Bytes, how: int, at: int) -> int:
    match how:
        case 0:
            return data[at]
        case 1:
            return len(data[at:])
        case 2:
            return len(data[:at])
        case 3:
            data[:at] = data
        case 4:
            return [1, 2, 3, 4].pop(at)
        case 5:
            for i in lanes(at):
                data[i] += 1
        case 6:
            return data.u16()[at]
    return 0


@entry
def churn(turns: int) -> tuple[Shape, int]:
    """Keeps every thousandth of the records that it makes."""
    root, total = Shape(0), 0
    for turn in range(turns):
        shape = Shape(len([turn] * (turn % 200)))
        if turn % 1000 == 199:
            shape.next, root.next = root.next, shape
        collect(root)
    link = root.next
    while link:
        total, link = total + link.side, link.next
    return root, total


@entry
def spin() -> None:
    while True:
        heed_signals()
