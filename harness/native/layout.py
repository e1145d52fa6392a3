"""Checks our structs against a runtime, by finding a known model in its memory.

No pointer is followed before the system has said that it can be read, and no function of the context is
called before the fields on both sides of it have been found in place.

One struct, `TfLiteRegistration`, is passed by value. On 32-bit Arm it must have exactly the runtime's size
and alignment, or the arguments after it shift. The harness and the example delegates have the 48 bytes of
TFLite 2.14 and later. With an older 32-bit runtime, `as_delegate` refuses to start and the examples do not
work; a delegate that was built with that runtime's headers is not affected.

The tests check the layouts for 4-byte pointers, and call the cross-compiled examples under QEMU. An
export's `run_on_board.py` has also run five cases with each example in the armv7l wheel of tflite-runtime
2.14, under QEMU 7.2. None of this has run on real Arm hardware.
"""

from __future__ import annotations

import ctypes
import os
import struct
from ctypes import addressof, c_char, c_void_p, sizeof
from functools import lru_cache
from typing import Any

from harness.errors import Unavailable, one_line
from harness.native import structs
from harness.native.known_model import KNOWN_MODEL
from harness.native.subgraph import Subgraph
from harness.native.visit import VISITOR, visit

_THREADS = 3  # a number that the context holds behind its functions. No thread starts
_KERNEL_NAME = ctypes.create_string_buffer(b"known kernel")

# name, type, shape, bytes, allocation, variable
_TENSORS = (
    ("input", "int8", (2, 3), 6, structs.ARENA, False),
    ("weights", "int8", (1, 3), 3, structs.READ_ONLY, False),
    ("sum", "int8", (2, 3), 6, structs.ARENA, False),
    ("state", "float32", (5,), 20, structs.PERSISTENT, True),
    ("output", "int16", (7,), 14, structs.ARENA, False),
)


class _Mismatch(Exception):
    """The text names the field that does not hold what the known model put there."""


def check_layout(interpreter_class: type, to_take_nodes: bool = False) -> int:
    """Raises `Unavailable` unless the runtime's structs are ours. Returns its `runtime_of`.

    Only a caller that is `to_take_nodes` passes a registration by value, and needs that struct's size to fit.
    """
    # A subclass may have a constructor of its own.
    plain = [owner for owner in interpreter_class.__mro__ if "allocate_tensors" in vars(owner)]
    runtime, size = _check((plain or [interpreter_class])[-1])
    if to_take_nodes and not _registration_fits(size):
        cause = (
            f"its TfLiteRegistration has {size} bytes, and the harness's has {sizeof(structs.Registration)}"
        )
        raise _unusable(interpreter_class, cause)
    return runtime


def runtime_of(context: int) -> int:
    """A number that tells apart the runtimes in one process: the address of one of their functions."""
    return c_void_p.from_address(context + structs.Context.resize_tensor.offset).value or 0


@lru_cache(maxsize=None)
def _check(interpreter_class: type) -> tuple[int, int]:
    """Returns the runtime's `runtime_of`, and the size of its TfLiteRegistration."""
    try:
        interpreter = interpreter_class(model_content=KNOWN_MODEL, num_threads=_THREADS)
        return visit(interpreter, _check_subgraph)
    except _Mismatch as field:
        cause = f"{field} is not where the harness expects it"
    except Exception as error:
        cause = f"their check ended in {one_line(error)}"
    raise _unusable(interpreter_class, cause)


def _unusable(interpreter_class: type, cause: str) -> Unavailable:
    runtime = interpreter_class.__module__.partition(".")[0]
    return Unavailable(f"cannot use the C structs of {runtime}: {cause}; try another version of {runtime}")


def _check_subgraph(address: int) -> tuple[int, int]:
    _readable("TfLiteContext", address, sizeof(structs.Context))
    subgraph = Subgraph(address)
    context = subgraph.context
    _expect("TfLiteContext.tensors_size", context.tensors_size == len(_TENSORS))
    _expect("TfLiteContext.recommended_num_threads", context.recommended_num_threads == _THREADS)
    _readable("TfLiteContext.tensors", context.tensors, len(_TENSORS) * sizeof(structs.Tensor))
    _check_tensors(subgraph)
    _check_quantization(subgraph)
    _expect("TfLiteContext.GetExecutionPlan", subgraph.plan() == (0, 1))
    _check_nodes(subgraph)
    # The runtime keeps an array of pairs, each of a node and its registration.
    size = addressof(subgraph.node(1)[0]) - addressof(subgraph.node(0)[1])
    if _registration_fits(size):
        _check_delegation(subgraph)
    return runtime_of(address), size


def _registration_fits(size: int) -> bool:
    ours = sizeof(structs.Registration)
    return size == ours if structs.EXACT_REGISTRATION else size <= ours


def _check_tensors(subgraph: Subgraph) -> None:
    for index, (name, type_name, shape, size, allocation, variable) in enumerate(_TENSORS):
        tensor = subgraph.tensor(index)
        _expect("TfLiteTensor.type", structs.TYPE_NAMES.get(tensor.type) == type_name)
        _expect("TfLiteTensor.bytes", tensor.bytes == size)
        _expect("TfLiteTensor.allocation_type", tensor.allocation_type == allocation)
        _expect("TfLiteTensor.is_variable", tensor.is_variable == variable)
        _expect("TfLiteTensor.sparsity", not tensor.sparsity)
        _points_to("TfLiteTensor.dims", tensor.dims, _ints(*shape))
        _points_to("TfLiteTensor.name", tensor.name, name.encode() + b"\0")
    _points_to("TfLiteTensor.dims_signature", subgraph.tensor(0).dims_signature, _ints(-1, 3))
    _points_to("TfLiteTensor.data", subgraph.tensor(1).data, bytes([11, 22, 33]))


def _check_quantization(subgraph: Subgraph) -> None:
    weights, field = subgraph.tensor(1), "TfLiteTensor.quantization"
    _expect(field, subgraph.tensor(3).quantization_type == structs.NO_QUANTIZATION)
    _expect(field, weights.quantization_type == structs.AFFINE_QUANTIZATION)
    _readable(field, weights.quantization, sizeof(structs.AffineQuantization))
    affine = structs.AffineQuantization.from_address(weights.quantization)
    _expect("TfLiteAffineQuantization.quantized_dimension", affine.quantized_dimension == 1)
    _points_to("TfLiteAffineQuantization.scale", affine.scale, struct.pack("i3f", 3, 0.5, 0.25, 2))
    _points_to("TfLiteAffineQuantization.zero_point", affine.zero_point, _ints(4, 5, 6))


def _check_nodes(subgraph: Subgraph) -> None:
    node, registration = subgraph.node(0)
    _points_to("TfLiteNode.inputs", node.inputs, _ints(0, 1))
    _points_to("TfLiteNode.outputs", node.outputs, _ints(2))
    _points_to("TfLiteNode.intermediates", node.intermediates, _ints())
    _points_to("TfLiteNode.builtin_data", node.builtin_data, struct.pack("i", 3))  # RELU6
    _expect("TfLiteRegistration.version", registration.version == 2)
    node, registration = subgraph.node(1)
    _expect("TfLiteNode.custom_initial_data_size", node.custom_initial_data_size == 7)
    _points_to("TfLiteNode.custom_initial_data", node.custom_initial_data, b"options")
    _expect("TfLiteRegistration.builtin_code", registration.builtin_code == structs.CUSTOM_CODE)
    _points_to("TfLiteRegistration.custom_name", registration.custom_name, b"Known\0")


def _check_delegation(subgraph: Subgraph) -> None:
    init = structs.InitCallback(lambda *_: addressof(_KERNEL_NAME))
    subgraph.replace([1], structs.Registration(init=init, custom_name=addressof(_KERNEL_NAME)), VISITOR)
    _expect("TfLiteContext.ReplaceNodeSubsetsWithDelegateKernels", subgraph.plan() == (0, 2))
    node, registration = subgraph.node(2)
    _expect("TfLiteRegistration.builtin_code", registration.builtin_code == structs.DELEGATE_CODE)
    _expect("TfLiteNode.user_data", node.user_data == addressof(_KERNEL_NAME))
    _expect("TfLiteNode.delegate", node.delegate == addressof(VISITOR))
    _readable("TfLiteDelegateParams", node.builtin_data, sizeof(structs.DelegateParams))
    params = structs.DelegateParams.from_address(node.builtin_data)
    _points_to("TfLiteDelegateParams.nodes_to_replace", params.nodes_to_replace, _ints(1))
    _points_to("TfLiteDelegateParams.input_tensors", params.input_tensors, _ints(2, 3))
    _points_to("TfLiteDelegateParams.output_tensors", params.output_tensors, _ints(4))


def _ints(*values: int) -> bytes:
    return bytes(structs.int_array(values))


def _expect(field: str, holds: bool) -> None:
    if not holds:
        raise _Mismatch(field)


def _points_to(field: str, address: int | None, content: bytes) -> None:
    _expect(field, _readable(field, address, len(content)) == content)


def _readable(field: str, address: int | None, size: int) -> bytes:
    content = bytes_at(address, size)
    if content is None:
        raise _Mismatch(field)
    return content


def bytes_at(address: int | None, size: int) -> bytes | None:
    """Returns None for a bad address. The bytes go through a pipe, which fails where we would crash."""
    reader, writer = os.pipe()
    try:
        if address and os.write(writer, _memory(address, size)) == size:
            return os.read(reader, size)
    except OSError:
        pass
    finally:
        os.close(reader)
        os.close(writer)
    return None


def _memory(address: int, size: int) -> Any:
    return (c_char * size).from_address(address)
