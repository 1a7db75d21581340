"""The logits of DistilGPT2 on a prompt of 32 tokens. It needs `pip install transformers`, and downloads the model."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import mtiac.pytorch

NAME = "distilbert/distilgpt2"
PROMPT = (
    "The chip has sixty-four processing elements, and each of them has two cores, a small memory of its own and "
    "a unit that multiplies matrices. The hardest part of programming it is to"
)

tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME).eval()
tokens = tokenizer(PROMPT, return_tensors="pt").input_ids[:, :32]
assert tokens.shape == (1, 32)

with torch.no_grad(), mtiac.pytorch.profile() as profile:
    logits = torch.compile(model, backend="mtiac", options={"strict": True})(tokens, use_cache=False).logits
    torch.testing.assert_close(logits, model(tokens, use_cache=False).logits, atol=1e-3, rtol=1e-5)
print(profile)
print(f"{tokenizer.decode(tokens[0])} [{tokenizer.decode(logits[0, -1].argmax())} ]")
