"""Makes the samples about shapes and broadcasts that comparisons and logical operators share."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Draw, Rng, Sample
from harness.cases.extras import resized
from harness.cases.fills import ordinary
from harness.cases.registry import Factor
from harness.cases.shapes import EVERY_RANK, MAIN_TYPES, RESIZES, OperandShapes, broadcast_of
from harness.cases.size_sequences import EVERY_SIZE, LONG, every_size, through_sizes
from harness.model import Array
from harness.ops.shared.predicate import Predicate

BINARY_FACTORS: dict[str, Factor] = {
    "shape": EVERY_RANK,
    "other": lambda rng, row: broadcast_of(rng, row["shape"]),
}


def distinct_values(rng: Rng, profile: Profile, type_name: str) -> Array:
    """Draws ordinary values without repeats, in a random order."""
    return rng.permutation(np.unique(ordinary(Draw(rng, profile, type_name, (64,)))))


def _shared_pool(sample: Sample, rng: Rng, profile: Profile) -> list[Array]:
    """All operands pick from the same values, so some pairs are equal, and some integers are neighbours."""
    values = distinct_values(rng, profile, sample.type)[:6]
    if sample.type.startswith(("int", "uint")):
        values = np.append(values[:3], values[:3] ^ 1)
    return [values] * len(sample.inputs)


def layout_samples(
    op: Predicate, make: Callable[..., Sample], layouts: Iterable[OperandShapes]
) -> dict[str, Sample]:
    """`make` takes a shape for each operand. The operator's first type also gets a plain resize."""
    plain, samples = make(*[()] * op.arity), {}
    names, is_first = list(plain.inputs), plain.type == next(iter(op.types))
    for layout in layouts:
        sample = make(*layout.shapes).change(*(names[place] for place in layout.constant), constant=True)
        # A boolean is right by chance half of the time, so a few elements need many runs.
        samples[layout.label] = sample if any(layout.shapes) else replace(sample, runs=8)
    broadcast = (0, 1) if op.arity == 2 else ()
    steps = every_size(plain.type in MAIN_TYPES, op.arity, broadcast, *([] if is_first else [LONG]))
    samples[EVERY_SIZE] = through_sizes(plain, steps, _shared_pool)
    if is_first:
        samples["resize"] = resized(
            plain, **{name: [step[at] for step in RESIZES] for at, name in enumerate(names)}
        )
    return samples
