"""Recovery from the data alone: the paper's instance beside SPAMS, harder cases, Aharon's test, Hebbian rules."""

import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import spams
import torch

from benchmarks.harness import ROOT, Table, limit_threads
from benchmarks.instances import PAPER, Run, generate, train
from benchmarks.recovery import COLUMNS, cells, runs

COLD = ROOT / "configs" / "paper-cold.json"
FOUND_COSINE = 0.99
PEER_SECONDS = 20
PEER_LAMBDAS = (0.1, 0.2)
AHARON_TRIALS = 50


def alarms(results: list[Run]) -> int:
    return sum(result.summary["verdict"]["finding"] in ("incomplete", "approximate") for result in results)


def all_found(results: list[Run]) -> str:
    whole = sum(all(layer["found"] == 1 for layer in result.summary["layers"]) for result in results)
    return f"{whole} of {len(results)}"


def cases() -> None:
    table = Table("From the data alone, on two threads", ["Case", *COLUMNS, "Every atom found", "Alarms"])
    three_layers = (ROOT / "configs" / "three-layers.json", "--set", "init_snr=null")
    for name, flags, seeds in (
        ("paper", (COLD,), 20),
        ("paper, 30 dB", (COLD, "--set", "data.generator.snr=30"), 3),
        ("paper, 25% too many atoms", (COLD, "--atoms", "1000,250"), 3),
        ("paper, 5 atoms too few", (COLD, "--atoms", "795,200"), 1),
        ("three-layers", three_layers, 10),
    ):
        results = runs(*flags, seeds=range(seeds))
        table.row(name, *cells(results), all_found(results), alarms(results))


def spams_progress(signals: torch.Tensor, product: torch.Tensor, penalty: float) -> tuple[float, float]:
    """The seconds that trainDL takes to find 95% of the product's atoms, if it does, and the share that it found."""
    columns = np.asfortranarray(torch.nn.functional.normalize(signals).numpy().T)
    settings = {"K": len(product), "lambda1": penalty, "iter": 25, "numThreads": 2, "verbose": False}
    atoms, state, seconds, found = None, None, 0.0, 0.0
    while seconds < PEER_SECONDS and found < 0.95:
        start = time.perf_counter()
        atoms, state = spams.trainDL(columns, return_model=True, model=state, D=atoms, **settings)
        seconds += time.perf_counter() - start
        found = float(((product @ torch.from_numpy(atoms)).abs().amax(1) > FOUND_COSINE).float().mean())
    return seconds, found


def beside_spams() -> None:
    instance = generate(PAPER)
    product = torch.nn.functional.normalize(instance.truth[0] @ instance.truth[1])
    table = Table("The paper's product, seed 0, on two threads", ["Learner", "Seconds", "Atoms found"])
    (own,) = runs(COLD, seeds=[0])
    table.row("ds2p, both layers", f"{own.seconds:.1f}", f"{own.summary['product']['found']:.1%}")
    for penalty in PEER_LAMBDAS:
        with limit_threads(2):
            seconds, found = spams_progress(instance.signals, product, penalty)
        table.row(f"spams.trainDL, λ = {penalty}", f"{seconds:.1f}", f"{found:.1%}")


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


def aharon() -> None:
    table = Table("Aharon's test, on one thread", ["Noise", "Every atom found", "Median worst error", "Median seconds"])
    with TemporaryDirectory() as folder:
        for snr in (None, 20):
            results = [aharon_trial(seed, snr, Path(folder)) for seed in range(AHARON_TRIALS)]
            error = statistics.median(result.errors[0] for result in results)
            table.row(f"{snr} dB" if snr else "none", all_found(results), f"{error:.1e}", cells(results)[-1])


def hebbian() -> None:
    steps = (0, 1, 2, 3, 4, 8, 16)
    table = Table("The median atom's error on configs/hebbian.json", ["Rule", *(f"Step {k}" for k in steps), "End"])
    for method in ("hebbian", "hebbian-unbiased"):
        (result,) = runs(ROOT / "configs" / "hebbian.json", "--method", method, seeds=[0])
        points = [result.trace[step] for step in (*steps, -1)]
        table.row(method, *(f"{point['layers'][0]['median']:.4f}" for point in points))


def run() -> None:
    cases()
    beside_spams()
    hebbian()
    aharon()
