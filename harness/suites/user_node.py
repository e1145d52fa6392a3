"""A user's case for an operator whose inputs differ in kind: data, indices, axes, conditions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.cases import Case
from harness.cases.case import name_for
from harness.errors import InvalidInput, InvalidModel, Unsupported, UsageError
from harness.model import Array, Operation, Options, Quantization, Tensor
from harness.ops import Operator
from harness.ops.builder import operation, outputs_for
from harness.suites.user_expectation import UserCase, user_sample
from harness.suites.user_inputs import Parameters, as_tensor, beyond_the_lowered_form

NamedFeed = dict[str, Array | None]  # None leaves an optional input out
_OUTPUTS = ("y", *(f"output_{place}" for place in range(1, 256)))
_VARIADIC = ("ADD_N", "CONCATENATION", "PACK")


def general_case(
    label: str,
    operator: Operator,
    arguments: Sequence[Any],
    options: Options,
    quantization: Sequence[Parameters | None] | None,
    lowered: bool,
) -> Case:
    """None leaves an optional input out."""
    if (
        operator.calls_subgraphs
        or operator.has_body
        or operator.state_inputs
        or operator.uses_variables
        or not operator.arity
    ):
        raise UsageError(
            f"check_op builds no subgraphs and keeps no state; {operator.name}'s own cases cover it"
        )
    if not arguments or not callable(arguments[-1]) or not _count_fits(operator, len(arguments) - 1):
        raise UsageError(
            f"check_op needs the {operator.arity} inputs of {operator.name}, then a function of them"
        )
    *given, function = arguments
    options = dict(options)
    dtype = _output_dtype(operator, options.pop("output_dtype", None))
    errors = []
    for lists_index in (False, True):
        try:
            arrays = _arrays(operator, given, lists_index)
            parameters = _parameters(operator, arrays, quantization)
            node = _checked_node(operator, arrays, options, parameters, dtype)
            break
        except (InvalidInput, InvalidModel, Unsupported) as error:
            errors.append(error)
    else:
        raise UsageError(f"{operator.name}: {errors[-1]}")
    if lowered and not all(np.isfinite(x).all() for x in arrays.values() if x is not None):
        raise beyond_the_lowered_form(operator)

    names = (
        x.name if x and _steers(operator, place, node) else ""
        for place, x in enumerate(node.spread(node.inputs))
    )
    sample = user_sample(operator, node, set(names), lowered)
    return UserCase(name_for(operator.name, node.type, label), sample, function=function, node=node)


def _count_fits(operator: Operator, count: int) -> bool:
    absent = range(count, operator.arity)
    return count > 0 and (
        operator.name in _VARIADIC
        or (count <= operator.arity and set(absent) <= set(operator.optional_inputs))
    )


def _output_dtype(operator: Operator, given: Any) -> np.dtype[Any] | None:
    if given is None and operator.name == "QUANTIZE":
        raise UsageError(
            f'check_op cannot tell which type {operator.name} should give; add output_dtype="int8"'
        )
    try:
        return None if given is None else np.dtype(given)
    except TypeError:
        raise UsageError(f"output_dtype must be a numpy dtype, not {given!r}") from None


def _steers(operator: Operator, position: int, node: Operation) -> bool:
    """Indices stay as they are in the second run: reversed, they might leave their axes."""
    tensor, data = node.spread(node.inputs)[position], node.inputs[node.data_input]
    indexes = tensor is not None and tensor.type in ("int32", "int64") and operator.name not in _VARIADIC
    return position in operator.constant_inputs or (
        indexes and tensor is not data and not operator.elementwise
    )


def _arrays(operator: Operator, given: Sequence[Any], lists_index: bool) -> NamedFeed:
    """With `lists_index`, Python integers beside the data are taken for indices, not for more data."""

    def array(position: int, values: Any) -> Array:
        plain, found = not isinstance(values, np.ndarray | np.generic), np.asarray(values)
        is_data, whole = position == operator.data_input, found.dtype.kind in "iu" or not found.size
        if position in operator.constant_inputs and whole:
            return found.astype(np.int32)
        if plain and whole and lists_index and not is_data:
            return found.astype(np.int32)
        if found.dtype == bool or (position < operator.data_input and not plain):
            return found
        return as_tensor(
            values, given[operator.data_input :] if not lists_index else [given[operator.data_input]]
        )

    return {f"input_{position}": x if x is None else array(position, x) for position, x in enumerate(given)}


def _parameters(
    operator: Operator, arrays: NamedFeed, quantization: Sequence[Parameters | None] | None
) -> dict[str, Quantization | None]:
    if not quantization:
        return {}
    names = [
        name
        for position, (name, x) in enumerate(arrays.items())
        if x is not None and x.dtype != bool and position not in operator.constant_inputs
    ]
    if len(quantization) != len(names) + 1 or any(
        p is not None and np.shape(p) != (2,) for p in quantization
    ):
        raise UsageError(
            f"quantization needs {len(names) + 1} pairs (scale, zero point): each input's, then the output's"
        )
    *inputs, output = (None if pair is None else Quantization.per_tensor(*pair) for pair in quantization)
    return dict(zip(names, inputs, strict=True)) | dict.fromkeys(_OUTPUTS, output)


def _checked_node(
    operator: Operator,
    arrays: NamedFeed,
    options: Options,
    parameters: dict[str, Quantization | None],
    dtype: np.dtype[Any] | None,
) -> Operation:
    inputs = [
        x if x is None else Tensor(n, x.dtype, x.shape, parameters.get(n), x) for n, x in arrays.items()
    ]
    if any(x is None and position not in operator.optional_inputs for position, x in enumerate(inputs)):
        raise InvalidModel("an input that is not optional is None")
    outputs = outputs_for(operator.name, inputs, options, _OUTPUTS)
    node = operation(
        operator.name,
        inputs,
        [replace(y, quantization=parameters.get(y.name), dtype=dtype or y.dtype) for y in outputs],
        options,
    )
    operator.validate(node)
    operator.check_values(node, [x for x in arrays.values() if x is not None])
    return node
