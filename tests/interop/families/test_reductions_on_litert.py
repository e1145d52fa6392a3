"""The operators that work along axes, against LiteRT's reference kernels."""

import numpy as np
import pytest
from reduction_models import along

import harness


@pytest.fixture(scope="module")
def pair():
    return harness.get_backend("CpuRef"), harness.get_backend("LiteRtRef")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("op", ["MEAN", "SUM"])
def test_pooling_equals_the_references_at_any_size_and_parameters(pair, op, dtype):
    rng, limits = np.random.RandomState(0), np.iinfo(dtype)
    for built in range(12):
        shape = (rng.randint(1, 3), *rng.randint(1, 15, 2), 37)
        x = rng.randint(limits.min, limits.max + 1, shape).astype(dtype)
        source, target = (
            (10 ** rng.uniform(-2.5, -1), 0 if dtype == "int16" else rng.randint(limits.min, limits.max))
            for _ in range(2)
        )
        model = along(op, x, [1, 2], source, target if built % 3 else source, keep_dims=bool(built % 2))
        ours, theirs = (backend.load(model).run([x])[0] for backend in pair)
        np.testing.assert_array_equal(ours, theirs, f"{shape} {source} {target}", strict=True)
