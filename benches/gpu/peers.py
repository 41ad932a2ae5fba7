"""Times cuBLAS, autotuned Triton and a plain copy at the sizes of the records in an autotune.json, on the first GPU."""

import json
import statistics
import sys
from pathlib import Path

import torch
import triton
import triton.language as tl

COPY_ELEMENTS = 1 << 26
CONFIGS = [
    triton.Config({"ROWS": rows, "COLUMNS": columns, "DEPTH": depth}, num_warps=warps)
    for rows, columns in [(32, 32), (32, 64), (64, 64), (64, 128), (128, 128)]
    for depth in [1, 4, 8]
    for warps in [4, 8]
]


@triton.autotune(CONFIGS, key=["m", "n", "k", "IS_MINPLUS"])
@triton.jit
def product(
    a,
    b,
    out,
    m,
    n,
    k,
    b_depth_stride,
    b_column_stride,
    IS_MINPLUS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """Outer products, since `tl.dot` only multiplies and adds. The tiles must divide the sizes, which spares masks."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    tile = tl.full((ROWS, COLUMNS), float("inf") if IS_MINPLUS else 0.0, tl.float32)
    for start in range(0, k, DEPTH):
        for step in tl.static_range(DEPTH):
            left = tl.load(a + rows * k + (start + step))[:, None]
            right = tl.load(b + (start + step) * b_depth_stride + columns * b_column_stride)[None, :]
            if IS_MINPLUS:
                tile = tl.minimum(tile, left + right)
            else:
                tile += (left - right) * (left - right)
    tl.store(out + rows[:, None] * n + columns[None, :], tile)


def seconds(call):
    """As the tuner times a variant: calls back to back between two events, after a warm-up."""
    call()
    samples = []
    for _ in range(24):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(4):
            call()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) / 4e3)
    return statistics.mean(sorted(samples)[:8])


def matrix(rows, columns):
    return torch.rand(rows, columns, device="cuda")


def cublas(m, n, k):
    torch.backends.cuda.matmul.allow_tf32 = False
    a, b, c = matrix(m, k), matrix(k, n), matrix(m, n)
    return seconds(lambda: torch.mm(a, b, out=c))


def with_triton(m, n, k, is_minplus):
    a, b, out = matrix(m, k), matrix(k, n) if is_minplus else matrix(n, k).T, matrix(m, n)

    def call():
        product[lambda tile: (m // tile["ROWS"], n // tile["COLUMNS"])](a, b, out, m, n, k, *b.stride(), is_minplus)

    taken, last = seconds(call), a[-1, :, None]
    expected = (last + b).amin(0) if is_minplus else (last - b).square().sum(0)
    torch.testing.assert_close(out[-1], expected, rtol=1e-4, atol=1e-4)
    return taken


def copy(elements):
    """The time in which a copy reads and writes this many floats in all."""
    source, target = matrix(1, COPY_ELEMENTS), matrix(1, COPY_ELEMENTS)
    return seconds(lambda: target.copy_(source)) * elements / (2 * COPY_ELEMENTS)


# The peer, its seconds for a record's sizes, and the share of its speed that is aimed at.
PEERS = {
    "matmul": ("cuBLAS", lambda it: cublas(it["m"], it["n"], it["k"]), 0.9),
    "transpose": ("copy", lambda it: copy(it["src"] + it["dst"]), 0.85),
    "stencil5": ("copy", lambda it: copy(it["src"] + it["dst"]), 0.85),
    "gemv": ("copy", lambda it: copy(it["a"] + it["x"] + it["y"]), 0.85),
    "minplus": ("Triton", lambda it: with_triton(it["n"], it["n"], it["n"], True), 1.0),
    "pairwise_l2": ("Triton", lambda it: with_triton(it["m"], it["n"], it["dim"], False), 1.0),
}


def main(path):
    kernels = json.loads(Path(path).read_text())["kernels"]
    print(f"Peers on {torch.cuda.get_device_name()}, with PyTorch {torch.__version__} and Triton {triton.__version__}")
    print("| Kernel | Tuned on | Tuned | Peer | Peer's time | Share of its speed | Aim |\n" + "|---" * 7 + "|")
    for name, (peer, measure, aim) in PEERS.items():
        for record in kernels[f"kernels::{name}_gpu"]:
            ours, theirs = record["seconds"], measure(record["sizes"])
            times = f"{1e3 * ours:.4f} ms | {peer} | {1e3 * theirs:.4f} ms"
            print(f"| `{name}` | {record['machine']} | {times} | {theirs / ours:.0%} | {aim:.0%} |")


if __name__ == "__main__":
    main(sys.argv[1])
