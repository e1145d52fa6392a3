"""Valid nodes and their output shapes. The second input of each is a few integers: axes, or k."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.formats import limits_of
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.errors import InvalidModel, Unsupported
from harness.model import Array, Operation, Shape, Tensor
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import Operator

Expectation: TypeAlias = Callable[[Operation, Array, list[int], Profile], tuple[Expected, ...]]
INDEX_TYPES: dict[str, np.dtype[Any]] = {"INT32": np.dtype(np.int32), "INT64": np.dtype(np.int64)}


def _integers(tensor: Tensor, *allowed: str) -> None:
    if name_of(tensor.dtype) not in allowed:
        raise Unsupported(f"{tensor.name!r} is {tensor.dtype}; it must be {' or '.join(allowed)}")


def _single(tensor: Tensor, meaning: str) -> int:
    count = 0 if tensor.data is None else tensor.data.size
    if tensor.data is None or count != 1:
        raise InvalidModel(f"{meaning} must be one number, but {tensor.name!r} has {count}")
    return int(tensor.data.item())


@dataclass(eq=False)
class AlongAxes(Operator):
    name: str
    expectation: Expectation
    versions: Mapping[str, int]  # its types, each with the version that the converter writes
    make_cases: Callable[["AlongAxes"], Iterator[Case]]
    rescales: bool = False  # the output may have a scale and a zero point of its own

    arity, constant_inputs = 2, (1,)

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        _integers(node.inputs[1], "int32", "int64")
        self._check_data(node.inputs[0], node.output)

    def _check_data(self, *tensors: Tensor) -> None:
        checks.defined_for(tensors[0], self.versions)
        checks.one_type(tensors)
        checks.per_tensor(tensors)
        if not self.rescales:
            checks.same_quantization(tensors)

    def version(self, node: Operation) -> int:
        return self.versions.get(node.type, 1)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        with np.errstate(all="ignore"):
            return self.expectation(node, np.asarray(inputs[0]), inputs[1].ravel().tolist(), profile)

    def cases(self) -> Iterator[Case]:
        return self.make_cases(self)


class Reduction(AlongAxes):
    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, axes = shapes[0], checks.constant_integers(node.inputs[1])
        if not shape:  # TFLite does not look at the axes of a scalar
            return ((),)
        reduced = {checks.axis_in(axis, len(shape)) for axis in axes}
        if node.options["keep_dims"]:
            return (tuple(1 if axis in reduced else size for axis, size in enumerate(shape)),)
        return (tuple(size for axis, size in enumerate(shape) if axis not in reduced),)


class Scan(AlongAxes):
    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        checks.axis_in(_single(node.inputs[1], "the axis"), len(shapes[0]))
        return (shapes[0],)


class Search(AlongAxes):
    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        _integers(node.inputs[1], "int32", "int64")
        self._check_data(node.inputs[0])
        if (wanted := node.options["output_type"]) not in INDEX_TYPES:
            raise InvalidModel(f"output_type is {wanted}; it must be INT32 or INT64")
        if node.output.dtype != INDEX_TYPES[wanted]:
            raise InvalidModel(f"output_type is {wanted}, but {node.output.name!r} is {node.output.dtype}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape = shapes[0]
        axis = checks.axis_in(_single(node.inputs[1], "the axis"), len(shape))
        if shape[axis] == 0:
            raise InvalidModel(f"the axis {axis} of the shape {list(shape)} has no element to choose")
        return (shape[:axis] + shape[axis + 1 :],)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (INDEX_TYPES.get(node.options["output_type"], INDEX_TYPES["INT32"]),)


class TopK(AlongAxes):
    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2, 2)
        _integers(node.inputs[1], "int32", "int16")
        _integers(node.outputs[1], "int32", "int16")
        self._check_data(node.inputs[0], node.outputs[0])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, k = shapes[0], _single(node.inputs[1], "k")
        if not shape:
            raise InvalidModel("the input is a scalar; it needs at least one axis")
        if not 0 <= k <= shape[-1]:
            raise InvalidModel(f"k is {k}; it must be from 0 to the last dimension, {shape[-1]}")
        for indices in node.outputs[1:]:
            if k and shape[-1] - 1 > limits_of(indices.dtype).max:
                raise InvalidModel(f"the indices of {shape[-1]} elements do not fit {indices.dtype}")
        return ((*shape[:-1], k),) * 2

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return node.inputs[0].dtype, INDEX_TYPES["INT32"]

    def version(self, node: Operation) -> int:
        short = any(tensor.dtype == np.int16 for tensor in (*node.inputs, *node.outputs))
        return 3 if short else super().version(node)
