"""Inpainting, beside scikit-image's biharmonic inpainting."""

import time
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
from skimage.restoration import inpaint_biharmonic

from benchmarks.harness import Figure, times
from benchmarks.images import grey_images, psnr, restore


def half_at_random(shape: tuple[int, ...], random: np.random.Generator) -> npt.NDArray[np.bool_]:
    return random.random(shape) < 0.5


def scratches_and_holes(shape: tuple[int, ...], random: np.random.Generator) -> npt.NDArray[np.bool_]:
    """About a twentieth of the pixels, in bars of 3 × 40 and squares of 10 × 10."""
    mask = np.zeros(shape, dtype=np.bool_)
    for height, width in [(3, 40), (40, 3), (10, 10)] * (mask.size // 7000):
        top, left = random.integers(shape)
        mask[top : top + height, left : left + width] = True
    return mask


def figures() -> Iterator[Figure]:
    images = grey_images()
    for title, damage in (("Half the pixels missing", half_at_random), ("Scratches and holes", scratches_and_holes)):
        scores = []
        for image in images.values():
            mask = damage(image.shape, np.random.default_rng(0))
            damaged = np.where(mask, np.float32(0), image)
            start = time.perf_counter()
            smooth = inpaint_biharmonic(damaged, mask)
            peer_seconds = time.perf_counter() - start
            result, seconds = restore("inpaint", damaged, mask=mask)
            scores.append((psnr(result, image), seconds, psnr(smooth, image), peer_seconds))
        own, seconds, peer, peer_seconds = np.mean(scores, axis=0)
        yield Figure(
            f"{title}: {', '.join(images)}",
            f"{own:.2f} dB in {seconds:.2f} s",
            f"Biharmonic: {peer:.2f} dB in {peer_seconds:.2f} s",
            times(peer_seconds / seconds),
        )
