"""Every workload of the benchmark: its kernel and sizes, its arrays, its operation count and an f64 reference."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Workload:
    """A computation over row-major arrays. The output starts as zeros."""

    kernel: str
    sizes: Shape
    input_shapes: tuple[Shape, ...]
    output_shape: Shape
    flops: int
    reference: Callable[..., Any]
    dtype: str = "float32"
    # Where it differs from the output's.
    input_dtype: str | None = None
    # Inputs whose values matter. They come before the random ones.
    given: Callable[[], list[Array]] = list

    def inputs(self) -> list[Array]:
        rng = np.random.default_rng(0)
        arrays = [aligned(shape, self.input_dtype or self.dtype) for shape in self.input_shapes]
        for array in arrays:
            if array.dtype.kind == "f":
                array[...] = rng.uniform(-1, 1, array.shape)
            else:
                array[...] = np.frombuffer(rng.bytes(array.nbytes), array.dtype).reshape(array.shape)
        return self.given() + arrays


@dataclass(frozen=True)
class Peer:
    """One way to run a workload. `run(calls)` returns the seconds that they took."""

    name: str
    run: Callable[[int], float]
    # Gives the last call's result. The machine's limits have none.
    result: Callable[[], Any] | None
    note: str = ""
    # How far its integer results may be off, if it rounds or saturates in its own way.
    slack: float = 0


def timed(repeat: Callable[[int], object]) -> Callable[[int], float]:
    def run(calls: int) -> float:
        start = time.perf_counter()
        repeat(calls)
        return time.perf_counter() - start

    return run


def from_python(name: str, call: Callable[[], Any], slack: float = 0) -> Peer:
    """A peer that is called from a Python loop, and returns its result."""

    def repeat(calls: int) -> None:
        for _ in range(calls):
            call()

    return Peer(name, timed(repeat), call, slack=slack)


def aligned(shape: Shape, dtype: str = "float32") -> Array:
    """Return an array of zeros that starts on a cache line."""
    size = math.prod(shape)
    storage = np.zeros(size + 64, dtype)
    start = -storage.ctypes.data % 64 // storage.itemsize
    return storage[start : start + size].reshape(shape)


def interior(workload: Workload, out: Array) -> tuple[Array, Callable[[], Array]]:
    """Return the output for a compiler, whose stencil has no border, and what gives that in the workload's shape."""
    if workload.kernel != "stencil5":
        return out, lambda: out
    inner = aligned(out[1:-1, 1:-1].shape)
    return inner, lambda: np.pad(inner, 1)


def windows(image: Array, taps: int = 3) -> Array:
    """View an HWC image as its patches, with axes (y, x, dy, dx, c)."""
    return np.moveaxis(sliding_window_view(image, (taps, taps), (0, 1)), 2, -1)  # type: ignore[call-overload, unused-ignore]


def product(kernel: str, m: int, n: int, k: int) -> Workload:
    return Workload(kernel, (m, n, k), ((m, k), (k, n)), (m, n), 2 * m * n * k, np.matmul)


def dense(m: int, n: int, k: int) -> Workload:
    shapes = ((m, k), (n, k), (n,))
    return Workload("dense_nt", (m, n, k), shapes, (m, n), 2 * m * n * k, lambda x, w, b: np.maximum(b + x @ w.T, 0))


def conv2d(h: int, w: int, c: int) -> Workload:
    shapes, flops = ((h + 2, w + 2, c), (3, 3, c, c)), 18 * h * w * c * c
    return Workload("conv2d", (h, w, c, c), shapes, (h, w, c), flops, lambda x, f: np.tensordot(windows(x), f, 3))


def depthwise(h: int, w: int, c: int) -> Workload:
    shapes, flops = ((h + 2, w + 2, c), (3, 3, c)), 18 * h * w * c
    return Workload("depthwise", (h, w, c), shapes, (h, w, c), flops, lambda x, f: (windows(x) * f).sum((2, 3)))


def gemv(rows: int, cols: int) -> Workload:
    return Workload("gemv", (rows, cols), ((rows, cols), (cols,)), (rows,), 2 * rows * cols, np.matmul)


def stencil5(n: int) -> Workload:
    def reference(a: Array) -> Any:
        return np.pad(0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]), 1)

    return Workload("stencil5", (n,), ((n, n),), (n, n), 5 * (n - 2) ** 2, reference)


def transpose(n: int) -> Workload:
    return Workload("transpose", (n, n), ((n, n),), (n, n), 0, np.transpose)


def pairwise_l2(m: int, n: int, dim: int) -> Workload:
    def reference(x: Array, y: Array) -> Any:
        return np.stack([((row - y) ** 2).sum(1) for row in x])

    return Workload("pairwise_l2", (m, n, dim), ((m, dim), (n, dim)), (m, n), 3 * m * n * dim, reference)


def minplus(n: int) -> Workload:
    def reference(a: Array, b: Array) -> Any:
        return np.stack([(row[:, None] + b).min(0) for row in a])

    return Workload("minplus", (n,), ((n, n), (n, n)), (n, n), 2 * n**3, reference)


def skinny(m: int, n: int, k: int) -> Workload:
    return Workload("skinny", (m, n, k), ((m, k), (n, k)), (m, n), 2 * m * n * k, lambda a, b: a @ b.T)


def contracted(
    kernel: str, sizes: Shape, shapes: tuple[Shape, ...], out: Shape, depth: int, reference: Any
) -> Workload:
    return Workload(kernel, sizes, shapes, out, 2 * depth * math.prod(out), reference)


def patches(image: Array, taps: int) -> Any:
    """View the last two axes as (y, x, dy, dx)."""
    return sliding_window_view(image, (taps, taps), (-2, -1))  # type: ignore[call-overload, unused-ignore]


def softmax(x: Array) -> Any:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def box_blur(image: Array) -> Any:
    return patches(np.pad(image, 1, "edge"), 3).sum((2, 3)) // 9


def conv1d_padded(x: Array, w: Array) -> Any:
    padded = sliding_window_view(np.pad(x, ((0, 0), (4, 4))), 9, 1)
    return np.einsum("itk,oik->ot", padded[:, ::2], w, optimize=True)


def nbody(position: Array, mass: Array) -> Any:
    offsets = (position - here for here in position)
    return np.stack([(mass * ((each**2).sum(1) + 1e-3) ** -1.5) @ each for each in offsets])


def nearest_centre(x: Array, centres: Array) -> Any:
    """In f32 and in the kernel's order, since rounding decides near ties."""
    columns = zip(x.T.astype(np.float32), centres.T.astype(np.float32))
    return np.argmin(sum((ours[:, None] - theirs) ** 2 for ours, theirs in columns), 1)


def sparse_pattern() -> list[Array]:
    return [np.arange(4097, dtype=np.uintp) * 32, np.arange(4096 * 32, dtype=np.uintp) * 7919 % 4096]


def sparse_times_dense(_starts: Array, columns: Array, values: Array, dense: Array) -> Any:
    return np.stack([row @ dense[at] for row, at in zip(values, columns.astype(int).reshape(values.shape))])


def forward_substitute(lower: Array, right: Array) -> Any:
    return np.linalg.solve(np.eye(len(right)) + np.tril(lower, -1) / len(right), right)


def patterned_layer(x: Array) -> Any:
    """The weights are those of `Layer::patterned`."""
    quants = (np.arange(2048 * 64)[:, None] * 31 + np.arange(32) * 7).astype(np.int8)
    return 0.01 * quants.reshape(2048, -1) @ x


# fmt: off
TWELVE = {
    "matmul_1024": product("matmul", 1024, 1024, 1024),
    "matmul_odd": product("matmul", 257, 509, 383),
    "matmul_small": product("matmul", 48, 48, 48),
    "dense_nt": dense(128, 3072, 768),
    "batch_matmul": contracted("batch_matmul", (12, 128, 128, 64), ((12, 128, 64), (12, 64, 128)), (12, 128, 128), 64,
                               np.matmul),
    "conv2d": conv2d(56, 56, 64),
    "depthwise": depthwise(112, 112, 32),
    "gemv": gemv(4096, 1024),
    "stencil5": stencil5(2048),
    "transpose": transpose(2048),
    "pairwise_l2": pairwise_l2(512, 512, 128),
    "minplus": minplus(512),
}

TEN_TIMES = {
    "matmul_1024": product("matmul", 2206, 2206, 2206),
    "dense_nt": dense(1280, 3072, 768),
    "conv2d": conv2d(177, 177, 64),
    "depthwise": depthwise(354, 354, 32),
    "gemv": gemv(40960, 1024),
    "stencil5": stencil5(6476),
    "transpose": transpose(6476),
    "pairwise_l2": pairwise_l2(1619, 1619, 128),
    "minplus": minplus(1103),
}

OTHERS = {
    "gemm_tn": Workload("gemm_tn", (512,) * 3, ((512, 512),) * 2, (512, 512), 2 * 512**3, lambda a, b: 1.5 * a.T @ b,
                        "float64"),
    "column_major": contracted("column_major", (600, 640), ((600, 640),) * 2, (600, 600), 600,
                               lambda a, b: 0.5 * b[:, :600] @ a[:, :600]),
    "tall": skinny(8192, 24, 128),
    "flat": skinny(12, 1024, 256),
    "deep": skinny(32, 32, 16384),
    "conv_nchw": contracted("conv_nchw", (56, 32, 48), ((32, 58, 58), (48, 32, 3, 3)), (48, 56, 56), 288,
                            lambda x, f: np.einsum("iyxab,oiab->oyx", patches(x, 3), f, optimize=True)),
    "conv_strided": contracted("conv_strided", (28, 5, 2, 24, 64), ((59, 59, 24), (64, 5, 5, 24)), (28, 28, 64), 600,
                               lambda x, f: np.einsum("yxabi,oabi->yxo", windows(x, 5)[::2, ::2], f, optimize=True)),
    "fir": contracted("fir", (65536, 63), ((65598,), (63,)), (65536,), 63, lambda x, w: np.convolve(x, w, "valid")),
    "filter5x5": contracted("filter5x5", (512,), ((516, 516), (5, 5)), (512, 512), 25,
                            lambda x, w: np.tensordot(patches(x, 5), w, 2)),
    "contraction": contracted("contraction", (24,), ((24,) * 4,) * 2, (24,) * 4, 576,
                              lambda x, y: np.einsum("aecf,dfbe->abcd", x, y, optimize=True)),
    "max_times": contracted("max_times", (384,), ((384, 384),) * 2, (384, 384), 384,
                            lambda a, b: np.stack([(row * b).max(1) for row in a])),
}

# These are compared by time, and count no operations.
WIDER = {
    "softmax": Workload("softmax", (512, 1024), ((512, 1024),), (512, 1024), 0, softmax),
    "attention": Workload("attention", (512, 64), ((512, 64),) * 3, (512, 64), 0,
                          lambda q, k, v: softmax(q @ k.T / 8) @ v),
    "matmul_i8": Workload("matmul_i8", (256, 1024, 1024), ((256, 1024), (1024, 1024)), (256, 1024), 0,
                          lambda a, b: a @ b.T, "int32", "int8"),
    "box_blur": Workload("box_blur", (1080, 1920), ((1080, 1920),), (1080, 1920), 0, box_blur, "uint8"),
    "conv1d_padded": Workload("conv1d_padded", (16000, 32, 64, 9, 2), ((32, 16000), (64, 32, 9)), (64, 8000), 0,
                              conv1d_padded),
    "syrk": Workload("syrk", (768, 512, 776), ((768, 512),), (768, 776), 0,
                     lambda a: np.pad(np.tril(1.5 * a @ a.T), ((0, 0), (0, 8))), "float64"),
    "nbody": Workload("nbody", (), ((4096, 3), (4096,)), (4096, 3), 0, nbody),
    "nearest_centre": Workload("nearest_centre", (20000, 64, 32), ((20000, 32), (64, 32)), (20000,), 0,
                               nearest_centre, "uint32", "float32"),
    "gemv_iter": Workload("gemv_iter", (768,), ((768, 768), (768,)), (768,), 0, np.matmul),
    "largest_row_norm": Workload("largest_row_norm", (1024, 1024), ((1024, 1024),), (1,), 0,
                                 lambda a: np.linalg.norm(a, axis=1).max(keepdims=True)),
    "small_product_8": Workload("small_product", (8,), ((8, 8),) * 2, (8, 8), 0, np.matmul, "float64"),
    "small_product_24": Workload("small_product", (24,), ((24, 24),) * 2, (24, 24), 0, np.matmul, "float64"),
    "sparse_times_dense": Workload("sparse_times_dense", (4096, 64), ((4096, 32), (4096, 64)), (4096, 64), 0,
                                   sparse_times_dense, given=sparse_pattern),
    "forward_substitute": Workload("forward_substitute", (1024,), ((1024, 1024), (1024,)), (1024,), 0,
                                   forward_substitute, "float64"),
    "apply": Workload("apply", (), ((2048,),), (2048,), 0, patterned_layer),
}
# fmt: on


def named(name: str) -> Workload:
    """Besides the tables' names, there are `NAME*10` and `KERNEL:N` for a square product."""
    if name.endswith("*10"):
        return TEN_TIMES[name.removesuffix("*10")]
    if ":" in name:
        kernel, size = name.split(":")
        return product(kernel, int(size), int(size), int(size))
    return (TWELVE | OTHERS | WIDER)[name]
