"""A quotient that is then rounded to an integer is eager PyTorch's, and any other stays quick."""

import math

import pytest

torch = pytest.importorskip("torch")


def multiples(dtype="float32"):
    """Dividends that are whole and half multiples of their divisors, where the last place decides."""
    divisors = torch.randint(1, 200, (32, 32)).float()
    return [each.to(getattr(torch, dtype)) for each in (divisors * torch.randint(-50, 50, (32, 32)) / 2, divisors)]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_each_way_to_divide_and_round(agree, dtype):
    def function(a, b):
        by_tensors = (a / b).ceil(), (a / b).round(), (a / b).int(), torch.div(a, b, rounding_mode="trunc")
        by_numbers = (a / 41).floor(), torch.div(a, 0.3, rounding_mode="trunc"), (a / b * 10 + 0.3).floor()
        return by_tensors, by_numbers, (a * b.reciprocal()).floor(), (a / b).round(decimals=-1)

    agree(function, *multiples(dtype), tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_floor_division_and_remainders(agree, dtype):
    a, b = multiples(dtype)
    a[0, :4], b[0, :6] = torch.tensor([0, 1, torch.inf, -0.0]), torch.tensor([0, 0, 1, 3, torch.inf, -torch.inf])
    agree(lambda a, b: (a // b, torch.div(a, 0.1, rounding_mode="floor"), a % 0.3), a, b, tolerance=0)


def test_a_quotient_on_its_way_through_other_kernels(agree):
    def function(a, b, identity):
        mean = b[:, :1].expand(-1, 41).mean(1)
        return ((a / b) @ identity).floor(), (b @ identity / 41).floor(), (a / b).amax(0).floor(), mean.floor()

    agree(function, *multiples(), torch.eye(32), tolerance=0)


def quotient_after_a_break(a, b):
    torch._dynamo.graph_break()
    return a / b


def floor_after_a_break(a, b):
    quotient = a / b
    torch._dynamo.graph_break()
    return quotient.floor()


@pytest.mark.parametrize(
    "function",
    [
        floor_after_a_break,
        lambda a, b: quotient_after_a_break(a, b).floor(),
        lambda a, b: torch.cond(b[0, 0] > 0, lambda a, b: a / b, lambda a, b: a * b, [a, b]).floor(),
    ],
    ids=["break", "return", "branch"],
)
def test_a_quotient_that_leaves_its_graph(agree, function):
    agree(function, *multiples(), tolerance=0)


def test_a_quotient_that_only_the_backward_pass_rounds(agree):
    class Stepped(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * 0.0

        @staticmethod
        def backward(context, gradient):
            return gradient * context.saved_tensors[0].floor()

    offset = torch.zeros(32, 32, requires_grad=True)
    agree(lambda offset, a, b: Stepped.apply(offset + a / b), offset, *multiples(), tolerance=0)


def test_other_quotients_stay_on_the_se(benchmark_script):
    def cycles(function):
        inputs = [torch.randint(least, 9, (256, 1024)).float() for least in (0, 1)]
        return benchmark_script("kernels")["measure"](function, inputs)[1]

    assert 2 * cycles(lambda a, b: a / b) < cycles(lambda a, b: (a / b).floor())


@pytest.mark.parametrize(
    ("dtype", "quantize"),
    [
        ("float32", lambda x, s: (x / s).round().clamp(-127, 127).to(torch.int8)),
        ("bfloat16", lambda x, s: (x / s).clamp(-128, 127).round().to(torch.int8)),
        ("float32", lambda x, s: ((x / s).round() + 3).clamp(0, 255).to(torch.uint8)),
    ],
)
def test_quantising_rounds_every_near_tie_as_eager_does(agree, dtype, quantize):
    scales = torch.cat([torch.randn(56).exp(), torch.tensor([0.0, -0.3, 1e-41, 3e-30, 7e25, 2e36, math.inf, 41.0])])
    ties = (torch.arange(-130, 126) + 0.5) * scales[:, None]
    x = torch.cat([ties, ties.nextafter(ties * 2), torch.tensor([math.inf, -math.inf, -3e38, 0.0]).expand(64, 4)], 1)
    agree(quantize, x.to(getattr(torch, dtype)), scales[:, None].to(getattr(torch, dtype)), tolerance=0)
