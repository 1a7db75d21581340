"""The `triton_heuristics` of generated kernels. Inductor's own decorators would try blocks out on a GPU."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mtiac.language.dtypes import parse_type
from mtiac.runtime.jit import JITFunction, jit


class Generated(NamedTuple):
    kernel: JITFunction
    keywords: Mapping[str, Any]  # for each launch


def _generated(triton_meta: Mapping[str, Any], **_: Any) -> Callable[[JITFunction], Generated]:
    """Gives a kernel's scalars the types that Inductor wrote it for."""

    def decorate(kernel: JITFunction) -> Generated:
        for name, type_ in triton_meta["signature"].items():
            if type_ != "constexpr" and not type_.startswith("*"):
                kernel.fn.__annotations__[name] = parse_type(type_)
        # Inductor asserts that indices are in range, which takes `debug`.
        return Generated(jit(kernel.fn), {"debug": True, "enable_fp_fusion": triton_meta["enable_fp_fusion"]})

    return decorate


pointwise = reduction = persistent_reduction = _generated
