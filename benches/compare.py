"""Prints the tables of docs/performance.md, and draws its chart."""

import argparse
import json
import os
import shutil
from collections.abc import Callable, Iterable
from statistics import geometric_mean

from arena import ROOT, WORK, Arena, Result, in_turns, tune_tvm, tuned, tuned_wider, tuning_efforts, untuned
from peers.workloads import OTHERS, TEN_TIMES, TWELVE, WIDER, named

LIBRARIES = ["OpenBLAS", "PyTorch", "ONNX Runtime", "gemm", "faer"]
COMPILERS = ["TVM", "Halide"]
SWEEP = [8, 11, 16, 23, 32, 47, 64, 97, 128, 191, 256, 383, 512, 769, 1024, 1531, 2048]
THREADED = [16, 48, 128, 192, 256, 512, 1024]
TUNINGS = 5
ROUNDS_FOR_LARGE = 6
# The operations in one pass of the `fma` limit, and the bytes that `read` reads.
FMA_FLOPS = 2 * (4 << 20)
LIMIT_BYTES = 16 << 20
MEMORY_BOUND = ("gemv", "stencil5", "transpose")

Results = dict[str, Result]


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] + ["--:"] * (len(header) - 1), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)


def speed(name: str, result: Result | None) -> str:
    if result is None:
        return "–"
    if name in MEMORY_BOUND:
        return f"{result.seconds * 1e3:.2f} ms"
    return f"{named(name).flops / result.seconds / 1e9:.1f}"


def lead(results: Results, rivals: Iterable[str], ours: str = "autotune") -> float | None:
    """Return how many times faster we are than the fastest of `rivals`."""
    times = [results[rival].seconds for rival in rivals if rival in results]
    return min(times) / results[ours].seconds if times else None


def ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}×"


def of_peak(name: str, results: Results) -> float:
    """A vector holds half as many `f64`s, and an operation that cannot fuse takes a whole slot."""
    workload = named(name)
    slots = workload.flops * (2 if workload.dtype == "float64" or workload.kernel == "max_times" else 1)
    return slots / results["autotune"].seconds / (FMA_FLOPS / results["fma"].seconds)


def column_means(rows: Iterable[list[float | None]]) -> list[float]:
    return [geometric_mean([value for value in column if value] or [1]) for column in zip(*rows)]


def limits_and_winners(runs: dict[str, Results]) -> None:
    rows = []
    for name, run in runs.items():
        if name == "matmul_1024":
            rows.append([name, f"FMA, {FMA_FLOPS / run['fma'].seconds / 1e9:.1f} GFLOP/s", f"{of_peak(name, run):.0%}"])
        elif name in MEMORY_BOUND:
            best = min(
                (limit for limit in ("read", "copy", "stream", "memcpy") if limit in run),
                key=lambda it: run[it].seconds,
            )
            rate = LIMIT_BYTES * (1 if best == "read" else 2) / run[best].seconds / 1e9
            rows.append([name, f"{best}, {rate:.1f} GB/s", f"{lead(run, [best]):.0%}"])
    table("Against the limit", ["Workload", "Limit", "Reached"], rows)
    table("Winners", ["Workload", "Schedule"], ([name, run["autotune"].note] for name, run in runs.items()))


def workloads() -> None:
    tune_tvm()
    ours = {"autotune": tuned("main", "workloads"), "untuned": untuned("workloads")}
    with Arena(ours, ["native", "torch", "onnx", "tvm", "halide"]) as arena:
        runs = {name: arena.compare(name) for name in TWELVE}
    peers = ["autotune", *LIBRARIES, *COMPILERS]
    table(
        "Speed",
        ["Workload", *peers],
        ([name, *(speed(name, run.get(peer)) for peer in peers)] for name, run in runs.items()),
    )

    leads = {
        name: [lead(run, LIBRARIES), lead(run, COMPILERS), lead(run, ["autotune"], "untuned")]
        for name, run in runs.items()
    }
    means = column_means(leads.values())
    efforts, tvm = (
        tuning_efforts("main"),
        {name: json.loads(run["TVM"].note)["tuning_seconds"] for name, run in runs.items()},
    )
    rows = [
        [name, *map(ratio, leads[name]), str(efforts[name][0]), f"{efforts[name][1]:.1f} s", f"{tvm[name]:.0f} s"]
        for name in runs
    ]
    totals = [
        str(sum(efforts[name][0] for name in runs)),
        f"{sum(efforts[name][1] for name in runs):.0f} s",
        f"{sum(tvm.values()):.0f} s",
    ]
    header = [
        "Workload",
        "Over the best library",
        "Over TVM and Halide",
        "Unmeasured ÷ tuned",
        "Trials",
        "Tuning",
        "TVM's tuning",
    ]
    table("Ratios and tuning time", header, [*rows, ["Geometric mean, or total", *map(ratio, means), *totals]])
    limits_and_winners(runs)
    chart({name: pair[:2] for name, pair in leads.items()}, "the faster of TVM and Halide")


def libraries() -> None:
    """The twelve workloads without the hour that TVM takes on a new CPU."""
    ours = {"autotune": tuned("main", "workloads"), "untuned": untuned("workloads")}
    with Arena(ours, ["native", "torch", "onnx", "halide"]) as arena:
        runs = {name: arena.compare(name) for name in TWELVE}
    peers = ["autotune", *LIBRARIES, "Halide"]
    leads = {
        name: [lead(run, LIBRARIES), lead(run, ["Halide"]), lead(run, ["autotune"], "untuned")]
        for name, run in runs.items()
    }
    rows = [
        [name, *(speed(name, run.get(peer)) for peer in peers), *map(ratio, leads[name])] for name, run in runs.items()
    ]
    rows.append(["Geometric mean", *[""] * len(peers), *map(ratio, column_means(leads.values()))])
    header = ["Workload", *peers, "Over the best library", "Over Halide", "Unmeasured ÷ tuned"]
    table("Against libraries", header, rows)
    limits_and_winners(runs)
    chart({name: pair[:2] for name, pair in leads.items()}, "Halide")


def chart(leads: dict[str, list[float | None]], compilers: str) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart"})
    figure, axes = plt.subplots(figsize=(8, 5.5), layout="constrained")
    for column, label in enumerate(["over the fastest library", f"over {compilers}"]):
        points = [
            (row + 0.4 * column - 0.2, value) for row, pair in enumerate(leads.values()) if (value := pair[column])
        ]
        bars = axes.barh(*zip(*points), height=0.38, label=label)
        axes.bar_label(bars, fmt="%.2f×", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(leads)), list(leads))
    axes.set(xlabel="autotune's speed-up on one thread (1 is level)", ylim=(len(leads) - 0.4, -0.6), xmargin=0.1)
    axes.legend(frameon=False)
    figure.savefig(ROOT / "docs" / "performance.svg", metadata={"Date": None, "Creator": None})


def others() -> None:
    ours = {"autotune": tuned("main", "others"), "untuned": untuned("others")}
    with Arena(ours, ["native"]) as arena:
        runs = {name: arena.compare(name) for name in OTHERS}
    rows = (
        [
            name,
            speed(name, run["autotune"]),
            f"{of_peak(name, run):.0%}",
            ratio(lead(run, ["autotune"], "untuned")),
            run["autotune"].note,
        ]
        for name, run in runs.items()
    )
    table("Other nests", ["Nest", "GFLOP/s", "Of peak", "Unmeasured ÷ tuned", "Schedule"], rows)


def duration(result: Result) -> str:
    return f"{result.seconds * 1e3:.3f} ms" if result.seconds >= 1e-4 else f"{result.seconds * 1e6:.3f} µs"


def wider() -> None:
    library = tuned_wider()
    with Arena({"autotune": library, "plain": library}, ["torch", "onnx", "opencv"]) as arena:
        runs = {name: arena.compare(name, ROUNDS_FOR_LARGE) for name in WIDER}
    gains = {name: run["plain"].seconds / run["autotune"].seconds for name, run in runs.items()}
    # A kernel counts once, however many cases it has.
    kernels = {workload.kernel for workload in WIDER.values()}
    mean = geometric_mean(geometric_mean(gains[name] for name in WIDER if WIDER[name].kernel == it) for it in kernels)
    rows = [
        [name, duration(run["plain"]), duration(run["autotune"]), ratio(gains[name]), run["autotune"].note]
        for name, run in runs.items()
    ]
    rows.append(["Geometric mean", "", "", ratio(mean), ""])
    table("Wider kernels", ["Kernel", "Plain", "Tuned", "Speed-up", "Schedule"], rows)

    rows = [
        [name, peer, duration(result), ratio(lead(run, [peer])), result.note]
        for name, run in runs.items()
        for peer, result in run.items()
        if peer not in ("autotune", "plain")
    ]
    table("Wider kernels against libraries", ["Kernel", "Peer", "Time", "Our lead", "Its results"], rows)


def sizes() -> None:
    library = tuned("main", "workloads")
    with Arena({"autotune": library}, ["native"], only_blas=True) as arena:
        runs = {size: arena.compare(f"matmul:{size}", ROUNDS_FOR_LARGE if size > 1024 else 15) for size in SWEEP}
    rows = [
        [peer, *(speed(f"matmul:{size}", run[peer]) for size, run in runs.items())] for peer in ("autotune", "OpenBLAS")
    ]
    table(
        "Square products",
        ["Size", *map(str, SWEEP)],
        [*rows, ["Ratio", *(ratio(lead(run, ["OpenBLAS"])) for run in runs.values())]],
    )

    with Arena({"autotune": library}, []) as small, Arena({"autotune": library}, []) as large:
        pairs = {name: in_turns([(small, name), (large, f"{name}*10")], ROUNDS_FOR_LARGE) for name in TEN_TIMES}
    growth = []
    for name, (before, after) in pairs.items():
        work = [
            max(named(each).flops, named(each).sizes[0] ** 2 if name == "transpose" else 0)
            for each in (name, f"{name}*10")
        ]
        growth.append(ratio(after["autotune"].seconds / work[1] / (before["autotune"].seconds / work[0])))
    table("Ten times the work", ["Workload", *pairs], [["Time per operation", *growth]])

    with Arena({"dispatch": library}, []) as arena:
        costs = {name: arena.compare(name)["dispatch"].seconds for name in ("matmul_small", "conv2d", "stencil5")}
    table(
        "Entry check and dispatch",
        ["Workload", *costs],
        [["A call", *(f"{cost * 1e9:.1f} ns" for cost in costs.values())]],
    )


def threads() -> None:
    library, count = tuned("main", "threaded"), len(os.sched_getaffinity(0))
    with (
        Arena({"autotune": library}, ["native"], count, only_blas=True) as many,
        Arena({"autotune": library}, []) as one,
    ):
        rows = []
        for size in THREADED:
            name = f"matmul_parallel:{size}"
            run, alone = in_turns([(many, name), (one, f"matmul:{size}")], 10)
            run["one"] = alone["autotune"]
            speeds = [speed(name, run[peer]) for peer in ("autotune", "OpenBLAS", "one")]
            rows.append([str(size), *speeds, ratio(lead(run, ["OpenBLAS"])), ratio(lead(run, ["one"]))])
    table(f"{count} threads", ["Size", "parallel", "OpenBLAS", "One thread", "Over OpenBLAS", "Over one thread"], rows)


def repeatability() -> None:
    ours = {f"tuning {number}": tuned(f"repeat{number}", "") for number in range(1, TUNINGS + 1)}
    with Arena(ours, []) as arena:
        runs = {name: arena.compare(name, 40) for name, workload in TWELVE.items() if workload.kernel == "matmul"}
    rows = []
    for name, run in runs.items():
        times = [result.seconds for result in run.values()]
        rows.append([name, *(speed(name, result) for result in run.values()), f"{max(times) / min(times) - 1:.1%}"])
    table("Fresh tunings", ["Workload", *ours, "Spread"], rows)


SECTIONS: dict[str, Callable[[], None]] = {
    section.__name__: section for section in (workloads, libraries, others, wider, sizes, threads, repeatability)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all but libraries")
    parser.add_argument("--keep", action="store_true", help="reuse the last run's tuning")
    args = parser.parse_args()
    for name in set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {name}")
    if not args.keep:
        shutil.rmtree(WORK / "logs", ignore_errors=True)
    for name in args.sections or [name for name in SECTIONS if name != "libraries"]:
        SECTIONS[name]()


if __name__ == "__main__":
    main()
