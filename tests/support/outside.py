"""Public models and vectors, which are not in this repository."""

import numpy as np
import pytest
from running import OUTSIDE_DATA

MODEL_FOLDER = OUTSIDE_DATA / "models"
_REASON = "no outside data; see HARNESS_OUTSIDE_DATA"
needs_data = pytest.mark.skipif(not OUTSIDE_DATA.is_dir(), reason=_REASON)
needs_models = pytest.mark.skipif(not MODEL_FOLDER.is_dir(), reason=_REASON)
REFUSED_BY_LITERT = "tflm_person_detect_int8"
# These inputs set a shape, so they cannot be random. The keys are their positions.
FIXED_INPUTS = {
    "tflm_seanet_transpose_conv_int16x8": {0: [1, 3, 22, 32]},
    "litert_dynamic_shapes_f32": {2: [[2.0]]},
}


def content(name):
    return (MODEL_FOLDER / f"{name}.tflite").read_bytes()


def ordinal(values):
    """Floats as integers that count ULPs, with both zeros at 0."""
    magnitude = np.abs(values).view(f"i{values.itemsize}").astype(np.int64)
    return np.where(values < 0, -magnitude, magnitude)
