"""Online dictionary learning on patches, beside SPAMS and scikit-learn: the held-out lasso objective against time."""

import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import spams
import torch
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import THREAD_COUNTS, Table, limit_threads
from benchmarks.instances import train
from benchmarks.patches import photograph_patches

SAMPLES = 100_000
HELD_OUT = 20_000
ATOMS = 256
LAMBDA = 0.15
BATCH = 512
PEER_SECONDS = 10
OWN_SECONDS = (1, 2, 3, 10)


def objective(dictionary: torch.Tensor, signals: torch.Tensor) -> float:
    """The mean of ½‖y − xD‖² + λ‖x‖₁. SPAMS does the coding, so that ds2p does not judge itself."""
    atoms, rows = dictionary.double().numpy(), signals.double().numpy()
    codes = spams.lasso(np.asfortranarray(rows.T), D=np.asfortranarray(atoms.T), lambda1=LAMBDA, mode=2).T
    return float((np.square(rows - codes @ atoms).sum() / 2 + LAMBDA * abs(codes).sum()) / len(rows))


def train_spams(signals: torch.Tensor, threads: int) -> torch.Tensor:
    # A negative count of iterations is a time in seconds.
    settings = {"K": ATOMS, "lambda1": LAMBDA, "batchsize": BATCH, "iter": -PEER_SECONDS, "verbose": False}
    return torch.from_numpy(spams.trainDL(np.asfortranarray(signals.numpy().T), numThreads=threads, **settings).T)


def train_scikit_learn(signals: torch.Tensor) -> torch.Tensor:
    learner = MiniBatchDictionaryLearning(ATOMS, alpha=LAMBDA, fit_algorithm="cd", random_state=0)
    warnings.simplefilter("ignore", ConvergenceWarning)
    deadline = time.perf_counter() + PEER_SECONDS
    while time.perf_counter() < deadline:
        learner.partial_fit(signals[torch.randint(len(signals), (BATCH,))].numpy())
    return torch.from_numpy(learner.components_)


def run() -> None:
    patches = torch.from_numpy(photograph_patches(SAMPLES + HELD_OUT, seed=0))
    signals, held_out = patches.float().split([SAMPLES, HELD_OUT])
    peers = [f"{name}, {PEER_SECONDS} s" for name in ("SPAMS", "scikit-learn")]
    title = f"Held-out objective: {SAMPLES:,} patches, {ATOMS} atoms, λ = {LAMBDA}"
    table = Table(title, ["Threads", *peers, *(f"ds2p, {seconds} s" for seconds in OWN_SECONDS)])
    with TemporaryDirectory() as folder:
        data = Path(folder) / "patches.npy"
        np.save(data, signals.numpy())
        flags = ["--data", data, "--method", "online", "--atoms", ATOMS, "--lambda", LAMBDA]
        flags += ["--set", "data.held_out=0", "--set", "limits.convergence=false"]
        for threads in THREAD_COUNTS:
            with limit_threads(threads):
                learnt = [train_spams(signals, threads), train_scikit_learn(signals)]
            learnt += [train(*flags, "--threads", threads, "--seconds", t).dictionaries[0] for t in OWN_SECONDS]
            table.row(threads, *(f"{objective(dictionary, held_out):.5f}" for dictionary in learnt))
