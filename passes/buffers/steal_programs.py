from collections.abc import Callable
from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.ir.control import branch, new_while, when
from mtiac.ir.definition import Trait
from mtiac.ir.edit import before, redirect
from mtiac.ir.flow import controls, depends_on
from mtiac.ir.ints import Int, choose, flag_value, ints
from mtiac.ir.mlir import func, ir, math, scf
from mtiac.ir.query import LOOPS, ancestors, closure, is_pinned, ops_in, owner_of, parent_of, producer, walk
from mtiac.ir.types import integer
from mtiac.passes.analysis.aliases import Groups, reads_constant_memory, written_groups
from mtiac.passes.analysis.slices import is_program_loop
from mtiac.passes.base import Pass
from mtiac.passes.building.launch import pe_count, pe_id, program_count, reserve_spill
from mtiac.passes.building.views import View

ROUNDS = 4  # the last ones, whose programs any PE may take
SEATS = 64  # the bits of a word; a larger chip keeps its deal
PITCH = 64  # bytes from word to word: atomics on one beat take turns
SLOTS = 8  # programs that the scalar core may be ahead by
NONE = -1


class StealPrograms(Pass):
    """Lets a PE that has run out of programs take those that others have not begun, where data decides their lengths.

    Each of the last four rounds has a word with a bit for each program, which the PE that runs it clears by an atomic.
    The scalar core does that, and hands the numbers on through a circular buffer. A kernel that could tell the order of
    its programs, by an atomic, a barrier, a print or polling, keeps its deal.

    Before:
        scf.for %turn { %program = ...; ... } {programs}
    After:
        scf.while { %program = its own if still free, or else another's; scf.if %program >= 0 { mtia.push; ... } }
        scf.while { %program = mtia.read %front; scf.condition %program >= 0 } do { ... }
    """

    def run_on_module(self, module: ir.OpView) -> None:
        cores = walk(module, func.FuncOp)
        loops = [op for op in walk(module, scf.ForOp) if is_program_loop(op)]
        if len(loops) != len(cores) or not _may_reorder(module, loops) or not any(map(_data_decides, loops)):
            return
        cb, offset = len({op.cb for op in walk(module, mtia.DefineCb)}), mtia.LOCAL_BYTES.of(cores[0])
        granule = self.machine.local.granule
        slots = min(SLOTS, (self.machine.local.bytes - offset) // granule)
        if cores[1:] and (cb == self.machine.local.circular_buffers or not slots):
            return
        mailbox = _Mailbox(cb, granule) if cores[1:] else None
        for function in cores if mailbox else ():
            with before(ops_in(function.entry_block)[0]):
                mtia.DefineCb(cb=cb, offset=offset, slots=slots, slot_bytes=granule)
            mtia.LOCAL_BYTES.put(function, offset + slots * granule)
        with before(loops[0]):
            words = _Words(reserve_spill(cores[0], ROUNDS * PITCH))
        _claim(loops[0], words, mailbox.send if mailbox else lambda number: None)
        if mailbox:
            mtia.SPILL_BYTES.put(cores[1], mtia.SPILL_BYTES.of(cores[0]))
            _follow(loops[1], mailbox)


def _may_reorder(module: ir.OpView, loops: list[scf.ForOp]) -> bool:
    ops = walk(module)
    tells = any(is_pinned(op) or isinstance(op, mtia.Atomic | tt.Barrier) for op in ops)
    prints = any(isinstance(op, mtia.Message) and not op.trap for op in ops)
    is_dealt = mtia.PROGRAMS.of(loops[0]) in ("zigzag", "round_robin") and not len(loops[0].results)
    announced = [parent_of(op) for op in ops if isinstance(op, mtia.BeginProgram)]  # merged programs do so in a loop
    written = written_groups(module)
    polls = any(_may_poll(op, written) for op in ops if isinstance(op, scf.WhileOp))
    return is_dealt and announced == loops and not (tells or prints or polls)


def _may_poll(loop: scf.WhileOp, written: Groups) -> bool:
    """Whether it may be waiting for another program's store."""
    sees_stores = not all(reads_constant_memory(op, written) for op in walk(loop, Trait.LOADS))
    return sees_stores and any(producer(each, mtia.Load, mtia.Read) for each in closure(controls(loop), depends_on))


def _data_decides(programs: scf.ForOp) -> bool:
    """Whether something loaded says how often a loop of transfers goes round, or whether it is reached."""
    around = {op: None for each in walk(programs, mtia.DmaIn) for op in _inside(each, programs)}
    loops = [op for op in around if isinstance(op, LOOPS)]
    deciding = [each for op in loops for outer in (op, *_inside(op, programs)) for each in controls(outer)]
    loaded = [each for each in closure(deciding, depends_on) if producer(each, mtia.Load)]
    return programs.induction_variable in closure(loaded, depends_on)


def _inside(op: ir.OpView, programs: scf.ForOp) -> list[ir.OpView]:
    around = list(ancestors(op))
    return around[: around.index(programs)]


@dataclass(frozen=True)
class _Mailbox:
    cb: int
    bytes: int

    def send(self, number: Int) -> None:
        View.of(mtia.Back(cb=self.cb, out=ir.MemRefType.get([], integer(64))).out).write([], number.value)
        mtia.Push(cb=self.cb, bytes=self.bytes)

    def receive(self) -> Int:
        number = View.of(mtia.Front(cb=self.cb, out=ir.MemRefType.get([], integer(64))).out).read([])
        mtia.Pop(cb=self.cb, bytes=self.bytes)
        return Int(number)


class _Words:
    """Bit `seat` of a round's word is set, as the spill area starts, until program `round * PEs + seat` is taken."""

    def __init__(self, address: Int) -> None:
        self._address, self._pes, self._programs = address, pe_count(), program_count()
        self.stop = (self._programs + self._pes - 1) // self._pes
        self.first = choose(self._pes <= SEATS, (self.stop - ROUNDS).max(1), self.stop)

    def _word(self, turn: Int) -> Int:
        return self._address + (turn - self.first) * PITCH

    def take(self, turn: Int, number: Int) -> Int:
        """`number`, or NONE if another PE has it."""
        bit, always, kind = Int(1) << number - turn * self._pes, flag_value(True), tt.AtomicKind.AND
        word, others = self._word(turn), Int(-1) - bit
        op = mtia.AtomicRmw(
            address=word, value=others, mask=always, kind=kind, sem=tt.Ordering.RELAXED, out=integer(64)
        )
        return choose((Int(op.out) & bit).equals(0), NONE, number)

    def free_seats(self, turn: Int) -> Int:
        word = mtia.Load(address=self._word(turn), mask=flag_value(True), other=0, volatile=True, out=integer(64)).out
        last = (self._programs - turn * self._pes).min(self._pes) - 1
        return Int(word) & (Int(2) << last) - 1

    def nearest(self, turn: Int, seats: Int) -> Int:
        """Each PE looks from its own seat on, so that few want the same program."""
        later = seats & Int(-1) << pe_id()
        return turn * self._pes + Int(math.cttz(choose(later.equals(0), seats, later).value))


def _number_of(loop: scf.ForOp) -> ir.Value:
    return next(op for op in ops_in(loop.body) if isinstance(op, mtia.BeginProgram)).number


def _claim(loop: scf.ForOp, words: _Words, send: Callable[[Int], None]) -> None:
    """A step is one of the PE's own turns, and after those one of the rounds that it steals from."""
    ops, dealt, turns = ops_in(loop.body)[:-1], _number_of(loop), Int(loop.upperBound)
    uses, kernel_start = [(use.owner, use.operand_number) for use in dealt.uses], ops.index(owner_of(dealt)) + 1
    with before(loop):
        steps, test, body = new_while([Int(0).value])
        with ir.InsertionPoint(test):
            scf.condition(flag_value(Int(test.arguments[0]) < turns + words.stop - words.first), list(test.arguments))
        step = Int(body.arguments[0])

        def own() -> list[ir.Value]:
            claimed = branch(step < words.first, lambda: [dealt], lambda: [words.take(step, Int(dealt)).value], i64)
            return [*claimed, (step + 1).value]

        def stolen() -> list[ir.Value]:
            seats = words.free_seats(turn := words.first + step - turns)
            return branch(
                seats.equals(0),
                lambda: [Int(NONE).value, (step + 1).value],
                lambda: [words.take(turn, words.nearest(turn, seats)).value, step.value],
                i64 * 2,
            )

        with ir.InsertionPoint(body):
            i64, start = [integer(64)], owner_of(Int(0).value)
            number, following = ints(branch(step < turns, own, stolen, i64 * 2))
            with when(number >= 0):
                send(number)
                end = owner_of(Int(0).value)
            scf.yield_([following.value])
        send(Int(NONE))
    for user, position in uses:
        user.operands[position] = number.value
    for position, op in enumerate(ops):
        op.move_before(start if position < kernel_start else end)
    _replace(loop, steps, step)


def _follow(loop: scf.ForOp, mailbox: _Mailbox) -> None:
    with before(loop):
        turns, test, body = new_while([Int(0).value, Int(0).value])
        with ir.InsertionPoint(test):
            number = mailbox.receive()
            scf.condition(flag_value(number >= 0), [test.arguments[0], number.value])
        turn, number = ints(body.arguments)
        with ir.InsertionPoint(body):
            end = scf.YieldOp([(turn + 1).value, number.value])
    redirect(_number_of(loop), number.value)
    for op in ops_in(loop.body)[:-1]:
        op.move_before(end)
    _replace(loop, turns, turn)


def _replace(old: scf.ForOp, new: scf.WhileOp, turn: Int) -> None:
    redirect(old.induction_variable, turn.value)
    mtia.PROGRAMS.put(new, f"{mtia.PROGRAMS.of(old)}, and stolen from those that fall behind")
    old.erase()
