"""How exactly, and how soon, each learner recovers known dictionaries from a 6 dB start."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.harness import ROOT, Table
from benchmarks.instances import PAPER, Instance, Run, ds2p, generate, train

SEEDS = range(10)
TARGET = 1e-5
PIPELINES = ("altmin-forward", "altmin-backward")


def runs(*flags: object, seeds: Sequence[int] = SEEDS) -> list[Run]:
    return [train(*flags, "--seed", seed, "--threads", 2) for seed in seeds]


def cells(results: Sequence[Run]) -> list[str]:
    """Seeds that reach the target in every layer, each layer's worst error over all seeds, and the median time."""
    reached = sum(max(result.errors) <= TARGET for result in results)
    worst = [f"{max(layer):.1e}" for layer in zip(*(result.errors for result in results), strict=True)]
    return [f"{reached} of {len(results)}", ", ".join(worst), f"{statistics.median(r.seconds for r in results):.1f}"]


COLUMNS = ["Seeds at 1e-5", "Worst error by layer", "Median seconds"]


def exact() -> None:
    table = Table("Recovery with default settings, on two threads", ["Instance", "Learner", *COLUMNS])
    for name in ("paper", "one-layer", "three-layers"):
        for method in ("autoencoder", *PIPELINES[: 1 if name == "one-layer" else 2]):
            seeds = SEEDS[:2] if (name, method) == ("three-layers", "altmin-backward") else SEEDS
            table.row(name, method, *cells(runs(ROOT / "configs" / f"{name}.json", "--method", method, seeds=seeds)))


def seconds_to(result: Run, stage: int, target: float) -> float:
    """How long a pipeline's stage takes to bring its own dictionary to `target`."""
    points = [point for point in result.trace if point["stage"] == stage]
    own = -1 if result.summary["method"] == "altmin-forward" else 0
    reached = (point["seconds"] for point in points if point["layers"][own]["worst"] <= target)
    began = sum(earlier["seconds"] for earlier in result.summary["training"]["stages"][: stage - 1])
    return float(next(reached, float("inf")) - began)


def four_curves() -> None:
    curves = ["Product", "Layer 2, forward", "Layer 2, backward", "Layer 1, backward"]
    table = Table("Seconds for the paper's Fig. 3, worst of 3 seeds", ["Precision", "Target", *curves, "Whole runs"])
    for dtype, target in (("float32", 1e-5), ("float64", 1e-10)):
        both = [runs(PAPER, "--method", method, "--dtype", dtype, seeds=SEEDS[:3]) for method in PIPELINES]
        times = [max(seconds_to(result, stage, target) for result in results) for results in both for stage in (1, 2)]
        whole = sum(max(result.seconds for result in results) for results in both)
        table.row(dtype, target, *(f"{seconds:.2f}" for seconds in (*times, whole)))


def oracle_errors(instance: Instance, rounds: int = 30) -> list[float]:
    """Alternating least squares from the truth of two layers, with every support known."""
    signals = instance.signals.double()
    inner, outer = (layer.double().clone() for layer in instance.truth)
    code_support = instance.codes.nonzero()[:, 1].view(len(signals), -1)
    atom, part = inner.nonzero().T
    for _ in range(rounds):
        values = torch.linalg.lstsq((inner @ outer)[code_support].mT, signals.unsqueeze(2)).solution.squeeze(2)
        codes = torch.zeros_like(instance.codes, dtype=torch.float64).scatter(1, code_support, values)
        gram, targets = codes.T @ codes, codes.T @ signals
        normal = gram[atom][:, atom] * (outer @ outer.T)[part][:, part]
        inner[atom, part] = torch.linalg.solve(normal, (targets @ outer.T)[atom, part])
        outer = torch.linalg.solve(inner.T @ gram @ inner, inner.T @ targets)
    learnt = (inner * outer.norm(dim=1), outer)
    cosines = (torch.cosine_similarity(a, b.double()) for a, b in zip(learnt, instance.truth, strict=True))
    return [float((1 - cosine.square()).sqrt().max()) for cosine in cosines]


def noisy() -> None:
    columns = ["Seed", "Oracle's errors", *(f"{method} over oracle" for method in ("autoencoder", *PIPELINES))]
    table = Table("The paper's instance at 30 dB of noise", columns)
    for seed in SEEDS[:2]:
        flags = ["--set", "data.generator.snr=30", "--seed", seed]
        oracle = oracle_errors(generate(PAPER, flags))
        results = [train(PAPER, *flags, "--method", method, "--threads", 2) for method in ("autoencoder", *PIPELINES)]
        ratios = [", ".join(f"{a / b:.2f}" for a, b in zip(r.errors, oracle, strict=True)) for r in results]
        timed = [f"{ratio} ({result.seconds:.1f} s)" for ratio, result in zip(ratios, results, strict=True)]
        table.row(seed, ", ".join(f"{error:.1e}" for error in oracle), *timed)


def scaled() -> None:
    table = Table("The autoencoder on the paper's instance, multiplied", ["Factor", *COLUMNS])
    with TemporaryDirectory() as name:
        folder = Path(name)
        ds2p("generate", PAPER, "--out", folder)
        flags = ["--init", folder / "start.safetensors", "--truth", folder / "truth.safetensors", "--sparsity", "3,3"]
        flags += ["--method", "autoencoder"]
        for factor in (1e-4, 1e4):
            np.save(folder / "scaled.npy", np.load(folder / "data.npy") * factor)
            table.row(factor, *cells(runs("--data", folder / "scaled.npy", *flags, seeds=SEEDS[:1])))


ABLATIONS = {
    "None": [],
    "Geometric decay of λ and the rate": ["schedule=geometric"],
    "Constant λ and rate": ["schedule=constant"],
    "No fall of λ within an unroll": ["continuation=false"],
    "Unroll held at 100 iterations": ["unroll=100"],
    "Momentum not capped": ["momentum=1"],
    "Plain Adam at 0.005": ["learning_rate=0.005"],
    "Inner atoms not kept sparse": ["project_inner=false"],
    "Detached codes": ["gradient=detached"],
    "Exact gradient": ["gradient=exact"],
}


def ablation() -> None:
    columns = ["Change", "Worst error by layer", "Epochs", "Seconds"]
    table = Table("The autoencoder with one change: the paper's instance, seed 0, at most 12 s", columns)
    for change, settings in ABLATIONS.items():
        flags = [word for setting in settings for word in ("--set", f"autoencoder.{setting}")]
        (result,) = runs(PAPER, *flags, "--method", "autoencoder", "--seconds", 12, seeds=SEEDS[:1])
        _, errors, seconds = cells([result])
        table.row(change, errors, f"{result.summary['training']['passes']:.1f}", seconds)


def run() -> None:
    exact()
    scaled()
    four_curves()
    ablation()
    noisy()
