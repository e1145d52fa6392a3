"""Crosses the values on which a binary operator's kernels choose their loop."""

from collections.abc import Iterator, Mapping, Sequence

from harness.cases import Case, Sample, table
from harness.cases.fast_paths import FAST_PATH
from harness.cases.pairwise import Factors
from harness.cases.shapes import MAIN_TYPES
from harness.cases.shared.elementwise.subject import Subject
from harness.ops.record import FUSED

_AXES = "NHWC"
# One operand is an image. The `other` has the axes that it names, and a length of 1 on the rest.
_PATHS: Factors = {
    "other": ("NHWC", "1111", "111C", "NHW1", "N11C", "1HWC", "NH1C", "11W1"),
    "depth": (3, 4, 16, 17),
    "batch": (1, 2),
    "swapped": (False, True),  # the image is the second operand
    "constant": (False, True),  # the other operand is a constant
    "squeezed": (False, True),  # it lacks its leading axes of length 1
    "fused": ("NONE", "RELU6"),
}
_FEWER_PATHS: Factors = {**_PATHS, "other": _PATHS["other"][1:5], "depth": (3, 16)}
# With those above, these are all the sets of axes.
_RARE_AXES: Factors = {
    "other": ("N111", "1H11", "NH11", "N1W1", "1HW1", "N1WC", "1H1C", "11WC"),
    "swapped": (False, True),
    "constant": (False, True),
}


def broadcast_cases(subjects: Sequence[Subject]) -> Iterator[Case]:
    """`subjects` are all those of one operator."""
    for plain in (each for each in subjects if each.main and each.type in each.sampling.fast_paths):
        fused = {each.variant[FUSED]: each for each in subjects if each.fused and each.type == plain.type}
        yield from _table({**fused, "NONE": plain}, plain.sampling.fast_paths[plain.type])


def _table(by_activation: Mapping[str, Subject], strength: int) -> Iterator[Case]:
    def sample(
        *_: object,
        other: str,
        swapped: bool,
        constant: bool,
        depth: int = 4,
        batch: int = 2,
        squeezed: bool = False,
        fused: str = "NONE",
    ) -> Sample:
        image = batch, 3, 6, depth
        shape = tuple(length if axis in other else 1 for axis, length in zip(_AXES, image, strict=True))
        while squeezed and shape[:1] == (1,):
            shape = shape[1:]
        shapes, place = ((shape, image), 0) if swapped else ((image, shape), 1)
        return by_activation[fused].sample(shapes, [place] if constant else [])

    factors = dict(_PATHS if strength == 4 else _FEWER_PATHS)
    if "RELU6" not in by_activation:
        del factors["fused"]
    plain = by_activation["NONE"]
    yield from table(plain.op, plain.type, sample, factors, prefix=FAST_PATH, strength=strength)
    if plain.type in MAIN_TYPES:
        yield from table(plain.op, plain.type, sample, _RARE_AXES, prefix="broadcast")
