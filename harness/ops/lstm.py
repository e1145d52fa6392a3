"""Defines LSTM and its two sequence forms: types, valid nodes and output shapes.

A one-way float LSTM takes 20 or 24 inputs, with CIFG, peepholes, a projection, layer normalization and both
clips. The sequence form also takes `time_major`, and diagonal recurrent weights if they are floats and all
gates have them. The bidirectional LSTM has no layer normalization, and LiteRT refuses one whose directions
differ in their number of cells.

An integer LSTM is int8 with 16-bit gates and cell, five intermediates, and a cell scale from 2^-15 to 2^-9.
8-bit gates (12 intermediates), int16 inputs and activations other than TANH are declined.

LSTM's BASIC kernel takes floats, or uint8 with TFLite's fixed scales, and has TANH and no clips. Its state
may be variable or fed. LiteRT starts a variable uint8 state at the code 0, and not at a real zero.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.model import Operation, Shape
from harness.ops.record import Operator, register
from harness.ops.shared import lstm_rules
from harness.ops.shared.bidirectional import Bidirectional
from harness.ops.shared.recurrent import ASYMMETRIC, is_dynamic_range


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
        return 2 + int(node.options[ASYMMETRIC]) if is_dynamic_range(node) else 1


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
        return 3 + int(node.options[ASYMMETRIC]) if is_dynamic_range(node) else 1


UNIDIRECTIONAL_SEQUENCE_LSTM = register(SequenceLstm())
LSTM = register(Lstm())


class BidirectionalLstm(Bidirectional):
    """It has no layer normalization."""

    name, arity, one_way = "BIDIRECTIONAL_SEQUENCE_LSTM", 48, UNIDIRECTIONAL_SEQUENCE_LSTM
    positions, aux_input = ((*range(1, 18), 35, 36), (*range(18, 35), 37, 38)), 39
    optional_inputs = (*(at + side for side in (0, 17) for at in lstm_rules.OPTIONAL[:8]), *range(39, 48))
    state_inputs = (35, 36, 37, 38)

    def version(self, node: Operation) -> int:
        """The converter looks only at the input gate's weights, which CIFG leaves out."""
        return 1 if 1 in node.omitted else super().version(node)


BIDIRECTIONAL_SEQUENCE_LSTM = register(BidirectionalLstm())
