"""Training on a million samples with one process and with two, each on one thread."""

import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import PROGRAM, ROOT, Table
from benchmarks.instances import PAPER, ds2p

MPIRUN = ROOT / ".env" / "bin" / "mpirun"
SHALLOW = ("--atoms", 800, "--sparsity", 3)
JOBS = {
    "mod": (*SHALLOW, "--steps", 4),
    "hebbian": (*SHALLOW, "--steps", 30, "--set", "start=samples", "--set", "limits.convergence=false"),
    "online, 100 batches of 16,384": (*SHALLOW, "--steps", 100, "--batch-size", 16384),
    "online, 200 batches of 4,096": (*SHALLOW, "--steps", 200, "--batch-size", 4096),
    "online, 300 batches of 512": (*SHALLOW, "--steps", 300, "--batch-size", 512),
    "altmin-forward": ("--sparsity", "3,3", "--steps", 4, "--init", "start.safetensors"),
    "autoencoder": ("--sparsity", "3,3", "--steps", 60, "--batch-size", 1024, "--init", "start.safetensors"),
}


def launch(ranks: int, method: str, folder: Path) -> tuple[float, float, int]:
    """The seconds of training, those of the whole command, and the largest peak resident memory of a rank in MB."""
    command = [PROGRAM, "train", "--data", "data.npy", "--method", method.split(",")[0], *JOBS[method]]
    command += ["--threads", 1, "--out", "run", "--overwrite"]
    launcher = [MPIRUN, "--allow-run-as-root", "--oversubscribe", "-n", ranks] if ranks > 1 else []
    start = time.perf_counter()
    with subprocess.Popen(
        [str(word) for word in (*launcher, *command)], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(process.communicate()[1].decode())
    whole = time.perf_counter() - start
    summary = json.loads((folder / "run" / "summary.json").read_text())
    return summary["training"]["seconds"], whole, usage.ru_maxrss // 1024


def run() -> None:
    columns = ["Method", "Seconds, 1 process", "Seconds, 2", "Speed-up", "With start-up and report", "Peak MB, 1 / 2"]
    table = Table("A million samples of the paper's instance (400 MB)", columns)
    with TemporaryDirectory() as name:
        ds2p("generate", PAPER, "--set", "data.generator.samples=1000000", "--out", name)
        for method in JOBS:
            one, two = (launch(ranks, method, Path(name)) for ranks in (1, 2))
            ratios = (f"{one[part] / two[part]:.2f}" for part in (0, 1))
            table.row(method, f"{one[0]:.1f}", f"{two[0]:.1f}", *ratios, f"{one[2]} / {two[2]}")
