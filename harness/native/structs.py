"""The structs of `tflite/core/c/common.h`, as far as the harness uses them.

Trust them only after `harness.native.layout.check_layout` has passed for the runtime at hand.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_float,
    c_int,
    c_int32,
    c_size_t,
    c_void_p,
    sizeof,
)
from typing import Any

OK, ERROR = 0, 1  # TfLiteStatus
CUSTOM_CODE, DELEGATE_CODE, COMPOSITE_CODE = 32, 51, 206  # TfLiteBuiltinOperator
ALLOW_DYNAMIC_TENSORS = 1  # TfLiteDelegateFlags
NO_QUANTIZATION, AFFINE_QUANTIZATION, BLOCKWISE_QUANTIZATION = 0, 1, 2  # TfLiteQuantizationType
READ_ONLY, ARENA, PERSISTENT, DYNAMIC, FOLDED = 1, 2, 3, 4, 5  # TfLiteAllocationType

# TfLiteType, by numpy's names. These are not the numbers of the schema's TensorType.
TYPE_NAMES = {
    1: "float32",
    2: "int32",
    3: "uint8",
    4: "int64",
    6: "bool",
    7: "int16",
    8: "complex64",
    9: "int8",
    10: "float16",
    11: "float64",
    13: "uint64",
    16: "uint32",
    17: "uint16",
}
SUB_BYTE_NAMES = {18: "int4", 20: "int2", 21: "uint4"}

# The runtime reads the structs that we make at its own size, which grows. A zero is "not set" in every field.
_LATER_FIELDS = ("later_fields", c_void_p * 16)
# A TfLiteRegistration is passed by value. On 32-bit systems the arguments after it lie behind it on the
# stack, so its size must be the runtime's. On 64-bit systems they are in registers, and it may be larger.
EXACT_REGISTRATION = sizeof(c_void_p) == 4


class AffineQuantization(Structure):
    _fields_ = (("scale", c_void_p), ("zero_point", c_void_p), ("quantized_dimension", c_int))


class BlockwiseQuantization(Structure):
    _fields_ = (("scale", c_int32), ("zero_point", c_int32), ("block_size", c_int32))


class Tensor(Structure):
    _fields_ = (
        ("type", c_int),
        ("data", c_void_p),
        ("dims", c_void_p),
        ("scale", c_float),
        ("zero_point", c_int),
        ("allocation_type", c_int),
        ("bytes", c_size_t),
        ("allocation", c_void_p),
        ("name", c_void_p),
        ("delegate", c_void_p),
        ("buffer_handle", c_int),
        ("data_is_stale", c_bool),
        ("is_variable", c_bool),
        ("quantization_type", c_int),
        ("quantization", c_void_p),
        ("sparsity", c_void_p),
        ("dims_signature", c_void_p),
    )


class Node(Structure):
    _fields_ = (
        ("inputs", c_void_p),
        ("outputs", c_void_p),
        ("intermediates", c_void_p),
        ("temporaries", c_void_p),
        ("user_data", c_void_p),
        ("builtin_data", c_void_p),
        ("custom_initial_data", c_void_p),
        ("custom_initial_data_size", c_int),
        ("delegate", c_void_p),
    )


class DelegateParams(Structure):
    _fields_ = (
        ("delegate", c_void_p),
        ("nodes_to_replace", c_void_p),
        ("input_tensors", c_void_p),
        ("output_tensors", c_void_p),
    )


class OpaqueDelegateParams(Structure):
    _fields_ = (
        ("delegate", c_void_p),
        ("delegate_data", c_void_p),
        ("nodes_to_replace", c_void_p),
        ("input_tensors", c_void_p),
        ("output_tensors", c_void_p),
    )


# Callbacks get bare addresses: the context first, then the node, the delegate or the kernel's data.
Callback = CFUNCTYPE(c_int, c_void_p, c_void_p)
DataCallback = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)
# CopyFromBufferHandle: the context, the delegate, an opaque one's data, the handle, and the tensor.
CopyCallback = CFUNCTYPE(c_int, c_void_p, c_void_p, c_int, c_void_p)
OpaqueCopyCallback = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_int, c_void_p)
InitCallback = CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_size_t)
FreeCallback = CFUNCTYPE(None, c_void_p, c_void_p)


class Registration(Structure):
    _fields_ = (
        ("init", InitCallback),
        ("free", FreeCallback),
        ("prepare", Callback),
        ("invoke", Callback),
        ("profiling_string", c_void_p),
        ("builtin_code", c_int),
        ("custom_name", c_void_p),
        ("version", c_int),
        ("registration_external", c_void_p),
        ("async_kernel", c_void_p),
        ("inplace_operator", ctypes.c_uint64),
        *(() if EXACT_REGISTRATION else (_LATER_FIELDS,)),
    )


class Operator(Structure):
    """An opaque delegate's registration. Older runtimes end it before `user_data`."""

    _fields_ = (
        ("custom_name", c_void_p),
        ("version", c_int),
        ("init_free_and_prepare", c_void_p * 3),
        ("invoke", c_void_p),
        ("async_kernel", c_void_p),
        ("builtin_code", c_int),
        ("node_index", c_int),
        ("inplace_operator", ctypes.c_uint64),
        ("user_data", c_void_p),
        ("init_free_and_prepare_with_data", c_void_p * 3),
        ("invoke_with_data", c_void_p),
    )


class Delegate(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("prepare", Callback),
        ("buffer_handle_functions", c_void_p * 3),
        ("flags", ctypes.c_int64),
        ("opaque_delegate_builder", c_void_p),
        _LATER_FIELDS,
    )


class DelegatePlugin(Structure):
    _fields_ = (
        ("create", CFUNCTYPE(c_void_p, c_void_p)),
        ("destroy", CFUNCTYPE(None, c_void_p)),
        ("get_errno", CFUNCTYPE(c_int, c_void_p)),
    )


class StableDelegate(Structure):
    """Version 1 of the struct in `stable_delegate.h`."""

    _fields_ = (("abi_version", c_void_p), ("name", c_void_p), ("version", c_void_p), ("plugin", c_void_p))


class Context(Structure):
    _fields_ = (
        ("tensors_size", c_size_t),
        ("get_execution_plan", CFUNCTYPE(c_int, c_void_p, POINTER(c_void_p))),
        ("tensors", c_void_p),
        ("impl", c_void_p),
        ("resize_tensor", CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)),
        # Variadic. ctypes passes what follows the listed arguments in the way that the platform wants.
        ("report_error", CFUNCTYPE(None, c_void_p, c_char_p)),
        ("add_tensors", c_void_p),
        ("get_node", CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_void_p), POINTER(c_void_p))),
        ("replace_nodes", CFUNCTYPE(c_int, c_void_p, Registration, c_void_p, c_void_p)),
        ("recommended_num_threads", c_int),
    )


class ContextWithSubgraphs(Structure):
    """The longer TfLiteContext of every runtime that has composites."""

    _fields_ = (
        ("start", Context),
        ("external_context_functions", c_void_p * 2),
        ("allow_fp16", ctypes.c_bool),
        ("profiler_and_other_functions", c_void_p * 10),
        ("acquire_subgraph", CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_void_p))),
        ("release_subgraph", CFUNCTYPE(c_int, c_void_p, c_int)),
    )


class CompositeParams(Structure):
    _fields_ = (("name", c_void_p), ("subgraph_index", c_int))


def builder_of(delegate: int) -> int | None:
    """Returns an opaque delegate's builder, which has the fields of a `Delegate` up to `flags`, or None."""
    fields = Delegate.from_address(delegate)
    return None if fields.prepare else fields.opaque_delegate_builder


def ints(address: int | None) -> tuple[int, ...]:
    """A TfLiteIntArray: a count, then the numbers. Null is empty."""
    return _numbers(address, c_int)


def floats(address: int | None) -> tuple[float, ...]:
    """A TfLiteFloatArray."""
    return _numbers(address, c_float)


def _numbers(address: int | None, kind: Any) -> tuple[Any, ...]:
    if not address:
        return ()
    return tuple(ctypes.cast(address + 4, POINTER(kind))[: c_int.from_address(address).value])


def int_array(values: Sequence[int]) -> ctypes.Array[c_int]:
    """A TfLiteIntArray that Python owns."""
    return (c_int * (len(values) + 1))(len(values), *values)


def text(address: int | None) -> str:
    return ctypes.string_at(address).decode(errors="replace") if address else ""
