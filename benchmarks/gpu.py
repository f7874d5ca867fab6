"""ds2p on a GPU, beside PyTorch on the same card. It needs a build with CUDA, and prints the table of docs/gpu.md."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor

from benchmarks.harness import Figure, best_seconds, times
from benchmarks.instances import PAPER, generate, train
from benchmarks.topk_autoencoder import Recipe, TopKAutoencoder, explained
from benchmarks.unroll import BATCH, ENCODERS, Network, network_of, training_step

ATOMS = 16384
SPARSITY = 32
PEERS = (Recipe(epochs=2, batch=4096, rate=4e-3), Recipe(epochs=6, batch=4096, rate=4e-3))
# ds2p's limit on training, as a share of the peer's time.
TRAINING_SHARE = 0.3

Result = TypeVar("Result")


def finished(job: Callable[[], Result]) -> Result:
    result = job()
    torch.cuda.synchronize()
    return result


def as_graph(job: Callable[[], object]) -> Callable[[], None]:
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        finished(job)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        job()
    return partial(torch.cuda.CUDAGraph.replay, graph)


def race_steps(title: str, signals: Tensor, make_network: Callable[[], Network]) -> Figure:
    # A parameter's gradient stays on the stream where it was first taken, so each job has a network of its own.
    fused, eager, recorded = (
        partial(training_step, ENCODERS[name], signals, make_network()) for name in ("fused", "eager", "eager")
    )
    jobs: dict[str, Callable[[], object]] = {"fused": fused, "eager": eager, "graph": as_graph(recorded)}
    own, *peers = best_seconds({name: partial(finished, job) for name, job in jobs.items()}).values()
    gap = float((fused() - eager()).norm() / eager().norm())
    return Figure(
        title,
        f"{1000 * own:.1f} ms, within {gap:.0e} of eager",
        f"Eager: {1000 * peers[0]:.0f} ms; as a CUDA graph: {1000 * peers[1]:.0f} ms",
        times(*(seconds / own for seconds in peers)),
    )


def steps() -> Iterator[Figure]:
    instance = generate(PAPER)
    for place, layers in (("from 6 dB", instance.start), ("at the truth", instance.truth)):
        for kind in ("sparse", "dense"):
            make_network = partial(network_of, [layer.cuda() for layer in layers], sparse=kind == "sparse")
            yield race_steps(f"A step {place}, {kind} inner layer", instance.signals[:BATCH].cuda(), make_network)


def recovery() -> Iterator[Figure]:
    for method in ("autoencoder", "auto"):
        run = train(PAPER, "--method", method, "--device", "cuda")
        errors = ", ".join(f"{error:.0e}" for error in run.errors)
        yield Figure(f"The paper's instance by `{method}`: each layer's worst atom", f"{errors} in {run.seconds:.1f} s")


def recoded(atoms: Tensor, signals: Tensor) -> Tensor:
    offsets, indices, values = torch.ops.ds2p.omp(atoms, signals, SPARSITY)
    return torch.nn.functional.embedding_bag(indices, atoms, offsets[:-1], mode="sum", per_sample_weights=values)


def activations(path: Path) -> Iterator[Figure]:
    data = load_file(path)
    held_out = data["held_out"].cuda()
    finished(partial(TopKAutoencoder, held_out, ATOMS, SPARSITY, PEERS[0]))  # Loads its kernels.
    for recipe in PEERS:
        start = time.perf_counter()
        peer = TopKAutoencoder(data["train"].cuda(), ATOMS, SPARSITY, recipe)
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start

        shape = ("--atoms", ATOMS, "--sparsity", SPARSITY, "--seconds", TRAINING_SHARE * seconds)
        start = time.perf_counter()
        run = train("--data", f"{path}:train", "--centre", *shape, "--device", "cuda")
        whole = time.perf_counter() - start
        atoms, centred = run.dictionaries[0].cuda(), held_out - peer.mean
        with torch.no_grad():
            yield Figure(
                f"{ATOMS:,} atoms at {SPARSITY} from {len(data['train']):,} tokens: held-out explained variance",
                f"{explained(recoded(atoms, centred), centred)} in {run.seconds:.1f} s; whole command {whole:.1f} s",
                f"TopK, {recipe.epochs} epochs: {explained(peer.reconstruct(held_out), held_out)} in {seconds:.1f} s",
                times(seconds / run.seconds, seconds / whole),
            )
    with torch.no_grad():
        jobs = {"omp": partial(torch.ops.ds2p.omp, atoms, centred, SPARSITY), "topk": partial(peer.encode, held_out)}
        omp, topk = best_seconds({name: partial(finished, job) for name, job in jobs.items()}).values()
    count = len(held_out)
    yield Figure(
        "Encoding, tokens a second", f"OMP: {count / omp:,.0f}", f"TopK: {count / topk:,.0f}", times(topk / omp)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.gpu", description=__doc__)
    parser.add_argument("activations", nargs="?", type=Path, help="a file such as examples/activations.py writes")
    path = parser.parse_args().activations
    print(torch.cuda.get_device_name(), "\n\n| Job | ds2p | Peer | Lead |\n|---|---|---|---|")
    for group in (steps(), recovery(), activations(path) if path else ()):
        for figure in group:
            print(f"| {' | '.join(figure[:-1])} |", flush=True)


if __name__ == "__main__":
    main()
