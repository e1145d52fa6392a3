"""Graphs, and reading and writing them as `.tflite` flatbuffers."""

from harness.model.graph import (
    Array,
    BlockQuantization,
    Graph,
    Model,
    Node,
    Operation,
    Options,
    Quantization,
    Shape,
    Signature,
    Sparsity,
    Tensor,
)
from harness.model.reader import read_model, read_whole_model
from harness.model.writer import write_model

__all__ = [
    "Array",
    "BlockQuantization",
    "Graph",
    "Model",
    "Node",
    "Operation",
    "Options",
    "Quantization",
    "Shape",
    "Signature",
    "Sparsity",
    "Tensor",
    "read_model",
    "read_whole_model",
    "write_model",
]
