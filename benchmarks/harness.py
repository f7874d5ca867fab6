"""What every benchmark needs: the built library and program, side-by-side timing, and rows for the table."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import torch
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build" / "bin" / "ds2p"
EXAMPLES = ROOT / "build" / "examples"
THREAD_COUNTS = (1, 2)

torch.ops.load_library(str(ROOT / "build" / "lib" / "libds2p.so"))
# The flag is per thread, and threads inherit it, so it is set before PyTorch starts any.
torch.set_flush_denormal(True)


class Figure(NamedTuple):
    """A row of the table. `lead` is the peer's time over that of ds2p, and `speed_up` one thread's over two's."""

    job: str
    own: str
    peer: str = ""
    lead: str = ""
    speed_up: str = ""


def times(*ratios: float) -> str:
    return ", ".join(f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}" for ratio in ratios)


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Holds ds2p, PyTorch and every BLAS and OpenMP runtime in the process to `count` threads."""
    torch.set_num_threads(count)
    with threadpool_limits(count):
        yield


def best_seconds(jobs: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each job's best time. The jobs take turns, so a slow spell of the machine hits them all."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


class Process(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: str


def run(*words: object, watch: Callable[[int], None] | None = None) -> Process:
    """Times a program from its start to its end. `watch` gets its process id, and returns once it has ended."""
    command = [str(word) for word in words]
    start = time.perf_counter()
    with TemporaryFile("w+") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        if watch:
            watch(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if status != 0:
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read()}")
        return Process(seconds, usage.ru_utime + usage.ru_stime, output.read())


def ds2p(*arguments: object) -> Process:
    return run(PROGRAM, *arguments)
