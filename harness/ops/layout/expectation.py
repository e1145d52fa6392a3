"""For each element of an output, where in the input it comes from.

Kernels reshape, transpose and slice. These functions only compute indices, and work out their own shapes.
Each takes the node and its inputs' values, and returns the outputs' values.
"""

import math

import numpy as np

from harness.model import Array, Operation
from harness.ops.layout.grid_expectation import along, coordinates, in_order, taken


def _zero(node: Operation) -> int:
    quantization = node.output.quantization
    return quantization.zero_points[0] if quantization and node.output.dtype.kind in "iu" else 0


def reshape(node: Operation, x: Array, operand: Array | None = None) -> list[Array]:
    option = list(node.options["new_shape"] or ())
    shape = [] if option == [0] else option
    if operand is not None and operand.ndim == 1 and not (option and node.inputs[1].dtype != np.int32):
        shape = operand.tolist()
    if -1 in shape:
        have, known = (math.prod(n for n in each if n > 0) for each in (x.shape, shape))
        shape[shape.index(-1)] = have // known if x.size or 0 in shape else 0
    return [in_order(x, shape)]


def squeeze(node: Operation, x: Array) -> list[Array]:
    named = node.options["squeeze_dims"] or range(x.ndim)
    kept = [n for axis, n in enumerate(x.shape) if n != 1 or not {axis, axis - x.ndim} & set(named)]
    return [in_order(x, kept)]


def _raised(x: Array, axis: int) -> Array:
    shape = list(x.shape)
    shape.insert(axis % (x.ndim + 1), 1)
    return in_order(x, shape)


def expand_dims(node: Operation, x: Array, axis: Array) -> list[Array]:
    return [_raised(x, axis.item())]


def concatenation(node: Operation, *xs: Array) -> list[Array]:
    xs = tuple(x if x.ndim else _raised(x, 0) for x in xs)
    axis, shape = node.options["axis"], list(xs[0].shape)
    shape[axis] = sum(x.shape[axis] for x in xs)
    y, start = np.zeros(shape, np.result_type(*{x.dtype for x in xs})), 0
    for x in xs:
        target = coordinates(x.shape)
        target[axis] = target[axis] + start
        y[tuple(target)] = x
        start += x.shape[axis]
    return [y]


def pack(node: Operation, *xs: Array) -> list[Array]:
    return concatenation(node, *(_raised(x, node.options["axis"]) for x in xs))


def _pieces(x: Array, axis: int, sizes: list[int]) -> list[Array]:
    sources, pieces = [np.arange(n) for n in x.shape], []
    for count, size in enumerate(sizes):
        start = sum(sizes[:count])
        sources[axis] = np.arange(start, start + size)
        pieces.append(along(x, sources))
    return pieces


def unpack(node: Operation, x: Array) -> list[Array]:
    axis, shape = node.options["axis"], list(x.shape)
    return [in_order(piece, shape) for piece in _pieces(x, axis, [1] * shape.pop(axis))]


def split(node: Operation, axis: Array, x: Array) -> list[Array]:
    count = node.options["num_splits"]
    return _pieces(x, axis.item(), [x.shape[axis.item()] // count] * count)


def split_v(node: Operation, x: Array, sizes: Array, axis: Array) -> list[Array]:
    rest = x.shape[axis.item()] - sizes.sum() - 1
    return _pieces(x, axis.item(), np.where(sizes < 0, rest, sizes).tolist())


def _padded(x: Array, paddings: Array) -> list[Array]:
    rows = zip(x.shape, paddings.tolist(), strict=True)
    return [np.arange(-before, n + after) for n, (before, after) in rows]


def pad(node: Operation, x: Array, paddings: Array, value: Array | None = None) -> list[Array]:
    return [along(x, _padded(x, paddings), _zero(node) if value is None else value)]


def mirror_pad(node: Operation, x: Array, paddings: Array) -> list[Array]:
    """The mirrors stand on the outermost elements for REFLECT, and half a step beyond them for SYMMETRIC."""
    beyond = int(node.options["mode"] == "SYMMETRIC")
    sources = [
        np.select([i < 0, i >= n], [-beyond - i, 2 * (n - 1) + beyond - i], i)
        for n, i in zip(x.shape, _padded(x, paddings), strict=True)
    ]
    return [along(x, sources)]


def slice_(node: Operation, x: Array, begin: Array, size: Array) -> list[Array]:
    rows = zip(x.shape, begin.tolist(), size.tolist(), strict=True)
    return [along(x, [np.arange(first, n if count < 0 else first + count) for n, first, count in rows])]


def strided_slice(node: Operation, x: Array, begin: Array, end: Array, strides: Array) -> list[Array]:
    def has(mask: str, i: int) -> bool:
        return bool(node.options[f"{mask}_mask"] & 1 << i)

    def positions(i: int, n: int) -> Array:
        step, first, stop = int(strides[i]), int(begin[i]), int(end[i])
        low, high = (0, n) if step > 0 else (-1, n - 1)
        first = (
            (low if step > 0 else high) if has("begin", i) else min(max(first + n * (first < 0), low), high)
        )
        stop += first if node.options["offset"] else n * (stop < 0)
        stop = (high if step > 0 else low) if has("end", i) else min(max(stop, low), high)
        return np.array([first]) if has("shrink_axis", i) else np.arange(first, stop, step)

    real = [i for i in range(begin.size) if not has("ellipsis", i) and not has("new_axis", i)]
    lengths, sources, shape = list(x.shape), [], []
    for i in range(begin.size + 1):
        if i in real:
            sources.append(positions(i, lengths.pop(0)))
            shape += [] if has("shrink_axis", i) else [sources[-1].size]
        elif i == begin.size or has("ellipsis", i):
            while len(lengths) > sum(later > i for later in real):
                shape.append(lengths.pop(0))
                sources.append(np.arange(shape[-1]))
        else:
            shape.append(1)
    return [in_order(along(x, sources), shape)]


def transpose(node: Operation, x: Array, permutation: Array) -> list[Array]:
    order = [axis % x.ndim for axis in permutation.tolist()]
    shape = [x.shape[axis] for axis in order]
    grid = coordinates(shape)
    return [taken(x, shape, [grid[order.index(axis)] for axis in range(x.ndim)])]


def tile(node: Operation, x: Array, multiples: Array) -> list[Array]:
    return [
        along(x, [np.arange(n * k) % max(n, 1) for n, k in zip(x.shape, multiples.tolist(), strict=True)])
    ]


def broadcast_to(node: Operation, x: Array, shape: Array) -> list[Array]:
    last = coordinates(shape.tolist())[shape.size - x.ndim :]
    return [taken(x, shape.tolist(), [0 if n == 1 else i for n, i in zip(x.shape, last, strict=True)])]


def reverse_v2(node: Operation, x: Array, axes: Array) -> list[Array]:
    source = coordinates(x.shape)
    for axis in axes.tolist():
        source[axis] = x.shape[axis] - 1 - source[axis]
    return [taken(x, x.shape, source)]


def reverse_sequence(node: Operation, x: Array, lengths: Array) -> list[Array]:
    source, axis = coordinates(x.shape), node.options["seq_dim"]
    length = lengths[source[node.options["batch_dim"]]]
    source[axis] = np.where(source[axis] < length, length - 1 - source[axis], source[axis])
    return [taken(x, x.shape, source)]


def depth_to_space(node: Operation, x: Array) -> list[Array]:
    (batch, height, width, depth), k = x.shape, node.options["block_size"]
    shape = batch, height * k, width * k, depth // k**2
    n, row, column, c = coordinates(shape)
    return [taken(x, shape, [n, row // k, column // k, (row % k * k + column % k) * shape[3] + c])]


def space_to_depth(node: Operation, x: Array) -> list[Array]:
    (batch, height, width, depth), k = x.shape, node.options["block_size"]
    shape = batch, height // k, width // k, depth * k**2
    n, row, column, c = coordinates(shape)
    place, channel = np.divmod(c, max(depth, 1))
    return [taken(x, shape, [n, row * k + place // k, column * k + place % k, channel])]


def space_to_batch_nd(node: Operation, x: Array, block: Array, paddings: Array) -> list[Array]:
    """The place within a block is the slow part of the output's batch index."""
    shape = [x.shape[0] * block.prod(), *(x.shape[1:-1] + paddings.sum(1)) // block, x.shape[-1]]
    source = coordinates(shape)
    place, source[0] = np.divmod(source[0], max(x.shape[0], 1))
    for axis in range(block.size, 0, -1):
        place, within = np.divmod(place, block[axis - 1])
        source[axis] = source[axis] * block[axis - 1] + within - paddings[axis - 1, 0]
    return [taken(x, shape, source, _zero(node))]


def batch_to_space_nd(node: Operation, x: Array, block: Array, crops: Array) -> list[Array]:
    shape = [x.shape[0] // block.prod(), *(x.shape[1:-1] * block - crops.sum(1)), x.shape[-1]]
    source, place = coordinates(shape), 0
    for axis, size in enumerate(block, 1):
        source[axis], within = np.divmod(source[axis] + crops[axis - 1, 0], size)
        place = place * size + within
    source[0] = source[0] + place * shape[0]
    return [taken(x, shape, source)]
