"""Every use of PyTorch's internals: of Inductor, and of Dynamo before it.

Inductor lowers, fuses and writes Triton as it would for a GPU. The graph that it then emits calls our launchers in
place of its own. All that steers it is in force only while it compiles for this backend.
"""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial, wraps
from math import prod
from pathlib import Path
from types import FunctionType
from typing import Any
from unittest import mock

import sympy
import torch
from torch._dynamo import eval_frame, trace_rules
from torch._dynamo.exc import BackendCompilerFailed
from torch._dynamo.guards import GuardBuilder
from torch._dynamo.source import AttrSource
from torch._dynamo.variables.builder import VariableBuilder
from torch._dynamo.variables.functions import TritonKernelVariable
from torch._functorch import config as functorch_config
from torch._higher_order_ops import triton_kernel_wrap
from torch._higher_order_ops.flex_attention import flex_attention, math_attention
from torch._inductor import codecache, config, dependencies, ir, lowering, pattern_matcher, scheduler
from torch._inductor.choices import InductorChoices
from torch._inductor.codegen import common
from torch._inductor.codegen.block_analysis import BlockPatternMatcher
from torch._inductor.codegen.simd_kernel_features import DisableReduction
from torch._inductor.codegen.triton import TritonKernel, TritonScheduling
from torch._inductor.codegen.wrapper import pexpr
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.runtime import triton_helpers as triton_helpers
from torch._inductor.runtime.hints import DeviceProperties, ReductionHint
from torch._inductor.utils import aggregate_origins
from torch._inductor.virtualized import V
from torch.utils._ordered_set import OrderedSet
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from mtiac.language.dtypes import TRITON_MAX_TENSOR_NUMEL, parse_type
from mtiac.language.functions import ConstexprFunction
from mtiac.ops.launching import machine_for
from mtiac.pytorch import accounts, blocks, kernels, replacements
from mtiac.pytorch.accounts import Fallback, Operator
from mtiac.pytorch.alignment import aligned
from mtiac.pytorch.options import BackendOptions
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import replace_calls
from mtiac.pytorch.templates import fuse_activations
from mtiac.pytorch.traceable import TraceableHeuristics
from mtiac.runtime.arithmetic import cdiv
from mtiac.runtime.autotune import Autotuner, Heuristics
from mtiac.runtime.jit import JITFunction
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine

aten = torch.ops.aten
CONFIG = {
    "cpu_backend": "triton",
    # Addresses without div and mod, which become plain DMA.
    "triton.prefer_nd_tiling": True,
    "triton.tile_reductions": True,
    "triton.max_tiles": 3,
    "triton.use_block_ptr": True,
    # These need the vector core, where two plain reductions run on the SE.
    "online_softmax": False,
    "triton.cooperative_reductions": False,
    # What Inductor would else do for a CPU, or by timing a GPU.
    "cpp.fallback_scatter_reduce_sum": False,
    "layout_optimization": False,
    "comprehensive_padding": False,
    "shape_padding": False,
    **dict.fromkeys(("max_autotune", "max_autotune_gemm", "benchmark_fusion", "benchmark_kernel", "freezing"), False),
    **dict.fromkeys(
        ("combo_kernels", "cpp_wrapper", "graph_partition", "triton.cudagraphs", "triton.multi_kernel"), False
    ),
    "triton.autotune_at_compile_time": False,
    "triton.unique_kernel_names": True,
    "triton.descriptive_names": "original_aten",
    # Its caches cannot tell our graphs from its own.
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
}
# The names that an emitted graph uses.
IMPORTS = (
    "from mtiac.pytorch.accounts import Fallback, Operator, begin_step",
    "from mtiac.pytorch.blocks import Access, Footprint, Work",
    "from mtiac.pytorch.inductor import launch_users_kernel",
    "from mtiac.pytorch.kernels import launch_generated",
)
SE_REDUCTIONS = {"sum", "max", "min"}
SOFTMAXES = ("aten._softmax", "aten._safe_softmax", "aten._log_softmax")
NO_KERNEL = "the chip has no kernel for it with these arguments"
NO_GRAPH = "it is outside the graphs that Dynamo captured; fullgraph=True says why"

_compiling: ContextVar["_Compilation"] = ContextVar("compiling")
_in_our_call: ContextVar[bool] = ContextVar("in_our_call", default=False)


# Compiling a graph


def compile_graph(graph: torch.fx.GraphModule, inputs: Sequence[Any], options: BackendOptions) -> Any:
    # A layer norm stays whole until it is known whether its template applies.
    table = {key: each for key, each in select_decomp_table().items() if key is not aten.native_layer_norm.default}
    table |= replacements.DECOMPOSITIONS
    with _steered(options):
        return compile_fx(graph, inputs, partial(_compile_part, options), decompositions=table)


def _compile_part(options: BackendOptions, *args: Any, **kwargs: Any) -> Any:
    """The forward graph, or the backward one, which may come much later."""
    with _steered(options), _our_errors():
        compiled = compile_fx_inner(*args, **kwargs)
    if call := getattr(compiled, "current_callable", None):
        compiled.current_callable = partial(_run_graph, call, options)
    return compiled


@contextmanager
def _our_errors() -> Iterator[None]:
    """PyTorch wraps whatever a backend raises, and asks for a bug report."""
    try:
        yield
    except BackendCompilerFailed as error:
        if isinstance(error.inner_exception, MtiacError):
            raise error.inner_exception.with_traceback(None) from None
        raise


def _run_graph(call: Callable[[list[Any]], Any], options: BackendOptions, inputs: list[Any]) -> Any:
    with _disable_current_modes(), accounts.graph_run(options), aligned(inputs):
        return call(inputs)


class _Compilation:
    def __init__(self, options: BackendOptions) -> None:
        self.options, self.machine = options, machine_for(options.keywords)
        self.numbers: dict[Any, int] = {}  # of the operators


def _machine() -> Machine:
    return _compiling.get().machine


@contextmanager
def _steered(options: BackendOptions) -> Iterator[None]:
    token = _compiling.set(_Compilation(options))
    common.init_backend_registration()
    buffers = blocks.most_buffers(_machine())
    own_config = {
        "max_fusion_unique_io_buffers": buffers,
        "realize_cpu_acc_reads_threshold": buffers - 1,
        "joint_custom_post_pass": lambda graph: replace_calls(graph, replacements.EARLY, _trace),
        "post_grad_custom_post_pass": _use_library,
    }
    cpu = replace(common.device_codegens["cpu"], scheduling=_Scheduling)
    device = DeviceProperties("cpu", None, _machine().chip.pes, cc="", warp_size=1)
    # For N-dimensional tiling, Inductor matches the same addresses again for every pair of nodes that it might fuse.
    match = cache(BlockPatternMatcher.match_mod_div_block_expr)
    with ExitStack() as stack:
        stack.callback(_compiling.reset, token)
        for change in (
            config.patch(CONFIG | own_config),
            functorch_config.patch(enable_autograd_cache=False, enable_remote_autograd_cache=False),
            V.set_choices_handler(_Choices()),
            mock.patch.dict(common.device_codegens, cpu=cpu),
            mock.patch.object(BlockPatternMatcher, "match_mod_div_block_expr", match),
            mock.patch.object(DeviceProperties, "create", lambda _: device),
            mock.patch.object(lowering, "use_two_step_variance", lambda *_, **__: True),  # as for softmax
            mock.patch.object(ir.Scan, "num_splits", lambda *_, **__: (ReductionHint.DEFAULT, 1)),
            mock.patch.object(scheduler.ExternKernelSchedulerNode, "codegen", _emit_external),
            mock.patch.object(triton_kernel_wrap, "identify_accessed_tensors", _accesses_of_users_kernel),
        ):
            stack.enter_context(change)
        yield


def _trace(function: Callable[..., Any], values: list[Any]) -> torch.fx.GraphModule:
    with V.fake_mode:
        return pattern_matcher.fwd_only(function, values, run_functional_passes=False)


def _save(source: str) -> str:
    return str(codecache.write(source, "py")[1])


def _use_library(graph: torch.fx.Graph) -> None:
    replace_calls(graph, {flex_attention: math_attention}, _trace)  # for a CPU, Inductor would write C++
    replace_calls(graph, replacements.EARLY | replacements.LATE, _trace)
    if _compiling.get().options.templates:
        fuse_activations(graph, _save)
    replace_calls(graph, {aten.native_layer_norm.default: aten.native_layer_norm.default}, _trace)


class _Choices(InductorChoices):
    def customize_fused_kernel_name(self, fused_name: str, src_code: str) -> str:
        return "_".join(re.split("_+", fused_name)[:4])  # the profile lists all of the operators

    @staticmethod
    def should_use_persistent_reduction(features: Any, cooperative_reduction: bool) -> bool:
        kinds = {node.node.get_reduction_type() for node in features.reduction_nodes()}
        if kinds <= SE_REDUCTIONS and DisableReduction not in features.node_schedule:
            return False  # one pass gains nothing by keeping its rows, and smaller blocks overlap better
        rows = features.numel * features.reduction_numel
        full = {name for name, each in features.buf_accesses().items() if any(_covers(dep, rows) for dep in each)}
        local = {name for node in features.scheduler_nodes() for name in node.get_buffer_names()}
        moved = len(full - local) + bool(full & local)
        across = features.get_reduction_hint() in (ReductionHint.OUTER, ReductionHint.OUTER_TINY)
        longest = blocks.longest_row(_machine(), moved, across)
        return bool(V.graph.sizevars.statically_known_leq(features.reduction_numel, longest))

    @staticmethod
    def reduction_split_factor(device: Any, length: int, results: int, inner_reduction: bool) -> int:
        return blocks.reduction_parts(_machine(), results, length, across=not inner_reduction)


def _covers(dependency: Any, elements: Any) -> bool:
    hint = V.graph.sizevars.optimization_hint
    return isinstance(dependency, dependencies.MemoryDep) and hint(dependency.get_numel()) >= hint(elements)


# Emitting a graph's steps


class _Kernel(TritonKernel):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.accesses: dict[tuple[str, Any, bool], blocks.Access] = {}
        super().__init__(*args, **kwargs)

    @classmethod
    def gen_common_triton_imports(cls) -> str:
        return kernels.HEADER

    @classmethod
    def inductor_meta_common(cls) -> dict[str, Any]:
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

    def reduction(self, dtype: Any, src_dtype: Any, kind: str, value: Any) -> Any:
        """Reduces each block at once. Inductor keeps a masked sum for every lane, at three times the SE's work."""
        if kind not in SE_REDUCTIONS or dtype not in FLOATS or value.dtype != torch.float32:
            return super().reduction(dtype, src_dtype, kind, value)
        origin = self.current_node.node.origin_node
        if kind == "max" and origin and _name_of(origin.meta.get("original_aten")) in SOFTMAXES:
            kind = "peak"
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
        access = blocks.Access(axes, min(dense, default=None), V.graph.get_dtype(name).itemsize)
        self.accesses[name, index, is_store] = access

    def footprint(self, source: str) -> blocks.Footprint:
        gone = self.removed_buffers | V.graph.removed_buffers
        accesses = tuple(each for (name, _, _), each in self.accesses.items() if name not in gone)
        whole = tuple(tree.prefix for tree in self.range_trees if tree.is_reduction and self.persistent_reduction)
        return blocks.Footprint(accesses, kernels.work_in(source), whole)

    def call_kernel(self, name: str, node: Any = None, deallocate_ws: bool = True) -> None:
        wrapper = V.graph.wrapper_code
        _, arguments, _, types = self.args.python_argdefs()
        self.add_numel_to_call_args(name, arguments, types)
        wrapper.writeline(f"launch_generated(*{name}, {', '.join(wrapper.prepare_triton_kernel_call(arguments))})")


class _Scheduling(TritonScheduling):
    kernel_type = _Kernel
    backend_features = TritonScheduling.backend_features - OrderedSet(
        [common.BackendFeature.FOREACH, common.BackendFeature.TRITON_TEMPLATES]
    )

    @classmethod
    def create_tiling(cls, pointwise: Sequence[Any], reduced: Sequence[Any]) -> Any:
        """Inductor may ask for three reduced axes, and has names for two."""
        return super().create_tiling(pointwise, reduced if len(reduced) < 3 else [prod(reduced[:-1]), reduced[-1]])

    def _emit_kernel_to_wrapper(self, wrapper: Any, kernel: _Kernel, source: str, name: str, *_: Any) -> None:
        """Keeps the kernel, with its scalars' types as annotations, and drops Inductor's launcher from around it."""
        source = re.sub(r"^@triton_heuristics.*?^\)\n|^triton_helpers.set_driver\S*\n", "", source, flags=re.M | re.S)
        parameters = [each + _annotation(type_) for each, type_ in kernel.triton_meta["signature"].items()]
        source = re.sub(rf"^def {name}\(.*", f"def {name}({', '.join(parameters)}):", source, flags=re.M)
        wrapper.define_kernel(name, repr((_save(source), name, kernel.footprint(source))))

    def codegen_comment(self, node_schedule: Any, kernel_name: str | None = None) -> None:
        _begin_step(aggregate_origins(list(node_schedule)))


def _annotation(type_: str) -> str:
    if type_.startswith("*"):
        return ""
    return ": tl.constexpr" if type_ == "constexpr" else f": tl.{parse_type(type_).codegen_name()}"


def _emit_external(step: Any, wrapper: Any) -> None:
    """Anything that is not a generated kernel: one of the user's, the library's, or an operator left to PyTorch."""
    node = step.node
    calls = [node.fx_node] if node.fx_node else sorted(node.origins)[-1:]
    if isinstance(node, ir.UserDefinedTritonKernel):
        _begin_step(calls)
        _emit_users_kernel(node, wrapper)
        return
    if not isinstance(node, _BOOKKEEPING):
        target = getattr(node, "op_overload", None) or calls[0].target
        if getattr(target, "namespace", None) == "mtiac":
            _begin_step(calls)
        elif _computes(target):
            trace = "".join(each.meta.get("stack_trace") or "" for each in calls)
            fallback = Fallback(_name_of(target), NO_KERNEL, *_place_in(trace))
            if _compiling.get().options.strict:
                raise fallback.error()
            _begin_step(calls, fallback)
    node.codegen(wrapper)


_BOOKKEEPING = (
    *(ir.MultiOutput, ir.ComplexView, ir.AssertScalar, ir.DynamicScalar, ir.DynamicSliceSize),
    *(ir.DynamicSelectStorageOffset, ir.Conditional, ir.WhileLoop, ir.InvokeSubgraph, ir.RandomSeeds),
)
_WITHOUT_ARITHMETIC = re.compile(
    r"(new_)?empty.*|sym_.*|is_.*|_?assert.*|.*_view|_local_scalar_dense|set_|lift_fresh.*"
)


def _computes(operator: Any) -> bool:
    """Whether it does more than make a view, allocate or look at sizes."""
    if not isinstance(operator, torch._ops.OpOverload):
        return isinstance(operator, torch._ops.OperatorBase)
    is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
    is_free = operator.namespace == "aten" and _WITHOUT_ARITHMETIC.fullmatch(operator.overloadpacket.__name__)
    return not (is_view or is_free or operator.namespace in ("profiler", "prim"))


def _name_of(operator: Any) -> str:
    return str(getattr(operator, "overloadpacket", operator))


def _place_in(stack_trace: str) -> tuple[str, int]:
    return _users_place((file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', stack_trace))


def _users_place(places: Iterable[tuple[str, int]]) -> tuple[str, int]:
    """The last that is neither PyTorch's nor ours."""
    libraries = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parents[1]}/", "<")
    return next((each for each in reversed(list(places)) if not each[0].startswith(libraries)), ("", 0))


def _first_name(sources: Sequence[Any]) -> str | None:
    """Of the node in Dynamo's graph from which a node descends."""
    return (_first_name(sources[0].from_node) or sources[0].name) if sources else None


def _begin_step(nodes: Iterable[torch.fx.Node], fallback: Fallback | None = None) -> None:
    numbers = _compiling.get().numbers
    operators: dict[Operator, None] = {}  # in order
    for node in sorted(each for each in nodes if each.op == "call_function" and _computes(each.target)):
        for meta in (node.meta, *node.meta.get("fused", ())):
            if not _computes(original := meta.get("original_aten") or node.target):
                original = node.target  # such as the copy that a reshape needs
            identity = _name_of(original), meta.get("seq_nr"), _first_name(meta.get("from_node", ()))
            operators[Operator(identity[0], numbers.setdefault(identity, len(numbers)))] = None
    arguments = [*map(repr, operators), *([f"fallback={fallback!r}"] if fallback else [])]
    for line in IMPORTS:
        V.graph.wrapper_code.add_import_once(line)
    V.graph.wrapper_code.writeline(f"begin_step({', '.join(arguments)})")


# The user's own kernels


def _emit_users_kernel(node: Any, wrapper: Any) -> None:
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


def _accesses_of_users_kernel(kernel: Any, arguments: Mapping[str, Any], descriptors: Any) -> Any:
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


def _is_kernel(value: Any) -> bool:
    theirs = [getattr(sys.modules.get("triton.runtime"), name, ()) for name in ("JITFunction", "Autotuner")]
    return issubclass(type(value), (JITFunction, Autotuner, *theirs))


def _as_tritons(kernel: Any) -> Any:
    """Dynamo traces only the classes of whichever `triton` is installed."""
    import triton

    if isinstance(kernel, triton.runtime.KernelInterface):
        return kernel
    inner = kernel.fn
    if isinstance(kernel, Heuristics):
        return triton.heuristics(kernel.values)(_as_tritons(inner))
    if isinstance(kernel, Autotuner):
        configs = [triton.Config(each.kwargs, pre_hook=each.pre_hook) for each in kernel.configs]
        pruning = {"early_config_prune": kernel.early_config_prune}
        return triton.autotune(configs, kernel.keys, pruning, kernel.reset_to_zero)(_as_tritons(inner))
    theirs = triton.jit(inner, debug=kernel.debug)
    theirs.hash = str(id(kernel))  # to compute one, Triton would read the source and find a foreign language
    return theirs


# Watching the calls of a compiled model


class _HostWatcher(TorchDispatchMode):
    """Sees each operator that PyTorch runs itself, outside the graphs."""

    supports_higher_order_operators = True

    def __init__(self, options: BackendOptions) -> None:
        super().__init__()
        self.options = options

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _computes(operator):
            place = _users_place((each.filename, each.lineno or 0) for each in traceback.extract_stack())
            accounts.outside_graphs(Fallback(_name_of(operator), NO_GRAPH, *place), self.options)
        return operator(*args, **kwargs or {})


def _watched(call: Callable[..., Any], options: BackendOptions) -> Callable[..., Any]:
    @wraps(call)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if _in_our_call.get():
            return call(*args, **kwargs)
        token, fast_path = _in_our_call.set(True), torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)  # it makes a whole transformer layer one operator of the host's
        try:
            with _our_errors(), _HostWatcher(options):
                return call(*args, **kwargs)
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
            _in_our_call.reset(token)

    vars(watched)["_torchdynamo_wrapper_id"] = id(watched)  # lets Dynamo unwrap it, to compile it again
    return watched


def watch_calls_of(backend: Callable[..., Any]) -> None:
    """The only lasting changes to PyTorch. They do nothing to what is compiled for another backend."""

    def optimize(context: Any, target: Any) -> Any:
        compiled, chosen = optimize_anything(context, target), eval_frame.innermost_backend(context.callback)
        if getattr(chosen, "compiler_fn", chosen) is not backend or not isinstance(compiled, FunctionType):
            return compiled  # a module comes here again with its `forward`
        return _watched(compiled, BackendOptions.parse(getattr(chosen, "kwargs", {}).get("options")))

    def wrap(builder: Any, value: Any) -> Any:
        if _in_our_call.get() and type(value) is Heuristics:
            traceable = vars(value).setdefault("_traceable", TraceableHeuristics(value))
            return VariableBuilder(builder.tx, AttrSource(builder.source, "_traceable"))(traceable)
        if _in_our_call.get() and _is_kernel(value):  # with no GPU, Dynamo would not look for kernels
            builder.install_guards(GuardBuilder.ID_MATCH)
            return TritonKernelVariable(_as_tritons(value), None, None, source=builder.source)
        return wrap_anything(builder, value)

    wrap_anything, optimize_anything = VariableBuilder._wrap, eval_frame.OptimizeContext.__call__
    VariableBuilder._wrap, eval_frame.OptimizeContext.__call__ = wrap, optimize
    for package in ("mtiac", "mtiac.dialects", "mtiac.passes", "mtiac.sim"):  # a clone has them in four folders
        trace_rules.add(package)
    used_by_launches: tuple[Any, ...] = TraceableHeuristics, ConstexprFunction, cdiv.fn
    trace_rules.BUILTIN_INLINE_WHEN_CALLED.update(map(inspect.getfile, used_by_launches))
