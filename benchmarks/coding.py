"""OMP and the lasso beside SPAMS and scikit-learn. Every time includes the set-up, such as the Gram matrix."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import torch
from scipy import sparse
from sklearn.decomposition import sparse_encode

from benchmarks.harness import THREAD_COUNTS, Figure, best_seconds, limit_threads, times
from benchmarks.patches import photograph_patches
from benchmarks.peers import spams

Matrix: TypeAlias = npt.NDArray[np.floating[Any]]
Jobs = dict[str, Callable[[], Any]]

PENALTY = 0.15
# scikit-learn is so much slower that it codes only one in so many of the signals.
SKLEARN_SHARE = 50


@dataclass(frozen=True)
class Case:
    name: str
    dictionary: Matrix  # [atoms, features]
    signals: Matrix  # [n, features]
    sparsity: int | None  # OMP to this many atoms, or else the lasso.

    def loss(self, codes: Any) -> float:  # noqa: ANN401
        """The mean squared residual for OMP, and the mean objective for the lasso, of the first signals' codes."""
        codes = sparse.csr_array(codes, dtype=np.float64)
        rows = codes.shape[0]
        energy = np.square(self.signals[:rows] - codes @ self.dictionary.astype(np.float64)).sum()
        return float(energy if self.sparsity else energy / 2 + PENALTY * abs(codes).sum()) / int(rows)


def unit_rows(matrix: Matrix) -> Matrix:
    unit: Matrix = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    return unit


def mix(random: np.random.Generator, atoms: Matrix, count: int, sparsity: int, largest: float) -> Matrix:
    """`count` sums of `sparsity` different atoms, with weights uniform on ±[1, largest]."""
    sums = np.empty((count, atoms.shape[1]))
    for row in sums:
        weights = random.uniform(1, largest, sparsity) * random.choice([-1, 1], sparsity)
        row[:] = weights @ atoms[random.choice(len(atoms), sparsity, replace=False)]
    return sums


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    patches = photograph_patches(40_000, seed=0)
    with limit_threads(1):
        learnt = spams.trainDL(patches.T, D=patches[:256].T, lambda1=PENALTY, iter=100, numThreads=1, verbose=False)
    learnt = np.ascontiguousarray(unit_rows(learnt.T))
    product = unit_rows(mix(random, unit_rows(random.normal(size=(200, 100))), 800, 3, largest=1))
    planted = mix(random, product, 40_000, 3, largest=2)
    for dtype in (np.float32, np.float64):
        for case in (
            Case("8×8 patches, 256 atoms, OMP at 10", learnt, patches, 10),
            Case(f"8×8 patches, 256 atoms, lasso at {PENALTY}", learnt, patches[:20_000], None),
            Case("100 features, 800 atoms, OMP at 3", product, planted, 3),
            Case(f"100 features, 800 atoms, lasso at {PENALTY}", product, planted[:20_000], None),
        ):
            yield replace(case, dictionary=case.dictionary.astype(dtype), signals=case.signals.astype(dtype))

    wide = unit_rows(random.normal(size=(4096, 768)))
    noisy = mix(random, wide, 4096, 32, largest=2) + 0.03 * random.normal(size=(4096, 768))
    yield Case("768 features, 4,096 atoms, OMP at 32", wide.astype(np.float32), noisy.astype(np.float32), 32)


def ds2p_jobs(case: Case) -> Jobs:
    dictionary, signals = torch.from_numpy(case.dictionary), torch.from_numpy(case.signals)
    if case.sparsity:
        return {"ds2p": lambda: torch.ops.ds2p.omp(dictionary, signals, case.sparsity)}
    return {"ds2p": lambda: torch.ops.ds2p.lasso(dictionary, signals, PENALTY)}


def spams_jobs(case: Case, threads: int) -> Jobs:
    """Each way that SPAMS offers. It takes columns in Fortran order, so the transposes copy nothing."""
    atoms, signals = case.dictionary, case.signals
    if case.sparsity:
        # Without `eps` and `lambda1`, its float32 version may return zeros.
        return {"SPAMS": lambda: spams.omp(signals.T, atoms.T, case.sparsity, eps=0.0, lambda1=0.0, numThreads=threads)}
    options = {"lambda1": PENALTY, "numThreads": threads}
    return {
        "SPAMS": lambda: spams.lasso(signals.T, atoms.T, **options),
        "SPAMS, Cholesky": lambda: spams.lasso(signals.T, atoms.T, cholesky=True, **options),
        "SPAMS, products": lambda: spams.lasso(signals.T, Q=(atoms @ atoms.T).T, q=(signals @ atoms.T).T, **options),
    }


def sklearn_jobs(case: Case) -> Jobs:
    signals = case.signals[: len(case.signals) // SKLEARN_SHARE]

    def job(algorithm: str) -> Callable[[], Any]:
        options = {"n_nonzero_coefs": case.sparsity} if case.sparsity else {"alpha": PENALTY}
        return lambda: sparse_encode(signals, case.dictionary, algorithm=algorithm, **options)

    return {algorithm: job(algorithm) for algorithm in (["omp"] if case.sparsity else ["lasso_lars", "lasso_cd"])}


def race(jobs: Jobs, rounds: int) -> tuple[float, Any]:
    """The best time of the fastest job, and its result.

    A job's rounds run back to back. SPAMS has an OpenMP runtime of its own, and the idle threads of one runtime go on
    spinning for a while, which would slow a job that took turns with the other.
    """
    results: dict[str, Any] = {}

    def time(name: str) -> float:
        return best_seconds({name: lambda: results.update({name: jobs[name]()})}, rounds)[name]

    seconds, name = min((time(name), name) for name in jobs)
    return seconds, results[name]


def figure_of(case: Case) -> Figure:
    """Speeds on one thread, and the lead over SPAMS on each count of threads."""
    own, peer = [], []
    for threads in THREAD_COUNTS:
        with limit_threads(threads):
            own.append(race(ds2p_jobs(case), rounds=3))
            peer.append(race(spams_jobs(case, threads), rounds=3))
    with limit_threads(1):
        sklearn_seconds, sklearn_codes = race(sklearn_jobs(case), rounds=1)

    count = len(case.signals)
    offsets, indices, values = (part.numpy() for part in own[0][1])
    codes = sparse.csr_array((values, indices, offsets), shape=(count, len(case.dictionary)))
    return Figure(
        f"{case.name}, {case.signals.dtype}",
        f"{count / own[0][0]:,.0f} a second, at {case.loss(codes) / case.loss(peer[0][1].T):.5f} of SPAMS's loss",
        f"SPAMS: {count / peer[0][0]:,.0f}; scikit-learn: {len(sklearn_codes) / sklearn_seconds:,.0f}",
        times(*(theirs[0] / ours[0] for ours, theirs in zip(own, peer, strict=True))),
        times(own[0][0] / own[1][0]),
    )


def figures() -> Iterator[Figure]:
    # scikit-learn warns of every signal that it fits exactly.
    warnings.filterwarnings("ignore", module="sklearn")
    return map(figure_of, cases())
