"""The library's entry points, which library.cpp times."""

import json
from collections.abc import Iterator

from benchmarks.harness import ROOT, Figure, run, times


def figures() -> Iterator[Figure]:
    for line in run(ROOT / "build" / "bin" / "ds2p_benchmark").output.splitlines():
        job, seconds, alone = json.loads(line)
        yield Figure(
            job, ", ".join(f"{1000 * part:,.1f}" for part in seconds) + " ms", speed_up=times(alone / seconds[-1])
        )
