"""Synthetic instances and training runs, through the ds2p program."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from safetensors.torch import load_file

from benchmarks.harness import PROGRAM, ROOT

PAPER = ROOT / "configs" / "paper.json"


class Instance(NamedTuple):
    signals: torch.Tensor
    codes: torch.Tensor
    truth: list[torch.Tensor]
    start: list[torch.Tensor]


class Run(NamedTuple):
    summary: dict[str, Any]
    trace: list[dict[str, Any]]
    dictionaries: list[torch.Tensor]

    @property
    def errors(self) -> list[float]:
        """The worst atom's error in each layer."""
        return [layer["worst"] for layer in self.summary["layers"]]

    @property
    def seconds(self) -> float:
        return float(self.summary["training"]["seconds"])


def ds2p(*arguments: object) -> None:
    subprocess.run([str(word) for word in (PROGRAM, *arguments)], check=True, capture_output=True)


def read_dictionaries(path: Path) -> list[torch.Tensor]:
    tensors = load_file(path)
    return [tensors[name].clone() for name in sorted(tensors) if name.startswith("dictionary.")]


def generate(config: Path, flags: Sequence[object] = ()) -> Instance:
    with TemporaryDirectory() as name:
        folder = Path(name)
        ds2p("generate", config, *flags, "--out", folder)
        return Instance(
            torch.from_numpy(np.load(folder / "data.npy")),
            torch.from_numpy(scipy.sparse.load_npz(folder / "codes.npz").toarray()),
            read_dictionaries(folder / "truth.safetensors"),
            read_dictionaries(folder / "start.safetensors"),
        )


def train(*arguments: object) -> Run:
    with TemporaryDirectory() as name:
        folder = Path(name)
        ds2p("train", *arguments, "--out", folder)
        return Run(
            json.loads((folder / "summary.json").read_text()),
            [json.loads(line) for line in (folder / "trace.jsonl").read_text().splitlines()],
            read_dictionaries(folder / "model.safetensors"),
        )
