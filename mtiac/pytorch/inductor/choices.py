"""Answers Inductor's questions about a kernel's form from the machine, where it would think of a GPU."""

import re
from types import SimpleNamespace
from typing import Any

from torch._dynamo.device_interface import CpuInterface
from torch._inductor import dependencies
from torch._inductor.choices import InductorChoices
from torch._inductor.codegen.simd_kernel_features import DisableReduction
from torch._inductor.runtime.hints import ReductionHint
from torch._inductor.virtualized import V

from mtiac.pytorch import blocks
from mtiac.pytorch.inductor.codegen import SE_REDUCTIONS
from mtiac.target.machine import Machine

_DRAWS = ("rand", "randn", "randint64")


class Choices(InductorChoices):
    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def customize_fused_kernel_name(self, fused_name: str, src_code: str) -> str:
        return "_".join(re.split("_+", fused_name)[:4])  # the profile lists all of the operators

    def can_fuse(self, scheduler: Any, first: Any, second: Any, *args: Any, **kwargs: Any) -> bool:
        """Random numbers are slow to draw, so they stay out of a reduction whose rows are too few for all the PEs."""
        nodes, hint = [*first.get_nodes(), *second.get_nodes()], V.graph.sizevars.optimization_hint
        draws = any(each._body.has_op(name) for each in nodes if hasattr(each, "_body") for name in _DRAWS)
        if draws and any(each.is_reduction() and hint(each.group[1][0]) < self.machine.chip.pes for each in nodes):
            return False
        return bool(super().can_fuse(scheduler, first, second, *args, **kwargs))

    def should_use_persistent_reduction(self, features: Any, cooperative_reduction: bool) -> bool:
        kinds = {node.node.get_reduction_type() for node in features.reduction_nodes()}
        if kinds <= SE_REDUCTIONS and DisableReduction not in features.node_schedule:
            return False  # one pass gains nothing by keeping its rows, and smaller blocks overlap better
        rows = features.numel * features.reduction_numel
        full = {name for name, each in features.buf_accesses().items() if any(_covers(dep, rows) for dep in each)}
        local = {name for node in features.scheduler_nodes() for name in node.get_buffer_names()}
        moved = len(full - local) + bool(full & local)
        across = features.get_reduction_hint() in (ReductionHint.OUTER, ReductionHint.OUTER_TINY)
        longest = blocks.longest_row(self.machine, moved, across)
        return bool(V.graph.sizevars.statically_known_leq(features.reduction_numel, longest))

    def reduction_split_factor(self, device: Any, length: int, results: int, inner_reduction: bool) -> int:
        return blocks.reduction_parts(self.machine, results, length, across=not inner_reduction)


def _covers(dependency: Any, elements: Any) -> bool:
    hint = V.graph.sizevars.optimization_hint
    return isinstance(dependency, dependencies.MemoryDep) and hint(dependency.get_numel()) >= hint(elements)


def device_interface(machine: Machine) -> Any:
    """The chip, as the device on which CPU tensors lie."""

    class Interface(CpuInterface):
        class Worker:
            @staticmethod
            def get_device_properties(device: Any = None) -> Any:
                return SimpleNamespace(multi_processor_count=machine.chip.pes, warp_size=1)

    return Interface
