"""Compares the cases that `cargo tune record` finds with those that a program's author wrote.

It copies the program's workspace to target/recording, and tunes it afresh. Then it removes every `case`, and runs
`record`, `cargo tune` with a `total-budget` of half that time, and `confirm`. At last it times both builds in turns.

    python3 benches/recording.py examples/pipeline --time 'end to end +\\S+ ms +(\\S+) ms'
    python3 benches/recording.py examples/models/embed --kernels bert-kernels --rate 'at (\\S+) a' -- QUERY SENTENCES
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "target/recording"
COPY = FOLDER / "workspace"
ATTRIBUTE = re.compile(r"#\[(?:autotune::)?autotune\(")
PATH_DEPENDENCY = re.compile(r'(\bpath\s*=\s*)"(\.\.[^"]*)"')


def without_cases(source: str) -> str:
    """Removes each `case(…)` with its weight and its name from the attributes in `source`."""
    pieces, done = [], 0
    for attribute in ATTRIBUTE.finditer(source):
        options, depth, at = [""], 0, attribute.end()
        while depth > 0 or source[at] != ")":
            depth += (source[at] in "([{") - (source[at] in ")]}")
            if depth == 0 and re.match(r",\s*[a-z_]+\b", source[at:]):
                options.append("")
            else:
                options[-1] += source[at]
            at += 1
        kept = [option.strip() for option in options if not re.match(r"\s*case\s*\(", option)]
        pieces += [source[done : attribute.end()], ", ".join(kept)]
        done = at
    return "".join([*pieces, source[done:]])


def metadata(folder: Path) -> Any:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    return json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)


def copy_workspace(root: Path) -> None:
    """Dependencies outside it are still found, and no earlier tuning is."""
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(root, COPY, symlinks=True, ignore=shutil.ignore_patterns("target", ".git", "autotune.json"))
    for manifest in COPY.rglob("Cargo.toml"):
        home = root / manifest.parent.relative_to(COPY)

        def absolute(entry: re.Match[str], home: Path = home) -> str:
            path = (home / entry[2]).resolve()
            return entry[0] if path.is_relative_to(root) else entry[1] + json.dumps(str(path))

        text = manifest.read_text()
        if (moved := PATH_DEPENDENCY.sub(absolute, text)) != text:
            manifest.write_text(moved)


class Copy:
    """The copied workspace, with a trial log of its own."""

    def __init__(self, engine: str, program: list[str], name: str) -> None:
        self.engine, self.program, self.name = engine, program, name
        log = FOLDER / f"{name}-log"
        shutil.rmtree(log, ignore_errors=True)
        own = {"CARGO_TARGET_DIR": FOLDER / "target", "AUTOTUNE_CACHE": log, "AUTOTUNE_ENGINE": engine}
        self.variables = os.environ | {name: str(value) for name, value in own.items()} | {"AUTOTUNE": "cached"}

    def run(self, *words: str) -> str:
        return subprocess.run(words, cwd=COPY, env=self.variables, check=True, stdout=subprocess.PIPE, text=True).stdout

    def tune(self, packages: list[str], *flags: str) -> float:
        """The seconds of all searches."""
        printed = self.run(self.engine, "--json", *(f"--package={name}" for name in packages), *flags)
        return float(sum(case["tuning_seconds"] or 0 for case in json.loads(printed.splitlines()[-1])["cases"]))

    def build(self) -> Path:
        printed = self.run("cargo", "build", "--release", "--quiet", "--message-format=json", *self.program)
        (program,) = filter(None, (json.loads(line).get("executable") for line in printed.splitlines()))
        return Path(shutil.copy(program, FOLDER / self.name))


def time_of(program: Path, arguments: list[str], pattern: str | None, is_rate: bool) -> float:
    start = time.perf_counter()
    ran = subprocess.run([program, *arguments], cwd=COPY, check=True, capture_output=True, text=True)
    if pattern is None:
        return time.perf_counter() - start
    found = re.search(pattern, ran.stdout + ran.stderr)
    figure = float(found[1]) if found else sys.exit(f"nothing that {program} printed matches `{pattern}`")
    return 1 / figure if is_rate else figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the package with the program")
    parser.add_argument("--kernels", nargs="+", metavar="PACKAGE", help="the packages to tune, if they are others")
    parser.add_argument("--total-budget", help="for the cases that the author wrote")
    parser.add_argument("--time", metavar="REGEX", help="finds a time in what the program prints, to replace the clock")
    parser.add_argument("--rate", metavar="REGEX", help="the same for a rate")
    parser.add_argument("--no-default-features", action="store_true", help="of the program")
    parser.add_argument("--rounds", type=int, default=15)
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, arguments = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]

    workspace = metadata(options.folder)
    root = Path(workspace["workspace_root"])
    folders = {package["name"]: Path(package["manifest_path"]).parent for package in workspace["packages"]}
    (package,) = (name for name, folder in folders.items() if folder == options.folder.resolve())
    packages = options.kernels or [package]
    if not (engine := os.environ.get("AUTOTUNE_ENGINE")):
        subprocess.run(["cargo", "build", "--quiet", "--release", "-p", "cargo-tune"], cwd=ROOT, check=True)
        engine = str(ROOT / "target/release/cargo-tune")
    copy_workspace(root)
    selection = ["-p", package, *(["--no-default-features"] if options.no_default_features else [])]

    written = Copy(engine, selection, "written")
    searches = [written.tune(packages, *([f"--total-budget={options.total_budget}"] if options.total_budget else []))]
    programs = [written.build()]

    for folder in (COPY / folders[name].relative_to(root) for name in packages):
        (folder / "autotune.json").unlink()
        for file in folder.rglob("*.rs"):
            file.write_text(without_cases(file.read_text()))
    recorded = Copy(engine, selection, "recorded")
    print(recorded.run(engine, "record", *selection, "--", *arguments))
    searches.append(recorded.tune(packages, f"--total-budget={searches[0] / 2 / len(packages):.3f}"))
    print(recorded.run(engine, "confirm", *selection, "--", *arguments))
    programs.append(recorded.build())

    clock = (options.rate or options.time, bool(options.rate))
    rounds = [[time_of(program, arguments, *clock) for program in programs] for _ in range(options.rounds)]
    print("| Cases | Searching | Least time | Median time |\n|---|--:|--:|--:|")
    for program, seconds, times in zip(programs, searches, zip(*rounds)):
        print(f"| {program.name} | {seconds:.1f} s | {min(times):.4g} | {statistics.median(times):.4g} |")
    speed = statistics.median(before / after for before, after in rounds)
    print(f"\nThe recorded cases reach {speed:.1%} of the speed of the written ones, in the median round.")


if __name__ == "__main__":
    main()
