"""Special functions."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch import library
from mtiac.pytorch.replacements.tables import FLOATS, LATE, aten, replaces

POLYNOMIALS = (
    *(f"{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"),
    *("hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"),
)


def _in_steps(name: str, x: Any, y: Any) -> Any:
    """Either argument may be a number."""
    if (dtype := torch.result_type(x, y)) not in FLOATS:
        return NotImplemented
    x, y = torch.broadcast_tensors(*(each if isinstance(each, Tensor) else torch.full((), each) for each in (x, y)))
    return library.elementwise(name, x.float().reshape(-1), y.float().reshape(-1)).view(x.shape).to(dtype)


for _name in (*POLYNOMIALS, "zeta"):
    _packet = getattr(aten, f"special_{_name}")
    _overloads = [getattr(_packet, each) for each in _packet.overloads() if "out" not in each]
    replaces(LATE, *_overloads)(partial(_in_steps, _name))


@replaces(LATE, aten.polygamma.default)
def polygamma(n: int, x: Tensor) -> Any:
    return _in_steps("polygamma", x, n)


@replaces(LATE, aten.digamma.default)
def digamma(x: Tensor) -> Any:
    return polygamma(0, x)


@replaces(LATE, aten.special_spherical_bessel_j0.default)
def spherical_bessel_j0(x: Tensor) -> Any:
    return (x.sin() / x).where(x != 0, 1).where(~x.isinf(), 0) if x.is_floating_point() else NotImplemented
