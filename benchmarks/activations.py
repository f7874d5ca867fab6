"""GPT-2's residual stream: 4,096 atoms at sparsity 32, beside a TopK sparse autoencoder."""

import ast
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory

import numpy as np
import torch
from safetensors.torch import load_file

from benchmarks.harness import EXAMPLES, ROOT, Figure, best_seconds, ds2p, limit_threads, run, times
from benchmarks.topk_autoencoder import TopKAutoencoder
from examples.activations import save_activations

DATA = ROOT / "runs" / "activations.safetensors"
ATOMS = 4096
SPARSITY = 32
PEER_EPOCHS = 6
# ds2p's limit on training, as a share of the peer's time. Its loading, scoring and report come on top.
TRAINING_SHARE = 0.3


def python_manual() -> str:
    """Two megabytes of English that every Python has: its reference and its docstrings, each paragraph once."""
    texts = list(topics.values())
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted([*library.glob("*.py"), *library.glob("*/*.py")]):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                texts.append(ast.get_docstring(node) or "")
    return "\n".join(dict.fromkeys(" ".join(paragraph.split()) for text in texts for paragraph in text.split("\n\n")))


def explained(rebuilt: torch.Tensor, signals: torch.Tensor) -> str:
    return f"{1 - float((rebuilt - signals).square().sum() / (signals - signals.mean(0)).square().sum()):.1%}"


def learn(atoms: str, sparsity: str, seconds: float, folder: Path) -> tuple[float, torch.Tensor]:
    """The CPU seconds of the whole command, and what its model makes of the held-out tokens."""
    shape = ("--atoms", atoms, "--sparsity", sparsity, "--seconds", seconds, "--threads", 2)
    process = ds2p("train", "--data", f"{DATA}:train", "--centre", *shape, "--out", folder, "--overwrite")
    ds2p("encode", folder, f"{DATA}:held_out", "--out", folder / "codes.npz")
    ds2p("decode", folder, folder / "codes.npz", "--out", folder / "rebuilt.npy")
    return process.cpu_seconds, torch.from_numpy(np.load(folder / "rebuilt.npy"))


def figures() -> Iterator[Figure]:
    if not DATA.exists():
        save_activations(python_manual(), DATA)
    data = load_file(DATA)
    held_out = data["held_out"]
    with limit_threads(2):
        start, cpu_start = time.perf_counter(), time.process_time()
        peer = TopKAutoencoder(data["train"], ATOMS, SPARSITY, PEER_EPOCHS)
        seconds, peer_cpu = TRAINING_SHARE * (time.perf_counter() - start), time.process_time() - cpu_start
    with limit_threads(2), torch.no_grad():
        of_peer = explained(peer.reconstruct(held_out), held_out)
        centred, atoms = held_out - peer.mean - peer.scale * peer.decoder_bias, peer.decoder.detach()
        jobs = {"omp": lambda: torch.ops.ds2p.omp(atoms, centred, SPARSITY), "topk": lambda: peer.encode(held_out)}
        omp, topk = best_seconds(jobs, rounds=2).values()
        offsets, indices, values = torch.ops.ds2p.omp(atoms, centred, SPARSITY)
        recoded = torch.nn.functional.embedding_bag(
            indices.long(), atoms, offsets[:-1], mode="sum", per_sample_weights=values
        )

    with TemporaryDirectory() as folder:
        cpu, rebuilt = learn(f"{ATOMS}", f"{SPARSITY}", seconds, Path(folder))
        yield Figure(
            "4096 atoms at 32: held-out explained variance",
            f"{explained(rebuilt, held_out)} in {cpu:.0f} CPU s",
            f"TopK, {PEER_EPOCHS} epochs: {of_peer} in {peer_cpu:.0f} CPU s",
            times(peer_cpu / cpu),
        )
        cpu, rebuilt = learn(f"{ATOMS},1024", f"{SPARSITY},64", 1.5 * seconds, Path(folder))
        yield Figure(
            "4096,1024 atoms at 32,64: 1.0 million weights, not 3.1",
            f"{explained(rebuilt, held_out)} in {cpu:.0f} CPU s",
        )
    process = run(EXAMPLES / "activations", DATA, seconds, ATOMS, SPARSITY)
    yield Figure(
        "The first through the library",
        f"{process.output.split()[-1]} in {process.cpu_seconds:.0f} CPU s",
        "",
        times(peer_cpu / process.cpu_seconds),
    )
    yield Figure(
        "Encoding with the peer's atoms, tokens a second",
        f"OMP: {len(held_out) / omp:,.0f}, explaining {explained(recoded, centred)}",
        f"Its own encoder: {len(held_out) / topk:,.0f}",
        times(topk / omp),
    )
