"""Names and numbers of the TFLite schema, taken from LiteRT's generated bindings."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import InvalidModel, resolve_name, unknown
from harness.model.graph import Array, Options, dtype_of

FILE_IDENTIFIER = b"TFL3"
VERSION = 3


def _members(enum: type) -> dict[str, int]:
    return {name: value for name, value in vars(enum).items() if not name.startswith("_")}


def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in _members(enum).items()}


OPERATOR_CODES = _members(fb.BuiltinOperator)
OPERATOR_NAMES = _names(fb.BuiltinOperator)
TYPE_NAMES = _names(fb.TensorType)
# An operator keeps its options in one of two unions. These are their tables by tag, under the union's field.
UNIONS = {
    field: {tag: name for tag, name in _names(union).items() if tag}
    for field, union in (("builtinOptions", fb.BuiltinOptions), ("builtinOptions2", fb.BuiltinOptions2))
}

# The types that operators compute with. A tensor of any other whole-byte type is opaque.
_NUMPY_TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"
TYPE_CODES: dict[np.dtype[Any], int] = {
    np.dtype(name): getattr(fb.TensorType, name.upper()) for name in _NUMPY_TYPES.split()
}
# `Tensor.dtype` and `Tensor.bits` for each type's code, and the reverse.
ELEMENT_TYPES: dict[int, tuple[np.dtype[Any], int | None]] = {
    **{code: (dtype, None) for dtype, code in TYPE_CODES.items()},
    **{
        code: (dtype_of(name.lower()), int(name[-1]))
        for code, name in TYPE_NAMES.items()
        if re.fullmatch("U?INT[24]", name)
    },
}
ELEMENT_CODES = {element: code for code, element in ELEMENT_TYPES.items()}

# The bindings hold an enum as a bare integer, so the fields that are enums have to be named.
_ENUM_FIELDS = {
    field: _members(enum)
    for enum, fields in {
        fb.ActivationFunctionType: "fused_activation_function",
        fb.CombinerType: "combiner",
        fb.CustomOptionsFormat: "composite_attributes_format",
        fb.FullyConnectedOptionsWeightsFormat: "weights_format",
        fb.LSHProjectionType: "type",
        fb.LSTMKernelType: "kernel_type",
        fb.MirrorPadMode: "mode",
        fb.Padding: "padding",
        fb.ReduceWindowFunction: "reduce_function",
        fb.RngAlgorithm: "algorithm",
        fb.StablehloComparisonDirection: "comparison_direction",
        fb.StablehloComparisonType: "compare_type",
        fb.TensorType: "output_type out_type idx_out_type in_data_type out_data_type key_dtype value_dtype "
        "quantized_bias_type",
    }.items()
    for field in fields.split()
}
_ENUM_NAMES = {field: {code: name for name, code in names.items()} for field, names in _ENUM_FIELDS.items()}

# The bindings do not say which operator has which table. These are the tables that are named otherwise.
_OTHERWISE_NAMED = {
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "L2NormOptions": "L2_NORMALIZATION",
    "MaximumMinimumOptions": "MAXIMUM MINIMUM",
    "Pool2DOptions": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "RandomOptions": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    "ReducerOptions": "MEAN SUM REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
}
_TABLES = {name.upper(): (union, tag, name) for union, names in UNIONS.items() for tag, name in names.items()}
_TABLES |= {
    f"{op.replace('_', '')}OPTIONS": _TABLES[name.upper()]
    for name, ops in _OTHERWISE_NAMED.items()
    for op in ops.split()
}

# Of the tables without fields, TFLite's converter writes only those of these operators.
_EMPTY_TABLE_WRITTEN = {"EXP", "EXPAND_DIMS", "LOG_SOFTMAX", "NEG", "PAD", "PADV2", "SCATTER_ND", "SELECT"}
_EMPTY_TABLE_WRITTEN |= {"SELECT_V2", "SQUARE", "TOPK_V2", "ZEROS_LIKE"}
# It leaves out the tables of these, although they have fields.
_TABLE_LEFT_OUT = {"CAST", "RESHAPE", "SPARSE_TO_DENSE"}


@cache
def table_of(op: str) -> tuple[str, int, str | None]:
    """Returns the union, tag and name of an operator's table. The tag is 0 if it has none."""
    return _TABLES.get(f"{op.replace('_', '')}OPTIONS", ("builtinOptions", 0, None))


def enum_choices(field: str) -> tuple[str, ...]:
    """Returns the names that an option takes, or none if it is no enum."""
    return tuple(_ENUM_FIELDS.get(field, ()))


def writes_table(op: str, options: Options) -> bool:
    """Tells whether a node gets its table: where the converter writes one, or where an option is set."""
    if op in _TABLE_LEFT_OUT:
        return complete_options(op, options) != _defaults(op)
    return bool(_defaults(op)) or op in _EMPTY_TABLE_WRITTEN


def options_without_table(op: str) -> dict[str, Any]:
    """LiteRT takes zeros for a missing table, so this turns off the flags that are on by default."""
    if op in _TABLE_LEFT_OUT:
        return complete_options(op, {})
    return {field: False for field, default in _defaults(op).items() if default is True}


@cache
def _fields(table: Callable[[], Any]) -> dict[str, tuple[str, bool]]:
    """Maps each field (stride_w) to its attribute in the bindings (strideW), and to whether it is an enum."""
    fields = {}
    for attribute, default in vars(table()).items():
        field = re.sub(r"(?<=.)([A-Z])", r"_\1", attribute).lower()
        is_enum = field in _ENUM_FIELDS and default is not None  # StableHLO's padding is none
        fields[field] = attribute, is_enum
    return fields


def unpack_options(table: Any) -> dict[str, Any]:
    """Turns one of the bindings' objects into names of enums, str, bytes, tuples and numbers."""
    options = {}
    for field, (attribute, is_enum) in _fields(table.__class__).items():
        value = getattr(table, attribute)
        if is_enum:
            if value not in _ENUM_NAMES[field]:
                raise InvalidModel(f"{field} is {value}, which the schema does not define")
            value = _ENUM_NAMES[field][value]
        elif isinstance(value, bytes):
            value = value.decode(errors="replace")
        options[field] = _frozen(value) if isinstance(value, np.ndarray) else value
    return options


def _frozen(vector: Array) -> bytes | tuple[Any, ...]:
    return vector.tobytes() if vector.dtype == np.uint8 else tuple(vector.tolist())


def pack_options(op: str, options: Options) -> tuple[int, Any]:
    """Returns the tag and the bindings' object that hold an operator's options, or 0 and None."""
    complete, table = complete_options(op, options), _blank(op)
    for field, (attribute, is_enum) in _fields(table.__class__).items() if table else ():
        value = complete[field]
        setattr(table, attribute, _ENUM_FIELDS[field][value] if is_enum else value)
    return table_of(op)[1], table


def _blank(op: str) -> Any:
    name = table_of(op)[2]
    return getattr(fb, f"{name}T")() if name else None


@cache
def _defaults(op: str) -> Options:
    table = _blank(op)
    return unpack_options(table) if table else {}


def complete_options(op: str, options: Options) -> dict[str, Any]:
    """Returns the options as a file would hold them: defaults filled in, floats rounded to float32."""
    complete = dict(_defaults(op))
    for field, value in options.items():
        if field not in complete:
            raise unknown(f"{op} option", field, complete)
        if complete[field] is not None and (choices := _ENUM_FIELDS.get(field)):
            if type(value) is int and value in _ENUM_NAMES[field]:
                value = _ENUM_NAMES[field][value]
            elif type(value) is not str or value not in choices:
                value = resolve_name(field, str(value), choices)
        elif isinstance(complete[field], float):
            value = float(np.float32(value))
        complete[field] = tuple(value.tolist()) if isinstance(value, np.ndarray) else value
    return complete
