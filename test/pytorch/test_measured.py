"""The examples, and a quick part of each benchmark."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "pytorch"
OPERATORS = ["addmm", "argmax", "cat", "cumprod", "gather", "index_add", "logsumexp", "remainder", "std", "tril"]


@pytest.mark.parametrize("name", ["recommendation", "training", "transformer"])
def test_an_example_matches_eager_with_no_fallback(name):
    profile = runpy.run_path(str(EXAMPLES / f"{name}.py"))["profile"]  # each compares its own results
    assert profile.kernels and profile.chip_share == 1


@pytest.mark.slow
def test_a_small_gpt2_matches_eager_with_no_fallback(agree):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=99, n_embd=32, n_layer=1, n_head=2)).eval()
    with torch.no_grad():
        profile = agree(lambda tokens: model(tokens, use_cache=False).logits, torch.randint(99, (1, 32)))
    assert {"matmul_kernel", "attention_kernel"} <= {kernel.name for kernel in profile.kernels}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--unfilled"]])
def test_a_tiny_llama_decodes_with_no_fallback(flags, monkeypatch):
    monkeypatch.setattr("sys.argv", ["decoder.py", "tiny", "--layers=1", "--prompt=7", *flags])
    with pytest.importorskip("torch").no_grad():  # which puts back what the example sets
        profile = runpy.run_path(str(EXAMPLES / "decoder.py"))["profiles"]["decode"]
    assert profile.chip_share == 1 and "model.layers.0.mlp.down_proj" in [each.name for each in profile.modules]


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_matches_on_opinfo(benchmark_script, name):
    opinfo = benchmark_script("opinfo")
    outcome = opinfo["check"](opinfo["operators"]()[name], 1)
    assert outcome.verdict == "matches", outcome


@pytest.mark.parametrize("name", ["broadcast_middle", "transpose", "sum_rows", "sum_columns"])
def test_a_generated_kernel_reaches_its_share_of_the_roofline(benchmark_script, name):
    _, share = benchmark_script("kernels")["share_of_roofline"](name)
    assert share >= 0.7


def test_the_layer_norm_template_pays(benchmark_script):
    fused, apart = benchmark_script("kernels")["fused_and_apart"]("layer_norm_sigmoid")
    assert apart >= 1.3 * fused
