"""The host never computes with what a timing-only launch skipped."""

import pytest

import mtiac
import mtiac.pytorch

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::mtiac.pytorch.FallbackWarning")


def in_a_graph(x):
    return torch.linalg.det(x + 1)


def between_graphs(x):
    return x * 2 if (x + 1).sum() > 0 else x


def of_an_input(x):
    return torch.linalg.det(x) + 1


def timed(function):
    return torch.compile(function, backend="mtiac", options={"timing_only": True})


@pytest.mark.parametrize("function", [in_a_graph, between_graphs])
def test_a_fallback_may_not_read_skipped_values(function):
    with pytest.raises(mtiac.SimulationError, match=f"{__file__}:{function.__code__.co_firstlineno + 1}.*on the host"):
        timed(function)(torch.randn(3, 3))


def test_a_fallback_may_read_what_was_computed():
    with mtiac.pytorch.profile() as profile:
        timed(of_an_input)(torch.randn(3, 3))
    assert profile.operators == {"chip": 1, "host": 1}
