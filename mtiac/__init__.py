"""A Triton compiler and simulator for a model of the MTIA-2i accelerator."""

import os
import time
from importlib import import_module
from typing import Any

_IMPORTED_AT = time.time()  # the compile cache distrusts sources that are newer

# Python started in a clone's root finds this folder before the installed package. The other parts are then beside it.
if not os.path.isdir(os.path.join(__path__[0], "passes")):
    __path__.append(os.path.dirname(__path__[0]))

# The public names, each imported on first use: the simulator and `mtiac --help` must not pay for the compiler.
_HOMES = {
    "jit": "runtime.jit",
    "autotune": "runtime.autotune",
    "heuristics": "runtime.autotune",
    "Config": "runtime.autotune",
    "cdiv": "runtime.arithmetic",
    "next_power_of_2": "runtime.arithmetic",
    "constexpr_function": "language.functions",
    "reinterpret": "runtime.arguments.arrays",
    "TensorDescriptor": "runtime.arguments.descriptor",
    "register": "runtime.arguments.memory",
    "load": "runtime.launching.executable",
    "Device": "runtime.launching.device",
    "do_bench": "runtime.bench",
    "MtiacError": "target.errors",
    "CompileError": "target.errors",
    "LaunchError": "target.errors",
    "SimulationError": "sim.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("language", "ops"):
        return import_module(f"mtiac.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("mtiac")
    if name not in _HOMES:
        raise AttributeError(f"module 'mtiac' has no attribute {name!r}")
    return getattr(import_module(f"mtiac.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
