"""Writes as C the IR that `convert-mtia-to-llvm` would be given."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from mtiac.codegen.c import words
from mtiac.codegen.c.code import Code, Level, call, choice, infix
from mtiac.codegen.c.expressions import expression, high_product, negation, type_of
from mtiac.codegen.c.header import HEADER_NAME, command_name
from mtiac.codegen.c.listing import Listing
from mtiac.codegen.c.manifest import c_type, write_manifest
from mtiac.dialects import mtia, tt
from mtiac.ir.locations import error_at, positions_of
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import (
    block_around,
    body_of,
    constant_of,
    name_of,
    ops_in,
    owner_of,
    terminator_of,
    users,
    values_of,
    walk,
)
from mtiac.ir.rules import Rules
from mtiac.target.metadata import Message, Metadata
from mtiac.target.registers import CORE_NAMES

LONGEST_FOLDED = 60  # characters; a longer expression gets a variable


def write_c(module: ir.OpView, metadata: Metadata) -> str:
    functions = {each.sym_name.value: each for each in walk(module, func.FuncOp)}
    named = tuple(replace(entry, symbol=CORE_NAMES[entry.core]) for entry in metadata.entries)
    types = {each.type for op in walk(module) for each in values_of(op)}
    lanes = sorted({each.shape[0] for each in types if isinstance(each, ir.VectorType)})
    parts = [
        "// `mtiac compile` builds this file, and `mtiac compile --print-header` shows its header.",
        write_manifest(replace(metadata, entries=named)),
        "\n".join([f"#include <{HEADER_NAME}>", *(f"MTIA_VECTORS({each});" for each in lanes)]),
        *(_Function(metadata).write(functions[each.symbol], CORE_NAMES[each.core]) for each in metadata.entries),
    ]
    return "\n\n".join(parts) + "\n"


class _Function:
    def __init__(self, metadata: Metadata) -> None:
        self.metadata, self.listing = metadata, Listing()
        self.codes: dict[ir.Value, Code] = {}

    def __getitem__(self, value: ir.Value) -> Code:
        return self.codes[value]

    def write(self, function: func.FuncOp, name: str) -> str:
        declarations = ["i64 pe"]
        for parameter, argument in zip(self.metadata.parameters, function.arguments, strict=True):
            declared, variable, type_ = c_type(parameter), self.listing.name(parameter.name), type_of(argument)
            declarations.append(f"{declared} {variable}".replace("* ", "*"))
            as_is = declared == str(type_)
            self.codes[argument] = Code(variable, type_) if as_is else Code(f"({type_}){variable}", type_, Level.PREFIX)
        self.block(function.entry_block)
        return "\n".join([f"void {name}({', '.join(declarations)}) {{", *self.listing.lines, "}"])

    def block(self, block: ir.Block) -> list[Code]:
        """Writes all but the terminator, and gives that one's operands."""
        for op in ops_in(block)[:-1]:
            self.listing.position = next(iter(positions_of(op.location)), None)
            operands = [self[each] for each in op.operands]
            if rule := expression.first_for(op):
                self.compute(op.result, rule(op, *operands))
            elif write := _statement.first_for(op):
                write(self, op, *operands)
            else:
                raise error_at(op, f"{name_of(op)} cannot be written in C", "write it with other operations")
        return [self[each] for each in terminator_of(block).operands]

    def compute(self, value: ir.Value, code: Code) -> None:
        """A pure value is written where it is used if it is a literal, or is used once and in its own block."""
        op, used_by = owner_of(value), users(value)
        is_literal = not len(op.operands) and not isinstance(op, mtia.LaunchValue)
        is_single = len(used_by) == 1 and block_around(used_by[0]) == block_around(op)
        is_form = all(isinstance(each, mtia.Set) and each.register.name.endswith("FORM") for each in used_by)
        if is_form or ((is_literal or is_single) and len(code.text) <= LONGEST_FOLDED):
            self.codes[value] = code
        else:
            self.declare(value, code)

    def declare(self, value: ir.Value, initial: Code | None = None) -> Code:
        self.codes[value] = variable = Code(self.listing.name(), type_of(value))
        self.listing.add(f"{variable.type} {variable}" + (f" = {initial};" if initial else ";"))
        return variable

    def effect(self, op: ir.OpView, code: Code) -> None:
        """Something that must happen here, and has a value."""
        if users(op.result):
            self.declare(op.result, code)
        else:
            self.do(f"(void){code.within(Level.PREFIX)}")

    def do(self, text: str, only_if: Code | None = None) -> None:
        self.listing.add(f"{text};" if only_if is None or only_if.text == "true" else f"if ({only_if}) {text};")

    def assign(self, variables: Sequence[Code], values: Sequence[Code]) -> None:
        """Assigns all at once: a value that reads a variable assigned before it is saved first."""
        pairs = [(variable, value) for variable, value in zip(variables, values, strict=True) if variable != value]
        for index, (variable, value) in enumerate(pairs):
            if {earlier.text for earlier, _ in pairs[:index]} & set(re.findall(r"\w+", value.text)):
                saved = Code(self.listing.name(f"next_{variable}"), variable.type)
                self.listing.add(f"{saved.type} {saved} = {value};", quote=False)
                pairs[index] = variable, saved
        for variable, value in pairs:
            self.listing.add(f"{variable} = {value};", quote=False)


# A rule takes the function, the operation, then the code of each operand.
_statement: Rules[Callable[..., None]] = Rules()


@_statement(scf.ForOp)
def _for(c: _Function, op: scf.ForOp, start: Code, stop: Code, step: Code, *initial: Code) -> None:
    counter, *carried = body_of(op).arguments
    variables = [c.declare(*pair) for pair in zip(carried, initial, strict=True)]
    c.codes.update(zip(op.results, variables, strict=True))
    c.codes[counter] = index = Code(c.listing.name("i"), type_of(counter))
    left, right = (each.unsigned() if "unsignedCmp" in op.attributes else each for each in (index, stop))
    advance = f"{index}++" if step.text == "1" else f"{index} += {step}"
    with c.listing.braces(f"for ({index.type} {index} = {start}; {left} < {right.within(Level.SUM)}; {advance})"):
        c.assign(variables, c.block(body_of(op)))


@_statement(scf.WhileOp)
def _while(c: _Function, op: scf.WhileOp, *initial: Code) -> None:
    tested = [c.declare(*pair) for pair in zip(body_of(op).arguments, initial, strict=True)]
    results = [c.declare(each) for each in op.results]
    c.codes.update(zip(body_of(op, 1).arguments, results, strict=True))
    with c.listing.braces("while (true)"):
        goes_on, *passed = c.block(body_of(op))
        c.assign(results, passed)
        c.do("break", only_if=negation(goes_on))
        c.assign(tested, c.block(body_of(op, 1)))


@_statement(scf.IfOp)
def _if(c: _Function, op: scf.IfOp, condition: Code) -> None:
    results = [c.declare(each) for each in op.results]
    for opening, region in zip((f"if ({condition})", "else"), op.regions, strict=True):
        for block in region.blocks:
            with c.listing.braces(opening):
                c.assign(results, c.block(block))


@_statement(arith.MulUIExtendedOp)
def _extended_product(c: _Function, op: arith.MulUIExtendedOp, left: Code, right: Code) -> None:
    low, high = op.results
    if users(low):
        c.compute(low, infix(left, "*", right))
    c.compute(high, high_product(left, right))


@_statement(mtia.Set)
def _set(c: _Function, op: mtia.Set, value: Code) -> None:
    register = op.register.name
    spelled = words.form(op.value, c.codes.__getitem__) if register.endswith("FORM") else value
    c.do(f"mtia_set({op.context}, {register}, {spelled})")


@_statement(mtia.Issue)
def _issue(c: _Function, op: mtia.Issue) -> None:
    macro = "mtia_issue_and_step" if op.step else "mtia_issue"
    c.do(f"{macro}({op.context}, {command_name(op.command.name)})")


@_statement(mtia.WriteControl)
def _write_control(c: _Function, op: mtia.WriteControl, value: Code) -> None:
    register = op.register.name
    c.do(words.control(register, constant_of(op.value)) or f"mtia_write({register}, {value})")


@_statement(mtia.ReadControl)
def _read_control(c: _Function, op: mtia.ReadControl) -> None:
    c.effect(op, call("mtia_read", type_of(op.result), op.register.name))


@_statement(mtia.Message)
def _message(c: _Function, op: mtia.Message, *values: Code) -> None:
    for value in values:
        c.do(f"mtia_write(MESSAGE_VALUE, {value})")
    number = c.metadata.messages.index(Message(op.template, op.types))
    c.do(f"mtia_write({'TRAP' if op.trap else 'PRINT'}, {number})")


@_statement(mtia.BeginProgram)
def _begin_program(c: _Function, op: mtia.BeginProgram, number: Code) -> None:
    c.do(f"mtia_write(PROGRAM, {number})")


@_statement(tt.Barrier)
def _barrier(c: _Function, op: tt.Barrier) -> None:
    c.do("mtia_write(BARRIER, 0)" if op.all_pes else "mtia_fence()")


def _pointer(address: Code, type_: object) -> str:
    return f"({type_} *){address.exact().within(Level.PREFIX)}"


def _masked(mask: Code, value: Code, other: Code) -> Code:
    return value if mask.text == "true" else choice(mask, value, other)


@_statement(mtia.Load)
def _load(c: _Function, op: mtia.Load, address: Code, mask: Code, other: Code) -> None:
    pointer = _pointer(address, f"volatile {other.type}" if op.volatile else other.type)
    c.effect(op, _masked(mask, Code(f"*{pointer}", other.type, Level.PREFIX), other))


@_statement(mtia.Store)
def _store(c: _Function, op: mtia.Store, address: Code, value: Code, mask: Code) -> None:
    c.do(f"*{_pointer(address, value.type)} = {value}", only_if=mask)


@_statement(mtia.AtomicRmw)
def _atomic(c: _Function, op: mtia.AtomicRmw, address: Code, value: Code, mask: Code) -> None:
    kind, type_ = op.kind, value.type
    value = value.unsigned() if kind in ("umin", "umax") else value
    operands = (_pointer(address, value.type), value)
    if kind == "exch":
        old = call("mtia_exchange", type_, *operands)
    else:
        old = call("mtia_atomic", value.type, kind.lstrip("uf"), *operands).to(type_)
    c.effect(op, _masked(mask, old, Code("0", type_, as_int=True)))


@_statement(mtia.AtomicCas)
def _compare_and_swap(c: _Function, op: mtia.AtomicCas, address: Code, expected: Code, value: Code) -> None:
    c.effect(op, call("mtia_compare_and_swap", value.type, _pointer(address, value.type), expected, value))


@_statement(mtia.VectorAccess)
def _vector_access(c: _Function, op: mtia.VectorAccess, address: Code, *rest: Code) -> None:
    *stored, mask, count = rest
    type_, stride = stored[0].type if stored else type_of(op.result), op.stride
    lanes = "true" if constant_of(op.mask) else mask
    if stride is None:
        access = call("mtia_scatter" if stored else "mtia_gather", type_, type_, address, *stored, lanes, count)
    else:
        access = call("mtia_store" if stored else "mtia_load", type_, type_, address, stride, *stored, lanes, count)
    if stored:
        c.do(access.text)
    else:
        c.effect(op, access)
