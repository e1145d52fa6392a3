"""A case from an operator, inputs and a lambda: what the `check_op` fixture runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected, Window
from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.cases.quantization import Scheme
from harness.errors import InvalidInput, InvalidModel, Unsupported, UsageError
from harness.model import Array, Operation, Options, Quantization
from harness.ops import find_operator
from harness.ops.elementwise import Elementwise
from harness.ops.elementwise.expectation import dequantize, in_codes
from harness.ops.elementwise.subject import Subject

Parameters = tuple[float, int]  # scale, zero point


def user_case(
    label: str,
    op: str,
    arguments: Sequence[Any],
    options: Options,
    quantization: Sequence[Parameters] | None = None,
) -> Case:
    """`arguments` is the inputs, then the lambda. `quantization` is for each input, then the output."""
    operator = find_operator(op)
    assert isinstance(operator, Elementwise)
    if len(arguments) != operator.arity + 1 or not callable(arguments[-1]):
        names = "x" if operator.arity == 1 else "a, b"
        raise UsageError(f'write it as check_op("{operator.name}", {names}, lambda {names}: ...)')
    *given, function = arguments
    inputs = tuple(_as_tensor(values, given) for values in given)
    type_name = f"{'q' if quantization else ''}{inputs[0].dtype}"
    subject, scheme = Subject(operator.definition, type_name, options), _scheme(quantization, operator.arity)
    try:
        operator.output_shapes(Operation(op, (), (), {}), [x.shape for x in inputs])
        if any(x.dtype != inputs[0].dtype for x in inputs):
            raise InvalidModel(f"the inputs need one dtype, not {' and '.join(str(x.dtype) for x in inputs)}")
        if type_name not in operator.definition.types:
            raise Unsupported(
                f"not defined for {type_name}, only for {', '.join(operator.definition.types)} "
                "(a type with a q is an integer array with quantization=...)"
            )
        _, node = subject.model(inputs, scheme)
        operator.validate(node)
        operator.check_values(node, inputs)
        if scheme and operator.definition.positive and (inputs[0] < scheme.inputs[0].zero_point).any():
            raise InvalidInput("an input below its zero point has no real result")
    except (InvalidInput, InvalidModel, Unsupported) as error:
        raise UsageError(f"{operator.name}: {error}") from None

    def recipe(rng: Rng, profile: Profile) -> Trial:
        feed = tuple(_in_precision(x, profile) for x in inputs)
        # Reversing every axis moves the values and keeps the pairs that broadcasting makes.
        trial = subject.trial([feed, tuple(np.flip(x).copy() for x in feed)], profile, scheme)
        runs, disputed = [], 0
        for run in trial.runs:
            expected, disputed = _centred_on(
                _evaluate(function, run.inputs, node, run.expected[0]), run.expected[0]
            )
            runs.append(replace(run, expected=(expected,)))
        note = f"the lambda itself differs from the definition of {operator.name} at {disputed} elements"
        return Trial(trial.graph, tuple(runs), note if disputed else "")

    return subject.case(label, recipe)


def _as_tensor(values: Any, all_inputs: Sequence[Any]) -> Array:
    """Arrays keep their dtype. Python numbers take that of the other input, or else float32."""
    typed = [each for each in (values, *all_inputs) if isinstance(each, np.ndarray | np.generic)]
    dtype = typed[0].dtype if typed else np.dtype(np.float32)
    tensor = np.array(values).astype(np.float32 if dtype == np.float64 else dtype)
    if dtype.kind != "f" and not np.array_equal(tensor, values):
        raise UsageError(f"{values!r} does not fit {dtype}, the dtype of the other input")
    return tensor


def _scheme(quantization: Sequence[Parameters] | None, arity: int) -> Scheme | None:
    if not quantization:
        return None
    if len(quantization) != arity + 1 or any(np.shape(pair) != (2,) for pair in quantization):
        raise UsageError(
            f"quantization needs {arity + 1} pairs (scale, zero point): each input's, then the output's"
        )
    *inputs, output = (Quantization.per_tensor(*pair) for pair in quantization)
    return Scheme(tuple(inputs), output)


def _in_precision(x: Array, profile: Profile) -> Array:
    if x.dtype.kind != "f":
        return x
    fmt = profile.precision(x.dtype)
    return np.where(np.isfinite(x), fmt.round(x.clip(-fmt.max, fmt.max)), x).astype(x.dtype)


def _evaluate(
    function: Callable[..., Any], inputs: Sequence[Array], node: Operation, ours: Expected
) -> Array:
    """The lambda's result in the output's units. It sees float64 real values, or int64 for plain integers."""
    plain = ours.rules is None
    operands = [x.astype(np.int64) for x in inputs] if plain else map(dequantize, inputs, node.inputs)
    value = np.asarray(function(*operands))
    if value.shape != ours.shape or value.dtype.kind not in "fiub":
        raise UsageError(
            f"the lambda must return numbers of shape {ours.shape}, not {value.dtype} {value.shape}"
        )
    if node.output.quantization:
        return in_codes(value.astype(np.float64), node.output)
    return value if plain else value.astype(np.float64)


def _centred_on(theirs: Array, ours: Expected) -> tuple[Expected, int]:
    """The operator's bound around the lambda's result, and at how many elements the two disagree.

    Where the lambda's result is itself an accepted answer, the record applies whole. So a lambda that is
    off by a rounding, or that picks one of two open results, blames no backend.
    """
    window = ours.window
    agree = np.zeros(ours.shape, bool)
    for each in (window, *ours.others):
        agree = agree | (each.low <= theirs) & (theirs <= each.high)
        agree = agree | np.isclose(theirs, each.value, rtol=1e-12, atol=0, equal_nan=True)
    widths = (
        np.nan_to_num(window.value - window.low, posinf=0),
        np.nan_to_num(window.high - window.value, posinf=0),
    )
    moved = Window.around(theirs, widths)

    def merged(own: Window) -> Window:
        return Window(
            np.where(agree, own.value, moved.value),
            np.where(agree, own.low, moved.low),
            np.where(agree, own.high, moved.high),
        )

    return replace(ours, window=merged(window), others=tuple(map(merged, ours.others))), int((~agree).sum())
