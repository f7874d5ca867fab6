"""Denoising, beside the published K-SVD table and beside its recipe on SPAMS."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Figure, limit_threads, times
from benchmarks.images import Pixels, grey_images, psnr, restore
from benchmarks.peers import spams

SIGMAS = (10, 20, 25, 50)
# Elad and Aharon (2006), Table I: an adaptive dictionary, at each of SIGMAS.
PUBLISHED = {
    "barbara": (34.42, 30.83, 29.60, 25.47),
    "boat": (33.64, 30.36, 29.28, 25.95),
    "house": (35.98, 33.20, 32.15, 27.95),
    "peppers": (34.28, 30.82, 29.73, 26.13),
}
SIDE = 8


def with_noise(image: Pixels, sigma: int) -> Pixels:
    noise = np.random.default_rng(sigma).standard_normal(image.shape, dtype=np.float32)
    return image + np.float32(sigma) * noise


def published_recipe(noisy: Pixels, sigma: int, threads: int) -> Pixels:
    """Ten K-SVD iterations from 256 cosines on up to 65,000 patches, with SPAMS's OMP and a power step for each SVD."""
    waves = np.cos(np.outer(np.arange(SIDE), np.arange(16)) * np.pi / 16)
    waves[:, 1:] -= waves[:, 1:].mean(axis=0)
    atoms = np.kron(waves, waves)
    atoms = np.asfortranarray(atoms / np.linalg.norm(atoms, axis=0), dtype=np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(noisy, (SIDE, SIDE))
    patches = windows.reshape(-1, SIDE * SIDE)
    means = patches.mean(axis=1, keepdims=True)
    patches = patches - means
    settings = {"L": SIDE * SIDE // 2, "eps": (1.15 * SIDE * sigma) ** 2, "lambda1": 0.0, "numThreads": threads}
    training = patches[np.random.default_rng(0).permutation(len(patches))[:65_000]]
    for _ in range(10):
        codes = spams.omp(training.T, atoms, **settings).tocsr()
        residuals = training - codes.T @ atoms.T
        for atom in np.flatnonzero(np.diff(codes.indptr)):
            uses = slice(codes.indptr[atom], codes.indptr[atom + 1])
            users, weights = codes.indices[uses], codes.data[uses]
            targets = residuals[users] + np.outer(weights, atoms[:, atom])
            direction = weights @ targets
            atoms[:, atom] = direction / np.linalg.norm(direction)
            residuals[users] = targets - np.outer(targets @ atoms[:, atom], atoms[:, atom])
    coded = (spams.omp(patches.T, atoms, **settings).T @ atoms.T + means).reshape(windows.shape)
    weights = np.full_like(noisy, 30 / sigma)
    sums = weights * noisy
    for row, column in np.ndindex(SIDE, SIDE):
        place = np.s_[row : row + windows.shape[0], column : column + windows.shape[1]]
        sums[place] += coded[:, :, row, column]
        weights[place] += 1
    return sums / weights


def figures() -> Iterator[Figure]:
    images = grey_images()
    cases = [(image, sigma, with_noise(image, sigma)) for image in images.values() for sigma in SIGMAS]
    published = np.array([PUBLISHED.get(name, [np.nan] * len(SIGMAS)) for name in images]).flatten()
    with limit_threads(2):
        start = time.perf_counter()
        peer = np.mean([psnr(published_recipe(noisy, sigma, 2), image) for image, sigma, noisy in cases])
        peer_seconds = (time.perf_counter() - start) / len(cases)
    for job, flags in (("`--fast`", ["--fast"]), ("Default", []), ("Default, σ estimated", None)):
        scores, seconds = [], 0.0
        for image, sigma, noisy in cases:
            result, spent = restore(
                "denoise", noisy, "--threads", 2, *([] if flags is None else ["--sigma", sigma, *flags])
            )
            scores.append(psnr(result, image))
            seconds += spent / len(cases)
        own = f"{np.mean(scores):.2f} dB in {seconds:.2f} s"
        if np.isfinite(published).all():
            own += (
                f"; {np.mean(scores - published):+.2f} on the published table, {min(scores - published):+.2f} at worst"
            )
        yield Figure(
            f"{job}: {', '.join(images)}",
            own,
            f"K-SVD on SPAMS: {peer:.2f} dB in {peer_seconds:.2f} s",
            times(peer_seconds / seconds),
        )
