"""Where the runtime keeps each builtin option: the structs of `builtin_op_data.h`.

To add an operator, add a row for its options table. `harness.bridge.options` checks a row against the
runtime before it uses it.
"""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.model.schema import TYPE_CODES
from harness.native.structs import TYPE_NAMES


@dataclass(frozen=True)
class Kind:
    """How C holds an option."""

    ctype: Any
    samples: tuple[Any, ...]  # values for the check, as the file holds them
    decode: Callable[[Any], Any] = lambda value: value  # to what the file holds
    since: int = 0  # set if older runtimes lack it: the first version of the operator that uses it
    per_axis: bool = False  # C keeps no count, so only as many numbers count as the input has axes


class _Dimensions(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_int * 8), ("count", ctypes.c_int))


class _Floats(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int), ("values", ctypes.POINTER(ctypes.c_float)))


class _Axes(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_int64 * 8), ("count", ctypes.c_int))


class _AxesBeforeAFlag(ctypes.Structure):
    """The array and its count are no struct in C, so a flag behind them lies where `_Axes` has padding."""

    _layout_, _pack_, _fields_ = "ms", 4, _Axes._fields_


def _enum(numbers: Mapping[int, int]) -> Kind:
    """From C's number to the schema's."""
    return Kind(ctypes.c_int, tuple(dict.fromkeys(numbers.values())), numbers.__getitem__)


def _dimensions(held: _Dimensions | _Axes) -> Any:
    return np.array(held.sizes)[: held.count] if held.count else None


_TYPES = {code: TYPE_CODES[np.dtype(name)] for code, name in TYPE_NAMES.items()}

INT = Kind(ctypes.c_int, (3, 70_000))
FLOAT = Kind(ctypes.c_float, (0.375, -2.5))
BOOL = Kind(ctypes.c_bool, (False, True))
DIMENSIONS = Kind(_Dimensions, (None, np.array([3, -1, 5], np.int32)), _dimensions)
FLOATS = Kind(
    _Floats,
    (np.array([-2.5, 0.375], np.float32),),
    lambda held: np.array(held.values[: held.count], np.float32),
)
AXES = Kind(_Axes, (None, np.array([3, 0, 5], np.int64)), _dimensions)
PER_AXIS = Kind(
    ctypes.c_int64 * 8, (np.arange(8, dtype=np.int64), np.full(8, -(2**40))), np.array, per_axis=True
)
ACTIVATION = _enum({number: number for number in range(6)})
PADDING = _enum({1: 0, 2: 1})
TYPE = replace(_enum({0: 0, **_TYPES}), samples=(0, 2, 4, 9))  # C has 0 where the file gives no type
UNREAD = Kind(ctypes.c_char, (None,), lambda _: "unread")  # it fails the check, so it needs a `since`

_ACTIVATED = {"fused_activation_function": ACTIVATION}
_STRIDED = {"padding": PADDING, "stride_w": INT, "stride_h": INT}
_DILATED = {"dilation_w_factor": INT, "dilation_h_factor": INT}
_RESIZED = {"align_corners": BOOL, "half_pixel_centers": BOOL}

# By the schema's name for the options table: its fields, in the order of the C struct.
PARAMS: dict[str, dict[str, Kind]] = {
    "AddOptions": {**_ACTIVATED, "pot_scale_int16": BOOL},
    "ArgMaxOptions": {"output_type": TYPE},
    "ArgMinOptions": {"output_type": TYPE},
    "BatchMatMulOptions": {"adj_x": BOOL, "adj_y": BOOL, "asymmetric_quantize_inputs": BOOL},
    "BucketizeOptions": {"boundaries": FLOATS},
    "CastOptions": {"in_data_type": TYPE, "out_data_type": TYPE},
    "ConcatenationOptions": {"axis": INT, **_ACTIVATED},
    "Conv2DOptions": {**_STRIDED, **_ACTIVATED, **_DILATED, "quantized_bias_type": replace(TYPE, since=7)},
    "Conv3DOptions": {**_STRIDED, "stride_d": INT, **_DILATED, "dilation_d_factor": INT, **_ACTIVATED},
    "CumsumOptions": {"exclusive": BOOL, "reverse": BOOL},
    "DepthToSpaceOptions": {"block_size": INT},
    "DepthwiseConv2DOptions": {**_STRIDED, "depth_multiplier": INT, **_ACTIVATED, **_DILATED},
    "DivOptions": _ACTIVATED,
    "EmbeddingLookupSparseOptions": {"combiner": _enum({0: 0, 1: 1, 2: 2})},
    "FakeQuantOptions": {"min": FLOAT, "max": FLOAT, "num_bits": INT, "narrow_range": BOOL},
    "FullyConnectedOptions": {
        **_ACTIVATED,
        "weights_format": _enum({0: 0, 1: 1}),
        "keep_num_dims": BOOL,
        "asymmetric_quantize_inputs": BOOL,
        "quantized_bias_type": replace(TYPE, since=10),
        "quant_spec": replace(UNREAD, since=15),
    },
    "GatherOptions": {"axis": INT, "batch_dims": INT},
    "GeluOptions": {"approximate": BOOL},
    "L2NormOptions": _ACTIVATED,
    "LeakyReluOptions": {"alpha": FLOAT},
    "LocalResponseNormalizationOptions": {"radius": INT, "bias": FLOAT, "alpha": FLOAT, "beta": FLOAT},
    "MirrorPadOptions": {"mode": _enum({1: 0, 2: 1})},
    "MulOptions": _ACTIVATED,
    "OneHotOptions": {"axis": INT},
    "PackOptions": {"values_count": INT, "axis": INT},
    "Pool2DOptions": {**_STRIDED, "filter_width": INT, "filter_height": INT, **_ACTIVATED},
    "ReduceWindowOptions": {"reduce_function": _enum({number: number for number in range(1, 7)})},
    "ReducerOptions": {"keep_dims": BOOL},
    "ReshapeOptions": {"new_shape": DIMENSIONS},
    "ResizeBilinearOptions": _RESIZED,
    "ResizeNearestNeighborOptions": _RESIZED,
    "ReverseSequenceOptions": {"seq_dim": INT, "batch_dim": INT},
    "ShapeOptions": {"out_type": TYPE},
    "SoftmaxOptions": {"beta": FLOAT},
    "SpaceToDepthOptions": {"block_size": INT},
    "SparseToDenseOptions": {"validate_indices": BOOL},
    "SplitOptions": {"num_splits": INT},
    "SplitVOptions": {"num_splits": INT},
    "SqueezeOptions": {"squeeze_dims": DIMENSIONS},
    "StablehloGatherOptions": {
        **dict.fromkeys(("offset_dims", "collapsed_slice_dims", "start_index_map"), AXES),
        "index_vector_dim": replace(INT, ctype=ctypes.c_int64),
        "slice_sizes": replace(AXES, ctype=_AxesBeforeAFlag),
        "indices_are_sorted": BOOL,
    },
    "StablehloPadOptions": dict.fromkeys(
        ("edge_padding_low", "edge_padding_high", "interior_padding"), PER_AXIS
    ),
    "StridedSliceOptions": {
        **{f"{name}_mask": INT for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")},
        "offset": replace(BOOL, since=8),
    },
    "SubOptions": {**_ACTIVATED, "pot_scale_int16": BOOL},
    "TransposeConvOptions": {**_STRIDED, **_ACTIVATED, "quantized_bias_type": replace(TYPE, since=5)},
    "UniqueOptions": {"idx_out_type": replace(TYPE, samples=(2, 4))},
    "UnpackOptions": {"num": INT, "axis": INT},
}
