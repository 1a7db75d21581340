"""Goes through a strided block of up to four dimensions, run by run."""

from collections.abc import Iterator, Sequence

from mtiac.sim.native.language import Record
from mtiac.sim.native.runtime import heed_signals

_Axis = tuple[int, int, int]  # its length, and its stride in each of the two places
_RUNS_A_LOOK = 2**14  # for Ctrl-C
_FAR = 2**62  # no block that reaches this far passes the checks that come before its use


class Walk(Record):
    """Ordinary Python makes one. The block may lie in two places, with other strides in each, as a copy's does."""

    run: int  # consecutive bytes
    _axes: tuple[_Axis, _Axis, _Axis, _Axis]  # outermost first

    def __init__(self, size: int, shape: Sequence[int], strides: Sequence[int], others: Sequence[int] = ()) -> None:
        """With a `size` of zero, each element is a run."""
        axes = [axis for axis in zip(shape, strides, others or strides, strict=True) if axis[0] != 1]
        if not all(shape) or any(abs(number) > _FAR for axis in axes for number in axis):
            axes = [(0, 0, 0)]
        while size and axes and axes[-1][1:] == (size, size) and size * axes[-1][0] < _FAR:
            size *= axes.pop()[0]
        first, second, third, fourth = [(1, 0, 0)] * (4 - len(axes)) + axes
        self.run, self._axes = size, (first, second, third, fourth)

    @property
    def step(self) -> int:
        """From most runs to the next, in the first place."""
        return self._axes[3][1]

    def pairs(self) -> Iterator[tuple[int, int]]:
        """Where each run starts in each place, counting from the first element."""
        (first, second, third, fourth), count = self._axes, 0
        for i in range(first[0]):
            for j in range(second[0]):
                for k in range(third[0]):
                    here, there = (
                        i * first[1] + j * second[1] + k * third[1],
                        i * first[2] + j * second[2] + k * third[2],
                    )
                    for _ in range(fourth[0]):
                        yield here, there
                        here, there, count = here + fourth[1], there + fourth[2], count + 1
                        if not count % _RUNS_A_LOOK:
                            heed_signals()

    def starts(self) -> Iterator[int]:
        for here, _ in self.pairs():
            yield here

    def listed(self, first: int) -> list[int]:
        starts: list[int] = []
        for start in self.starts():
            starts.append(first + start)
        return starts
