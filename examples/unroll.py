"""Opens a model and its codes, then encodes the signals again with the fused op and takes a gradient.

Usage: python unroll.py libds2p.so MODEL.safetensors DATA.npy CODES.npz
The model is an autoencoder's with no preprocessing, and PyTorch has the version that ds2p was built against.
"""

import json
import sys

import numpy as np
import scipy.sparse
import torch
from safetensors import safe_open

library, model_path, data_path, codes_path = sys.argv[1:]
torch.ops.load_library(library)

with safe_open(model_path, framework="pt") as model:
    names = sorted(model.keys(), key=lambda name: int(name.removeprefix("dictionary.")))
    dictionaries = [model.get_tensor(name).requires_grad_() for name in names]
    options = json.loads(model.metadata()["ds2p.settings"])["encoder"]["unrolled"]
signals = torch.from_numpy(np.load(data_path))
saved_codes = torch.from_numpy(scipy.sparse.load_npz(codes_path).toarray())

codes, *_hidden = torch.ops.ds2p.unroll(signals, dictionaries, json.dumps(options))
torch.testing.assert_close(codes, saved_codes, rtol=1e-3, atol=1e-3)

reconstruction = torch.linalg.multi_dot([codes, *dictionaries])
loss = torch.nn.functional.mse_loss(reconstruction, signals)
gradients = torch.autograd.grad(loss, dictionaries)
print(f"{codes.count_nonzero() / len(codes):.2f} non-zeros a code, as saved; loss {loss.item():.2e}")
for name, gradient in zip(names, gradients, strict=True):
    print(f"the gradient of {name} has norm {gradient.norm():.2e}")
