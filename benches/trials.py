"""Measures generated source, the rate of trials, and each baked function against its trial.

Arguments choose among source and trials. The package is made under target/trials.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "target/trials"
KERNELS = ROOT / "tests/programs/loops/four_cases.rs"
BUDGET = "8s"
# A trial and the program cannot take turns, so each counts with its fastest time.
RUNS = 5
FIRST_CASE = re.compile(r"#\[autotune\(\s*(case\((.*?)\)).*?\)\]\s*(pub fn (\w+)\((.*?)\))", re.DOTALL)

# A time is taken as a trial's is: the mean of the fastest third of samples that last 2 ms.
MAIN = """
mod kernels;

use std::hint::black_box;
use std::time::Instant;

trait Filler: Clone + 'static { const VALUE: Self; }
impl Filler for f32 { const VALUE: Self = 0.5; }
impl Filler for u8 { const VALUE: Self = 3; }
impl Filler for i8 { const VALUE: Self = 3; }
impl Filler for kernels::Block { const VALUE: Self = Self { scale: 0.5, quants: [3; 32] }; }

// Freeing a large vector would change where the allocator puts the next.
fn filled<T: Filler>(length: usize) -> &'static mut [T] { vec![T::VALUE; length].leak() }

fn time(name: &str, mut call: impl FnMut()) {
    let mut sample = || {
        let (start, mut calls) = (Instant::now(), 0.0);
        while calls == 0.0 || start.elapsed().as_millis() < 2 { call(); calls += 1.0; }
        start.elapsed().as_secs_f64() / calls
    };
    let mut samples: Vec<f64> = (0..150).map(|_| sample()).collect();
    samples.sort_by(f64::total_cmp);
    println!("{name} {}", samples[..50].iter().sum::<f64>() / 50.0);
}
"""

Entry = dict[str, Any]


def cargo(words: str, folder: Path, **variables: str) -> str:
    own = {name: value for name, value in os.environ.items() if not re.match("AUTOTUNE|RUSTFLAGS|CI$", name)}
    command = ["cargo", "--quiet", "--offline", *words.split()]
    return subprocess.run(
        command, cwd=folder, env=own | variables, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def source() -> None:
    print("| Kernel with four cases and no record | Source for all levels |\n| --- | --: |")
    for line in cargo(f"run -p autotune-tests --example source_size {KERNELS.relative_to(ROOT)}", ROOT).splitlines():
        name, size = line.split()
        print(f"| `{name}` | {int(size) / 1000:.0f} kB |")


def write_package(main: str) -> None:
    """A program with the kernels, each of which keeps only its first case."""
    manifest = '[package]\nname = "trials"\nedition = "2024"\n[workspace]\n'
    for kind, name in [("dependencies", "autotune"), ("build-dependencies", "tune-build")]:
        manifest += f"[{kind}]\n{name} = {{ path = {json.dumps(str(ROOT / name))} }}\n"
    files = {
        "Cargo.toml": manifest,
        "src/kernels.rs": FIRST_CASE.sub(r"#[autotune(\1)]\n\3", KERNELS.read_text()),
        "src/main.rs": f"#![allow(unused)]\n{MAIN}\nfn main() {{\n{main}}}\n",
        "build.rs": "fn main() { tune_build::tune(); }",
    }
    (PACKAGE / "src").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (PACKAGE / name).write_text(text)
    shutil.copy(ROOT / "Cargo.lock", PACKAGE)


def timed_call(name: str, parameters: str, sizes: dict[str, int]) -> str:
    """Rust that times a kernel on the sizes of its record."""
    statements, arguments = "", []
    for parameter, kind in re.findall(r"(\w+): (usize|&mut |&)", parameters):
        if kind == "usize":
            arguments.append(f"black_box({sizes[parameter]})")
        else:
            statements += f"let mut {parameter} = filled({sizes[parameter]}); "
            arguments.append(f"black_box({kind}{parameter})")
    return f'{{ {statements}time("{name}", || kernels::{name}({", ".join(arguments)})); }}\n'


def trials() -> None:
    log = PACKAGE / "log"
    settings = {"CARGO_TARGET_DIR": "target", "AUTOTUNE_CACHE": str(log), "AUTOTUNE_BUDGET": BUDGET}
    shutil.rmtree(log, ignore_errors=True)
    write_package("")
    cargo("check --release", PACKAGE, AUTOTUNE="tune", **settings)
    entries: list[Entry] = [json.loads(line) for file in log.rglob("*.jsonl") for line in file.read_text().splitlines()]
    winners = {entry["kernel"].split("::")[-1]: entry for entry in entries if "sizes" in entry}

    kernels = [(found[4], found[2], found[5]) for found in FIRST_CASE.finditer(KERNELS.read_text())]
    write_package("".join(timed_call(name, parameters, winners[name]["sizes"]) for name, _, parameters in kernels))
    printed = "".join(cargo("run --release", PACKAGE, AUTOTUNE="cached", **settings) for _ in range(RUNS))
    baked = [line.split() for line in printed.splitlines()]

    print("| Kernel | Case | Trials | Trials a second | Its trial | Baked | Baked ÷ trial |")
    print("| --- | --- | --: | --: | --: | --: | --: |")
    for name, case, _ in kernels:
        winner, seconds = winners[name], min(float(time) for kernel, time in baked if kernel == name)
        tried = [entry for entry in entries if entry["kernel"] == winner["kernel"] and "sizes" not in entry]
        # The body as written is timed once, before the search.
        tried = [entry for entry in tried if entry["config"]]
        count = len(tried)
        rate = count / sum(entry.get("tuning_seconds", 0.0) for entry in tried)
        trial = min(entry["seconds"] for entry in [winner, *tried] if entry["config"] == winner["config"])
        times = f"{trial * 1e6:.1f} µs | {seconds * 1e6:.1f} µs | {seconds / trial:.2f}"
        print(f"| `{name}` | {case} | {count} | {rate:.1f} | {times} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in [source, trials]}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
        print()
