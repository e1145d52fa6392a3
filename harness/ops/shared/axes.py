"""Defines what the operators share whose second input is a few integers: axes, or k."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Tensor
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import Operator

INDEX_TYPES: dict[str, np.dtype[Any]] = {"INT32": np.dtype(np.int32), "INT64": np.dtype(np.int64)}


def check_integers(tensor: Tensor, *allowed: str) -> None:
    if name_of(tensor.dtype) not in allowed:
        raise Unsupported(f"{tensor.name!r} is {tensor.dtype}; it must be {' or '.join(allowed)}")


def single_integer(tensor: Tensor, meaning: str) -> int:
    count = 0 if tensor.data is None else tensor.data.size
    if tensor.data is None or count != 1:
        raise InvalidModel(f"{meaning} must be one number, but {tensor.name!r} has {count}")
    return int(tensor.data.item())


@dataclass(eq=False)
class AlongAxes(Operator):
    name: str
    versions: Mapping[str, int]  # its types, each with the version that the converter writes
    rescales: bool = False  # the output may have a scale and a zero point of its own

    arity, constant_inputs = 2, (1,)

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        check_integers(node.inputs[1], "int32", "int64")
        self._check_data(node.inputs[0], node.output)

    def _check_data(self, *tensors: Tensor) -> None:
        checks.defined_for(tensors[0], self.versions)
        checks.one_type(tensors)
        checks.per_tensor(tensors)
        if not self.rescales:
            checks.same_quantization(tensors)

    def version(self, node: Operation) -> int:
        return self.versions.get(node.type, 1)


FLOATS = {"float32": 1, "float16": 1}
WIDE = {**FLOATS, "int32": 1, "int64": 1}
QUANTIZED = {"qint8": 2, "quint8": 1, "qint16": 3}
# Only where nothing is rescaled: TFLite's MEAN and SUM take every narrow integer to have a scale.
NARROW = {"int8": 2, "uint8": 1, "int16": 3}
ORDERED = {**WIDE, **NARROW, **QUANTIZED}
