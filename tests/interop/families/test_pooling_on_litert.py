"""Pools, row functions and resizes against LiteRT's reference kernels, real models and WebNN's vectors."""

import json
import platform
from itertools import product

import numpy as np
import pytest
from outside import needs_data
from pooling_models import run_layer, window
from running import OUTSIDE_DATA, backend_or_skip

from harness.accuracy.profiles import STRICT
from harness.cases.fills import Draw, ordinary
from harness.ops.shared.layers import FIXED_OUTPUTS


def assert_same_bits(backend, litert, op, x, **keywords):
    ours, theirs = (run_layer(each, op, x, **keywords) for each in (backend, litert))
    np.testing.assert_array_equal(ours, theirs, f"{x.shape} {keywords}", strict=True)


@pytest.mark.parametrize(
    ("op", "types"), [(op, pair) for op, table in FIXED_OUTPUTS.items() for pair in table]
)
def test_quantized_rows_are_bit_exact_at_any_scale(backend, litert, op, types):
    rng, steps = np.random.RandomState(0), 256 if types[0] == "qint16" else 1
    for length in (1, 2, 3, 10, 37, 300):
        x = ordinary(Draw(rng, STRICT, types[0], (6000 // length, length)))
        x = x >> rng.randint(8, size=(6000 // length, 1))
        # With a scale from 1 to 1.03 times a power of two, its LOG_SOFTMAX cuts off early.
        keywords = {"scale": rng.uniform(1.04, 2) * 2.0 ** rng.randint(-8, 0) / steps, "result": types[1][1:]}
        keywords |= {"beta": rng.uniform(0.2, 2)} if op == "SOFTMAX" else {}
        assert_same_bits(backend, litert, op, x.astype(types[0][1:]), zero_point=3 * (steps == 1), **keywords)


@pytest.mark.parametrize("type_name", ["qint8", "quint8", "qint16"])
@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_quantized_pools_are_bit_exact(backend, litert, op, type_name):
    rng = np.random.RandomState(0)
    for padding, fused in product(("SAME", "VALID"), ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")):
        options = window(rng.randint(1, 7, 2).tolist(), rng.randint(1, 4, 2).tolist(), padding, fused)
        scale, zero_point = (0.0003, 0) if type_name == "qint16" else (0.07, 60)
        x = ordinary(Draw(rng, STRICT, type_name, (2, 9, 12, 5)))
        assert_same_bits(backend, litert, op, x, scale=scale, zero_point=zero_point, **options)


@pytest.mark.parametrize("type_name", ["qint8", "quint8", "qint16"])
@pytest.mark.parametrize("op", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_quantized_resizes_are_bit_exact(backend, litert, op, type_name):
    bilinear, rng = op == "RESIZE_BILINEAR", np.random.RandomState(0)
    if bilinear and type_name == "quint8" and platform.machine() != "x86_64":
        pytest.skip("that kernel computes in float32, which other builds may contract to fused multiply-adds")
    for aligned, centred, _ in product((False, True), (False, True), range(4)):
        x = ordinary(Draw(rng, STRICT, type_name, (2, *rng.randint(1, 20, 2), 3)))
        size = rng.randint(1, 40, 2).tolist()
        if not (aligned and centred and bilinear):
            assert_same_bits(
                backend, litert, op, x, size=size, align_corners=aligned, half_pixel_centers=centred
            )


def webnn_pool(backend, op, x, options):
    """One node where TFLite's padding gives the same windows. Otherwise numpy cuts out each window for it."""
    if options.get("layout", "nchw") == "nchw":
        moved = x.transpose(0, 2, 3, 1)
        return webnn_pool(backend, op, moved, {**options, "layout": "nhwc"}).transpose(0, 3, 1, 2)
    sizes, strides, dilations = (
        np.array(x.shape[1:3]),
        *(options.get(k, [1, 1]) for k in ("strides", "dilations")),
    )
    taps, pads = (
        options.get("windowDimensions", sizes.tolist()),
        np.reshape(options.get("padding", [0] * 4), (2, 2)),
    )
    rounded = np.ceil if options.get("roundingType") == "ceil" else np.floor
    reach = (np.array(taps) - 1) * dilations + 1
    outputs = np.int64(options.get("outputSizes", rounded((sizes + pads.sum(1) - reach) / strides) + 1))
    overhang = (outputs - 1) * strides + reach - sizes
    padding = "SAME" if (overhang > 0).any() else "VALID"
    if max(dilations) == 1 and (pads[:, 0] == np.maximum(overhang, 0) // 2).all():
        y = run_layer(backend, op, x, **window(taps, strides, padding))
        if y.shape[1:3] == tuple(outputs):
            return y
    y = np.empty((len(x), *outputs, x.shape[3]), x.dtype)
    for i, j in np.ndindex(*outputs):
        places = map(np.arange, start := np.multiply((i, j), strides) - pads[:, 0], start + reach, dilations)
        rows, columns = (at[(at >= 0) & (at < size)] for at, size in zip(places, sizes, strict=True))
        cells = x[:, rows[:, None], columns]
        y[:, i, j] = run_layer(backend, op, cells, **window(cells.shape[1:3]))[:, 0, 0]
    return y


@needs_data
@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])
@pytest.mark.parametrize(
    ("file", "op"),
    [("averagePool2d", "AVERAGE_POOL_2D"), ("maxPool2d", "MAX_POOL_2D"), ("softmax", "SOFTMAX")],
)
def test_webnn_vectors(file, op, name):
    backend, found = (
        backend_or_skip(name),
        json.loads((OUTSIDE_DATA / f"webnn/{file}.json").read_text())["cases"],
    )
    assert found
    for case in found:
        x, expected = (
            np.array(each["data"], each["dtype"]).reshape(each["shape"])
            for each in (case["inputs"]["input"], case["expected"])
        )
        if op == "SOFTMAX":
            axis = case["options"]["axis"]
            got = run_layer(backend, op, x.swapaxes(axis, -1), beta=1.0).swapaxes(axis, -1)
        else:
            got = webnn_pool(backend, op, x, case["options"])
        assert (got.shape, got.dtype, case["tolerance"]["metric"]) == (expected.shape, expected.dtype, "ULP")
        a, b = (np.sign(v) * np.abs(v).view(f"i{v.itemsize}").astype(float) for v in (got, expected))
        assert np.abs(a - b).max() <= case["tolerance"]["value"], case["name"]
