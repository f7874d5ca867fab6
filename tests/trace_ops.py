"""The ops under PyTorch's tracers. Usage: python trace_ops.py libds2p.so"""

import sys

import torch
from torch.fx.experimental.proxy_tensor import make_fx

torch.ops.load_library(sys.argv[1])
torch.manual_seed(0)
OPTIONS = '{"iterations": 9, "lambda": 0.05}'
signals = torch.randn(6, 10, dtype=torch.float64)
layers = [torch.nn.functional.normalize(torch.randn(shape, dtype=torch.float64)) for shape in ((30, 20), (20, 10))]


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ParameterList(layer.clone() for layer in layers)

    def forward(self, rows):
        return torch.ops.ds2p.unroll(rows, list(self.layers), OPTIONS)[0]


def with_gradients(encode, encoder):
    codes = encode(signals)
    return codes, torch.autograd.grad(codes.square().sum(), list(encoder.parameters()))


encoder = Encoder()
for lambdas in (None, torch.tensor([0.05, 0.01], dtype=torch.float64, requires_grad=True)):
    torch.library.opcheck(torch.ops.ds2p.unroll.default, (signals, list(encoder.layers), OPTIONS, lambdas))
compiled = torch.compile(encoder, backend="aot_eager", fullgraph=True)
torch.testing.assert_close(with_gradients(compiled, encoder), with_gradients(encoder, encoder))
other = torch.randn_like(signals)
torch.testing.assert_close(torch.export.export(encoder, (signals,)).module()(other), encoder(other))
torch.testing.assert_close(make_fx(encoder)(signals)(other), encoder(other))


def greedy(rows):
    return torch.ops.ds2p.omp(layers[1], rows, 10)


codes = torch.sparse_csr_tensor(*make_fx(greedy)(signals)(other), size=(6, 20), check_invariants=True)
torch.testing.assert_close(codes.to_dense() @ layers[1], other)
print("The ops trace.")
