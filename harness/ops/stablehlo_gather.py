"""Defines STABLEHLO_GATHER and STABLEHLO_SCATTER: types, valid nodes and output shapes.

A gather clamps each start so that its slice fits. A scatter has one input, and skips an update outside it
element by element. Its cases have only the bodies that LiteRT runs there.
"""

from typing import NamedTuple

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.record import register
from harness.ops.shared.indexing import ANY_TYPE, Indexing, possible
from harness.ops.shared.stablehlo import check_body, check_function, per_axis

# The two operators have the same options under other names.
AXIS_OPTIONS = {
    "STABLEHLO_GATHER": ("offset_dims", "collapsed_slice_dims", "start_index_map"),
    "STABLEHLO_SCATTER": ("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"),
}


class Slices(NamedTuple):
    """Says how slices of x lie in a gather's result or in a scatter's updates."""

    shape: Shape  # of that tensor
    inner_axes: tuple[int, ...]  # its axes that run within a slice; the others choose a vector of indices
    sizes: Shape  # a slice's length on each axis of x
    kept_axes: tuple[int, ...]  # the axes of x that the inner ones stand for
    start_axes: tuple[int, ...]  # the axis of x for each number in a vector of indices
    vector_axis: int  # the axis of the indices that holds those vectors, or their rank if each is one number


def _axes(node: Operation, option: str, rank: int, ascending: bool = True) -> tuple[int, ...]:
    axes = tuple(node.options[option] or ())
    if [each for each in range(rank) if each in axes] != list(axes if ascending else sorted(axes)):
        order = ", in ascending order" if ascending else ""
        raise InvalidModel(f"{option} is {list(axes)}; it must have distinct axes below {rank}{order}")
    return axes


def slices(node: Operation, x: Shape, indices: Shape, updates: Shape | None = None) -> Slices:
    inner_option, dropped_option, start_option = AXIS_OPTIONS[node.op]
    if not 0 <= (vector_axis := node.options["index_vector_dim"]) <= len(indices):
        raise InvalidModel(f"index_vector_dim is {vector_axis}, but the indices have rank {len(indices)}")
    picks = [*indices, 1] if vector_axis == len(indices) else list(indices)
    depth, start_axes = picks.pop(vector_axis), _axes(node, start_option, len(x), ascending=False)
    if depth != len(start_axes):
        raise InvalidModel(f"each index has {depth} coordinates, but {start_option} is {list(start_axes)}")
    dropped = _axes(node, dropped_option, len(x))
    kept = tuple(axis for axis in range(len(x)) if axis not in dropped)
    inner = _axes(node, inner_option, rank := len(picks) + len(kept))
    if len(inner) != len(kept):
        raise InvalidModel(f"{inner_option} and {dropped_option} must have {len(x)} axes between them")
    if updates is None:
        sizes = per_axis(node, "slice_sizes", len(x), lowest=0)
    elif len(updates) != rank:
        raise InvalidModel(f"the updates have the shape {list(updates)}; their rank must be {rank}")
    else:
        sizes = tuple(updates[inner[kept.index(axis)]] if axis in kept else 1 for axis in range(len(x)))
    if any(sizes[axis] != 1 for axis in dropped):
        raise InvalidModel(f"slice_sizes is {list(sizes)}; it must be 1 on each of the {dropped_option}")
    # A scatter into an empty tensor skips every update, but a gather from one has nothing to give.
    if any(sizes[axis] > x[axis] for axis in (range(len(x)) if updates is None else kept)):
        raise InvalidModel(f"a slice of shape {list(sizes)} does not fit into {list(x)}")
    for place, axis in zip(inner, kept, strict=True):
        picks.insert(place, sizes[axis])
    return Slices(tuple(picks), inner, sizes, kept, start_axes, vector_axis)


def _gathered(node: Operation, x: Shape, indices: Shape) -> Shape:
    return possible(slices(node, x, indices).shape)


def _scattered(node: Operation, x: Shape, indices: Shape, updates: Shape) -> Shape:
    if updates != (wanted := slices(node, x, indices, updates).shape):
        raise InvalidModel(f"the updates have the shape {list(updates)}, but the indices need {list(wanted)}")
    return x


class Scatter(Indexing):
    has_body = True

    def validate(self, node: Operation) -> None:
        super().validate(node)
        check_body(node, may_update=True)
        check_function(node, 0, 2)


STABLEHLO_GATHER = register(Indexing("STABLEHLO_GATHER", ("data", "index"), ANY_TYPE, _gathered))
STABLEHLO_SCATTER = register(Scatter("STABLEHLO_SCATTER", ("data", "index", "data"), ANY_TYPE, _scattered))
