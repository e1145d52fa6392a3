"""Lists the cases of RESHAPE, SQUEEZE and EXPAND_DIMS."""

import math
from collections.abc import Iterator
from dataclasses import replace

from harness.cases import Case, Rng, Sample, case_of
from harness.cases.extras import with_options_table
from harness.cases.shapes import EVERY_RANK, label
from harness.cases.shared.calls import (
    EVERY,
    CallTable,
    MovementCall,
    any_axis,
    any_divisor,
    at,
    images,
    numbers,
)
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Shape
from harness.ops.reshape import EXPAND_DIMS, RESHAPE, SQUEEZE


def _to(old: Shape, new: Shape) -> MovementCall:
    return MovementCall((old,), {"to": new}, name=f"shape_{label(old)}_to_{label(new)}".replace("-1", "any"))


def _perhaps_open(rng: Rng, shape: Shape, new: list[int]) -> MovementCall:
    if rng.rand() < 0.5:
        new[rng.randint(len(new))] = -1
    return at(shape, to=tuple(new))


def _reshapes(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    merged = int(rng.randint(1, 3)) if len(shape) > 2 else 1
    while True:
        lengths = numbers(rng.permutation(shape))
        yield _perhaps_open(rng, shape, [math.prod(lengths[:merged]), *lengths[merged:]])


def _any_reshape(rng: Rng, shape: Shape) -> MovementCall:
    """Either drops some axes of length 1, or factors the size anew. Then it may add an axis of length 1."""
    if rng.rand() < 0.3:
        new = [length for length in shape if length > 1 or rng.rand() < 0.5]
    else:
        new = [math.prod(shape)]
        for _ in range(rng.randint(4)):
            factor = any_divisor(rng, max(new), 16)
            new[new.index(max(new))] //= factor
            new.insert(rng.randint(len(new) + 1), factor)
    if not new or (len(new) < 6 and rng.rand() < 0.3):
        new.insert(rng.randint(len(new) + 1), 1)
    return _perhaps_open(rng, shape, new)


def _without_a_plain_shape(sample: Sample) -> str:
    to, option = sample.tensors.get("to"), sample.node.options.get("new_shape")
    if to and to.type == "int32" and len(to.shape) == 1 and option in (None, to.values[0]):
        return ""
    return (
        UNUSUAL_ENCODING
        + "a RESHAPE that has no int32 vector for its shape, or an option that contradicts it"
    )


def _empty_options(calls: CallTable) -> Iterator[Case]:
    sample = with_options_table(calls.sample("float32", calls.usual[0]), {})
    yield case_of(
        "empty_options", replace(sample, unusual=UNUSUAL_ENCODING + "an empty options table on RESHAPE")
    )


CallTable(
    RESHAPE,
    EVERY,
    usual=[
        _to((2, 3, 5, 7), (6, 35)),
        _to((2, 3, 5), (5, -1, 2)),
        _to((), (1, 1)),
        _to((1, 1), ()),
        _to((210,), (2, 3, 5, 7)),
        _to((2, 3, 5, 7), (2, 7, 5, 3)),  # a change of layout must not take this for a transposition
        _to((1, 4, 6, 8), (1, -1)),
        _to((2, 2, 3, 1, 2, 2, 3), (3, 2, 2, 2, 6)),
        _to((2, 0, 3), (0, 6)),
        _to((70001,), (1, 70001, 1)),
        at((1, 4, 6, 6), new_shape=(1, -1, 3)),
    ],
    more=[
        at((2, 3, 5), new_shape=(3, 10)),
        at((1, 1), new_shape=(0,)).about("old_scalar"),
        at((2, 3, 5), to=(10, 3), new_shape=(10, 3)),
        at((2, 3, 5), to=(10, 3), new_shape=(6, 5)).about("stale_option"),
        # LiteRT reads only an int32 vector, and else the option.
        at((2, 3, 5), to=((10, 3),), new_shape=(10, 3)).about("matrix"),
        at((2, 3, 5), to=(10, -1), new_shape=(10, -1)).about("int64")._replace(int64=("to",)),
        at((2, 0, 3), to=(3, -1)).empty(),
    ],
    large=at((2, 35001), to=(-1,)),
    resizes=at((2, 3, 5), to=(-1, 5)).resized_to((4, 7, 5), (1, 2, 5)),
    draws=_reshapes,
    reorders=False,
    fast_paths=[at((2, 3, 2, 8), to=(2, 1, 4, 12))],
    sessions=[images(to=(2, -1))],
    unusual=_without_a_plain_shape,
    any_call=_any_reshape,
    sampler_shapes=EVERY_RANK,
).register(_empty_options)


def _squeezes(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    ones = numbers(rng.permutation(len(shape))[: (len(shape) + 1) // 2])
    named = tuple(axis - len(shape) * int(rng.randint(2)) for axis in ones[: max(len(ones) - 1, 1)])
    yield at(tuple(1 if axis in ones else length for axis, length in enumerate(shape)), squeeze_dims=named)


def _any_squeeze(rng: Rng, shape: Shape) -> MovementCall:
    named = tuple(axis for axis, length in enumerate(shape) if length == 1 and rng.rand() < 0.6)
    return at(shape, squeeze_dims=named) if named else at(shape)


CallTable(
    SQUEEZE,
    EVERY,
    usual=[
        at((2, 1, 1, 19), squeeze_dims=(1,)),
        at((1, 5, 1, 7)),
        at((1, 1, 1, 33), squeeze_dims=(1, 2)),
        at((1, 6, 5, 1), squeeze_dims=(-1,)),
        at((1, 3, 1, 5, 1), squeeze_dims=(4, -5)),
        at((1, 1, 1)),
    ],
    more=[at(()), at((2, 3, 5)), at((1, 7, 1), squeeze_dims=(2, -1)), at((1, 0, 3)).empty()],
    large=at((1, 70001, 1), squeeze_dims=(0,)),
    resizes=at((2, 1, 5), squeeze_dims=(1,)).resized_to((7, 1, 9), (1, 1, 3)),
    draws=_squeezes,
    reorders=False,
    any_call=_any_squeeze,
    sampler_shapes=EVERY_RANK,
).register()


def _expansions(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    while True:
        yield at(shape, axis=any_axis(rng, len(shape) + 1))


CallTable(
    EXPAND_DIMS,
    EVERY,
    usual=[
        at((2, 3, 5), axis=1),
        at((2, 3, 5), axis=-1),
        at((4, 6, 3), axis=0),
        at((2, 3, 5), axis=(3,)),
        at((2, 3, 5, 7), axis=-5),
    ],
    more=[at((), axis=0), at((33,), axis=-2), at((2, 0, 3), axis=2).empty()],
    large=at((70001,), axis=0),
    resizes=at((2, 3, 5), axis=-2).resized_to((4, 7, 5), (1, 2, 3)),
    draws=_expansions,
    ranks=(2, 3, 4, 5, 6),
    int64=("axis",),
    reorders=False,
    sampler_shapes=EVERY_RANK,
).register()
