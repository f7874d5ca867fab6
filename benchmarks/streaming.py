"""Memory and time on data that is large: an array of 4 GB, and a photograph of 24 megapixels. Linux only."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.harness import PROGRAM, ROOT, Figure, ds2p, run
from benchmarks.instances import generator

ROWS = 10_000_000
FEATURES = 100
SHALLOW = ["--atoms", 128, "--sparsity", 3]
METHODS = ("auto", "ksvd", "online")


def measure(job: str, *commands: list[object]) -> Figure:
    """Each command's seconds, and the peak of its anonymous memory, which leaves out mapped files."""
    peaks: list[int] = []

    def watch(process: int) -> None:
        peaks.append(0)
        while found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process}/status").read_text()):
            peaks[-1] = max(peaks[-1], int(found[1]))
            time.sleep(0.02)

    seconds = [f"{run(PROGRAM, *command, watch=watch).seconds:.1f}" for command in commands]
    return Figure(job, f"{', '.join(seconds)} s in {', '.join(f'{peak * 1024 / 1e6:.0f}' for peak in peaks)} MB")


def arrays(folder: Path) -> Iterator[Figure]:
    files = [folder / str(rows) / "data.npy" for rows in (ROWS // 10, ROWS)]
    for file in files:
        ds2p(
            "generate",
            *generator(features=FEATURES, atoms=128, sparsity=3, samples=file.parent.name),
            "--out",
            file.parent,
        )
    model = folder / "run"
    for method in METHODS:
        flags = [*SHALLOW, "--method", method, "--epochs", 1, "--set", "limits.convergence=false", "--overwrite"]
        yield measure(
            f"`{method}`, one pass over 0.4 and 4 GB",
            *(["train", "--data", file, *flags, "--out", model] for file in files),
        )
    yield measure(
        "`encode`", *(["encode", model, file, "--sparsity", 3, "--out", file.with_suffix(".npz")] for file in files)
    )
    yield measure("`decode`", *(["decode", model, file.with_suffix(".npz"), "--out", file] for file in files))


def photographs(folder: Path) -> Figure:
    commands: list[list[object]] = []
    for width, height in ((64, 48), (1900, 1260), (6000, 4000)):
        with Image.open(ROOT / "assets" / "photographs" / "chelsea.png") as image:
            pixels = np.asarray(image.convert("RGB").resize((width, height)))
        noisy = pixels + 20 * np.random.default_rng(0).standard_normal(pixels.shape, dtype=np.float32)
        Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)).save(folder / f"{width}.tif")
        commands.append(["denoise", folder / f"{width}.tif", "--fast", "--out", folder / "clean.tif"])
    return measure("`denoise --fast` in colour: 0.003, 2.4 and 24 megapixels", *commands)


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        yield from arrays(Path(folder))
        yield photographs(Path(folder))
