"""Measures what autotune adds to its users' builds and programs. Arguments choose among clean, edit and kernels.

It needs Linux. The packages are made under target/cost. Times are those of all processes on the CPU.
"""

import contextlib
import ctypes
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import scale

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "target/cost"
TUNED_KERNEL = re.compile(r"#\[(?:autotune::)?autotune\(.*?\)\]\s*(pub fn (\w+))", re.DOTALL)
WIDER = "benches/wider/src/kernels.rs"
FILES = [
    *(f"benches/kernels/src/{name}.rs" for name in ["products", "workloads", "others"]),
    WIDER,
    "examples/pipeline/src/kernels.rs",
]
# Tuning takes far longer than compiling, so only these are measured with records too.
ALSO_TUNED = ["matmul", "conv2d", "softmax", "attention", "conv1d_padded", "denoise"]
# The least that can be baked, so that its own code hardly counts.
SMALL_KERNEL = """#[autotune::autotune(case(n = 4096))]
pub fn double(n: usize, x: &mut [f32]) { for i in 0..n { x[i] *= 2.0; } }"""
NO_KERNEL = SMALL_KERNEL.splitlines()[1]
EDITS = 5
PR_SET_CHILD_SUBREAPER = 36


def dependency(kind: str, name: str) -> str:
    return f"[{kind}]\n{name} = {{ path = {json.dumps(str(ROOT / name))} }}\n"


MACRO = dependency("dependencies", "autotune")
WITH_SCRIPT = MACRO + dependency("build-dependencies", "tune-build")


def write_package(source: str, dependencies: str, main: str = "") -> None:
    """A library, or with `main` a program."""
    manifest = '[package]\nname = "cost"\nedition = "2024"\n[workspace]\n[profile.release]\nstrip = true\n'
    files = {
        "Cargo.toml": manifest + dependencies,
        "Cargo.lock": (ROOT / "Cargo.lock").read_text(),
        "src/kernels.rs": source,
        "src/lib.rs": "" if main else "pub mod kernels;",
        "src/main.rs": main and f"#![allow(unused)] mod kernels; fn main() {{ {main} }}",
        "build.rs": "fn main() { tune_build::tune(); }" if dependencies == WITH_SCRIPT else "",
    }
    (PACKAGE / "src").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if text:
            (PACKAGE / name).write_text(text)
        else:
            (PACKAGE / name).unlink(missing_ok=True)


def cargo(words: str, is_installed: bool = False, **variables: str) -> float:
    """Seconds, with Cargo's own defaults whatever this shell has set."""
    own = {name: value for name, value in os.environ.items() if not re.match("AUTOTUNE|CARGO_(?!HOME)|RUSTFLAGS", name)}
    # An empty file hides any `cargo tune` that this machine has.
    (PACKAGE / "cargo-tune").touch()
    folders = [ROOT / "target/debug" if is_installed else PACKAGE, os.environ["PATH"], Path.home() / ".cargo/bin"]
    own["PATH"] = os.pathsep.join(map(str, folders))
    # rustc does not wait for the engine, whose time counts only if this process inherits it.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    before = os.times()
    subprocess.run(["cargo", *words.split(), "--quiet", "--offline"], cwd=PACKAGE, env=own | variables, check=True)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def clean() -> None:
    def build(words: str, source: str, dependencies: str, is_installed: bool = False) -> float:
        write_package(source, dependencies)
        shutil.rmtree(PACKAGE / "target", ignore_errors=True)
        # Crates from a registry are never compiled incrementally.
        return cargo(words, is_installed, CARGO_INCREMENTAL="0", AUTOTUNE="cached")

    def report(title: str, seconds: float) -> None:
        row(title, f"{seconds - plain:.1f} s", f"{(seconds - plain) / (syn - plain):.1f}×")

    subprocess.run(["cargo", "build", "--quiet", "-p", "cargo-tune"], cwd=ROOT, check=True)
    plain = build("build", NO_KERNEL, "")
    syn = build("build", NO_KERNEL, '[dependencies]\nsyn = { version = "3", features = ["full"] }\n')
    header("A clean build", "Added CPU time", "Over `syn`")
    report("To compare: `syn` with `full`", syn)
    report("`cargo build`", build("build", SMALL_KERNEL, WITH_SCRIPT))
    report("`cargo check`", build("check", SMALL_KERNEL, WITH_SCRIPT))
    report("`--release`, with `cargo tune` installed", build("build --release", SMALL_KERNEL, WITH_SCRIPT, True))
    for words in ["tune --budget=1s", "tune bake"]:
        cargo(words, is_installed=True)
    report("`--release`, a baked library", build("build --release", SMALL_KERNEL, MACRO))
    shutil.rmtree(PACKAGE / "autotune-baked")
    (PACKAGE / "autotune.json").unlink()
    report("`--release`, which compiles the engine", build("build --release", SMALL_KERNEL, WITH_SCRIPT))


def edit() -> None:
    def after_edits(words: str, mode: str) -> float:
        cargo(words, AUTOTUNE=mode)
        times = []
        for _ in range(EDITS):
            file = PACKAGE / "src/kernels.rs"
            lines = file.read_text().splitlines(keepends=True)
            lines.insert(2, f"// An edit.\npub fn added{len(lines)}() {{}}\n")
            file.write_text("".join(lines))
            times.append(cargo(words, AUTOTUNE=mode))
        return statistics.median(times)

    wider = (ROOT / WIDER).read_text()
    many = "".join(map(scale.kernel, range(scale.KERNELS)))
    header("A release build after an edit", "With `AUTOTUNE=off`", "With generated code", "Aim")
    for source, is_program in [(wider[wider.index("use ") :], False), (many, True), (many, False)]:
        names = [name for _, name in TUNED_KERNEL.findall(source)]
        write_package(source, WITH_SCRIPT, "".join(map(keep, names)) if is_program else "")
        off, on = (after_edits("build --release", mode) for mode in ["off", "cached"])
        title = f"A {'program' if is_program else 'library'} with {len(names)} kernels"
        row(title, f"{off:.2f} s", f"{on:.2f} s", f"{2 * off + 0.5:.2f} s")


def keep(kernel: str) -> str:
    return f"std::hint::black_box(kernels::{kernel} as *const ());"


def only(name: str) -> Callable[[re.Match[str]], str]:
    """Takes the attribute off all other kernels."""
    return lambda kernel: kernel[0] if kernel[2] == name else kernel[1]


def kernels() -> None:
    def build(source: str, name: str) -> tuple[float, int]:
        # Only a plain function is kept in the program, so methods and generic ones show no size.
        write_package(source, WITH_SCRIPT, keep(name) if f"\npub fn {name}(" in source else ";")
        for kept in ["build/cost-*/out/autotune-libraries", "deps/autotune-*/"]:
            for folder in (PACKAGE / "target/release").glob(kept):
                shutil.rmtree(folder, ignore_errors=True)
        return cargo("build --release", AUTOTUNE="cached"), (PACKAGE / "target/release/cost").stat().st_size

    header("Kernel", "No record: added CPU time", "Added size", "Tuned: added CPU time", "Added size")
    build(SMALL_KERNEL, "double")
    times: list[float] = []
    for text in ((ROOT / file).read_text() for file in FILES):
        for _, name in TUNED_KERNEL.findall(text):
            shutil.rmtree(PACKAGE / "target/autotune", ignore_errors=True)
            (plain, small), source = build(TUNED_KERNEL.sub(only(""), text), name), TUNED_KERNEL.sub(only(name), text)
            builds = [build(source, name)]
            if name in ALSO_TUNED:
                cargo("check --release", AUTOTUNE="tune", AUTOTUNE_BUDGET="2s")
                builds.append(build(source, name))
            times.append(builds[0][0] - plain)
            cells = [f"{seconds - plain:.1f} s | {(size - small) / 1000:.0f} kB" for seconds, size in builds]
            row(f"`{name}`", *[*cells, "– | –"][:2])
    row(
        f"The median of {len(times)}, and the most", f"{statistics.median(times):.1f} s, {max(times):.1f} s", "", "", ""
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in [clean, edit, kernels]}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
        print()
