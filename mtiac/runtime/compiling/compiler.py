"""Takes one specialisation of a kernel through the frontend, the passes and code generation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from mtiac.dialects.context import mlir_context
from mtiac.dialects.mlir import ir, to_llvm_ir
from mtiac.frontend.arguments import GlobalsRead
from mtiac.frontend.kernel import build_module
from mtiac.language.functions import JitFunction
from mtiac.passes.base import Step
from mtiac.passes.manager import Instruments, run_passes
from mtiac.passes.options import Options
from mtiac.runtime.compiling import cache
from mtiac.runtime.compiling.reproducer import is_our_fault, save_reproducer
from mtiac.runtime.launching.executable import Executable
from mtiac.target.machine import Machine, as_compiler_sees
from mtiac.target.metadata import Metadata

TEXT_STAGES = ("tt", "mtia", "c", "llvm", "asm")
_TRITON_STAGES = {"ttir": "tt", "llir": "llvm"}
_GPU_STAGES = ("ttgir", "ptx", "cubin", "sass", "amdgcn", "hsaco")


def _text(module: ir.Operation, locations: bool) -> str:
    return str(module.get_asm(enable_debug_info=locations, assume_verified=True))


class Compilation(Mapping[str, str]):
    """Maps each of `TEXT_STAGES` to its text. A stage after `tt` runs when it, or a later one, is first asked for.

    The executable may come from the disk's cache, in which case the passes are not even imported.
    """

    def __init__(
        self,
        function: JitFunction,
        arguments: Sequence[Any],
        options: Options,
        machine: Machine,
        instruments: Instruments,
        debug: bool = False,
        print_locations: bool = False,
        on_remark: Callable[[str], None] | None = None,
        pid_mapping: JitFunction | None = None,
    ) -> None:
        self.globals_read = GlobalsRead()
        self._options, self.machine, self._instruments = options, machine, instruments
        self._target = as_compiler_sees(machine)
        self._print_locations, self._on_remark = print_locations, on_remark
        self._own_mapping = pid_mapping is not None
        with mlir_context():
            self._tt = build_module(
                function, arguments, debug=debug, globals_read=self.globals_read, pid_mapping=pid_mapping
            ).operation
        self.key = cache.key_of(_text(self._tt, locations=True), repr(options), repr(self._target))

    @cached_property
    def tt(self) -> str:
        return _text(self._tt, self._print_locations)

    @cached_property
    def _mtia(self) -> ir.Operation:
        from mtiac.passes.pipeline import to_mtia
        from mtiac.passes.remarks import remarks_of

        with mlir_context():
            module = self._after(self._tt, to_mtia(self._options, self._target), self._instruments)
            if self._on_remark:
                for remark in remarks_of(module):
                    self._on_remark(remark)
            return module

    @cached_property
    def mtia(self) -> str:
        return _text(self._mtia, self._print_locations)

    @cached_property
    def _lowered(self) -> tuple[str, Metadata]:
        from mtiac.passes.pipeline import metadata_of, to_llvm

        with mlir_context():
            module = self._after(self._mtia, to_llvm(self._options, self._target), self._instruments)
            return to_llvm_ir(module), replace(metadata_of(module), own_mapping=self._own_mapping)

    @property
    def llvm(self) -> str:
        return self._lowered[0]

    @cached_property
    def c(self) -> str:
        from mtiac.codegen.c.writer import write_c
        from mtiac.passes.pipeline import to_registers

        steps, metadata = to_registers(self._options, self._target), self._lowered[1]
        with mlir_context():
            return write_c(self._after(self._mtia, steps, Instruments()), metadata)

    @cached_property
    def asm(self) -> str:
        from mtiac.codegen.backend import assembly  # LLVM is slow to load

        return assembly(*self._lowered, self._target)

    @cached_property
    def executable(self) -> Executable:
        is_watched = self._on_remark is not None or self._instruments != Instruments()
        if is_watched or (executable := cache.fetch(self.key)) is None:
            executable = self._build()
            cache.store(self.key, executable)
        return executable

    def _build(self) -> Executable:
        from mtiac.codegen.backend import build_elf

        text, metadata = self._lowered
        return Executable(build_elf(text, metadata, self._target), metadata)

    def _after(self, before: ir.Operation, steps: Sequence[Step], instruments: Instruments) -> ir.Operation:
        """What the passes make of a module. They get a copy, so a stage that was interrupted can be asked for again."""
        module = before.clone(ip=False).operation
        try:
            run_passes(module, steps, instruments)
        except Exception as error:
            if is_our_fault(error):
                save_reproducer(error, _text(before, locations=True), steps, self._target)
            raise
        return module

    def __getitem__(self, stage: str) -> str:
        stage = _TRITON_STAGES.get(stage, stage)
        if stage not in TEXT_STAGES:
            why = "only a GPU has it. Here the machine code is .asm['asm'] or .elf, and " * (stage in _GPU_STAGES)
            raise KeyError(f"{stage}: {why}the stages are {', '.join(TEXT_STAGES)}")
        return str(getattr(self, stage))

    def __iter__(self) -> Iterator[str]:
        return iter(TEXT_STAGES)

    def __len__(self) -> int:
        return len(TEXT_STAGES)
