"""The order in which a graph is rewritten, around Inductor's own patterns."""

from collections.abc import Callable
from typing import Any

import torch
from torch._higher_order_ops.flex_attention import flex_attention, math_attention
from torch._inductor import pattern_matcher
from torch._inductor.virtualized import V

from mtiac.ops.launching import machine_for
from mtiac.pytorch import replacements
from mtiac.pytorch.batching import batch_copies, batch_weights
from mtiac.pytorch.heads import share_heads
from mtiac.pytorch.inductor.codegen import save
from mtiac.pytorch.inductor.compilation import compilation
from mtiac.pytorch.inductor.quotients import follow_eager, is_exact, mark_exact
from mtiac.pytorch.int8_weights import keep_int8_weights
from mtiac.pytorch.lookups import batch_lookups
from mtiac.pytorch.rewriting import replace_calls
from mtiac.pytorch.templates import fuse_activations

aten = torch.ops.aten
WEIGHTS_IN_SRAM = 32  # those that one launch lays out wait for their convolutions, so they take a small part of it


def _trace(function: Callable[..., Any], values: list[Any]) -> torch.fx.GraphModule:
    with V.fake_mode:
        return pattern_matcher.fwd_only(function, values, run_functional_passes=False)


def on_joint_graph(is_part: bool, graph: torch.fx.Graph) -> None:
    """Here the forward and the backward operators are still one graph."""
    mark_exact(graph, results_too=is_part)
    replace_calls(graph, replacements.EARLY, _trace)


def before_patterns(graph: torch.fx.Graph) -> None:
    """One of them would take a product with INT8 weights, and give it to the host."""
    keep_int8_weights(graph, _trace)


def after_patterns(graph: torch.fx.Graph) -> None:
    mark_exact(graph)  # again, for what Inductor's patterns have made
    follow_eager(graph, _trace)
    replace_calls(graph, {flex_attention: math_attention}, _trace)  # for a CPU, Inductor would write C++
    replace_calls(graph, replacements.EARLY | replacements.LATE, _trace)
    share_heads(graph, _trace)
    graph.eliminate_dead_code()
    if compilation.get().options.templates:
        fuse_activations(graph, save, is_exact)
    batch_lookups(graph, _trace)
    pattern_matcher.stable_topological_sort(graph)
    batch_copies(graph, _trace)
    batch_weights(graph, machine_for({}).sram.bytes // WEIGHTS_IN_SRAM, _trace)
    graph.eliminate_dead_code()
    replace_calls(graph, {aten.native_layer_norm.default: aten.native_layer_norm.default}, _trace)
