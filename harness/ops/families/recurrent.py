"""Operators that keep a state from run to run."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.model import Array, Operation, Shape
from harness.ops.record import Operator, register
from harness.ops.recurrent import (
    lstm_cases,
    lstm_expectation,
    lstm_rules,
    rules,
    svdf_cases,
    svdf_expectation,
    svdf_rules,
)


class Svdf(Operator):
    """Open in the integer form: whether RELU is applied, and whether a sum beyond 32 bits wraps."""

    name, arity, optional_inputs, state_inputs = "SVDF", 5, (3,), (4,)

    def validate(self, node: Operation) -> None:
        svdf_rules.validate(node)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (svdf_rules.output_shape(node, shapes),)

    def version(self, node: Operation) -> int:
        if rules.is_dynamic_range(node):
            return 4 if node.options[rules.ASYMMETRIC] else 2
        return 3 if node.type == "qint8" else 1

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return svdf_expectation.advance(node, inputs, (), profile)[0]

    def cases(self) -> Iterator[Case]:
        return svdf_cases.cases()


class SequenceLstm(Operator):
    """Open: whether the state outlives a resize."""

    name, arity = "UNIDIRECTIONAL_SEQUENCE_LSTM", 24
    optional_inputs, state_inputs = lstm_rules.OPTIONAL, lstm_rules.STATE

    def validate(self, node: Operation) -> None:
        lstm_rules.validate(node)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (lstm_rules.output_shape(node, shapes),)

    def version(self, node: Operation) -> int:
        if node.options["diagonal_recurrent_tensors"]:
            return 4
        return 2 + int(node.options[rules.ASYMMETRIC]) if rules.is_dynamic_range(node) else 1

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return lstm_expectation.advance(node, inputs, (), profile)[0]

    def cases(self) -> Iterator[Case]:
        return lstm_cases.cases(self.name)


class Lstm(SequenceLstm):
    """One step. The BASIC kernel has other operands: its state is inputs 1 and 4, and may be fed."""

    name = "LSTM"

    def validate(self, node: Operation) -> None:
        (lstm_rules.validate_basic if lstm_rules.is_basic(node) else lstm_rules.validate)(node)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        if lstm_rules.is_basic(node):
            return lstm_rules.basic_shapes(node, shapes)
        return super().output_shapes(node, shapes)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        if lstm_rules.is_basic(node):
            return (node.inputs[0].dtype, node.inputs[4].dtype) * 2
        return super().output_dtypes(node)

    def version(self, node: Operation) -> int:
        if lstm_rules.is_basic(node):
            return 2
        return 3 + int(node.options[rules.ASYMMETRIC]) if rules.is_dynamic_range(node) else 1


SVDF = register(Svdf())
UNIDIRECTIONAL_SEQUENCE_LSTM = register(SequenceLstm())
LSTM = register(Lstm())
