"""Locks that PEs share, made of the cores' atomics.

They lie in the spill area, eight to a word. A lock is a byte that is all ones while it is free, as the area starts, so
one `and` takes any of a word's locks and a plain store frees them. A core asks for one lock or for a whole word.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import branch, loop, new_while, when
from mtiac.ir.ints import Flag, Int, both, choose, flag_value, ints
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.types import integer
from mtiac.passes.building.launch import pe_count, reserve_spill
from mtiac.passes.building.views import View
from mtiac.target.commands import Unit

LOCKS_TO_A_WORD = 8
WORDS_TO_A_PE = 64
_GOLDEN = 0x9E3779B1  # 2**32 over the golden ratio, which spreads neighbouring numbers most evenly


@dataclass(frozen=True)
class Lock:
    word: Int  # its address
    byte: Int  # zero for a whole word
    is_whole: Flag

    def take(self, why: str, before_waiting: Callable[[], None] = lambda: None) -> None:
        """Of those who want a whole word, the one who has its first byte keeps what it gets, and the others yield."""
        first = Int(0xFF) << self.byte * 8
        wanted = choose(self.is_whole, -1, first)
        _, attempt, again = new_while([Int(0).value, wanted.value])
        with ir.InsertionPoint(attempt):
            held, asked = ints(attempt.arguments)
            got = self._atomic(tt.AtomicKind.AND, Int(-1) - asked, why) & asked
            scf.condition(build.compare("ne", (held + got).value, wanted.value), [(held + got).value, asked.value])
        with ir.InsertionPoint(again):
            held, asked = ints(again.arguments)
            if self.is_whole is not False:
                loses = (held & first).equals(0)
                yields = both(loses, build.compare("ne", held.value, Int(0).value))
                with when(yields):
                    self._atomic(tt.AtomicKind.OR, held, why)
                held, asked = choose(loses, 0, held), choose(yields, first, choose(loses, asked, wanted - held))
            before_waiting()
            scf.yield_([held.value, asked.value])

    def free(self) -> None:
        def store(bits: int) -> None:
            ones = build.constant(-1, integer(bits))
            mtia.Store(address=self.word + self.byte, value=ones, mask=flag_value(True), groups=())

        tt.Barrier()
        branch(self.is_whole, lambda: store(64), lambda: store(8))

    def _atomic(self, kind: tt.AtomicKind, value: Int, why: str) -> Int:
        always, sem = flag_value(True), tt.Ordering.ACQ_REL
        op = mtia.AtomicRmw(
            address=self.word, value=value, mask=always, kind=kind, sem=sem, groups=(), why=why, out=integer(64)
        )
        return Int(op.out)


class LockTable:
    """Build it at the start of the function."""

    def __init__(self, function: func.FuncOp) -> None:
        self._start, self._words = reserve_spill(function, WORDS_TO_A_PE * 8), pe_count() * WORDS_TO_A_PE

    def word(self, number: Int) -> Int:
        """Many numbers share each."""
        return self._start + ((number * _GOLDEN & 2**32 - 1) * self._words >> 32) * 8


class HeldLocks:
    """Those that a core holds while its commands are under way. Build it at the start of the function.

    A core frees them all before it waits for another, so no two can wait for each other.
    """

    def __init__(self, most: int) -> None:
        self._count, self._locks = View.new([], integer(64)), View.new([most], integer(64))
        self._count.write([], Int(0).value)

    def count(self) -> Int:
        return Int(self._count.read([]))

    def take(self, lock: Lock, most: int, why: str) -> Int:
        """Gives how many others it holds, which is under `most`."""
        lock.take(why, self.free_all)
        with when(self.count().equals(most)):  # their commands have run on meanwhile
            self.free_all()
        count = self.count()
        # A whole word goes by the complement of its address, which is negative.
        self._locks.write([count], choose(lock.is_whole, Int(-1) - lock.word, lock.word + lock.byte).value)
        self._count.write([], (count + 1).value)
        return count

    def free_all(self) -> None:
        count = self.count()
        with when(count > 0):
            mtia.Drain(unit=Unit.DMA_OUT)
            with loop(count) as each:
                noted = Int(self._locks.read([each]))
                Lock(choose(noted < 0, Int(-1) - noted, noted), Int(0), noted < 0).free()
            self._count.write([], Int(0).value)
