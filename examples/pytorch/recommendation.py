"""A DLRM-style recommendation model: embedding bags and a network, their pairwise products, then a second network."""

import itertools

import torch
from torch import nn

import mtiac.pytorch

TABLES, ROWS, WIDTH, DENSE = 4, 10_000, 64, 13


def network(*sizes):
    return nn.Sequential(*(layer for pair in itertools.pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())))


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(nn.EmbeddingBag(ROWS, WIDTH, mode="mean") for _ in range(TABLES))
        self.bottom = network(DENSE, 128, WIDTH)
        self.register_buffer("pairs", torch.tril_indices(TABLES + 1, TABLES + 1, offset=-1))
        self.top = nn.Sequential(network(WIDTH + self.pairs.shape[1], 128), nn.Linear(128, 1), nn.Sigmoid())

    def forward(self, dense, indices, offsets):
        dense = self.bottom(dense)
        features = torch.stack([dense, *(table(indices[i], offsets[i]) for i, table in enumerate(self.tables))], dim=1)
        products = (features @ features.mT)[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([dense, products], dim=1)).squeeze(1)


torch.manual_seed(0)
model, batch, lookups = Recommender(), 128, 1024
offsets = torch.randint(lookups, (TABLES, batch)).sort().values
inputs = torch.randn(batch, DENSE), torch.randint(ROWS, (TABLES, lookups)), offsets - offsets[:, :1]

with torch.no_grad(), mtiac.pytorch.profile() as profile:
    clicks = torch.compile(model, backend="mtiac", options={"strict": True})(*inputs)
    torch.testing.assert_close(clicks, model(*inputs))
print(profile)
