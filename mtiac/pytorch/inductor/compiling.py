"""Compiles a graph with Inductor, steered towards the chip."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch._dynamo.device_interface import get_interface_for_device, register_interface_for_device
from torch._functorch import config as functorch_config
from torch._higher_order_ops import triton_kernel_wrap
from torch._inductor import config, ir
from torch._inductor.codegen import common
from torch._inductor.codegen.block_analysis import BlockPatternMatcher
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.runtime.hints import DeviceProperties, ReductionHint
from torch._inductor.virtualized import V
from torch.utils._python_dispatch import _disable_current_modes

from mtiac.ops.launching import machine_for
from mtiac.pytorch import accounts, blocks, replacements
from mtiac.pytorch.alignment import aligned
from mtiac.pytorch.inductor import layouts, rewrites  # noqa: F401 - the first registers lowerings
from mtiac.pytorch.inductor.choices import Choices, device_interface
from mtiac.pytorch.inductor.codegen import Scheduling
from mtiac.pytorch.inductor.compilation import Compilation, compilation
from mtiac.pytorch.inductor.overlaps import guard_overlaps
from mtiac.pytorch.inductor.steps import announce_external_steps
from mtiac.pytorch.inductor.users_kernels import accesses_of_users_kernel
from mtiac.pytorch.inductor.watching import guarding_host, is_part_of_call, our_errors
from mtiac.pytorch.options import BackendOptions
from mtiac.pytorch.replacements.attention import fit_attention
from mtiac.pytorch.scratch import ScratchPlan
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
    "mtia.disable_welford_reduction": True,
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
    "allow_buffer_reuse": False,  # so that each activation gives back its scratch as it dies
    # Its caches cannot tell our graphs from its own.
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
}


def compile_graph(graph: torch.fx.GraphModule, inputs: Sequence[Any], options: BackendOptions) -> Any:
    fit_attention(graph.graph)
    # A layer norm stays whole until it is known whether its template applies.
    table = {key: each for key, each in select_decomp_table().items() if key is not aten.native_layer_norm.default}
    table |= replacements.DECOMPOSITIONS
    prepare = partial(rewrites.on_joint_graph, is_part_of_call(graph))
    with _steered(options), config.patch(joint_custom_post_pass=prepare):
        compiled = compile_fx(graph, inputs, partial(_compile_part, options), decompositions=table)
    guard_overlaps(graph, inputs)
    return compiled


def _compile_part(options: BackendOptions, *args: Any, **kwargs: Any) -> Any:
    """The forward graph, or the backward one, which may come much later."""
    with _steered(options), our_errors():
        compiled, steps = compile_fx_inner(*args, **kwargs), compilation.get().steps
    if call := getattr(compiled, "current_callable", None):
        run = partial(_run_graph, call, options, steps, ScratchPlan(compiled.mutated_input_idxs))
        compiled.current_callable, compiled.is_for_mtiac = run, True
    return compiled


def _run_graph(
    call: Callable[[list[Any]], Any], options: BackendOptions, steps: int, plan: ScratchPlan, inputs: list[Any]
) -> Any:
    with (
        _disable_current_modes(),
        aligned(inputs),
        plan.on_device(inputs) as expect_activations,
        accounts.graph_run(options, steps, expect_activations),
        guarding_host(options),
    ):
        return call(inputs)


@contextmanager
def _steered(options: BackendOptions) -> Iterator[None]:
    machine = machine_for(options.keywords)
    buffers = blocks.most_buffers(machine)
    own_config = {
        "max_fusion_unique_io_buffers": buffers,
        "realize_cpu_acc_reads_threshold": buffers - 1,
        "post_grad_custom_pre_pass": rewrites.before_patterns,
        "post_grad_custom_post_pass": rewrites.after_patterns,
        "_post_fusion_custom_pass": announce_external_steps,
    }
    # For N-dimensional tiling, Inductor matches the same addresses again for every pair of nodes that it might fuse.
    match = staticmethod(cache(BlockPatternMatcher.match_mod_div_block_expr))
    with ExitStack() as stack:
        stack.callback(compilation.reset, compilation.set(Compilation(options)))
        for change in (
            config.patch(CONFIG | own_config),
            functorch_config.patch(enable_autograd_cache=False, enable_remote_autograd_cache=False),
            V.set_choices_handler(Choices(machine)),
            _as_the_cpu(machine),
            # Inductor has no hook for these.
            _replaced(BlockPatternMatcher, "match_mod_div_block_expr", match),
            _replaced(ir.Scan, "num_splits", lambda *_, **__: (ReductionHint.DEFAULT, 1)),
            _replaced(triton_kernel_wrap, "identify_accessed_tensors", accesses_of_users_kernel),
        ):
            stack.enter_context(change)
        yield


@contextmanager
def _as_the_cpu(machine: Machine) -> Iterator[None]:
    """Registers the chip for CPU tensors, and afterwards whatever had them before."""

    def register(scheduling: Any, interface: Any) -> None:
        common.register_backend_for_device("cpu", scheduling, *others)
        register_interface_for_device("cpu", interface)
        DeviceProperties.create.cache_clear()

    common.init_backend_registration()
    cpu, interface = common.device_codegens["cpu"], get_interface_for_device("cpu")
    others = (
        *(cpu.wrapper_codegen, cpu.cpp_wrapper_codegen, cpu.fx_wrapper_codegen),
        *(common.get_custom_backend_pass_for_device("cpu"), common.get_custom_backend_config_for_device("cpu")),
    )
    register(Scheduling, device_interface(machine))
    try:
        yield
    finally:
        register(cpu.scheduling, interface)


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = vars(owner)[name]
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
