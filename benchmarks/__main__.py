"""Runs the groups of benchmarks named on the command line, or all, and rewrites their rows in the manual's table."""

import argparse
import importlib
from pathlib import Path

GROUPS = (
    "panel",
    "nmf",
    "features",
    "cold_start",
    "untidy",
    "recovery",
    "activations",
    "depth",
    "coding",
    "learning",
    "unroll",
    "denoising",
    "inpainting",
    "commands",
    "library",
    "streaming",
    "ranks",
)
PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"
HEADER = "| Group | Job | ds2p | Peer | Lead | Speed-up |\n|---|---|---|---|---|---|\n"


def replace_rows(group: str, rows: list[str]) -> None:
    """The table ends the page. The other groups keep their rows."""
    text, _, table = PAGE.read_text().partition(HEADER)
    kept = {name: [row for row in table.splitlines() if row.startswith(f"| {name} |")] for name in GROUPS}
    draft = PAGE.with_suffix(".draft")
    draft.write_text(text + HEADER + "".join(f"{row}\n" for own in (kept | {group: rows}).values() for row in own))
    draft.replace(PAGE)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=" | ".join(GROUPS))
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"no group is called {', '.join(unknown)}")
    print(HEADER, end="")
    for group in groups:
        rows = []
        for figure in importlib.import_module(f"benchmarks.{group}").figures():
            rows.append(f"| {' | '.join((group, *figure))} |")
            print(rows[-1], flush=True)
        replace_rows(group, rows)


if __name__ == "__main__":
    main()
