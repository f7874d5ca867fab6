"""Denoising, beside the published K-SVD table and beside its recipe on SPAMS."""

import time
from collections import defaultdict

import numpy as np
import spams

from benchmarks.harness import THREAD_COUNTS, Table, limit_threads
from benchmarks.images import Pixels, grey_images, psnr, restore

SIGMAS = (10, 20, 25, 50)
DRAWS = 5
# Elad and Aharon (2006), Table I: an adaptive dictionary, at each of SIGMAS.
PUBLISHED = {
    "barbara": (34.42, 30.83, 29.60, 25.47),
    "boat": (33.64, 30.36, 29.28, 25.95),
    "house": (35.98, 33.20, 32.15, 27.95),
    "peppers": (34.28, 30.82, 29.73, 26.13),
}
SIDE = 8


def with_noise(image: Pixels, sigma: int, draw: int) -> Pixels:
    noise = np.random.default_rng([sigma, draw]).standard_normal(image.shape, dtype=np.float32)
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


def quality(images: dict[str, Pixels]) -> None:
    columns = ["Published", "Default", "Default, σ estimated", "Fast"]
    table = Table(f"PSNR in dB, the mean of {DRAWS} draws of unclipped noise", ["Image", "σ", *columns])
    rows = []
    for name, image in images.items():
        for sigma, published in zip(SIGMAS, PUBLISHED.get(name, [np.nan] * len(SIGMAS)), strict=True):
            row = [published]
            for flags in (["--sigma", sigma], [], ["--sigma", sigma, "--fast"]):
                results = (restore("denoise", with_noise(image, sigma, draw), *flags)[0] for draw in range(DRAWS))
                row.append(float(np.mean([psnr(result, image) for result in results])))
            rows.append(row)
            table.row(name, sigma, *(f"{value:.2f}" for value in row))
    table.row("Mean", "", *(f"{value:.2f}" for value in np.mean(rows, axis=0)))


def speed(images: dict[str, Pixels]) -> None:
    columns = ["Threads", "Pixels", "Recipe on SPAMS", "Fast", "Default", "SPAMS over fast"]
    table = Table("Mean seconds (and PSNR) over the images and noise levels", columns)
    for threads in THREAD_COUNTS:
        scores = defaultdict(list)
        for image in images.values():
            for sigma in SIGMAS:
                noisy = with_noise(image, sigma, 0)
                with limit_threads(threads):
                    start = time.perf_counter()
                    results = [(published_recipe(noisy, sigma, threads), time.perf_counter() - start)]
                flags = ["--sigma", sigma, "--threads", threads]
                results += [restore("denoise", noisy, *flags, "--fast"), restore("denoise", noisy, *flags)]
                scores[image.shape].append([(seconds, psnr(result, image)) for result, seconds in results])
        for (height, width), runs in scores.items():
            means = np.mean(runs, axis=0)
            cells = [f"{seconds:.2f} ({decibels:.2f})" for seconds, decibels in means]
            table.row(threads, f"{width} × {height}", *cells, f"{means[0, 0] / means[1, 0]:.1f}")


def run() -> None:
    images = grey_images()
    speed(images)
    quality(images)
