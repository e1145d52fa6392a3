"""Public models, through the delegate."""

import numpy as np
import pytest
from host import invoke, start
from hosted import QUIET
from running import OUTSIDE_DATA

import harness
from harness.native.plan import delegated_nodes

pytestmark = QUIET


@pytest.mark.parametrize(
    "name",
    [
        "coral_movenet_lightning_int8",
        "coral_traffic_detect_uint8",
        "litert_conformer_f32",
        "litert_dynamic_shapes_f32",
        "mediapipe_face_detect_f16",
        "mlperf_resnet8_int8",
    ],
)
@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_real_model_gives_the_same_outputs(name, backend):
    path = OUTSIDE_DATA / "models" / f"{name}.tflite"
    if not path.exists():
        pytest.skip(f"{path} is not here")
    # LiteRT's, whichever runtime is the host: the others round a few uint8 sums the other way.
    plain = harness.get_backend("LiteRtRef").load(path.read_bytes())
    delegated = start(path.read_bytes(), harness.as_delegate(backend), resolver="BUILTIN_REF")
    assert delegated_nodes(delegated)
    random = np.random.default_rng(0)
    inputs = [
        (random.uniform(0, 1 if detail["dtype"] is np.float32 else 127, detail["shape"])).astype(
            detail["dtype"]
        )
        for detail in delegated.get_input_details()
    ]
    for got, expected in zip(invoke(delegated, *inputs), plain.run(inputs), strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(got, expected, atol=1e-5 * abs(expected).max(initial=0))
