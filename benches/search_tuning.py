"""Compares whole searches by the programs that they make of benches/mixed.

Each tuning is a release build, so the search runs in an unoptimised build script. Programs are kept in target/search.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target/search"
EVEN_SECONDS = 3
ROUNDS = 20
MANIFEST = """
[package]
name = "mixed"
edition = "2024"
[dependencies]
autotune = {{ path = {autotune} }}
[build-dependencies]
tune-build = {{ path = {build} }}
[workspace]
"""


@dataclass
class Tuning:
    program: Path
    seconds: float
    trials: dict[str, int]


def tune(label: str, seed: int, checkout: Path, settings: dict[str, str], wrapper: list[str]) -> Tuning:
    """Build the package against `checkout` with an empty trial log, unless that was done before."""
    program, transcript = WORK / f"{label}-{seed}", WORK / f"{label}-{seed}.txt"
    if not program.exists():
        package = WORK / "packages" / checkout.name
        shutil.copytree(ROOT / "benches/mixed", package, dirs_exist_ok=True)
        shutil.copy(checkout / "Cargo.lock", package)
        paths = {"autotune": json.dumps(str(checkout / "autotune")), "build": json.dumps(str(checkout / "tune-build"))}
        (package / "Cargo.toml").write_text(MANIFEST.format(**paths))
        shutil.rmtree(package / "target/autotune", ignore_errors=True)
        variables = {f"AUTOTUNE_{key}": value for key, value in {**settings, "SEED": str(seed)}.items()}
        environment = {**os.environ, **variables, "AUTOTUNE": "tune", "CARGO_TARGET_DIR": str(package / "target")}
        with transcript.open("w") as errors:
            build = [*wrapper, "cargo", "build", "--release", "-vv"]
            subprocess.run(build, cwd=package, env=environment, stdout=subprocess.DEVNULL, stderr=errors, check=True)
        shutil.copy(package / "target/release/mixed", program)
    cases = re.findall(r"Tuned (?:\w+::)*(\w+) .* (\d+) trials in ([\d.]+)s", transcript.read_text())
    return Tuning(program, sum(float(case[2]) for case in cases), {name: int(count) for name, count, _ in cases})


def compare(sides: dict[str, list[Tuning]], wrapper: list[str]) -> None:
    """Run all programs in turns, and print each kernel's fastest call as a mean over the seeds."""
    programs = [tuning.program for tunings in sides.values() for tuning in tunings]
    script = "; ".join(shlex.quote(str(program)) for program in programs * ROUNDS)
    lines = subprocess.check_output([*wrapper, "sh", "-c", script], text=True).splitlines()
    fastest: dict[Path, dict[str, float]] = {program: {} for program in programs}
    weights = {}
    for number, line in enumerate(lines):
        name, weight, seconds = line.split()
        times = fastest[programs[number * len(programs) * ROUNDS // len(lines) % len(programs)]]
        weights[name], times[name] = int(weight), min(float(seconds), times.get(name, float("inf")))

    def micros(tunings: list[Tuning], name: str) -> float:
        return 1e6 * fmean(fastest[tuning.program][name] for tuning in tunings)

    first, second = sides.values()
    print("\n| Kernel | Weight | " + " | ".join(f"{side}, µs | Trials" for side in sides) + " | Speed-up |")
    print("| --- |" + " --: |" * 6)
    gains = {name: micros(first, name) / micros(second, name) for name in weights}
    for name, calls in weights.items():
        cells = [f"{micros(it, name):.1f} | {fmean(one.trials[name] for one in it):.0f}" for it in sides.values()]
        print(f"| {name} | {calls} | {' | '.join(cells)} | {gains[name]:.2f}× |")
    print(f"\nGeometric mean of the speed-ups: {geometric_mean(gains.values()):.3f}×")
    for side, tunings in sides.items():
        totals = [sum(calls * micros([tuning], name) for name, calls in weights.items()) / 1e3 for tuning in tunings]
        spent = ", ".join(f"{tuning.seconds:.1f}" for tuning in tunings)
        print(f"{side}: weighted totals of {', '.join(f'{it:.2f}' for it in totals)} ms, after {spent} s of searching")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="compare default settings with this checkout's, not two splits")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--wrapper", type=shlex.split, default=[], help="run each measurement under this command")
    arguments = parser.parse_args()
    seeds, wrapper = range(arguments.seeds), arguments.wrapper
    WORK.mkdir(parents=True, exist_ok=True)
    if arguments.against:
        checkouts = {"Other": arguments.against.resolve(), "This": ROOT}
        pairs = [[tune(side.lower(), seed, path, {}, wrapper) for side, path in checkouts.items()] for seed in seeds]
        compare({side: [pair[at] for pair in pairs] for at, side in enumerate(checkouts)}, wrapper)
    else:
        even = [tune("even", seed, ROOT, {"BUDGET": str(EVEN_SECONDS)}, wrapper) for seed in seeds]
        shared = [tune("shared", seed, ROOT, {"TOTAL_BUDGET": str(even[seed].seconds)}, wrapper) for seed in seeds]
        compare({"Even": even, "Shared": shared}, wrapper)


if __name__ == "__main__":
    main()
