"""Says what LSTM and its two sequence forms must give.

LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM and BIDIRECTIONAL_SEQUENCE_LSTM have the bounds of [recurrent
operators](#recurrent-operators). In the integer cases that comes to 4 LSB as a rule and 19 at most, and to
about 6 for the int16 cell of the BASIC kernel. That kernel's output gets 3/4 of a step for two roundings, and
at least 1 LSB in all.

In half precision the bounds of an LSTM's functions add up to about 30 ULP. With layer normalization they can
hide one gate's recurrent or peephole weights, which the cases without it show.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation, Quantization
from harness.ops.lstm import BIDIRECTIONAL_SEQUENCE_LSTM, LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM
from harness.reference.registry import reference
from harness.reference.shared.bidirectional import Auxiliary, define_bidirectional
from harness.reference.shared.results import real
from harness.reference.shared.steps import (
    GATE_STEP,
    Arithmetic,
    Matrix,
    Span,
    Term,
    by_step,
    exactly,
    in_input_order,
    scaled,
    term,
    times,
    widened,
)

_INPUT, _FORGET, _CELL, _OUTPUT = range(4)
# Where the operands of the input gate stand; those of the other gates follow.
_WEIGHTS, _RECURRENT, _BIAS, _NORM = 1, 5, 12, 20
_PEEPHOLES = {_INPUT: 9, _FORGET: 10, _OUTPUT: 11}
_PROJECTION, _PROJECTION_BIAS, _OUTPUT_STATE, _CELL_STATE = 16, 17, 18, 19
_Inputs = Sequence[tuple[Span, dict[int, Matrix]]]  # each input of a step, with its matrices by position


class _Cell:
    def __init__(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> None:
        self.node, self.arithmetic = node, Arithmetic(node, profile)
        self.tensors = {at: tensor for at, tensor in enumerate(node.spread(node.inputs)) if tensor}
        self.operands = {
            at: Matrix.of(values, tensor, node)
            for (at, tensor), values in zip(self.tensors.items(), inputs, strict=True)
        }
        self.activation = node.options["fused_activation_function"]
        for (at, tensor), values in zip(self.tensors.items(), inputs, strict=True):
            if tensor.dtype == np.int32:
                self.operands[at] = Matrix(values * self._bias_unit(at))

    def _bias_unit(self, at: int) -> float:
        """An integer bias counts in the steps of the sum that it joins, whatever its own scale says."""
        if at == _PROJECTION_BIAS:
            return self.node.intermediates[4].scale * self.tensors[_PROJECTION].scale
        if norm := self.tensors.get(_NORM + at - _BIAS):
            return norm.scale / 1024
        return self.tensors[0].scale * self.tensors[_WEIGHTS + at - _BIAS].scale

    def step(self, x: _Inputs, h: Span, c: Span) -> tuple[Span, Span, Span]:
        """The output, and the two states."""
        arithmetic, held = self.arithmetic, self.tensors[_CELL_STATE]
        forget = self._gate(_FORGET, x, h, c)
        if _WEIGHTS in self.operands:
            admit = self._gate(_INPUT, x, h, c)
        else:
            admit = arithmetic.total([term(1 - forget[[0, 2, 1]])], 2.0**-15)
        c = arithmetic.total(
            [term(times(forget, c)), term(times(admit, self._gate(_CELL, x, h, c)))], held.scale
        )
        c = arithmetic.kept(self._clipped(c, "cell_clip", held.scale), held)
        y = self._output(times(self._gate(_OUTPUT, x, h, c), arithmetic.function(self.activation, c)))
        return y, arithmetic.kept(y, self.tensors[_OUTPUT_STATE]), c

    def _gate(self, gate: int, x: _Inputs, h: Span, c: Span) -> Span:
        arithmetic, operands = self.arithmetic, self.operands
        recurrent, bias = operands[_RECURRENT + gate], operands[_BIAS + gate].values
        terms = [
            *(arithmetic.dot(values, weights[_WEIGHTS + gate]) for values, weights in x),
            scaled(h, recurrent.values) if recurrent.values.ndim == 1 else arithmetic.dot(h, recurrent),
        ]
        if _PEEPHOLES.get(gate) in operands:
            terms.append(scaled(c, operands[_PEEPHOLES[gate]].values))
        if _NORM + gate in operands:
            step = self.node.intermediates[gate].scale if arithmetic.fixed else 0
            normal = arithmetic.normalized(arithmetic.total(terms, step), step)
            terms = [scaled(normal, operands[_NORM + gate].values)]
            if arithmetic.fixed:  # the product is first rounded to the coefficients' scale
                terms = [term(widened(terms[0].span, self.tensors[_NORM + gate].scale / 2))]
        total = arithmetic.total([_biased(terms[0], bias), *terms[1:]], GATE_STEP)
        return arithmetic.function(self.activation if gate == _CELL else "LOGISTIC", total)

    def _output(self, hidden: Span) -> Span:
        arithmetic, state = self.arithmetic, self.tensors[_OUTPUT_STATE]
        if not arithmetic.fixed:
            hidden = arithmetic.total([term(hidden)], 0)
        else:
            own = self.node.intermediates[4]
            hidden = widened(hidden, own.scale)
            if _PROJECTION not in self.operands:  # its codes become the state's as they are
                return (hidden / own.scale + own.zero_point - state.zero_point) * state.scale
            # TFLite negates this zero point and so mirrors the range; either range may apply.
            mirrored = replace(own, quantization=Quantization.per_tensor(own.scale, -own.zero_point))
            hidden, other = arithmetic.kept(hidden, own), arithmetic.kept(hidden, mirrored)
            hidden = np.array([hidden[0], np.minimum(hidden[1], other[1]), np.maximum(hidden[2], other[2])])
        if _PROJECTION not in self.operands:
            return hidden
        projected = arithmetic.dot(hidden, self.operands[_PROJECTION])
        if _PROJECTION_BIAS in self.operands:
            projected = _biased(projected, self.operands[_PROJECTION_BIAS].values)
        return self._clipped(arithmetic.total([projected], state.scale), "proj_clip", state.scale)

    def _clipped(self, span: Span, option: str, step: float) -> Span:
        if not (limit := self.node.options[option]):
            return span
        slack = np.reshape([0, -1, 1], (3, 1, 1)) * self.arithmetic.constant_error(limit, step)
        return np.asarray(np.clip(span, slack - limit, slack + limit))


def _biased(products: Term, bias: Array) -> Term:
    return Term(products.span + bias, products.size + np.abs(bias), products.count + 1)


def advance(
    node: Operation, inputs: Sequence[Array], state: Sequence[Span], profile: Profile
) -> tuple[tuple[Expected, ...], list[Span]]:
    """One run. `state` is what the run before left; without one it comes from `inputs`."""
    if node.options.get("kernel_type") == "BASIC":
        return _advance_basic(node, inputs, state, profile)
    y, after = _sequence(node, inputs, state, profile)
    held = node.spread(node.inputs)[_OUTPUT_STATE]
    output = replace(node.output, quantization=held.quantization if held else None)  # codes are copied
    return (Arithmetic(node, profile).expected(y, output),), after


def _sequence(
    node: Operation,
    inputs: Sequence[Array],
    state: Sequence[Span],
    profile: Profile,
    aux: Auxiliary | None = None,
) -> tuple[Span, list[Span]]:
    cell = _Cell(node, inputs, profile)
    steps = by_step(node, cell.operands[0].values)
    sources = [(steps, cell.operands), *([(by_step(node, aux.x), aux.weights)] if aux else [])]
    cells, units = (cell.operands[_RECURRENT + _OUTPUT].values.shape[axis] for axis in (0, -1))
    h, c = state or (
        exactly(cell.operands[at].values.reshape(-1, width))
        for at, width in ((_OUTPUT_STATE, units), (_CELL_STATE, cells))
    )
    y = np.empty((3, *steps.shape[:2], units))
    for at in range(len(steps)):
        y[:, at], h, c = cell.step([(exactly(x[at]), weights) for x, weights in sources], h, c)
    return in_input_order(node, y, inputs[0].ndim), [h, c]


def _advance_basic(
    node: Operation, inputs: Sequence[Array], state: Sequence[Span], profile: Profile
) -> tuple[tuple[Expected, ...], list[Span]]:
    """One matrix for x and h, with the gates in the order input, cell, forget, output."""
    arithmetic, (output, cell, scratch, gate_scratch) = Arithmetic(node, profile), node.outputs
    x, h, weights, bias, c = (real(*pair) for pair in zip(inputs, node.inputs, strict=True))
    h, c = (
        state[index] if state and node.inputs[at].variable else exactly(given)
        for index, (at, given) in enumerate(((1, h), (4, c)))
    )
    joined = np.concatenate([exactly(x), h], -1)
    gates = arithmetic.total([_biased(arithmetic.dot(joined, Matrix(weights)), bias)], GATE_STEP)
    admit, candidate, forget, emit = (
        arithmetic.function(name, part)
        for name, part in zip(
            ("LOGISTIC", "TANH", "LOGISTIC", "LOGISTIC"), np.split(gates, 4, -1), strict=True
        )
    )
    c = arithmetic.total([term(times(forget, c)), term(times(admit, candidate))], cell.scale)
    y = times(emit, arithmetic.function("TANH", arithmetic.kept(c, cell)))
    # Rounding twice costs 3/4 of a step. A whole one would leave the check of bias no margin.
    y = arithmetic.total([term(y)], 0.75 * output.scale)
    if arithmetic.fixed:  # the two scratch tensors have these parameters, whatever the file says
        scratch = replace(scratch, quantization=output.quantization)
        gate_scratch = replace(gate_scratch, quantization=Quantization.per_tensor(GATE_STEP))
    results = map(arithmetic.expected, (y, c, joined, gates), (output, cell, scratch, gate_scratch))
    return tuple(results), [arithmetic.kept(y, output), arithmetic.kept(c, cell)]


@reference(LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM, advance=advance)
def first_run(node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
    return advance(node, inputs, (), profile)[0]


define_bidirectional(BIDIRECTIONAL_SEQUENCE_LSTM, _sequence)
