"""What real Triton has and the stand-in lacks, found by looking into both."""

import inspect
import pkgutil
import re
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.standin.finder import _ours
from mtiac.standin.modules import MODULES


def _kernel(x, BLOCK: tl.constexpr):
    pass


def _instances(jit, autotune, heuristics, Config, reinterpret, MockTensor, constexpr_function, **_):
    """Objects, since many attributes are set by constructors."""
    import torch

    kernel = jit(_kernel)
    made = kernel, kernel.params[0], autotune([], [])(kernel), heuristics({})(kernel), Config({})
    return *made, reinterpret(torch.zeros(1), torch.int32), MockTensor(torch.int32), constexpr_function(_kernel)


def _compiled_by_triton():
    import triton
    from triton.backends.compiler import GPUTarget

    source = triton.compiler.ASTSource(triton.jit(_kernel), {"x": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": 1})
    return triton.compile(source, GPUTarget("cuda", 89, 32))


def object_pairs():
    import triton

    pairs = list(zip(_instances(**vars(triton)), _instances(**MODULES["triton"]), strict=True))
    pairs.append((_compiled_by_triton(), mtiac.jit(_kernel).warmup(np.zeros(1), 1, grid=(1,))))
    pairs.append((triton.language.constexpr(1), tl.constexpr(1)))
    return [*pairs, (triton.language.float32, tl.float32), (triton.language.tensor, tl.tensor)]


def our_module(name):
    """Its names, or None if there is no such module."""
    if name in MODULES:
        return MODULES[name]
    if (ours := _ours(name)) and find_spec(ours):
        module = import_module(ours)
        return {name: getattr(module, name) for name in dir(tl) + dir(module) if hasattr(module, name)}
    return None


def module_pairs(package="triton"):
    """Each of Triton's modules with ours. Where we have none, what is under it is not listed."""
    yield package, (ours := our_module(package))
    for child in pkgutil.iter_modules(getattr(import_module(package), "__path__", ())) if ours is not None else ():
        if child.name != "profiler":  # which is only there to be called in vain
            yield from module_pairs(f"{package}.{child.name}")


def defined_in(name):
    """A module's own public functions and classes, and what a package exports."""
    module = import_module(name)
    own = [key for key, each in vars(module).items() if getattr(each, "__module__", None) == name and key[0] != "_"]
    found = {key: each for key, each in vars(module).items() if key in (*own, *getattr(module, "__all__", ()))}
    return {
        key: each
        for key, each in found.items()
        if inspect.isclass(each) or inspect.isroutine(getattr(each, "fn", each))
    }


def lacking_parameters(theirs, ours):
    """Those of Triton's parameters that ours does not take, by that name or in that place."""
    try:
        wanted, taken = (inspect.signature(getattr(each, "fn", each)).parameters for each in (theirs, ours))
    except (TypeError, ValueError):
        return []
    kinds = {each.kind for each in taken.values()}
    places = [name for name, each in taken.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    lacking = []
    for place, each in enumerate(wanted.values()):
        if re.fullmatch(r"_semantic|_generator|self|_|arg\d", each.name) or each.kind in (
            each.VAR_POSITIONAL,
            each.VAR_KEYWORD,
        ):
            continue
        has_name = each.name in taken or each.VAR_KEYWORD in kinds
        in_place = places[place : place + 1] == [each.name] or (place >= len(places) and each.VAR_POSITIONAL in kinds)
        if not (has_name and (in_place or each.kind == each.KEYWORD_ONLY)):
            lacking.append(each.name)
    return lacking


def _differences(theirs, ours):
    missing = [f"`{name}`" for name in theirs if name not in ours]
    for name in theirs.keys() & ours.keys():
        if callable(theirs[name]) and (lacking := lacking_parameters(theirs[name], ours[name])):
            missing.append(f"`{name}({', '.join(lacking)})`")
    return ", ".join(sorted(missing, key=str.lower))


def _attributes(value):
    """Without running a property, which may need a GPU."""
    names = [name for name in dir(value) if not name.startswith("__") and name not in ("_abc_impl", "_is_protocol")]
    found = {name: inspect.getattr_static(value, name) for name in names}
    return {
        name: getattr(value, name) if inspect.isroutine(each) and callable(each) else None
        for name, each in found.items()
    }


def left_out():
    pytest.importorskip("triton", reason="it compares with real Triton")
    modules = dict(module_pairs())
    rows = {"Whole modules": ", ".join(f"`{name[7:]}`" for name, ours in modules.items() if ours is None)}
    for name, ours in modules.items():
        rows[f"`{name}`"] = ours is not None and _differences(defined_in(name), ours)
    for theirs, ours in object_pairs():
        kind = theirs if inspect.isclass(theirs) else type(theirs)
        has = {name: None for name in dir(theirs) if hasattr(ours, name)} | _attributes(ours)
        rows[f"Each `{kind.__name__}`"] = _differences(_attributes(theirs), has)
    return "\n".join(
        ["| In | Left out |", "|---|---|", *(f"| {place} | {text} |" for place, text in rows.items() if text), ""]
    )
