"""Builds the libraries, and times peers against each other in turns."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "peers"
ROUNDS = 15
TUNED_LINE = re.compile(r"Tuned \w+::(\w+) \((.*?)\): .* (\d+) trials in ([\d.]+)s")


def cargo_build(package: str, name: str, features: str = "", **settings: str) -> tuple[Path, str]:
    """Return a copy of the package's library, and what the build printed."""
    inherited = {key: value for key, value in os.environ.items() if key != "CI" and not key.startswith("AUTOTUNE")}
    command = ["cargo", "build", "--release", "-vv", "--target-dir", str(ROOT / "target"), "-p", package]
    built = subprocess.run(
        [*command, "--features", features],
        cwd=ROOT,
        env=inherited | settings,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        check=False,
    )
    if built.returncode != 0:
        sys.exit(built.stderr[-4000:])
    library = ROOT / "target" / "release" / f"lib{package.replace('-', '_')}.so"
    return Path(shutil.copy(library, WORK / f"{name}.so")), built.stderr


def tuned(name: str, features: str) -> Path:
    """Tune with the default settings into the log `name`, and note each case's trials and seconds beside it."""
    log = WORK / "logs" / name
    print(f"building {name}", file=sys.stderr)
    # Cargo does not watch the log, but it does watch the script.
    (ROOT / "benches" / "kernels" / "build.rs").touch()
    library, printed = cargo_build("bench-kernels", name + features, features, AUTOTUNE="tune", AUTOTUNE_CACHE=str(log))
    efforts = tuning_efforts(name)
    for kernel, case, trials, seconds in TUNED_LINE.findall(printed):
        efforts[kernel if "=" in case else case] = (int(trials), float(seconds))
    (log / "efforts.json").write_text(json.dumps(efforts))
    return library


def tuned_wider() -> Path:
    """Unlike the other kernels, these heed `AUTOTUNE` and `AUTOTUNE_BUDGET`, since tuning them all takes minutes."""
    print("building wider", file=sys.stderr)
    (ROOT / "benches" / "wider" / "build.rs").touch()
    chosen = {key: os.environ[key] for key in ("AUTOTUNE", "AUTOTUNE_BUDGET") if key in os.environ}
    settings = {"AUTOTUNE": "tune", "AUTOTUNE_CACHE": str(WORK / "logs" / "wider")} | chosen
    return cargo_build("bench-wider", "wider", **settings)[0]


def tune_tvm() -> None:
    """Make the modules that this CPU still lacks."""
    script, core = ROOT / "benches" / "peers" / "with_tvm.py", max(os.sched_getaffinity(0))
    with (WORK / "tvm.log").open("w") as log:
        command = ["taskset", "-c", str(core), sys.executable, str(script), str(WORK / "tvm")]
        subprocess.run(command, stdout=sys.stderr, stderr=log, check=True)


def tuning_efforts(name: str) -> dict[str, tuple[int, float]]:
    path = WORK / "logs" / name / "efforts.json"
    return json.loads(path.read_text()) if path.exists() else {}


def untuned(features: str) -> Path:
    settings = {"AUTOTUNE": "cached", "AUTOTUNE_CACHE": str(WORK / "logs" / "none")}
    return cargo_build("bench-kernels", f"untuned{features}", features, **settings)[0]


@cache
def rivals() -> Path:
    return cargo_build("bench-rivals", "rivals")[0]


@dataclass(frozen=True)
class Result:
    seconds: float
    note: str


class Arena:
    """A process for each family of peers. On one thread, all share one core."""

    def __init__(self, ours: dict[str, Path], families: list[str], threads: int = 1, only_blas: bool = False) -> None:
        counts = ("OPENBLAS", "OMP", "MKL", "RAYON", "HL", "TVM")
        env = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
        env |= {f"{library}_NUM_THREADS": str(threads) for library in counts}
        env |= {
            "OUR_LIBRARIES": json.dumps({name: str(path) for name, path in ours.items()}),
            "TVM_MODULES": str(WORK / "tvm"),
            "TVM_BIND_THREADS": "0",
            # A Rust `Vec` asks for no huge pages either.
            "NUMPY_MADVISE_HUGEPAGE": "0",
        }
        env |= {"RIVALS_LIBRARY": str(rivals())} if "native" in families else {}
        env |= {"ONLY_BLAS": "1"} if only_blas else {}
        pin = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if threads == 1 else []
        # Idle threads of OpenBLAS spin for a while, on the cores that the next peer needs.
        self.pause = 0.0 if threads == 1 else 0.15
        self.workers = []
        for family in ["ours", *families]:
            python = WORK / ("torch" if family == "torch" else "venv") / "bin" / "python"
            command = [*pin, str(python), str(ROOT / "benches" / "peers" / "worker.py"), family]
            self.workers.append(
                subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )

    def __enter__(self) -> "Arena":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.communicate()

    def compare(self, workload: str, rounds: int = ROUNDS) -> dict[str, Result]:
        return in_turns([(self, workload)], rounds)[0]


def in_turns(entries: list[tuple[Arena, str]], rounds: int = ROUNDS) -> list[dict[str, Result]]:
    """Time each arena's peers on its workload. A time is the mean of the fastest fifth, since noise only adds."""
    print(f"timing {entries[0][1]}", file=sys.stderr)
    peers: list[tuple[int, subprocess.Popen[str], str, str, list[float]]] = []
    for number, (arena, workload) in enumerate(entries):
        for worker in arena.workers:
            peers += [(number, worker, name, note, []) for name, note in ask(worker, "prepare", workload).items()]
    for _ in range(rounds):
        for _, worker, name, _, samples in peers:
            time.sleep(max(arena.pause for arena, _ in entries))
            samples.append(ask(worker, "sample", name))
    kept, results = max(rounds // 5, 1), [dict[str, Result]() for _ in entries]
    for number, _, name, note, samples in peers:
        results[number][name] = Result(sum(sorted(samples)[:kept]) / kept, note)
    return results


def ask(worker: "subprocess.Popen[str]", verb: str, argument: str) -> Any:
    assert worker.stdin and worker.stdout
    print(json.dumps([verb, argument]), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline() or sys.exit(f"a peer failed to {verb} {argument}"))
