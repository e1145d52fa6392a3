"""Draws token ids, positions and attention masks that go together."""

from collections.abc import Collection, Mapping

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Rng
from harness.diagnose.compare.roles import Ids, Mask, Positions, Role, sequence_length, token_positions
from harness.model import Array, Graph, Shape, Tensor

_HIDDEN = -0.7  # times the format's largest number, which leaves room for the score that is added to it
_UNPADDED = (3 / 4, 1 / 2)  # the share of a sequence that is no padding, by run
_USUAL_LENGTH = 64  # of a sequence that nothing in the graph limits


def with_tokens(
    graph: Graph,
    roles: Mapping[int, Role],
    feed: Mapping[int, Array],
    kept: Collection[int],
    run: int,
    profile: Profile,
    rng: Rng,
    start: int | None = None,
) -> dict[int, Array]:
    """Returns the feed with new values of the same shapes in each input that has a role and is not `kept`.

    `start` is the first position. By default the runs go to the start of the cache and to its end.
    """
    new, positions = dict(feed), None
    masks = {index: role for index, role in roles.items() if isinstance(role, Mask)}
    widths = [feed[index].shape[-1] for index in masks]
    for index, role in roles.items():
        x = feed[index]
        if isinstance(role, Ids) and index not in kept:
            new[index] = _ids(role.values, x, run, rng)
        elif isinstance(role, Positions) and index not in kept:
            new[index] = _positions(role, x, widths, run, start)
    if (own := token_positions(graph, roles)) is not None and new[own].size:
        positions = new[own].ravel()[: sequence_length(new[own].shape)].astype(np.int64)
    for index, mask in masks.items():
        if index not in kept:
            visible = _visible(feed[index].shape, positions, run)
            new[index] = _stored(visible, mask, graph.tensors[index], profile)
    return new


def _largest_integer(x: Array) -> int:
    return int(2 ** (np.finfo(x.dtype).nmant + 1) if x.dtype.kind == "f" else np.iinfo(x.dtype).max)


def _ids(values: range, x: Array, run: int, rng: Rng) -> Array:
    """They are spread over the table, and hold its first and last rows. Half precision rounds an odd id."""
    stop = min(values.stop, _largest_integer(x) + 1)
    first, last = min(values.start, stop - 1), stop - 1
    steps = (rng.permutation(x.size) + rng.rand(x.size)) / max(x.size, 1)
    ids = (first + steps * (stop - first)).astype(np.int64).clip(first, last)
    special = list(dict.fromkeys([max(last - 1 + last % 2, first), first, last]))
    if x.size > len(special):  # not in the first place, where a model may take id 0 for padding
        ids[1 + rng.permutation(max(x.size // 2 - 1, len(special)))[: len(special)]] = special
    else:
        turn = special[run * x.size :][: x.size]
        ids[: len(turn)] = turn
    return ids.astype(x.dtype).reshape(x.shape)


def _positions(role: Positions, x: Array, widths: list[int], run: int, start: int | None) -> Array:
    count = sequence_length(x.shape)
    limits = [*filter(None, [role.length]), *(width for width in widths if width > count)]
    length = min(min(limits, default=count + _USUAL_LENGTH), _largest_integer(x) + 1)
    last = max(length - count, 0)
    if start is None:
        start = last if run else 0 if count > 1 else last // 2  # a first token would attend only to itself
    sequence = np.minimum(min(start, last) + np.arange(count), length - 1)
    return np.resize(sequence, x.shape).astype(x.dtype)


def _visible(shape: Shape, positions: Array | None, run: int) -> Array:
    """A row for each query makes a causal mask, and a single row has padding at its end."""
    width, count = shape[-1], 0 if positions is None else positions.size
    rows = shape[-2] if len(shape) > 2 or (len(shape) == 2 and shape[0] == count > 0) else 1
    if positions is not None and rows == count and width > count:
        lengths = positions + 1
    elif positions is not None and count == 1 and width > rows:  # only the first token's position is given
        lengths = positions + np.arange(rows) + 1
    elif rows != 1:
        lengths = np.arange(rows) + 1 + max(width - rows, 0)
    else:
        earlier, own = (positions[0], count) if positions is not None and width > count else (0, width)
        lengths = np.array([earlier + np.ceil(own * _UNPADDED[run % len(_UNPADDED)])])
    visible = np.arange(width) < lengths[:, None]
    return np.broadcast_to(visible if len(shape) > 1 else visible[0], shape)


def _stored(visible: Array, mask: Mask, tensor: Tensor, profile: Profile) -> Array:
    values = (visible != mask.inverted).astype(np.float64)
    if mask.additive:
        precision = profile.precision(tensor.dtype)
        values = precision.round(np.where(visible, 0, _HIDDEN * precision.max))
    if (parameters := tensor.quantization) and tensor.dtype.kind != "f":
        limits, scale = np.iinfo(tensor.dtype), parameters.scales[0]
        codes = np.rint(values / (scale if scale > 0 else 1)) + parameters.zero_points[0]
        values = codes.clip(limits.min, limits.max)
    return values.astype(tensor.dtype, order="C")
