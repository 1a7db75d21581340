"""Heaps, sorting and other work on lists."""

from typing import Any, TypeVar

from mtiac.sim.native.language import inline
from mtiac.sim.native.runtime import heed_signals

T = TypeVar("T")
Keyed = TypeVar("Keyed", bound=tuple[Any, ...])  # ordered by its first two parts


@inline
def _precedes(a: Keyed, b: Keyed) -> bool:
    return bool(a[0] < b[0] or (a[0] == b[0] and a[1] < b[1]))


def heap_push(heap: list[Keyed], entry: Keyed) -> None:
    heap.append(entry)
    at = len(heap) - 1
    while at and _precedes(entry, heap[(at - 1) // 2]):
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at] = entry


def heap_pop(heap: list[Keyed]) -> Keyed:
    least, last, at = heap[0], heap[-1], 0
    while 2 * at + 2 < len(heap):
        child = 2 * at + 1 + _precedes(heap[2 * at + 2], heap[2 * at + 1])
        if not _precedes(heap[child], last):
            break
        heap[at], at = heap[child], child
    heap[at] = last
    heap.pop()
    return least


def copied(items: list[T]) -> list[T]:
    copy: list[T] = []
    for each in items:
        copy.append(each)
    return copy


def put(items: list[T], index: int, item: T) -> None:
    """The index may be one past the end."""
    if index == len(items):
        items.append(item)
    else:
        items[index] = item


def sort(numbers: list[int]) -> None:
    """A Shell sort, after a look at whether they are in order already, as they mostly are."""
    ordered = 1
    while ordered < len(numbers) and numbers[ordered - 1] <= numbers[ordered]:
        ordered += 1
    gap = len(numbers) if ordered < len(numbers) else 1
    while gap > 1:
        heed_signals()
        gap = max(gap * 7 // 16, 1) | 1
        for index in range(gap, len(numbers)):
            number, at = numbers[index], index
            while at >= gap and numbers[at - gap] > number:
                numbers[at], at = numbers[at - gap], at - gap
            numbers[at] = number


def bisect(numbers: list[int], number: int) -> int:
    """The index of the first that is not less."""
    low, high = 0, len(numbers)
    while low < high:
        middle = (low + high) // 2
        if numbers[middle] < number:
            low = middle + 1
        else:
            high = middle
    return low
