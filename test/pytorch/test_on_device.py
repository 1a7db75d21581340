"""Compiled models on a device, and the answer that they give. SRAM is 1 MiB here, in steps of an eighth."""

import json
from xml.etree.ElementTree import tostring

import pytest

import mtiac
import mtiac.pytorch
from mtiac.profile.model import ModelProfile
from mtiac.profile.model_page import model_section

torch = pytest.importorskip("torch")
nn, KIB = torch.nn, 1024


@pytest.fixture(autouse=True)
def _small(use_settings):
    use_settings(f"sram.bytes = {1024 * KIB}\nsram.scratch_step = {128 * KIB}\nchip.rows = 2\nchip.columns = 2\n")
    with torch.no_grad():
        yield


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(128, 256, bias=False), nn.Linear(256, 128, bias=False)

    def forward(self, x):
        return self.down(self.up(x))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Block(), Block()])

    def forward(self, x):
        return self.layers[1](self.layers[0](x))


def profiled(function, *inputs):
    with mtiac.pytorch.profile() as profile:
        function(*inputs)
    return profile


def dram(profile):
    return [each.dram_bytes // KIB for each in profile.modules]


def test_weights_come_from_dram_once_and_activations_never():
    model, x = Model().half(), torch.randn(128, 128).half()
    compiled = torch.compile(model, backend="mtiac", options={"strict": True})
    with mtiac.Device() as device:
        first, second = profiled(compiled, x), profiled(compiled, x)
        assert device.cycles == first.cycles + second.cycles
        assert dram(first)[:3] == [32 + 64, 64, 64] and dram(second)[:3] == [0, 0, 0]
        model.layers[0].down.weight.mul_(2)
        assert dram(profiled(compiled, x))[:3] == [0, 64, 0]
        held = profiled(compiled, device.place(x.clone(), "sram")).launches
    assert [each["held_in_dram"] for each in held] == [["b.data"]] * 3 + [["b.data", "out.data"]]
    assert dram(profiled(compiled, x))[1] == 64 and dram(profiled(compiled, x))[1] == 0  # on the process's device

    names = [f"layers.{layer}.{name}" for layer in (0, 1) for name in ("up", "down")]
    assert [each.name for each in first.modules] == names
    assert (first.modules[0].shapes, first.modules[0].flops) == ("128x128, 128x256 -> 128x256", 2 * 128 * 128 * 256)
    assert first.microseconds == pytest.approx(first.cycles / 1350) == sum(each.microseconds for each in first.modules)
    assert sum(first.bounds.values()) == first.cycles and names[3] in str(first)
    page = "".join(tostring(each, encoding="unicode") for each in model_section(first))
    assert page.count('<rect class="launch') == page.count('<circle class="launch') == 4
    assert json.loads(json.dumps(first.as_json()))["model"]["modules"][1]["name"] == names[1]


def test_activations_share_scratch_by_lifetime_and_overflow_it_by_degrees():
    def chain(x, y):
        for _ in range(3):
            x = x @ y
        return x @ y[:, :8]

    compiled, y = torch.compile(chain, backend="mtiac", dynamic=True, options={"strict": True}), torch.eye(128).half()

    def in_dram(kib):
        with mtiac.Device():
            launches = profiled(compiled, torch.ones(kib * 4, 128).half(), y).launches
        return ["out.data" in each["held_in_dram"] for each in launches[:3]], launches[2]["bytes"]["dram"] // KIB

    assert in_dram(448)[0] == [False] * 3  # two at a time fill the 896 KiB
    places, traffic = in_dram(464)
    assert places == [False, True, False] and traffic < 200  # of the second, only 32 KiB are left out


def test_one_launch_for_many_tables_belongs_to_their_list():
    class Tables(nn.Module):
        def __init__(self):
            super().__init__()
            self.tables = nn.ModuleList(nn.EmbeddingBag(9, 8) for _ in range(3))

        def forward(self, indices):
            return torch.stack([table(indices) for table in self.tables], 1)

    profile = profiled(torch.compile(Tables(), backend="mtiac"), torch.randint(9, (4, 2)))
    assert [each.name for each in profile.modules] == ["tables"]


def test_a_warm_call_is_told_from_the_cold_one():
    compiled, x = torch.compile(lambda x: x + 1, backend="mtiac"), torch.ones(16 * KIB)
    profile = profiled(lambda: [compiled(x), compiled(x)])
    cold, warm = profile.calls
    assert cold + warm == profile.cycles and cold > warm
    assert profile.verdict().endswith(f"the last of 2 calls took {warm / 1350:.1f} us")


def test_an_input_that_the_graph_updates_stays_in_the_cache():
    compiled, x = torch.compile(lambda x: x.add_(1), backend="mtiac"), torch.ones(16 * KIB)
    assert [dram(profiled(compiled, x)) for _ in range(3)] == [[64], [0], [0]]


@pytest.mark.filterwarnings("ignore::mtiac.pytorch.FallbackWarning")
def test_the_headline_weighs_what_ran_on_the_host():
    @torch.compiler.disable
    def product(x):
        return x @ x

    profile = profiled(torch.compile(lambda x: product(x) + 1, backend="mtiac"), torch.ones(64, 64))
    assert profile.host_share == {"flops": 128 / 129, "bytes": 3 / 5}
    assert profile.headline().startswith("99.2% of the FLOPs and 60.0% of the bytes were on the host")
    assert [(each.name, each.bound) for each in profile.modules] == [("(mm)", "host"), ("(add)", "launch")]
    assert profile.as_json()["fallbacks"][0]["flops"] == 2 * 64**3


def test_a_deep_model_fits_one_screen():
    launch = {"kernel": "k", "operators": ["aten.mm"], "cycles": 1350, "flops": 1, "arrays": [], "computed": True}
    launch |= {"busy": {"dpe": 0}, "bytes": {"sram": 0, "dram": 0}}
    names = [f"layers.{layer}.{part}" for layer in range(32) for part in ("up", "down")]
    profile = ModelProfile([launch | {"module": name, "step": step} for step, name in enumerate(names)])
    assert len(profile.modules) == 64 and len(str(profile).splitlines()) < 10
    assert str(profile).splitlines()[4].split()[:3] == ["layers.0.down", "+31", "32.0"]
