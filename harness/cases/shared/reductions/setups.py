"""From a few words about a case to its model and runs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, building
from harness.cases.block_boundaries import FEW_LENGTHS, LENGTHS
from harness.cases.building import NamedFeed, build_node, named_case
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering
from harness.cases.shared.reductions import data
from harness.model import Array, Options, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized

_SIGNS = {"REDUCE_MAX": 1, "REDUCE_ANY": 1, "ARG_MAX": 1, "REDUCE_MIN": -1, "REDUCE_ALL": -1, "ARG_MIN": -1}
_DRAW = {"MEAN": data.terms, "SUM": data.terms, "CUMSUM": data.terms, "REDUCE_PROD": data.factors}
_DRAW |= {"TOPK_V2": data.ranked, **{op: partial(data.contestants, sign=s) for op, s in _SIGNS.items()}}
# What the output's range is calibrated with. The other operators keep the input's parameters.
_CALIBRATED: dict[str, Callable[..., Array]] = {"MEAN": np.mean, "SUM": np.sum, "REDUCE_PROD": np.prod}
_OF_CALIBRATED = {"saturating": 0.29, "fine_output": 0.0037, "coarse_output": 9.3}
_OF_INPUT = {"same": 1, "ties": 2, "finest_output": 2.0**-20, "coarsest_output": 2.0**20}
# Shortcuts go by equal scales, equal zero points, or a ratio that is a shift.
_OF_INPUT |= {"same_scale": 1, "same_zero_point": 1.37, "half_scale": 0.5}
_SPANS = {"lowest_zero_point": (0, 6), "highest_zero_point": (-6, 0)}

MAIN_TYPES = ("float32", "qint8", "bool")  # those that models use most
EVERY_PLACE = (38, 19)  # twice as many rows as columns: see `Rows.places`
RESIZED = list(building.RESIZED)  # to `Setup`, a tuple is one shape


@dataclass(frozen=True)
class Setup:
    shape: Shape | list[Shape] = EVERY_PLACE  # or one for each run
    second: Any = (1,)  # the axes or k; or as a list, the value that each run feeds
    values: str = ""  # a topic of `data`
    options: Options = field(default_factory=dict)
    parameters: str = "calibrated"
    constant: bool = False  # x is a constant
    second_dtype: str = "int32"
    short_indices: bool = False
    at_boundaries: bool = False


def size_setups(type_name: str, second: Any, values: str = "") -> dict[str, Setup]:
    """What every operator gets. `second` names the second axis. Resizing costs less than a model each."""
    main = type_name in MAIN_TYPES
    rows: list[Shape] = [(7, length) for length in (LENGTHS if main else FEW_LENGTHS)]
    columns: list[Shape] = [(2, 261, 19), (2, 3, 1031), (3, 1, 4), (2, 16, 64)]
    setups = {
        "lengths": Setup(
            [*rows, (1031, 5), *[(13, 2053)] * 2 * (not main)], second, values, at_boundaries=True
        ),
        "strided": Setup([*columns, *[(1, 2053, 9)] * main], second, values, at_boundaries=True),
    }
    if main:
        setups["seams"] = Setup((13, 2053), second, values, at_boundaries=True)
    if main or type_name in ("quint8", "int32"):
        # Its two runs have the first place of a block of any size, and the last.
        setups["far_seam"] = Setup((1, 65541), second, values, parameters="symmetric", at_boundaries=True)
    return setups


def single_case(op: str, type_name: str, topic: str, setup: Setup) -> Case:
    return named_case(op, type_name, topic, partial(_build, op, type_name, setup))


def table_cases(
    op: str, type_name: str, setup_for: Callable[[Row], Setup], *tables: Factors, topic: str = ""
) -> Iterator[Case]:
    def build(row: Row, rng: Rng, profile: Profile) -> BuiltCase:
        return _build(op, type_name, setup_for(row), rng, profile)

    return combined_cases(op, type_name, build, *tables, topic=topic)


def _build(op: str, type_name: str, setup: Setup, rng: Rng, profile: Profile) -> BuiltCase:
    fed, dtype = isinstance(setup.second, list), dtype_of(type_name)
    count = max(len(each) if isinstance(each, list) else 2 for each in (setup.shape, setup.second))
    shapes = setup.shape if isinstance(setup.shape, list) else [setup.shape] * count
    seconds = [
        np.array(each, setup.second_dtype) for each in (setup.second if fed else [setup.second] * count)
    ]
    orders = [
        _order(shape, [-1] if op == "TOPK_V2" else each) for shape, each in zip(shapes, seconds, strict=True)
    ]
    source = _input_parameters(op, dtype, setup, orders[0][1][1]) if is_quantized(type_name) else None
    matrices: list[Array] = []
    inputs: list[Array] = []
    while (run := len(inputs)) < count:
        order, size = orders[run]
        rows = data.Rows(
            rng, size, dtype, profile.precision(dtype), source, setup.values, run, setup.at_boundaries
        )
        matrix: Array = np.zeros(size)
        if matrix.size:
            matrix = data.with_hazard(data.with_normal_rows(_DRAW[op], rows), rows, _SIGNS.get(op, 1))
        x = matrix.reshape([shapes[run][axis] for axis in order]).transpose(np.argsort(order).tolist())
        if not (run and x.size and np.array_equal(x, inputs[-1])):
            matrices.append(matrix)
            inputs.append(x.astype(dtype, order="C"))
    name = "k" if op == "TOPK_V2" else "axes"
    feeds: list[NamedFeed] = [{"x": x, name: each} for x, each in zip(inputs, seconds, strict=True)]
    target = (
        _output_parameters(op, dtype, setup, source, matrices) if source and op in _CALIBRATED else source
    )
    built = build_node(
        op,
        feeds,
        profile,
        setup.options,
        constant=["x"] * setup.constant,
        fed=[name] * fed,
        quantization={"x": source, "y": target},
        outputs=["indices"] if op.startswith("ARG") else ["y", "indices"],
    )
    return _with_short_indices(built) if setup.short_indices else built


def _order(shape: Shape, axes: Any) -> tuple[list[int], tuple[int, int]]:
    """The axes with the reduced ones last, and the size of the matrix that they then make."""
    reduced = sorted({axis % len(shape) for axis in np.ravel(axes).tolist()})
    kept = [axis for axis in range(len(shape)) if axis not in reduced]
    return kept + reduced, (math.prod(shape[a] for a in kept), math.prod(shape[a] for a in reduced))


def _input_parameters(op: str, dtype: np.dtype[Any], setup: Setup, terms: int) -> Quantization:
    if op == "REDUCE_PROD":
        return covering((-data.largest_factor(terms), 1.2 * data.largest_factor(terms)), dtype)
    usual = covering(_SPANS.get(setup.parameters, (-5.3, 7.9)), dtype)
    if setup.parameters == "symmetric":
        return Quantization.per_tensor(usual.scale, 128 * (dtype == np.uint8))
    if setup.parameters != "ties":
        return usual
    return Quantization.per_tensor(2.0 ** math.frexp(usual.scale)[1], usual.zero_point)


def _output_parameters(
    op: str, dtype: np.dtype[Any], setup: Setup, source: Quantization, matrices: list[Array]
) -> Quantization:
    if setup.parameters == "uneven_zero_point":  # in the output's steps it is nearly a tie
        steps = abs(source.zero_point)
        return Quantization.per_tensor(source.scale * steps / (steps + 0.49), source.zero_point)
    if setup.parameters in _OF_INPUT:
        zero = source.zero_point + 37 * (setup.parameters == "same_scale")
        return Quantization.per_tensor(source.scale * _OF_INPUT[setup.parameters], zero)
    found = [_CALIBRATED[op]((each - source.zero_point) * source.scale, 1) for each in matrices if each.size]
    results = np.concatenate(found or [np.array([-3.0, 2.0])])
    # A margin keeps a lone result from the end of the range; three digits are the same on every processor.
    low, high = (float(f"{1.1 * end:.3g}") for end in (results.min(), results.max()))
    calibrated = covering((low, high), dtype)
    factor = _OF_CALIBRATED.get(setup.parameters, 1)
    return Quantization.per_tensor(calibrated.scale * factor, calibrated.zero_point)


def _with_short_indices(built: BuiltCase) -> BuiltCase:
    """No option says that TOPK_V2's indices are int16: only their tensor does."""
    graph, short = built.graph, np.dtype(np.int16)
    tensors = tuple(replace(each, dtype=short) if each.name == "indices" else each for each in graph.tensors)
    runs = (replace(r, expected=(r.expected[0], replace(r.expected[1], dtype=short))) for r in built.runs)
    return BuiltCase(replace(graph, tensors=tensors), tuple(runs))


NAN_AT_BOUNDARIES = Setup((131, 67), values="nan", at_boundaries=True)


def order_topics(op: str, type_name: str) -> list[str]:
    """Data that shows a wrong start or a wrong comparison."""
    kind, losing = dtype_of(type_name).kind, "all_positive" if op.endswith("MIN") else "all_negative"
    if kind == "b":
        return ["values"]
    topics = ["extremes"] if type_name == "uint8" else ["extremes", losing]
    topics += ["values", "close"] * (type_name in ("float32", "int32", "int64"))
    topics += ["magnitudes"] * (type_name in ("int32", "int64"))
    topics += ["close"] * (type_name in ("float16", "int16", "qint16"))
    return topics + ["nan", "all_nan", "inf", "only_inf", "subnormal", "magnitudes"] * (kind == "f")


SHAPES = ((5, 9), (4, 4, 4), (2, 5, 7, 9), (2, 1, 3, 2, 2, 3, 2))
AXES = {"axis": (0, 1, -1)}
EVERY_AXIS = Setup((3, 3, 3, 5), [0, 1, 2, 3, -4, -3, -2, -1])


def setup_of_row(row: Row, values: str = "") -> Setup:
    options = {name: value for name, value in row.items() if name not in ("shape", "axis")}
    return Setup(row.get("shape", EVERY_PLACE), row.get("axis", 1), values, options)


def context_setups() -> dict[str, Setup]:
    return {
        "shape_127": Setup((127,), 0),
        "shape_5x1x4": Setup((5, 1, 4), 1),
        "shape_2x0x3": Setup((2, 0, 3), 2),
        "shape_2x3x2x3x5-axis_minus3": Setup((2, 3, 2, 3, 5), (-3,)),
        "shape_2x70001-axis_0": Setup((2, 70001), 0),
        "resize": Setup(RESIZED, 1),
        "fed_axis": Setup((3, 4, 5), [0, -1, 1]),
        "constant": Setup((3, 4, 5), 1, constant=True),
        "constant_x-fed_axis": Setup((3, 4, 5), [1, 2], constant=True),
    }
