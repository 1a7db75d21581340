"""The Triton that Inductor writes for a fused kernel, and the line of the graph that launches it."""

from collections.abc import Sequence
from math import prod
from typing import Any

import torch
from torch._inductor import codecache
from torch._inductor.codegen import common
from torch._inductor.codegen.triton import TritonKernel, TritonKernelOverrides, TritonScheduling
from torch._inductor.utils import aggregate_origins
from torch._inductor.virtualized import V
from torch.utils._ordered_set import OrderedSet

from mtiac.language.dtypes import TRITON_MAX_TENSOR_NUMEL
from mtiac.pytorch import blocks, kernels
from mtiac.pytorch.inductor import quantizing
from mtiac.pytorch.inductor.compilation import compilation
from mtiac.pytorch.inductor.operators import SOFTMAXES, name_of
from mtiac.pytorch.inductor.quotients import is_exact
from mtiac.pytorch.inductor.races import array_of, raced_arrays
from mtiac.pytorch.inductor.steps import begin_step
from mtiac.pytorch.replacements import FLOATS

SE_REDUCTIONS = {"sum", "max", "min"}
_HEADER = f"""{kernels.HEADER}\
from mtiac.pytorch import heuristics as triton_heuristics
from mtiac.pytorch.inductor import helpers as triton_helpers
from torch._inductor.runtime.hints import DeviceProperties, ReductionHint, TileHint
"""


def save(source: str) -> str:
    return str(codecache.write(source, "py")[1])


class _Operations(TritonKernelOverrides):
    @staticmethod
    def truediv(x: Any, y: Any) -> Any:
        if torch.float32 in (x.dtype, y.dtype) and is_exact(V.kernel.current_node.node.origins):
            if x.dtype == y.dtype and quantizing.is_quantizing(x):
                return f"triton_helpers.quotient_to_round({x}, {y})"
            return f"tl.fdiv({x}, {y}, ieee_rounding=True)"
        return TritonKernelOverrides.truediv(x, y)

    @staticmethod
    def to_dtype(x: Any, dtype: torch.dtype, *args: Any, **kwargs: Any) -> Any:
        return quantizing.clamped_bytes(x, dtype) or TritonKernelOverrides.to_dtype(x, dtype, *args, **kwargs)


class _Kernel(TritonKernel):
    overrides = _Operations

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.accesses: dict[tuple[str, Any, bool], blocks.Access] = {}
        super().__init__(*args, **kwargs)

    @classmethod
    def gen_common_triton_imports(cls) -> str:
        return _HEADER

    @classmethod
    def inductor_meta_common(cls) -> dict[str, Any]:
        return {}

    def triton_meta_common(self) -> dict[str, Any]:
        return {"enable_fp_fusion": not any(is_exact(each.node.origins) for each in self.features.scheduler_nodes())}

    def inductor_meta_per_kernel(self) -> dict[str, Any]:
        return {}

    def max_block(self, prefix: str) -> int:
        """Inductor leaves out the mask of an axis whose size this divides."""
        return TRITON_MAX_TENSOR_NUMEL

    def needs_yz_grid_overflow(self, entry: Any) -> bool:
        return False

    def load(self, name: str, index: Any) -> Any:
        self._note(name, index, is_store=False)
        return super().load(name, index)

    def store(self, name: str, index: Any, *args: Any, **kwargs: Any) -> None:
        self._note(name, index, is_store=True)
        super().store(name, index, *args, **kwargs)

    def store_reduction(self, name: str, index: Any, value: Any) -> None:
        self._note(name, index, is_store=True)
        super().store_reduction(name, index, value)

    def codegen_block_ptr(self, name: str, var: str, indexing: Any, other: str = "") -> Any:
        """Buffers that take turns in one array would share a pointer, whose definition goes if the first one does."""
        line = indexing.format(var, roffset=False)
        if self.block_ptr_to_buffer.get(str(self.cse.try_get(line)), name) != name:
            self.cse.put(line, None)
        return super().codegen_block_ptr(name, var, indexing, other)

    def reduction(self, dtype: Any, src_dtype: Any, kind: str, value: Any) -> Any:
        """Reduces each block at once. Inductor keeps a masked sum for every lane, at three times the SE's work."""
        if kind not in SE_REDUCTIONS or dtype not in FLOATS or value.dtype != torch.float32:
            return super().reduction(dtype, src_dtype, kind, value)
        origin = self.current_node.node.origin_node
        if kind == "max" and origin and name_of(origin.meta.get("original_aten")) in SOFTMAXES:
            kind = "peak"
        elif kind == "max" and quantizing.is_size(value):
            kind = "size"
        self.filter_masks(masks := OrderedSet(tree.mask_name() for tree in self.range_trees))
        hiding = [each for each in masks if each.startswith("r")] + ([str(self._load_mask)] if self._load_mask else [])
        block, count = f"tl.broadcast_to({value}, {self.dense_size_str()})", self.num_reduction_dims
        shape = (*self.dense_size_list()[:-count], *["1"] * count)
        reduced = f"triton_helpers.reduce({block}, {' & '.join(hiding) or None}, {count}, {kind!r}"
        result = self.cse.newvar(dtype=torch.float32, shape=shape)
        result.mask_vars = masks - OrderedSet(hiding)
        if not self.persistent_reduction:
            self.body.writeline(f"{result} = triton_helpers.start([{', '.join(shape)}], {kind!r})")
        self.compute.writeline(f"{result} = {reduced}{'' if self.persistent_reduction else f', {result}'})")
        self.outside_loop_vars.add(result)
        return result

    def _note(self, name: str, index: Any, is_store: bool) -> None:
        entries = [self.range_tree_nodes[each] for each in index.free_symbols if each in self.range_tree_nodes]
        trees = self.active_range_trees() if self.is_indirect_indexing(index) else [each.root for each in entries]
        dense = [each.root.prefix for each in entries if each.divisor == 1 and index.coeff(each.symbol()) == 1]
        axes = tuple(sorted({tree.prefix for tree in trees}))
        is_result = is_store and name in compilation.get().results and array_of(name) not in V.graph.graph_inputs
        access = blocks.Access(axes, min(dense, default=None), V.graph.get_dtype(name).itemsize, is_result)
        self.accesses[name, index, is_store] = access

    def footprint(self, source: str) -> blocks.Footprint:
        gone = self.removed_buffers | V.graph.removed_buffers
        accesses = tuple(each for (name, _, _), each in self.accesses.items() if name not in gone)
        whole = tuple(tree.prefix for tree in self.range_trees if tree.is_reduction and self.persistent_reduction)
        return blocks.Footprint(accesses, kernels.work_in(source), whole)

    def emit_kernel_override(self, wrapper: Any, source: str, name: str, *_: Any) -> bool:
        wrapper.define_kernel(name, repr((save(source), name, self.footprint(source))))
        return True

    def call_kernel(self, name: str, node: Any = None, deallocate_ws: bool = True) -> None:
        wrapper = V.graph.wrapper_code
        parameters, arguments, _, types = self.args.python_argdefs()
        # Fusion makes no race, so any is within one operator, as in x[1:] = x[:-1].clone(), which reads the old values.
        raced = raced_arrays(self.features.scheduler_nodes())
        for place, parameter in enumerate(parameters):
            if parameter.name.startswith("in_ptr") and array_of(arguments[place]) in raced:
                arguments[place] = f"snapshot({arguments[place]})"
        self.add_numel_to_call_args(name, arguments, types)
        wrapper.writeline(f"launch_generated(*{name}, {', '.join(wrapper.prepare_triton_kernel_call(arguments))})")


class Scheduling(TritonScheduling):
    kernel_type = _Kernel
    backend_features = TritonScheduling.backend_features - OrderedSet(
        [common.BackendFeature.FOREACH, common.BackendFeature.TRITON_TEMPLATES]
    )

    @classmethod
    def create_tiling(cls, pointwise: Sequence[Any], reduced: Sequence[Any]) -> Any:
        """Inductor may ask for three reduced axes, and has names for two."""
        return super().create_tiling(pointwise, reduced if len(reduced) < 3 else [prod(reduced[:-1]), reduced[-1]])

    def can_fuse(self, first: Any, second: Any) -> bool:
        return not raced_arrays([first, second]) and super().can_fuse(first, second)

    can_fuse_vertical = can_fuse_horizontal = can_fuse

    def codegen_comment(self, node_schedule: Any, kernel_name: str | None = None) -> None:
        begin_step(node_schedule, aggregate_origins(list(node_schedule)))
