"""A case from an operator, inputs and a lambda: what the `check_op` fixture runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Sample
from harness.cases.ops import Subject
from harness.cases.sample import Lookup
from harness.errors import InvalidInput, InvalidModel, Unsupported, UsageError
from harness.model import Array, Operation, Options, Tensor
from harness.ops import find_operator
from harness.ops.builder import lowering_of, operation
from harness.ops.shared.elementwise import Elementwise
from harness.suites.user_expectation import UserCase, user_sample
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
    if lowered:
        lowering_of(operator.name)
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
        (shape,) = operator.output_shapes(Operation(op, (), (), {}), [x.shape for x in inputs])
        if any(x.dtype != inputs[0].dtype for x in inputs):
            raise InvalidModel(f"the inputs need one dtype, not {' and '.join(str(x.dtype) for x in inputs)}")
        if type_name not in operator.types:
            raise Unsupported(
                f"not defined for {type_name}, only for {', '.join(operator.types)} "
                "(a type with a q is an integer array with quantization=...)"
            )
        operands = [
            Tensor(name, x.dtype, x.shape, parameters, x)
            for name, x, parameters in zip(subject.names, inputs, subject.sources(scheme), strict=True)
        ]
        y = Tensor("y", subject.dtype, shape, scheme.output if scheme else None)
        node = operation(operator.name, operands, [y], subject.options)
        operator.validate(node)
        operator.check_values(node, inputs)
        if scheme and subject.definition.positive and (inputs[0] < scheme.inputs[0].zero_point).any():
            raise InvalidInput("an input below its zero point has no real result")
    except (InvalidInput, InvalidModel, Unsupported) as error:
        raise UsageError(f"{operator.name}: {error}") from None

    sample = user_sample(operator, node, (), lowered)
    given_feeds = sample.joint_fill
    assert given_feeds

    def covered_feeds(own: Sample, rng: Rng, profile: Profile) -> Sequence[Mapping[str, Array]] | Lookup:
        reals = tuple(in_precision(x, profile).astype(float) for x in inputs)
        if not subject.covers(reals, profile.precision(subject.dtype)).all():
            raise beyond_the_lowered_form(operator)
        return given_feeds(own, rng, profile)

    named = subject.case(label, replace(sample, joint_fill=covered_feeds) if lowered else sample)
    return UserCase(named.name, named.sample, function=function, node=node)
