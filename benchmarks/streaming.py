"""Memory and time on data that is large: an array of 4 GB, and a photograph of 24 megapixels. Linux only."""

import os
import re
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.harness import PROGRAM, ROOT, Table
from benchmarks.instances import ds2p

ROWS = 10_000_000
FEATURES = 100
SHALLOW = ["--atoms", 128, "--sparsity", 3]
METHODS = ("auto", "autoencoder", "altmin-forward", "ksvd", "mod", "online")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*arguments: object) -> tuple[float, float]:
    """The program's CPU seconds, and the peak of its anonymous memory in MB, which leaves out mapped files."""
    peak = 0
    start = cpu_seconds()
    words = [str(word) for word in (PROGRAM, *arguments)]
    settings = {**os.environ, "OMP_WAIT_POLICY": "passive"}  # Or idle threads would count.
    with subprocess.Popen(words, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = max(peak, int(found[1]))
            time.sleep(0.005)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, words)
    return cpu_seconds() - start, peak * 1024 / 1e6


def make_array(folder: Path, rows: int) -> Path:
    settings = {"features": FEATURES, "atoms": 128, "sparsity": 3, "samples": rows}
    flags = [word for key, value in settings.items() for word in ("--set", f"data.generator.{key}={value}")]
    ds2p("generate", *flags, "--out", folder / str(rows))
    return folder / str(rows) / "data.npy"


def arrays(folder: Path) -> None:
    files = [make_array(folder, rows) for rows in (ROWS // 10, ROWS)]
    columns = ["Job", "CPU s, 0.4 GB", "CPU s, 4 GB", "Ratio", "MB, 0.4 GB", "MB, 4 GB"]
    table = Table(f"One pass over rows of {FEATURES} float32 values", columns)

    def report(job: str, commands: list[list[object]]) -> None:
        (short, little), (long, much) = (measure(*command) for command in commands)
        table.row(job, f"{short:.1f}", f"{long:.1f}", f"{long / short:.1f}", f"{little:.0f}", f"{much:.0f}")

    for method in METHODS:
        flags = [*SHALLOW, "--method", method, "--epochs", 1, "--set", "limits.convergence=false", "--overwrite"]
        if method != "auto":
            flags += ["--set", "search=false"]
        if method == "autoencoder":
            flags += ["--unroll", 3, "--batch-size", 4096]
        report(method, [["train", "--data", file, *flags, "--out", folder / "run"] for file in files])
    report(
        "encode",
        [["encode", folder / "run", file, "--sparsity", 3, "--out", file.with_suffix(".npz")] for file in files],
    )
    report("decode", [["decode", folder / "run", file.with_suffix(".npz"), "--out", file] for file in files])


def photograph(folder: Path) -> None:
    with Image.open(ROOT / "data" / "photographs" / "chelsea.png") as image:
        pixels = np.asarray(image.convert("RGB").resize((6000, 4000)))
    noisy = pixels + 20 * np.random.default_rng(0).standard_normal(pixels.shape, dtype=np.float32)
    Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)).save(folder / "noisy.tif")
    table = Table("Denoising a colour photograph of 6000 × 4000 pixels", ["Setting", "CPU s", "MB"])
    for name, flags in (("fast", ["--fast"]), ("default", [])):
        seconds, megabytes = measure("denoise", folder / "noisy.tif", *flags, "--out", folder / "clean.tif")
        table.row(name, f"{seconds:.0f}", f"{megabytes:.0f}")


def run() -> None:
    with TemporaryDirectory() as folder:
        arrays(Path(folder))
        photograph(Path(folder))
