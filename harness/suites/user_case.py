"""A case from an operator, inputs and a lambda: what the `check_op` fixture runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.ops import Subject
from harness.errors import InvalidInput, InvalidModel, Unsupported, UsageError
from harness.model import Operation, Options
from harness.ops import find_operator
from harness.ops.shared.elementwise import Elementwise
from harness.suites.user_expectation import judged_by
from harness.suites.user_inputs import Parameters, as_tensor, beyond_the_lowered_form, in_precision, scheme_of
from harness.suites.user_node import general_case

__all__ = ["Parameters", "user_case"]


def user_case(
    label: str,
    op: str,
    arguments: Sequence[Any],
    options: Options,
    quantization: Sequence[Parameters] | None = None,
) -> Case:
    """`arguments` is the inputs, then the lambda. `quantization` is for each input, then the output."""
    operator = find_operator(op)
    options = dict(options)
    lowered = bool(options.pop("lowered", False))
    if lowered and operator.attributes is None:
        raise UsageError(f"{operator.name} is a builtin, so it has no lowered form")
    if not isinstance(operator, Elementwise):
        return general_case(label, operator, arguments, options, quantization, lowered)
    if len(arguments) != operator.arity + 1 or not callable(arguments[-1]):
        names = "x" if operator.arity == 1 else "a, b"
        raise UsageError(f'write it as check_op("{operator.name}", {names}, lambda {names}: ...)')
    *given, function = arguments
    inputs = tuple(as_tensor(values, given) for values in given)
    type_name = f"{'q' if quantization else ''}{inputs[0].dtype}"
    subject, scheme = (
        Subject(operator, type_name, options, lowered=lowered),
        scheme_of(quantization, operator.arity),
    )
    try:
        operator.output_shapes(Operation(op, (), (), {}), [x.shape for x in inputs])
        if any(x.dtype != inputs[0].dtype for x in inputs):
            raise InvalidModel(f"the inputs need one dtype, not {' and '.join(str(x.dtype) for x in inputs)}")
        if type_name not in operator.types:
            raise Unsupported(
                f"not defined for {type_name}, only for {', '.join(operator.types)} "
                "(a type with a q is an integer array with quantization=...)"
            )
        _, node = subject.model(inputs, scheme)
        operator.validate(node)
        operator.check_values(node, inputs)
        if scheme and subject.definition.positive and (inputs[0] < scheme.inputs[0].zero_point).any():
            raise InvalidInput("an input below its zero point has no real result")
    except (InvalidInput, InvalidModel, Unsupported) as error:
        raise UsageError(f"{operator.name}: {error}") from None

    def build(rng: Rng, profile: Profile) -> BuiltCase:
        feed = tuple(in_precision(x, profile) for x in inputs)
        if (
            lowered
            and not subject.covers(
                tuple(x.astype(float) for x in feed), profile.precision(subject.dtype)
            ).all()
        ):
            raise beyond_the_lowered_form(operator)
        # Reversing every axis moves the values and keeps the pairs that broadcasting makes.
        built = subject.build([feed, tuple(np.flip(x).copy() for x in feed)], profile, scheme)
        return judged_by(function, built, node, [run.inputs for run in built.runs])

    return subject.case(label, build)
