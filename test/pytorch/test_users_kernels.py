"""A user's own kernels in a compiled model, made with Triton's decorators or with ours."""

import pytest

import mtiac
import mtiac.pytorch

torch = pytest.importorskip("torch")

SOURCE = """\
import torch
import {package} as triton
import {package}.language as tl

@triton.jit
def scaled(x, factor):
    return x * factor

@triton.jit
def scale(x, out, n, factor, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, scaled(tl.load(x + at, at < n), factor), at < n)

tuned = triton.autotune([triton.Config(dict(BLOCK=size)) for size in (16, 256)], key=["n"])(scale)
guessed = triton.heuristics(dict(BLOCK=lambda arguments: triton.next_power_of_2(arguments['n']) // 4))(scale)

def grid(n):
    return lambda meta: (triton.cdiv(n, meta["BLOCK"]),)

def model(x, kernel, **constants):
    out = torch.empty_like(x)
    kernel[grid(x.numel())](x.sin(), out, x.numel(), 1.5, **constants)
    return out + 1

def in_place(x):
    scale[(1,)](x, x, x.numel(), 2.0, BLOCK=128)
    return x.sum()

@triton.jit
def mistaken(x):
    tl.store(x + tl.arange(0, 3), 1.0)
"""
OPERATOR = """
@torch.library.triton_op("mtiac_tests::triple", mutates_args=())
def triple(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    torch.library.wrap_triton(scale)[grid(x.numel())](x, out, x.numel(), 3.0, BLOCK=64)
    return out

triple.register_autograd(lambda context, gradient: triple(gradient.contiguous()))
"""


@pytest.fixture(params=["triton", "mtiac"])
def package(request):
    return request.param


@pytest.fixture
def user(load_source, package):
    return load_source(SOURCE.format(package=package))


def compiled(function, **keywords):
    return torch.compile(function, backend="mtiac", options={"strict": True}, fullgraph=True, **keywords)


@pytest.mark.parametrize(("name", "constants"), [("scale", {"BLOCK": 64}), ("tuned", {}), ("guessed", {})])
def test_a_kernel_runs_between_inductors(user, name, constants):
    model = compiled(user.model, dynamic=True)
    for length in (100, 300):
        x = torch.randn(length)
        with mtiac.pytorch.profile() as profile:
            torch.testing.assert_close(model(x, getattr(user, name), **constants), x.sin() * 1.5 + 1)
        assert "scale" in [kernel.name for kernel in profile.kernels] and len(profile.kernels) == 3


def test_a_kernel_may_change_an_input(user):
    x = torch.ones(100)
    assert compiled(user.in_place)(x) == 200 and x.tolist() == [2] * 100


def test_a_triton_op_and_its_gradient(load_source):
    user, x = load_source((SOURCE + OPERATOR).format(package="triton")), torch.randn(100, requires_grad=True)
    with mtiac.pytorch.profile() as profile:
        result = compiled(lambda x: user.triple(x).sin())(x)
        result.sum().backward()
    torch.testing.assert_close((result, x.grad), ((3 * x).sin(), 3 * (3 * x).cos()))
    assert sum(kernel.launches for kernel in profile.kernels if kernel.name == "scale") == 2


def test_a_mistake_is_shown_in_the_users_file(user):
    with pytest.raises(mtiac.CompileError, match="powers of two") as error:
        compiled(lambda x: user.mistaken[(1,)](x))(torch.ones(4))
    assert f"{user.__file__}:31" in str(error.value)
