"""The ctypes structs with 4-byte pointers, against what a compiler for armhf makes of TFLite's headers.

On both armhf and the 64-bit systems that run this test, a 64-bit integer is aligned to 8 bytes.
"""

import ctypes
import runpy

import pytest

from harness.native import structs

# The offset of the last field that the harness uses, and of those after a change in alignment.
OFFSETS = {
    "Tensor": {"bytes": 24, "is_variable": 45, "quantization_type": 48, "dims_signature": 60},
    "Node": {"delegate": 32},
    "AffineQuantization": {"quantized_dimension": 8},
    "Registration": {"registration_external": 32, "inplace_operator": 40},
    "Operator": {"invoke": 20, "inplace_operator": 40, "invoke_with_data": 64},
    "Delegate": {"flags": 24, "opaque_delegate_builder": 32},
    "Context": {"replace_nodes": 32, "recommended_num_threads": 36},
    "ContextWithSubgraphs": {"acquire_subgraph": 92, "release_subgraph": 96},
    "StableDelegate": {"plugin": 12},
    "DelegatePlugin": {"get_errno": 8},
}
# These are passed by value, or stepped over in memory.
SIZES = {"Registration": 48, "Tensor": 64, "DelegateParams": 16, "OpaqueDelegateParams": 20}


@pytest.fixture(scope="module")
def on_arm32():
    with pytest.MonkeyPatch.context() as patch:
        for pointer in ("c_void_p", "c_char_p", "c_size_t"):
            patch.setattr(ctypes, pointer, ctypes.c_uint32)
        patch.setattr(ctypes, "CFUNCTYPE", lambda *_: ctypes.c_uint32)
        return runpy.run_path(structs.__file__)


def test_sizes(on_arm32):
    assert {name: ctypes.sizeof(on_arm32[name]) for name in SIZES} == SIZES


def test_a_registration_starts_in_an_even_register(on_arm32):
    assert ctypes.alignment(on_arm32["Registration"]) == 8


@pytest.mark.parametrize("name", OFFSETS)
def test_offsets(on_arm32, name):
    assert {field: getattr(on_arm32[name], field).offset for field in OFFSETS[name]} == OFFSETS[name]
