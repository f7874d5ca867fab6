"""The fused unroll beside the same network in PyTorch, eager and compiled, on the paper's instance."""

import json
import math
import multiprocessing
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.harness import THREAD_COUNTS, Figure, best_seconds, limit_threads, times
from benchmarks.instances import PAPER, generate

ITERATIONS = 1000
BATCH = 40
LAMBDA = 0.01
# With momentum near 1, two layers never settle, and no two implementations' gradients agree.
MOMENTUM = 0.93
# Compiling the whole unroll takes too long, so torch.compile gets this many iterations at a time.
COMPILED_ITERATIONS = 10


class Network(NamedTuple):
    inner: Tensor
    outer: Tensor
    steps: tuple[float, float]
    weight: float = LAMBDA
    iterations: int = ITERATIONS


Encoder = Callable[[Tensor, Network], Tensor]


def network_of(dictionaries: Sequence[Tensor], *, sparse: bool) -> Network:
    inner, outer = (layer.clone() for layer in dictionaries)
    if sparse:
        kept = inner.abs().topk(3).indices
        inner = torch.nn.functional.normalize(torch.zeros_like(inner).scatter(1, kept, inner.gather(1, kept)))
    elif not inner.all():
        inner += 1e-6  # Too small to change the codes, and enough to make the layer dense.
    first, second = (1 / float(torch.linalg.matrix_norm(layer, 2)) ** 2 for layer in (inner, outer))
    return Network(inner.requires_grad_(), outer.requires_grad_(), (first, second))


def fista_momenta(count: int) -> Tensor:
    times = [1.0]
    for _ in range(count):
        times.append((1 + math.sqrt(1 + 4 * times[-1] ** 2)) / 2)
    return ((torch.tensor(times[:-1]) - 1) / torch.tensor(times[1:])).clamp_max(MOMENTUM)


def iterate(state: tuple[Tensor, Tensor], signals: Tensor, net: Network, momenta: Tensor) -> tuple[Tensor, Tensor]:
    codes, point = state
    first, second = net.steps
    for k in range(len(momenta)):
        hidden = point @ net.inner
        residual = torch.addmm(signals, hidden, net.outer, alpha=-1)
        upper = torch.addmm(hidden, residual, net.outer.T, alpha=second)
        upper = torch.nn.functional.softshrink(upper, net.weight / 10 * second)
        moved = torch.addmm(point, upper - hidden, net.inner.T, alpha=first)
        previous, codes = codes, torch.nn.functional.softshrink(moved, net.weight * first * second)
        point = torch.lerp(codes, previous, -momenta[k])
    return codes, point


compiled_iterate = torch.compile(iterate, dynamic=False)


def pytorch(signals: Tensor, net: Network, *, compiled: bool) -> Tensor:
    zeros = signals.new_zeros(len(signals), len(net.inner))
    state = (zeros, zeros.clone())
    for momenta in fista_momenta(net.iterations).split(COMPILED_ITERATIONS):
        state = (compiled_iterate if compiled else iterate)(state, signals, net, momenta.clone())
    return state[0]


def native(signals: Tensor, net: Network, *, backend: str) -> Tensor:
    options = {
        "iterations": net.iterations,
        "lambda": net.weight,
        "step_sizes": net.steps,
        "momentum": MOMENTUM,
        "backend": backend,
    }
    return torch.ops.ds2p.unroll(signals, [net.inner, net.outer], json.dumps(options))[0]


ENCODERS: dict[str, Encoder] = {
    "fused": partial(native, backend="fused"),
    "eager": partial(pytorch, compiled=False),
    "compiled": partial(pytorch, compiled=True),
}


def training_step(encoder: Encoder, signals: Tensor, net: Network) -> Tensor:
    loss = (signals - encoder(signals, net) @ net.inner @ net.outer).square().sum() / 2
    return torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, [net.inner, net.outer])])


def inference(encoder: Encoder, signals: Tensor, net: Network) -> Tensor:
    with torch.no_grad():
        return encoder(signals, net)


Job = Callable[[Encoder, Tensor, Network], Tensor]


def race(title: str, job: Job, signals: Tensor, nets: Sequence[Network], rounds: int) -> Figure:
    """The fused op on each network, and the peers on the first: their time does not depend on the weights' values."""
    torch.compiler.reset()  # Compiled code keeps the thread count and the shapes that it was made for.
    job(ENCODERS["compiled"], signals, nets[0]._replace(iterations=2 * COMPILED_ITERATIONS))
    entries = {"eager": ("eager", nets[0]), "compiled": ("compiled", nets[0])}
    entries |= {f"fused {index}": ("fused", net) for index, net in enumerate(nets)}
    results: dict[str, Tensor] = {}

    def keep(name: str) -> None:
        encoder, net = entries[name]
        results[name] = job(ENCODERS[encoder], signals, net)

    eager, compiled, *fused = best_seconds({name: partial(keep, name) for name in entries}, rounds).values()
    gap = float((results["fused 0"] - results["eager"]).norm() / results["eager"].norm())
    return Figure(
        title,
        f"{', '.join(f'{1000 * seconds:.0f}' for seconds in fused)} ms, within {gap:.0e} of eager",
        f"Eager: {1000 * eager:.0f} ms; compiled: {1000 * compiled:.0f} ms",
        times(*(min(eager, compiled) / seconds for seconds in fused)),
    )


def resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def step_megabytes(name: str, *, sparse: bool) -> float:
    """How far one training step raises the peak resident memory. It needs a process of its own."""
    instance = generate(PAPER)
    net = network_of(instance.start, sparse=sparse)
    training_step(ENCODERS[name], instance.signals[:BATCH], net._replace(iterations=1))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_megabytes("VmRSS")
    training_step(ENCODERS[name], instance.signals[:BATCH], net)
    return resident_megabytes("VmHWM") - before


def memory() -> Figure:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        cases = (("fused", True), ("fused", False), ("eager", True))
        sparse, dense, eager = (pool.apply(step_megabytes, (name,), {"sparse": kind}) for name, kind in cases)
    return Figure("Memory of a step from 6 dB", f"{sparse:.0f}, {dense:.0f} MB", f"Eager: {eager:.0f} MB")


def dense_codes(signals: Tensor, net: Network) -> Iterator[Figure]:
    """With λ = 0 nothing can be skipped, so the fused op is a chain of small matrix products."""
    for iterations, batch in ((200, 48), (10, 512)):
        dense = net._replace(weight=0, iterations=iterations)
        jobs = {
            name: partial(training_step, partial(native, backend=name), signals[:batch], dense)
            for name in ("fused", "reference")
        }
        with limit_threads(2):
            fused, reference = best_seconds(jobs).values()
        job = f"A step with dense codes: {iterations} iterations, batch {batch}"
        yield Figure(job, f"{1000 * fused:.0f} ms", f"ATen: {1000 * reference:.0f} ms", times(reference / fused))


def figures() -> Iterator[Figure]:
    instance = generate(PAPER)
    start, truth = (
        [network_of(layers, sparse=sparse) for sparse in (True, False)] for layers in (instance.start, instance.truth)
    )
    for threads in THREAD_COUNTS:
        for place, nets in (("from 6 dB", start), ("at the truth", truth)):
            with limit_threads(threads):
                title = f"A training step {place}, {'one thread' if threads == 1 else 'two threads'}"
                yield race(title, training_step, instance.signals[:BATCH], nets, rounds=3)
    for batch in (1, 100, 3000):
        with limit_threads(2):
            yield race(
                f"Inference at the truth, batch {batch:,}",
                inference,
                instance.signals[:batch],
                truth,
                rounds=3 if batch < 1000 else 1,
            )
    yield memory()
    yield from dense_codes(instance.signals, start[1])
