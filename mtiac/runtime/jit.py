"""`@jit`, and `kernel[grid](...)`: compile for these arguments unless that has been done, then launch."""

import ast
import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from mtiac.frontend.foreign import adopt
from mtiac.language import environment
from mtiac.language.functions import JitFunction
from mtiac.language.target_info import GPUTarget
from mtiac.passes.options import OPTION_NAMES
from mtiac.runtime import hooks
from mtiac.runtime.arguments.arrays import MockTensor
from mtiac.runtime.arguments.specialize import cache_key, constants_in, specialize
from mtiac.runtime.compiled import CompiledKernel, Source, current_target, gpu_options
from mtiac.runtime.compiling.source_key import dependencies, source_key
from mtiac.runtime.launching.executable import normal_grid, warm_simulator
from mtiac.runtime.settings import GPU_OPTIONS, SIMULATION_KEYWORDS, active_settings
from mtiac.target.errors import CompileError, LaunchError, did_you_mean
from mtiac.target.garbage import uncollected

LAUNCH_KEYWORDS = (*OPTION_NAMES, *SIMULATION_KEYWORDS, "debug", *GPU_OPTIONS)


class KernelInterface:
    """Anything that is launched as `kernel[grid](...)`."""

    arg_names: list[str]

    def run(self, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        raise NotImplementedError

    def warmup(self, /, *args: Any, grid: Any, **kwargs: Any) -> Any:
        """Compile without launching, the simulator's engine too. A torch dtype may stand for a tensor."""
        return self.run(*map(MockTensor.wrap_dtype, args), grid=grid, warmup=True, **kwargs)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        def launch(*args: Any, **kwargs: Any) -> Any:
            for name in kwargs.keys() & {"grid", "warmup"}:
                raise LaunchError(f"`{name}` cannot be a launch's keyword; pass a parameter of that name by position")
            hooks.before_launch(self, grid, args, kwargs)
            return self.run(*args, grid=grid, warmup=False, **kwargs)

        return launch

    def __class_getitem__(cls, _: Any) -> type:
        return cls


class DeviceCache(NamedTuple):
    """A kernel's compiled forms, laid out as in Triton."""

    kernels: dict[Hashable, CompiledKernel]
    keys: dict[Any, Any]  # for callers' own use
    target: GPUTarget
    backend: None
    binder: Callable[..., Any]


class JITFunction(JitFunction, KernelInterface):
    """A kernel, or a function that kernels call."""

    def __init__(
        self,
        fn: Callable[..., Any],
        version: Any = None,
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
        noinline: bool | None = None,  # every call is inlined
        repr: Callable[..., str] | None = None,
        launch_metadata: Callable[..., dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(fn)
        self.do_not_specialize = listed(do_not_specialize)
        self.do_not_specialize_on_alignment = listed(do_not_specialize_on_alignment)
        for each in self.params:
            each.do_not_specialize = bool({each.num, each.name} & {*self.do_not_specialize})
            each.do_not_specialize_on_alignment = bool({each.num, each.name} & {*self.do_not_specialize_on_alignment})
        self.version, self.debug, self.noinline = version, debug, noinline
        self._repr, self.launch_metadata = repr, launch_metadata
        self.constexprs = [parameter.num for parameter in self.params if parameter.is_constexpr]
        self.pre_run_hooks: list[Callable[..., Any]] = []
        self.device_caches: defaultdict[int, DeviceCache] = defaultdict(self.create_binder)
        self.module, self._fn_name = self.__module__, f"{self.__module__}.{fn.__qualname__}"
        self.file_name, self.def_file_line_number, self.def_file_col_number = self.file, self.line, self.indent + 1
        self.hash = None  # callers clear Triton's after an edit; here the edit itself is noticed

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts with nothing compiled."""
        return {name: value for name, value in vars(self).items() if name != "device_caches"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, device_caches=defaultdict(self.create_binder))

    @property
    def cache_key(self) -> str:
        """Changes with the source, and with all that it names."""
        return source_key(self)

    @property
    def __globals__(self) -> dict[str, Any]:
        return cast(dict[str, Any], inspect.unwrap(self.fn).__globals__)

    @property
    def raw_src(self) -> list[str]:
        return inspect.getsourcelines(self.fn)[0]

    @property
    def starting_line_number(self) -> int:
        return inspect.getsourcelines(self.fn)[1]

    def get_capture_scope(self) -> dict[str, Any]:
        return {**self.__globals__, **inspect.getclosurevars(inspect.unwrap(self.fn)).nonlocals}

    def parse(self) -> ast.Module:
        return ast.parse(self.src)

    def _unsafe_update_src(self, new_src: str) -> None:
        self.src = new_src

    def repr(self, _: Any) -> str:
        """The name of a specialisation, which has `constants` and a `signature`."""
        return self._fn_name if self._repr is None else self._repr(_)

    def is_gluon(self) -> bool:
        return False

    def add_pre_run_hook(self, hook: Callable[..., Any]) -> None:
        self.pre_run_hooks.append(hook)

    def create_binder(self) -> DeviceCache:
        def binder(*args: Any, **kwargs: Any) -> tuple[dict[str, Any], tuple[Any, ...], dict[str, Any]]:
            bound, keywords = self._bind(args, kwargs)
            return bound, specialize(self.params, bound).arguments, keywords

        return DeviceCache({}, {}, current_target(), None, binder)

    def run(self, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> CompiledKernel | None:
        for hook in self.pre_run_hooks:
            hook(*args, **kwargs)
        bound, keywords = self._bind(args, kwargs)
        special = specialize(self.params, bound)
        kernel = self.compile(special.arguments, keywords, warmup)
        if warmup:
            warm_simulator()
        if warmup or kernel is None:
            return kernel
        sizes = normal_grid(grid(bound) if callable(grid) else grid)

        def unmerged() -> bytes | None:
            is_merged = kernel.asm.merges_programs()
            apart = self.compile(special.arguments, {**keywords, "merge_programs": False}) if is_merged else None
            return apart.elf if apart else None

        with hooks.launching(kernel.launch_metadata(sizes, None, *bound.values())):
            report = kernel.executable.launch(sizes, special.values, keywords, kernel.asm.remarks, unmerged)
        return replace(kernel, report=report)

    def compile(
        self, arguments: tuple[Any, ...], keywords: Mapping[str, Any], warmup: bool = True
    ) -> CompiledKernel | None:
        """The kernel for these arguments, described as the frontend takes them. None if a hook cancels the compile."""
        with uncollected():
            from mtiac.runtime.compiling.compiler import Compilation  # MLIR is slow to load

        hooks.before_compile(self, arguments, keywords)
        settings = active_settings()
        options, debug = settings.compiler_options(keywords), self.wants_debug(keywords)
        machine, mapping = settings.machine(), own_mapping(keywords)
        key = cache_key(arguments), options, machine, debug, mapping, environment.read_by_compiles()
        kernels, read = self.device_caches[0].kernels, (self, mapping, *constants_in(arguments))
        if (kernel := kernels.get(key)) is None or not dependencies(read).cover(kernel.dependencies):
            source = Source(self, arguments)
            tell = partial(_tell_of_compile, source=source, keywords=keywords, key=key, warmup=warmup)
            if kernel is None and tell(hooks.runtime.jit_cache_hook):
                return None
            made = Compilation(self, arguments, options, machine, settings.instruments(), debug, pid_mapping=mapping)
            is_same = kernel is not None and kernel.hash == made.key
            made = kernel.asm if kernel and is_same else made
            # As they are after the compile, which may itself have imported a module or filled a cache.
            kernel = kernels[key] = CompiledKernel(source, made, made.executable, dependencies(read))
            if not is_same:
                tell(hooks.runtime.jit_post_compile_hook)
        return replace(kernel, keywords=keywords)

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


def listed(names: Any) -> list[Any]:
    """One name may be given without brackets."""
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def _tell_of_compile(hook: Any, source: Source, keywords: Mapping[str, Any], key: Hashable, warmup: bool) -> Any:
    if not hook:
        return None
    function = SimpleNamespace(module=source.fn.module, name=source.fn.__qualname__, jit_function=source.fn)
    details = {"key": str(key), "signature": source.signature, "constants": source.constants, "device": 0}
    details |= {"configs": [{}], "specialization_data": None, "is_warmup": warmup, **gpu_options(keywords)}
    shown = f"{function.name}({', '.join(f'{name}: {entry}' for name, entry in source.signature.items())})"
    return hook(key=str(key), repr=shown, fn=function, compile=details, is_manual_warmup=warmup, already_compiled=False)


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
        own = {name: getattr(fn, name, None) for name in carried} | {"repr": getattr(fn, "_repr", None)}
        made = JITFunction(fn.fn, **own | options)
        made.src, made.pre_run_hooks = getattr(fn, "src", made.src), list(getattr(fn, "pre_run_hooks", ()))
        return made
    if not hasattr(fn, "__name__"):
        raise LaunchError(f"jit takes a function, not {fn!r}; its options are keywords, as in @jit(debug=True)")
    return JITFunction(fn, **options)
