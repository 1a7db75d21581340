"""Drives LLVM. Each core's code is a module of its own, so that the scalar core never meets a vector instruction."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

from mtiac.codegen.link import check_size, link, undefined_names
from mtiac.codegen.stacks import with_fitting_stacks
from mtiac.target.assumptions import made_for
from mtiac.target.elf import Object, read_object
from mtiac.target.errors import CompileError
from mtiac.target.machine import Machine
from mtiac.target.metadata import SECTION, Metadata
from mtiac.target.registers import VECTOR_CORE

TRIPLE = "riscv64-unknown-elf"
SCALAR_FEATURES = "+m,+a,+f,+d,+zfh,-c,-relax"
RUNTIME_FILE = Path(__file__).with_name("runtime.ll")

_DEFINITION = re.compile(r"^(define .*?)((?: !\w+ !\d+)* \{)$", re.MULTILINE)
_INLINE_ASSEMBLY = re.compile(r'^module asm|^[^"\n]*\bcall(br)?\b[^"\n]* asm [^"\n]*"', re.MULTILINE)


@dataclass(frozen=True)
class _Core:
    features: str
    # Without "no-builtins" LLVM turns loops into calls to a libc that is not there.
    attributes: str = 'nounwind "no-builtins"'


SCALAR = _Core(SCALAR_FEATURES)


def build_elf(text: str, metadata: Metadata, machine: Machine, fit_stacks: bool = True) -> bytes:
    """Optimise a kernel's LLVM IR, emit it and link it. The ELF's metadata gains the machine, and its own stacks."""
    objects = [_emit_object(text, symbol, core) for symbol, core in _entries(metadata, machine)]
    if fit_stacks:
        metadata = with_fitting_stacks(metadata, objects, machine)
    objects += [_runtime_object(name) for name in sorted(undefined_names(objects) & _runtime_names())]
    return link(objects, made_for(machine, metadata))


def metadata_in(elf: bytes) -> Metadata:
    """Of an ELF that `build_elf` has just made."""
    (section,) = (each for each in read_object(elf).sections if each.name == SECTION)
    return Metadata.from_json(section.data.decode())


def assembly(text: str, metadata: Metadata, machine: Machine) -> str:
    """The code that `build_elf` emits for each core, as text."""
    listings = []
    for symbol, core in _entries(metadata, machine):
        with _optimised(text, symbol, core) as module:
            listings.append(_target_machine(core).emit_assembly(module))
    return "\n".join(listings)


def scalar_core_ir(text: str, symbol: str) -> str:
    """What is left of the module once it is optimised for the scalar core's entry."""
    with _optimised(text, symbol, SCALAR) as module:
        return str(module)


def _entries(metadata: Metadata, machine: Machine) -> list[tuple[str, _Core]]:
    bits = machine.vector.register_bytes * 8
    # An exact vscale makes the register length a constant, so no code reads `vlenb`.
    exact_length = f"vscale_range({bits // 64},{bits // 64})"
    vector = _Core(f"{SCALAR.features},+v,+zvfh,+zvl{bits}b", f"{SCALAR.attributes} {exact_length}")
    return [(entry.symbol, vector if entry.core == VECTOR_CORE else SCALAR) for entry in metadata.entries]


def _emit_object(text: str, symbol: str, core: _Core) -> Object:
    target = _target_machine(core)
    with _optimised(text, symbol, core) as module:
        constants = [each.global_value_type for each in module.global_variables if not each.is_declaration]
        check_size(sum(map(target.target_data.get_abi_size, constants)))  # LLVM would write out every byte
        return read_object(target.emit_object(module))


@cache
def _runtime_names() -> set[str]:
    return set(re.findall(r"^define (?!internal).*?@(\w+)\(", RUNTIME_FILE.read_text(encoding="utf-8"), re.MULTILINE))


@cache
def _runtime_object(name: str) -> Object:
    return _emit_object(RUNTIME_FILE.read_text(encoding="utf-8"), name, SCALAR)


@contextmanager
def _optimised(text: str, symbol: str, core: _Core) -> Iterator[llvm.ModuleRef]:
    """The function `symbol` and what it uses."""
    target = _target_machine(core)
    # Left to the garbage collector after an error, the context may go before the module, which ends the process.
    with llvm.create_context() as context, _parse(_DEFINITION.sub(rf"\1 {core.attributes}\2", text), context) as module:
        module.triple, module.data_layout = TRIPLE, str(target.target_data)
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.linkage != llvm.Linkage.appending:
                value.linkage = "internal"
        module.get_function(symbol).linkage = "external"
        _optimise(module, target)
        yield module


def _optimise(module: llvm.ModuleRef, target: llvm.TargetMachine) -> None:
    # The passes have already chosen what to unroll and vectorise.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_interleaving = tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(target, tuning)
    builder.getModulePassManager().run(module, builder)


def _parse(text: str, context: llvm.ContextRef) -> llvm.ModuleRef:
    """Parse and check a module. Whatever is wrong with it after this point aborts the process."""
    if " asm " in text and _INLINE_ASSEMBLY.search(text):
        raise CompileError("inline assembly cannot be compiled for MTIA")
    with ExitStack() as if_rejected:
        try:
            module = if_rejected.enter_context(llvm.parse_assembly(text, context))
            module.verify()
        except RuntimeError as error:
            raise CompileError(f"LLVM rejects the generated code: {str(error).strip()}") from None
        if_rejected.pop_all()
    return module


@cache
def _target_machine(core: _Core) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # The small code model reaches the top 2 GB of the address space, where the code is.
    return llvm.Target.from_triple(TRIPLE).create_target_machine(
        cpu="generic-rv64", features=core.features, reloc="static", codemodel="small", abiname="lp64d"
    )
