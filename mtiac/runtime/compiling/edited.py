"""Compiles IR that a user hands back as text: what `--emit tt` or `--emit mtia` printed, perhaps edited."""

import dataclasses
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mtiac.dialects import mlir_context, mtia, tt
from mtiac.dialects.mtia.buffers import buffer_bytes
from mtiac.ir.attributes import plain
from mtiac.ir.locations import error_at, name_in
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import body_of, dialect_of, name_of, ops_in, walk
from mtiac.ir.text import parse
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE
from mtiac.passes.base import Pass, Step
from mtiac.passes.manager import Instruments, run_passes
from mtiac.passes.options import Options
from mtiac.runtime.compiling.compiler import Stages
from mtiac.target.errors import CompileError, MtiacError, did_you_mean
from mtiac.target.machine import Machine

_TWO_LEVELS = "mtiac compile takes what --emit tt or --emit mtia prints; mtiac opt runs passes on any other stage"
_COUNT = range(2**63)
_ON_FUNCTIONS: dict[str, type | range] = {
    **{mtia.KERNEL.name: str, mtia.FUNCTION_CORE.name: range(2), mtia.MERGED.name: _COUNT[1:]},
    **{mtia.LOCAL_BYTES.name: _COUNT, mtia.SPILL_BYTES.name: _COUNT},
}
_ON_ARGUMENTS: dict[str, type | range] = {
    **{"tt.name": str, "tt.type": str, "tt.divisibility": _COUNT[1:], "tt.equals": range(-(2**63), 2**63)},
    **{"tt.alias_group": _COUNT, "mtia.written": bool},
}


class EditedIr(Stages):
    def __init__(
        self,
        text: str,
        file: str,
        options: Options,
        machine: Machine,
        instruments: Instruments,
        print_locations: bool = False,
        on_remark: Callable[[str], None] | None = None,
    ) -> None:
        with mlir_context():
            module = parse(text, file).operation
            functions = _functions(module, file)
            self._is_converted = all(mtia.KERNEL.of(each) for each in functions)
            if self._is_converted:
                _check_local_memory(functions, machine)
                _check_tile(module, machine)
            else:
                _prepare_kernel(functions)
            super().__init__(module, options, machine, instruments, print_locations, on_remark)

    def _run(self, module: ir.Operation, steps: Sequence[Step], instruments: Instruments, given: ir.Operation) -> None:
        with failures_in_words():
            run_passes(module, steps, dataclasses.replace(instruments, verify=True))


def _functions(module: ir.Operation, file: str) -> list[func.FuncOp]:
    if not (functions := ops_in(body_of(module))):
        raise CompileError(f"{file} holds no kernel", hint=_TWO_LEVELS)
    for each in functions:
        if not isinstance(each, func.FuncOp):
            raise error_at(each, f"{name_of(each)} is not a kernel's function", _TWO_LEVELS)
        if len(each.body.blocks) != 1 or each.type.results:
            raise error_at(each, "a kernel's function has one block, and returns nothing", "store its results")
        _check_attributes(each)
    return functions


def _check_attributes(function: func.FuncOp) -> None:
    """MLIR verifies none of ours on its own function, and they go into the ELF."""
    own = {name: plain(function.attributes[name]) for name in function.attributes}
    for attributes, known in [(own, _ON_FUNCTIONS), *((each, _ON_ARGUMENTS) for each in own.get("arg_attrs", ()))]:
        for name, value in attributes.items():
            if name.startswith(("tt.", "mtia.")) and name not in known:
                raise error_at(function, f"there is no attribute {name} here", did_you_mean(name, known))
            if isinstance(allowed := known.get(name, object), range):
                if not (isinstance(value, int) and value in allowed):
                    raise error_at(function, f"{name} must be from {allowed[0]} to {allowed[-1]}, not {value!r}")
            elif not isinstance(value, allowed):
                raise error_at(function, f"{name} must be a {allowed.__name__}, not {value!r}")


def _check_local_memory(functions: list[func.FuncOp], machine: Machine) -> None:
    """Buffers may have been moved or deepened. Scratch buffers share bytes with one another, but with nothing else."""
    rings = {op: op.offset + op.bytes for each in functions for op in walk(each, mtia.DefineCb)}
    scratch = {op: op.offset + buffer_bytes(op.out) for each in functions for op in walk(each, mtia.Scratch)}
    places: list[tuple[mtia.DefineCb | mtia.Scratch, int]] = [*rings.items(), *scratch.items()]
    for op, end in places:
        if op.offset < FIRST_FREE_BYTE or end > machine.local.bytes:
            free = f"buffers lie between the stacks' end at {FIRST_FREE_BYTE} and local.bytes, {machine.local.bytes}"
            raise error_at(op, f"this buffer takes bytes {op.offset} to {end} of local memory", free)
    for ring, ring_end in rings.items():
        for buffer, end in scratch.items():
            if ring.offset < end and buffer.offset < ring_end:
                raise error_at(ring, f"CB {ring.cb} overlaps the scratch buffer at {buffer.offset}", "move one of them")
    for function in functions:
        mtia.LOCAL_BYTES.put(function, max([mtia.LOCAL_BYTES.of(function), *(end for _, end in places)]))


def _check_tile(module: ir.Operation, machine: Machine) -> None:
    """On the DPE of another machine, it would give wrong answers. The simulator stops what passes any other limit."""
    for op in walk(module, mtia.Banks):
        if op.tile != machine.dpe.tile:
            problem = f"this IR was made for dpe.tile = {op.tile}, and this machine has {machine.dpe.tile}"
            raise error_at(op, problem, "compile it with the same --machine, or from the tt level")


def _prepare_kernel(functions: list[func.FuncOp]) -> None:
    """Checks that it is at the `tt` level, and gives arguments written by hand their names and types."""
    kernel, *others = functions
    if others:
        raise error_at(others[0], "a file holds one kernel, with every call inlined", _TWO_LEVELS)
    for op in walk(kernel):
        if dialect_of(op) == "mtia" and not isinstance(op, mtia.LaunchValue | mtia.PeId):
            raise error_at(op, f"this IR is part of the way from tt to mtia: it has {name_of(op)}", _TWO_LEVELS)
    described = [
        dataclasses.replace(
            given, name=given.name or name_in(value.location) or None, type=given.type or _signature(value.type, kernel)
        )
        for value, given in zip(kernel.arguments, tt.arguments_of(kernel), strict=True)
    ]
    tt.describe_arguments(kernel, described)


def _signature(type_: ir.Type, kernel: func.FuncOp) -> str:
    if isinstance(type_, tt.PointerType):
        return "*" + _signature(tt.pointee_of(type_), kernel)
    if isinstance(type_, ir.F16Type | ir.F32Type | ir.F64Type):
        return f"fp{type_.width}"
    if str(type_) not in ("bf16", "i1", "i8", "i16", "i32", "i64"):
        raise error_at(kernel, f"a kernel cannot take a {type_}", "pass scalars and pointers")
    return str(type_)


@contextmanager
def failures_in_words() -> Iterator[None]:
    """A pass may trip over IR that the passes before it would not have left. That is as likely a mistake as a fault."""
    try:
        yield
    except (MtiacError, OSError):
        raise
    except Exception as error:
        selves = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
        name = next((each.pass_name() for each in selves if isinstance(each, Pass)), "a pass")
        hint = (
            "it expects what the passes before it leave, as `mtiac compile --dump-dir` shows; "
            "`mtiac opt --traceback` says where"
        )
        raise CompileError(f"{name} fails on this input, with {type(error).__name__}: {error}", hint=hint) from None
