"""Recovery from the data alone, with one thing at a time as real data has it."""

from collections.abc import Iterator

from benchmarks.cold_start import described
from benchmarks.harness import Figure
from benchmarks.instances import generator
from benchmarks.recovery import runs

CASES: dict[str, dict[str, object]] = {
    "Codes of varying length": {"varying_length": "true"},
    "Zipf's law of use": {"zipf": 1, "samples": 60_000},
    "Inner atoms of 2 to 5 uneven entries": {"sparsity": "3,5", "least_inner_sparsity": 2, "inner_weights": "uniform"},
    "5% junk rows": {"junk": 0.05},
    "Norms over three powers of ten": {"norm_decades": 3},
    "Positive codes on an offset": {"offset": 5, "nonnegative": "codes"},
    "Four layers": {"atoms": "2000,800,320,128", "sparsity": "2,3,3,3", "samples": 40_000},
}


def figures() -> Iterator[Figure]:
    for name, settings in CASES.items():
        flags = ["--nonnegative"] if "nonnegative" in settings else []
        results = runs(*generator(**{"samples": 20_000} | settings), *flags, "--seconds", 20, seeds=range(10))
        yield Figure(name, described(results))
