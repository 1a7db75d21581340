"""Launches the kernels of a compiled graph: those that Inductor generated, and the user's own."""

import math
import re
import runpy
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from mtiac.ops.launching import machine_for
from mtiac.pytorch.accounts import count_flops, launch_keywords
from mtiac.pytorch.blocks import Footprint, Work, best_blocks
from mtiac.runtime.arguments.arrays import MockTensor
from mtiac.runtime.arithmetic import cdiv
from mtiac.runtime.autotune import Autotuner, Config
from mtiac.runtime.jit import KernelInterface, jit

HEADER = """\
import mtiac as triton
import mtiac.language as tl
from mtiac.language import math as tl_math
from mtiac.language.extra import libdevice
"""
FREE = re.compile(r"= tl\.(load|full|broadcast_to)\(|tl\.store\(|helpers\.start|= [-\d.e]+$")  # lines that need no unit


@lru_cache(maxsize=1024)
def function_in(file: str, name: str) -> Any:
    """Generated code lives in files, so that errors and profiles can show its lines."""
    return runpy.run_path(file, run_name="mtiac_generated")[name]


def work_in(source: str) -> Work:
    lines = [line for line in source.splitlines() if re.search(r"\b_?tmp\d+", line) and not FREE.search(line)]
    spans: dict[str, tuple[int, int]] = {}
    for number, line in enumerate(lines):
        for name in re.findall(r"\b_?tmp\d+", line):
            spans[name] = spans.get(name, (number,))[0], number
    alive = [sum(first <= number < last for first, last in spans.values()) for number in range(len(lines))]
    extremes = len(re.findall(r"reduce\(.*'(max|min)'", source))  # each has two more passes, and tests for NaN
    return Work(passes=len(lines) + 2 * extremes, commands=len(lines) + 9 * extremes, temporaries=max(alive, default=0))


def launch_generated(file: str, name: str, footprint: Footprint, *arguments: Any) -> None:
    """Blocks are chosen for each launch, so that they follow changing shapes."""
    (kernel, own_keywords), keywords = function_in(file, name), launch_keywords()
    named = dict(zip(kernel.arg_names, arguments, strict=False))
    sizes = {key.removesuffix("numel"): size for key, size in named.items() if key.endswith("numel")}
    blocks = best_blocks(footprint, tuple(sizes.items()), machine_for(keywords))
    constants = {f"{axis.upper()}BLOCK": blocks[axis] for axis in sizes if axis not in footprint.whole}
    grid = [cdiv(sizes[axis], blocks[axis]) for axis in "xyz" if axis in sizes]
    count_flops(footprint.work.passes * math.prod(sizes.values()))
    kernel[grid](*arguments, **constants, **{**own_keywords, **keywords})


def launch_users(kernel: Any, grids: Sequence[Sequence[int]], arguments: Mapping[str, Any]) -> None:
    """An autotuned kernel comes with a grid for each of its configurations."""
    kernel = _ours(kernel)

    def grid(meta: Mapping[str, Any]) -> Sequence[int]:
        if len(grids) == 1:
            return grids[0]
        pairs = sorted(zip(kernel.configs, grids, strict=True), key=lambda pair: -len(pair[0].kwargs))
        return next(own for config, own in pairs if all(meta.get(k, v) == v for k, v in config.kwargs.items()))

    kernel[grid](**{**launch_keywords(), **arguments})


def written_by(kernel: Any, arguments: Mapping[str, Any], tensors: Collection[str]) -> Collection[str]:
    """Which of `tensors` a user's kernel may store to, in any of its configurations. Their arguments are dtypes."""
    kernel = _ours(kernel)
    mocks = {name: MockTensor(each) if name in tensors else each for name, each in arguments.items()}
    compiled = kernel.warmup(grid=(1,), **mocks)
    variants = compiled if isinstance(compiled, list) else [compiled]
    return {each.name for variant in variants for each in variant.executable.metadata.parameters if each.written}


def _ours(kernel: Any) -> Any:
    return kernel if isinstance(kernel, KernelInterface) else _converted(_Identity(kernel))


class _Identity:
    """Hashing one of Triton's kernels parses it and all that it calls."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def __hash__(self) -> int:
        return id(self.kernel)

    def __eq__(self, other: Any) -> bool:
        return bool(self.kernel is other.kernel)


@lru_cache(maxsize=1024)
def _converted(identity: _Identity) -> KernelInterface:
    """PyTorch has applied any heuristics and pruning, and has refused hooks."""
    kernel = identity.kernel
    if not hasattr(kernel, "configs"):
        return jit(kernel)
    configs = [Config(each.kwargs, each.num_warps, each.num_stages) for each in kernel.configs]
    return Autotuner(_ours(kernel.fn), configs, kernel.keys, reset_to_zero=kernel.reset_to_zero)
