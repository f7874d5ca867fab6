"""Features with a known truth and a hierarchy: SynthSAEBench, made by the generator of SAELens."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from sae_lens import synthetic
from torch.nn.functional import normalize

from benchmarks.harness import Figure, ds2p
from benchmarks.instances import read_dictionaries

BATCH = 2048
SCORED = 25 * BATCH


class Form(NamedTuple):
    features: int
    dimensions: int
    trees: int
    rarest: float
    samples: int
    seconds: float


FORMS = {
    "small": Form(2048, 256, 16, 1e-3, 200_000, 120),
    "full": Form(16384, 768, 128, 5e-4, 300_000, 1800),
}


def spread_out(vectors: torch.Tensor) -> torch.Tensor:
    """The benchmark's orthogonalisation. The squared overlaps add up to ‖VᵀV‖², which is far cheaper than all pairs."""
    vectors = normalize(vectors.detach()).requires_grad_()
    adam = torch.optim.Adam([vectors], lr=3e-4)
    for _ in range(100):
        squares = vectors.square().sum(1)
        overlaps = (vectors.T @ vectors).square().sum() - squares.square().sum()
        adam.zero_grad()
        torch.autograd.backward(overlaps + len(vectors) * (squares - 1).square().sum())
        adam.step()
    return normalize(vectors.detach())


def generator_of(form: Form, seed: int) -> synthetic.SyntheticModel:
    hierarchy = synthetic.HierarchyConfig(
        total_root_nodes=form.trees,
        branching_factor=4,
        max_depth=3,
        mutually_exclusive_portion=1.0,
        compensate_probabilities=True,
        scale_children_by_parent=True,
    )
    generator = synthetic.SyntheticModel(
        synthetic.SyntheticModelConfig(
            num_features=form.features,
            hidden_dim=form.dimensions,
            firing_probability=synthetic.ZipfianFiringProbabilityConfig(0.5, 0.4, form.rarest),
            hierarchy=hierarchy,
            orthogonalization=None,
            correlation=synthetic.LowRankCorrelationConfig(rank=25, correlation_scale=0.1),
            mean_firing_magnitudes=synthetic.LinearMagnitudeConfig(5.0, 4.0),
            std_firing_magnitudes=synthetic.FoldedNormalMagnitudeConfig(0.5, 0.5),
            bias=0.5,
            seed=seed,
        )
    )
    vectors = generator.feature_dict.feature_vectors
    vectors.data = spread_out(vectors)
    return generator


def write_samples(generator: synthetic.SyntheticModel, count: int, path: Path) -> scipy.sparse.csr_array:
    """Returns their true codes."""
    rows = np.lib.format.open_memmap(path, "w+", np.float32, (count, generator.cfg.hidden_dim))
    codes = []
    for begin in range(0, count, BATCH):
        signals, firings = generator.sample_with_features(min(BATCH, count - begin))
        rows[begin : begin + BATCH] = signals.numpy()
        codes.append(scipy.sparse.csr_array(firings.numpy()))
    rows.flush()
    return scipy.sparse.vstack(codes)


def f1_score(
    atoms: torch.Tensor, codes: scipy.sparse.csr_array, truth: torch.Tensor, true_codes: scipy.sparse.csr_array
) -> float:
    """Each learnt atom's firing against that of its nearest true atom, averaged."""
    nearest = (atoms @ truth.T).abs().argmax(1).numpy()
    fired, wanted = codes != 0, true_codes.tocsc()[:, nearest] != 0
    return float(np.mean(2 * fired.multiply(wanted).sum(0) / np.maximum(fired.sum(0) + wanted.sum(0), 1)))


def figures() -> Iterator[Figure]:
    name = os.environ.get("DS2P_FEATURES", "small")
    form = FORMS[name]
    generator = generator_of(form, seed=0)
    truth = generator.feature_dict.feature_vectors.detach()
    with TemporaryDirectory() as place:
        data, scored, run = (Path(place) / part for part in ("data.npy", "scored.npy", "run"))
        write_samples(generator, form.samples, data)
        true_codes = write_samples(generator, SCORED, scored)
        flags = ("--atoms", form.features, "--nonnegative", "--seconds", form.seconds, "--threads", 2)
        seconds = ds2p("train", "--data", data, *flags, "--out", run).seconds
        ds2p("encode", run, scored, "--out", run / "codes.npz")
        (atoms,) = read_dictionaries(run / "model.safetensors")
        codes = scipy.sparse.csr_array(scipy.sparse.load_npz(run / "codes.npz"))
    yield Figure(
        f"The {name} form: {form.features:,} features in {form.dimensions} dimensions, {form.samples:,} samples",
        f"MCC {synthetic.mean_correlation_coefficient(atoms, truth):.3f}, "
        f"F1 {f1_score(atoms, codes, truth, true_codes):.3f}, in {seconds:.0f} s",
    )
