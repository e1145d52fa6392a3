"""Names and numbers of the TFLite schema, taken from LiteRT's generated bindings."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import InvalidModel, resolve_name, unknown
from harness.model.graph import Options

FILE_IDENTIFIER = b"TFL3"
VERSION = 3


def _members(enum: type) -> dict[str, int]:
    return {name: value for name, value in vars(enum).items() if not name.startswith("_")}


def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in _members(enum).items()}


OPERATOR_CODES = _members(fb.BuiltinOperator)
OPERATOR_NAMES = _names(fb.BuiltinOperator)
TYPE_NAMES = _names(fb.TensorType)

_NUMPY_TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"
TYPE_CODES: dict[np.dtype[Any], int] = {
    np.dtype(name): getattr(fb.TensorType, name.upper()) for name in _NUMPY_TYPES.split()
}
DTYPES = {code: dtype for dtype, code in TYPE_CODES.items()}

# The bindings hold an enum as a bare integer, so the fields that are enums have to be named.
_ENUM_FIELDS = {
    "fused_activation_function": _members(fb.ActivationFunctionType),
    "padding": _members(fb.Padding),
    "mode": _members(fb.MirrorPadMode),
    "kernel_type": _members(fb.LSTMKernelType),
    "weights_format": _members(fb.FullyConnectedOptionsWeightsFormat),
    **dict.fromkeys(
        ["output_type", "out_type", "in_data_type", "out_data_type", "quantized_bias_type"],
        _members(fb.TensorType),
    ),
}
_TABLES = {
    name.removesuffix("Options").upper(): name for name in _members(fb.BuiltinOptions) if name != "NONE"
}
# Those that are not named after their operator.
_TABLES |= dict.fromkeys(
    ["MEAN", "SUM", "REDUCEALL", "REDUCEANY", "REDUCEMAX", "REDUCEMIN", "REDUCEPROD"], "ReducerOptions"
)
_TABLES |= dict.fromkeys(["AVERAGEPOOL2D", "L2POOL2D", "MAXPOOL2D"], "Pool2DOptions")
_TABLES |= dict.fromkeys(["MAXIMUM", "MINIMUM"], "MaximumMinimumOptions")
_TABLES["L2NORMALIZATION"] = "L2NormOptions"


def _table_name(op: str) -> str | None:
    """LEAKY_RELU has LeakyReluOptions; many operators have no table."""
    return _TABLES.get(op.replace("_", ""))


def options_tag(op: str) -> int:
    return getattr(fb.BuiltinOptions, _table_name(op) or "NONE")


@cache
def _attributes(table: Callable[[], Any]) -> dict[str, str]:
    """The schema's field names (stride_w), each with its attribute in the bindings (strideW)."""
    return {re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower(): name for name in vars(table())}


def unpack_options(table: Any) -> dict[str, Any]:
    options = {}
    for field, attribute in _attributes(table.__class__).items():
        value = getattr(table, attribute)
        if field in _ENUM_FIELDS:
            names = [name for name, code in _ENUM_FIELDS[field].items() if code == value]
            if not names:
                raise InvalidModel(f"{field} is {value}, which the schema does not define")
            value = names[0]
        options[field] = tuple(value.tolist()) if isinstance(value, np.ndarray) else value
    return options


def subgraph_options(table: Any) -> dict[str, int]:
    fields = _attributes(table.__class__).items()
    return {field: getattr(table, name) for field, name in fields if field.endswith("subgraph_index")}


def pack_options(op: str, options: Options) -> tuple[int, Any]:
    """The union tag and the table that hold an operator's options."""
    name = _table_name(op)
    table = getattr(fb, f"{name}T")() if name else None
    attributes = _attributes(table.__class__) if table else {}
    for field, value in options.items():
        if field not in attributes:
            raise unknown(f"{op} option", field, attributes)
        if choices := _ENUM_FIELDS.get(field):
            is_number = type(value) is int and value in choices.values()
            value = value if is_number else choices[resolve_name(field, str(value), choices)]
        elif isinstance(getattr(table, attributes[field]), float):
            value = float(np.float32(value))
        setattr(table, attributes[field], value)
    return options_tag(op), table


def complete_options(op: str, options: Options) -> dict[str, Any]:
    """The options as a file would hold them: defaults filled in, floats rounded to float32."""
    _, table = pack_options(op, options)
    return unpack_options(table) if table else {}
