"""OpenBLAS as numpy ships it, the `gemm` and `faer` crates, and the machine's limits."""

import ctypes
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Array, Peer, Workload, aligned, from_python, timed, windows

RIVALS = ctypes.CDLL(os.environ["RIVALS_LIBRARY"])
BLAS = ctypes.CDLL(str(next(Path(np.__file__).parent.with_name("numpy.libs").glob("libscipy_openblas64_*"))))
# Each limit's number in the library. All pass over 16 MiB.
LIMITS = {"fma": 0, "read": 1, "copy": 2, "stream": 3, "memcpy": 4}
LIMIT_ELEMENTS = 4 << 20


def native(function: Any, *arguments: Any) -> Any:
    """Bind all arguments but the last, the number of calls. Integers and arrays are passed as words."""
    words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
    bound = [ctypes.c_size_t(word) if isinstance(word, int) else word for word in words]
    return timed(lambda calls: function(*bound, ctypes.c_size_t(calls)))


def products(sizes: tuple[int, ...], inputs: list[Array], out: Array) -> Iterator[Peer]:
    """A third input is the bias of a dense layer, whose weights are transposed."""
    bias = inputs[2].ctypes.data if len(inputs) == 3 else 0
    words = [*sizes, int(bias != 0), inputs[0].ctypes.data, inputs[1].ctypes.data, out.ctypes.data, bias]
    product = (ctypes.c_size_t * len(words))(*words)
    if sizes[2] > 1:
        yield Peer("OpenBLAS", native(RIVALS.with_blas, product, BLAS.scipy_cblas_sgemm64_), lambda: out)
    if "ONLY_BLAS" not in os.environ:
        yield Peer("gemm", native(RIVALS.with_gemm, product), lambda: out)
        yield Peer("faer", native(RIVALS.with_faer, product), lambda: out)


def im2col(image: Array, weights: Array, patches: Array, out: Array) -> Any:
    np.copyto(patches, windows(image))
    flat = weights.reshape(-1, out.shape[-1])
    return np.matmul(patches.reshape(-1, len(flat)), flat, out=out.reshape(-1, out.shape[-1]))


def limits(names: list[str], source: Array, target: Array) -> Iterator[Peer]:
    for name in names:
        yield Peer(name, native(RIVALS.limit, LIMITS[name], source, target, LIMIT_ELEMENTS), None)


def peers(_name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    kernel, sizes = workload.kernel, workload.sizes
    if kernel in ("matmul", "matmul_parallel", "dense_nt"):
        yield from products((1, *sizes), inputs, out)
    elif kernel == "batch_matmul":
        yield from products(sizes, inputs, out)
    elif kernel == "conv2d":
        yield from_python("OpenBLAS", partial(im2col, inputs[0], inputs[1], aligned(windows(inputs[0]).shape), out))
    elif kernel == "gemv":
        yield from_python("OpenBLAS", partial(np.matmul, *inputs, out=out))
        yield from products((1, sizes[0], 1, sizes[1]), inputs, out)
        yield from limits(["read"], inputs[0], out)
    elif kernel == "transpose":
        yield Peer("faer", native(RIVALS.faer_transpose, sizes[0], inputs[0], out), lambda: out)
    if kernel in ("stencil5", "transpose"):
        yield from limits(["copy", "stream", "memcpy"], inputs[0], out)
    elif "ONLY_BLAS" not in os.environ:
        yield from limits(["fma"], out, out)
