"""Bounds, in LSB, for the int16 functions that TFLite computes by interpolating in a table.

- LOGISTIC and TANH get 1 LSB, plus the error of interpolating in a sigmoid table with nodes 1/24 apart, the
  rounding of its entries, and the slope times the rounding of its input.
- EXP, LOG, RSQRT and GELU get 2 LSB for four roundings, plus the error of interpolating between 513 nodes,
  and the change over one input step. That reaches thousands of LSB for LOG and RSQRT near 0, and where a
  segment of the table crosses the end of the range.

TFLite's tables do lean where the function is steep or curved. So bias is measured only where the part of the
bound that can lean one way, which is all but its roundings, is below 0.15 LSB. Each output code counts once.
For n codes, from 128 up, the mean error must be within 0.25, plus the mean of that part, plus 1/√n.
Truncation only where the function is steep is **not** found.

TOSA hardware gets no wider bound for LOGISTIC and TANH. Its TABLE operator interpolates between 513 entries,
which is off by up to h²/8 times the function's curvature for nodes h apart, and the compiler chooses h.
TFLite rescales the input so that h is 1/24 for LOGISTIC and 1/48 for TANH. `test_tosa_tables.py` runs three
ways to use TABLE:

- One table over the input's whole range, as Arm's converter builds it, has an h of 128 input steps. LOGISTIC
  and TANH are off by 1.3 and 4.1 LSB for inputs up to 8.3, and by 67 and 525 for inputs up to 105. That fails
  `wide_input` by 26 and 113 times the bound. One outlier in calibration leaves TANH with 6 or 7 good bits
  where TFLite keeps 14, so a bound that allowed it would check little.
- RESCALE followed by the specification's example tables has an h of 1/16 and 1/32, and is off by 3.9 and 6.6
  LSB. It fails by less than twice the bound. A vendor who makes this trade of a bit for speed can say so in a
  known failure with `max_bound_used = 2`, which still catches the first way.
- Reading two of TFLite's nodes with TABLE, and interpolating with MUL and ADD, is off by 1.6 and 2.6 LSB and
  passes. So the hardware is not the limit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harness.accuracy.bias import TableRules
from harness.model import Array


@dataclass(frozen=True)
class TableBound:
    # From the real input and the real result in output codes, both for every int16 code in order,
    # to the allowed error at each code.
    widths: Callable[[Array, Array], Array]
    rules: TableRules


_SEGMENT = 128  # input codes between two of the table's 513 nodes
_LOWEST, _HIGHEST = -32768, 32767


def _chord_error(y: Array) -> Array:
    """For each segment, the furthest that the function is from the line between the segment's nodes."""
    nodes = np.append(y[::_SEGMENT], 2 * y[-1] - y[-2])
    chords = nodes[:-1, None] + np.diff(nodes)[:, None] * (np.arange(_SEGMENT) / _SEGMENT)
    return np.abs(chords - y.reshape(-1, _SEGMENT)).max(axis=1)


def _interpolated(x: Array, y: Array) -> Array:
    """A table of 513 nodes over the whole input range."""
    defined = ~np.isnan(y)
    y = np.where(defined, y, y[np.argmax(defined)])  # continue flat below the domain
    y = np.nan_to_num(y, posinf=_HIGHEST, neginf=_LOWEST).clip(-1e30, 1e30)
    # Each node is moved by half the chord error of the segment that it starts, so a segment feels the
    # next one's error too. The move works against the chord error, unless saturation bends the function.
    chord = _chord_error(y)
    chord = np.maximum(chord, np.append(chord[1:], 0))
    saturated = y.clip(_LOWEST, _HIGHEST)
    bends = (saturated != y).reshape(-1, _SEGMENT).any(axis=1)
    chord = np.where(bends | np.append(bends[1:], False), _chord_error(saturated) + chord / 2, chord)
    # The nodes are spread over 65535 steps but looked up as if over 65536: up to one input step off.
    step = np.abs(np.diff(y, prepend=2 * y[0] - y[1])).reshape(-1, _SEGMENT).max(axis=1)
    # Half an LSB each: the node, its correction, the same stretch on the output, the interpolation.
    error = chord + step + 2
    # It counts from the saturated value, except where both nodes stay beyond the range even after their move.
    segments = y.reshape(-1, _SEGMENT)
    next_nodes = np.append(segments[1:, 0], y[-1])
    lowest, highest = (
        np.minimum(segments.min(axis=1), next_nodes),
        np.maximum(segments.max(axis=1), next_nodes),
    )
    margin = error + np.append(step[1:], 0)
    beyond = (lowest - margin > _HIGHEST) | (highest + margin < _LOWEST)
    return np.repeat(error, _SEGMENT) + np.repeat(~beyond, _SEGMENT) * np.abs(y - saturated)


interpolated = TableBound(_interpolated, TableRules(0, rounding=2, stretch=1 / 65535))


def sigmoid_table(stretch: int) -> TableBound:
    """LOGISTIC (stretch 1) and TANH (stretch 2): stretch * sigmoid(stretch * x), less a constant.

    Both read one table of sigmoid(z), with 256 nodes 1/24 apart and 16-bit entries.
    """
    spacing, last_node = 1 / 24, 255 / 24

    def bound(x: Array, y: Array) -> Array:
        z = np.abs(stretch * x)
        tail = np.exp(-z) / (1 + np.exp(-z))
        slope = tail * (1 - tail)
        curvature = slope * (1 - 2 * tail)
        # z is rounded to 1/12288 of x, by a multiplier that is cut to 14 bits.
        z_error = stretch / 12288 / 2 + z * 2.0**-14
        entry = np.where(z < last_node, 2.0**-17, 1 / (1 + np.exp(last_node)))
        return 1 + 32768 * stretch * (curvature * spacing**2 / 8 + slope * z_error + entry)

    return TableBound(bound, TableRules(0, rounding=1 + stretch / 4))
