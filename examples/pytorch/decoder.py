"""The prefill and a decode step of a Llama from `transformers`, in BF16 with random weights.

python decoder.py                             two layers of Llama 3.2 1B, checked against eager PyTorch
python decoder.py llama-3-8b --unfilled       a decode step of the whole model, timing only
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, StaticCache

import mtiac.pytorch

SIZES = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads")
SHAPES = {  # those sizes, and the vocabulary's
    "tiny": (2, 64, 128, 4, 2, 256),
    "llama-3.2-1b": (16, 2048, 8192, 32, 8, 128256),
    "llama-2-7b": (32, 4096, 11008, 32, 32, 32000),
    "llama-3-8b": (32, 4096, 14336, 32, 8, 128256),
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("shape", nargs="?", choices=SHAPES, default="llama-3.2-1b")
parser.add_argument("--layers", type=int, help="2 by default, or all with --unfilled")
parser.add_argument("--prompt", type=int, default=127, help="its tokens")
parser.add_argument("--unfilled", action="store_true", help="only time a decode step, with weights that take no RAM")
flags = parser.parse_args()

config = LlamaConfig(**dict(zip((*SIZES, "vocab_size"), SHAPES[flags.shape], strict=True)))
config.num_hidden_layers = flags.layers or (config.num_hidden_layers if flags.unfilled else 2)
torch.manual_seed(0)
torch.set_grad_enabled(False)
with torch.device("meta" if flags.unfilled else "cpu"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
if flags.unfilled:
    model.to_empty(device="cpu")
compiled = torch.compile(model, backend="mtiac", dynamic=False, options={"strict": True, "timing_only": flags.unfilled})
prompt, token = torch.randint(config.vocab_size, (1, flags.prompt + 1)).tensor_split([flags.prompt], dim=1)


def new_cache():
    cache = StaticCache(config, max_cache_len=flags.prompt + 1)
    cache.early_initialization(1, config.num_key_value_heads, config.head_dim, torch.bfloat16, "cpu")
    return cache


def step(module, name, tokens, cache):
    with mtiac.pytorch.profile() as profiles[name]:
        return module(tokens, None, None, cache, logits_to_keep=1).logits  # with no mask or positions


profiles = {}
if flags.unfilled:
    cache = new_cache()
    for layer in cache.layers:
        layer.cumulative_length.fill_(flags.prompt)
    step(compiled, "decode", token, cache)
else:
    results = []
    for module in (model, compiled, compiled):  # the second call finds the device as a running model leaves it
        cache = new_cache()
        results.append([step(module, "prefill", prompt, cache), step(module, "decode", token, cache)])
    torch.testing.assert_close(results[1:], results[:1] * 2, atol=0.1, rtol=0.02)
for name, profile in profiles.items():
    print(f"{name}: {profile}\n")
