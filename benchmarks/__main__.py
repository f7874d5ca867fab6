"""Runs the benchmarks named on the command line, or all of them."""

import argparse
import importlib

BENCHMARKS = ("unroll", "recovery", "cold_start", "coding", "learning", "denoising", "inpainting", "streaming", "ranks")

parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=" | ".join(BENCHMARKS))
for name in parser.parse_args().names or BENCHMARKS:
    if name not in BENCHMARKS:
        parser.error(f"no benchmark is called {name}")
    importlib.import_module(f"benchmarks.{name}").run()
