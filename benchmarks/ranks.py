"""Training on a million samples with one process and with two, each on one thread."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import PROGRAM, ROOT, Figure, ds2p, run, times
from benchmarks.instances import PAPER

MPIRUN = ROOT / ".env" / "bin" / "mpirun"
SHALLOW = ("--atoms", 800, "--sparsity", 3)
JOBS = {
    "mod": (*SHALLOW, "--steps", 4),
    "hebbian": (*SHALLOW, "--steps", 30, "--set", "start=samples", "--set", "limits.convergence=false"),
    "online, 100 batches of 16,384": (*SHALLOW, "--steps", 100, "--batch-size", 16384),
    "online, 300 batches of 512": (*SHALLOW, "--steps", 300, "--batch-size", 512),
    "altmin-forward": ("--sparsity", "3,3", "--steps", 2),
    "autoencoder": ("--sparsity", "3,3", "--steps", 30, "--batch-size", 1024),
}


def launch(ranks: int, job: str, folder: Path) -> tuple[float, float]:
    """The seconds of training, and those of the whole command."""
    command = [PROGRAM, "train", "--data", folder / "data.npy", "--method", job.split(",")[0], *JOBS[job]]
    if "--atoms" not in command:
        command += ["--init", folder / "start.safetensors"]
    launcher = [MPIRUN, "--allow-run-as-root", "--oversubscribe", "-n", ranks] if ranks > 1 else []
    whole = run(*launcher, *command, "--threads", 1, "--out", folder / "run", "--overwrite").seconds
    return json.loads((folder / "run" / "summary.json").read_text())["training"]["seconds"], whole


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as name:
        ds2p("generate", PAPER, "--set", "data.generator.samples=1000000", "--out", name)
        for job in JOBS:
            one, two = (launch(ranks, job, Path(name)) for ranks in (1, 2))
            own = f"{one[0]:.1f}, {two[0]:.1f} s of training; {one[1]:.1f}, {two[1]:.1f} s in all"
            yield Figure(f"One rank and two: {job}", own, speed_up=times(one[0] / two[0]))
