"""Times `cargo tune` and builds on a package of 200 kernels with a log of a million trials.

The package is made under target/scale. Its records and trials are made up, with legal schedules.
Run `cargo build --release -p cargo-tune` first. `prepare` makes the package; other arguments choose the parts.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "target/scale"
LOG = PACKAGE / "target/autotune"
TUNE = str(ROOT / "target/release/cargo-tune")
KERNELS = 200
FILES = 10
TRIALS = 1_000_000
REPEATS = 3

# Each has its case, its signature and body with `F` for a factor, and its sizes.
SHAPES = [
    ("n = 4096", "(n: usize, x: &[f32], y: &mut [f32]) { for i in 0..n { y[i] += F * x[i]; } }", {"n": 4096}),
    (
        "n = 4096",
        "(n: usize, x: &[f32], y: &[f32]) -> f32 { let mut s = 0.0; for i in 0..n { s += F * x[i] * y[i]; } s }",
        {"n": 4096},
    ),
    (
        "n = 4096",
        "(n: usize, x: &[f32], y: &mut [f32]) { for i in 0..n { y[i] = F * (x[i] + x[i + 1] + x[i + 2]); } }",
        {"n": 4096},
    ),
    (
        "m = 256, n = 256",
        "(m: usize, n: usize, a: &[f32], x: &[f32], y: &mut [f32]) {"
        " for j in 0..m { let mut s = 0.0; for i in 0..n { s += a[j * n + i] * x[i]; } y[j] = F * s; } }",
        {"m": 256, "n": 256},
    ),
]


def write_package() -> None:
    (PACKAGE / "src").mkdir(parents=True, exist_ok=True)
    paths = {name: json.dumps(str(ROOT / name)) for name in ["autotune", "tune-build"]}
    (PACKAGE / "Cargo.toml").write_text(
        '[package]\nname = "scale"\nversion = "0.0.0"\nedition = "2024"\n[workspace]\n'
        f"[dependencies]\nautotune = {{ path = {paths['autotune']} }}\n"
        f"[build-dependencies]\ntune-build = {{ path = {paths['tune-build']} }}\n"
    )
    shutil.copy(ROOT / "Cargo.lock", PACKAGE)
    (PACKAGE / "build.rs").write_text("fn main() { tune_build::tune(); }\n")
    (PACKAGE / "src/lib.rs").write_text("".join(f"pub mod part{part};\n" for part in range(FILES)))
    for part in range(FILES):
        numbers = range(part * KERNELS // FILES, (part + 1) * KERNELS // FILES)
        (PACKAGE / f"src/part{part}.rs").write_text("".join(map(kernel, numbers)))


def kernel(number: int) -> str:
    case, rest, _ = SHAPES[number % len(SHAPES)]
    return f"#[autotune::autotune(case({case}))]\npub fn kernel{number}{rest.replace('F', f'{number + 2}.0')}\n"


def write_results() -> None:
    listed = subprocess.run([TUNE, "list", "--json"], cwd=PACKAGE, check=True, capture_output=True).stdout
    rng = random.Random(0)
    kernels: dict[str, Any] = {}
    LOG.mkdir(parents=True, exist_ok=True)
    for number, row in enumerate(map(json.loads, listed.splitlines())):
        key, config = row["key"], {"isa": row["key"]["machine"].split("-")[0], "vector": "i"}
        times = {"seconds": 1e-6, "baseline_seconds": 8e-6, "trials": TRIALS // KERNELS}
        kernels[row["kernel"]] = [{**key, "sizes": SHAPES[number % len(SHAPES)][2], "config": config, **times}]
        with (LOG / f"trials-{key['fingerprint']}.jsonl").open("w") as file:
            for _ in range(TRIALS // KERNELS):
                knobs = {name: 2 ** rng.randrange(9) for name in ["unroll", "prefetch", "tile-columns", "block-depth"]}
                outcome = {"seconds": rng.uniform(1e-6, 9e-6), "samples": 6, "spread": rng.random() / 10}
                line = {"format": 1, "kernel": row["kernel"], **key, "config": config | knobs, **outcome}
                print(json.dumps(line | {"tuning_seconds": 0.1}, separators=(",", ":")), file=file)
    (PACKAGE / "autotune.json").write_text(json.dumps({"format": 1, "kernels": kernels}, indent=2))


def run(command: list[str], variables: dict[str, str]) -> tuple[float, float]:
    """Seconds, and the most megabytes that any one of its processes had in memory."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=PACKAGE, env=os.environ | variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(
    title: str,
    command: list[str],
    variables: dict[str, str] | None = None,
    before: Callable[[], object] = lambda: None,
    repeats: int = REPEATS,
) -> None:
    results = []
    for _ in range(repeats):
        before()
        results.append(run(command, variables or {}))
    seconds, megabytes = zip(*results)
    print(f"| {title} | {statistics.median(seconds):.2f} s | {max(megabytes):.0f} MB |", flush=True)


def commands() -> None:
    for words in [["list"], ["check"], ["show", "kernel7", "--code"]]:
        measure(f"`cargo tune {' '.join(words)}`", [TUNE, *words, "--quiet"])
    database, aside = PACKAGE / "autotune.json", PACKAGE / "aside.json"
    database.rename(aside)
    try:
        measure("`cargo tune list` with no record, so that it counts every trial", [TUNE, "list"])
    finally:
        aside.rename(database)
    for word in ["export", "report"]:
        measure(f"`cargo tune {word}`", [TUNE, word, "--quiet"], repeats=1)


def script() -> None:
    """The build script on its own, with the variables that Cargo would give it."""
    cargo = ["cargo", "check", "--quiet", "--release", "--message-format=json"]
    built = subprocess.run(cargo, cwd=PACKAGE, env=os.environ | {"AUTOTUNE": "off"}, check=True, capture_output=True)
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    program = next(it for it in messages if it.get("target", {}).get("src_path") == str(PACKAGE / "build.rs"))
    host = subprocess.run(["rustc", "--print=host-tuple"], check=True, capture_output=True, text=True).stdout.strip()
    out = PACKAGE / "target/release/build/alone/out"
    variables = {"CARGO_MANIFEST_DIR": str(PACKAGE), "CARGO_PKG_NAME": "scale", "CARGO_PKG_VERSION": "0.0.0"}
    variables |= {"TARGET": host, "HOST": host, "CARGO_CFG_TARGET_ARCH": host.split("-")[0], "OUT_DIR": str(out)}
    variables |= {"CARGO_CFG_TARGET_FEATURE": "sse2,neon", "OPT_LEVEL": "3", "NUM_JOBS": "2", "AUTOTUNE": "auto"}
    shutil.rmtree(out, ignore_errors=True)
    first = "The build script, the first time, when it builds the engine"
    measure(first, program["filenames"], variables, repeats=1)
    measure("The build script, after an edit elsewhere", program["filenames"], variables)


def builds() -> None:
    build, touch = ["cargo", "build", "--quiet", "--release"], (PACKAGE / "src/lib.rs").touch
    run(build, {"AUTOTUNE": "off"})
    measure("A release build after an edit, with `AUTOTUNE=off`", build, {"AUTOTUNE": "off"}, touch)
    measure("The first release build that compiles the generated code", build, {"AUTOTUNE": "frozen"}, repeats=1)
    measure("A release build with no edit", build, {"AUTOTUNE": "frozen"})


def prepare() -> None:
    write_package()
    write_results()


if __name__ == "__main__":
    parts = {part.__name__: part for part in [prepare, commands, script, builds]}
    for name in sys.argv[1:] or parts:
        parts[name]()
