"""`triton.tools.mxfp`: the microscaling formats of `tl.dot_scaled`, as torch tensors with one code in each byte."""

import math
from typing import Any, Self

import torch

from mtiac.target.errors import MtiacError

_E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)  # by code; the fourth bit is the sign
_BIAS, _NAN = 127, 255  # of E8M0


class _Codes:
    """Made from floats, or with a `size` for `random` to fill."""

    def __init__(self, data: Any = None, size: Any = None, device: Any = None) -> None:
        self.device = device if data is None else data.device
        if data is not None:
            self.data = self._from_float(data)
        elif size is not None:
            self.size = tuple(size) if isinstance(size, tuple | list) else (size,)
        else:
            raise ValueError(f"{type(self).__name__} needs `data` or `size`")

    def _from_float(self, values: Any) -> Any:
        raise NotImplementedError

    def _draw(self, low: int, high: int) -> Any:
        return torch.randint(low, high + 1, self.size, dtype=torch.uint8, device=self.device)


class MXFP4Tensor(_Codes):
    def _from_float(self, values: Any) -> Any:
        """To the nearest, and on a tie to the even code. Whatever is too large, or NaN, gives the largest."""
        size = values.detach().double().abs().nan_to_num(math.inf, math.inf)
        code = values.signbit().to(torch.uint8) * len(_E2M1)
        for upper in range(1, len(_E2M1)):
            middle = (_E2M1[upper - 1] + _E2M1[upper]) / 2
            code += size > middle if upper % 2 else size >= middle
        return code

    def random(self) -> Self:
        self.data = 8 * self._draw(0, 1) + 2 * self._draw(0, 3) + self._draw(0, 1)  # a seed gives what Triton's does
        return self

    def to(self, dtype: Any) -> Any:
        values = torch.tensor([*_E2M1, *(-each for each in _E2M1)], dtype=dtype, device=self.data.device)
        return values[self.data.long() % len(values)]

    def to_packed_tensor(self, dim: int) -> Any:
        """Two codes to a byte along `dim`, the first in the low half."""
        codes = self.data.movedim(dim, -1)
        codes = torch.nn.functional.pad(codes, (0, codes.shape[-1] % 2))
        return (codes[..., ::2] + 16 * codes[..., 1::2]).movedim(-1, dim).contiguous()

    def unpack_packed_tensor(self, packed_tensor: Any, dim: int, original_shape: Any) -> Any:
        pairs = packed_tensor.to(torch.uint8).movedim(dim, -1)
        codes = torch.stack([pairs % 16, pairs // 16], -1).flatten(-2)
        return codes[..., : original_shape[dim]].movedim(-1, dim).contiguous()


class MXScaleTensor(_Codes):
    def _from_float(self, values: Any) -> Any:
        """The floor of the logarithm, or NaN where there is none."""
        codes = (values.detach().log2().floor().float() + _BIAS).clamp(0, _NAN - 1)
        return codes.where(values.isfinite() & (values > 0), _NAN).to(torch.uint8)

    def random(self, low: float | None = None, high: float | None = None) -> Self:
        first = 0 if low is None else max(int(math.log2(low)) + _BIAS, 0)
        last = _NAN - 1 if high is None else min(max(int(math.log2(high)) + _BIAS, 0), _NAN - 1)
        if first > last:
            raise MtiacError(f"no scale lies between {low} and {high}")
        self.data = self._draw(first, last)
        return self

    def to(self, dtype: Any) -> Any:
        return fp8e8m0_to_float32(self.data).to(dtype)


def fp8e8m0_to_float32(scale: Any) -> Any:
    return scale.view(torch.float8_e8m0fnu).float()
