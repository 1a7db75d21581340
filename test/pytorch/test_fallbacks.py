"""Nothing runs on the host unseen."""

import pytest

import mtiac
import mtiac.pytorch
from mtiac.profile.model import ModelProfile
from mtiac.pytorch import FallbackError, FallbackWarning

torch = pytest.importorskip("torch")


def determinant(x):
    return torch.linalg.det(x + 1) * 2


@torch.compiler.disable
def hidden(x):
    return x.cos()


def broken(x):
    return hidden(x + 1) * 2


def place_of(function, line):
    return f"{__file__}:{function.__code__.co_firstlineno + line}"


@pytest.mark.parametrize(
    ("function", "operator", "place", "reason"),
    [
        (determinant, "aten._linalg_det", place_of(determinant, 1), "no kernel"),
        (broken, "aten.cos", place_of(hidden.__wrapped__, 2), "outside the graphs"),
    ],
)
def test_a_fallback_is_listed_or_refused(function, operator, place, reason):
    x = torch.randn(3, 3)
    with mtiac.pytorch.profile() as profile, pytest.warns(FallbackWarning, match=operator):
        result = torch.compile(function, backend="mtiac")(x)
    torch.testing.assert_close(result, function(x))
    (fallback,) = profile.fallbacks
    assert (fallback.operator, fallback.position, fallback.calls) == (operator, place, 1) and reason in fallback.reason
    assert profile.operators == {"chip": 2, "host": 1} and profile.chip_share == 2 / 3
    assert all(0 < share < 1 for share in profile.host_share.values())
    assert f"{operator} at {place} ran on the host" in str(profile)

    with pytest.raises(FallbackError, match=f"{operator} would run on the host") as refusal:
        torch.compile(function, backend="mtiac", options={"strict": True})(x)
    assert place in str(refusal.value)


@pytest.mark.filterwarnings("ignore::mtiac.pytorch.FallbackWarning")
def test_fallbacks_of_the_backward_graph_are_listed():
    x = torch.randn(3, 3, requires_grad=True)
    result = torch.compile(determinant, backend="mtiac")(x)
    with mtiac.pytorch.profile() as profile:
        result.backward()
    assert profile.fallbacks and profile.kernels


@pytest.mark.filterwarnings("ignore::mtiac.pytorch.FallbackWarning")
def test_a_function_that_dynamo_gives_up_on_is_listed():
    compiled = torch.compile(lambda x, name: x + len(name), backend="mtiac")
    with torch._dynamo.config.patch(recompile_limit=1), mtiac.pytorch.profile() as profile:
        for name in ("a", "bc"):
            compiled(torch.ones(3), name)
    assert profile.operators == {"chip": 1, "host": 1}


@pytest.mark.filterwarnings("ignore::mtiac.pytorch.FallbackWarning")
def test_the_gradient_of_what_ran_between_graphs_is_listed():
    result = torch.compile(broken, backend="mtiac")(torch.randn(3, 3, requires_grad=True))
    with mtiac.pytorch.profile() as profile:
        result.sum().backward()
        torch.ones(3).tan()  # after it, nothing is watched
    assert {each.operator for each in profile.fallbacks} == {"aten.sin", "aten.neg", "aten.mul"}


@pytest.mark.parametrize("copy", [lambda x: x.to(torch.float64), lambda x: x.t().reshape(-1)])
def test_a_copy_that_might_have_been_a_view_is_refused_in_inference_mode(copy):
    hidden_copy = torch.compiler.disable(copy)
    with torch.inference_mode(), pytest.raises(FallbackError, match="outside the graphs"):
        torch.compile(lambda x: hidden_copy(x), backend="mtiac", options={"strict": True})(torch.ones(2, 3))


def test_a_graph_of_another_backend_is_refused():
    inner = torch.compile(lambda x: torch.mm(x, x))
    hidden_inner = torch.compiler.disable(lambda x: inner(x))
    with pytest.raises(FallbackError, match="another backend"):
        torch.compile(lambda x: hidden_inner(x), backend="mtiac", options={"strict": True})(torch.ones(3, 3))


@pytest.mark.parametrize("select", [lambda x: x[0], lambda x: x, lambda x: x[:, -1:]], ids=["2d", "3d", "strided"])
def test_a_product_with_int8_weights_runs_on_the_chip(agree, select):
    def function(x, weight, scales):
        return torch.nn.functional.linear(select(x), weight.to(x.dtype)) * scales

    inputs = (
        torch.randn(2, 4, 32).bfloat16(),
        torch.randint(-9, 9, (32, 32), dtype=torch.int8),
        torch.rand(32).bfloat16(),
    )
    with torch.no_grad():
        assert "matmul_kernel" in [kernel.name for kernel in agree(function, *inputs, tolerance=2e-2).kernels]


def test_a_pattern_that_inductor_gives_to_the_host_is_refused(monkeypatch):
    def function(x, weight, scales):
        return torch.mm(x, weight.t().to(x.dtype)) * scales

    monkeypatch.setattr("mtiac.pytorch.inductor.rewrites.before_patterns", lambda graph: None)
    inputs = torch.ones(4, 32).bfloat16(), torch.ones(32, 32, dtype=torch.int8), torch.ones(32).bfloat16()
    with pytest.raises(FallbackError, match=r"aten\._weight_int8pack_mm would run on the host"):
        torch.compile(function, backend="mtiac", options={"strict": True})(*inputs)


def test_only_all_is_100_percent():
    with mtiac.pytorch.profile() as profile:
        torch.ones(3).cos()
    assert profile.chip_share == 0 and "no compiled graph ran" in str(profile)
    assert "(0.0%)" in str(ModelProfile([{"graph": {"chip": 0, "host": 0}}]))
    assert "(99.9%)" in str(ModelProfile([{"graph": {"chip": 9999, "host": 1}}]))


def test_a_module_compiled_in_place_is_watched():
    class Broken(torch.nn.Module):
        def forward(self, x):
            return broken(x)

    (model := Broken()).compile(backend="mtiac", options={"strict": True})
    with pytest.raises(FallbackError):
        model(torch.ones(3))


def test_a_custom_operator_is_a_fallback():
    @torch.library.custom_op("mtiac_tests::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)
    with pytest.raises(FallbackError, match=r"mtiac_tests\.twice"):
        torch.compile(lambda x: twice(x), backend="mtiac", options={"strict": True})(torch.ones(3))


def test_the_profile_gives_each_kernel_its_operators_and_cycles(agree):
    profile = agree(lambda x: ((x + 1).sin() * 2) @ x, torch.randn(8, 8))
    assert sorted(kernel.operators for kernel in profile.kernels) == [
        ("aten.add", "aten.sin", "aten.mul"),
        ("aten.mm",),
    ]
    assert profile.cycles == sum(kernel.cycles for kernel in profile.kernels) > 0
    assert (profile.fusion_depth, profile.chip_share, profile.operators) == (2, 1, {"chip": 4, "host": 0})


@pytest.mark.parametrize(
    ("options", "message"),
    [({"stric": True}, "did you mean `strict`"), ({"strict": "no"}, "True or False"), ({"pipeline": 7}, "pipeline")],
)
def test_mistaken_options_are_refused(options, message):
    with pytest.raises(mtiac.MtiacError, match=message):
        torch.compile(lambda x: x + 1, backend="mtiac", options=options)(torch.ones(3))
