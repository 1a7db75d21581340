"""`triton.compile`: compiling from a signature, with no arguments at hand."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mtiac.language.functions import unwrap
from mtiac.runtime.arguments.signature import parse_entry, without_overlaps
from mtiac.runtime.jit import CompiledKernel, JITFunction
from mtiac.target.errors import LaunchError


@dataclass
class ASTSource:
    """Both mappings go by a parameter's name, its number, or its number in a tuple."""

    fn: JITFunction
    signature: Mapping[Any, Any]
    constexprs: Mapping[Any, Any] | None = None
    attrs: Any = None  # Triton's hints, which are not needed for a right answer


def compile_source(src: ASTSource, target: Any = None, options: Mapping[str, Any] | None = None) -> CompiledKernel:
    arguments = []
    for parameter in src.fn.params:
        keys = parameter.name, parameter.num, (parameter.num,)
        given = [unwrap(value) for key, value in (src.constexprs or {}).items() if key in keys]
        given += [_entry(value) for key, value in src.signature.items() if key in keys and value != "constexpr"]
        if not given and not parameter.has_default:
            raise LaunchError(f"neither the signature nor the constants give {src.fn.name}'s `{parameter.name}`")
        arguments.append(given[0] if given else unwrap(parameter.default))
    return src.fn.compile(without_overlaps(arguments), options or {})


def _entry(spelling: Any) -> Any:
    return tuple(map(_entry, spelling)) if isinstance(spelling, tuple) else parse_entry(spelling)
