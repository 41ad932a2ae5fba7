"""TVM MetaSchedule: tunes each workload once with 256 trials, keeps the module, and loads it for timing.

Run as a script, it tunes the workloads that have no module yet in the folder that it is given.
"""

import contextlib
import importlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import tvm
from tvm import te
from tvm.s_tir import meta_schedule as ms
from tvm.target import Target, codegen
from workloads import TWELVE, Array, Peer, Shape, Workload, aligned, interior

TRIALS = 256


def axis(extent: int) -> tvm.tirx.IterVar:
    return te.reduce_axis((0, extent))


def matmul(shape: Shape, a: te.Tensor, b: te.Tensor) -> te.Tensor:
    k = axis(a.shape[1])
    return te.compute(shape, lambda i, j: te.sum(a[i, k] * b[k, j], k))


def dense_nt(shape: Shape, a: te.Tensor, w: te.Tensor, bias: te.Tensor) -> te.Tensor:
    k = axis(a.shape[1])
    product = te.compute(shape, lambda i, j: te.sum(a[i, k] * w[j, k], k), name="product")
    return te.compute(shape, lambda i, j: te.max(product[i, j] + bias[j], 0.0))


def batch_matmul(shape: Shape, a: te.Tensor, b: te.Tensor) -> te.Tensor:
    k = axis(a.shape[2])
    return te.compute(shape, lambda n, i, j: te.sum(a[n, i, k] * b[n, k, j], k))


def conv2d(shape: Shape, image: te.Tensor, w: te.Tensor) -> te.Tensor:
    dy, dx, ci = axis(3), axis(3), axis(image.shape[2])
    return te.compute(shape, lambda y, x, co: te.sum(image[y + dy, x + dx, ci] * w[dy, dx, ci, co], [dy, dx, ci]))


def depthwise(shape: Shape, image: te.Tensor, w: te.Tensor) -> te.Tensor:
    dy, dx = axis(3), axis(3)
    return te.compute(shape, lambda y, x, c: te.sum(image[y + dy, x + dx, c] * w[dy, dx, c], [dy, dx]))


def gemv(shape: Shape, a: te.Tensor, v: te.Tensor) -> te.Tensor:
    k = axis(a.shape[1])
    return te.compute(shape, lambda i: te.sum(a[i, k] * v[k], k))


def stencil5(shape: Shape, a: te.Tensor) -> te.Tensor:
    return te.compute(
        shape, lambda i, j: 0.2 * (a[i + 1, j + 1] + a[i, j + 1] + a[i + 2, j + 1] + a[i + 1, j] + a[i + 1, j + 2])
    )


def transpose(shape: Shape, a: te.Tensor) -> te.Tensor:
    return te.compute(shape, lambda i, j: a[j, i])


def pairwise_l2(shape: Shape, x: te.Tensor, y: te.Tensor) -> te.Tensor:
    k = axis(x.shape[1])
    return te.compute(shape, lambda i, j: te.sum((x[i, k] - y[j, k]) * (x[i, k] - y[j, k]), k))


def minplus(shape: Shape, a: te.Tensor, b: te.Tensor) -> te.Tensor:
    k = axis(a.shape[1])
    return te.compute(shape, lambda i, j: te.min(a[i, k] + b[k, j], k))


DEFINITIONS: dict[str, Callable[..., te.Tensor]] = {
    **dict.fromkeys(("matmul_1024", "matmul_odd", "matmul_small"), matmul),
    **{
        f.__name__: f
        for f in (dense_nt, batch_matmul, conv2d, depthwise, gemv, stencil5, transpose, pairwise_l2, minplus)
    },
}


def prim_func(name: str, workload: Workload) -> tvm.tirx.PrimFunc:
    inputs = [te.placeholder(shape, "float32", f"in{i}") for i, shape in enumerate(workload.input_shapes)]
    out, _ = interior(workload, aligned(workload.output_shape))
    return te.create_prim_func([*inputs, DEFINITIONS[name](out.shape, *inputs)])


def build(module: tvm.IRModule, target: Target, _params: object = None) -> tvm.runtime.Module:
    """Build a candidate without the default builder's import of every tensor intrinsic.

    That import would recur with each batch and can by itself exceed the 30 s build timeout.
    """
    return tvm.tirx.build(module, target=target)


def module_path(folder: Path, name: str) -> Path:
    """A module is tuned for one CPU, so each CPU has a folder."""
    return folder / str(codegen.llvm_get_system_cpu()) / f"{name}.so"


def tune(name: str, module: Path) -> None:
    target = Target({"kind": "llvm", "mcpu": codegen.llvm_get_system_cpu(), "num-cores": 1})
    func = prim_func(name, TWELVE[name])
    with tempfile.TemporaryDirectory() as work_dir, contextlib.redirect_stdout(sys.stderr):
        start = time.perf_counter()
        builder = ms.builder.LocalBuilder(max_workers=1, f_build=build)
        database = ms.tune_tir(func, target, work_dir, TRIALS, builder=builder, num_tuning_cores=1, seed=1)
        seconds = time.perf_counter() - start
        schedule = ms.tir_integration.compile_tir(database, func, target)
        facts = {"tuning_seconds": seconds, "trials": len(database.get_all_tuning_records())}
    module.parent.mkdir(parents=True, exist_ok=True)
    module.with_suffix(".json").write_text(json.dumps(facts))
    build(schedule.mod, target).export_library(str(module))


def peers(name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    path, (out, padded) = module_path(Path(os.environ["TVM_MODULES"]), name), interior(workload, out)
    module = tvm.runtime.load_module(str(path))
    tensors = [tvm.runtime.from_dlpack(array) for array in (*inputs, out)]

    def run(calls: int) -> float:
        """TVM's own timer spares it the cost of a call from Python."""
        return float(module.time_evaluator("main", tvm.cpu(), number=calls, repeat=1)(*tensors).mean) * calls

    yield Peer("TVM", run, padded, path.with_suffix(".json").read_text())


def main() -> None:
    # Worker processes inherit these. With binding off, TVM leaves CPU affinity to the caller.
    os.environ.update(TVM_NUM_THREADS="1", TVM_BIND_THREADS="0", OMP_NUM_THREADS="1")
    modules = {name: module_path(Path(sys.argv[1]), name) for name in TWELVE}
    missing = {name: module for name, module in modules.items() if not module.exists()}
    if missing:
        # The search needs this slow import once; doing it here keeps it out of the tuning time.
        importlib.import_module("tvm.s_tir.tensor_intrin")
    for name, module in missing.items():
        print(f"TVM is tuning {name}", flush=True)
        tune(name, module)


if __name__ == "__main__":
    main()
