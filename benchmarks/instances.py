"""Synthetic instances and training runs, through the ds2p program."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from safetensors.torch import load_file

from benchmarks.harness import ROOT, ds2p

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


def generator(**settings: object) -> list[str]:
    """The flags for synthetic data."""
    return [word for key, value in settings.items() for word in ("--set", f"data.generator.{key}={value}")]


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
