"""What a launch is given besides its ELF, and what it gives back."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mtiac.target.errors import SourcePosition

Bytes = NDArray[np.uint8]
Runs = NDArray[np.int64]  # of bytes: a row for each, with its first address and the one after its last
SPILL_AREA = "the spill area"  # the name of the buffer that a launch adds for the compiler's own use


@dataclass(frozen=True, eq=False)
class Buffer:
    """Global memory that a launch may touch. Buffers may overlap."""

    name: str
    address: int  # of the first byte, on the host and on the device alike
    data: Bytes  # a flat, contiguous view of its bytes
    writable: bool = True
    in_dram: bool = False  # hold it in DRAM even if it fits in SRAM
    allocation: int | None = None  # where the allocation it is part of starts; beats and lines count from there
    before_write: Callable[[], None] | None = None  # called once, before the launch first changes it
    holds_floats: bool = False  # then a timing-only launch neither reads nor writes it
    uncomputed: Runs | None = None  # its marks: bytes whose values an earlier launch skipped
    on_written: Callable[[Runs], None] | None = None  # gets its new marks, after a launch that heeds them stored to it


FindBuffer = Callable[[int], Buffer | None]


class Follower(Protocol):
    def follow(self, system: Any) -> Any:
        """Gives an `observers.relay.Listener` for a launch's `chip.system.System`."""


class Controller(Protocol):
    def controlling(self, system: Any, drivers: Any) -> AbstractContextManager[None]:
        """Steps the cores of a launch, for as long as that runs."""


@dataclass(frozen=True)
class Settings:
    cycle_limit: int = 500_000_000
    on_print: Callable[[str], None] | None = None  # gets each line as it is printed, also if the launch then fails
    on_progress: Callable[[int, int], None] | None = None  # gets the cycles so far and the PEs done, now and then
    check: bool = False  # stop at a race, or at a read of uninitialised local memory
    profile: bool = False  # fill in the report's `profile`, `work` and `timeline`
    trace: Follower | None = None  # an `observers.trace.Trace`
    debugger: Controller | None = None  # a `debugger.session.Debugger`
    jitter: int | None = None  # a seed for random delays, which change the results only of a racy program
    # The rectangle of PEs that takes part, from `base_pe` in its north-west. By default it reaches the chip's edges.
    tile_height: int | None = None
    tile_width: int | None = None
    base_pe: int = 0
    device: Any = None  # a `memory.lasting.DeviceMemory` that has allocated the buffers; the caller commits the launch
    # These two skip some values and all that comes of them, and raise NotComputed if the cycles depend on that.
    heeds_marks: bool = False  # those that the buffers have marked as not computed
    timing_only: bool = False  # those, and all in buffers of floats


@dataclass(frozen=True)
class LineProfile:
    """The cycles that one source line cost one unit, summed over all PEs."""

    position: SourcePosition | None
    unit: str  # dma_in, dma_out, dpe, se, mlu, re, scalar_core or vector_core
    busy: float
    stalls: dict[str, float]  # by `observer.Stall`


@dataclass(frozen=True)
class Work:
    """What a launch had to do, which gives its roofline."""

    macs: dict[str, int]  # multiply-accumulates: fp16, which includes BF16, and int8
    bytes: dict[str, int]  # compulsory: sram and dram


@dataclass(frozen=True)
class Timeline:
    """Cycles by unit. `busy` and `memory`, which is stalls for memory, are summed over all PEs in bins of time."""

    bin_cycles: int
    busy: dict[str, list[int]]
    memory: dict[str, list[int]]
    busy_by_pe: dict[str, list[int]]


@dataclass(frozen=True)
class Report:
    """What one launch took, in the model's cycles."""

    kernel: str
    grid: tuple[int, int, int]
    cycles: int
    instructions: int
    commands: int
    busy: dict[str, int]  # cycles summed over all PEs: dma_in, dma_out, dpe, se, mlu, re and vector
    bytes: dict[str, int]  # traffic: sram and dram
    pe_cycles: tuple[int, ...]  # when each of the chip's PEs finished; 0 if it took no part
    printed: tuple[str, ...]
    profile: tuple[LineProfile, ...] = ()
    work: Work | None = field(default=None, compare=False)
    timeline: Timeline | None = field(default=None, compare=False, repr=False)
    computed: bool = field(default=True, compare=False)  # false if some results were skipped
