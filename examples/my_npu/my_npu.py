"""A backend of a few kernels. The harness declines for it whatever it has no kernel for."""

import numpy as np

import harness


class MyNpu(harness.KernelBackend):
    name = "MyNpu"


@MyNpu.kernel("RELU6", ["float32", "float16"])
def relu6(node: harness.Operation, x: np.ndarray) -> np.ndarray:
    return np.clip(x, 0, 6)


@MyNpu.kernel("LEAKY_RELU", "float32")
def leaky_relu(node: harness.Operation, x: np.ndarray) -> np.ndarray:
    return np.where(x < 0, x * node.options["alpha"], x)


@MyNpu.kernel("ADD", "float32", where={"fused_activation_function": "NONE"})
def add(node: harness.Operation, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a + b


@MyNpu.kernel("RELU", "qint8")
def quantized_relu(node: harness.Operation, x: np.ndarray) -> np.ndarray:
    source, target = node.inputs[0], node.output
    real = np.maximum(x.astype(np.float32) - source.zero_point, 0) * source.scale
    return np.clip(np.rint(real / target.scale) + target.zero_point, -128, 127).astype(np.int8)
