#!/usr/bin/env python3
"""Checks the module of examples/python against NumPy, and times it beside NumPy and Numba on one core.

scripts/try-python builds the module and runs this.
"""

import os
import time
from collections.abc import Callable
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import fast_arrays
import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ROUNDS = 15
SECONDS_PER_SAMPLE = 0.05


def numpy_distances(x: Array, y: Array) -> Array:
    """By a matrix product, which is far faster than broadcasting but cancels digits."""
    out: Array = -2 * x @ y.T
    out += (x * x).sum(axis=1)[:, None]
    out += (y * y).sum(axis=1)
    return out


def numpy_softmax(x: Array) -> Array:
    out: Array = np.exp(x - x.max(axis=1, keepdims=True))
    out /= out.sum(axis=1, keepdims=True)
    return out


def numpy_histogram(values: Array) -> Array:
    return np.bincount(values, minlength=256)


def looped_distances(x: Array, y: Array) -> Array:
    out = np.zeros((x.shape[0], y.shape[0]), np.float32)
    for i in range(x.shape[0]):
        for j in range(y.shape[0]):
            total = np.float32(0)
            for d in range(x.shape[1]):
                gap = x[i, d] - y[j, d]
                total += gap * gap
            out[i, j] = total
    return out


def looped_softmax(x: Array) -> Array:
    out = np.zeros_like(x)
    for i in range(x.shape[0]):
        greatest, total = x[i].max(), np.float32(0)
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - greatest)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total
    return out


def looped_histogram(values: Array) -> Array:
    counts = np.zeros(256, np.uint64)
    for value in values:
        counts[value] += 1
    return counts


def sample(function: Callable[..., Array], arguments: list[Array]) -> float:
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS_PER_SAMPLE:
        function(*arguments)
        calls += 1
    return (time.perf_counter() - start) / calls


def compare(name: str, by_numpy: Callable[..., Array], looped: Callable[..., Array], arguments: list[Array]) -> None:
    functions = [getattr(fast_arrays, name), by_numpy, numba.njit(looped, fastmath=True)]
    expected = by_numpy(*[array.astype(np.float64) if array.dtype.kind == "f" else array for array in arguments])
    for function in functions:
        np.testing.assert_allclose(function(*arguments), expected, rtol=1e-4)
    rounds = np.array([[sample(function, arguments) for function in functions] for _ in range(ROUNDS)])
    ours, numpys, numbas = np.sort(rounds, axis=0)[: ROUNDS // 5].mean(axis=0)
    print(f"| {name} | {ours * 1e6:.0f} µs | {numpys / ours:.2f}× | {numbas / ours:.2f}× |")


def main() -> None:
    generator = np.random.default_rng(0)

    def matrix(rows: int, columns: int) -> Array:
        return generator.uniform(-1, 1, (rows, columns)).astype(np.float32)

    print(f"NumPy {np.__version__}, Numba {numba.__version__}\n")
    print("| Function | autotune | Over NumPy | Over Numba |\n| --- | --: | --: | --: |")
    compare("distances", numpy_distances, looped_distances, [matrix(512, 128), matrix(512, 128)])
    compare("softmax", numpy_softmax, looped_softmax, [matrix(256, 1024)])
    compare("histogram", numpy_histogram, looped_histogram, [generator.integers(0, 4, 1 << 18, np.uint8)])
    # Other layouts than those of the case must give the same results.
    x, y = matrix(70, 33).T, matrix(40, 140)[:, ::2]
    np.testing.assert_allclose(fast_arrays.distances(x, y), looped_distances(x, y), rtol=1e-4)


if __name__ == "__main__":
    main()
