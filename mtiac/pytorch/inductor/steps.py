"""Has a graph say, before each of its steps, which operators the step runs and whether on the host."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch._inductor import ir, scheduler
from torch._inductor.virtualized import V

from mtiac.pytorch.accounts import Fallback, Operator
from mtiac.pytorch.inductor.compilation import compilation
from mtiac.pytorch.inductor.operators import computes, name_of, place_in
from mtiac.pytorch.inductor.origins import find_results, makes_any, module_of
from mtiac.pytorch.inductor.users_kernels import emit_users_kernel

# The names that an emitted graph uses.
IMPORTS = (
    "from mtiac.pytorch.accounts import Fallback, Operator, begin_step",
    "from mtiac.pytorch.blocks import Access, Footprint, Work",
    "from mtiac.pytorch.inductor.users_kernels import launch_users_kernel",
    "from mtiac.pytorch.kernels import launch_generated",
    "from mtiac.pytorch.snapshots import snapshot",
)
NO_KERNEL = "the chip has no kernel for it with these arguments"
_BOOKKEEPING = (
    *(ir.MultiOutput, ir.ComplexView, ir.AssertScalar, ir.DynamicScalar, ir.DynamicSliceSize),
    *(ir.DynamicSelectStorageOffset, ir.Conditional, ir.WhileLoop, ir.InvokeSubgraph, ir.RandomSeeds),
)


def begin_step(steps: Iterable[Any], nodes: Iterable[torch.fx.Node], fallback: Fallback | None = None) -> None:
    """`steps` are of Inductor's schedule, and `nodes` what they come from."""
    compilation.get().steps += 1
    computing = sorted(each for each in nodes if each.op == "call_function" and computes(each.target))
    numbers = compilation.get().numbers
    operators: dict[Operator, None] = {}  # in order
    for node in computing:
        for meta in (node.meta, *node.meta.get("fused", ())):
            if not computes(original := meta.get("original_aten") or node.target):
                original = node.target  # such as the copy that a reshape needs
            identity = name_of(original), meta.get("seq_nr"), _first_name(meta.get("from_node", ()))
            operators[Operator(identity[0], numbers.setdefault(identity, len(numbers)))] = None
    if fallback and not operators:
        operators[Operator(fallback.operator, numbers.setdefault(object(), len(numbers)))] = None
    computed = compilation.get().computed  # what every layer computes again says nothing of whose step this is
    module = module_of([each for each in computing if each not in computed] or computing)
    computed.update(computing)
    makes_result = makes_any(steps, compilation.get().results)
    named = {"module": module, "makes_result": makes_result, "fallback": fallback}
    arguments = [*map(repr, operators), *(f"{name}={value!r}" for name, value in named.items())]
    for line in IMPORTS:
        V.graph.wrapper_code.add_import_once(line)
    V.graph.wrapper_code.writeline(f"begin_step({', '.join(arguments)})")


def _first_name(sources: Sequence[Any]) -> str | None:
    """Of the node in Dynamo's graph from which a node descends."""
    return (_first_name(sources[0].from_node) or sources[0].name) if sources else None


def announce_external_steps(steps: list[Any]) -> list[Any]:
    """A pass over Inductor's schedule, after fusion."""
    compilation.get().results |= find_results(steps)
    for step in steps:
        if isinstance(step, scheduler.ExternKernelSchedulerNode):
            step.codegen = partial(_emit_external, step)
    return steps


def _emit_external(step: Any, wrapper: Any) -> None:
    """Anything that is not a generated kernel: one of the user's, the library's, or an operator left to PyTorch."""
    node = step.node
    calls = [node.fx_node] if node.fx_node else sorted(node.origins)[-1:]
    if isinstance(node, ir.UserDefinedTritonKernel):
        begin_step([step], calls)
        emit_users_kernel(node, wrapper)
        return
    operator = getattr(node, "op_overload", None)  # the node of the graph may be a whole pattern, or a mere view
    if getattr(operator, "namespace", None) == "mtiac":
        begin_step([step], calls)
    elif not isinstance(node, _BOOKKEEPING) and (operator is None or computes(operator)):
        trace = "".join(each.meta.get("stack_trace") or "" for each in calls)
        name = name_of(operator or node.get_kernel_name()).replace("extern_kernels.", "aten.")
        fallback = Fallback(name, NO_KERNEL, *place_in(trace))
        if compilation.get().options.strict:
            raise fallback.error()
        begin_step([step], calls, fallback)
    node.codegen(wrapper)
