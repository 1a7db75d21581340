"""The stand-in's modules and what is in each, apart from `triton.language`. PyTorch probes most of the odd ones."""

from types import SimpleNamespace
from typing import Any

import mtiac
from mtiac.language.aggregates import aggregate
from mtiac.language.core import must_use_result
from mtiac.language.functions import ConstexprFunction, constexpr_function
from mtiac.language.target_info import GPUTarget
from mtiac.runtime.arguments.arrays import MockTensor, TensorWrapper, reinterpret
from mtiac.runtime.arguments.descriptor import TensorDescriptor
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.autotune import Autotuner, Config, Heuristics, autotune, heuristics
from mtiac.runtime.bench import do_bench
from mtiac.runtime.jit import CompiledKernel, JITFunction, KernelInterface, jit
from mtiac.standin import knobs, proton, testing
from mtiac.standin.ahead_of_time import ASTSource, compile_source
from mtiac.standin.driver import Driver, max_shared_mem, set_allocator
from mtiac.target.errors import CompileError, MtiacError

VERSION = "3.9.0"


class OutOfResources(MtiacError):
    """Scripts catch it. It is never raised: a block too large for local memory is split or spilled."""


class InterpreterError(MtiacError):
    """Scripts catch it. It is never raised: kernels always run on the simulator."""


class PTXASError(MtiacError):
    """Scripts catch it. It is never raised: there is no PTX."""


class InterpretedFunction:
    """PyTorch asks whether a kernel is one. None is."""


def triton_key() -> str:
    """Identifies the compiler in PyTorch's cache keys."""
    return f"{VERSION}+mtiac.{mtiac.__version__}"


def _named(*members: Any, **renamed: Any) -> dict[str, Any]:
    return {member.__name__: member for member in members} | renamed


_driver = Driver()
_jit = _named(jit, JITFunction, KernelInterface, MockTensor, TensorWrapper, reinterpret, constexpr_function)
_tuning = _named(autotune, heuristics, Autotuner, Config, Heuristics)
_errors = _named(OutOfResources, InterpreterError, PTXASError, TritonError=MtiacError)
_compiler = _named(ASTSource, CompiledKernel, max_shared_mem, compile=compile_source, CompilationError=CompileError)
_helpers = _named(cdiv, next_power_of_2, set_allocator, aggregate=aggregate, must_use_result=must_use_result)

MODULES: dict[str, dict[str, Any]] = {
    "triton": {"__version__": VERSION} | _jit | _tuning | _errors | _compiler | _helpers,
    "triton.backends": {"backends": {}},
    "triton.backends.compiler": _named(GPUTarget),
    "triton.compiler": _compiler,
    "triton.compiler.compiler": _compiler,
    "triton.compiler.errors": dict.fromkeys(
        ("CompilationError", "CompileTimeAssertionFailure", "UnsupportedLanguageConstruct"), CompileError
    ),
    "triton.errors": _errors,
    "triton.knobs": knobs.GROUPS,
    "triton.profiler": proton.PROFILER,
    "triton.profiler.viewer": proton.VIEWER,
    "triton.runtime": _jit | _tuning | _errors,
    "triton.runtime.autotuner": _tuning | _errors,
    "triton.runtime.cache": _named(triton_key),
    "triton.runtime.driver": {"active": _driver, "driver": SimpleNamespace(active=_driver)},
    "triton.runtime.errors": _errors,
    "triton.runtime.interpreter": _named(InterpretedFunction),
    "triton.runtime.jit": _jit | _named(ConstexprFunction),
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
