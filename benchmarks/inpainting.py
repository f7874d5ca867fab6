"""Inpainting, beside scikit-image's biharmonic inpainting."""

import time

import numpy as np
import numpy.typing as npt
from skimage.restoration import inpaint_biharmonic

from benchmarks.harness import Table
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


def run() -> None:
    for title, damage in (("half the pixels missing", half_at_random), ("scratches and holes", scratches_and_holes)):
        table = Table(
            f"PSNR in dB, with {title}", ["Image", "Biharmonic", "ds2p", "Gain", "Seconds, biharmonic / ds2p"]
        )
        gains = []
        for name, image in grey_images().items():
            mask = damage(image.shape, np.random.default_rng(0))
            damaged = np.where(mask, np.float32(0), image)
            start = time.perf_counter()
            peer = psnr(inpaint_biharmonic(damaged, mask), image)
            peer_seconds = time.perf_counter() - start
            result, seconds = restore("inpaint", damaged, mask=mask)
            own = psnr(result, image)
            gains.append(own - peer)
            table.row(name, f"{peer:.2f}", f"{own:.2f}", f"{gains[-1]:+.2f}", f"{peer_seconds:.2f} / {seconds:.2f}")
        table.row("Mean", "", "", f"{np.mean(gains):+.2f}", "")
