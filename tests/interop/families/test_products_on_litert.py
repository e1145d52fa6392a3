"""The convolutions and matrix products against LiteRT's reference, real models and WebNN's vectors."""

import json
from fnmatch import fnmatchcase

import numpy as np
import pytest
from outside import needs_data, ordinal
from product_models import OPS, run
from running import OUTSIDE_DATA, backend_or_skip, cases

from harness.accuracy.profiles import STRICT
from harness.model import write_model


@pytest.mark.parametrize("op", ["CONV_2D", "FULLY_CONNECTED"])
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_the_last_bits_of_the_multiplier_are_the_references(backend, litert, op, dtype):
    """Large sums beside ties show how the scales are multiplied, and how often a sum is rounded."""
    rng, scales = np.random.RandomState(0), [(7.1e-4, 0), (9.3e-4, 0), (4.7, 0)]
    bias = np.int32((rng.randint(60, 120, 2000) + 0.5) * 4.7 / 7.1e-4 / 9.3e-4 + rng.randint(-40, 40, 2000))
    x = np.zeros((1, 1, 1, 1), dtype)
    w = np.zeros((2000, 1, 1, 1) if op == "CONV_2D" else (2000, 1), dtype)
    np.testing.assert_array_equal(*(run(each, op, x, w, bias, scales=scales) for each in (backend, litert)))


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "CudaOnHost"])
def test_dynamic_range_inputs_get_the_references_codes(litert, name):
    """One other code would move a result by about a thousandth."""
    for pattern in (
        "CONV_2D-*-dynamic_*-groups_2",
        "CONV_2D-*-dynamic_per_tensor-images_2*-fused_NONE",
        "*-dynamic_*-values",
    ):
        for case in (
            each for op in OPS[:5] for each in cases(f"{op}-float32-*") if fnmatchcase(each.name, pattern)
        ):
            if "TANH" in case.name or "per_tensor-groups" in case.name:
                continue
            built = case.build(STRICT)
            model, feed = write_model(built.graph), list(built.runs[0].inputs)
            ours, theirs = (each.load(model).run(feed)[0] for each in (backend_or_skip(name), litert))
            assert np.mean(abs(ours - theirs) < 1e-5) > 0.9, (
                case.name
            )  # Arm fuses a product, which can move a tie


def arranged(described, layout, wanted):
    values = np.array(described["data"], described["dtype"]).reshape(described["shape"])
    return np.ascontiguousarray(values.transpose([layout.index(axis) for axis in wanted]))


@needs_data
@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])
def test_webnn_conv2d(name):
    backend, found = (
        backend_or_skip(name),
        json.loads((OUTSIDE_DATA / "webnn/conv2d.json").read_text())["cases"],
    )
    assert found
    for case in found:
        given, options = case["inputs"], case["options"]
        layout, (top, bottom, left, right) = (
            options.get("inputLayout", "nchw"),
            options.get("padding", [0] * 4),
        )
        x = np.pad(arranged(given["input"], layout, "nhwc"), [(0, 0), (top, bottom), (left, right), (0, 0)])
        w = arranged(given["filter"], options.get("filterLayout", "oihw"), "ohwi")
        bias = arranged(given["bias"], "c", "c") if "bias" in given else None
        names = "stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"
        steps = dict(
            zip(names, options.get("strides", [1, 1]) + options.get("dilations", [1, 1]), strict=True)
        )
        got = run(
            backend, "CONV_2D", x, w, bias, fed=not given["filter"].get("constant"), padding="VALID", **steps
        )
        expected = arranged(case["expected"], layout, "nhwc")
        assert (got.shape, got.dtype, case["tolerance"]["metric"]) == (expected.shape, expected.dtype, "ULP")
        assert abs(ordinal(got) - ordinal(expected)).max() <= case["tolerance"]["value"], case["name"]
