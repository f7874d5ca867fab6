"""Patches of the photographs that come with the project."""

import numpy as np
import numpy.typing as npt
from PIL import Image

from benchmarks.harness import ROOT

# The norm of a centred patch in which one pixel is a grey level off is just below 1/255.
FLAT_NORM = 0.5 / 255


def photograph_patches(count: int, seed: int, side: int = 8) -> npt.NDArray[np.float64]:
    """[count, side²] grey patches from random places, centred and of unit norm. Flat patches are left out."""
    random = np.random.default_rng(seed)
    parts = []
    for path in sorted((ROOT / "assets" / "photographs").glob("*.png")):
        with Image.open(path) as image:
            pixels = np.asarray(image.convert("L"), dtype=np.float64) / 255
        windows = np.lib.stride_tricks.sliding_window_view(pixels, (side, side))
        rows, columns = (random.integers(extent, size=2 * count) for extent in windows.shape[:2])
        patches = windows[rows, columns].reshape(-1, side * side)
        patches -= patches.mean(axis=1, keepdims=True)
        norms = np.linalg.norm(patches, axis=1)
        parts.append(patches[norms > FLAT_NORM] / norms[norms > FLAT_NORM, None])
    chosen: npt.NDArray[np.float64] = random.choice(np.concatenate(parts), count, replace=False)
    return chosen
