"""PyTorch, which uses oneDNN for convolutions and MKL for products. Filters are reordered outside the timing."""

from collections.abc import Iterator
from functools import partial

import torch
from with_onnx import oihw
from workloads import Array, Peer, Workload, from_python


def peers(_name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    torch.set_num_threads(1)
    kernel, t, result = workload.kernel, [torch.from_numpy(array) for array in inputs], torch.from_numpy(out)
    if kernel in ("matmul", "batch_matmul", "gemv"):
        yield from_python("PyTorch", partial(torch.matmul, *t, out=result))
    elif kernel == "dense_nt":
        yield from_python("PyTorch", lambda: torch.addmm(t[2], t[0], t[1].T, out=result).relu_())
    elif kernel in ("conv2d", "depthwise"):
        image = t[0][None].permute(0, 3, 1, 2)
        weights = torch.from_numpy(oihw(inputs[1])).contiguous(memory_format=torch.channels_last)
        groups = out.shape[-1] if kernel == "depthwise" else 1
        yield from_python("PyTorch", lambda: torch.conv2d(image, weights, groups=groups).permute(0, 2, 3, 1))
    elif kernel == "transpose":
        yield from_python("PyTorch", partial(result.copy_, t[0].T))
    elif kernel == "softmax":
        yield from_python("PyTorch", partial(torch.softmax, t[0], 1, out=result))
    elif kernel == "attention":
        (q, k, v), scale = t, out.shape[1] ** -0.5
        yield from_python("PyTorch, in steps", lambda: torch.mm(torch.softmax(q * scale @ k.T, 1), v, out=result))
        fused = torch.nn.functional.scaled_dot_product_attention
        yield from_python("PyTorch, fused", partial(fused, *(each[None, None] for each in t)))
    elif kernel == "matmul_i8":
        yield from_python("PyTorch", partial(torch._int_mm, t[0], t[1].T, out=result))
