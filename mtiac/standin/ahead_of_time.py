"""`triton.compile`: compiling from a signature, with no arguments at hand."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mtiac.language.functions import Parameter, unwrap
from mtiac.runtime.arguments.signature import parse_entry, tritons_entry, without_overlaps
from mtiac.runtime.arguments.specialize import specialize as describe
from mtiac.runtime.compiled import CompiledKernel
from mtiac.runtime.jit import JITFunction
from mtiac.target.errors import LaunchError


@dataclass
class ASTSource:
    """Both mappings go by a parameter's name, its number, or its number in a tuple."""

    fn: JITFunction
    signature: Mapping[Any, Any]
    constexprs: Mapping[Any, Any] | None = None
    attrs: Any = None  # Triton's hints, which are not needed for a right answer

    @property
    def name(self) -> str:
        return self.fn.name

    @property
    def constants(self) -> dict[Any, Any]:
        """By paths, such as `(2,)` for the third parameter."""
        names = self.fn.arg_names
        paths = {key: (number,) for number, name in enumerate(names) for key in (name, number)}
        return {paths.get(key, key): value for key, value in (self.constexprs or {}).items()}


def mangle_type(arg: Any, specialize: bool = False) -> Any:
    """How a signature spells this argument's type."""
    parameter = Parameter(0, inspect.Parameter("arg", inspect.Parameter.POSITIONAL_ONLY))
    [described] = describe([parameter], {"arg": arg}).arguments
    return "constexpr" if specialize and getattr(described, "equals", None) else tritons_entry(described)


def compute_cache_key(kernel_key_cache: Any, specialization: Any, options: Any) -> str:
    """Tells apart the results of a kernel's binder."""
    return repr((specialization, options))


def serialize_specialization_data(
    name: str, signature: Any, constants: Any, attrs: Any, options: Any, key: Any, target: Any
) -> str:
    paths = {"constant_keys": list(constants), "attrs_keys": list(attrs)}
    values = {"constant_vals": list(constants.values()), "attrs_vals": list(attrs.values())}
    rest = {"options": vars(options), "key": key, "target": vars(target)}
    return json.dumps({"name": name, "signature": signature, **paths, **values, **rest}, default=str)


def compile_source(
    src: ASTSource, target: Any = None, options: Mapping[str, Any] | None = None
) -> CompiledKernel | None:
    arguments = []
    for parameter in src.fn.params:
        keys = parameter.name, parameter.num, (parameter.num,)
        given = [unwrap(value) for key, value in src.constants.items() if key in keys]
        given += [_entry(value) for key, value in src.signature.items() if key in keys and value != "constexpr"]
        if not given and not parameter.has_default:
            raise LaunchError(f"neither the signature nor the constants give {src.fn.name}'s `{parameter.name}`")
        arguments.append(given[0] if given else unwrap(parameter.default))
    return src.fn.compile(without_overlaps(arguments), options or {})


def _entry(spelling: Any) -> Any:
    return tuple(map(_entry, spelling)) if isinstance(spelling, tuple) else parse_entry(spelling)
