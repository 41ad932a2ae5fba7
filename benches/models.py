#!/usr/bin/env python3
"""Installs llama.cpp and ONNX Runtime, checks examples/models against their outputs, and times both sides in turns.

It needs Linux, Python 3.11 and a C++ compiler. The first run builds llama.cpp, which takes a few minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SCRIPTS = ROOT / "benches" / "model_peers"
EXAMPLES = ROOT / "examples" / "models"
PROGRAMS = Path(os.environ.get("CARGO_TARGET_DIR", EXAMPLES / "target")).resolve() / "release"
LLAMA_CPP = "llama_cpp_python-0.3.38"
LLAMA, BERT = "SmolLM2-135M-Instruct", "all-MiniLM-L6-v2"

DECODING_STEPS = 64
# A turn of the encoder embeds about this many tokens.
TOKENS_IN_A_TURN = 1536
# Threads spin for a while after their work, which must not slow the next turn.
PAUSE_SECONDS = 0.1
PROMPT = "In 1969, two astronauts walked on the Moon. The story of their flight begins"
SENTENCES = ["A man plays the guitar.", "Où est la gare?", " ".join(["Plain loops can run whole networks."] * 25)]
EMBEDDING_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Row:
    task: str
    format: str
    tokens: int

    def __str__(self) -> str:
        return f"{self.task}-{self.format.lower()}" + (f"-{self.tokens}" if self.task == "embed" else "")

    def model(self) -> tuple[str, str]:
        """The kind and the path that a server takes."""
        return (self.format, BERT) if self.task == "embed" else ("llama", f"{LLAMA}/{self.format}.gguf")

    def tokens_per_second(self, server: "Server") -> float:
        tokens = [1000 + 37 * position for position in range(self.tokens)]
        if self.task == "embed":
            return self.tokens / float(median(server.ask(tokens, TOKENS_IN_A_TURN // self.tokens)))
        if self.task == "prompt":
            return self.tokens / float(server.ask(tokens, 0)[0])
        return DECODING_STEPS / float(server.ask(tokens, DECODING_STEPS)[1])


ROWS = [
    *(Row("decode", format, 16) for format in ("Q4_0", "Q8_0", "F16", "BF16")),
    *(Row("prompt", format, 128) for format in ("Q4_0", "Q8_0")),
    *(Row("embed", format, tokens) for format in ("f32", "int8") for tokens in (16, 32, 64, 128, 256)),
]


@dataclass
class Server:
    process: subprocess.Popen[str]

    def ask(self, request: list[int] | str, count: int) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps([request, count]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.process.args!r} has failed; see above"))


@contextmanager
def serving(*command: str | Path) -> Iterator[Server]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Server(process)


def run(*command: str | Path) -> None:
    """Only the results go to standard output."""
    subprocess.run(command, check=True, stdout=sys.stderr)


def set_up(folder: Path) -> None:
    """Install what `folder` lacks of the peers and the models, and work there from now on."""
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ["PATH"] = f"{folder / 'venv/bin'}{os.pathsep}{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = str(folder / LLAMA_CPP)
    os.environ["LLAMA_CPP_LIB_PATH"] = str(folder / f"{LLAMA_CPP}-build/bin")

    requirements, installed = SCRIPTS / "requirements.txt", Path("installed.txt")
    if not installed.exists() or installed.read_text() != requirements.read_text():
        run(sys.executable, "-m", "venv", "venv")
        run("pip", "install", "-q", "-r", requirements)
        installed.write_text(requirements.read_text())
    if not Path(f"{LLAMA_CPP}-build/bin/libllama.so").exists():
        # Ready-made builds lack this CPU's instructions, and are several times slower.
        run(
            "pip",
            "download",
            "-q",
            "--no-deps",
            "--no-build-isolation",
            "--no-binary=:all:",
            LLAMA_CPP.replace("-", "=="),
        )
        with tarfile.open(f"{LLAMA_CPP}.tar.gz") as sources:
            sources.extractall(filter="data")
        options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DBUILD_SHARED_LIBS=ON"]
        options += [f"-DLLAMA_BUILD_{part}=OFF" for part in ("APP", "COMMON", "EXAMPLES", "SERVER", "TESTS", "TOOLS")]
        run("cmake", "-S", f"{LLAMA_CPP}/vendor/llama.cpp", "-B", f"{LLAMA_CPP}-build", *options)
        run("cmake", "--build", f"{LLAMA_CPP}-build", "--target", "llama")
    run("python", SCRIPTS / "convert.py")


def output_of(program: str, *arguments: str) -> str:
    return subprocess.run([PROGRAMS / program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def check_text() -> bool:
    model = f"{LLAMA}/F16.gguf"
    ours = output_of("complete", "--model", model, "--raw", "--max-tokens", str(DECODING_STEPS), PROMPT)[:-1]
    with serving("python", SCRIPTS / "serve.py", "llama", model, "1") as peer:
        theirs = peer.ask(PROMPT, DECODING_STEPS)
    verdict = "equals llama.cpp's" if ours == theirs else f"is {ours!r}, **but llama.cpp's is** {theirs!r}"
    print(f"- The greedy text in F16 {verdict}.")
    return bool(ours == theirs)


def check_embeddings() -> bool:
    with serving("python", SCRIPTS / "serve.py", "f32", BERT, "1") as peer:
        expected = {sentence: peer.ask(sentence, 0) for sentence in SENTENCES}
    with serving("python", SCRIPTS / "serve.py", "int8", BERT, "1") as peer:
        their_int8 = {sentence: peer.ask(sentence, 0) for sentence in SENTENCES}

    def ours(*flags: str) -> dict[str, list[float]]:
        lines = output_of("embed", "--model", BERT, "--json", *flags, "A query.", *SENTENCES).splitlines()
        return {line["sentence"]: line["embedding"] for line in map(json.loads, lines)}

    def error(found: dict[str, list[float]]) -> float:
        return max(float(abs(x - y)) for sentence in SENTENCES for x, y in zip(found[sentence], expected[sentence]))

    in_f32, in_int8, limit = error(ours()), error(ours("--int8")), 2 * error(their_int8)
    print(
        f"- Embeddings in f32 are within {in_f32:.1e} of ONNX Runtime's, and may be within {EMBEDDING_TOLERANCE:.0e}."
    )
    print(f"- In 8 bits they are within {in_int8:.1e} of those, and may be twice as far as its own {limit / 2:.1e}.")
    return in_f32 <= EMBEDDING_TOLERANCE and in_int8 <= limit


def compare(rows: list[Row], threads: int, rounds: int) -> Iterator[tuple[Row, float, float]]:
    """Yield our speed and the peer's, each as the mean of the fastest third of its turns."""
    for model, group in groupby(rows, Row.model):
        with (
            serving(PROGRAMS / "timing", *model, str(threads)) as ours,
            serving("python", SCRIPTS / "serve.py", *model, str(threads)) as peer,
        ):
            # Neither is timed while the other loads, or before it has touched its weights.
            for server in (ours, peer):
                server.ask([1000, 1001], 2)
            for row in group:
                speeds: list[list[float]] = [[], []]
                for _ in range(rounds):
                    for server, turns in zip((ours, peer), speeds):
                        time.sleep(PAUSE_SECONDS)
                        turns.append(row.tokens_per_second(server))
                our_speed, their_speed = (mean(sorted(turns)[-max(1, rounds // 3) :]) for turns in speeds)
                yield row, our_speed, their_speed


def print_table(rows: list[Row], thread_counts: list[int], rounds: int) -> None:
    print("\n| Row | Threads | Against | Our tokens a second | Its | Ratio |\n|---|--:|---|--:|--:|--:|")
    for threads in thread_counts:
        encoder_ratios: dict[str, list[float]] = {}
        for row, ours, theirs in compare(rows, threads, rounds):
            peer = "ONNX Runtime" if row.task == "embed" else "llama.cpp"
            print(f"| {row} | {threads} | {peer} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f}× |", flush=True)
            if row.task == "embed":
                encoder_ratios.setdefault(row.format, []).append(ours / theirs)
        for format, ratios in encoder_ratios.items():
            print(f"| embed-{format}, geometric mean | {threads} | ONNX Runtime | | | {geometric_mean(ratios):.2f}× |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"beginnings or patterns of {', '.join(map(str, ROWS))}; default: all")
    parser.add_argument("--rounds", type=int, default=6, help="turns for each side and row; 0 only checks (default: 6)")
    parser.add_argument("--threads", type=int, action="append", help="may be repeated (default: 1 and 2)")
    parser.add_argument("--peers", type=Path, default=ROOT / "target/model-peers", help="the folder of the set-up")
    parser.add_argument("--no-build", action="store_true", help="use our programs as they were last built")
    parser.add_argument("--no-check", action="store_true", help="do not compare outputs")
    args = parser.parse_args()
    for pattern in args.rows:
        if not any(fnmatch(str(row), f"{pattern}*") for row in ROWS):
            parser.error(f"there is no row {pattern}; --help lists them")
    rows = [row for row in ROWS if any(fnmatch(str(row), f"{pattern}*") for pattern in args.rows or [""])]

    if not args.no_build:
        run("cargo", "build", "--release", "--no-default-features", "--manifest-path", EXAMPLES / "Cargo.toml")
    set_up(args.peers.resolve())
    checks = dict.fromkeys(check_embeddings if row.task == "embed" else check_text for row in rows)
    verdicts = [] if args.no_check else [check() for check in checks]
    if args.rounds > 0:
        print_table(rows, args.threads or [1, 2], args.rounds)
    if not all(verdicts):
        sys.exit("Our outputs differ from the peers'; see above the table.")


if __name__ == "__main__":
    main()
