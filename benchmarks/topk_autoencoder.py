"""The peer on activations: a TopK sparse autoencoder (Gao et al. 2024), with its backward pass kept sparse."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear, normalize


class Recipe(NamedTuple):
    """Each benchmark takes the best batch and rate of a small grid on its own data, which favours the peer."""

    epochs: int
    batch: int
    rate: float


class TopK(torch.autograd.Function):  # type: ignore[misc]
    """The largest entries of rows · weightᵀ + bias. Autograd alone would take a dense product for the gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor, count: int) -> tuple[Tensor, Tensor]:  # noqa: ANN401
        with torch.autocast("cuda", torch.bfloat16, enabled=rows.is_cuda):
            values, indices = linear(rows, weight, bias).topk(count, sorted=False)
        context.save_for_backward(rows, indices)
        context.atoms = len(weight)
        return values.float(), indices

    @staticmethod
    def backward(context: Any, gradient: Tensor, _: Tensor) -> tuple[None, Tensor, Tensor, None]:  # noqa: ANN401
        rows, indices = context.saved_tensors
        atoms, order = indices.flatten().sort()
        starts = torch.searchsorted(atoms, torch.arange(context.atoms, device=atoms.device))
        weights = gradient.flatten()[order]
        of_weight = embedding_bag(order // indices.shape[1], rows, starts, mode="sum", per_sample_weights=weights)
        return None, of_weight, weights.new_zeros(context.atoms).index_add_(0, atoms, weights), None


class TopKAutoencoder:
    def __init__(self, signals: Tensor, atoms: int, sparsity: int, recipe: Recipe) -> None:
        """Trains with Adam on unit atoms. The encoder starts as the decoder, and the rate warms up and cools down."""
        random = torch.Generator(signals.device).manual_seed(0)
        self.sparsity = sparsity
        self.mean = signals.mean(0)
        self.scale = (signals[: recipe.batch] - self.mean).std()
        self.decoder = normalize(torch.randn(atoms, signals.shape[1], generator=random, device=signals.device))
        self.encoder = self.decoder.clone()
        self.encoder_bias = signals.new_zeros(atoms)
        self.decoder_bias = torch.zeros_like(self.mean)
        parameters = [p.requires_grad_() for p in (self.encoder, self.encoder_bias, self.decoder, self.decoder_bias)]
        adam = torch.optim.Adam(parameters, fused=True)
        orders = [torch.randperm(len(signals), generator=random, device=signals.device) for _ in range(recipe.epochs)]
        batches = torch.cat(orders).split(recipe.batch)
        for step, batch in enumerate(batches):
            share = (step + 0.5) / len(batches)
            adam.param_groups[0]["lr"] = recipe.rate * min(20 * share, 1, 3 * (1 - share))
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


def explained(rebuilt: Tensor, signals: Tensor) -> str:
    return f"{1 - float((rebuilt - signals).square().sum() / (signals - signals.mean(0)).square().sum()):.1%}"
