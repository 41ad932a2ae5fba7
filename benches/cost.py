"""Measures what autotune adds to its users' builds and programs. Arguments choose among clean, edit and kernels.

The package is made under target/cost.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "target/cost"
TUNED_KERNEL = re.compile(r"#\[autotune\(.*?\)\]\s*(pub fn (\w+))", re.DOTALL)
LOOPS = "benches/wider/src/kernels.rs"
# Each kernel with its file.
KERNELS = {
    "gemv_iter": LOOPS,
    "softmax": LOOPS,
    "matmul": "examples/quickstart/src/kernels.rs",
    "attention": LOOPS,
    "box_blur": LOOPS,
    "conv1d_padded": LOOPS,
    "sharpen": "examples/pipeline/src/kernels.rs",
    "denoise": "examples/pipeline/src/kernels.rs",
}

BUILD_HEADER = "| Build | Added time | Added CPU time |\n| --- | --: | --: |"

# Seconds on the clock, and of all processes on the CPU.
Times = tuple[float, float]


def write_package(file: str, is_tuned: Callable[[str], bool], used: str, has_autotune: bool = True) -> None:
    """A program that keeps the function `used` of `file`. Other kernels than the chosen lose their attribute."""
    manifest = '[package]\nname = "cost"\nedition = "2024"\n[workspace]\n[profile.release]\nstrip = true\n'
    for kind, name in [("dependencies", "autotune"), ("build-dependencies", "tune-build")] if has_autotune else []:
        manifest += f"[{kind}]\n{name} = {{ path = {json.dumps(str(ROOT / name))} }}\n"
    source = TUNED_KERNEL.sub(lambda it: it[0] if is_tuned(it[2]) else it[1], (ROOT / file).read_text())
    keep = f"std::hint::black_box(kernels::{used} as *const ());"
    files = {
        "Cargo.toml": manifest,
        "Cargo.lock": (ROOT / "Cargo.lock").read_text(),
        "src/kernels.rs": source if has_autotune else re.sub(r"use autotune::.*", "", source),
        "src/main.rs": f"#![allow(unused)] mod kernels; fn main() {{ {keep} }}",
        "build.rs": "fn main() { tune_build::tune(); }",
    }
    (PACKAGE / "src").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if not (PACKAGE / name).exists() or (PACKAGE / name).read_text() != text:
            (PACKAGE / name).write_text(text)
    if not has_autotune:
        (PACKAGE / "build.rs").unlink()


def cargo(words: str, **variables: str) -> Times:
    """With Cargo's own defaults, whatever this shell has set."""
    own = {name: value for name, value in os.environ.items() if not re.match("AUTOTUNE|CARGO_(?!HOME)|RUSTFLAGS", name)}
    before, start = os.times(), time.perf_counter()
    subprocess.run(["cargo", *words.split(), "--quiet", "--offline"], cwd=PACKAGE, env=own | variables, check=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu


def report(title: str, without: Times, with_it: Times) -> None:
    added = [f"{second - first:.2f} s" for first, second in zip(without, with_it)]
    print("|", " | ".join([title, *added]), "|", flush=True)


def clean() -> None:
    def build(words: str, has_autotune: bool) -> Times:
        write_package(LOOPS, lambda _: False, "softmax", has_autotune)
        shutil.rmtree(PACKAGE / "target", ignore_errors=True)
        # Crates from a registry are never compiled incrementally.
        return cargo(words, CARGO_INCREMENTAL="0")

    print(BUILD_HEADER)
    for words in ["build", "build --release"]:
        report(f"A clean `cargo {words}`", build(words, False), build(words, True))

    plain = build("build", False)
    with (PACKAGE / "Cargo.toml").open("a") as manifest:
        print('[dependencies]\nsyn = { version = "3", features = ["full"] }', file=manifest)
    shutil.copy(ROOT / "Cargo.lock", PACKAGE)
    shutil.rmtree(PACKAGE / "target")
    report("To compare: a clean `cargo build` with `syn` alone", plain, cargo("build", CARGO_INCREMENTAL="0"))


def edit() -> None:
    def after_edits(words: str, is_tuned: Callable[[str], bool], has_autotune: bool) -> Times:
        write_package(LOOPS, is_tuned, "softmax", has_autotune)
        cargo(words)
        times = []
        for number in range(7):
            with (PACKAGE / "src/kernels.rs").open("a") as file:
                print(f"pub fn added{number}() {{}}", file=file)
            times.append(cargo(words))
        return statistics.median(it[0] for it in times), statistics.median(it[1] for it in times)

    everything = len(TUNED_KERNEL.findall((ROOT / LOOPS).read_text()))
    print(BUILD_HEADER)
    for words in ["build", "check"]:
        plain = after_edits(words, lambda _: False, False)
        report(f"An edit and `cargo {words}`, one kernel", plain, after_edits(words, lambda it: it == "softmax", True))
        report(f"An edit and `cargo {words}`, {everything} kernels", plain, after_edits(words, lambda _: True, True))


def kernels() -> None:
    def build(name: str, has_attribute: bool) -> tuple[float, int]:
        write_package(KERNELS[name], lambda it: has_attribute and it == name, name)
        (PACKAGE / "src/main.rs").touch()
        return cargo("build --release", AUTOTUNE="cached")[1], (PACKAGE / "target/release/cost").stat().st_size

    print("| Kernel | No record: added CPU time | Added size | Tuned: added CPU time | Added size |")
    print("| --- | --: | --: | --: | --: |")
    # Evaluating a case first needs an optimised copy of the runtime, which is then kept.
    build("gemv_iter", True)
    for name in KERNELS:
        shutil.rmtree(PACKAGE / "target/autotune", ignore_errors=True)
        (plain, small), unmeasured = build(name, False), build(name, True)
        cargo("check --release", AUTOTUNE="tune", AUTOTUNE_BUDGET="2s")
        both = [unmeasured, build(name, True)]
        cells = [f"{seconds - plain:.1f} s | {(size - small) / 1000:.0f} kB" for seconds, size in both]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in [clean, edit, kernels]}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
        print()
