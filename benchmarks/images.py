"""The photographs that denoising and inpainting are scored on, and ds2p's commands for them."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
from PIL import Image

from benchmarks.harness import ROOT, ds2p

Pixels: TypeAlias = npt.NDArray[np.float32]

FOLDER_VARIABLE = "DS2P_TEST_IMAGES"


def grey_images() -> dict[str, Pixels]:
    """The PNG files of the folder that the variable names, or else the project's own, from 0 to 255."""
    folder = Path(os.environ.get(FOLDER_VARIABLE, ROOT / "assets" / "photographs"))
    images = {}
    for path in sorted(folder.glob("*.png")):
        with Image.open(path) as image:
            images[path.stem.lower()] = np.asarray(image.convert("L"), dtype=np.float32)
    if not images:
        raise SystemExit(f"{FOLDER_VARIABLE} names {folder}, which holds no PNG files")
    return images


def psnr(estimate: Pixels, truth: Pixels) -> float:
    return float(10 * np.log10(255**2 / np.square(estimate - truth, dtype=np.float64).mean()))


def restore(
    command: str, image: Pixels, *flags: object, mask: npt.NDArray[np.bool_] | None = None
) -> tuple[Pixels, float]:
    """The result, and the seconds that the whole program took, its start included."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "in.npy", image)
        if mask is not None:
            np.save(folder / "mask.npy", mask)
            flags = (*flags, "--mask", folder / "mask.npy")
        seconds = ds2p(command, folder / "in.npy", *flags, "--out", folder / "out.npy").seconds
        return np.load(folder / "out.npy"), seconds
