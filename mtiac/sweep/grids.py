"""The grid of a sweep whose launch has a fixed one: an expression of the kernel's parameters."""

import ast
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from mtiac.runtime.arguments.specialize import plain
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.target.errors import MtiacError, did_you_mean

_FUNCTIONS = {"cdiv": cdiv, "next_power_of_2": next_power_of_2, "min": min, "max": max, "len": len}
_HELPERS = _FUNCTIONS | dict.fromkeys(("triton", "mtiac"), SimpleNamespace(**_FUNCTIONS))


def parse_grid(text: str, parameters: Collection[str]) -> Callable[[Mapping[str, Any]], Any]:
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError):
        raise MtiacError(f"--grid takes sizes in Python, as in 'cdiv(M, ROWS), N', not '{text}'") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id not in (*parameters, *_HELPERS):
            advice = did_you_mean(node.id, [*parameters, *_FUNCTIONS]) or f"they are {', '.join(parameters)}"
            raise MtiacError(f"--grid uses {node.id}, which is no parameter of the kernel; {advice}")
    code = compile(tree, "--grid", "eval")

    def grid(arguments: Mapping[str, Any]) -> Any:
        sizes = eval(code, {**_HELPERS, **arguments})
        return sizes if isinstance(sizes, tuple | list) else (sizes,)

    return grid


def likely_flag(grid: Sequence[int], arguments: Mapping[str, Any], constants: Collection[str]) -> str:
    """A --grid that gives this grid for these arguments, for the user to check."""
    numbers = {name: value for name, each in arguments.items() if type(value := plain(each)) is int and value > 0}
    sizes = []
    for size in grid:
        lengths = [name for name in numbers if name not in constants]
        pairs = [(a, b) for b in constants if b in numbers for a in lengths if cdiv(numbers[a], numbers[b]) == size]
        sizes.append("cdiv({}, {})".format(*pairs[0]) if pairs and size > 1 else str(size))
        if pairs and size > 1:
            numbers = {name: value for name, value in numbers.items() if name not in pairs[0]}
    return f"--grid {shlex.quote(', '.join(sizes))}"
