"""What a second layer buys on colour patches of 12 × 12 pixels: weights, non-zeros and error on other photographs."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skimage
import sklearn
from PIL import Image
from safetensors.numpy import save_file

from benchmarks.harness import EXAMPLES, Figure, ds2p, run
from benchmarks.instances import read_dictionaries

SKIMAGE = Path(skimage.__file__).parent / "data"
SKLEARN = Path(sklearn.__file__).parent / "datasets" / "images"
TRAINING = [*(SKIMAGE / name for name in ("astronaut.png", "coffee.png", "motorcycle_left.png")), SKLEARN / "china.jpg"]
UNSEEN = [SKIMAGE / "chelsea.png", SKIMAGE / "rocket.jpg", SKLEARN / "flower.jpg"]
# The first has as many weights as the next two, and as many deepest atoms as the last.
SHAPES = (("1024,256", "8,16"), ("294", "8"), ("294", "10"), ("1024", "8"))


def pixels_of(path: Path) -> np.ndarray[tuple[int, ...], np.dtype[np.float32]]:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"), dtype=np.float32) / 255


def unseen_psnr(model: Path) -> float:
    scores = []
    for path in UNSEEN:
        ds2p("encode", model, path, "--out", model / "codes.npz")
        ds2p("decode", model, model / "codes.npz", "--out", model / "rebuilt.npy")
        scores.append(-10 * np.log10(np.square(np.load(model / "rebuilt.npy") - pixels_of(path)).mean()))
    return float(np.mean(scores))


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as name:
        photographs, model = Path(name) / "photographs", Path(name) / "run"
        photographs.mkdir()
        for path in TRAINING:
            shutil.copy(path, photographs)
        for atoms, sparsity in SHAPES:
            flags = ("--colour", "--patch", 12, "--atoms", atoms, "--sparsity", sparsity, "--threads", 2)
            seconds = ds2p("train", "--data", photographs, *flags, "--out", model, "--overwrite").seconds
            weights = sum(int(layer.count_nonzero()) for layer in read_dictionaries(model / "model.safetensors"))
            yield Figure(
                f"{atoms} atoms at {sparsity}",
                f"{unseen_psnr(model):.2f} dB with {weights:,} weights, in {seconds:.0f} s",
            )
        images = Path(name) / "images.safetensors"
        save_file({path.stem: pixels_of(path) for path in TRAINING}, images)
        process = run(EXAMPLES / "patches", images, model / "model.safetensors")
        yield Figure("The first through the library", f"{unseen_psnr(model):.2f} dB, in {process.seconds:.0f} s")
