"""How exactly, and how soon, each learner recovers known dictionaries from a 6 dB start."""

import statistics
from collections.abc import Iterator, Sequence

import torch

from benchmarks.harness import ROOT, Figure
from benchmarks.instances import PAPER, Instance, Run, generate, train

SEEDS = range(10)
TARGET = 1e-5
PIPELINES = ("altmin-forward", "altmin-backward")


def runs(*flags: object, seeds: Sequence[int] = SEEDS) -> list[Run]:
    return [train(*flags, "--seed", seed, "--threads", 2) for seed in seeds]


def outcome(results: Sequence[Run]) -> str:
    """Seeds that reach the target in every layer, the worst error of any atom, and the median time."""
    reached = sum(max(result.errors) <= TARGET for result in results)
    worst = max(max(result.errors) for result in results)
    return (
        f"{reached} of {len(results)} exact, worst {worst:.0e}, {statistics.median(r.seconds for r in results):.1f} s"
    )


def exact() -> Iterator[Figure]:
    for name in ("paper", "one-layer", "three-layers"):
        for method in ("autoencoder", *PIPELINES[: 1 if name == "one-layer" else 2]):
            slow = name == "three-layers" and method == "autoencoder"
            results = runs(ROOT / "configs" / f"{name}.json", "--method", method, seeds=SEEDS[:2] if slow else SEEDS)
            yield Figure(f"`{name}`, `{method}`", outcome(results))


def seconds_to(result: Run, stage: int, target: float) -> float:
    """How long a pipeline's stage takes to bring its own dictionary to `target`."""
    points = [point for point in result.trace if point["stage"] == stage]
    own = -1 if result.summary["method"] == "altmin-forward" else 0
    reached = (point["seconds"] for point in points if point["layers"][own]["worst"] <= target)
    began = sum(earlier["seconds"] for earlier in result.summary["training"]["stages"][: stage - 1])
    return float(next(reached, float("inf")) - began)


def four_curves() -> Iterator[Figure]:
    for dtype, target in (("float32", 1e-5), ("float64", 1e-10)):
        both = [runs(PAPER, "--method", method, "--dtype", dtype, seeds=SEEDS[:3]) for method in PIPELINES]
        times = [max(seconds_to(result, stage, target) for result in results) for results in both for stage in (1, 2)]
        job = f"The four curves of the paper's Fig. 3 to {target:.0e} in {dtype}, worst of 3 seeds"
        yield Figure(job, ", ".join(f"{seconds:.2f}" for seconds in times) + " s")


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


def noisy() -> Iterator[Figure]:
    flags = ["--set", "data.generator.snr=30"]
    oracle = oracle_errors(generate(PAPER, flags))
    for method in ("autoencoder", *PIPELINES):
        (result,) = runs(PAPER, *flags, "--method", method, seeds=SEEDS[:1])
        own, best = (", ".join(f"{error:.4f}" for error in errors) for errors in (result.errors, oracle))
        yield Figure(
            f"`paper` at 30 dB, `{method}`: errors by layer", f"{own} in {result.seconds:.1f} s", f"Oracle: {best}"
        )


ABLATIONS = {
    "geometric decay of λ and the rate": ["schedule=geometric"],
    "constant λ and rate": ["schedule=constant"],
    "no fall of λ within an unroll": ["continuation=false"],
    "unroll held at 100 iterations": ["unroll=100"],
    "momentum not capped": ["momentum=1"],
    "plain Adam at 0.005": ["learning_rate=0.005"],
    "inner atoms not kept sparse": ["project_inner=false"],
    "detached codes": ["gradient=detached"],
    "exact gradient": ["gradient=exact"],
}


def ablation() -> Iterator[Figure]:
    for change, settings in ABLATIONS.items():
        flags = [word for setting in settings for word in ("--set", f"autoencoder.{setting}")]
        results = runs(PAPER, *flags, "--method", "autoencoder", "--seconds", 8, seeds=SEEDS[:1])
        yield Figure(f"Ablation, for at most 8 s: {change}", outcome(results))


def figures() -> Iterator[Figure]:
    for group in (exact, four_curves, noisy, ablation):
        yield from group()
