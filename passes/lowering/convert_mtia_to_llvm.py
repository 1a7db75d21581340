from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtiac.dialects import build, llvm
from mtiac.dialects.build import with_element
from mtiac.dialects.control import branch, when
from mtiac.dialects.edit import before, match_arguments, replace
from mtiac.dialects.ints import Int, flag_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    argument_attributes,
    attribute_of,
    bits_of,
    body_of,
    bytes_of,
    constant_of,
    is_bool,
    is_float,
    ops_in,
    walk,
)
from mtiac.dialects.rules import Rules
from mtiac.passes.analysis.lifetimes import STACK_BYTES
from mtiac.passes.base import Pass
from mtiac.target import metadata
from mtiac.target.commands import COMMANDS
from mtiac.target.metadata import LaunchSlot
from mtiac.target.registers import ISSUE, VECTOR_CORE, Control, Register, control_address, register_address

METADATA = "mtia.metadata"


@dataclass(frozen=True)
class ConvertMtiaToLlvm(Pass):
    """Turns registers into volatile accesses and a core's own accesses into LLVM's, and records what a launch needs.

    Before:
        func.func @k(%n: i32) { mtia.set %size {context = 1, register = "SIZE0"} }
    After:
        func.func @k(%launch: i64, %pe: i64) { %n = llvm.load %launch + 64; llvm.store volatile %size, -1760 }

    Upstream's conversions then take care of `arith`, `math`, `scf`, `vector` and `func`.
    """

    def run_on_module(self, module: ir.Operation) -> None:
        functions, messages = walk(module, "func.func"), _Messages()
        if not functions:
            return
        parameters = tuple(map(_parameter, body_of(functions[0]).arguments, argument_attributes(functions[0])))
        for function in functions:
            entry = _Entry(function, messages)
            # Constants last: the other rules look at them, and make more.
            for names in (_rule.keys() - {"arith.constant"}, {"arith.constant"}):
                for op in walk(function, *names):
                    with before(op):
                        results = _rule[op.name](entry, op)
                    replace(op, results or ())
        name = attribute_of(functions[0], "mtia.kernel") or attribute_of(functions[0], "sym_name")
        local, spill = (attribute_of(functions[0], f"mtia.{each}_bytes", 0) for each in ("local", "spill"))
        launch = metadata.Metadata(name, parameters, tuple(map(_entry_point, functions)), local, spill, tuple(messages))
        module.attributes[METADATA] = build.attribute(launch.to_json())


def _parameter(argument: ir.BlockArgument, given: dict[str, Any]) -> metadata.Parameter:
    return metadata.Parameter(
        name=given.get("tt.name", f"arg{argument.arg_number}"),
        type=given.get("tt.type", str(argument.type)),
        written=given.get("mtia.written", False),
        divisor=given.get("tt.divisibility", 1),
        equals=given.get("tt.equals"),
        alias_group=given.get("tt.alias_group"),
    )


def _entry_point(function: ir.Operation) -> metadata.Entry:
    core = attribute_of(function, "mtia.core", VECTOR_CORE)
    offset = 0 if core == VECTOR_CORE else STACK_BYTES[VECTOR_CORE]
    return metadata.Entry(core, attribute_of(function, "sym_name"), offset, STACK_BYTES[core])


class _Messages(dict[metadata.Message, int]):
    def __missing__(self, message: metadata.Message) -> int:
        return self.setdefault(message, len(self))


class _Entry:
    """Gives a function the arguments that a core starts with, and reads the kernel's own from the launch block."""

    def __init__(self, function: ir.Operation, messages: _Messages) -> None:
        body, i64 = body_of(function), build.integer(64)
        arguments, self.messages = list(body.arguments), messages
        self.launch, self.pe = (body.add_argument(i64, function.location) for _ in range(2))
        with ir.InsertionPoint(ops_in(body)[0]), function.location:
            for slot, argument in enumerate(arguments, LaunchSlot.FIRST_ARGUMENT):
                argument.replace_all_uses_with(self.slot(slot, argument.type))
        for _ in arguments:
            body.erase_argument(0)
        match_arguments(function)
        if "arg_attrs" in function.attributes:
            del function.attributes["arg_attrs"]

    def slot(self, number: int, type_: ir.Type) -> ir.Value:
        address = (Int(self.launch) + 8 * number).value
        if not is_bool(type_):
            return llvm.load(address, type_)
        return build.value("arith.trunci", [llvm.load(address, build.integer(8))], type_)


_rule: Rules[Callable[[_Entry, ir.Operation], Sequence[ir.Value] | None]] = Rules()


@_rule("mtia.launch_value")
def _launch_value(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    return [entry.slot(LaunchSlot[attribute_of(op, "slot").upper()], op.result.type)]


@_rule("mtia.pe_id")
def _pe_id(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    return [entry.pe]


@_rule("mtia.set")
def _set(entry: _Entry, op: ir.Operation) -> None:
    address = register_address(attribute_of(op, "context"), Register[attribute_of(op, "register")])
    llvm.store(Int(address).value, op.operands[0], volatile=True)


def _control(control: Control, word: ir.Value) -> None:
    # Volatile does not order the core's ordinary accesses with a hand-off. A fence does, and costs no instruction.
    with llvm.fenced():
        llvm.store(Int(control_address(control)).value, word, volatile=True)


@_rule("mtia.issue")
def _issue(entry: _Entry, op: ir.Operation) -> None:
    opcode, step = COMMANDS[attribute_of(op, "command")].opcode, attribute_of(op, "step", False)
    _control(Control.ISSUE, Int(ISSUE.pack(context=attribute_of(op, "context"), step=step, opcode=opcode)).value)


@_rule("mtia.write_control")
def _write_control(entry: _Entry, op: ir.Operation) -> None:
    _control(Control[attribute_of(op, "register")], op.operands[0])


@_rule("mtia.read_control")
def _read_control(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    address = control_address(Control[attribute_of(op, "register")])
    with llvm.fenced():
        return [llvm.load(Int(address).value, op.result.type, volatile=True)]


@_rule("mtia.message")
def _message(entry: _Entry, op: ir.Operation) -> None:
    for value in op.operands:
        _control(Control.MESSAGE_VALUE, value)
    number = entry.messages[metadata.Message(attribute_of(op, "template"), attribute_of(op, "types"))]
    _control(Control.TRAP if attribute_of(op, "trap") else Control.PRINT, Int(number).value)


@_rule("mtia.begin_program")
def _begin_program(entry: _Entry, op: ir.Operation) -> None:
    _control(Control.PROGRAM, op.operands[0])


@_rule("tt.barrier")
def _barrier(entry: _Entry, op: ir.Operation) -> None:
    if attribute_of(op, "all_pes"):
        _control(Control.BARRIER, Int(0).value)
    else:
        llvm.fence()


@_rule("mtia.load")
def _load(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    address, mask, other = op.operands
    volatile = attribute_of(op, "volatile", False)
    return branch(flag_of(mask), lambda: [llvm.load(address, other.type, volatile)], lambda: [other], [other.type])


@_rule("mtia.store")
def _store(entry: _Entry, op: ir.Operation) -> None:
    address, value, mask = op.operands
    with when(flag_of(mask)):
        llvm.store(address, value)


@_rule("mtia.atomic_rmw")
def _atomic_rmw(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    address, value, mask = op.operands
    kind, type_ = attribute_of(op, "kind"), value.type
    with llvm.fenced():
        return branch(
            flag_of(mask), lambda: [llvm.atomic(kind, address, value)], lambda: [build.constant(0, type_)], [type_]
        )


@_rule("mtia.atomic_cas")
def _atomic_cas(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    with llvm.fenced():
        return [llvm.compare_and_swap(*op.operands)]


@_rule("mtia.vector_load", "mtia.vector_store")
def _vector_access(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    address, *stored, mask, count = op.operands
    size, stride = bytes_of((stored or op.results)[0].type), attribute_of(op, "stride")
    action, place = "store" if stored else "load", [llvm.pointer(address)]
    if stride is None:
        name = "vp.scatter" if stored else "vp.gather"
    elif stride == size:
        name = f"vp.{action}"
    else:
        name, place = f"experimental.vp.strided.{action}", [*place, Int(stride).value]
    operands = [*stored, *place, mask, Int.of(count).cast(build.integer(32))]
    return llvm.intrinsic(name, operands, [each.type for each in op.results], aligned={len(stored): size})


@_rule("arith.constant")
def _constant(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    """Floats go as their bits: MLIR's LLVM is newer than llvmlite's, and spells them in ways that one cannot read."""
    type_, number = op.result.type, constant_of(op.result)
    if not is_float(type_):
        return [op.clone().result]
    size = bytes_of(type_)
    bits = np.array(op.attributes["value"] if number is None else number, f"f{size}").view(f"i{size}")
    integers = with_element(type_, build.integer(8 * size))
    if number is None:
        integer = build.value("arith.constant", [], integers, value=ir.DenseElementsAttr.get(bits, type=integers))
    else:
        integer = build.constant(int(bits), integers)
    return [build.value("llvm.bitcast", [build.value("llvm.freeze", [integer])], type_)]


@_rule("arith.fptosi", "arith.fptoui")
def _to_integer(entry: _Entry, op: ir.Operation) -> list[ir.Value]:
    """GPUs saturate, to 16 bits at least, where LLVM's plain conversion would be poison."""
    type_ = op.result.type
    wide = type_ if bits_of(type_) >= 16 else with_element(type_, build.integer(16))
    (result,) = llvm.intrinsic(f"{op.name.removeprefix('arith.')}.sat", list(op.operands), [wide])
    return [result if wide == type_ else build.value("arith.trunci", [result], type_)]
