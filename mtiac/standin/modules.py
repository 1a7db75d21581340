"""The stand-in's modules and what is in each, apart from `triton.language`. PyTorch probes most of the odd ones."""

from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, TypeVar

import mtiac
from mtiac.language.aggregates import aggregate
from mtiac.language.core import must_use_result
from mtiac.language.functions import ConstexprFunction, JitFunction, Parameter, constexpr_function
from mtiac.language.target_info import GPUTarget
from mtiac.runtime import hooks
from mtiac.runtime.arguments.arrays import MockTensor, TensorWrapper, reinterpret
from mtiac.runtime.arguments.descriptor import TensorDescriptor
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.autotune import Autotuner, AutotunerError, Config, Heuristics, autotune, heuristics
from mtiac.runtime.bench import do_bench
from mtiac.runtime.compiled import CompiledKernel, gpu_options
from mtiac.runtime.jit import JITFunction, KernelInterface, jit
from mtiac.runtime.settings import active_settings
from mtiac.standin import files, knobs, proton, testing
from mtiac.standin.ahead_of_time import (
    ASTSource,
    compile_source,
    compute_cache_key,
    mangle_type,
    serialize_specialization_data,
)
from mtiac.standin.driver import CublasLt, Driver, max_shared_mem, set_allocator
from mtiac.target.errors import CompileError, MtiacError

VERSION = "3.9.0"


class OutOfResources(MtiacError):
    """Scripts catch it. It is never raised: a block too large for local memory is split or spilled."""

    def __init__(self, required: Any = None, limit: Any = None, name: str = "") -> None:
        super().__init__(required, limit, name)
        self.required, self.limit, self.name = required, limit, name


class InterpreterError(MtiacError):
    """Scripts catch it. It is never raised: kernels always run on the simulator."""


class PTXASError(MtiacError):
    """Scripts catch it. It is never raised: there is no PTX."""


class InterpretedFunction:
    """PyTorch asks whether a kernel is one. None is."""


class AsyncCompileMode(nullcontext[None]):
    """Kernels compile at once, in this block as elsewhere."""

    def __init__(self, executor: Any, *, ignore_errors: bool = False) -> None:
        super().__init__()


def triton_key() -> str:
    """Identifies the compiler in PyTorch's cache keys."""
    return f"{VERSION}+mtiac.{mtiac.__version__}"


class Backend:
    """What `make_backend` gives. PyTorch puts its hash in cache keys."""

    binary_ext = "elf"

    def __init__(self, target: GPUTarget) -> None:
        self.target = target

    def hash(self) -> str:
        return f"{triton_key()} {self.target}"

    def parse_options(self, options: dict[str, Any]) -> SimpleNamespace:
        return SimpleNamespace(**gpu_options(options))


def _named(*members: Any, **renamed: Any) -> dict[str, Any]:
    return {member.__name__: member for member in members} | renamed


_drivers = dict.fromkeys(("active", "default"), Driver())
_jit = _named(jit, JITFunction, KernelInterface, MockTensor, TensorWrapper, reinterpret, constexpr_function)
_tuning = _named(autotune, heuristics, Autotuner, Config, Heuristics)
_errors = _named(OutOfResources, InterpreterError, PTXASError, AutotunerError, TritonError=MtiacError)
_later = _named(AsyncCompileMode, FutureKernel=CompiledKernel)
_backend = SimpleNamespace(compiler=Backend, driver=Driver)
_compiler = _named(LazyDict=hooks.LaunchDescription, make_backend=Backend) | _named(
    ASTSource, CompiledKernel, max_shared_mem, compile=compile_source, CompilationError=CompileError
)
_helpers = _named(cdiv, next_power_of_2, set_allocator, aggregate=aggregate, must_use_result=must_use_result)

MODULES: dict[str, dict[str, Any]] = {
    "triton": {"__version__": VERSION} | _jit | _tuning | _errors | _compiler | _helpers | _later,
    "triton.backends": {
        "backends": {"nvidia" if active_settings().as_cuda else "mtia": _backend},
        "DriverBase": Driver,
    },
    "triton.backends.compiler": _named(GPUTarget, BaseBackend=Backend),
    "triton.backends.driver": {"DriverBase": Driver, "GPUDriver": Driver},
    "triton.compiler": _compiler,
    "triton.compiler.compiler": _compiler,
    "triton.compiler.errors": dict.fromkeys(
        ("CompilationError", "CompileTimeAssertionFailure", "UnsupportedLanguageConstruct"), CompileError
    ),
    "triton.errors": _errors,
    "triton.knobs": knobs.GROUPS | {"HookChain": hooks.Hooks},
    "triton.profiler": proton.PROFILER,
    "triton.profiler.viewer": proton.VIEWER,
    "triton.runtime": _jit | _tuning | _errors,
    "triton.runtime._allocation": _named(set_allocator),
    "triton.runtime._async_compile": _later,
    "triton.runtime.autotuner": _tuning | _errors,
    "triton.runtime.cache": _named(triton_key, files.FileCacheManager, files.get_cache_manager),
    "triton.runtime.driver": _drivers | {"driver": SimpleNamespace(**_drivers)},
    "triton.runtime.errors": _errors,
    "triton.runtime.interpreter": _named(InterpretedFunction),
    "triton.runtime.jit": _jit
    | _named(compute_cache_key, serialize_specialization_data)
    | _named(ConstexprFunction, mangle_type, KernelParam=Parameter, JITCallable=JitFunction, T=TypeVar("T")),
    "triton.testing": _named(
        *(do_bench, testing.do_bench_cudagraph, testing.assert_close, testing.get_dram_gbps),
        *(testing.perf_report, testing.Benchmark, testing.Mark),
        *(testing.get_max_tensorcore_tflops, testing.get_max_simd_tflops, testing.nvsmi),
        do_bench_proton=do_bench,
        do_bench_cudagraph_proton=testing.do_bench_cudagraph,
    ),
    "triton.tools": {},
    "triton.tools.tensor_descriptor": _named(TensorDescriptor),
}
if active_settings().as_cuda:
    MODULES["triton._C"] = {}
    MODULES["triton._C.libtriton"] = {
        "get_cache_invalidating_env_vars": files.variables_that_change_code,
        "nvidia": SimpleNamespace(cublas=SimpleNamespace(CublasLt=CublasLt)),
    }
# These are modules of ours under another name, and are loaded only on request.
ALIASES = {"triton.tools.mxfp": "mtiac.standin.mxfp", "triton.tools.ragged_tma": "mtiac.standin.ragged"}
