"""`@jit`, and `kernel[grid](...)`: compile for these arguments unless that has been done, then launch."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from mtiac.frontend.foreign import adopt
from mtiac.language import environment
from mtiac.language.functions import JitFunction
from mtiac.language.target_info import TARGET
from mtiac.passes.options import OPTION_NAMES
from mtiac.runtime import hooks
from mtiac.runtime.arguments.arrays import MockTensor, is_torch
from mtiac.runtime.arguments.specialize import cache_key, specialize
from mtiac.runtime.compiling.source_key import source_key
from mtiac.runtime.launching.executable import Executable, normal_grid
from mtiac.runtime.settings import GPU_OPTIONS, SIMULATION_KEYWORDS, active_settings
from mtiac.sim.interface import Report
from mtiac.target.errors import CompileError, LaunchError, did_you_mean
from mtiac.target.machine import Machine

if TYPE_CHECKING:
    from mtiac.runtime.compiling.compiler import Compilation

LAUNCH_KEYWORDS = (*OPTION_NAMES, *SIMULATION_KEYWORDS, "debug", *GPU_OPTIONS)


class KernelInterface:
    """Anything that is launched as `kernel[grid](...)`."""

    arg_names: list[str]

    def run(self, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        raise NotImplementedError

    def warmup(self, /, *args: Any, grid: Any, **kwargs: Any) -> Any:
        """Compile without launching. A torch dtype may stand for a tensor."""
        args = tuple(MockTensor(each) if is_torch(each, "dtype") else each for each in args)
        return self.run(*args, grid=grid, warmup=True, **kwargs)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        def launch(*args: Any, **kwargs: Any) -> Any:
            for name in kwargs.keys() & {"grid", "warmup"}:
                raise LaunchError(f"`{name}` cannot be a launch's keyword; pass a parameter of that name by position")
            hooks.before_launch(self, grid, args, kwargs)
            return self.run(*args, grid=grid, warmup=False, **kwargs)

        return launch

    def __class_getitem__(cls, _: Any) -> type:
        return cls


@dataclass(frozen=True, eq=False)
class CompiledKernel:
    """One specialisation of a kernel. A launch returns it with that launch's `report`."""

    function: "JITFunction"
    asm: "Compilation"
    executable: Executable
    constants: Mapping[str, Any]  # the constexpr parameters' values
    keywords: Mapping[str, Any] = field(default_factory=dict)  # launch keywords that are not parameters
    report: Report | None = None

    n_regs = 32  # a core's integer registers
    n_spills = 0  # Triton counts a GPU thread's; there are none here

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def elf(self) -> bytes:
        return self.executable.elf

    @property
    def hash(self) -> str:
        return self.asm.key

    @property
    def machine(self) -> Machine:
        return self.asm.machine

    @property
    def metadata(self) -> SimpleNamespace:
        """What scripts read of a kernel that Triton compiled. `shared` is the local memory used, in bytes."""
        gpu_options = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, **self.keywords}
        shared = self.executable.metadata.local_bytes
        return SimpleNamespace(name=self.name, hash=self.hash, target=TARGET, shared=shared, **gpu_options)

    def __repr__(self) -> str:
        """A notebook shows this after a cell that ends in a launch."""
        ran = f", {self.report.cycles:,} simulated cycles" if self.report else ""
        return f"<CompiledKernel {self.name}{ran}>"

    def _init_handles(self) -> None:
        """Scripts call this to load the kernel onto a GPU before they read `n_regs`."""

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        """Launch with the same constants and options. Arguments that the code does not suit get code that does."""

        def launch(*args: Any, **kwargs: Any) -> Any:
            names = self.function.arg_names
            if len(args) == len(names) - len(self.constants):
                args, kwargs = (), dict(zip([n for n in names if n not in self.constants], args, strict=True)) | kwargs
            constants = {name: value for name, value in self.constants.items() if name not in names[: len(args)]}
            return self.function[grid](*args, **{**constants, **self.keywords, **kwargs})

        return launch


class JITFunction(JitFunction, KernelInterface):
    """A kernel, or a function that kernels call."""

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
        launch_metadata: Callable[..., dict[str, Any]] | None = None,
        noinline: bool | None = None,  # this and the next two are Triton's, and change nothing
        repr: Callable[..., str] | None = None,
        version: Any = None,
    ) -> None:
        super().__init__(fn)
        self.do_not_specialize = self._names(do_not_specialize)
        self.do_not_specialize_on_alignment = self._names(do_not_specialize_on_alignment)
        self.debug, self.launch_metadata = debug, launch_metadata
        self.constexprs = [parameter.num for parameter in self.params if parameter.is_constexpr]
        self.pre_run_hooks: list[Callable[..., Any]] = []
        self._kernels: dict[Hashable, CompiledKernel] = {}

    @property
    def cache_key(self) -> str:
        """Changes with the source, and with the functions and globals that it names."""
        return source_key(self)

    def add_pre_run_hook(self, hook: Callable[..., Any]) -> None:
        self.pre_run_hooks.append(hook)

    def run(self, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> CompiledKernel:
        for hook in self.pre_run_hooks:
            hook(*args, **kwargs)
        bound, keywords = self._bind(args, kwargs)
        special = specialize(self, bound, self.do_not_specialize, self.do_not_specialize_on_alignment)
        kernel = self.compile(special.arguments, keywords)
        if warmup:
            return kernel
        sizes = normal_grid(grid(bound) if callable(grid) else grid)
        describe = partial(self.launch_metadata, sizes, kernel.metadata, bound) if self.launch_metadata else dict
        with hooks.launching(self.name, describe):
            report = kernel.executable.launch(sizes, special.values, keywords)
        return replace(kernel, report=report)

    def compile(self, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> CompiledKernel:
        """The kernel for these arguments, described as the frontend takes them."""
        from mtiac.runtime.compiling.compiler import Compilation  # MLIR is slow to load

        hooks.before_compile(self, arguments, keywords)
        settings = active_settings()
        options, debug = settings.compiler_options(keywords), self.wants_debug(keywords)
        machine, mapping = settings.machine(), own_mapping(keywords)
        variables = environment.F32_DEFAULT.get(), environment.ALLOW_NON_CONSTEXPR_GLOBALS.get()
        key = cache_key(arguments), options, machine, debug, mapping, variables
        if key not in self._kernels or self._kernels[key].asm.globals_read.changed():
            compilation = Compilation(
                self, arguments, options, machine, settings.instruments(), debug, pid_mapping=mapping
            )
            constants = {self.arg_names[number]: arguments[number] for number in self.constexprs}
            self._kernels[key] = CompiledKernel(self, compilation, compilation.executable, constants)
        return replace(self._kernels[key], keywords=keywords)

    def check_defines(self, names: Iterable[str]) -> None:
        """Refuses a -D flag that names nothing which this kernel takes."""
        own = ", ".join(self.arg_names[number] for number in self.constexprs) or "none"
        for name in names:
            if name not in (*self.arg_names, *GPU_OPTIONS):
                hint = did_you_mean(name, self.arg_names) or f"its constants: {own}"
                raise CompileError(f"-D names {name}, which is no parameter of {self.name}", hint=hint)

    def wants_debug(self, keywords: Mapping[str, Any]) -> bool:
        """Whether `tl.device_assert` checks anything."""
        return bool(keywords.get("debug", self.debug)) or environment.DEBUG.get()

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each parameter's argument, and the keywords that are not parameters."""
        keywords = {name: value for name, value in kwargs.items() if name not in self.arg_names}
        for name in keywords.keys() - LAUNCH_KEYWORDS:
            advice = (
                did_you_mean(name, [*self.arg_names, *LAUNCH_KEYWORDS], "`")
                or f"its parameters are {', '.join(self.arg_names)}"
            )
            raise LaunchError(f"`{name}` is neither a parameter of {self.name} nor an option; {advice}")
        try:
            bound = self.signature.bind(*args, **{name: kwargs[name] for name in kwargs.keys() - keywords.keys()})
        except TypeError as error:
            raise LaunchError(f"{self.name}({', '.join(self.arg_names)}): {error}") from None
        bound.apply_defaults()
        return dict(bound.arguments), keywords

    def _names(self, chosen: Iterable[int | str] | None) -> Collection[str]:
        chosen = set(chosen or ())
        return [parameter.name for parameter in self.params if {parameter.num, parameter.name} & chosen]


def own_mapping(keywords: Mapping[str, Any]) -> JitFunction | None:
    """The function that a launch gives as its `pid_mapping`, in place of the name of a built-in one."""
    mapping = adopt(keywords.get("pid_mapping"))
    if isinstance(mapping, JitFunction):
        return mapping
    if callable(mapping):
        raise LaunchError("pid_mapping is a plain Python function; decorate it with @jit")
    return None


def jit(fn: Any = None, **options: Any) -> Any:
    """Make a kernel of a function, or of a kernel of real Triton's. The options are those of `triton.jit`."""
    if fn is None:
        return partial(jit, **options)
    if hasattr(fn, "arg_names") and hasattr(fn, "fn"):
        if hasattr(fn.fn, "arg_names"):
            raise LaunchError("jit goes directly above the function, below autotune and heuristics")
        carried = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "launch_metadata")
        return JITFunction(fn.fn, **{name: getattr(fn, name, None) for name in carried} | options)
    if not hasattr(fn, "__name__"):
        raise LaunchError(f"jit takes a function, not {fn!r}; its options are keywords, as in @jit(debug=True)")
    return JITFunction(fn, **options)
