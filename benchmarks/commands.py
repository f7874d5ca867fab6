"""Every command from start to exit, on a tiny input, a usual one and one ten times as large."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas

from benchmarks.harness import ROOT, Figure, best_seconds, ds2p, times
from benchmarks.instances import generator

SAMPLES = (1_000, 20_000, 200_000)
SHALLOW = ("--atoms", 256, "--sparsity", 4)
DEEP = ("--atoms", "256,96", "--sparsity", "4,3")
EPOCHS = ("--set", "limits.convergence=false", "--set", "search=false", "--epochs")


def growth(job: str, commands: Sequence[Sequence[object]]) -> Figure:
    """Seconds on two threads for each command, and the last one's gain over one thread."""
    jobs = {str(index): partial(ds2p, *command, "--threads", 2) for index, command in enumerate(commands)}
    *seconds, alone = best_seconds(jobs | {"alone": partial(ds2p, *commands[-1], "--threads", 1)}, rounds=3).values()
    return Figure(job, ", ".join(f"{part:.2f}" for part in seconds) + " s", speed_up=times(alone / seconds[-1]))


def noisy(**settings: object) -> list[str]:
    return generator(**{"features": 64, "atoms": "256,96", "sparsity": "4,3", "snr": 25, **settings})


def by_samples(folder: Path) -> Iterator[Figure]:
    places = [folder / str(count) for count in SAMPLES]

    def each(job: str, command: Callable[[Path], Sequence[object]]) -> Figure:
        return growth(job, [command(place) for place in places])

    def learn(job: str, *flags: object, command: str = "train") -> Figure:
        return each(job, lambda p: [command, "--data", p / "data.npy", *flags, "--out", p / command, "--overwrite"])

    yield each("`generate`", lambda p: ["generate", *noisy(samples=p.name), "--out", p, "--overwrite"])
    for method, epochs in (("ksvd", 10), ("mod", 10), ("online", 4), ("olshausen-field", 4), ("hebbian", 4)):
        yield learn(f"`train`: `{method}`, {epochs} epochs", "--method", method, *SHALLOW, *EPOCHS, epochs)
    for method, epochs in (("altmin-forward", 3), ("altmin-backward", 1)):
        yield learn(f"`train`: `{method}`, {epochs} a stage", "--method", method, *DEEP, *EPOCHS, epochs)
    yield learn("`train`: `autoencoder`, 1 epoch", "--method", "autoencoder", "--unroll", 20, *DEEP, *EPOCHS, 1)
    yield learn("`compare`: `ksvd,mod`, 5 epochs", "--method", "ksvd,mod", *SHALLOW, *EPOCHS, 5, command="compare")
    yield learn("`train`: `auto` to its end", *DEEP)
    for coder in (["omp"], ["lasso", "--lambda", 0.1], ["threshold"], ["unrolled", "--lambda", 0.1, "--unroll", 50]):
        yield each(
            f"`encode`: `{coder[0]}`",
            lambda p, flags=coder: ["encode", p / "train", p / "data.npy", "--coder", *flags, "--out", p / "own.npz"],  # type: ignore[misc]
        )
    yield each("`decode`", lambda p: ["decode", p / "train", p / "codes.npz", "--out", p / "decoded.npy"])
    yield each("`report`", lambda p: ["report", p / "compare", "--out", p / "report.html"])

    for place in places:
        np.savetxt(place / "data.csv", np.load(place / "data.npy"), fmt="%.7g", delimiter=",")
    flags = ("--coder", "threshold", "--out", folder / "codes.npz")
    figure = each("`encode`: `threshold`, from CSV", lambda p: ["encode", p / "train", p / "data.csv", *flags])
    peer = best_seconds({"read": lambda: pandas.read_csv(places[-1] / "data.csv", header=None)}, rounds=1)["read"]
    yield figure._replace(peer=f"pandas, only to read the largest: {peer:.2f} s")


def by_shape(folder: Path) -> Iterator[Figure]:
    """The default learner from the data alone, to its end, with one size varied."""
    out = ("--out", folder / "run", "--overwrite")

    def vary(job: str, *shapes: Mapping[str, object]) -> Figure:
        shallow = {"samples": 20_000, "atoms": 256, "sparsity": 4, "features": 128}
        return growth(f"`train` with {job}", [["train", *noisy(**{**shallow, **shape}), *out] for shape in shapes])

    yield vary("32, 128, 1,280 features", *({"features": count} for count in (32, 128, 1280)))
    yield vary("32, 256, 2,560 atoms", *({"atoms": count} for count in (32, 256, 2560)))
    yield vary("sparsity 1, 2, 20", *({"sparsity": count} for count in (1, 2, 20)))
    layers = (("512", "3"), ("512,192", "3,3"), ("512,192,80", "3,3,3"))
    yield vary("1, 2, 3 layers", *({"atoms": atoms, "sparsity": sparsity} for atoms, sparsity in layers))
    flags = ["train", *noisy(samples=SAMPLES[-1]), *out, "--dtype"]
    yield growth("`train` in float32, float64", [[*flags, "float32"], [*flags, "float64"]])


def studies(folder: Path) -> Iterator[Figure]:
    models = [folder / f"{atoms}.npy" for atoms in (40, 400, 4000)]
    for model in models:
        np.save(model, np.random.default_rng(0).normal(size=(int(model.stem), 256)))
    yield growth("`inspect`: 40, 400, 4,000 atoms", [["inspect", model, "--sparsity", 8] for model in models])
    plans = [["plan", "--features", 256, "--atoms", model.stem, "--sparsity", 8] for model in models]
    yield growth("`plan`: the same", plans)
    sweep = ["sweep", ROOT / "configs" / "one-layer.json", "--out", folder / "sweep", "--overwrite", "--seeds"]
    yield growth("`sweep`: 1, 3, 30 seeds", [[*sweep, seeds] for seeds in (1, 3, 30)])
    yield growth("`paper --quick`", [["paper", "--quick", "--out", folder / "paper", "--overwrite"]])


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as name:
        for group in (by_samples, by_shape, studies):
            yield from group(Path(name))
