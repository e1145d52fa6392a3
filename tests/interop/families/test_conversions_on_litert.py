"""Conversions and indexing against LiteRT's reference kernels: bits, the sparse format, and real models."""

from itertools import permutations

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from single_nodes import described, raw_model

from harness.model import Sparsity, read_model, sparse


@pytest.mark.parametrize("width", ["Uint8", "Uint16", "Int32"])
def test_it_reads_the_sparse_tensors_that_we_write(litert, monkeypatch, width):
    def vector(values):
        return getattr(fb.SparseIndexVector, f"{width}Vector"), getattr(fb, f"{width}VectorT")(
            values.astype(width.lower())
        )

    monkeypatch.setattr(sparse, "_narrowest", vector)
    rng = np.random.default_rng(len(width))
    for order in permutations(range(3)):
        for blocks in ({}, {2: 4}, {0: 2, 1: 3}, {0: 4, 1: 2, 2: 2}):
            dense = (rng.normal(size=(4, 6, 8)) * (rng.random((4, 6, 8)) < 0.1)).astype(np.float32)
            inner = tuple(range(3, 3 + len(blocks)))
            compressed = (*(rng.random(3) < 0.6).tolist(), *[False] * len(blocks))
            layout = Sparsity(order + inner, compressed, tuple(blocks), tuple(blocks.values()))
            model = raw_model("DENSIFY", [described(dense, constant=True, sparsity=layout)], dense)
            read = read_model(model).tensors[0]
            assert read.sparsity == layout
            np.testing.assert_array_equal(read.data, dense)
            np.testing.assert_array_equal(litert.load(model).run([])[0], dense, err_msg=str(layout))
