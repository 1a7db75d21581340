"""A transformer block in BF16, on sequences of two lengths."""

import torch
import torch.nn.functional as F
from torch import nn

import mtiac.pytorch


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm, self.qkv, self.out = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


torch.manual_seed(0)
model = Block(width=256, heads=4).bfloat16()
compiled = torch.compile(model, backend="mtiac", dynamic=True, options={"strict": True})

with torch.no_grad(), mtiac.pytorch.profile() as profile:
    for length in (128, 96):
        x = torch.randn(2, length, 256).bfloat16()
        torch.testing.assert_close(compiled(x), model(x), atol=0.04, rtol=0.02)
print(profile)
