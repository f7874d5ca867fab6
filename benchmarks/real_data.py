"""The real data that defaults are judged on."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from sklearn.datasets import load_digits

from benchmarks import activations
from benchmarks.harness import ds2p
from benchmarks.instances import train
from benchmarks.patches import photograph_patches
from examples.activations import save_activations

FOLDER_VARIABLE = "DS2P_PANEL_DATA"
SAMSON = "samson_1.mat"
# Each file's name, what it holds, the atoms to learn, and the flags that it is read with.
FILES = (
    ("milk-powder.csv", "Milk spectra", 32, ()),
    (SAMSON, "Samson", 12, (":V", "--transpose")),
    ("filtered_feature_bc_matrix.h5", "Gene counts", 64, ()),
    ("lee_fasttext.vec", "Word vectors", 64, ()),
)


class DataSet(NamedTuple):
    name: str
    rows: torch.Tensor
    atoms: int
    peer_seconds: float = 4


def read(name: str) -> torch.Tensor | None:
    """The rows that ds2p takes from one of FILES, by encoding them over the identity. None if it is not there."""
    path = Path(os.environ.get(FOLDER_VARIABLE, "")) / name
    if not path.is_file():
        return None
    array, *flags = next(words for file, _, _, words in FILES if file == name) or ("",)
    (atoms,) = train("--data", f"{path}{array}", *flags, "--atoms", 1, "--sparsity", 1, "--steps", 0).dictionaries
    with TemporaryDirectory() as folder:
        identity, rows = Path(folder) / "identity.npy", Path(folder) / "rows.npy"
        np.save(identity, np.eye(atoms.shape[1], dtype=np.float32))
        ds2p("encode", identity, f"{path}{array}", *flags, "--coder", "threshold", "--lambda", 1e-30, "--out", rows)
        return torch.from_numpy(np.load(rows))


def data_sets() -> Iterator[DataSet]:
    yield DataSet("Digits", torch.from_numpy(load_digits().data).float(), 64)
    for file, name, atoms, _ in FILES:
        if (rows := read(file)) is not None:
            yield DataSet(name, rows, atoms)
    yield DataSet("Patches", torch.from_numpy(photograph_patches(50_000, seed=0)).float(), 256, 8)
    if not activations.DATA.exists():
        save_activations(activations.python_manual(), activations.DATA)
    yield DataSet("Activations", load_file(activations.DATA)["train"][:50_000].float(), 2048, 30)
