"""ViT-B/16 from `transformers` on two images of 224 x 224, in BF16 with random weights: python vit.py [LAYERS]"""

import sys

import torch
from transformers import ViTConfig, ViTForImageClassification

import mtiac.pytorch

torch.manual_seed(0)
torch.set_grad_enabled(False)
config = ViTConfig(num_labels=1000, num_hidden_layers=int(sys.argv[1]) if sys.argv[1:] else 12)
model, images = ViTForImageClassification(config).bfloat16().eval(), torch.randn(2, 3, 224, 224, dtype=torch.bfloat16)
compiled = torch.compile(model, backend="mtiac", options={"strict": True})

for _ in range(2):  # the second call finds the weights in the cache
    with mtiac.pytorch.profile() as profile:
        logits = compiled(images).logits
wanted = model.float()(images.float()).logits
torch.testing.assert_close(logits.float(), wanted, atol=0.03 * float(wanted.abs().max()), rtol=0)
print(profile)
