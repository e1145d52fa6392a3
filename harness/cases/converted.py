"""Cases whose models come from TensorFlow's converter. Each is judged by what its own nodes say."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run, integers
from harness.cases.building import draw_runs
from harness.errors import InvalidModel, Unsupported, UsageError
from harness.model import Graph, read_model
from harness.model.graph import dtype_of
from harness.ops.record import OPERATORS, operator_of
from harness.reference.propagation import expect_graph

VARIABLE = "HARNESS_CONVERTED_MODELS"
SHIPPED = Path(__file__).with_name("converted_models")


def converted_cases() -> Iterator[Case]:
    """One for each file OPERATOR-type[-option].tflite."""
    folder = Path(os.environ.get(VARIABLE) or SHIPPED)
    for name in sorted(path.name for path in SHIPPED.glob("*.tflite")):
        op, type_name, *_ = (stem := name.removesuffix(".tflite")).split("-")
        if folder != SHIPPED:  # a slip should end the run at once, not fail a case
            _read(folder / name)
        yield Case(
            f"{stem}-converted", OPERATORS[op].name, dtype_of(type_name).name, partial(_build, folder / name)
        )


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


def _build(path: Path, rng: Rng, profile: Profile) -> BuiltCase:
    content, graph = _read(path)
    x = graph.tensors[graph.inputs[0]]
    if x.quantization:  # every value
        runs = [
            np.resize(rng.permutation(integers.every(x.dtype)), x.shape).astype(x.dtype) for _ in range(2)
        ]
    else:
        runs = draw_runs(rng, profile, x.type, x.shape)
    return BuiltCase(
        graph, tuple(Run((fed,), expect_graph(graph, [fed], profile), (fed,)) for fed in runs), model=content
    )
