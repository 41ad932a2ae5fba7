"""Prints the tables of the search's section in docs/performance.md, and draws its chart.

LANDSCAPES is a folder with landscapes called KERNEL-DEVICE.csv, other tuners' scores on them in baselines.csv
(landscape, strategy, budget, fraction_of_optimum), and constrained spaces in spaces.json.
"""

import argparse
import csv
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from search_tuning import ROOT, WORK

BUDGETS = (50, 100, 200)
STRATEGIES = ("auto", "model", "genetic", "droplet", "random")
PEERS = {
    "kt_simulated_annealing": "Kernel Tuner, simulated annealing",
    "kt_genetic_algorithm": "Kernel Tuner, genetic",
    "kt_bayes_opt": "Kernel Tuner, Bayesian",
    "optuna_tpe": "Optuna, TPE",
}
PRODUCT = (
    "tile-rows=2,3,4,5,6 tile-columns=1,2,3,4 unroll=1,4 pack-rows=false,true pack-columns=false,true "
    "block-depth=64,0 block-columns=64,192,0"
)
# Slices through our own loop kernels' spaces: the kernel, its case, and the knobs that vary.
OWN = {
    "matmul-wide": f"matmul m=65,n=509,k=383 {PRODUCT}",
    "matmul-deep": f"matmul m=160,n=96,k=512 {PRODUCT}",
    "pairwise_l2": "pairwise_l2 m=256,n=256,dim=128 tile-rows=1,2,3,4,6 tile-columns=1,2,3,4 unroll=1,2,4,8 "
    "pack-rows=false,true block-columns=32,256 block-rows=0,64 inner-tile=columns,rows",
    "transpose": "transpose rows=200,cols=256 tile-rows=1,2,4 tile-columns=1,2,3,4,8 block-rows=16,32,64,128,256 "
    "block-columns=16,32,64,128,256 store=plain,aligned prefetch=0,256",
}
OWN_NOISE = "--batch 12 --noise 4"

Curve = dict[int, float]


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n| --- |{' --: |' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def output(package: str, *arguments: object, profile: str = "release") -> str:
    command = ["cargo", "run", "-q", "--profile", profile, "-p", package, "--", *map(str, arguments)]
    return subprocess.check_output(command, cwd=ROOT, text=True)


def objects(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]


def replay(files: Iterable[Path], flags: str, related: Iterable[Path] = ()) -> Curve:
    sources = [f"--from={file}" for file in related]
    return dict(objects(output("cargo-tune", "replay", "--json", "-q", *files, *sources, *flags.split()))[-1]["curve"])


def cells(curve: Curve, budgets: Iterable[int] = BUDGETS) -> list[str]:
    return [f"{curve[budget]:.3f}" for budget in budgets]


def public(folder: Path) -> list[Path]:
    return sorted(folder.glob("*-*.csv"))


def own() -> list[Path]:
    """Record our own landscapes, unless they are there. That takes four minutes and a quiet machine."""
    WORK.mkdir(parents=True, exist_ok=True)
    for name, arguments in OWN.items():
        if not (WORK / f"{name}.csv").exists():
            (WORK / f"{name}.csv").write_text(output("bench-search", "record", *arguments.split()))
    return [WORK / f"{name}.csv" for name in OWN]


def peers(folder: Path) -> dict[str, Curve]:
    scores = defaultdict(list)
    with (folder / "baselines.csv").open() as file:
        for row in csv.DictReader(file):
            scores[row["strategy"], int(row["budget"])].append(float(row["fraction_of_optimum"]))
    return {label: {budget: fmean(scores[name, budget]) for budget in BUDGETS} for name, label in PEERS.items()}


def chart(ours: dict[str, Curve], theirs: dict[str, Curve]) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart"})
    figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
    for label, curve in ours.items():
        axes.plot(list(curve), list(curve.values()), label=label, linewidth=2.5 if label == "auto" else 1.2)
    for label, curve in theirs.items():
        axes.plot(list(curve), list(curve.values()), "o:", label=label, linewidth=1, markersize=4)
    axes.set(xlabel="Trials", ylabel="Optimum ÷ best found", xlim=(10, 205), ylim=(0.7, 1.005))
    axes.legend(frameon=False, ncols=2, loc="lower right")
    figure.savefig(ROOT / "docs/search.svg", metadata={"Date": None, "Creator": None})


def curves(folder: Path) -> None:
    ours = {name: replay(public(folder), f"--trials 200 --strategy {name}") for name in STRATEGIES}
    theirs = peers(folder)
    rows = ([name, *cells(curve)] for name, curve in (ours | theirs).items())
    table("Public landscapes", ["Trials", *map(str, BUDGETS)], rows)
    chart({name: curve for name, curve in ours.items() if name != "model"}, theirs)


def variations(folder: Path) -> None:
    flags = ["--seed 5000 --seeds 40", "--batch 12", "--noise 4"]
    rows = ([it, *cells(replay(public(folder), f"--trials 200 {it}"))] for it in flags)
    table("auto, varied", ["Trials", *map(str, BUDGETS)], rows)


def loops(_folder: Path) -> None:
    def row(strategy: str) -> list[str]:
        flags = f"--strategy {strategy}"
        return [
            strategy,
            *(it for noise in ("", OWN_NOISE) for it in cells(replay(own(), f"{flags} {noise}"), (25, 50, 100))),
        ]

    table(
        "Our own landscapes",
        ["Trials", "25", "50", "100", "25, noisy", "50, noisy", "100, noisy"],
        map(row, STRATEGIES),
    )


def reuse(folder: Path) -> None:
    def row(label: str, files: list[Path], most: int) -> list[str]:
        def related(file: Path) -> list[Path]:
            at = files.index(file)
            others = files[at + 1 :] + files[:at]
            return [it for it in others if it.name.split("-")[0] == file.name.split("-")[0]][:most]

        cold, warm = replay(files, "--trials 150"), [replay([it], "--trials 50", related(it)) for it in files]
        mean = {trials: fmean(curve[trials] for curve in warm) for trials in (25, 33, 50)}
        return [label, *(f"{mean[short]:.3f} against {cold[long]:.3f}" for short, long in zip(mean, (75, 100, 150)))]

    kinds = [
        ("One other device", public(folder), 1),
        ("Up to three", public(folder), 3),
        ("Another case", own()[:2], 1),
    ]
    table("Reuse", ["From", "25 against 75", "33 against 100", "50 against 150"], (row(*kind) for kind in kinds))


def counting(folder: Path) -> None:
    spaces = json.loads((folder / "spaces.json").read_text())["spaces"]
    rows = []
    for space, ours in zip(spaces, objects(output("bench-search", "count", folder / "spaces.json"))):
        assert ours["exact"] and ours["count"] == space["valid"], ours
        theirs = space["kernel_tuner_cpu_seconds"]
        times = [f"{1e3 * ours['seconds']:.2f} ms", f"{1e3 * theirs:.0f} ms", f"{theirs / ours['seconds']:.0f}×"]
        rows.append([space["name"], f"{space['cartesian']:,}", f"{space['valid']:,}", *times])
    table("Counting", ["Space", "Combinations", "Valid", "Counted in", "Kernel Tuner", "Ratio"], rows)


def overhead(_folder: Path) -> None:
    def cell(trials: int, batch: int) -> str:
        printed = output(
            "bench-search", "overhead", "matmul", "m=257,n=509,k=383", "auto", trials, batch, profile="dev"
        )
        return f"{1e3 * objects(printed)[0]['seconds_per_trial']:.1f} ms"

    rows = ([str(batch), cell(100, batch), cell(5000, batch)] for batch in (12, 32))
    table("The search's own time for each trial", ["Batch", "100 trials", "5,000 trials"], rows)


def main() -> None:
    sections = {section.__name__: section for section in (curves, variations, loops, reuse, counting, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("landscapes", type=Path)
    parser.add_argument("--only", action="append", choices=list(sections), help="default: all")
    arguments = parser.parse_args()
    for name in arguments.only or sections:
        sections[name](arguments.landscapes.resolve())


if __name__ == "__main__":
    main()
