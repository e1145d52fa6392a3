"""Graphs, and reading and writing them as `.tflite` flatbuffers."""

from harness.model.graph import Array, Graph, Node, Operation, Options, Quantization, Shape, Sparsity, Tensor
from harness.model.reader import read_model
from harness.model.writer import write_model

__all__ = [
    "Array",
    "Graph",
    "Node",
    "Operation",
    "Options",
    "Quantization",
    "Shape",
    "Sparsity",
    "Tensor",
    "read_model",
    "write_model",
]
