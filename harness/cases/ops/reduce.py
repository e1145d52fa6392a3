"""Lists the cases of MEAN, SUM and the REDUCE operators."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from harness.cases import Case, Draw, Fill, Rng, Sample, Tag, named, one_node, table, tensor
from harness.cases.block_boundaries import kept_terms, swallows_terms
from harness.cases.case import option_label
from harness.cases.extras import INF, NAN, Special, constant, resized
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering, rescaled, usual_parameters
from harness.cases.registry import Factor, cases_for, sampler
from harness.cases.shapes import EVERY_RANK, MAIN_TYPES, RESIZED, label
from harness.cases.shared import reductions
from harness.cases.shared.reductions import EVERY_PLACE, Integers, Marks, in_rows, reduced_axes, signs, terms
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.reduce import MEAN, REDUCE_ALL, REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, SUM
from harness.ops.shared.axes import AlongAxes

_Layouts = tuple[tuple[Shape, tuple[int, ...]], ...]

_USUAL: _Layouts = (((2, 5, 7, 9), (1, 2)), ((2, 3, 5, 7), (0, 2, 3)), ((4, 4, 4), (-1,)))
_NO_AXES: _Layouts = (((2, 3, 5), ()),)
_ODD: _Layouts = (
    ((2, 3, 5), (2, 0, -1)),  # out of order, and one axis twice
    ((2, 3, 5), (0, 1, 2)),
    ((2, 0, 3), (2,)),
)
_MORE: _Layouts = (
    ((), ()),
    ((127,), (0,)),
    ((4, 4, 4), (0,)),  # a wrong axis gives the right shape
    ((4, 4, 4), (1,)),
    ((5, 1, 4), (1,)),
    ((2, 1, 3, 2, 2, 3), (0, 3, 5)),
    ((3, 1031), (1,)),
    ((2, 70001), (0,)),
)
# Every set of up to three of four axes. Each is fed as three, so some come twice.
_EVERY_AXES = [(*axes, axes[0] - 4, axes[-1])[:3] for n in (1, 2, 3) for axes in combinations(range(4), n)]
_KEEP = {"keep_dims": (False, True)}
_RANKS: Factors = {
    "shape": ((5, 9), (3, 4, 5), (2, 3, 2, 3, 5), (2, 1, 3, 2, 2, 3, 2)),
    "axes": ("first", "last", "odd"),
    **_KEEP,
}
_FEW_RANKS: Factors = {"shape": ((3, 4, 5), (2, 3, 2, 3, 5)), "axes": ("last", "odd"), **_KEEP}
# Global pooling, for which runtimes have code of their own: 67 channels leave a tail at any vector width.
_POOLING: Factors = {"shape": ((1, 7, 7, 67), (3, 4, 8, 16)), "parameters": ("same", "calibrated"), **_KEEP}
_OUTPUT_GAINS = {"calibrated": 1, "saturating": 0.29, "coarse_output": 9.3}  # factors of the calibrated scale
_MOST_CODES = 70  # the bound of a quantized product says nothing about more factors


def _codes(draw: Draw) -> Array:
    low, high, *_ = limits_of(draw.dtype)
    reach = (high - low) / 3
    return draw.rng.uniform(low, high, (draw.shape[0], 1)) + draw.rng.uniform(-reach, reach, draw.shape)


def _codes_at_boundaries(draw: Draw) -> Array:
    assert draw.quantization
    return np.where(reductions.at_every_boundary(draw), _codes(draw), draw.quantization.zero_point)


def _small_codes(draw: Draw) -> Array:
    """Their sums fit the input's own range."""
    assert draw.quantization
    zero = draw.quantization.zero_point
    return zero + (_codes(draw) - zero) / draw.shape[1] + draw.rng.uniform(-2, 2, draw.shape)


def _end_codes(draw: Draw) -> Array:
    """These give the largest sums of either sign."""
    low, high, *_ = limits_of(draw.dtype)
    ends = np.where((np.arange(draw.shape[0])[:, None] + draw.run) % 2, low + 7, high - 7)
    codes: Array = ends + draw.rng.randint(-7, 8, draw.shape, np.int64)
    codes[2::4], codes[3::4] = low, high  # a narrow accumulator has no room to spare
    return codes


def _largest_factor(count: int) -> float:
    """Any of these many multiply to less than e^8, so that half precision holds every partial product."""
    return 1 + min(8 / max(count, 1), 3)


def _factors(draw: Draw) -> Array:
    rng, shape, parameters = draw.rng, draw.shape, draw.quantization
    if draw.dtype.kind != "f" and not parameters:
        return _integer_factors(draw, reductions.anywhere)
    sizes = rng.uniform(1, _largest_factor(shape[1]), shape)
    if not parameters and swallows_terms(shape[1], draw.format):
        kept = kept_terms(draw, *shape)
        sizes = np.where(kept, rng.uniform(1, _largest_factor(kept.sum(1).max()), shape), 1)
    values: Array = signs(rng, *shape) * np.where(rng.rand(*shape) < 0.5, sizes, 1 / sizes)
    return np.rint(values / parameters.scale) + parameters.zero_point if parameters else values


def _factors_at_boundaries(draw: Draw) -> Array:
    """At most 40 of a row are not 1 or -1, so that half precision holds every partial product."""
    if draw.dtype.kind != "f":
        return _integer_factors(draw, reductions.at_a_boundary)
    rng, marks = draw.rng, reductions.at_every_boundary(draw)
    return np.asarray(signs(rng, *draw.shape) * np.where(marks, rng.uniform(0.8, 1.25, draw.shape), 1))


def _cube_root(draw: Draw) -> int:
    return 1 << (limits_of(draw.dtype).bits - 1) // 3


def _integer_factors(draw: Draw, marks: Marks) -> Array:
    """Three of a row together fill the type, among ones of either sign."""
    values = np.ones(draw.shape, np.int64)
    for _ in range(3):
        values[marks(draw)] = draw.rng.randint(2, _cube_root(draw), draw.shape[0], np.int64)
    return values if draw.dtype.kind == "u" else values * signs(draw.rng, *draw.shape)


def _overflowing_factors(draw: Draw, power: int = 1) -> Array:
    """All lie on one side of 1, so no order leaves the range early. With a `power` of -1 floats underflow."""
    rng, shape = draw.rng, draw.shape
    if draw.dtype.kind != "f":
        return rng.randint(1, _cube_root(draw) + 3, shape, np.int64)
    mean_exponent = math.frexp(draw.format.max)[1] // shape[1] + 1
    sizes = np.ldexp(rng.uniform(0.5, 1, shape), rng.randint(1, 2 * mean_exponent + 1, shape))
    return np.asarray(signs(rng, *shape) * sizes**power)


def _zero_and_nan(draw: Draw) -> Array:
    """A row has them in either order."""
    values, marks = _factors(draw), reductions.every_other_row(draw)
    values[marks], values[np.roll(marks, -9, 1)] = 0, np.nan
    return values


class _Fills(NamedTuple):
    usual: Fill
    at_boundaries: Fill  # what decides a result stands at the borders of blocks
    long: Fill


def _sign(op: AlongAxes) -> int:
    return -1 if op in (REDUCE_MIN, REDUCE_ALL) else 1


def _fills(op: AlongAxes, type_name: str) -> _Fills:
    if op is REDUCE_PROD:
        return _Fills(_factors, _factors_at_boundaries, _factors)
    if op not in (MEAN, SUM):
        usual = partial(reductions.winners, sign=_sign(op))
        return _Fills(usual, partial(reductions.winners_at_boundaries, sign=_sign(op)), usual)
    if is_quantized(type_name):
        return _Fills(_codes, _codes_at_boundaries, _codes)
    sparse = partial(terms, marks=reductions.ends_and_one)
    return _Fills(terms, partial(terms, marks=reductions.at_every_boundary), sparse)


_CALIBRATED: dict[AlongAxes, Callable[..., Array]] = {MEAN: np.mean, SUM: np.sum, REDUCE_PROD: np.prod}


def _calibrated(op: AlongAxes, axes: Integers, gain: float, draw: Draw) -> Quantization:
    source = draw.scales["x"]
    runs = ((x.astype(np.float64) - source.zero_point) * source.scale for x in draw.drawn["x"])
    found = [_CALIBRATED[op](x, reduced_axes(x.shape, axes, run)) for run, x in enumerate(runs) if x.size]
    results = np.concatenate(found, None) if any(map(np.any, found)) else np.array([-3.0, 2.0])
    # A margin keeps a lone result from the end of the range; three digits are the same on every processor.
    low, high = (float(f"{1.1 * end:.3g}") for end in (results.min(), results.max()))
    return rescaled(covering((low, high), draw.dtype), gain)


def _rescaling(sample: Sample, ratio: float, shift: int = 0) -> Sample:
    """Gives the output the input's scale times `ratio`, and its zero point plus `shift`."""
    x = sample.tensors["x"].quantization
    assert isinstance(x, Quantization)
    return sample.change("y", quantization=Quantization.per_tensor(x.scale * ratio, x.zero_point + shift))


def _count(shape: Shape, axes: Integers) -> int:
    return math.prod(shape[axis] for axis in reduced_axes(shape, axes))


def reduction(
    op: AlongAxes,
    type_name: str,
    shape: Shape = EVERY_PLACE,
    axes: Integers = (1,),
    fill: Fill | None = None,
    keep_dims: bool = False,
    gain: float = 1,
) -> Sample:
    """A quantized sum or product has the output that its results call for, with the scale times `gain`."""
    x = tensor(type_name, shape, fill=reductions.along(axes, fill or _fills(op, type_name).usual))
    sample = one_node(op, {"x": x, "axes": reductions.operand(axes)}, {"keep_dims": keep_dims})
    if op not in _CALIBRATED or not is_quantized(type_name):
        return sample
    if op is REDUCE_PROD:
        largest = _largest_factor(_count(shape, axes))
        sample = sample.change("x", quantization=covering((-largest, 1.2 * largest), dtype_of(type_name)))
    return sample.change("y", type=type_name, quantization=partial(_calibrated, op, axes, gain))


def _any_axes(rng: Rng, row: Row) -> tuple[int, ...]:
    """They come in any order, and may repeat. Now and then there are none."""
    count = rng.randint(1, len(row["shape"]) + 1) if row["shape"] and rng.rand() < 0.95 else 0
    return tuple(reductions.any_axis(rng, row) for _ in range(count))


def _few_codes(row: Row) -> bool:
    return not is_quantized(row["type"]) or _count(row["shape"], row["axes"]) <= _MOST_CODES


_SAMPLED: dict[str, Factor] = {"shape": EVERY_RANK, "axes": _any_axes, **_KEEP}
sampler(REDUCE_PROD, REDUCE_PROD.versions, _SAMPLED, _few_codes)(reduction)
for _op in (MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_ANY, REDUCE_ALL):
    sampler(_op, _op.versions, _SAMPLED)(reduction)


def _of_ranks(op: AlongAxes, type_name: str, shape: Shape, axes: str, keep_dims: bool) -> Sample:
    chosen = {"first": (0,), "last": (-1,), "odd": tuple(range(1, len(shape), 2))}[axes]
    return reduction(op, type_name, shape, chosen, keep_dims=keep_dims)


def _pooling(op: AlongAxes, type_name: str, shape: Shape, parameters: str, keep_dims: bool) -> Sample:
    same = parameters == "same"
    sample = reduction(op, type_name, shape, (1, 2), _small_codes if same and op is SUM else None, keep_dims)
    return _rescaling(sample, 1) if same else sample


def _layouts(op: AlongAxes, type_name: str, layouts: _Layouts, keep_dims: bool = False) -> Iterator[Case]:
    for shape, axes in layouts:
        words = f"shape_{label(shape)}-" + option_label("axes", "_".join(map(str, axes)) or "none")
        sample = reduction(op, type_name, shape, axes, keep_dims=keep_dims)
        yield from named({words: sample}, "keep_dims" if keep_dims else "")


def _shape_cases(op: AlongAxes, type_name: str) -> Iterator[Case]:
    """Varies shapes and operands: much for the types that models use most, and a little for the rest."""
    sample, layouts = partial(reduction, op, type_name), partial(_layouts, op, type_name)
    first, main, fills = type_name in ("float32", "bool"), type_name in MAIN_TYPES, _fills(op, type_name)
    float_mean = op is MEAN and type_name.startswith("float")
    yield from layouts(_USUAL if float_mean else _USUAL[:1], keep_dims=True)
    yield from layouts(_USUAL if float_mean else _USUAL[1:2] if main else ())
    yield from layouts(_NO_AXES)
    samples = {"axes_out_of_order": sample((2, 3, 3, 5), [(2, 1), (-1, 0), (3, -3), (2, 0)])}
    if op is REDUCE_PROD and is_quantized(type_name):  # its bound says nothing about many factors
        samples["strided"] = resized(sample((2, 3, 1031)), x=[(2, 3, 1031), (3, 1, 4), (2, 3, 64)])
    else:
        samples |= reductions.size_samples(sample(fill=fills.at_boundaries))
        samples |= {"long-every_axis": sample((3, 37, 29), (0, 1, 2), fills.long)} if main else {}
    if main or float_mean:
        samples["resize"] = resized(sample(RESIZED[0]), x=RESIZED)
    if main:
        yield from layouts(_ODD)
        yield from table(op, type_name, _of_ranks, _RANKS if type_name == "float32" else _FEW_RANKS)
        samples["fed_axes"] = sample((3, 4, 5), [(0, 1), (2, -3), (1, -2)])
        samples["every_axes-keep_dims"] = sample((2, 3, 3, 5), _EVERY_AXES, keep_dims=True)
    if first:
        yield from layouts(_MORE)
        samples["scalar_axis"] = sample((3, 4, 5), 1)
        samples["constant"] = constant(sample((3, 4, 5)))
        samples["constant_x-fed_axes"] = constant(sample((3, 4, 5), [(1,), (-1,)]), "x")
    if first or (op is not MEAN and type_name in ("qint8", "int32")):  # no integer is the mean of nothing
        samples["no_elements"] = sample((3, 0, 5))
    if type_name == "float32":
        samples["nan-seams"] = reductions.nan_at_boundaries(sample(fill=fills.at_boundaries))
        # This is global pooling, in blocks.
        samples["large_images"] = resized(sample(axes=(1, 2)), x=[(1, 19, 17, 35), (2, 33, 35, 3)])
    yield from named(samples)


def _not_finite(op: AlongAxes, type_name: str) -> dict[str, Sample]:
    rows, columns = reduction(op, type_name), reduction(op, type_name, (35, 70), (0,))
    samples = {"nan": in_rows(rows, NAN), "inf": in_rows(rows, INF)}
    if type_name == "float32":
        samples |= {f"{special.tag}-axes_0": in_rows(columns, special, axis=0) for special in (NAN, INF)}
    return samples


def _plain_sums(op: AlongAxes, type_name: str) -> dict[str, Sample]:
    sample = partial(reduction, op, type_name)
    beyond = sample(fill=reductions.overflowing_terms)
    samples = {"overflow": beyond.tagged(Tag.OVERFLOW)} if op is SUM else {}
    if op is MEAN and type_name == "int32":
        samples["large"] = beyond.tagged(Tag.LARGE)
    if not type_name.startswith("float"):
        return samples | {"values": sample()}
    long, sparse = (2053, (2, 70001)) if type_name == "float32" else (251, (40, 521))
    fills = _fills(op, type_name)
    return samples | {
        **_not_finite(op, type_name),
        **reductions.float_sum_samples(sample),
        "cancelling": sample(fill=partial(reductions.float_terms, cancelling=True)),
        "inf-seams": in_rows(sample((131, 67), fill=fills.at_boundaries), INF, reductions.at_a_boundary),
        "long": sample((33, long)),
        "long-axes_0": sample((long, 33), (0,)),
        "long-sparse": sample(sparse, fill=fills.long),
    }


def _quantized_sums(op: AlongAxes, type_name: str) -> dict[str, Sample]:
    sample, usual = partial(reduction, op, type_name), usual_parameters(type_name)
    many, few = sample((1031, 7)), sample((263, 4), fill=_small_codes if op is SUM else _codes)
    binary = Quantization.per_tensor(2.0 ** math.frexp(usual.scale)[1], usual.zero_point)
    pairs = sample((1031, 2), fill=_small_codes).change("x", quantization=binary)
    samples = {
        **{name: sample((1031, 7), gain=gain) for name, gain in _OUTPUT_GAINS.items()},
        "finest_output": _rescaling(many, 2.0**-20),
        "coarsest_output": _rescaling(many, 2.0**20),
        # Shortcuts go by equal scales, equal zero points, or a ratio that is a shift.
        "same_zero_point": _rescaling(few, 1.37),
        "half_scale": _rescaling(few, 0.5),
        "ties": _rescaling(pairs, 2),
        "long": sample((5, 37, 41, 3), (1, 2), keep_dims=True),
        "long-many": sample((131, 289)),  # enough results to show a bias
        "full_range-axes_0": sample((521, 35), (0,), _end_codes),
        # These pass 16 bits in the count, and for int16 32 bits in the sum.
        "longest": sample((2, 70001), fill=_end_codes),
    }
    if type_name == "qint16":
        return samples
    samples["same_scale"] = _rescaling(few, 1, shift=37)
    for name, span in {"lowest_zero_point": (0, 6), "highest_zero_point": (-6, 0)}.items():
        samples[name] = many.change("x", quantization=covering(span, dtype_of(type_name)))
    if op is MEAN:  # shows a kernel that rounds the zero point on its own: it is nearly a tie in the output
        image, steps = sample((4, 3, 5, 131), (1, 2), keep_dims=True), abs(usual.zero_point)
        samples["uneven_zero_point"] = _rescaling(image, steps / (steps + 0.49))
    return samples


@cases_for(MEAN, SUM)
def sum_cases(op: AlongAxes) -> Iterator[Case]:
    for type_name in op.versions:
        yield from _shape_cases(op, type_name)
        if is_quantized(type_name):
            yield from named(_quantized_sums(op, type_name))
            yield from table(op, type_name, _pooling, _POOLING, prefix="pooling")
        else:
            yield from named(_plain_sums(op, type_name))


@cases_for(REDUCE_PROD)
def product_cases(op: AlongAxes) -> Iterator[Case]:
    underflowing = partial(_overflowing_factors, power=-1)
    for type_name in op.versions:
        sample = partial(reduction, op, type_name)
        if is_quantized(type_name):
            gains = _OUTPUT_GAINS | {"fine_output": 0.0037}
            samples = {name: sample((1031, 4), gain=gain) for name, gain in gains.items()}
            samples["same_parameters"] = _rescaling(samples["calibrated"], 1)
            samples |= {"two_factors": sample((2, 1031), (0,)), "long": sample((33, 67))}
        elif type_name.startswith("float"):
            samples = _not_finite(op, type_name) | {
                "values": sample(),
                "zero": in_rows(sample(), Special(Tag.ZERO, lambda _: (0,))),
                "zero_and_nan": sample(fill=_zero_and_nan).tagged(Tag.ZERO, Tag.NAN),
                "overflow": sample((131, 5), fill=_overflowing_factors).tagged(Tag.OVERFLOW),
                "underflow": sample((131, 5), fill=underflowing).tagged(Tag.UNDERFLOW),
            }
        else:
            samples = {"values": sample()}
            samples["overflow"] = sample((131, 4), fill=_overflowing_factors).tagged(Tag.OVERFLOW)
        yield from _shape_cases(op, type_name)
        yield from named(samples)


@cases_for(REDUCE_MAX, REDUCE_MIN, REDUCE_ANY, REDUCE_ALL)
def extreme_cases(op: AlongAxes) -> Iterator[Case]:
    winners = partial(reductions.winners, sign=_sign(op))
    for type_name in op.versions:
        sample = partial(reduction, op, type_name)
        samples = reductions.order_samples(type_name, sample, winners, _sign(op))
        columns = sample((19, 38), (0,))
        if type_name in MAIN_TYPES:
            samples |= {"long": sample((3 if type_name == "bool" else 2, 70001)), "values-axes_0": columns}
        if type_name == "float32":
            samples["nan-axes_0"] = in_rows(columns, NAN, axis=0)
        if type_name == "bool":  # a count of what is true must not wrap
            uniform = sample(fill=partial(winners, marks=reductions.everywhere))
            samples["uniform"] = resized(uniform, x=[(2, 256), (2, 65536), (5, 7)])
        yield from _shape_cases(op, type_name)
        yield from named(samples)
