"""The two ways in which bandwidth is shared."""

from collections.abc import Callable
from math import inf

from mtiac.sim.basics.clock import Clock
from mtiac.sim.basics.lists import heap_pop, heap_push
from mtiac.sim.native.language import Record, outline
from mtiac.sim.native.primitives import double_bits, double_of

Streamed = Callable[[float], None]  # called when an access has had its bandwidth, with the time it will complete

_ROUNDING = 1e-3  # bytes


class Channel(Record):
    """Bandwidth shared equally, at every moment, among the streams that are under way.

    All streams move at one speed, so a single counter of the bytes each has been served tracks them all: a stream
    ends when the counter has grown by its length. That takes one event for a stream, however long it is.
    """

    bytes: int
    _clock: Clock
    _rate: float
    _latency: float
    _stream_rate: float
    _streams: list[tuple[float, int, Streamed]]  # by the count at which they end
    _order: int
    _served: float
    _speed: float
    _since: float
    _alarm: float

    def __init__(self, clock: Clock, rate: float, latency: float, stream_rate: float) -> None:
        self._clock, self._rate, self._latency, self._stream_rate = clock, rate, latency, stream_rate
        self._streams, self._since, self._alarm = [], clock.now, inf

    @outline
    def send(self, size: int, done: Streamed) -> None:
        self.bytes += size
        now = self._clock.now
        self._served += (now - self._since) * self._speed
        self._since = now
        self._order += 1
        heap_push(self._streams, (self._served + size, self._order, done))
        if now != self._alarm:  # else it is ringing, or about to, and will share afterwards
            self._share()

    def _share(self) -> None:
        """Works out the speed, and makes sure of an alarm no later than the first stream's end."""
        streams = self._streams
        if not streams:
            self._served = self._speed = 0.0
            return
        self._speed = speed = min(self._stream_rate, self._rate / len(streams))
        due = self._since + max(streams[0][0] - self._served, 0) / speed
        if due < self._alarm:
            self._alarm = due
            self._clock.at(due, self._ring)

    def _ring(self) -> None:
        now = self._clock.now
        if now != self._alarm:  # an earlier alarm replaced this one
            return
        self._served += (now - self._since) * self._speed
        self._since = now
        streams, tick = self._streams, double_of(double_bits(now) + 1) - now
        reached = self._served + _ROUNDING + self._speed * tick  # what is left must take a time the clock can tell
        while streams and streams[0][0] <= reached:
            heap_pop(streams)[2](self._clock.jitter(now + self._latency))
        self._alarm = inf
        self._share()


class Leftovers(Record):
    """Bandwidth of which each newcomer gets what those before it leave, so that its end is known when it starts."""

    _free: float
    _releases: list[tuple[float, float]]  # when each share comes back, and its rate

    def __init__(self, rate: float) -> None:
        self._free, self._releases = rate, []

    @outline
    def stream(self, now: float, size: int, cycles: float) -> float:
        """When `size` bytes have moved, if they start now and take at least `cycles`."""
        releases = self._releases
        while releases and releases[0][0] <= now:
            self._free += heap_pop(releases)[1]
        wanted = size / cycles
        if wanted <= self._free:
            self._free -= wanted
            heap_push(releases, (now + cycles, wanted))
            return now + cycles

        share, left, self._free = self._free, float(size), 0.0
        while share < wanted and releases and share * (releases[0][0] - now) < left:
            time, released = heap_pop(releases)
            left -= share * (time - now)
            now = time
            if share + released > wanted:
                heap_push(releases, (time, share + released - wanted))
            share = min(share + released, wanted)
        end = now + left / share
        heap_push(releases, (end, share))
        return end
