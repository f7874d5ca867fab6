"""Online dictionary learning on patches, beside SPAMS and scikit-learn: the held-out lasso objective against time."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import THREAD_COUNTS, Figure, ds2p, limit_threads, times
from benchmarks.instances import read_dictionaries
from benchmarks.patches import photograph_patches
from benchmarks.peers import spams

SAMPLES = 100_000
HELD_OUT = 20_000
ATOMS = 256
LAMBDA = 0.15
BATCH = 512
PEER_SECONDS = 10
OWN_SECONDS = (0.25, 0.5, 1, 2, 4, 8)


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


def figures() -> Iterator[Figure]:
    patches = torch.from_numpy(photograph_patches(SAMPLES + HELD_OUT, seed=0))
    signals, held_out = patches.float().split([SAMPLES, HELD_OUT])
    with TemporaryDirectory() as name:
        data, out = Path(name) / "patches.npy", Path(name) / "run"
        np.save(data, signals.numpy())
        flags = [
            "--data",
            data,
            "--method",
            "online",
            "--atoms",
            ATOMS,
            "--lambda",
            LAMBDA,
            "--out",
            out,
            "--overwrite",
        ]
        for threads in THREAD_COUNTS:
            with limit_threads(threads):
                peers = [
                    objective(atoms, held_out) for atoms in (train_spams(signals, threads), train_scikit_learn(signals))
                ]
            # The first limit at which ds2p is as good as the better peer.
            for limit in OWN_SECONDS:
                seconds = ds2p("train", *flags, "--threads", threads, "--seconds", limit).seconds
                own = objective(read_dictionaries(out / "model.safetensors")[0], held_out)
                if own <= min(peers):
                    break
            yield Figure(
                f"`online` on {'one thread' if threads == 1 else 'two'}: held-out lasso objective",
                f"{own:.5f} in {seconds:.2f} s",
                f"In {PEER_SECONDS} s, SPAMS: {peers[0]:.5f}; scikit-learn: {peers[1]:.5f}",
                times(PEER_SECONDS / seconds) if own <= min(peers) else "not reached",
            )
