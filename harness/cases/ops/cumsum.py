"""Lists the cases of CUMSUM."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.cases import Case, Fill, Sample, Tag, cases_for, named, one_node, sampler, table, tensor
from harness.cases.extras import INF, NAN, Special
from harness.cases.pairwise import Factors
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared import reductions
from harness.cases.shared.reductions import EVERY_PLACE, SHAPES, Integers, any_axis, terms
from harness.model import Shape
from harness.ops.cumsum import CUMSUM
from harness.ops.shared.axes import AlongAxes

_DIRECTIONS = {"exclusive": (False, True), "reverse": (False, True)}
_BOTH = dict.fromkeys(_DIRECTIONS, True)


@sampler(CUMSUM, CUMSUM.versions, {"shape": EVERY_RANK[1:], "axis": any_axis, **_DIRECTIONS})
def scan(
    op: AlongAxes,
    type_name: str,
    shape: Shape = EVERY_PLACE,
    axis: Integers = 1,
    fill: Fill = terms,
    **options: bool,
) -> Sample:
    x = tensor(type_name, shape, fill=reductions.along(axis, fill))
    sample = one_node(op, {"x": x, "axes": reductions.operand(axis)}, options)
    return sample.change("y", signature=(-1,) * len(shape)) if isinstance(axis, list) else sample


def _special_scan(special: Special, op: AlongAxes, type_name: str, exclusive: bool, reverse: bool) -> Sample:
    """An exclusive sum that is the inclusive one less the element goes wrong on NaN and infinity."""
    return reductions.in_rows(scan(op, type_name, exclusive=exclusive, reverse=reverse), special)


@cases_for(CUMSUM)
def scan_cases(op: AlongAxes) -> Iterator[Case]:
    for type_name in op.versions:
        sample = partial(scan, op, type_name)
        samples = reductions.size_samples(sample(fill=partial(terms, marks=reductions.at_every_boundary)))
        samples |= {f"{name}-exclusive-reverse": each.with_options(**_BOTH) for name, each in samples.items()}
        samples.pop("far_seam", None)
        samples |= {f"lengths-{way}": samples["lengths"].with_options(**{way: True}) for way in _DIRECTIONS}
        samples["overflow"] = sample(fill=reductions.overflowing_terms).tagged(Tag.OVERFLOW)
        layouts: Factors = {"shape": ((3, 4, 5),)}
        if type_name.startswith("float"):
            samples |= reductions.float_sum_samples(sample)
            samples["long"] = sample((3, 251 if type_name == "float16" else 4099))
        if type_name == "float32":
            layouts = {"shape": SHAPES, "axis": (0, 1, -1)}
            samples |= reductions.one_axis_samples(sample)
            samples |= {
                "every_axis-exclusive-reverse": samples["every_axis"].with_options(**_BOTH),
                "shape_2x3x2x3x5-axis_minus3": sample((2, 3, 2, 3, 5), -3),
                "no_elements": sample((3, 0, 5)),
                "vector_axis": replace(sample((3, 4, 5), (1,)), unusual=reductions.VECTOR_OPERAND),
                "long-sparse": sample((70001,), 0, partial(terms, marks=reductions.ends_and_one)),
            }
            for each in (NAN, INF):
                yield from table(op, type_name, partial(_special_scan, each), _DIRECTIONS, prefix=each.tag)
        yield from named(samples)
        yield from table(op, type_name, scan, {**layouts, **_DIRECTIONS})
