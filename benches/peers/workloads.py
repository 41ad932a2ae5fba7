"""The twelve f32 workloads: shapes, operation counts, inputs and f64 references."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]
# Runs one workload and returns its result.
Call = Callable[[], Any]

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Workload:
    """A computation over row-major arrays; `flops` is its nominal operation count."""

    name: str
    input_shapes: tuple[Shape, ...]
    output_shape: Shape
    flops: int
    reference: Callable[..., Array]

    def inputs(self) -> list[Array]:
        rng = np.random.default_rng(0)
        arrays = [aligned(shape) for shape in self.input_shapes]
        for array in arrays:
            array[...] = rng.uniform(-1, 1, array.shape)
        return arrays

    def check(self, inputs: list[Array], output: Array) -> None:
        """Fail unless `output` agrees with the f64 reference, relative to its largest value."""
        expected = self.reference(*(x.astype(np.float64) for x in inputs))
        error = np.abs(output.reshape(self.output_shape) - expected).max() / np.abs(expected).max()
        if not error <= TOLERANCE:
            raise AssertionError(f"{self.name}: relative error {error:.3g}")


def aligned(shape: Shape) -> Array:
    """Return an f32 array of NaNs that starts on a cache line."""
    size = math.prod(shape)
    storage = np.full(size + 16, np.nan, np.float32)
    start = -storage.ctypes.data % 64 // 4
    return storage[start : start + size].reshape(shape)


def windows(image: Array) -> Array:
    """View an HWC image as its 3×3 patches, with axes (y, x, dy, dx, c)."""
    return np.moveaxis(np.lib.stride_tricks.sliding_window_view(image, (3, 3), (0, 1)), 2, -1)


def matmul(name: str, m: int, n: int, k: int, batch: Shape = ()) -> Workload:
    flops = 2 * m * n * k * math.prod(batch)
    return Workload(name, ((*batch, m, k), (*batch, k, n)), (*batch, m, n), flops, np.matmul)


def _dense_nt(a: Array, w: Array, bias: Array) -> Any:
    return np.maximum(bias + a @ w.T, 0)


def _conv2d(image: Array, weights: Array) -> Any:
    return np.tensordot(windows(image), weights, 3)


def _depthwise(image: Array, weights: Array) -> Any:
    return (windows(image) * weights).sum((2, 3))


def _stencil5(a: Array) -> Any:
    return 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])


def _pairwise_l2(x: Array, y: Array) -> Any:
    return np.stack([((row - y) ** 2).sum(1) for row in x])


def _minplus(a: Array, b: Array) -> Any:
    return np.stack([(row[:, None] + b).min(0) for row in a])


WORKLOADS = {
    workload.name: workload
    for workload in (
        matmul("matmul_1024", 1024, 1024, 1024),
        matmul("matmul_odd", 257, 509, 383),
        matmul("matmul_small", 48, 48, 48),
        Workload("dense_nt", ((128, 768), (3072, 768), (3072,)), (128, 3072), 2 * 128 * 3072 * 768, _dense_nt),
        matmul("batch_matmul", 128, 128, 64, batch=(12,)),
        Workload("conv2d", ((58, 58, 64), (3, 3, 64, 64)), (56, 56, 64), 2 * 56**2 * 9 * 64**2, _conv2d),
        Workload("depthwise", ((114, 114, 32), (3, 3, 32)), (112, 112, 32), 2 * 112**2 * 9 * 32, _depthwise),
        Workload("gemv", ((4096, 1024), (1024,)), (4096,), 2 * 4096 * 1024, np.matmul),
        Workload("stencil5", ((2048, 2048),), (2046, 2046), 5 * 2046**2, _stencil5),
        Workload("transpose", ((2048, 2048),), (2048, 2048), 0, np.transpose),
        Workload("pairwise_l2", ((512, 128), (512, 128)), (512, 512), 3 * 512**2 * 128, _pairwise_l2),
        Workload("minplus", ((512, 512), (512, 512)), (512, 512), 2 * 512**3, _minplus),
    )
}
