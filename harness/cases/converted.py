"""Cases whose models come from TensorFlow's converter. Each is judged by what its own nodes say.

The cases that end in `converted` run models from the real `TFLiteConverter`, byte for byte: the Keras
activations, selu, softsign and batch normalization, in float32 and int8. TensorFlow 2.22 made them, and they
ship in the wheel. Such a model is judged by what its nodes say, so an error of the converter is not blamed on
a backend. To test what your own version writes, with the extra `tensorflow`:

    python -m harness.frameworks.tensorflow models
    HARNESS_CONVERTED_MODELS=models tflite-harness run --backend CpuAcc --case "*-converted"
"""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from harness.cases import Case, Draw, integers, one_node, tensor
from harness.cases.fills import ordinary
from harness.errors import InvalidModel, Unsupported, UsageError
from harness.model import Array, Graph, read_model
from harness.ops.record import OPERATORS, operator_of

VARIABLE = "HARNESS_CONVERTED_MODELS"
SHIPPED = Path(__file__).with_name("converted_models")


def converted_cases(ops: Collection[str]) -> Iterator[Case]:
    """Gives a case for each file OPERATOR-type[-option].tflite of these operators."""
    folder = Path(os.environ.get(VARIABLE) or SHIPPED)
    for path in sorted(SHIPPED.glob("*.tflite")):
        if (op := path.stem.partition("-")[0]) in ops:
            content, graph = _read(folder / path.name)
            x = graph.tensors[graph.inputs[0]]
            fill = _every_code if x.quantization else ordinary
            spec = tensor(x.type, x.shape, fill=fill, quantization=x.quantization)
            yield Case(f"{path.stem}-converted", one_node(OPERATORS[op], {"x": spec}, model=content))


def _read(path: Path) -> tuple[bytes, Graph]:
    try:
        content = path.read_bytes()
        graph = read_model(content)
        for node in graph.nodes:
            if (operator := operator_of(node)) is None:
                raise Unsupported(f"there is no expectation for {node.op}")
            operator.validate(operator.read(graph, node))
    except (OSError, InvalidModel, Unsupported) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot use the converted model {path}: {cause}") from None
    return content, graph


def _every_code(draw: Draw) -> Array:
    return np.resize(draw.rng.permutation(integers.every(draw.dtype)), draw.shape)
