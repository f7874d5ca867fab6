"""The ops under PyTorch's tracers. Usage: python trace_ops.py libds2p.so"""

import sys
import unittest

import torch
from torch._subclasses import FakeTensorMode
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


# Only the dictionaries show that this call is traced.
fakes = FakeTensorMode(allow_non_fake_inputs=True)
assert torch.ops.ds2p.unroll(signals, [fakes.from_tensor(layer) for layer in layers], OPTIONS)[0].shape == (6, 30)


def greedy(rows):
    return torch.ops.ds2p.omp(layers[1], rows, 10)


codes = torch.sparse_csr_tensor(*make_fx(greedy)(signals)(other), size=(6, 20), check_invariants=True)
torch.testing.assert_close(codes.to_dense() @ layers[1], other)

ops = torch.ops.ds2p
CODERS = [(ops.omp, (3,)), (ops.lasso, (0.3, 0.0, 0.1)), (ops.threshold, (0.5,))]
inputs = (layers[1].clone().requires_grad_(), signals.clone().requires_grad_())


class Coder(torch.nn.Module):
    def __init__(self, op, options):
        super().__init__()
        self.op, self.options = op, options
        self.atoms = torch.nn.Parameter(layers[1].clone())

    def forward(self, rows):
        return self.op(self.atoms, rows, *self.options)[2]


def values_first(op, options):
    """opcheck adds up an op's results in place, so it cannot take gradients if the first is of integers."""
    name = f"checks::{op.__name__}"
    torch.library.define(name, "(Tensor dictionary, Tensor signals) -> (Tensor, Tensor, Tensor)")
    torch.library.impl(name, "CompositeImplicitAutograd", lambda *tensors: op(*tensors, *options)[::-1])
    return getattr(torch.ops.checks, op.__name__).default


for op, options in CODERS:
    torch.library.opcheck(op.default, (layers[1], signals, *options))
    torch.library.opcheck(values_first(op, options), inputs)
    torch.library.opcheck(op.default, (layers[1], signals, *options), {"missing": signals > 1})
    torch.autograd.gradcheck(lambda *tensors, op=op, options=options: op(*tensors, *options)[2], inputs)
    coder = Coder(op, options)
    compiled = torch.compile(coder, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(with_gradients(compiled, coder), with_gradients(coder, coder))
    torch.testing.assert_close(torch.export.export(coder, (signals,)).module()(other), coder(other))

with unittest.TestCase().assertRaisesRegex(RuntimeError, "missing entries"):
    ops.omp(*inputs, 3, missing=signals > 1)[2].sum().backward()

# The ops that the others are made of.
rows = list(ops.omp(layers[1], signals, 3))
torch.library.opcheck(ops.dense_codes.default, (layers[1], signals, '{"omp": {"sparsity": 3}}', None))
for wanted in (True, False):
    torch.library.opcheck(ops.codes_backward.default, (rows[2], rows, signals, layers[1], 0.0, False, wanted))
torch.library.opcheck(ops.unroll_backward.default, ([signals, *layers], ops.unroll(signals, layers, OPTIONS), OPTIONS))
print("The ops trace.")
