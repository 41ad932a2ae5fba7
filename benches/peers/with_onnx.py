"""ONNX Runtime. Weights and filters are constants, which it packs outside the timing."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from workloads import Array, Peer, Workload, from_python


def oihw(weights: Array) -> Array:
    """Reorder an HWIO filter, or an HWC depthwise one, to OIHW."""
    return np.ascontiguousarray(weights.reshape(3, 3, -1, weights.shape[-1]).transpose(3, 2, 0, 1))


def onnx_call(
    nodes: list[Any], feeds: dict[str, Array], constants: dict[str, Array], out: Array
) -> Callable[[], Array]:
    """Bind a graph whose result is named `out`. onnxruntime packs the constants ahead of time."""
    import onnx
    import onnxruntime as ort

    def described(arrays: dict[str, Array]) -> list[Any]:
        element = onnx.helper.np_dtype_to_tensor_dtype
        return [onnx.helper.make_tensor_value_info(k, element(v.dtype), v.shape) for k, v in arrays.items()]

    initializers = [onnx.numpy_helper.from_array(v, k) for k, v in constants.items()]
    graph = onnx.helper.make_graph(nodes, "peer", described(feeds), described({"out": out}), initializers)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    runtime = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = runtime.io_binding()
    for key, array in feeds.items():
        binding.bind_cpu_input(key, array)
    binding.bind_output("out", "cpu", 0, out.dtype.type, out.shape, out.ctypes.data)

    def call() -> Array:
        runtime.run_with_iobinding(binding)
        return out

    return call


def integer_products(a: Array, b: Array, out: Array) -> Iterator[Peer]:
    """Each pair of signs has its own kernel. Unsigned bytes are offset by 128, outside the timing."""
    from onnx.helper import make_node as node

    def recoded(signed: Array, dtype: str) -> tuple[Array, Array]:
        zero = 128 if dtype == "uint8" else 0
        return np.ascontiguousarray(signed.astype(int) + zero, dtype), np.array(zero, dtype)

    # Without VNNI, unsigned times signed adds pairs of products in 16 bits, which saturates.
    for left, right, slack in (("int8", "int8", 0), ("uint8", "uint8", 0), ("uint8", "int8", math.inf)):
        (rows, a_zero), (columns, b_zero) = recoded(a, left), recoded(b.T, right)
        nodes = [node("MatMulInteger", ["a", "b", "a_zero", "b_zero"], ["out"])]
        call = onnx_call(nodes, {"a": rows}, {"b": columns, "a_zero": a_zero, "b_zero": b_zero}, out)
        yield from_python(f"ONNX Runtime, {left} × {right}", call, slack)


def peers(_name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    from onnx.helper import make_node as node

    kernel, feeds, constants = workload.kernel, {"a": inputs[0]}, {}
    if kernel in ("matmul", "batch_matmul", "gemv"):
        nodes, feeds["b"] = [node("MatMul", ["a", "b"], ["out"])], inputs[1]
    elif kernel == "dense_nt":
        nodes = [node("Gemm", ["a", "w", "bias"], ["sum"], transB=1), node("Relu", ["sum"], ["out"])]
        constants = {"w": inputs[1], "bias": inputs[2]}
    elif kernel in ("conv2d", "depthwise"):
        nodes = [
            node("Transpose", ["a"], ["nchw"], perm=[0, 3, 1, 2]),
            node("Conv", ["nchw", "w"], ["conv"], group=out.shape[-1] if kernel == "depthwise" else 1),
            node("Transpose", ["conv"], ["out"], perm=[0, 2, 3, 1]),
        ]
        feeds, constants, out = {"a": inputs[0][None]}, {"w": oihw(inputs[1])}, out[None]
    elif kernel == "transpose":
        nodes = [node("Transpose", ["a"], ["out"])]
    else:
        yield from integer_products(inputs[0], inputs[1], out) if kernel == "matmul_i8" else ()
        return
    yield from_python("ONNX Runtime", onnx_call(nodes, feeds, constants, out))
