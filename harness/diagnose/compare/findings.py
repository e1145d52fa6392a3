"""What `compare` finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.diagnose.oracle import Evidence
from harness.model import Array, Tensor
from harness.process.spill import blocks
from harness.runner.execution import same_bits
from harness.runner.result import Verdict

NOT_JUDGED = Verdict.NOT_JUDGED.value
READERS = "readers"  # what judges a node whose own outputs cannot be had, or mean nothing
# The other values of `judged_by`, apart from those in reference.py.
SPREAD, EXACT, OTHER_OPERANDS, IN_THE_MODEL = "spread", "exact_result", "other_operands", "whole_model"
BACKEND, RUNTIME = "backend", "runtime"
RUNTIME_WRONG = "LiteRT's own kernel is wrong here; --backend LiteRtCpu shows how"


@dataclass
class Row:
    """One node. docs/reference/file-formats.md describes each field."""

    node: int
    op: str
    dtype: str
    output: str
    verdict: str = NOT_JUDGED
    ran_by: str | None = None
    judged_by: str | None = None
    unit: str = ""
    error: float | None = None
    bound_used: float | None = None
    accumulated: float | None = None
    note: str = ""
    composite: str | None = None

    @property
    def label(self) -> str:
        return self.composite or self.op


@dataclass(frozen=True)
class Fault:
    nodes: tuple[int, ...]  # more than one if each is right alone; none if only the whole model fails
    evidence: Evidence
    judged_by: str


@dataclass
class Whole:
    verdict: str = NOT_JUDGED
    note: str = ""
    stuck: bool = False  # the backend did not get through it, but is not to blame for certain
    differences: list[float | None] = field(default_factory=list)  # from the reference run, for each output


@dataclass
class Findings:
    rows: list[Row] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    whole: Whole = field(default_factory=Whole)


def unit_of(tensor: Tensor) -> str:
    if tensor.dtype.kind in "fc":
        return "relative"
    return "LSB" if tensor.quantization else "absolute"


def difference(got: Sequence[Array], wanted: Sequence[Array], tensor: Tensor) -> float:
    """The largest over all runs. For floats it is a share of the largest wanted value."""
    relative = unit_of(tensor) == "relative"
    sizes = (largest_finite(y) if relative else 1 for y in wanted)
    return max(largest_gap(x, y) / (size or 1) for x, y, size in zip(got, wanted, sizes, strict=True))


def same_arrays(these: Sequence[Array], those: Sequence[Array] | None) -> bool:
    """Tells whether they agree in number, shape, type and bits."""
    if those is None or [(y.shape, y.dtype) for y in these] != [(y.shape, y.dtype) for y in those]:
        return False
    return same_bits(these, those)


def finite_range(y: Array) -> tuple[float, float]:
    """Returns the least and the greatest finite value, or zeros if there is none."""
    ends = [end for (block,) in blocks(y) for end in _finite_ends(block)]
    return min(ends, default=0), max(ends, default=0)


def _finite_ends(y: Array) -> list[float]:
    y = np.abs(y) if y.dtype.kind == "c" else y
    if np.isfinite(ends := [float(y.min()), float(y.max())]).all():
        return ends
    return _finite_ends(finite) if (finite := y[np.isfinite(y)]).size else []


def largest_finite(y: Array) -> float:
    """Returns the largest magnitude among the finite values."""
    return max(map(abs, finite_range(y)))


def largest_gap(x: Array, y: Array) -> float:
    if x.shape != y.shape:
        return np.inf
    return 0 if x is y else max((_largest_gap(*pair) for pair in blocks(x, y)), default=0)


def _largest_gap(x: Array, y: Array) -> float:
    with np.errstate(all="ignore"):
        gaps = np.abs(x.astype(np.result_type(x.dtype, np.float64)) - y)
    if np.isfinite(largest := float(gaps.max())):
        return largest
    same = (x == y) | np.isnan(x) & np.isnan(y)
    return float(np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps)).max(initial=0))
