from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mtiac.dialects import mtia, tt
from mtiac.ir import build, llvm
from mtiac.ir.control import branch, when
from mtiac.ir.edit import before, match_arguments, redirect, replace
from mtiac.ir.ints import Int, flag_of
from mtiac.ir.locations import named, unnamed
from mtiac.ir.mlir import arith, func, ir, vector
from mtiac.ir.query import constant_of, ops_in, producer, walk
from mtiac.ir.rules import Rules
from mtiac.ir.types import bits_of, bytes_of, integer, is_bool, is_float, types_of, with_element
from mtiac.passes.base import Pass
from mtiac.target import metadata
from mtiac.target.metadata import LaunchSlot
from mtiac.target.registers import ISSUE, VECTOR_CORE, Control, control_address, register_address


class ConvertMtiaToLlvm(Pass):
    """Turns registers into volatile accesses and a core's own accesses into LLVM's, and records what a launch needs.

    Before:
        func.func @k(%n: i32) { mtia.set %size {context = 1, register = "SIZE0"} }
    After:
        func.func @k(%launch: i64, %pe: i64) { %n = llvm.load %launch + 64; llvm.store volatile %size, -1760 }

    Upstream's conversions then take care of `arith`, `math`, `scf`, `vector` and `func`.
    """

    def run_on_module(self, module: ir.OpView) -> None:
        functions, messages = walk(module, func.FuncOp), _Messages()
        if not functions:
            return
        first = functions[0]
        parameters = tuple(map(_parameter, first.arguments, tt.arguments_of(first)))
        for function in functions:
            entry = _Entry(function, messages)
            # Constants last: the other rules look at them, and make more.
            for rules in (_rule, _constant_rule):
                for op in walk(function):
                    if (convert := rules.first_for(op)) is not None:
                        with before(op):
                            results = convert(entry, op)
                        replace(op, results or ())
        name, entries = mtia.KERNEL.of(first) or first.sym_name.value, tuple(map(_entry_point, functions))
        local, spill = mtia.LOCAL_BYTES.of(first), mtia.SPILL_BYTES.of(first)
        mtia.METADATA.put(module, metadata.Metadata(name, parameters, entries, local, spill, tuple(messages)).to_json())


def _parameter(argument: ir.BlockArgument, given: tt.Argument) -> metadata.Parameter:
    return metadata.Parameter(
        name=given.name or f"arg{argument.arg_number}",
        type=given.type or str(argument.type),
        written=bool(given.written),
        divisor=given.divisibility or 1,
        equals=given.equals,
        alias_group=given.alias_group,
    )


def _entry_point(function: func.FuncOp) -> metadata.Entry:
    core = mtia.FUNCTION_CORE.of(function)
    offset = 0 if core == VECTOR_CORE else metadata.STACK_BYTES[VECTOR_CORE]
    return metadata.Entry(core, function.sym_name.value, offset, metadata.STACK_BYTES[core])


class _Messages(dict[metadata.Message, int]):
    def __missing__(self, message: metadata.Message) -> int:
        return self.setdefault(message, len(self))


class _Entry:
    """Gives a function the arguments that a core starts with, and reads the kernel's own from the launch block."""

    def __init__(self, function: func.FuncOp, messages: _Messages) -> None:
        body, self.messages = function.entry_block, messages
        arguments = list(body.arguments)
        self.launch, self.pe = (body.add_argument(integer(64), named(function.location, x)) for x in ("launch", "pe"))
        with ir.InsertionPoint(ops_in(body)[0]):
            for slot, argument in enumerate(arguments, LaunchSlot.FIRST_ARGUMENT):
                with unnamed(argument.location):
                    redirect(argument, self.slot(slot, argument.type))
        for _ in arguments:
            body.erase_argument(0)
        match_arguments(function)
        tt.describe_arguments(function, [])

    def slot(self, number: int, type_: ir.Type) -> ir.Value:
        address = (Int(self.launch) + 8 * number).value
        return arith.trunci(type_, llvm.load(address, integer(8))) if is_bool(type_) else llvm.load(address, type_)


_Rules = Rules[Callable[[_Entry, Any], Sequence[ir.Value] | None]]
_rule, _constant_rule = _Rules(), _Rules()


@_rule(mtia.LaunchValue)
def _launch_value(entry: _Entry, op: mtia.LaunchValue) -> list[ir.Value]:
    return [entry.slot(op.slot + op.further, op.out.type)]


@_rule(mtia.PeId)
def _pe_id(entry: _Entry, op: mtia.PeId) -> list[ir.Value]:
    return [entry.pe]


@_rule(mtia.Set)
def _set(entry: _Entry, op: mtia.Set) -> None:
    llvm.store(Int(register_address(op.context, op.register)).value, op.value, volatile=True)


def _control(control: Control, word: ir.Value) -> None:
    # Volatile does not order the core's ordinary accesses with a hand-off. A fence does, and costs no instruction.
    with llvm.fenced():
        llvm.store(Int(control_address(control)).value, word, volatile=True)


@_rule(mtia.Issue)
def _issue(entry: _Entry, op: mtia.Issue) -> None:
    _control(Control.ISSUE, Int(ISSUE.pack(context=op.context, step=op.step, opcode=op.command.opcode)).value)


@_rule(mtia.WriteControl)
def _write_control(entry: _Entry, op: mtia.WriteControl) -> None:
    _control(op.register, op.value)


@_rule(mtia.ReadControl)
def _read_control(entry: _Entry, op: mtia.ReadControl) -> list[ir.Value]:
    with llvm.fenced():
        return [llvm.load(Int(control_address(op.register)).value, op.out.type, volatile=True)]


@_rule(mtia.Message)
def _message(entry: _Entry, op: mtia.Message) -> None:
    for value in op.values:
        _control(Control.MESSAGE_VALUE, value)
    number = entry.messages[metadata.Message(op.template, op.types)]
    _control(Control.TRAP if op.trap else Control.PRINT, Int(number).value)


@_rule(mtia.BeginProgram)
def _begin_program(entry: _Entry, op: mtia.BeginProgram) -> None:
    _control(Control.PROGRAM, op.number)


@_rule(tt.Barrier)
def _barrier(entry: _Entry, op: tt.Barrier) -> None:
    if op.all_pes:
        _control(Control.BARRIER, Int(0).value)
    else:
        llvm.fence()


@_rule(mtia.Load)
def _load(entry: _Entry, op: mtia.Load) -> list[ir.Value]:
    type_ = op.out.type
    return branch(flag_of(op.mask), lambda: [llvm.load(op.address, type_, op.volatile)], lambda: [op.other], [type_])


@_rule(mtia.Store)
def _store(entry: _Entry, op: mtia.Store) -> None:
    with when(flag_of(op.mask)):
        llvm.store(op.address, op.value)


@_rule(mtia.AtomicRmw)
def _atomic_rmw(entry: _Entry, op: mtia.AtomicRmw) -> list[ir.Value]:
    live, type_ = flag_of(op.mask), op.out.type
    with llvm.fenced():
        return branch(
            live, lambda: [llvm.atomic(op.kind, op.address, op.value)], lambda: [build.constant(0, type_)], [type_]
        )


@_rule(mtia.AtomicCas)
def _atomic_cas(entry: _Entry, op: mtia.AtomicCas) -> list[ir.Value]:
    with llvm.fenced():
        return [llvm.compare_and_swap(op.address, op.expected, op.value)]


def _pointers(address: ir.Value) -> ir.Value:
    """A base that all lanes share stays a scalar. LLVM then keeps their offsets from it narrow, where it can."""
    total = producer(address, arith.AddIOp)
    for base, offsets in () if total is None else ((total.lhs, total.rhs), (total.rhs, total.lhs)):
        if (shared := producer(base, vector.BroadcastOp)) is not None:
            return llvm.offset_pointers(shared.source, offsets)
        if isinstance(base.type, ir.VectorType) and (number := constant_of(base)) is not None:
            return llvm.offset_pointers(Int(number).value, offsets)
    return llvm.pointer(address)


@_rule(mtia.VectorAccess)
def _vector_access(entry: _Entry, op: mtia.VectorAccess) -> list[ir.Value]:
    stored = [op.value] if isinstance(op, mtia.VectorStore) else []
    size = bytes_of((stored or op.results)[0].type)
    action, place = "store" if stored else "load", [_pointers(op.address)]
    if op.stride is None:
        name = "vp.scatter" if stored else "vp.gather"
    elif op.stride == size:
        name = f"vp.{action}"
    else:
        name, place = f"experimental.vp.strided.{action}", [*place, Int(op.stride).value]
    operands = [*stored, *place, op.mask, Int.of(op.count).cast(integer(32))]
    return llvm.intrinsic(name, operands, types_of(op.results), aligned={len(stored): size})


@_rule(mtia.MaskBits)
def _mask_bits(entry: _Entry, op: mtia.MaskBits) -> list[ir.Value]:
    return [llvm.opaque_bitcast(op.mask, op.out.type)]


@_rule(arith.FPToSIOp, arith.FPToUIOp)
def _to_integer(entry: _Entry, op: arith.FPToSIOp | arith.FPToUIOp) -> list[ir.Value]:
    """GPUs saturate, to 16 bits at least, where LLVM's plain conversion would be poison."""
    type_ = op.out.type
    if mtia.AT_MOST.of(op) is not None:
        return [op.clone().result]
    wide = type_ if bits_of(type_) >= 16 else with_element(type_, integer(16))
    (result,) = llvm.intrinsic("fptosi.sat" if isinstance(op, arith.FPToSIOp) else "fptoui.sat", [op.in_], [wide])
    return [result if wide == type_ else arith.trunci(type_, result)]


@_constant_rule(arith.ConstantOp)
def _constant(entry: _Entry, op: arith.ConstantOp) -> list[ir.Value]:
    """Floats go as their bits: MLIR's LLVM is newer than llvmlite's, and spells them in ways that one cannot read."""
    type_, number = op.result.type, constant_of(op.result)
    if not is_float(type_):
        return [op.clone().result]
    size = bytes_of(type_)
    bits = np.array(op.value if number is None else number, f"f{size}").view(f"i{size}")
    integers = with_element(type_, integer(8 * size))
    if number is None:
        return [llvm.opaque_bitcast(build.constant_from(ir.DenseElementsAttr.get(bits, type=integers)), type_)]
    return [llvm.opaque_bitcast(build.constant(int(bits), integers), type_)]
