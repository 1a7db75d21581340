"""Drives parts of the engine by themselves. It is in the subset."""

from mtiac.sim.basics.bits import Bits
from mtiac.sim.basics.clock import Clock
from mtiac.sim.basics.lists import sort
from mtiac.sim.basics.spans import Spans
from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.memory.bandwidth import Channel, Leftovers
from mtiac.sim.native.language import Record, entry
from mtiac.sim.observers.shadow import Shadow


class Stream(Record):
    channel: Channel
    size: int
    end: float

    def send(self) -> None:
        self.channel.send(self.size, self.done)

    def done(self, end: float) -> None:
        self.end = end


@entry
def share_a_channel(rate: float, stream_rate: float, sent: list[tuple[int, int]]) -> list[float]:
    clock = Clock(0, None)
    channel = Channel(clock, rate, 0, stream_rate)
    streams: list[Stream] = []
    for start, size in sent:
        stream = Stream()
        stream.channel, stream.size = channel, size
        streams.append(stream)
        clock.at(start, stream.send)
    clock.advance(10**6)
    ends: list[float] = []
    for stream in streams:
        ends.append(stream.end)
    return ends


@entry
def share_leftovers(rate: float, streams: list[tuple[int, int, int]]) -> list[float]:
    bandwidth = Leftovers(rate)
    ends: list[float] = []
    for start, size, cycles in streams:
        ends.append(bandwidth.stream(start, size, cycles))
    return ends


@entry
def toggled(keys: list[int]) -> list[int]:
    """The keys that come an odd number of times, in order."""
    table = Table()
    for key in keys:
        if table.find(key) == ABSENT:
            table.slot(key)
        else:
            table.remove(table.find(key))
    left: list[int] = []
    for slot, key in enumerate(table.keys):
        if table.find(key) == slot:
            left.append(key)
    sort(left)
    return left


@entry
def painted(strokes: list[tuple[int, int, int]], first: int, size: int) -> tuple[list[int], int, bool]:
    """A stroke is a start, a size and a number. Gives a range's numbers, the count of odd ones, and if it has any."""
    shadow, bits = Shadow(), Bits()
    for start, length, number in strokes:
        shadow.record(start, length, number)
        bits.mark(start, length, number % 2 == 1)
    numbers: list[int] = []
    for number, _, length in shadow.stretches(first, size):
        for _ in range(length):
            numbers.append(number)
    return numbers, bits.count(), bits.has_any(first, size)


@entry
def spanned(strokes: list[tuple[int, int, int]], first: int, size: int) -> tuple[list[int], bool, bool]:
    """Of the odd numbers in a range: their edges, whether there are any, and whether there is nothing else."""
    spans, bits = Spans(), Bits()
    for start, length, number in strokes:
        spans.mark(start, length, number % 2 == 1)
        bits.mark(start, length, number % 2 == 1)
    return bits.edges(first, first + size), spans.has_any(first, size), spans.is_all(first, size, True)
