"""Fills the memory of results before a first run.

Fresh memory holds zeros, or a freed copy of the right answer, so a kernel could pass without writing.
"""

from __future__ import annotations

from ctypes import memset

from harness.native import structs
from harness.native.subgraph import Subgraph

UNWRITTEN = 0x5A  # in every byte. As a float32 that is 1.5e16, which no bound takes for zero


def fill_results(subgraph: Subgraph) -> None:
    """Call it after the tensors are allocated, and before the inputs are set.

    It leaves out what is not in the arena, such as a result that a kernel computes only once.
    """
    for index in subgraph.plan():
        results = [subgraph.tensor(i) for i in structs.ints(subgraph.node(index)[0].outputs) if i >= 0]
        # The runtime allocates the rest during the run. Until then they may point into a freed arena.
        if any(tensor.allocation_type == structs.DYNAMIC for tensor in results):
            return
        for tensor in results:
            if tensor.allocation_type == structs.ARENA and tensor.data:
                memset(tensor.data, UNWRITTEN, tensor.bytes)
