"""Recovery from the data alone: the paper's instance beside SPAMS, harder cases, Aharon's test, Hebbian rules."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.harness import ROOT, Figure, ds2p, limit_threads, times
from benchmarks.instances import PAPER, Run, generate, generator, train
from benchmarks.peers import spams
from benchmarks.recovery import outcome, runs

COLD = ROOT / "configs" / "paper-cold.json"
FOUND_COSINE = 0.99
PEER_SECONDS = 20
PEER_LAMBDA = 0.1  # Chosen by looking at the truth.
AHARON_TRIALS = 50


def described(results: list[Run]) -> str:
    whole = sum(all(layer["found"] == 1 for layer in result.summary["layers"]) for result in results)
    alarms = sum(result.summary["verdict"]["finding"] in ("incomplete", "approximate") for result in results)
    return f"{outcome(results)}; {whole} whole, {alarms} alarms"


def cases() -> Iterator[Figure]:
    three_layers = (ROOT / "configs" / "three-layers.json", "--set", "init_snr=null")
    for name, flags, seeds in (
        ("`paper`", (COLD,), 20),
        ("`paper` at 30 dB", (COLD, "--set", "data.generator.snr=30"), 3),
        ("`paper`, 25% too many atoms", (COLD, "--atoms", "1000,250"), 3),
        ("`paper`, 5 atoms too few", (COLD, "--atoms", "795,200"), 1),
        ("`three-layers`", three_layers, 10),
        ("256 features, 2,048 atoms at 12", generator(features=256, atoms=2048, sparsity=12, samples=60_000), 1),
    ):
        yield Figure(name, described(runs(*flags, seeds=range(seeds))))


def planned() -> Iterator[Figure]:
    """Shapes that the fit behind `plan` has not seen."""
    for features, atoms, sparsity in ((48, "200", "4"), (80, "360,90", "2,3"), (100, "800,200", "3,3")):
        plan = json.loads(
            ds2p("plan", "--features", features, "--atoms", atoms, "--sparsity", sparsity, "--json").output
        )
        samples = plan["recommended_samples"]
        results = runs(
            *generator(features=features, atoms=atoms, sparsity=sparsity, samples=samples), seeds=range(100, 105)
        )
        yield Figure(
            f"{atoms} atoms at {sparsity}, from the {samples:,} samples that `plan` recommends", described(results)
        )


def spams_progress(signals: torch.Tensor, product: torch.Tensor) -> tuple[float, float]:
    """The seconds that trainDL takes to find 95% of the product's atoms, if it does, and the share that it found."""
    columns = np.asfortranarray(torch.nn.functional.normalize(signals).numpy().T)
    settings = {"K": len(product), "lambda1": PEER_LAMBDA, "iter": 25, "numThreads": 2, "verbose": False}
    atoms, state, seconds, found = None, None, 0.0, 0.0
    while seconds < PEER_SECONDS and found < 0.95:
        start = time.perf_counter()
        atoms, state = spams.trainDL(columns, return_model=True, model=state, D=atoms, **settings)
        seconds += time.perf_counter() - start
        found = float(((product @ torch.from_numpy(atoms)).abs().amax(1) > FOUND_COSINE).float().mean())
    return seconds, found


def beside_spams() -> Iterator[Figure]:
    instance = generate(PAPER)
    (own,) = runs(COLD, seeds=[0])
    with limit_threads(2):
        seconds, found = spams_progress(
            instance.signals, torch.nn.functional.normalize(instance.truth[0] @ instance.truth[1])
        )
    yield Figure(
        "`paper`: the product's atoms that are found",
        f"{own.summary['product']['found']:.1%} in {own.seconds:.1f} s",
        f"SPAMS: {found:.1%} in {seconds:.1f} s",
        times(seconds / own.seconds),
    )


def aharon_trial(seed: int, snr: float | None, folder: Path) -> Run:
    """20 features, 50 atoms with uniform entries, and 1,500 signals of 3 atoms with uniform coefficients."""
    random = np.random.default_rng(seed)
    atoms = random.uniform(-1, 1, (50, 20))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    supports = random.random((1500, 50)).argsort(axis=1)[:, :3]
    signals = np.einsum("ns,nsf->nf", random.uniform(-1, 1, supports.shape), atoms[supports])
    if snr is not None:
        signals += random.normal(0, signals.std() * 10 ** (-snr / 20), signals.shape)
    np.save(folder / "data.npy", signals)
    np.save(folder / "truth.npy", atoms)
    flags = ["--atoms", 50, "--sparsity", 3, "--seed", seed, "--threads", 1]
    return train("--data", folder / "data.npy", "--truth", folder / "truth.npy", *flags)


def aharon() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        for snr in (None, 20):
            results = [aharon_trial(seed, snr, Path(folder)) for seed in range(AHARON_TRIALS)]
            yield Figure(f"Aharon's test{f' at {snr} dB' if snr else ''}, one thread", described(results))


def hebbian() -> Iterator[Figure]:
    for method in ("hebbian", "hebbian-unbiased"):
        (result,) = runs(ROOT / "configs" / "hebbian.json", "--method", method, seeds=[0])
        errors = (f"{result.trace[step]['layers'][0]['median']:.4f}" for step in (0, 1, 2, 4, -1))
        yield Figure(f"`{method}`: median error at steps 0, 1, 2, 4 and the last", ", ".join(errors))


def figures() -> Iterator[Figure]:
    for group in (cases, planned, beside_spams, aharon, hebbian):
        yield from group()
