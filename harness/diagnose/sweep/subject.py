"""The one node that a sweep is about, from what the user asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.cases.ops import SAMPLINGS, Subject
from harness.diagnose.sweep.scales import Scale, with_scales
from harness.errors import InvalidModel, Unsupported, UsageError
from harness.model import Operation, Options, Tensor, write_model
from harness.model.graph import dtype_of
from harness.ops import Operator, find_operator
from harness.ops.builder import GraphBuilder, operation
from harness.ops.shared.elementwise import Elementwise

# Those with at most 2^32 values, or 2^16 pairs. The first that an operator has is its default.
_PAIRS = ("qint8", "quint8", "int8", "uint8", "bool")
_TYPES = {1: ("float32", *_PAIRS, "float16", "qint16", "int16", "uint16", "int32", "uint32"), 2: _PAIRS}
_OUTPUT_TYPES = {
    "CAST": ("int32", *(t for t in _TYPES[1] if t[0] != "q")),
    "QUANTIZE": ("qint8", "quint8", "qint16"),
}
# For operators that the schema's defaults leave invalid.
_OPTIONS: dict[str, Options] = {
    "BUCKETIZE": {"boundaries": (-100.0, -1.0, 0.0, 0.1, 1.0, 1e6)},
    "FAKE_QUANT": {"min": -6.0, "max": 6.0, "num_bits": 8},
}


@dataclass(frozen=True)
class Request:
    op: str
    type: str | None = None
    options: Options = field(default_factory=dict)
    input_scales: Sequence[Scale] = ()
    output_scale: Scale | None = None
    output_type: str | None = None


def node_for(request: Request) -> Operation:
    """Raises UsageError for what cannot be swept."""
    operator = find_operator(request.op)
    if not operator.elementwise or operator.arity not in _TYPES:
        raise UsageError(
            f"sweep takes an elementwise operator of one or two inputs, and {operator.name} is none; "
            f"try: tflite-harness run --op {operator.name}"
        )
    if request.output_type and operator.name not in _OUTPUT_TYPES:
        raise UsageError(f"--output-type is for {' and '.join(_OUTPUT_TYPES)}, not for {operator.name}")
    types = [name for name in _TYPES[operator.arity] if _is_defined(operator, name)]
    if not types and operator.arity == 1:
        raise UsageError(f"{operator.name} takes only types with too many values to sweep")
    if not types:
        raise UsageError(f"{operator.name} has no 8-bit type, and wider ones have too many pairs to sweep")
    try:
        return _node(operator, _choose(request.type, types, f"sweeps {operator.name} in"), request)
    except (InvalidModel, Unsupported) as error:
        raise UsageError(f"{operator.name}: {error}") from None


def model_of(node: Operation, size: int) -> bytes:
    *inputs, output = (replace(tensor, shape=(size,)) for tensor in (*node.inputs, node.output))
    builder = GraphBuilder()
    builder.add(node.op, inputs, output, node.options)
    return write_model(builder.graph(output))


def _choose(given: str | None, types: Sequence[str], what: str) -> str:
    """int8 means qint8 where there is no plain one."""
    for name in (given.lower(), f"q{given.lower()}") if given else types:
        if name in types:
            return name
    raise UsageError(f"the harness {what} {', '.join(types)}; not in {given!r}")


def _is_defined(operator: Operator, type_name: str) -> bool:
    if isinstance(operator, Elementwise):
        return type_name in operator.types
    try:
        _node(operator, type_name, Request(operator.name))
    except (InvalidModel, Unsupported):
        return False
    return not (operator.name == "CAST" and type_name.startswith("q"))  # it ignores scales


def _node(operator: Operator, type_name: str, request: Request) -> Operation:
    options, scheme = _checked(operator, {**_OPTIONS.get(operator.name, {}), **request.options}), None
    if isinstance(operator, Elementwise):
        subject = Subject(operator, type_name, {**SAMPLINGS[operator.name].variants[0], **options})
        fused = subject.options.get("fused_activation_function", "NONE")
        if fused not in ("NONE", *operator.fusable(type_name)):
            raise Unsupported(f"fused {fused} is not defined for {type_name}")
        options, scheme = subject.options, subject.scheme
    inputs = [Tensor(name, dtype_of(type_name), (1,)) for name in ("x" if operator.arity == 1 else "ab")]
    if choices := _OUTPUT_TYPES.get(operator.name):
        output_type = _choose(request.output_type, choices, f"has {operator.name} give its results in")
    else:
        (dtype,) = operator.output_dtypes(operation(operator.name, inputs, (), options))
        output_type = type_name if dtype == inputs[0].dtype else dtype.name
    node = with_scales(
        operation(operator.name, inputs, [Tensor("y", dtype_of(output_type), (1,))], options),
        (type_name, output_type),
        scheme,
        request.input_scales,
        request.output_scale,
        recalibrate=bool(request.input_scales or (request.options and operator.arity == 1)),
    )
    operator.validate(node)
    return node


def _checked(operator: Operator, given: Options) -> Options:
    """The schema's bindings would take any value for a number or a switch."""
    defaults = operator.complete_options({})
    checked: dict[str, Any] = dict(given)
    for name, value in given.items():
        if isinstance(defaults.get(name), bool):
            if value not in (True, False):
                raise UsageError(f"the option {name} must be true or false, not {value!r}")
            checked[name] = bool(value)
        elif isinstance(defaults.get(name), float):
            size = math.nan if isinstance(value, str | bool) else abs(value)
            if not size <= float(np.finfo(np.float32).max):
                raise UsageError(f"the option {name} must be a finite number, not {value!r}")
    completed = operator.complete_options(checked)
    return {name: completed[name] for name in given}
