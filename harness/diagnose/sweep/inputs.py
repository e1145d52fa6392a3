"""The inputs that one sweep tries, each known by its index, and their division into blocks and bins."""

from bisect import bisect_left
from functools import cached_property

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases.ops import SAMPLINGS
from harness.diagnose.sweep.sample import Sample, special_positions
from harness.diagnose.sweep.values import Limits, Operands, values_of
from harness.model import Array, Operation

# Checkpoints depend on these.
RUN = 1 << 18  # elements in the model's tensors: enough to hide the cost of a call
_LARGEST_BLOCK = 1 << 21  # for one call of a worker
_BINS_LOG2 = 11  # a whole sweep of float32 then has four bins to a binade
CELL = 4  # the side of a bin of pairs
GRID = 256 // CELL


class Inputs:
    def __init__(
        self, node: Operation, profile: Profile, limits: Limits | None = None, sample: int | None = None
    ) -> None:
        self.limits, self.pairs = limits, len(node.inputs) == 2
        self._values = values_of(node, profile, limits)
        self.total = self._values.size  # of which it may take a sample
        self.size, self._sample = min(sample or self.total, self.total), None
        self.numbers = self._values.numbers  # the NaNs follow
        if self.size < self.total:
            dtype, sampling = node.inputs[0].dtype, SAMPLINGS.get(node.op)
            fmt = profile.precision(dtype) if dtype.kind == "f" else None
            special = special_positions(self._values, fmt, sampling.edges if sampling else ())
            self._sample = picks = Sample(self.total, self.size, list(special))
            self.numbers = bisect_left(
                range(self.size), self.numbers, key=lambda index: picks.positions(np.array([index]))[0]
            )
        self.run_size = min(self.size, RUN)
        self.bin_size = 1 << max(0, (self.size - 1).bit_length() - _BINS_LOG2)

    def at(self, indices: Array) -> Operands:
        return self._values.at(self._sample.positions(indices) if self._sample else indices)

    def between(self, start: int, stop: int) -> Operands:
        return self.at(np.arange(start, stop))

    def ramp(self, start: int, stop: int) -> tuple[int, int] | None:
        """For float32: the first one's bits, and 1 or -1, where the bits just count up or down."""
        first, last = self.at(np.array([start, stop - 1]))[0].view(np.uint32).tolist()
        is_straight = not self._sample and abs(last - first) == stop - start - 1
        return (first, 1 if first < last else -1) if is_straight else None

    def one(self, index: int) -> tuple[float, ...]:
        return tuple(x.item() for x in self.at(np.array([index])))

    @cached_property
    def blocks(self) -> list[range]:
        """Enough of them to share out. None has both numbers and NaNs."""
        size = min(max(RUN, 8 * self.bin_size), _LARGEST_BLOCK)
        parts = (0, self.numbers), (self.numbers, self.size)
        return [range(at, min(at + size, stop)) for start, stop in parts for at in range(start, stop, size)]

    @property
    def bins(self) -> int:
        """The last one is for the NaNs."""
        return (GRID * GRID if self.pairs else -(-self.numbers // self.bin_size)) + 1

    def bin_of(self, indices: Array, operands: Operands) -> Array:
        if self.pairs:
            a, b = ((x.astype(np.int64) + (128 if x.dtype == np.int8 else 0)) // CELL for x in operands)
            return a * GRID + b
        return np.where(indices < self.numbers, indices >> self.bin_size.bit_length() - 1, self.bins - 1)
