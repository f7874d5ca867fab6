"""SPAMS at its best. Its wheel has an old OpenBLAS, which runs SSE kernels on a processor that it does not know."""

import os
from importlib import import_module
from unittest.mock import patch

import torch

# Each OpenBLAS reads this as it loads, and the one that the rest share has loaded with PyTorch. SPAMS is no faster on
# the AVX-512 kernels.
KERNELS = {"OPENBLAS_CORETYPE": "Haswell"} if torch.backends.cpu.get_cpu_capability().startswith("AVX") else {}
with patch.dict(os.environ, KERNELS):
    spams = import_module("spams")
