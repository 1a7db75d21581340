"""A mixture of experts: two layers of a narrow Mixtral from `transformers`, in BF16 with random weights."""

import torch
from transformers import AutoModelForCausalLM, MixtralConfig

import mtiac.pytorch

torch.manual_seed(0)
torch.set_grad_enabled(False)
sizes = {"hidden_size": 1024, "intermediate_size": 1792, "num_attention_heads": 8, "num_key_value_heads": 2}
config = MixtralConfig(**sizes, num_hidden_layers=2, num_local_experts=8, num_experts_per_tok=2, vocab_size=4096)
model, tokens = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval(), torch.randint(4096, (1, 256))
compiled = torch.compile(model, backend="mtiac", options={"strict": True})

for _ in range(2):  # the second call finds the weights in the cache
    with mtiac.pytorch.profile() as profile:
        logits = compiled(tokens, use_cache=False).logits
# Where a token's second and third experts nearly tie, a rounding may choose the other.
agreeing = torch.isclose(logits, model(tokens, use_cache=False).logits, atol=0.1, rtol=0.02).all(-1)
assert agreeing.float().mean() > 0.9, f"only {agreeing.sum()} tokens agree with eager PyTorch"
print(f"{profile}\n{agreeing.sum()} of {tokens.numel()} tokens agree with eager PyTorch")
