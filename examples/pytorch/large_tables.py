"""A DLRM in BF16 whose embedding tables, of 1 GB together, are four times the SRAM."""

import itertools

import torch
from torch import nn

import mtiac.pytorch

TABLES, ROWS, WIDTH, DENSE = 16, 250_000, 128, 13
BATCH, BAG = 512, 20  # lookups in each table, for each sample


def network(*sizes):
    return nn.Sequential(*(layer for pair in itertools.pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())))


def table():
    weights = torch.empty(ROWS, WIDTH, dtype=torch.bfloat16).uniform_(-0.1, 0.1)
    return nn.EmbeddingBag.from_pretrained(weights, mode="sum")


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(table() for _ in range(TABLES))
        self.bottom = network(DENSE, 512, 256, WIDTH)
        self.register_buffer("pairs", torch.tril_indices(TABLES + 1, TABLES + 1, offset=-1))
        self.top = nn.Sequential(network(WIDTH + self.pairs.shape[1], 1024, 1024, 512), nn.Linear(512, 1))

    def forward(self, dense, indices, offsets):
        dense = self.bottom(dense)
        features = torch.stack([dense, *(table(indices[i], offsets) for i, table in enumerate(self.tables))], dim=1)
        products = (features @ features.mT)[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([dense, products], dim=1)).squeeze(1)


torch.manual_seed(0)
torch.set_grad_enabled(False)
model = Recommender().bfloat16()
compiled = torch.compile(model, backend="mtiac", options={"strict": True})

for _ in range(2):  # the second batch finds the networks' weights in the cache, and few of its rows
    indices, offsets = torch.randint(ROWS, (TABLES, BATCH * BAG)), torch.arange(BATCH) * BAG
    inputs = torch.randn(BATCH, DENSE, dtype=torch.bfloat16), indices, offsets
    with mtiac.pytorch.profile() as profile:
        scores = compiled(*inputs)
    torch.testing.assert_close(scores, model(*inputs), atol=1e-3, rtol=0.02)
print(profile)
