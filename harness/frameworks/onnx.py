"""ONNX nodes as models for the backends here.

With the extra `onnx`, `harness.from_onnx(source, inputs=None, opset=None, lowered=False)` gives `.tflite`
bytes. `source` is a node, or a model of such nodes, also as bytes or a path. `inputs` are example arrays,
which a node needs for its shapes, and so does a model with a dynamic dimension.

    node = onnx.helper.make_node("Selu", ["x"], ["y"], alpha=2.0)
    (y,) = harness.get_backend("CpuAcc").load(harness.from_onnx(node, [x], opset=6)).run([x])

It takes Selu, BatchNormalization, Abs, Ceil, Cos, Elu, Exp, Floor, Gelu, HardSwish, Identity, LeakyRelu, Log,
Neg, Relu, Round, Sigmoid, Sign, Sin, Softsign, Sqrt, Tan and Tanh, with the attribute names and defaults of
the opset. Elu with an alpha other than 1 becomes SELU. The outputs `saved_mean` and `saved_var` of opsets
before 14 are refused. The tests compare with onnxruntime from opset 7 on, since it runs none before that.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import InvalidModel, Unsupported, UsageError, one_line, unknown
from harness.frameworks.extras import require
from harness.model import Array, Options, Tensor, write_model
from harness.model.schema import TYPE_CODES
from harness.ops import OPERATORS, find_operator
from harness.ops.builder import GraphBuilder, operation, outputs_for

# From a node's attributes, with their defaults, to the operator here and its options.
_Translation = Callable[[dict[str, Any]], tuple[str, Options]]

_PLAIN = (
    "Abs Ceil Cos Exp Floor HardSwish Identity Log Neg Relu Round Sigmoid Sign Sin Softsign Sqrt Tan Tanh"
)


def _gelu(attributes: dict[str, Any]) -> tuple[str, Options]:
    if attributes["approximate"] not in ("none", "tanh"):
        raise InvalidModel(
            f"the attribute approximate must be none or tanh, not {attributes['approximate']!r}"
        )
    return "GELU", {"approximate": attributes["approximate"] == "tanh"}


def _batch_norm(attributes: dict[str, Any]) -> tuple[str, Options]:
    # Opsets 1 and 6 have is_test, and 14 brought training_mode. Between them the outputs tell the mode.
    training = not attributes["is_test"] if "is_test" in attributes else attributes.get("training_mode")
    options: Options = {
        name: x for name, x in attributes.items() if name in ("epsilon", "momentum", "spatial")
    }
    return "BATCH_NORM", options if training is None else {**options, "training": training}


_TRANSLATIONS: dict[str, _Translation] = {
    "Selu": lambda given: ("SELU", {"alpha": given["alpha"], "gamma": given["gamma"]}),
    # TFLite's ELU has no alpha.
    "Elu": lambda given: (
        ("ELU", {}) if given["alpha"] == 1 else ("SELU", {"alpha": given["alpha"], "gamma": 1})
    ),
    "LeakyRelu": lambda given: ("LEAKY_RELU", {"alpha": given["alpha"]}),
    "Gelu": _gelu,
    "BatchNormalization": _batch_norm,
}


def from_onnx(
    source: Any, inputs: Sequence[Array] | None = None, *, opset: int | None = None, lowered: bool = False
) -> bytes:
    """The `.tflite` bytes for an ONNX node, or for a model of such nodes, its bytes or its path.

    `inputs` are example arrays, which give each input its dtype and shape. A node needs them, and so does a
    model with a dynamic dimension. `opset` is for a node; the default is the newest. An operator that TFLite
    lacks becomes a CUSTOM node, or if `lowered` builtin nodes.
    """
    onnx = require("onnx", "onnx")
    if isinstance(source, onnx.NodeProto):
        nodes, opset, tensors = [source], onnx.defs.onnx_opset_version() if opset is None else opset, {}
        declared = [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(source.input) if name]
        outputs = [name for name in source.output if name]
    else:
        if opset is not None:
            raise UsageError("opset is for a single node; a model names its own")
        model = _model(onnx, source)
        nodes, opset = model.graph.node, _opset(model)
        constants = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
        tensors = {name: Tensor(name, data.dtype, data.shape, data=data) for name, data in constants.items()}
        declared = [each for each in model.graph.input if each.name not in constants]
        outputs = [each.name for each in model.graph.output]
    fed = _input_tensors(onnx, declared, inputs)
    for tensor in fed:
        if tensor.dtype not in TYPE_CODES:
            raise Unsupported(f"the input {tensor.name!r} is {tensor.dtype}, which a model here cannot hold")
    tensors |= {tensor.name: tensor for tensor in fed}
    builder = GraphBuilder(fed)
    for position, node in enumerate(nodes):
        try:
            _add(builder, tensors, node, _attributes(onnx, node, opset), lowered)
        except (InvalidModel, Unsupported) as error:
            raise type(error)(f"node {position} ({node.op_type}): {error}") from None
        except UsageError as error:
            raise InvalidModel(f"node {position} ({node.op_type}): {error}") from None
    return write_model(builder.graph(*(_named(tensors, name) for name in outputs)))


def _model(onnx: Any, source: Any) -> Any:
    if isinstance(source, onnx.ModelProto):
        return source
    if not isinstance(source, bytes | str | os.PathLike):
        raise UsageError(
            f"from_onnx takes a node, a model, its bytes or its path, not a {type(source).__name__}"
        )
    try:
        return onnx.load_from_string(source) if isinstance(source, bytes) else onnx.load(Path(source))
    except OSError:
        raise
    except Exception as error:  # protobuf's own
        raise InvalidModel(f"not an ONNX model ({one_line(error)})") from None


def _opset(model: Any) -> int:
    versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    if not versions:
        raise InvalidModel("not an ONNX model: it names no opset")
    return int(versions[0])


def _input_tensors(onnx: Any, declared: list[Any], examples: Sequence[Array] | None) -> list[Tensor]:
    names = [each.name for each in declared]
    if examples is not None:
        if not isinstance(examples, list | tuple) or len(examples) != len(names):
            raise UsageError(f"inputs must be a list with an array for each of {', '.join(map(repr, names))}")
        return [
            Tensor(name, x.dtype, x.shape) for name, x in zip(names, map(np.asarray, examples), strict=True)
        ]
    tensors = []
    for each in declared:
        kind = each.type.tensor_type
        if not kind.HasField("shape") or not all(size.HasField("dim_value") for size in kind.shape.dim):
            raise UsageError(f"the shape of {each.name!r} is not fixed; give example arrays as inputs")
        if not kind.elem_type:
            raise InvalidModel(f"the input {each.name!r} has no element type")
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
        tensors.append(Tensor(each.name, dtype, tuple(size.dim_value for size in kind.shape.dim)))
    return tensors


def _attributes(onnx: Any, node: Any, opset: int) -> dict[str, Any]:
    """With the names and the defaults of this opset, which onnx knows."""
    known = sorted([*_TRANSLATIONS, *_PLAIN.split()])
    if node.op_type not in known or node.domain not in ("", "ai.onnx"):
        raise Unsupported(f"only these ONNX operators can be imported: {', '.join(known)}")
    if not onnx.defs.has(node.op_type, opset):
        raise InvalidModel(f"it does not exist in opset {opset}")
    schema = onnx.defs.get_schema(node.op_type, opset).attributes
    protos = {name: each.default_value for name, each in schema.items() if each.default_value.type}
    for given in node.attribute:
        if given.name not in schema:
            raise unknown(f"opset {opset} attribute", given.name, schema)
        if given.type != int(schema[given.name].type):
            wanted, found = map(
                onnx.AttributeProto.AttributeType.Name, (int(schema[given.name].type), given.type)
            )
            raise InvalidModel(f"the attribute {given.name} must be of type {wanted}, not {found}")
        protos[given.name] = given
    values = {name: onnx.helper.get_attribute_value(proto) for name, proto in protos.items()}
    return {name: x.decode(errors="replace") if isinstance(x, bytes) else x for name, x in values.items()}


def _named(tensors: dict[str, Tensor], name: str) -> Tensor:
    if name not in tensors:
        raise InvalidModel(f"nothing gives {name!r} a value before it is used")
    return tensors[name]


def _add(
    builder: GraphBuilder, tensors: dict[str, Tensor], node: Any, attributes: dict[str, Any], lowered: bool
) -> None:
    translate = _TRANSLATIONS.get(node.op_type)
    op, options = translate(attributes) if translate else (find_operator(node.op_type).name, {})
    operator, operands = OPERATORS[op], [_named(tensors, name) for name in node.input]
    if len(operands) != operator.arity or not node.output:
        noun = "inputs" if operator.arity > 1 else "input"
        raise InvalidModel(f"needs {operator.arity} {noun} and an output")
    is_vector = op == "BATCH_NORM" and len(operands[0].shape) == 1  # to ONNX, a batch with one channel
    if is_vector:
        operands[0] = builder.call(
            "RESHAPE", operands[0], builder.constant([*operands[0].shape, 1], np.int32)
        )
    if op == "BATCH_NORM":
        options = {"training": any(node.output[1:]), **options}
        # Before opset 7 the statistics are per channel whatever `spatial` says.
        if "is_test" in attributes and not options["training"] and len(operands[-1].shape) == 1:
            options = {**options, "spatial": True}
    results = outputs_for(op, operands, options, [*node.output, "", ""])
    if extra := [name for name in node.output[len(results) :] if name]:
        raise Unsupported(f"it has no counterpart here for the output {extra[0]!r}")
    operator.validate(operation(op, operands, results, options))
    if is_vector:
        y, results[0] = replace(results[0], shape=results[0].shape[:1]), replace(results[0], name="column")
    builder.add(op, operands, results, options, lowered and operator.attributes is not None)
    if is_vector:
        results[0] = builder.call("RESHAPE", results[0], builder.constant(y.shape, np.int32), into=y)
    tensors.update((tensor.name, tensor) for tensor in results if tensor.name)
