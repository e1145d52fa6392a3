"""The operators that move data, against LiteRT's own kernels."""

import numpy as np
import pytest
from bit_exact import differences
from layout_models import counted, run_layout
from running import cases

import harness

X = counted(1, 2, 2, 4, dtype="int8")
NONE = [[0, 0]]


def test_rescaling_is_bit_exact(litert):
    chosen = cases("CONCATENATION-quint8-rescaled-*")
    assert differences(harness.get_backend("CpuRef"), litert, chosen) == ([], len(chosen))


def outcome(backend, op, *operands, **keywords):
    try:
        return [y.tolist() for y in run_layout(backend, op, *operands, **keywords)]
    except harness.Unsupported:
        return "declined"
    except RuntimeError as error:
        if "constant_values->params" not in str(error):  # LiteRT checks those of PADV2 only in a run
            raise
        return "declined"


@pytest.mark.parametrize(
    ("op", "operands", "options"),
    [
        ("RESHAPE", [X, [-1]], {}),
        ("SQUEEZE", [X], {}),
        ("EXPAND_DIMS", [X, 0], {}),
        ("CONCATENATION", [X, X], {}),
        ("CONCATENATION", [X.astype(np.int16)] * 2, {}),
        ("PACK", [X, X], {"values_count": 2}),
        ("UNPACK", [X], {"num": 1}),
        ("SPLIT", [0, X], {"num_splits": 1}),
        ("SPLIT_V", [X, [1], 0], {"num_splits": 1}),
        ("PAD", [X.astype(np.uint8), [[1, 0]] * 4], {}),
        ("PADV2", [X, [[1, 0]] * 4, np.int8([9])], {}),
        ("MIRROR_PAD", [X, NONE * 4], {}),
        ("SLICE", [X, [0] * 4, [1] * 4], {}),
        ("STRIDED_SLICE", [X, [0], [1], [1]], {}),
        ("TRANSPOSE", [X, [3, 2, 1, 0]], {}),
        ("TILE", [X, [2] * 4], {}),
        ("BROADCAST_TO", [X, [2, 2, 2, 4]], {}),
        ("REVERSE_V2", [X, [1]], {}),
        ("REVERSE_SEQUENCE", [X.astype(np.uint8), [2]], {"seq_dim": 1}),
        ("DEPTH_TO_SPACE", [X], {"block_size": 2}),
        ("SPACE_TO_DEPTH", [X], {"block_size": 2}),
        ("SPACE_TO_BATCH_ND", [X, [1, 2], NONE * 2], {}),
        ("BATCH_TO_SPACE_ND", [X, [1, 1], NONE * 2], {}),
    ],
)
def test_other_or_missing_parameters_are_copied_where_it_copies_them(litert, op, operands, options):
    ours, arrays = harness.get_backend("CpuRef"), [x for x in operands if isinstance(x, np.ndarray)]
    zero_point = 0 if arrays[0].dtype == np.int16 else 3
    for source, output in (((0.5, 0), (0.25, zero_point)), (None, (0.25, zero_point)), ((0.5, 0), None)):
        keywords = {"quantization": [source] * len(arrays) + [output], **options}
        theirs = outcome(litert, op, *operands, **keywords)
        if theirs != "declined" or None not in (source, output):  # we also copy where it misses parameters
            assert outcome(ours, op, *operands, **keywords) == theirs


@pytest.mark.parametrize(
    ("operands", "options", "shape"),
    [
        ([counted(2, 0, 3), [0, -1]], {}, (0, 6)),
        ([counted(2, 3), np.int64([3, 2])], {"new_shape": (1, 6)}, (1, 6)),
        ([counted(2, 3), 0], {"new_shape": (6,)}, (6,)),
    ],
)
def test_the_corners_of_reshape(litert, operands, options, shape):
    for backend in (litert, harness.get_backend("CpuRef")):
        assert run_layout(backend, "RESHAPE", *operands, **options)[0].shape == shape
