"""Graphs, and reading and writing them as `.tflite` flatbuffers.

`harness.model` holds more of the format than our backends run. `read_model` gives the first subgraph as a
`Graph`, with those that it calls. `read_whole_model` gives a `Model`, with every subgraph and signature.
`write_model` takes either. A constant is a read-only view of the file's bytes unless it must be unpacked,
and subgraphs share it. The writer puts constants of more than 1.875 GiB in all behind the flatbuffer.

- INT4, UINT4, INT2: `Tensor.bits` is 4 or 2, and `element_type` names the type. `data` has one element in
  each int8 or uint8.
- Per-tensor and per-axis quantization: `Tensor.quantization`.
- Blockwise and multi-axis quantization: `Tensor.blocks`, which holds the tensors of scales and zero points
  themselves. They must be constants. `model/blocks.py` checks their shapes, and lines them up with the
  weights.
- Options of either union: `Node.options`, by the schema's field names. Enums are names, strings are `str`,
  byte vectors are `bytes`, and other vectors are tuples.
- Branches, loops, a composite's decomposition: `Graph.called`, by subgraph index.
- Signatures: `Model.signatures`, each with its name, its subgraph's index, and the names of its inputs and
  outputs.
- RESOURCE: `Tensor.resource`. It is `foreign`, but a node may pass it on.
- Any other type, custom quantization, sparse sub-byte constants: `Tensor.opaque`, which is written back as
  it was read.
- Metadata and the names of subgraphs: They are not kept.

`Tensor.foreign` says why no operator may compute with a tensor, such as a string. `Tensor.weight_format`
marks blockwise, int2 and uint4 weights, which an operator takes only at its `weights_input`. Validation,
kernels and expectations all get their node from `Graph.operation`, which raises `Unsupported` for either.
So none of them can take such weights for int8 or per-channel ones. `read_model` raises it already for a
foreign tensor, unless `keep_foreign` is set, as it is for `compare` and `bench`.
"""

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
