"""The `mtia` dialect: the chip's buffers, commands and registers.

Addresses, offsets and sizes are i64, and offsets count bytes. A command's operands are views, or scalars where the SE
takes an immediate. Its trailing operands say how much of each dimension it works on.

Passes leave notes for later ones in optional attributes. `groups` lists the alias groups that a global access may
touch, and `why` says why it is not DMA. `core = 0` gives a command or a write to the scalar core; those without it are
the vector core's, and each core repeats the scalar work that it needs. `programs` marks the loop over a PE's programs,
and `program_axis` a program's id.
"""

from collections.abc import Sequence
from typing import Any

from mtiac.dialects.build import shape_of
from mtiac.dialects.mlir import ext, ir
from mtiac.dialects.tt import ATOMIC_KINDS, DIRECTIONS, ORDERINGS, may_broadcast
from mtiac.dialects.verify import has_axis, one_of, require
from mtiac.target.commands import COMMANDS, Unit
from mtiac.target.metadata import LaunchSlot
from mtiac.target.registers import AMOUNT, MAX_CONTEXTS, Control, Register

Operand, Result = ext.Operand[Any], ext.Result[Any]
Integer, Integers = ext.Operand[ir.IntegerType[64]], Sequence[ext.Operand[ir.IntegerType[64]]]
Memory = ext.Operand[ir.MemRefType]
Buffer = ext.Result[ir.MemRefType]

DMA_OPS = ("mtia.dma_in", "mtia.dma_out")
SE_OPS = ("mtia.unary", "mtia.binary", "mtia.ternary")  # by their number of sources
COMMAND_OPS = (*DMA_OPS, *SE_OPS, "mtia.reduce", "mtia.matmul", "mtia.copy", "mtia.re_reduce")
ATOMIC_OPS = ("mtia.atomic_rmw", "mtia.atomic_cas")
GLOBAL_OPS = ("mtia.load", "mtia.store", *ATOMIC_OPS)  # the cores' own global accesses
_REDUCTIONS = ("sum", "min", "max")
_CB_NUMBERS = range(2 ** dict(AMOUNT.fields)["cb"])


class Mtia(ext.Dialect, name="mtia"):
    pass


def is_pinned(op: ir.Operation) -> bool:
    """Whether `op` must happen even if nothing uses its result: it is volatile, or other PEs take part in it."""
    return "volatile" in op.attributes or "direction" in op.attributes


class _Reads(ir.MemoryEffectsOpInterface):
    """Lets upstream passes drop and merge reads, unless they are pinned."""

    @staticmethod
    def get_effects(op: ir.Operation, effects: Any) -> None:
        effects.append(ir.MemoryEffect.Read)
        if is_pinned(op):
            effects.append(ir.MemoryEffect.Write)


class _Allocates(ir.MemoryEffectsOpInterface):
    @staticmethod
    def get_effects(op: ir.Operation, effects: Any) -> None:
        effects.append(ir.MemoryEffect.Allocate, op.results[0])


def _rank(value: ir.Value) -> int:
    return len(shape_of(value.type))


def _has_one_shape(op: ir.OpView) -> bool:
    shapes = {shape_of(each.type) for each in (*op.operands, *op.results)}
    return require(op, len(shapes) == 1, "needs values of one shape")


def _verify_block(op: ir.OpView, views: int, others: int = 0, for_each_dimension: int = 1) -> bool:
    shapes = {shape_of(each.type) for each in list(op.operands)[:views] if isinstance(each.type, ir.MemRefType)}
    expected = views + others + for_each_dimension * len(next(iter(shapes)))
    return require(op, len(shapes) == 1, "needs views of one shape") and require(
        op, len(op.operands) == expected, f"needs {expected} operands for views of this rank"
    )


def _verify_se(op: ir.OpView, sources: int) -> bool:
    command = COMMANDS.get(f"se.{op.attributes['function'].value}")
    known = command is not None and len(command.operands) == sources + 1
    return require(op, known, f"names no SE function of {sources} sources") and _verify_block(op, sources + 1)


# On tensors, before conversion.


class Prefix(Mtia.Operation, name="prefix", traits=[ext.Pure]):
    """A mask that is true in the first `count` lanes along `axis`, which is between zero and all of them."""

    count: Integer
    axis: ir.IntegerAttr
    out: Result

    def verify_invariants(self) -> bool:
        return has_axis(self, _rank(self.out))


class Fold(Mtia.Operation, name="fold", traits=[ext.Pure]):
    """The sum, min or max (`kind`) of the first `count` lanes along `axis` and of `seed`, one lane of FP32."""

    source: Operand
    seed: Operand
    count: Integer
    kind: ir.StringAttr
    axis: ir.IntegerAttr
    out: Result

    def verify_invariants(self) -> bool:
        return one_of(self, "kind", _REDUCTIONS) and has_axis(self, _rank(self.operands[0]))


class Dot(Mtia.Operation, name="dot", traits=[ext.Pure]):
    """`tt.dot` over the first `count` steps of K, with its `precision`."""

    a: Operand
    b: Operand
    c: Operand
    count: Integer
    out: Result


class Program(Mtia.Operation, name="program"):
    """Gives the running program's three ids to the prints that follow."""

    ids: Integers


# Global accesses.


class Load(Mtia.Operation, name="load", traits=[_Reads]):
    """`tt.load` on integer addresses: of a tensor before conversion, and a core's own of a scalar after it."""

    address: Operand
    mask: Operand
    other: Operand
    out: Result

    def verify_invariants(self) -> bool:
        return _has_one_shape(self) and may_broadcast(self)


class Store(Mtia.Operation, name="store"):
    """`tt.store`, likewise."""

    address: Operand
    value: Operand
    mask: Operand

    def verify_invariants(self) -> bool:
        return _has_one_shape(self)


class AtomicRmw(Mtia.Operation, name="atomic_rmw"):
    """`tt.atomic_rmw`, likewise."""

    address: Operand
    value: Operand
    mask: Operand
    kind: ir.StringAttr
    sem: ir.StringAttr
    out: Result

    def verify_invariants(self) -> bool:
        return one_of(self, "kind", ATOMIC_KINDS) and one_of(self, "sem", ORDERINGS) and _has_one_shape(self)


class AtomicCas(Mtia.Operation, name="atomic_cas"):
    """`tt.atomic_cas`, likewise."""

    address: Operand
    expected: Operand
    value: Operand
    sem: ir.StringAttr
    out: Result

    def verify_invariants(self) -> bool:
        return one_of(self, "sem", ORDERINGS) and _has_one_shape(self)


# The launch.


class LaunchValue(Mtia.Operation, name="launch_value", traits=[ext.Pure]):
    """A slot of the launch block, by its name in `LaunchSlot`, in lower case."""

    slot: ir.StringAttr
    out: Result

    def verify_invariants(self) -> bool:
        return one_of(self, "slot", [slot.name.lower() for slot in LaunchSlot])


class PeId(Mtia.Operation, name="pe_id", traits=[ext.Pure]):
    """This PE's number, counting row by row within the launch."""

    out: Result


class BeginProgram(Mtia.Operation, name="begin_program"):
    """Tells the simulator's checks which program a core's next accesses and commands belong to."""

    number: Integer


class Message(Mtia.Operation, name="message"):
    """Prints `template` with the bits of `values`, or stops the launch with it if `trap` is true.

    One that carries `guards_dma` checks the next DMA command, and goes to the core that issues it.
    """

    values: Integers
    template: ir.StringAttr
    types: Any
    trap: ir.IntegerAttr


# Buffers.


class Alloc(Mtia.Operation, name="alloc", traits=[_Allocates]):
    """A buffer in local memory that has no place yet. It lives until its last use.

    `carried` marks one that stands for a tensor passing through control flow, and so is written in several places.
    """

    out: Buffer


class View(Mtia.Operation, name="view", traits=[ext.Pure]):
    """Part of a buffer, with the shape, strides and element type of the result's type."""

    buffer: Memory
    offset: Integer
    out: Buffer


class Scratch(Mtia.Operation, name="scratch", traits=[_Allocates]):
    """A buffer at a fixed `offset` in local memory."""

    offset: ir.IntegerAttr
    out: Buffer


class Spill(Mtia.Operation, name="spill", traits=[_Allocates]):
    """A buffer in global memory, which only DMA and the cores can reach."""

    address: Integer
    out: Buffer


class Banks(Mtia.Operation, name="banks", traits=[_Allocates]):
    """The RE's accumulators, as a product that is `columns` wide leaves them: each row is a whole number of tiles."""

    columns: Integer
    tile: ir.IntegerAttr
    out: Buffer


class DefineCb(Mtia.Operation, name="define_cb"):
    """Places a circular buffer of `slots` slots in local memory."""

    cb: ir.IntegerAttr
    offset: ir.IntegerAttr
    slots: ir.IntegerAttr
    slot_bytes: ir.IntegerAttr

    def verify_invariants(self) -> bool:
        return one_of(self, "cb", _CB_NUMBERS)


class Back(Mtia.Operation, name="back", traits=[_Allocates]):
    """The slot at a circular buffer's write pointer, until the next push."""

    cb: ir.IntegerAttr
    out: Buffer

    def verify_invariants(self) -> bool:
        return one_of(self, "cb", _CB_NUMBERS)


class Front(Mtia.Operation, name="front", traits=[_Allocates]):
    """The slot at a circular buffer's read pointer, until the next pop."""

    cb: ir.IntegerAttr
    out: Buffer

    def verify_invariants(self) -> bool:
        return one_of(self, "cb", _CB_NUMBERS)


class Push(Mtia.Operation, name="push"):
    """Hands the slot at the back over to the consumer."""

    cb: ir.IntegerAttr
    bytes: ir.IntegerAttr

    def verify_invariants(self) -> bool:
        return one_of(self, "cb", _CB_NUMBERS)


class Pop(Mtia.Operation, name="pop"):
    """Frees the slot at the front."""

    cb: ir.IntegerAttr
    bytes: ir.IntegerAttr

    def verify_invariants(self) -> bool:
        return one_of(self, "cb", _CB_NUMBERS)


# Commands.


class DmaIn(Mtia.Operation, name="dma_in"):
    """Copies from global memory. After the address come the sizes, then the global strides in bytes.

    With `direction`, it is one read for a whole row or column of PEs.
    """

    out: Memory
    block: Integers

    def verify_invariants(self) -> bool:
        return _verify_block(self, 1, 1, 2) and may_broadcast(self)


class DmaOut(Mtia.Operation, name="dma_out"):
    """Copies to global memory; its operands are like those of `mtia.dma_in`."""

    source: Memory
    block: Integers

    def verify_invariants(self) -> bool:
        return _verify_block(self, 1, 1, 2)


class Prefetch(Mtia.Operation, name="prefetch"):
    """Starts caching what a `mtia.dma_in` with this block would read, if it were a block of bytes."""

    block: Integers

    def verify_invariants(self) -> bool:
        return require(
            self, len(self.operands) % 2 == 1, "needs an address, and a size and a stride for each dimension"
        )


class Unary(Mtia.Operation, name="unary"):
    """An SE command; `function` is its name in the command table."""

    out: Memory
    a: Operand
    sizes: Integers
    function: ir.StringAttr

    def verify_invariants(self) -> bool:
        return _verify_se(self, 1)


class Binary(Mtia.Operation, name="binary"):
    """An SE command with two sources."""

    out: Memory
    a: Operand
    b: Operand
    sizes: Integers
    function: ir.StringAttr

    def verify_invariants(self) -> bool:
        return _verify_se(self, 2)


class Ternary(Mtia.Operation, name="ternary"):
    """An SE command with three sources."""

    out: Memory
    a: Operand
    b: Operand
    c: Operand
    sizes: Integers
    function: ir.StringAttr

    def verify_invariants(self) -> bool:
        return _verify_se(self, 3)


class Reduce(Mtia.Operation, name="reduce"):
    """`mtia.fold` on the SE. `out` and `seed` have the source's shape, with a stride of zero along `axis`."""

    out: Memory
    source: Memory
    seed: Operand
    sizes: Integers
    kind: ir.StringAttr
    axis: ir.IntegerAttr

    def verify_invariants(self) -> bool:
        return _verify_block(self, 3) and one_of(self, "kind", _REDUCTIONS) and has_axis(self, _rank(self.operands[0]))


class Matmul(Mtia.Operation, name="matmul"):
    """out = c + a @ b on the DPE, where c is a view or a scalar zero. The sizes are M, N and K."""

    out: Memory
    a: Memory
    b: Memory
    c: Operand
    sizes: Integers

    def verify_invariants(self) -> bool:
        out, a, b = (shape_of(each.type) for each in list(self.operands)[:3])
        fits = len(out) == len(a) == len(b) == 2 and (a[0], b[1], a[1]) == (*out, b[0]) and len(self.operands) == 7
        return require(self, fits, "needs M x N, M x K and K x N views, and three sizes")


class Copy(Mtia.Operation, name="copy"):
    """A copy on the MLU; a transpose where the two views are contiguous along different dimensions."""

    out: Memory
    source: Memory
    sizes: Integers

    def verify_invariants(self) -> bool:
        return _verify_block(self, 2)


class ReReduce(Mtia.Operation, name="re_reduce"):
    """out = source + what the neighbour passed, which is passed on in `direction`."""

    out: Memory
    source: Memory
    sizes: Integers
    direction: ir.StringAttr

    def verify_invariants(self) -> bool:
        return _verify_block(self, 2) and one_of(self, "direction", DIRECTIONS)


class Drain(Mtia.Operation, name="drain"):
    """Waits until this core's commands on `unit` have finished."""

    unit: ir.StringAttr

    def verify_invariants(self) -> bool:
        return one_of(self, "unit", [unit.name.lower() for unit in Unit])


class Wait(Mtia.Operation, name="wait"):
    """Waits until a buffer holds its data."""

    buffer: Memory


# The cores' own work on local memory.


class Lanes(Mtia.Operation, name="lanes"):
    """Runs its scalar body for every index below `sizes`, in any order. It becomes vector code where it can."""

    sizes: Integers
    shape: Any  # the most that each size can be
    body: ext.Region


class Yield(Mtia.Operation, name="yield", traits=[ir.IsTerminatorTrait, ext.Pure]):
    """Ends the body of `mtia.lanes`."""


class Read(Mtia.Operation, name="read", traits=[_Reads]):
    """A core's load of one element of a buffer."""

    buffer: Memory
    offset: Integer
    out: Result


class Write(Mtia.Operation, name="write"):
    """A core's store of one element of a buffer."""

    buffer: Memory
    offset: Integer
    value: Operand


class VectorLoad(Mtia.Operation, name="vector_load", traits=[_Reads]):
    """Reads the first `count` lanes where `mask` is true, from a vector of addresses or from one and a `stride`."""

    address: Operand
    mask: Operand
    count: Integer
    out: Result


class VectorStore(Mtia.Operation, name="vector_store"):
    """The store that matches `mtia.vector_load`."""

    address: Operand
    value: Operand
    mask: Operand
    count: Integer


# Registers.


class Set(Mtia.Operation, name="set"):
    """Writes a register of one context."""

    value: Integer
    context: ir.IntegerAttr
    register: ir.StringAttr

    def verify_invariants(self) -> bool:
        return one_of(self, "register", Register.__members__) and one_of(self, "context", range(MAX_CONTEXTS))


class Issue(Mtia.Operation, name="issue"):
    """Queues a command with a context's registers, and then advances them if it carries `step`."""

    command: ir.StringAttr
    context: ir.IntegerAttr

    def verify_invariants(self) -> bool:
        return one_of(self, "command", COMMANDS) and one_of(self, "context", range(MAX_CONTEXTS))


class WriteControl(Mtia.Operation, name="write_control"):
    """Writes a control register."""

    value: Integer
    register: ir.StringAttr

    def verify_invariants(self) -> bool:
        return one_of(self, "register", Control.__members__)


class ReadControl(Mtia.Operation, name="read_control"):
    """Reads a control register, which may block."""

    register: ir.StringAttr
    out: Result

    def verify_invariants(self) -> bool:
        return one_of(self, "register", Control.__members__)
