"""What every benchmark needs: the built library, side-by-side timing and Markdown tables."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build" / "bin" / "ds2p"
THREAD_COUNTS = (1, 2)

torch.ops.load_library(str(ROOT / "build" / "lib" / "libds2p.so"))
# The flag is per thread, and threads inherit it, so it is set before PyTorch starts any.
torch.set_flush_denormal(True)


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


class Table:
    """A Markdown table that prints each row as it is measured."""

    def __init__(self, title: str, columns: Sequence[str]) -> None:
        print(f"\n### {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    @staticmethod
    def row(*cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
