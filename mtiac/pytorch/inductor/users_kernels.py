"""Carries the user's own kernels through Dynamo and Inductor, to our launcher."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._higher_order_ops import triton_kernel_wrap
from torch._inductor import dependencies, ir
from torch._inductor.codegen.wrapper import pexpr
from torch.utils._ordered_set import OrderedSet

from mtiac.pytorch import kernels
from mtiac.runtime.autotune import Autotuner, Heuristics
from mtiac.runtime.jit import JITFunction


def emit_users_kernel(node: Any, wrapper: Any) -> None:
    """Calls the user's own object, where Inductor would copy its source, so that errors show the user's file."""
    constants, variables = {}, []
    for name, value in node.kwargs.items():
        if isinstance(value, ir.IRNode | sympy.Basic):
            variables.append(f"{name}={value.codegen_reference() if isinstance(value, ir.IRNode) else pexpr(value)}")
        else:
            constants[name] = value
    grids = ", ".join(f"[{', '.join(pexpr(sympy.sympify(size)) for size in grid)}]" for grid in node.grid)
    numbers = node.kernel_idx, triton_kernel_wrap.kernel_side_table.add_constant_args(constants)
    wrapper.writeline(f"launch_users_kernel({numbers}, [{grids}], dict({', '.join(variables)}))")


def launch_users_kernel(numbers: tuple[int, int], grids: Sequence[Sequence[int]], variables: Mapping[str, Any]) -> None:
    table = triton_kernel_wrap.kernel_side_table
    kernels.launch_users(table.get_kernel(numbers[0]), grids, {**table.get_constant_args(numbers[1]), **variables})


def accesses_of_users_kernel(kernel: Any, arguments: Mapping[str, Any], descriptors: Any) -> Any:
    """PyTorch would ask Triton's compiler which tensors the kernel changes."""
    tuned = {name for each in getattr(kernel, "configs", ()) for name in each.kwargs}
    examples = {name: _example_of(value) for name, value in arguments.items() if name not in tuned}
    tensors = [name for name, value in arguments.items() if isinstance(value, torch.Tensor | ir.TensorBox)]
    written = kernels.written_by(kernel, examples, tensors)
    reads = OrderedSet(dependencies.StarDep(name) for name in tensors)
    writes = OrderedSet(each for each in reads if each.name in written)
    return triton_kernel_wrap.TensorAccesses(dependencies.ReadWrites(reads, writes, OrderedSet()), False)


def _example_of(value: Any) -> Any:
    """A tensor's type, or for a symbolic number one of which the compiler assumes nothing."""
    if isinstance(value, torch.Tensor | ir.TensorBox):
        return value.dtype
    if isinstance(value, torch.SymInt | sympy.Expr):
        return 3 if getattr(value, "is_integer", True) else 0.5
    return 0.5 if isinstance(value, torch.SymFloat) else True if isinstance(value, torch.SymBool) else value


def is_kernel(value: Any) -> bool:
    theirs = [getattr(sys.modules.get("triton.runtime"), name, ()) for name in ("JITFunction", "Autotuner")]
    return issubclass(type(value), (JITFunction, Autotuner, *theirs))


def as_tritons(kernel: Any) -> Any:
    """Dynamo traces only the classes of whichever `triton` is installed."""
    import triton

    if isinstance(kernel, triton.runtime.KernelInterface):
        return kernel
    inner = kernel.fn
    if isinstance(kernel, Heuristics):
        return triton.heuristics(kernel.values)(as_tritons(inner))
    if isinstance(kernel, Autotuner):
        configs = [triton.Config(each.kwargs, pre_hook=each.pre_hook) for each in kernel.configs]
        pruning = {"early_config_prune": kernel.early_config_prune}
        return triton.autotune(configs, kernel.keys, pruning, kernel.reset_to_zero)(as_tritons(inner))
    theirs = triton.jit(inner, debug=kernel.debug)
    theirs.hash = str(id(kernel))  # to compute one, Triton would read the source and find a foreign language
    return theirs
