from dataclasses import dataclass
from math import prod

from mtiac.dialects import mtia
from mtiac.ir.edit import before, erase_unused
from mtiac.ir.ints import Int, ints
from mtiac.ir.locations import error_at, positions_of
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import LOOPS, ancestors, is_available, loop_depth, name_of, parent_of, producer, walk
from mtiac.ir.types import bytes_of, is_float
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.commands import Block
from mtiac.passes.building.views import View
from mtiac.target.commands import COMMANDS, OPERAND_REGISTERS, SIZES, STRIDES
from mtiac.target.errors import CompileError
from mtiac.target.registers import AMOUNT, DEFINITION, FORM, Control, Element, Register, Space

# A fill copies bits, so the SE's own type of that size will do. Eight bytes are two equal halves.
_FILL_ELEMENTS = {1: Element.INT8, 2: Element.FP16, 4: Element.FP32, 8: Element.FP32}

Registers = dict[Register, Int]
_Context = dict[Register, set[Int]]  # the values that its commands give each register


@dataclass(frozen=True)
class EncodeCommands(Pass):
    """Spells commands and circular-buffer operations as writes to the Command Processor's registers.

    Commands in the innermost loops get a context each, so that few of their registers change between issues. A DMA
    of one row, at a multiple of an index from a base, takes the indexed form.

    Before:
        mtia.unary %y, %x, 1, %n {function = "exp"}
    After:
        mtia.set ... {context = 0, register = "OUT_AT"}; ...; mtia.set %n {context = 0, register = "SIZE0"}
        mtia.issue {command = "se.exp", context = 0}
    """

    indexed_dma: bool = True

    def run(self, function: func.FuncOp) -> None:
        contexts: list[_Context] = [{} for _ in range(self.machine.commands.contexts)]
        for op in sorted(walk(function, mtia.Command, mtia.Prefetch), key=loop_depth, reverse=True):
            with before(op):
                name, registers = _encode(op, self.indexed_dma)
                if isinstance(op, mtia.Matmul):
                    registers[Register.BANK] = self._first_bank(op)
                context = min(range(len(contexts)), key=lambda each: _rewrites(registers, contexts[each]))
                for register, value in registers.items():
                    contexts[context].setdefault(register, set()).add(value)
                    mtia.Set(value=value, context=context, register=register)
                mtia.Issue(command=COMMANDS[name], context=context)
            op.erase()
        for op in walk(function, mtia.DefineCb, mtia.Advance, mtia.Drain):
            control, word = _control(op)
            with before(op):
                mtia.WriteControl(value=word, register=control)
            op.erase()
        erase_unused(function, mtia.View, mtia.Place)

    def _first_bank(self, op: mtia.Matmul) -> Int:
        """The small products of a batch take turns in two places, so that one fills while the other drains."""
        loop, tile = parent_of(op), self.machine.dpe.tile
        banks = prod(-(-size // tile) for size in op.shape)
        in_batch = isinstance(loop, scf.ForOp) and walk(loop, mtia.Command, mtia.Issue) == [op]
        if not in_batch or 2 * banks > self.machine.re.banks or any(map(_is_in_banks, op.data)):
            return Int(0)
        return (Int.of(loop.induction_variable) & 1) * banks


def _is_in_banks(operand: ir.Value) -> bool:
    return producer(mtia.buffer_of(operand), mtia.Banks) is not None


def _rewrites(registers: Registers, context: _Context) -> int:
    """How many more register writes an iteration takes if this command joins those of a context."""
    # Where they had all agreed, one of them must now write the register too.
    return sum(
        1 + (len(context[name]) == 1) for name, value in registers.items() if context.get(name, {value}) != {value}
    )


def _control(op: mtia.DefineCb | mtia.Advance | mtia.Drain) -> tuple[Control, int]:
    match op:
        case mtia.Drain():
            return Control.DRAIN, 1 << op.unit
        case mtia.DefineCb():
            return Control.CB_DEFINE, DEFINITION.pack(cb=op.cb, bytes=op.bytes, offset=op.offset)
    return Control.CB_PUSH if isinstance(op, mtia.Push) else Control.CB_POP, AMOUNT.pack(cb=op.cb, bytes=op.bytes)


def _encode(op: mtia.Command | mtia.Prefetch, indexed: bool) -> tuple[str, Registers]:
    """The command's name in the machine's table, and what its registers must hold."""
    if isinstance(op, mtia.Prefetch):
        return "dma.prefetch", _encode_block(Block.of(op))
    if len(op.shape) > len(SIZES) if isinstance(op, mtia.Dma) else len(op.shape) != 2:
        message = f"{name_of(op)} has more or fewer dimensions than its unit takes"
        raise error_at(op, message, "run tile-commands first")
    return _encode_dma(op, indexed) if isinstance(op, mtia.Dma) else _encode_compute(op)


def _name(op: mtia.Command) -> str:
    match op:
        case mtia.Matmul():
            return "dpe.matmul"
        case mtia.Copy():
            return "mlu.transpose" if View.of(op.source).is_transposed else "mlu.copy"
        case mtia.ReReduce():
            return f"re.reduce_{op.direction}"
        case mtia.Reduce():
            return f"se.{op.kind}_{'rows' if op.axis else 'columns'}"
        case mtia.SeCommand():
            return f"se.{op.function}"
    raise error_at(op, f"{name_of(op)} has no encoding", "give it one in encode-commands")


def _encode_compute(op: mtia.Command) -> tuple[str, Registers]:
    name, (rows, columns, *depth), is_product = _name(op), ints(op.sizes), isinstance(op, mtia.Matmul)
    registers = dict(zip(SIZES, [columns, rows, *depth], strict=False))
    element = None
    if commands.is_fill(op):
        size = bytes_of(op.data[0].type)
        element, registers[Register.SIZE0] = _FILL_ELEMENTS[size], columns * (size // _FILL_ELEMENTS[size].bytes)
    for operand, source in zip(COMMANDS[name].operands, commands.sources_of(op), strict=True):
        if name == "se.select" and not is_float(op.data[0].type):  # integers pass as the bits of floats
            element = None if operand == "a" else _FILL_ELEMENTS[bytes_of(op.data[0].type)]
        if isinstance(source, View):
            turned = (is_product or name == "mlu.transpose") and source.is_transposed
            repeats = isinstance(op, mtia.SeCommand) and source.shape[1] > 1 and source.strides[1] == 0
            encoded = _encode_view(source, source.strides[int(turned)], repeats or (turned and is_product), element)
        else:
            encoded = (Int(0), Int(0)) if is_product else _encode_immediate(source, element)
        registers.update(zip(OPERAND_REGISTERS[operand], encoded, strict=True))
    return name, registers


def _encode_view(view: View, row_stride: int, flag: bool = False, element: Element | None = None) -> tuple[Int, Int]:
    cb, start, pitch = 0, 0, Int(row_stride)
    match place := producer(view.buffer):
        case mtia.Scratch():
            space, start = Space.SCRATCH, place.offset
        case mtia.Slot():
            space, cb = Space.FRONT if isinstance(place, mtia.Front) else Space.BACK, place.cb
        case mtia.Banks(tile=tile):
            space, pitch = Space.BANKS, (Int.of(place.columns) + (tile - 1)) // tile * tile
        case _:
            positions = positions_of(ir.Location.current)
            raise CompileError("a command's buffer has no place", positions, "run allocate-buffers first")
    element = commands.element_code(view.element) if element is None else element
    form = FORM.pack(cb=cb, space=space, element=element, flag=flag)
    return view.offset + start, pitch * FORM.pack(pitch=view.element_bytes) + form


def _encode_immediate(scalar: ir.Value, element: Element | None) -> tuple[Int, Int]:
    code = commands.element_code(scalar.type) if element is None else element
    return commands.bits(scalar) & (2 ** (8 * code.bytes) - 1), Int(FORM.pack(space=Space.IMMEDIATE, element=code))


def _encode_block(block: Block) -> Registers:
    """The registers count dimensions from the innermost."""
    registers = dict.fromkeys(SIZES, Int(1)) | dict.fromkeys(STRIDES, Int(0)) | {Register.ADDRESS: block.address}
    registers.update(zip(SIZES, reversed(block.sizes), strict=False))
    registers.update(zip(STRIDES, reversed(block.strides), strict=False))
    return registers


def _encode_dma(op: mtia.Dma, indexed: bool) -> tuple[str, Registers]:
    (name, operand), local = ("dma.in", "out") if isinstance(op, mtia.DmaIn) else ("dma.out", "a"), View.of(op.local)
    _, row_stride, *outer = local.strides[::-1] + (0,) * (len(SIZES) - len(local.shape))
    block = _encode_block(Block.of(op)) | {
        Register.PITCH2: Int(outer[0] * local.element_bytes),
        Register.PITCH3: Int(outer[1] * local.element_bytes),
    }
    if isinstance(op, mtia.DmaIn) and op.direction is not None:
        name = f"{name}_{op.direction}"
    elif (
        indexed
        and all(block[each] == 1 for each in SIZES[1:])
        and (row := _as_gathered_row(op) or _as_row(op.address)) is not None
    ):
        name, block = f"{name}_row", block | row
    command = COMMANDS[name]
    registers = dict(zip(OPERAND_REGISTERS[operand], _encode_view(local, row_stride), strict=True))
    return name, registers | {register: block[register] for register in command.registers}


def _as_gathered_row(op: mtia.Dma) -> Registers | None:
    """With all that a loop keeps constant in the base and the stride, if one index that it reads is what is left."""
    loop = next((each for each in ancestors(op) if isinstance(each, LOOPS)), None)
    index = op.address
    path: list[tuple[ir.OpView, Int]] = []
    while loop is not None and (step := producer(index, arith.AddIOp, arith.MulIOp)) is not None:
        fixed, moving = sorted(step.operands, key=lambda each: not is_available(each, loop))
        if not is_available(fixed, loop) or is_available(moving, loop):
            break
        index, path = moving, [*path, (step, Int.of(fixed))]
    if producer(index) is None or not any(isinstance(step, arith.MulIOp) for step, _ in path):
        return None
    base, stride = Int(0), Int(1)
    for step, fixed in path:
        base, stride = (base + fixed * stride, stride) if isinstance(step, arith.AddIOp) else (base, stride * fixed)
    return {Register.ADDRESS: base, Register.INDEX: Int(index), Register.STRIDE1: stride}


def _as_row(address: ir.Value) -> Registers | None:
    """base + index * stride"""
    total = producer(address, arith.AddIOp)
    for base, offset in () if total is None else ((total.lhs, total.rhs), (total.rhs, total.lhs)):
        if (product := producer(offset, arith.MulIOp)) is not None:
            base, index, stride = ints([base, product.lhs, product.rhs])
            return {Register.ADDRESS: base, Register.INDEX: index, Register.STRIDE1: stride}
    return None
