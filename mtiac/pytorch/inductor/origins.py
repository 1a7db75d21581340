"""What a step of Inductor's schedule is to the model: whose work it does, and whether it makes a result."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import torch
from torch._inductor import ir
from torch._inductor.virtualized import V

_DYNAMOS_WORDS = re.compile(r"\b(getattr|_modules|__self__|_orig_mod)\b|\b[LG]\[('(self|fn|mod|args)'\](\[0\])?)?")


def module_of(nodes: Sequence[torch.fx.Node]) -> str:
    """The module that most of them are from, or the last of several. It is empty for the outermost."""
    names = Counter(_home(node.meta) for node in reversed(nodes))
    return max(names, key=names.__getitem__, default="")


def _home(meta: dict[str, Any]) -> str:
    """One call that does the work of several like modules, such as embedding tables, is their parent's."""
    operator = str(meta.get("original_aten"))  # one operator may be several objects
    alike = [each for each in meta.get("fused", ()) if str(each.get("original_aten")) == operator]
    levels = zip(*(_module_name(each).split(".") for each in (meta, *alike)), strict=False)
    return ".".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))


def _module_name(meta: dict[str, Any]) -> str:
    stack = meta.get("nn_module_stack") or meta.get("fwd_nn_module_stack") or {}
    path = next((path for path, _ in reversed(stack.values()) if "'__import_" not in path), "")  # a library's global
    return ".".join(re.findall(r"[\w-]+", _DYNAMOS_WORDS.sub(" ", path)))


def find_results(steps: Sequence[Any]) -> set[str]:
    """The buffers that share their memory with an output of the graph. None is then made in an activation's place."""
    sharing = defaultdict(set)
    for buffer in (each for step in steps for each in step.get_outputs()):
        parts_of = buffer.node.inputs if isinstance(buffer.node, ir.MultiOutput) else []
        for other in (*buffer.get_aliases(), *buffer.get_mutations(), *(each.get_name() for each in parts_of)):
            sharing[buffer.get_name()].add(other)
            sharing[other].add(buffer.get_name())
    results, waiting = set(), V.graph.get_output_names()
    while waiting:
        results.add(name := waiting.pop())
        waiting += sharing[name] - results
    for step in steps:
        if makes_any(step.get_nodes(), results):
            V.graph.never_reuse_buffers.update(step.used_buffer_names())
    return results


def makes_any(steps: Iterable[Any], buffers: set[str]) -> bool:
    return any(not buffers.isdisjoint(step.get_buffer_names()) for step in steps)
