"""Non-negative matrix factorisation, beside scikit-learn's."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse
import torch
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from torch.nn.functional import normalize

from benchmarks import real_data
from benchmarks.activations import python_manual
from benchmarks.harness import Figure, ds2p, limit_threads, times
from benchmarks.instances import read_dictionaries, train
from benchmarks.patches import photograph_patches

NONNEGATIVE = ("--nonnegative", "--set", "nonnegative_atoms=true")


def compare(name: str, rows: Any, parts: int) -> Figure:  # noqa: ANN401
    """`rows` is an array or a sparse matrix."""
    sparse = scipy.sparse.issparse(rows)
    energy = float((rows.multiply(rows) if sparse else rows * rows).sum(dtype=np.float64))

    def error_of(codes: Any, atoms: Any) -> float:  # noqa: ANN401
        codes, atoms = codes.astype(np.float64), atoms.astype(np.float64)
        return float(1 + (np.vdot(codes.T @ codes, atoms @ atoms.T) - 2 * np.vdot(codes, rows @ atoms.T)) / energy)

    warnings.simplefilter("ignore", ConvergenceWarning)
    peer = NMF(parts, random_state=0)
    with limit_threads(2):
        start = time.perf_counter()
        codes = peer.fit_transform(rows)
        peer_seconds = time.perf_counter() - start
    target = error_of(codes, peer.components_)
    with TemporaryDirectory() as folder:
        data, out = Path(folder) / ("data.npz" if sparse else "data.npy"), Path(folder) / "run"
        (scipy.sparse.save_npz if sparse else np.save)(data, rows)
        flags = ("--atoms", parts, "--sparsity", parts, *NONNEGATIVE, "--set", "data.held_out=0", "--threads", 2)
        seconds = ds2p("train", "--data", data, *flags, "--out", out).seconds
        ds2p("encode", out, data, "--out", out / "codes.npy")
        error = error_of(np.load(out / "codes.npy"), read_dictionaries(out / "model.safetensors")[0].numpy())
    return Figure(
        f"{name}, {rows.shape[0]:,} × {rows.shape[1]:,}, {parts} parts",
        f"{error:.4g} in {seconds:.1f} s",
        f"scikit-learn: {target:.4g} in {peer_seconds:.1f} s",
        times(peer_seconds / seconds) if error <= target else "not reached",
    )


def materials(pixels: torch.Tensor) -> Figure:
    """A material that was found is the spectrum of some pure pixels, and unlike the others."""
    with TemporaryDirectory() as folder:
        np.save(data := Path(folder) / "pixels.npy", pixels.numpy())
        (atoms,) = train("--data", data, "--atoms", 3, *NONNEGATIVE).dictionaries
    nearest = (atoms @ normalize(pixels).T).amax(1).clamp_max(1).acos().rad2deg()
    apart = (atoms @ atoms.T).triu(1).max().acos().rad2deg()
    angles = ", ".join(f"{angle:.1f}°" for angle in nearest)
    return Figure("Samson's three materials", f"{angles} from a pixel, and at least {apart:.0f}° apart")


def figures() -> Iterator[Figure]:
    if (pixels := real_data.read(real_data.SAMSON)) is not None:
        yield materials(pixels)
        yield compare("Samson", pixels.numpy(), 30)
    patches = photograph_patches(40_000, seed=0, side=12).astype(np.float32)
    yield compare("The light parts of patches", np.maximum(patches, 0), 40)
    words = TfidfVectorizer(min_df=3, stop_words="english", dtype=np.float32)
    yield compare("Words of Python's manual", words.fit_transform(python_manual().splitlines()), 50)
