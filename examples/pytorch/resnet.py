"""ResNet-50 from `transformers` on images of 224 x 224, in BF16 with random weights: python resnet.py [BATCH]"""

import sys

import torch
from transformers import ResNetConfig, ResNetForImageClassification

import mtiac.pytorch

torch.manual_seed(0)
torch.set_grad_enabled(False)
model = ResNetForImageClassification(ResNetConfig(num_labels=1000)).bfloat16().eval()
for norm in (each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)):
    norm.running_mean.normal_(0, 0.1)
    norm.running_var.uniform_(1, 3)
images = torch.randn(int(sys.argv[1]) if sys.argv[1:] else 4, 3, 224, 224, dtype=torch.bfloat16)
compiled = torch.compile(model, backend="mtiac", options={"strict": True})

for _ in range(2):  # the second call finds the weights in the cache
    with mtiac.pytorch.profile() as profile:
        logits = compiled(images).logits
wanted = model.float()(images.float()).logits
torch.testing.assert_close(logits.float(), wanted, atol=0.02 * float(wanted.abs().max()), rtol=0)
print(profile)
