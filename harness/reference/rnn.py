"""Says what RNN and its two sequence forms must give.

RNN, UNIDIRECTIONAL_SEQUENCE_RNN and BIDIRECTIONAL_SEQUENCE_RNN have the bounds of [recurrent
operators](#recurrent-operators).
"""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.rnn import BIDIRECTIONAL_SEQUENCE_RNN, RNN, UNIDIRECTIONAL_SEQUENCE_RNN
from harness.reference.registry import reference
from harness.reference.shared.bidirectional import Auxiliary, define_bidirectional
from harness.reference.shared.steps import Arithmetic, Matrix, Span, by_step, exactly, in_input_order, term


def _sequence(
    node: Operation,
    inputs: Sequence[Array],
    state: Sequence[Span],
    profile: Profile,
    aux: Auxiliary | None = None,
) -> tuple[Span, list[Span]]:
    arithmetic, steps = Arithmetic(node, profile), by_step(node, inputs[0])
    weights, recurrent = (Matrix.of(inputs[at], node.inputs[at], node) for at in (1, 2))
    h, bias = state[0] if state else exactly(inputs[4]), term(exactly(inputs[3][None]))
    y = np.empty((3, len(steps), *h.shape[1:]))
    for at, x in enumerate(steps):
        terms = [arithmetic.dot(exactly(x), weights), arithmetic.dot(h, recurrent), bias]
        if aux:
            terms.append(arithmetic.dot(exactly(by_step(node, aux.x)[at]), aux.weights[1]))
        y[:, at] = h = arithmetic.function(
            node.options["fused_activation_function"], arithmetic.total(terms, 0)
        )
    return in_input_order(node, y, inputs[0].ndim), [h]


def advance(
    node: Operation, inputs: Sequence[Array], state: Sequence[Span], profile: Profile
) -> tuple[tuple[Expected, ...], list[Span]]:
    """One run. `state` is what the run before left; without one it comes from `inputs`."""
    y, after = _sequence(node, inputs, state, profile)
    return (Arithmetic(node, profile).expected(y, node.output),), after


@reference(RNN, UNIDIRECTIONAL_SEQUENCE_RNN, advance=advance)
def first_run(node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
    return advance(node, inputs, (), profile)[0]


define_bidirectional(BIDIRECTIONAL_SEQUENCE_RNN, _sequence)
