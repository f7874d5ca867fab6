"""Default training on real data, beside the best of SPAMS, scikit-learn and a TopK autoencoder."""

import itertools
import json
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.exceptions import ConvergenceWarning
from torch.nn.functional import normalize

from benchmarks.harness import Figure, ds2p, limit_threads, times
from benchmarks.peers import spams
from benchmarks.real_data import DataSet, data_sets
from benchmarks.topk_autoencoder import TopKAutoencoder

BATCH = 512
MOST_HELD_OUT = 2000
# A learner has arrived once its error is within this factor of the best.
NEAR = 1.01
# The lasso's weight for rows of unit rms norm, as a share of a typical coefficient.
LAMBDA_SHARE = 0.3
DUPLICATE_COSINE = 0.99


class Fit(NamedTuple):
    atoms: torch.Tensor
    offset: torch.Tensor


# From rows, atoms, sparsity and a count of batches.
Peer = Callable[[torch.Tensor, int, int, int], Fit]


def spams_peer(greedy: bool) -> Peer:
    def learn(rows: torch.Tensor, atoms: int, sparsity: int, batches: int) -> Fit:
        rule = {"mode": 3, "lambda1": sparsity} if greedy else {"lambda1": LAMBDA_SHARE / sparsity**0.5}
        columns = np.asfortranarray(rows.numpy().T)
        found = spams.trainDL(columns, K=atoms, iter=batches, batchsize=BATCH, numThreads=2, verbose=False, **rule)
        return Fit(torch.from_numpy(found.T), torch.zeros(()))

    return learn


def scikit_learn(rows: torch.Tensor, atoms: int, sparsity: int, batches: int) -> Fit:
    learner = MiniBatchDictionaryLearning(atoms, alpha=LAMBDA_SHARE / sparsity**0.5, fit_algorithm="cd", random_state=0)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for _ in range(batches):
        learner.partial_fit(rows[torch.randint(len(rows), (BATCH,))].numpy())
    return Fit(torch.from_numpy(learner.components_), torch.zeros(()))


def top_k(rows: torch.Tensor, atoms: int, sparsity: int, batches: int) -> Fit:
    network = TopKAutoencoder(rows, atoms, sparsity, epochs=-(-batches * BATCH // len(rows)))
    return Fit(network.decoder.detach(), (network.mean + network.scale * network.decoder_bias).detach())


PEERS = {
    "SPAMS's lasso": spams_peer(greedy=False),
    "SPAMS's OMP": spams_peer(greedy=True),
    "scikit-learn": scikit_learn,
    "TopK": top_k,
}


def error_of(fit: Fit, rows: torch.Tensor, sparsity: int) -> float:
    """The share of the variance that OMP leaves. SPAMS does the coding, so that ds2p does not judge itself."""
    atoms, rest = normalize(fit.atoms.double()).numpy(), (rows - fit.offset).double().numpy()
    codes = spams.omp(np.asfortranarray(rest.T), np.asfortranarray(atoms.T), L=sparsity, eps=0.0, lambda1=0.0).T
    return float(np.square(rest - codes @ atoms).sum() / (rows - rows.mean(0)).square().sum())


class Result(NamedTuple):
    error: float
    seconds: float
    name: str


def best_of(name: str, data: DataSet, held_out: torch.Tensor, sparsity: int) -> Result:
    """A peer's least error as its batches grow fourfold, and the time of the first run that came near it."""
    runs: list[Result] = []
    for batches in (4**power for power in itertools.count()):
        start = time.perf_counter()
        fit = PEERS[name](data.rows, data.atoms, sparsity, batches)
        seconds = time.perf_counter() - start
        runs.append(Result(error_of(fit, held_out, sparsity), seconds, name))
        if 2 * seconds > data.peer_seconds:
            break
    least = min(runs).error
    return next(run for run in runs if run.error <= NEAR * least)._replace(error=least)


def own_run(path: Path, *flags: object) -> tuple[Fit, float]:
    out = path.with_name("run")
    fixed = ("--set", "data.held_out=0", "--threads", 2, "--out", out, "--overwrite")
    seconds = ds2p("train", "--data", path, *flags, *fixed).seconds
    tensors = load_file(out / "model.safetensors")
    return Fit(tensors["dictionary.1"].clone(), tensors.get("preprocessing.mean", torch.zeros(())).float()), seconds


def compare(data: DataSet, path: Path) -> Figure:
    rows = data.rows[torch.randperm(len(data.rows), generator=torch.Generator().manual_seed(0))]
    held_out, training = rows.tensor_split([min(len(rows) // 10, MOST_HELD_OUT)])
    np.save(path, training.numpy())
    fit, seconds = own_run(path, "--atoms", data.atoms)
    sparsity = json.loads((path.with_name("run") / "summary.json").read_text())["verdict"]["sparsity"]
    duplicates = int(((fit.atoms @ fit.atoms.T).abs().tril(-1).amax(1) > DUPLICATE_COSINE).sum())
    own = f"Chose {sparsity}: {error_of(fit, held_out, sparsity):.3g} in {seconds:.1f} s, {duplicates} near-duplicates"

    # Where ds2p has an offset, the peers get the data centred.
    centre = training.mean(0) * fit.offset.any()
    scale = (training - centre).norm() / len(training) ** 0.5
    prepared = data._replace(rows=(training - centre) / scale)
    with limit_threads(2):
        peer = min(best_of(name, prepared, (held_out - centre) / scale, sparsity) for name in PEERS)
    lead = "not reached"
    for limit in (peer.seconds / 2**power for power in (4, 3, 2, 1, 0)):
        fit, seconds = own_run(path, "--atoms", data.atoms, "--sparsity", sparsity, "--seconds", limit)
        if error_of(fit, held_out, sparsity) <= NEAR * peer.error:
            lead = times(peer.seconds / seconds)
            break
    job = f"{data.name}, {len(training):,} × {rows.shape[1]}, {data.atoms} atoms"
    return Figure(job, own, f"{peer.name}: {peer.error:.3g} in {peer.seconds:.1f} s", lead)


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        for data in data_sets():
            yield compare(data, Path(folder) / "data.npy")
