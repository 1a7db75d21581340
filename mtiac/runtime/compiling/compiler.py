"""Takes one specialisation of a kernel through the frontend, the passes and code generation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from mtiac.dialects import mlir_context, mtia, tt
from mtiac.frontend.kernel import build_module
from mtiac.ir.mlir import ir, to_llvm_ir
from mtiac.ir.query import body_of, walk
from mtiac.ir.text import text_of
from mtiac.language.functions import JitFunction
from mtiac.passes.base import Step
from mtiac.passes.manager import Instruments, run_passes
from mtiac.passes.options import OWN_MAPPING, Options
from mtiac.runtime.compiling import cache
from mtiac.runtime.compiling.reproducer import is_our_fault, save_reproducer
from mtiac.runtime.launching.executable import Executable
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine, as_compiler_sees
from mtiac.target.metadata import Metadata

T = TypeVar("T")

TEXT_STAGES = ("tt", "mtia", "c", "llvm", "asm")
_TRITON_STAGES = {"ttir": "tt", "llir": "llvm"}
_GPU_STAGES = ("ttgir", "ptx", "cubin", "sass", "amdgcn", "hsaco")


class _stage(Generic[T]):
    """A `cached_property` that is computed inside `mlir_context`. Python 3.11's holds a lock that a fork inherits."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, stages: "Stages", _: type) -> T:
        with mlir_context():
            if (name := self._compute.__name__) not in vars(stages):
                vars(stages)[name] = self._compute(stages)
            result: T = vars(stages)[name]
        return result


class Stages(Mapping[str, str]):
    """Maps each of `TEXT_STAGES` to its text. A stage runs when it, or a later one, is first asked for.

    The executable may come from the disk's cache, in which case the passes are not even imported.
    """

    _is_converted = False  # whether the module that it starts from is at the `mtia` level already

    def __init__(
        self,
        module: ir.Operation,
        options: Options,
        machine: Machine,
        instruments: Instruments,
        print_locations: bool,
        on_remark: Callable[[str], None] | None,
    ) -> None:
        self._start, self._options, self.machine, self._instruments = module, options, machine, instruments
        self._target = as_compiler_sees(machine)
        self._planned = self._target  # what the passes plan for, which is less if the stacks turn out to need room
        self._print_locations, self._on_remark = print_locations, on_remark
        self.key = cache.key_of(text_of(module, locations=True), repr(options), repr(self._target))

    @_stage
    def tt(self) -> str:
        if self._is_converted:
            raise MtiacError("this IR is past the tt level; it compiles to mtia, c, llvm, asm or elf")
        return text_of(self._start, self._print_locations)

    @_stage
    def _mtia(self) -> ir.Operation:
        from mtiac.passes.pipeline import to_mtia
        from mtiac.passes.remarks import remarks_of

        steps = [] if self._is_converted else to_mtia(self._options, self._planned)
        module = self._after(self._start, steps, self._instruments)
        if self._on_remark:
            for remark in remarks_of(module):
                self._on_remark(str(remark))
        return module

    def remarks(self) -> Sequence[tuple[str, int, str]]:
        """Each has a file, a line and a text. The passes run for them even if the executable came from the cache."""
        return self._remarks

    def merges_programs(self) -> bool:
        with mlir_context():
            return any(mtia.MERGED.of(function) > 1 for function in body_of(self._mtia).operations)

    @_stage
    def _remarks(self) -> Sequence[tuple[str, int, str]]:
        from mtiac.passes.remarks import remarks_of

        return remarks_of(self._mtia)

    @_stage
    def mtia(self) -> str:
        return text_of(self._mtia, self._print_locations)

    @_stage
    def _lowered(self) -> tuple[str, Metadata]:
        from mtiac.passes.pipeline import metadata_of, to_llvm

        module = self._after(self._mtia, to_llvm(self._options, self._planned), self._instruments)
        return to_llvm_ir(module), replace(metadata_of(module), own_mapping=_has_own_mapping(self._start))

    @property
    def llvm(self) -> str:
        return self._lowered[0]

    @_stage
    def c(self) -> str:
        from mtiac.codegen.c.writer import write_c
        from mtiac.passes.pipeline import to_registers

        metadata = self._built.metadata  # first, since it settles the stacks and so `_planned`
        return write_c(self._after(self._mtia, to_registers(self._options, self._planned), Instruments()), metadata)

    @_stage
    def asm(self) -> str:
        from mtiac.codegen.backend import assembly  # LLVM is slow to load

        return assembly(*self._lowered, self._target)

    @_stage
    def executable(self) -> Executable:
        is_watched = self._on_remark is not None or self._instruments != Instruments()
        if is_watched or (executable := cache.fetch(self.key)) is None:
            executable = self._built
            cache.store(self.key, executable)
        return executable

    @_stage
    def _built(self) -> Executable:
        from mtiac.codegen.backend import build_elf, metadata_in
        from mtiac.codegen.stacks import StacksDoNotFit

        while True:
            try:
                elf = build_elf(*self._lowered, self._target)
                return Executable(elf, metadata_in(elf))
            except StacksDoNotFit as error:
                if self._is_converted:  # its buffers have their places
                    raise
                self._planned = error.leaving_room(self._planned)
                del self._mtia, self._lowered

    def _after(self, given: ir.Operation, steps: Sequence[Step], instruments: Instruments) -> ir.Operation:
        """What the passes make of a module. They get a copy, so a stage that was interrupted can be asked for again."""
        module = given.clone(ip=False).operation
        self._run(module, steps, instruments, given)
        return module

    def _run(self, module: ir.Operation, steps: Sequence[Step], instruments: Instruments, given: ir.Operation) -> None:
        try:
            run_passes(module, steps, instruments)
        except Exception as error:
            if is_our_fault(error):
                save_reproducer(error, text_of(given, locations=True), steps, self._planned)
            raise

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


def _has_own_mapping(module: ir.Operation) -> bool:
    """At either level. It is asked before the passes, which drop the loop of a mapping that deals nothing."""
    return any(isinstance(op, tt.PidMapping) or mtia.PROGRAMS.of(op) == OWN_MAPPING for op in walk(module))


class Compilation(Stages):
    """The stages of a kernel in Python, whose `tt` is made at once."""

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
        with mlir_context():
            module = build_module(function, arguments, debug=debug, pid_mapping=pid_mapping)
            super().__init__(module.operation, options, machine, instruments, print_locations, on_remark)
