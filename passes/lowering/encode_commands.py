from dataclasses import dataclass

from mtiac.dialects import build, commands, mtia
from mtiac.dialects.commands import Block
from mtiac.dialects.diagnostics import error_at, positions_of
from mtiac.dialects.edit import before, erase_unused
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, bytes_of, loop_depth, producer, walk
from mtiac.dialects.views import View
from mtiac.passes.base import Pass
from mtiac.target.commands import COMMANDS, OPERAND_REGISTERS, SIZES, STRIDES, Unit
from mtiac.target.errors import CompileError
from mtiac.target.registers import AMOUNT, DEFINITION, FORM, Control, Element, Register, Space

_SPACES = {"mtia.scratch": Space.SCRATCH, "mtia.front": Space.FRONT, "mtia.back": Space.BACK, "mtia.banks": Space.BANKS}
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

    def run(self, function: ir.Operation) -> None:
        contexts: list[_Context] = [{} for _ in range(self.machine.commands.contexts)]
        for op in sorted(walk(function, *mtia.COMMAND_OPS, "mtia.prefetch"), key=loop_depth, reverse=True):
            with before(op):
                name, registers = _encode(op, self.indexed_dma)
                context = min(range(len(contexts)), key=lambda each: _rewrites(registers, contexts[each]))
                for register, value in registers.items():
                    contexts[context].setdefault(register, set()).add(value)
                    build.create("mtia.set", [value.value], context=context, register=register.name)
                build.create("mtia.issue", command=name, context=context)
            op.erase()
        for op in walk(function, "mtia.define_cb", "mtia.push", "mtia.pop", "mtia.drain"):
            control, word = _control(op)
            with before(op):
                build.create("mtia.write_control", [Int(word).value], register=control.name)
            op.erase()
        erase_unused(function, "mtia.view", "mtia.spill", *_SPACES)


def _rewrites(registers: Registers, context: _Context) -> int:
    """How many more register writes an iteration takes if this command joins those of a context."""
    # Where they had all agreed, one of them must now write the register too.
    return sum(
        1 + (len(context[name]) == 1) for name, value in registers.items() if context.get(name, {value}) != {value}
    )


def _control(op: ir.Operation) -> tuple[Control, int]:
    if op.name == "mtia.drain":
        return Control.DRAIN, 1 << Unit[attribute_of(op, "unit").upper()]
    cb = attribute_of(op, "cb")
    if op.name == "mtia.define_cb":
        size = attribute_of(op, "slots") * attribute_of(op, "slot_bytes")
        return Control.CB_DEFINE, DEFINITION.pack(cb=cb, bytes=size, offset=attribute_of(op, "offset"))
    control = Control.CB_PUSH if op.name == "mtia.push" else Control.CB_POP
    return control, AMOUNT.pack(cb=cb, bytes=attribute_of(op, "bytes"))


def _encode(op: ir.Operation, indexed: bool) -> tuple[str, Registers]:
    sources, numbers = commands.operands_of(op)
    ranks = [len(each.shape) for each in sources if isinstance(each, View)]
    if any(rank > len(SIZES) if op.name in mtia.DMA_OPS else rank != 2 for rank in ranks):
        raise error_at(op, f"{op.name} has more or fewer dimensions than its unit takes", "run tile-commands first")
    if op.name == "mtia.prefetch":
        return "dma.prefetch", _encode_block(Block.of(op))
    if op.name in mtia.DMA_OPS:
        return _encode_dma(op, View.of(op.operands[0]), indexed)
    registers = dict(zip(SIZES, [numbers[1], numbers[0], *numbers[2:]], strict=False))
    element = None
    if op.name == "mtia.matmul":
        name, registers[Register.BANK] = "dpe.matmul", Int(0)
    elif op.name == "mtia.copy":
        name = "mlu.transpose" if View.of(op.operands[1]).is_transposed else "mlu.copy"
    elif op.name == "mtia.re_reduce":
        name = f"re.reduce_{attribute_of(op, 'direction')}"
    elif op.name == "mtia.reduce":
        name = f"se.{attribute_of(op, 'kind')}_{'rows' if attribute_of(op, 'axis') else 'columns'}"
    else:
        name = f"se.{attribute_of(op, 'function')}"
    if name == "se.fill":
        size = bytes_of(op.operands[0].type)
        element, registers[Register.SIZE0] = _FILL_ELEMENTS[size], numbers[1] * (size // _FILL_ELEMENTS[size].bytes)
    for operand, source in zip(COMMANDS[name].operands, sources, strict=True):
        if isinstance(source, View):
            turned = name in ("dpe.matmul", "mlu.transpose") and source.is_transposed
            repeats = op.name in mtia.SE_OPS and source.shape[1] > 1 and source.strides[1] == 0
            flag = repeats or (turned and name == "dpe.matmul")
            encoded = _encode_view(source, source.strides[int(turned)], flag, element)
        else:
            encoded = (Int(0), Int(0)) if name == "dpe.matmul" else _encode_immediate(source, element)
        registers.update(zip(OPERAND_REGISTERS[operand], encoded, strict=True))
    return name, registers


def _encode_view(view: View, row_stride: int, flag: bool = False, element: Element | None = None) -> tuple[Int, Int]:
    place = producer(view.buffer, *_SPACES)
    if place is None:
        raise CompileError(
            "a command's buffer has no place", positions_of(ir.Location.current), "run allocate-buffers first"
        )
    form = FORM.pack(
        cb=attribute_of(place, "cb", 0),
        space=_SPACES[place.name],
        element=commands.element_code(view.element) if element is None else element,
        flag=flag,
    )
    pitch = Int(row_stride)
    if place.name == "mtia.banks":
        tile = attribute_of(place, "tile")
        pitch = (Int.of(place.operands[0]) + (tile - 1)) // tile * tile
    return view.offset + attribute_of(place, "offset", 0), pitch * FORM.pack(pitch=view.element_bytes) + form


def _encode_immediate(scalar: ir.Value, element: Element | None) -> tuple[Int, Int]:
    code = commands.element_code(scalar.type) if element is None else element
    return commands.bits(scalar) & (2 ** (8 * code.bytes) - 1), Int(FORM.pack(space=Space.IMMEDIATE, element=code))


def _encode_block(block: Block) -> Registers:
    """The registers count dimensions from the innermost."""
    registers = dict.fromkeys(SIZES, Int(1)) | dict.fromkeys(STRIDES, Int(0)) | {Register.ADDRESS: block.address}
    registers.update(zip(SIZES, reversed(block.sizes), strict=False))
    registers.update(zip(STRIDES, reversed(block.strides), strict=False))
    return registers


def _encode_dma(op: ir.Operation, local: View, indexed: bool) -> tuple[str, Registers]:
    name, block = op.name.replace("mtia.dma_", "dma."), _encode_block(Block.of(op))
    _, row_stride, *outer = local.strides[::-1] + (0,) * (len(SIZES) - len(local.shape))
    block |= {
        Register.PITCH2: Int(outer[0] * local.element_bytes),
        Register.PITCH3: Int(outer[1] * local.element_bytes),
    }
    if "direction" in op.attributes:
        name = f"{name}_{attribute_of(op, 'direction')}"
    elif indexed and all(block[each] == 1 for each in SIZES[1:]) and (row := _as_row(op.operands[1])) is not None:
        name, block = f"{name}_row", block | row
    command = COMMANDS[name]
    registers = dict(zip(OPERAND_REGISTERS[command.operands[0]], _encode_view(local, row_stride), strict=True))
    return name, registers | {register: block[register] for register in command.registers}


def _as_row(address: ir.Value) -> Registers | None:
    """base + index * stride"""
    total = producer(address, "arith.addi")
    for base, offset in () if total is None else (total.operands, list(total.operands)[::-1]):
        if (product := producer(offset, "arith.muli")) is not None:
            index, stride = map(Int.of, product.operands)
            return {Register.ADDRESS: Int.of(base), Register.INDEX: index, Register.STRIDE1: stride}
    return None
