"""Clears the float32 results that are plainly right, so that few need the real comparison.

Every bound accepts the float32 that is nearest to the exact result, and FOUR_ULPS those within 4 ULP. The
screen clears nothing else, and never finds a result wrong.

A sweep of more than 2^20 float32 inputs uses it, in one compiled pass. Everything else goes through the
same comparison as in `run`, so the counts are exact. So does the worst cleared result of each bin, and if
that is not accepted, its whole block is compared. For the share of the bound, that one result stands for
the cleared ones of its bin.

Most floats are tiny or huge. Where the exact result there is a constant or the input itself, as for TANH,
the screen compares with that and computes nothing.
"""

from collections.abc import Callable

import numpy as np

from harness.accuracy.formats import FLOAT32
from harness.accuracy.profiles import Profile
from harness.diagnose.sweep.inputs import Inputs
from harness.diagnose.sweep.stand_ins import PLAIN, compiled, quick_function
from harness.diagnose.sweep.values import Operands
from harness.model import Array, Operation
from harness.reference.shared.bounds import FOUR_ULPS
from harness.reference.shared.definition import DEFINITIONS

MARGIN = 2.0**-10  # in ULP, for the error of a stand-in
_TILE = 1 << 14  # so that the float64 temporaries stay in the cache
_Tiles = Callable[[int, int], Array]  # so many float64 values, from a place on
_DOUBTFUL = -1
_EXPONENT = 0x7FF << 52
_LEAST, _OVERFLOW = 2 * FLOAT32.tiny, FLOAT32.overflow * (1 + 2.0**-30)


@compiled("int32[::1](float32[::1], float64[::1], float64, boolean)")
def _marks(got: Array, exact: Array, floor: float, signed_zero: bool) -> Array:
    """Each result's error in 2^-28 ULP, or _DOUBTFUL. It has no branch, so it vectorizes."""
    marks = np.empty(got.size, np.int32)
    for i in range(got.size):
        y, r = np.float64(got[i]), np.float64(exact[i])
        size = np.float64(abs(r) if abs(r) > _LEAST else _LEAST)
        # One less, because a power of two has the smaller of its two gaps for an ULP.
        per_ulp = np.int64((2046 + 23 << 52) - (size.view(np.int64) - 1 & _EXPONENT)).view(np.float64)
        overflows = (y == np.inf) & (r > _OVERFLOW) | (y == -np.inf) & (r < -_OVERFLOW)
        error = 0.0 if overflows | (y != y) & (r != r) else abs(y - r) * per_ulp
        other_zero = signed_zero & (y == 0) & (y.view(np.int64) ^ r.view(np.int64) < 0)
        marks[i] = np.int32(error * 2.0**28 if (error <= floor) & ~other_zero else _DOUBTFUL)
    return marks


@compiled("boolean(float32[::1], float64[::1])")
def _is_exact(got: Array, exact: Array) -> bool:
    """As most results are, since most floats are tiny or huge."""
    differing = np.int64(0)
    for i in range(got.size):
        differing |= np.float64(got[i]).view(np.int64) ^ np.float64(exact[i]).view(np.int64)
    return bool(differing == 0)


@compiled("int64(float32[::1], float64[::1], float64, boolean, int64, int64, int32[::1], int64)")
def _sift(
    got: Array,
    exact: Array,
    floor: float,
    signed_zero: bool,
    width: int,
    offset: int,
    found: Array,
    count: int,
) -> int:
    """Adds to the `count` entries of `found`: twice a place, plus 1 for the worst cleared one of `width`."""
    for start in range(0, got.size, width):
        ys, rs, entry = got[start : start + width], exact[start : start + width], 2 * (offset + start)
        if _is_exact(ys[:8], rs[:8]) and _is_exact(ys, rs):
            found[count], count = entry + 1, count + 1
            continue
        marks = _marks(ys, rs, floor, signed_zero)
        lowest = highest = marks[0]
        for i in range(marks.size):
            lowest, highest = min(lowest, marks[i]), max(highest, marks[i])
        worst = 0
        while marks[worst] != highest:
            worst += 1
        if lowest != _DOUBTFUL:
            found[count], count = entry + 2 * worst + 1, count + 1
            continue
        for i in range(marks.size):
            found[count] = entry + 2 * i + (marks[i] != _DOUBTFUL)
            count += (marks[i] == _DOUBTFUL) | (i == worst)
    return count


@compiled("float32[::1](int64, int64, int64)")
def _floats(bits: int, step: int, size: int) -> Array:
    x = np.empty(size, np.float32)
    for i in range(size):
        x[i] = np.uint32(bits + step * i).view(np.float32)
    return x


@compiled("void(int64, int64, float64[::1])")
def _widen(bits: int, step: int, x: Array) -> None:
    for i in range(x.size):
        x[i] = np.uint32(bits + step * i).view(np.float32)


class Screen:
    def __init__(self, node: Operation, profile: Profile) -> None:
        definition = DEFINITIONS[node.op]
        self._function, self._plain = quick_function(definition, node.options), PLAIN.get(node.op, ())
        self._signed_zero = profile.strict and definition.signed_zero
        rule = definition.bound.strict if profile.strict else definition.bound.standard
        self.floor = 4.0 if rule is FOUR_ULPS else 0.5

    def run(self, backend: Callable[[Operands], Array], inputs: Inputs, start: int, stop: int) -> Operands:
        """Indices, whether each is cleared, results and inputs: of the doubtful, and each bin's worst."""
        if ramp := inputs.ramp(start, stop):  # making the inputs twice is quicker than keeping a copy
            bits, step = ramp
            x = _floats(bits, step, stop - start)
            exact = self._on_ramp(bits, step, float(x[0]), float(x[-1]))
            got = backend((x,))
            places, cleared = self._sift(exact, got, inputs.bin_size)
            x = (bits + step * places).astype(np.uint32).view(np.float32)
            return places + start, cleared, got[places], x
        (x,) = inputs.between(start, stop)
        got = backend((x.copy(),))
        places, cleared = self.sift(
            lambda at, size: x[at : at + size].astype(np.float64), got, inputs.bin_size
        )
        return places + start, cleared, got[places], x[places]

    def _on_ramp(self, bits: int, step: int, first: float, last: float) -> _Tiles:
        """The exact results."""
        tile = np.empty(_TILE)

        def x(at: int, size: int) -> Array:
            _widen(bits + step * at, step, tile[:size])
            return tile[:size]

        for low, high, constant in self._plain:
            if low <= first <= last <= high:
                if constant is None:
                    return x
                tile.fill(constant)
                return lambda at, size: tile[:size]
        return lambda at, size: self._function(x(at, size))

    def sift(self, x: _Tiles, got: Array, bin_size: int) -> tuple[Array, Array]:
        """`x` gives the inputs."""
        return self._sift(lambda at, size: self._function(x(at, size)), got, bin_size)

    def _sift(self, exact: _Tiles, got: Array, bin_size: int) -> tuple[Array, Array]:
        found, count, floor = np.empty(got.size, np.int32), 0, self.floor - MARGIN
        for at in range(0, got.size, _TILE):
            tile = got[at : at + _TILE]
            count = _sift(tile, exact(at, tile.size), floor, self._signed_zero, bin_size, at, found, count)
        return found[:count].astype(np.int64) >> 1, (found[:count] & 1).astype(bool)
