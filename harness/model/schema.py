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
# By their tag in each of an operator's two unions.
OPTIONS_TABLES, SECOND_OPTIONS_TABLES = (
    {tag: name for tag, name in _names(union).items() if tag}
    for union in (fb.BuiltinOptions, fb.BuiltinOptions2)
)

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
_ENUM_NAMES = {field: {code: name for name, code in names.items()} for field, names in _ENUM_FIELDS.items()}
_TABLES = {name.removesuffix("Options").upper(): name for name in OPTIONS_TABLES.values()}
# Those that are not named after their operator.
_TABLES |= dict.fromkeys(
    ["MEAN", "SUM", "REDUCEALL", "REDUCEANY", "REDUCEMAX", "REDUCEMIN", "REDUCEPROD"], "ReducerOptions"
)
_TABLES |= dict.fromkeys(["AVERAGEPOOL2D", "L2POOL2D", "MAXPOOL2D"], "Pool2DOptions")
_TABLES |= dict.fromkeys(["MAXIMUM", "MINIMUM"], "MaximumMinimumOptions")
_TABLES |= dict.fromkeys(["MULTINOMIAL", "RANDOMSTANDARDNORMAL", "RANDOMUNIFORM"], "RandomOptions")
_TABLES["CONV3DTRANSPOSE"] = "Conv3DOptions"
_TABLES["L2NORMALIZATION"] = "L2NormOptions"
_TABLES["UNIDIRECTIONALSEQUENCERNN"] = "SequenceRNNOptions"

# Of the tables without fields, TFLite's converter writes only those of these operators.
_EMPTY_TABLE_WRITTEN = {"EXP", "EXPAND_DIMS", "LOG_SOFTMAX", "NEG", "PAD", "PADV2", "SCATTER_ND", "SELECT"}
_EMPTY_TABLE_WRITTEN |= {"SELECT_V2", "SQUARE", "TOPK_V2", "ZEROS_LIKE"}
# It leaves out the tables of these, although they have fields.
_TABLE_LEFT_OUT = {"CAST", "RESHAPE", "SPARSE_TO_DENSE"}


def _table_name(op: str) -> str | None:
    """LEAKY_RELU has LeakyReluOptions; many operators have no table."""
    return _TABLES.get(op.replace("_", ""))


def options_tag(op: str) -> int:
    return getattr(fb.BuiltinOptions, _table_name(op) or "NONE")


def writes_table(op: str, options: Options) -> bool:
    """Tells whether a node gets its table: where the converter writes one, or where an option is set."""
    if op in _TABLE_LEFT_OUT:
        return complete_options(op, options) != _defaults(op)
    return bool(_defaults(op)) or op in _EMPTY_TABLE_WRITTEN


def reads_table(op: str, table: str) -> bool:
    """Tells whether LiteRT looks at this table, of either union, when a node of this operator has it."""
    if op.startswith("builtin "):  # it is newer than the bindings, so any table may be its own
        return True
    return table == _table_name(op) or table.removesuffix("Options").upper() == op.replace("_", "")


def options_without_table(op: str) -> dict[str, Any]:
    """LiteRT takes zeros for a missing table. That is valid, and not the default, only in ADD and SUB."""
    if op in _TABLE_LEFT_OUT:
        return complete_options(op, {})
    return {"pot_scale_int16": False} if op in ("ADD", "SUB") else {}


@cache
def _attributes(table: Callable[[], Any]) -> dict[str, str]:
    """The schema's field names (stride_w), each with its attribute in the bindings (strideW)."""
    return {re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower(): name for name in vars(table())}


def unpack_options(table: Any) -> dict[str, Any]:
    options = {}
    for field, attribute in _attributes(table.__class__).items():
        value = getattr(table, attribute)
        if field in _ENUM_FIELDS:
            if value not in _ENUM_NAMES[field]:
                raise InvalidModel(f"{field} is {value}, which the schema does not define")
            value = _ENUM_NAMES[field][value]
        options[field] = tuple(value.tolist()) if isinstance(value, np.ndarray) else value
    return options


def subgraph_options(table: Any) -> dict[str, Any]:
    fields = _attributes(table.__class__).items()
    found = {field: getattr(table, name) for field, name in fields if field.endswith("subgraph_index")}
    if (branches := getattr(table, "branchSubgraphIndices", None)) is not None:
        found["branch_subgraph_indices"] = tuple(map(int, branches))
    return found


def pack_options(op: str, options: Options) -> tuple[int, Any]:
    """The union tag and the table that hold an operator's options."""
    complete, table = complete_options(op, options), _blank(op)
    for field, attribute in _attributes(table.__class__).items() if table else ():
        value = complete[field]
        setattr(table, attribute, _ENUM_FIELDS[field][value] if field in _ENUM_FIELDS else value)
    return options_tag(op), table


def _blank(op: str) -> Any:
    name = _table_name(op)
    return getattr(fb, f"{name}T")() if name else None


@cache
def _defaults(op: str) -> Options:
    table = _blank(op)
    return unpack_options(table) if table else {}


def complete_options(op: str, options: Options) -> dict[str, Any]:
    """The options as a file would hold them: defaults filled in, floats rounded to float32."""
    complete = dict(_defaults(op))
    for field, value in options.items():
        if field not in complete:
            raise unknown(f"{op} option", field, complete)
        if choices := _ENUM_FIELDS.get(field):
            if type(value) is int and value in _ENUM_NAMES[field]:
                value = _ENUM_NAMES[field][value]
            elif type(value) is not str or value not in choices:
                value = resolve_name(field, str(value), choices)
        elif isinstance(complete[field], float):
            value = float(np.float32(value))
        complete[field] = tuple(value.tolist()) if isinstance(value, np.ndarray) else value
    return complete
