"""TFLite's sparse tensors: a tree with one level per axis, each level dense or in compressed rows."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as fb

from harness.errors import InvalidModel
from harness.model.graph import Array, Shape, Sparsity

Level: TypeAlias = tuple[Array, Array] | None  # where each parent's children start, and their indices


def read_layout(table: Any, shape: Shape) -> tuple[Sparsity, list[Level]]:
    """Reads and checks the bindings' SparsityParametersT."""
    order, block_map = (
        () if each is None else tuple(map(int, each)) for each in (table.traversalOrder, table.blockMap)
    )
    axes, rank = table.dimMetadata or [], len(shape)
    if sorted(order) != list(range(rank + len(block_map))) or len(axes) != len(order):
        raise InvalidModel(f"its traversal order {list(order[:64])} does not name each axis once")
    blocks = tuple(axes[order.index(rank + block)].denseSize for block in range(len(block_map)))
    if len(set(block_map)) < len(block_map) or not all(
        0 <= axis < rank and size > 0 and shape[axis] % size == 0
        for axis, size in zip(block_map, blocks, strict=True)
    ):
        raise InvalidModel(f"blocks of {list(blocks)} on the axes {list(block_map)} do not tile it")
    lengths = [*shape, *blocks]
    for axis, size in zip(block_map, blocks, strict=True):
        lengths[axis] //= size
    for axis, level in zip(order, axes, strict=True):
        if level.format == fb.DimensionType.DENSE and level.denseSize != lengths[axis]:
            raise InvalidModel(f"its axis {axis} has the length {lengths[axis]}, not {level.denseSize}")
    levels = [
        None
        if axis.format == fb.DimensionType.DENSE
        else (_wide(axis.arraySegments), _wide(axis.arrayIndices))
        for axis in axes
    ]
    return Sparsity(order, tuple(level is not None for level in levels), block_map, blocks), levels


def _wide(vector: Any) -> Array:
    return np.array([] if vector is None or vector.values is None else vector.values, np.int64)


def _traversed(dense: Array, layout: Sparsity) -> Array:
    """Returns a view of the tensor that has an axis for each level, in the order of traversal."""
    blocks = dict(zip(layout.block_map, layout.block_shape, strict=True))
    sizes = [(length // blocks.get(axis, 1), blocks.get(axis, 1)) for axis, length in enumerate(dense.shape)]
    strides = [stride * block for stride, (_, block) in zip(dense.strides, sizes, strict=True)]
    return np.lib.stride_tricks.as_strided(
        dense,
        (*(count for count, _ in sizes), *layout.block_shape),
        (*strides, *(dense.strides[axis] for axis in layout.block_map)),
    ).transpose(layout.traversal_order)


def _count(sizes: Shape, levels: Sequence[Level]) -> int:
    """Counts the elements that the levels list, and allocates no more than the file holds."""
    count = 1
    for size, level in zip(sizes, levels, strict=True):
        if level is None:
            count *= size
            continue
        starts, indices = level
        if starts.size != count + 1 or starts[0] or starts[-1] != indices.size or (np.diff(starts) < 0).any():
            raise InvalidModel("its segments do not fit its indices")
        if ((indices < 0) | (indices >= size)).any():
            raise InvalidModel(f"it has an index outside an axis of length {size}")
        count = indices.size
    return count


def expand(values: Array, shape: Shape, layout: Sparsity, levels: Sequence[Level]) -> Array:
    dense = np.zeros(shape, values.dtype)
    view, kept = _traversed(dense, layout), np.zeros(1, np.int64)
    if (count := _count(view.shape, levels)) > values.size:
        raise InvalidModel(f"it lists {count} elements, but its buffer has {values.size}")
    if count:
        for size, level in zip(view.shape, levels, strict=True):
            if level is None:
                kept = (kept[:, None] * size + np.arange(size)).ravel()
            else:
                kept = np.repeat(kept, np.diff(level[0])) * size + level[1]
        if np.unique(kept).size < count:
            raise InvalidModel("it lists an index twice")
        view.flat[kept] = values[:count]
    dense.flags.writeable = False
    return dense


def compress(dense: Array, layout: Sparsity) -> tuple[Array, Any]:
    """Returns the values for the buffer, and the bindings' SparsityParametersT."""
    view, kept, axes = _traversed(dense, layout), np.zeros(1, np.int64), []
    present = (view != 0) | np.signbit(view)
    for level, (size, compressed) in enumerate(zip(view.shape, layout.compressed, strict=True)):
        children = kept[:, None] * size + np.arange(size)
        if not compressed:
            axes.append(fb.DimensionMetadataT(fb.DimensionType.DENSE, size))
            kept = children.ravel()
            continue
        used = present.any(tuple(range(level + 1, view.ndim))).ravel()[children]
        starts = np.concatenate([[0], used.sum(1).cumsum()])
        vectors = (*_narrowest(starts), *_narrowest(used.nonzero()[1]))
        axes.append(fb.DimensionMetadataT(fb.DimensionType.SPARSE_CSR, 0, *vectors))
        kept = children[used]
    table = fb.SparsityParametersT(list(layout.traversal_order), list(layout.block_map) or None, axes)
    return view.ravel()[kept], table


def _narrowest(values: Array) -> tuple[int, Any]:
    """Returns the tag and the vector of the narrowest type that holds the values, as the converter does."""
    largest = values.max(initial=0)
    kind = "Uint8" if largest < 1 << 8 else "Uint16" if largest < 1 << 16 else "Int32"
    vector = getattr(fb, f"{kind}VectorT")(values.astype(kind.lower()))
    return getattr(fb.SparseIndexVector, f"{kind}Vector"), vector
