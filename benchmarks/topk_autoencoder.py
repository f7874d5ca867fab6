"""The peer on activations: a TopK sparse autoencoder (Gao et al. 2024), with its backward pass kept sparse."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear, normalize

# The best of a small grid on the benchmark's own data, which favours the peer.
BATCH = 1024
RATE = 4e-3


class TopK(torch.autograd.Function):  # type: ignore[misc]
    """The largest entries of rows · weightᵀ + bias. Autograd alone would take a dense product for the gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, count: int) -> tuple[Tensor, Tensor]:  # noqa: ANN401
        values, indices = linear(rows, weight, bias).topk(count, sorted=False)
        context.save_for_backward(rows, indices)
        context.atoms = len(weight)
        return values, indices

    @staticmethod
    def backward(context: Any, gradient: Tensor, _: Tensor) -> tuple[None, Tensor, Tensor, None]:  # noqa: ANN401
        rows, indices = context.saved_tensors
        atoms, order = indices.flatten().sort()
        starts = torch.searchsorted(atoms, torch.arange(context.atoms))
        weights = gradient.flatten()[order]
        of_weight = embedding_bag(order // indices.shape[1], rows, starts, mode="sum", per_sample_weights=weights)
        return None, of_weight, atoms.bincount(weights, context.atoms), None


class TopKAutoencoder:
    def __init__(self, signals: Tensor, atoms: int, sparsity: int, epochs: int) -> None:
        """Trains with Adam on unit atoms. The encoder starts as the decoder, and the rate warms up and cools down."""
        random = torch.Generator().manual_seed(0)
        self.sparsity = sparsity
        self.mean = signals.mean(0)
        self.scale = (signals[:BATCH] - self.mean).std()
        self.decoder = normalize(torch.randn(atoms, signals.shape[1], generator=random))
        self.encoder = self.decoder.clone()
        self.encoder_bias = torch.zeros(atoms)
        self.decoder_bias = torch.zeros_like(self.mean)
        parameters = [p.requires_grad_() for p in (self.encoder, self.encoder_bias, self.decoder, self.decoder_bias)]
        adam = torch.optim.Adam(parameters, fused=True)
        orders = [torch.randperm(len(signals), generator=random) for _ in range(epochs)]
        batches = torch.cat(orders).split(BATCH)
        for step, batch in enumerate(batches):
            share = (step + 0.5) / len(batches)
            adam.param_groups[0]["lr"] = RATE * min(20 * share, 1, 3 * (1 - share))
            rows = signals[batch]
            adam.zero_grad()
            ((self.reconstruct(rows) - rows) / self.scale).square().mean().backward()
            adam.step()
            self.decoder.data /= self.decoder.data.norm(dim=1, keepdim=True)

    def encode(self, signals: Tensor) -> tuple[Tensor, Tensor]:
        rows = (signals - self.mean) / self.scale
        values, indices = TopK.apply(rows, self.encoder, self.encoder_bias, self.sparsity)
        return values.relu(), indices

    def reconstruct(self, signals: Tensor) -> Tensor:
        values, indices = self.encode(signals)
        rebuilt = embedding_bag(indices, self.decoder, mode="sum", per_sample_weights=values) + self.decoder_bias
        return rebuilt * self.scale + self.mean
