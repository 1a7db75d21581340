"""A call into someone else's kernels, and how it is compared with PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import triton
from torch import Tensor

# An element may be off by this share of the sum of its own magnitude and its tensor's root mean square.
TOLERANCES = {
    torch.float32: 1e-4,
    torch.float16: 4e-3,
    torch.bfloat16: 3e-2,
    torch.float8_e4m3fn: 7e-2,
    torch.float8_e5m2: 2e-1,
}
TF32_TOLERANCE = 4e-3  # `tl.dot` promises FP32 operands only the precision of FP16


@dataclass(frozen=True)
class Case:
    """Both functions take `arguments`. Every result is compared, and the gradient of each argument that wants one."""

    operator: str
    variant: str
    function: Callable[..., Any]
    reference: Callable[..., Any]  # gets its floats as FP64, and may leave out trailing results
    arguments: Sequence[Any]
    tolerance: float | None = None  # by default, that of the least precise argument

    def check(self) -> float:
        """Raise if anything differs, else give the simulated milliseconds."""
        actual: dict[str, Tensor] = {}
        expected = _evaluate(self.reference, [_copy(each, widen=True) for each in self.arguments])
        arguments = [_copy(each) for each in self.arguments]
        milliseconds = triton.testing.do_bench(lambda: actual.update(_evaluate(self.function, arguments)))
        if not milliseconds > 0:
            raise AssertionError("no kernel was launched")
        tolerance = self.tolerance or max(TOLERANCES.get(getattr(each, "dtype", None), 0) for each in self.arguments)
        for name, value in expected.items():
            _compare(name, actual[name], value, tolerance)
        return milliseconds


def data(*shape: int, dtype: torch.dtype = torch.float32, scale: float = 1.0) -> Tensor:
    return (scale * torch.randn(shape)).to(dtype)


def variable(*shape: int, dtype: torch.dtype = torch.float32, scale: float = 1.0) -> Tensor:
    """Data whose gradient is checked too."""
    return data(*shape, dtype=dtype, scale=scale).requires_grad_()


def label(dtype: torch.dtype, *shape: int) -> str:
    return f"{str(dtype).removeprefix('torch.')} {'x'.join(map(str, shape))}"


def _copy(argument: Any, widen: bool = False) -> Any:
    if not isinstance(argument, Tensor):
        return argument
    dtype = torch.float64 if widen and argument.is_floating_point() else argument.dtype
    return argument.detach().to("cuda", dtype, copy=True).requires_grad_(argument.requires_grad)


def _evaluate(function: Callable[..., Any], arguments: Sequence[Any]) -> dict[str, Tensor]:
    returned = function(*arguments)
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    # Copied, since a backward pass may reuse the memory.
    values = {f"result {n}": each.detach().clone() for n, each in enumerate(results) if each is not None}
    variables = {n: each for n, each in enumerate(arguments) if getattr(each, "requires_grad", False)}
    if variables:
        outputs = [each for each in results if each is not None and each.requires_grad]
        gradients = torch.autograd.grad(outputs, list(variables.values()), list(_output_gradients(outputs)))
        values |= {f"gradient of argument {n}": each for n, each in zip(variables, gradients, strict=True)}
    return values


def _output_gradients(outputs: Sequence[Tensor]) -> Iterator[Tensor]:
    """The same on each call, and exact in every type."""
    for seed, output in enumerate(outputs):
        generator = torch.Generator().manual_seed(seed)
        yield torch.randn(output.shape, generator=generator).bfloat16().to(output.dtype)


def _compare(name: str, actual: Tensor, expected: Tensor, tolerance: float) -> None:
    if actual.shape != expected.shape:
        raise AssertionError(f"{name} has shape {tuple(actual.shape)}, not {tuple(expected.shape)}")
    tolerance = tolerance if expected.is_floating_point() else 0
    actual, expected = actual.double(), expected.double()
    error = (actual - expected).abs()
    wrong = ~(error <= tolerance * (expected.abs() + expected.square().mean().sqrt()))
    if wrong.any():
        first = tuple(wrong.nonzero()[0].tolist())
        example = f"at {first} it is {actual[first]:.6g}, not {expected[first]:.6g}"
        raise AssertionError(f"{name} differs in {wrong.sum()} of {wrong.numel()} elements; {example}")
