"""Says what SVDF must give.

SVDF has the bounds of [recurrent operators](#recurrent-operators). In the integer cases that comes to at most
2 LSB, or 12 with an int8 state, whose steps are coarse. Two integer results are open:

- The RELU is not applied, or is. TFLite demands the option, and leaves the clamp to a zero point of -128.
- A sum beyond 32 bits wraps, or is the true sum. C++ leaves it undefined, and TFLite Micro's keyword model
  overflows.

An int8 state saturates. TFLite Micro clamps it before it adds the zero point, so a state beyond its range
wraps there. Only the case `int8_state-saturating` has such a state.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.svdf import SVDF
from harness.reference.registry import reference
from harness.reference.shared.results import real
from harness.reference.shared.steps import Arithmetic, Matrix, Span, Term, exactly, scaled, widened


def advance(
    node: Operation, inputs: Sequence[Array], state: Sequence[Span], profile: Profile
) -> tuple[tuple[Expected, ...], list[Span]]:
    """One run. `state` is what the run before left; without one it comes from `inputs`."""
    arithmetic, held = Arithmetic(node, profile), node.inputs[-1]
    feature, time = (Matrix.of(inputs[at], node.inputs[at], node) for at in (1, 2))
    batch, (filters, memory), rank = len(inputs[0]), time.values.shape, node.options["rank"]
    before = state[0] if state else exactly(real(inputs[-1], held)).reshape(3, batch, filters, memory)
    newest = arithmetic.total([arithmetic.dot(exactly(real(inputs[0], node.inputs[0])), feature)], held.scale)
    after = np.concatenate([before[..., 1:], arithmetic.kept(newest, held)[..., None]], -1)

    weighed, by_unit = scaled(after, time.values), (batch, filters // rank, rank * memory)
    span, size = weighed.span.reshape(3, *by_unit).sum(-1), weighed.size.reshape(by_unit).sum(-1)
    bias = np.zeros(1) if node.omitted else inputs[3].astype(np.float64)
    if arithmetic.fixed:
        unit = held.scale * node.inputs[2].scale  # the bias counts in it, whatever its own scale says
        return (_integer_output(node, span + bias * unit, unit, arithmetic, profile),), [after]
    total = arithmetic.total([Term(span + bias, size + np.abs(bias), rank * memory + 2)], 0)
    y = arithmetic.function(node.options["fused_activation_function"], total)
    return (arithmetic.expected(y, node.output),), [after]


def _integer_output(
    node: Operation, total: Span, unit: float, arithmetic: Arithmetic, profile: Profile
) -> Expected:
    """TFLite's kernel lets the 32-bit sum wrap. It demands RELU, but leaves that to the output's range."""
    period = 2**32 * unit
    wraps = np.floor(total / period + 0.5)
    answers = [total - each * period for each in (wraps if (wraps != wraps[0]).any() else wraps[:1])]
    if wraps.any() and not profile.strict:
        answers.append(total)
    if node.options["fused_activation_function"] == "RELU" and not profile.strict:
        answers += [np.maximum(each, 0) for each in answers if node.output.zero_point > -128]
    first, *rest = (arithmetic.expected(widened(each, node.output.scale), node.output) for each in answers)
    return replace(first, others=tuple(each.interval for each in rest))


@reference(SVDF, advance=advance)
def first_run(node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
    return advance(node, inputs, (), profile)[0]
