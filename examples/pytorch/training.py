"""One step of training a classifier: the forward pass, the backward pass and the optimiser."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

import mtiac.pytorch


def train(model, x, labels, prepare):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    loss = prepare(lambda: F.cross_entropy(model(x), labels))()
    loss.backward()
    prepare(optimiser.step)()
    return loss


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 128), nn.LayerNorm(128), nn.GELU(), nn.Linear(128, 10))
eager, x, labels = copy.deepcopy(model), torch.randn(256, 64), torch.randint(10, (256,))

with mtiac.pytorch.profile() as profile:
    loss = train(model, x, labels, torch.compile(backend="mtiac", options={"strict": True}))
torch.testing.assert_close(loss, train(eager, x, labels, lambda function: function))
for ours, theirs in zip(model.parameters(), eager.parameters(), strict=True):
    torch.testing.assert_close((ours, ours.grad), (theirs, theirs.grad))
print(profile)
