"""Halide's Adams2019 autoscheduler, with its shipped cost model."""

from collections.abc import Callable, Iterator
from pathlib import Path

import halide as hl
from workloads import Array, Peer, Shape, Workload, from_python, interior

hl.load_plugin(str(next(Path(hl.__file__).parent.glob("*/*autoschedule_adams2019.*"))))

# Halide lists the contiguous axis first, so every index here is the reverse of numpy's.
i, j, n = hl.Var("i"), hl.Var("j"), hl.Var("n")


def reduction(indices: tuple[hl.Var, ...], term: hl.Expr) -> hl.Func:
    total = hl.Func("total")
    total[indices] = hl.f32(0)
    total[indices] += term
    return total


def over(extent: int) -> hl.RVar:
    return hl.RDom([(0, extent)]).x


def matmul(out: hl.Func, shape: Shape, a: hl.ImageParam, b: hl.ImageParam) -> None:
    k = over(shape[-1])
    out[j, i] = reduction((j, i), a[k, i] * b[j, k])[j, i]


def dense_nt(out: hl.Func, shape: Shape, a: hl.ImageParam, w: hl.ImageParam, bias: hl.ImageParam) -> None:
    k = over(shape[-1])
    out[j, i] = hl.max(reduction((j, i), a[k, i] * w[k, j])[j, i] + bias[j], hl.f32(0))


def batch_matmul(out: hl.Func, shape: Shape, a: hl.ImageParam, b: hl.ImageParam) -> None:
    k = over(shape[-1])
    out[j, i, n] = reduction((j, i, n), a[k, i, n] * b[j, k, n])[j, i, n]


def conv2d(out: hl.Func, shape: Shape, image: hl.ImageParam, w: hl.ImageParam) -> None:
    r = hl.RDom([(0, shape[-1]), (0, 3), (0, 3)])
    out[n, j, i] = reduction((n, j, i), image[r.x, j + r.y, i + r.z] * w[n, r.x, r.y, r.z])[n, j, i]


def depthwise(out: hl.Func, _shape: Shape, image: hl.ImageParam, w: hl.ImageParam) -> None:
    r = hl.RDom([(0, 3), (0, 3)])
    out[n, j, i] = reduction((n, j, i), image[n, j + r.x, i + r.y] * w[n, r.x, r.y])[n, j, i]


def gemv(out: hl.Func, shape: Shape, a: hl.ImageParam, v: hl.ImageParam) -> None:
    k = over(shape[-1])
    out[i] = reduction((i,), a[k, i] * v[k])[i]


def stencil5(out: hl.Func, _shape: Shape, a: hl.ImageParam) -> None:
    out[j, i] = hl.f32(0.2) * (a[j + 1, i + 1] + a[j + 1, i] + a[j + 1, i + 2] + a[j, i + 1] + a[j + 2, i + 1])


def transpose(out: hl.Func, _shape: Shape, a: hl.ImageParam) -> None:
    out[j, i] = a[i, j]


def pairwise_l2(out: hl.Func, shape: Shape, x: hl.ImageParam, y: hl.ImageParam) -> None:
    k = over(shape[-1])
    diff = x[k, i] - y[k, j]
    out[j, i] = reduction((j, i), diff * diff)[j, i]


def minplus(out: hl.Func, shape: Shape, a: hl.ImageParam, b: hl.ImageParam) -> None:
    k, least = over(shape[-1]), hl.Func("least")
    least[j, i] = hl.Float(32).max()
    least[j, i] = hl.min(least[j, i], a[k, i] + b[j, k])
    out[j, i] = least[j, i]


# Each definition takes the output, the first input's shape, and the inputs.
DEFINITIONS: dict[str, Callable[..., None]] = {
    **dict.fromkeys(("matmul_1024", "matmul_odd", "matmul_small"), matmul),
    **{
        f.__name__: f
        for f in (dense_nt, batch_matmul, conv2d, depthwise, gemv, stencil5, transpose, pairwise_l2, minplus)
    },
}


def fix_shape(buffer: hl.OutputImageParam, shape: Shape) -> None:
    """Give the compiler constant bounds and strides, and the autoscheduler its estimates."""
    stride = 1
    for index, extent in enumerate(reversed(shape)):
        buffer.dim(index).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent)
        stride *= extent


def peers(name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    params = [hl.ImageParam(hl.Float(32), len(shape), f"in{k}") for k, shape in enumerate(workload.input_shapes)]
    func, (out, padded) = hl.Func("out"), interior(workload, out)
    DEFINITIONS[name](func, workload.input_shapes[0], *params)
    for param, shape in zip(params, workload.input_shapes):
        fix_shape(param, shape)
    fix_shape(func.output_buffer(), out.shape)
    func.set_estimates([(0, extent) for extent in reversed(out.shape)])

    target, pipeline = hl.get_host_target(), hl.Pipeline(func)
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", {"parallelism": "1"}))
    kernel, buffers = pipeline.compile_to_callable(params, target), [hl.Buffer(array) for array in (*inputs, out)]
    yield Peer("Halide", from_python("", lambda: kernel(*buffers)).run, padded)
