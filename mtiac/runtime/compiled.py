"""What compiling or launching a kernel gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from mtiac.language.target_info import GPUTarget, host_target
from mtiac.runtime import hooks
from mtiac.runtime.arguments.signature import tritons_entry
from mtiac.runtime.compiling.source_key import Dependencies
from mtiac.runtime.launching.executable import Executable
from mtiac.runtime.settings import active_settings
from mtiac.sim.interface import Report
from mtiac.target.machine import Machine

if TYPE_CHECKING:
    from mtiac.runtime.compiling.compiler import Compilation


class KernelMetadata(SimpleNamespace):
    """Scripts take Triton's for a named tuple."""

    @property
    def _fields(self) -> tuple[str, ...]:
        return tuple(vars(self))

    def _asdict(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class Source:
    """A kernel and its described arguments, as Triton's hooks expect to see them."""

    fn: Any
    arguments: tuple[Any, ...]

    @property
    def name(self) -> str:
        return str(self.fn.name)

    @cached_property
    def signature(self) -> dict[str, Any]:
        return {
            each.name: "constexpr" if each.is_constexpr else tritons_entry(argument)
            for each, argument in zip(self.fn.params, self.arguments, strict=True)
        }

    @property
    def constants(self) -> dict[tuple[int], Any]:
        return {(n,): self.arguments[n] for n, entry in enumerate(self.signature.values()) if entry == "constexpr"}


def current_target() -> GPUTarget:
    settings = active_settings()
    return host_target(settings.cuda_capability if settings.as_cuda else None)


def gpu_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The launch's keywords, over Triton's defaults."""
    sizes = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, "warp_size": 32, "cluster_dims": (1, 1, 1)}
    fuses = active_settings().compiler_options(keywords).fuse_arithmetic
    others = {"enable_fp_fusion": fuses, "launch_cooperative_grid": False, "debug": False}
    return sizes | others | {"maxnreg": None, "extern_libs": None, **keywords}


@dataclass(frozen=True, eq=False)
class CompiledKernel:
    """One specialisation of a kernel. A launch returns it with that launch's `report`."""

    src: Source
    asm: "Compilation"
    executable: Executable
    dependencies: Dependencies
    keywords: Mapping[str, Any] = field(default_factory=dict)  # launch keywords that are not parameters
    report: Report | None = None

    n_regs = 32  # a core's integer registers
    n_spills = 0  # Triton counts a GPU thread's; there are none here
    n_max_threads = 1024  # CUDA's limit, so that scripts rule out no `num_warps`

    @property
    def function(self) -> Any:
        """The jit function, which serves as Triton's handle for the code."""
        return self.src.fn

    @property
    def constants(self) -> dict[str, Any]:
        """The constexpr parameters' values."""
        return {self.function.arg_names[number]: self.src.arguments[number] for number in self.function.constexprs}

    @property
    def name(self) -> str:
        if self.function._repr is None:
            return self.src.name
        constants = {self.function.arg_names[number]: value for (number,), value in self.src.constants.items()}
        return str(self.function.repr(SimpleNamespace(constants=constants, signature=self.src.signature)))

    @property
    def elf(self) -> bytes:
        return self.executable.elf

    kernel = elf  # Triton's name

    @property
    def hash(self) -> str:
        return self.asm.key

    @property
    def machine(self) -> Machine:
        return self.asm.machine

    @property
    def metadata(self) -> KernelMetadata:
        """What scripts read of a kernel that Triton compiled. `shared` is the local memory used, in bytes."""
        memory = {"shared": self.executable.metadata.local_bytes, "global_scratch_size": 0, "global_scratch_align": 1}
        identity = {"name": self.name, "hash": self.hash, "target": current_target()}
        return KernelMetadata(**identity, **memory, **gpu_options(self.keywords))

    @property
    def packed_metadata(self) -> tuple[int, int, int]:
        metadata = self.metadata
        return metadata.num_warps, metadata.num_ctas, metadata.shared

    def __repr__(self) -> str:
        """A notebook shows this after a cell that ends in a launch."""
        ran = f", {self.report.cycles:,} simulated cycles" if self.report else ""
        return f"<CompiledKernel {self.name}{ran}>"

    def __deepcopy__(self, _: Any) -> "CompiledKernel":
        return self  # nothing in it changes, and IR cannot be copied so

    def _init_handles(self) -> None:
        """Scripts call this to load the kernel onto a GPU before they read `n_regs`."""

    def result(self, ignore_errors: bool = False) -> "CompiledKernel":
        """Under `AsyncCompileMode`, scripts take it for a future."""
        return self

    def launch_metadata(self, grid: Sequence[int], stream: Any, *args: Any) -> hooks.LaunchDescription:
        def describe() -> dict[str, Any]:
            named, more = dict(zip(self.function.arg_names, args, strict=False)), self.function.launch_metadata
            return {"name": self.name, **(more(grid, self.metadata, named) if more else {})}

        return hooks.LaunchDescription(describe)

    def __getitem__(self, grid: Any) -> Any:
        """Launch with the same constants and options. Arguments that the code does not suit get code that does."""

        def launch(*args: Any, **kwargs: Any) -> Any:
            names, fixed = self.function.arg_names, self.constants
            if len(args) == len(names) - len(fixed):
                args, kwargs = (), dict(zip([n for n in names if n not in fixed], args, strict=True)) | kwargs
            constants = {name: value for name, value in fixed.items() if name not in names[: len(args)]}
            return self.function[grid](*args, **{**constants, **self.keywords, **kwargs})

        return launch

    def run(self, x: int, y: int, z: int, *handles_then_arguments: Any) -> None:
        """Triton's bare launcher, which libraries call to save time.

        After the grid come a stream, the function, two kinds of metadata and two hooks, which `self` knows already.
        """
        self[x, y, z](*handles_then_arguments[6:])
