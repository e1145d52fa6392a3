"""Holds the mutants that bind inputs and outputs, reuse buffers, or keep something between runs."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.folds import is_plain
from mutation.shared.layers import CONV, DEPTHWISE
from mutation.shared.operands import kept
from mutation.shared.rewriting import after_each_node, graph_pass, run_wrapper

_IN_PLACE = ("ADD", "MUL", "RELU", "RELU6", "TANH", "LOGISTIC", "NEG", "ABS")
_ACTIVATIONS = ("RELU", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU")
_VIEWS = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


def _overwrite(g, node, victim):
    """Whatever reads `victim` after the node finds the node's result there."""
    old, new = g.tensors[victim], g.tensor(node)
    if (old.shape, old.dtype) == (new.shape, new.dtype):
        after = g.nodes[next(i for i, n in enumerate(g.nodes) if n is node) + 1 :]
        for later in (later for later in after if victim in later.inputs):
            g.change(later, inputs=[node.outputs[0] if i == victim else i for i in later.inputs])


def _works_in_place(g, node, values):
    """Whether the node is elementwise and the only reader of its first operand, which a node wrote."""
    source = node.op in _IN_PLACE and node.inputs[0] in values and g.producer(node.inputs[0])
    if not source or node.inputs[0] in g.outputs or sum(node.inputs[0] in n.inputs for n in g.nodes) > 1:
        return False
    x, y = values[node.inputs[0]], values[node.outputs[0]]
    return (x.shape, x.dtype) == (y.shape, y.dtype)


def _write(buffer, y, offset=0):
    """Puts as many of the bytes of `y` into the buffer as fit behind the offset."""
    target = buffer.reshape(-1).view(np.uint8)[offset:]
    target[: y.nbytes] = y.reshape(-1).view(np.uint8)[: target.size]


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def intermediate_read_twice_is_freed_after_the_first(g):
    for node in [node for node in g.nodes if node.op == "ADD" and node.inputs[0] == node.inputs[1]]:
        if g.producer(node.inputs[0]):
            g.change(node, {1: g.constant(0)})


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def output_that_is_folded_at_load_is_not_written(g):
    for node in [node for node in g.nodes if g.is_output(node) and g.inputs]:
        if all(g.tensors[index].data is not None for index in node.inputs):
            g.bypass(node, g.constant(np.zeros(g.tensor(node).shape), g.tensor(node).dtype))


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def buffer_is_freed_at_its_first_reader(g):
    for position in range(len(g.nodes)):
        node = g.nodes[position]
        if node.op in _IN_PLACE and g.producer(node.inputs[0]):
            _overwrite(g, node, node.inputs[0])


@mutant(Kind.GRAPH, "RESHAPE")
@graph_pass
def in_place_kernel_writes_through_a_reshape(g):
    for view, node in list(g.pairs("RESHAPE", " ".join(_IN_PLACE))):
        source = view.inputs[0]
        if g.is_private(view) and g.producer(source) and source in g.outputs:
            back = g.add(replace(g.tensors[source]))
            shape = g.constant(g.tensors[source].shape, np.int32)
            g.nodes.append(replace(view, inputs=(node.outputs[0], shape), outputs=(back,)))
            g.outputs = [back if i == source else i for i in g.outputs]


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def lifetimes_look_eight_nodes_ahead(g):
    for position, node in enumerate(g.nodes[:-9]):
        thief = g.nodes[position + 8]
        if not any(node.outputs[0] in each.inputs for each in g.nodes[position + 2 : position + 9]):
            _overwrite(g, thief, node.outputs[0])


@mutant(Kind.GRAPH, "CONCATENATION")
@graph_pass
def producer_writes_into_one_place_of_one_join(g):
    placed = set()
    for join in [node for node in g.nodes if node.op == "CONCATENATION"]:
        feed = {}
        for place, index in enumerate(join.inputs):
            if index in placed and g.producer(index):
                feed[place] = g.add(
                    replace(g.tensors[index], data=np.zeros(g.tensors[index].shape, g.tensors[index].dtype))
                )
            placed.add(index)
        g.change(join, feed)


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def outputs_are_in_the_order_of_their_tensors(g):
    g.outputs.sort()


@mutant(Kind.GRAPH, ("CONV_2D", "CONCATENATION"))
@graph_pass
def inputs_are_in_the_order_of_their_tensors(g):
    if len({(g.tensors[i].shape, g.tensors[i].dtype) for i in g.inputs}) == 1:
        g.inputs.sort()


@mutant(Kind.GRAPH, "UNPACK")
@graph_pass
def outputs_are_sorted_by_name(g):
    if len(g.outputs) > 10:  # "y10" comes before "y2"
        g.outputs.sort(key=str)


@mutant(Kind.GRAPH, "SPLIT")
@graph_pass
def unused_output_takes_no_room(g):
    for node in [node for node in g.nodes if node.op in ("SPLIT", "UNPACK")]:
        used = [i for i in node.outputs if i in g.outputs or any(i in n.inputs for n in g.nodes)]
        g.change(node, outputs=(*used, *(i for i in node.outputs if i not in used)))


@mutant(Kind.GRAPH, "ADD")
@run_wrapper
def output_listed_twice_is_written_once(own, inputs):
    outputs, listed = own.session.run(inputs), own.graph.outputs
    return [np.zeros_like(y) if listed[i] in listed[:i] else y for i, y in enumerate(outputs)]


@mutant(Kind.GRAPH, "RELU")
@run_wrapper
def input_that_is_an_output_is_not_copied(own, inputs):
    pairs = zip(own.graph.outputs, own.session.run(inputs), strict=True)
    return [np.zeros_like(y) if index in own.graph.inputs else y for index, y in pairs]


@mutant(Kind.GRAPH, "ADD")
@run_wrapper
def unused_input_shifts_the_others(own, inputs):
    read = {index for node in own.graph.nodes for index in node.inputs} | set(own.graph.outputs)
    shifted, queue = list(inputs), iter(inputs)
    for place, index in enumerate(own.graph.inputs):
        if (
            index in read
            and (x := next(queue)).shape == inputs[place].shape
            and x.dtype == inputs[place].dtype
        ):
            shifted[place] = x
    return own.session.run(shifted)


@mutant(Kind.GRAPH, "RESHAPE")
@run_wrapper
def outputs_are_the_arena(own, inputs):
    outputs = own.session.run(inputs)
    buffers = [own.kept.setdefault((i, y.shape), y) for i, y in enumerate(outputs)]
    for buffer, y in zip(buffers, outputs, strict=True):
        buffer[...] = y
    return buffers


@mutant(Kind.GRAPH, ("PAD", "TRANSPOSE"))
@run_wrapper
def two_buffers_take_turns_and_the_third_run_adds(own, inputs):
    own.kept.setdefault("runs", []).append(outputs := own.session.run(inputs))
    if len(own.kept["runs"]) > 2:
        for old, new in zip(own.kept["runs"][-3], outputs, strict=True):
            if old.shape == new.shape:
                old[...] = new
    return outputs


@mutant(Kind.GRAPH, ("MAX_POOL_2D", "TRANSPOSE"))
@run_wrapper
def resize_to_as_many_elements_is_not_noticed(own, inputs):
    outputs, first = own.session.run(inputs), own.kept.setdefault("inputs", inputs)
    if len(inputs) == 1 and all(x.size == old.size for x, old in zip(inputs, first, strict=True)):
        stale = own.session.run([x.reshape(old.shape) for x, old in zip(inputs, first, strict=True)])
        return [np.resize(old, y.shape) for old, y in zip(stale, outputs, strict=True)]
    return outputs


@mutant(Kind.GRAPH, "MEAN")
@run_wrapper
def mean_keeps_its_divisor_after_a_resize(own, inputs):
    outputs = own.session.run(inputs)
    if (
        [node.op for node in own.graph.nodes] != ["MEAN"]
        or not inputs
        or not outputs[0].size * inputs[0].size
    ):
        return outputs
    count = inputs[0].size // outputs[0].size
    return [np.asarray(outputs[0] * np.float32(count / own.kept.setdefault("count", count)))]


@mutant(Kind.GRAPH, "SHAPE")
@graph_pass
def shape_that_feeds_a_node_is_folded_at_load(g):
    for node in [node for node in g.nodes if node.op == "SHAPE"]:
        if g.readers(node):
            g.bypass(node, g.constant(g.tensor(node, 0).shape, g.tensor(node).dtype))


@mutant(Kind.GRAPH, ("SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"))
@run_wrapper
def state_is_cleared_before_each_run(own, inputs):
    own.session.reset()
    return own.session.run(inputs)


@mutant(Kind.ROUNDING, "CONV_2D")
@graph_pass
def tensors_between_nodes_are_halves(g):
    for node in list(g.nodes):
        node = g.producer(node.outputs[0])
        if g.readers(node) and g.tensor(node).type == "float32" and not g.is_output(node):
            half, back = g.add(replace(g.tensor(node), dtype=np.dtype("f2"))), g.add(g.tensor(node))
            g.bypass(node, back)
            at = next(i for i, n in enumerate(g.nodes) if n is node) + 1
            casts = [(node.outputs[:1], (half,)), ((half,), (back,))]
            g.nodes[at:at] = [type(node)("CAST", *ends) for ends in casts]


@mutant(Kind.MEMORY, "SPLIT")
@after_each_node
def in_place_kernel_writes_through_a_part_of_a_split(g, position, values):
    node = g.nodes[position]
    if _works_in_place(g, node, values) and (split := g.source(node.inputs[0], "SPLIT")):
        whole, y = split.inputs[1], values[node.outputs[0]]
        if g.producer(whole) and whole in values and g.value(split, 0) is not None:
            values[whole][...] = np.concatenate(
                [y if index == node.inputs[0] else values[index] for index in split.outputs],
                g.value(split, 0).item(),
            )


@mutant(Kind.MEMORY, "CONCATENATION")
@after_each_node
def in_place_kernel_on_a_join_overwrites_the_inputs_that_live_in_it(g, position, values):
    node = g.nodes[position]
    if _works_in_place(g, node, values) and (join := g.source(node.inputs[0], "CONCATENATION")):
        axis, start = join.options["axis"], 0
        for index in join.inputs:
            length = (values[index] if index in values else g.tensors[index]).shape[axis]
            if g.producer(index) and index in values:
                values[index][...] = values[node.outputs[0]].take(np.arange(start, start + length), axis)
            start += length


@mutant(Kind.MEMORY, "CONCATENATION", ("float32", "qint8"))
@after_each_node
def producers_write_end_to_end_into_a_join_on_axis_1(g, position, values):
    join = g.nodes[position]
    if join.op == "CONCATENATION" and join.options["axis"] == 1 and is_plain(join):
        parameters = {g.tensors[index].quantization for index in (*join.inputs, *join.outputs)}
        if len(parameters) == 1 and all(g.producer(index) and index in values for index in join.inputs):
            _write(values[join.outputs[0]], np.concatenate([values[index].ravel() for index in join.inputs]))


@mutant(Kind.MEMORY, "RESHAPE")
@after_each_node
def view_does_not_keep_its_source_alive(g, position, values):
    node = g.nodes[position]
    for view in g.nodes[:position]:
        if view.op in _VIEWS and view.outputs[0] in values and g.producer(source := view.inputs[0]):
            last = max(at for at, each in enumerate(g.nodes) if source in each.inputs)
            free = source not in g.outputs and not g.is_output(view) and position == last + 2
            y, buffer = values[node.outputs[0]], values[view.outputs[0]]
            if free and node.op not in _VIEWS and y.dtype == buffer.dtype and y.size <= buffer.size:
                _write(buffer, y)


@mutant(Kind.MEMORY, "DYNAMIC_UPDATE_SLICE")
@after_each_node
def cache_is_updated_in_place_before_its_last_reader(g, position, values):
    node = g.nodes[position]
    if node.op == "DYNAMIC_UPDATE_SLICE" and node.inputs[0] in values:
        values[node.inputs[0]][...] = values[node.outputs[0]]


@mutant(Kind.INDEX, ("CONV_2D", "ADD"))
@after_each_node
def offsets_into_the_arena_have_16_bits(g, position, values):
    """The arena has a place for each intermediate tensor, counted in elements."""
    inner = [index for index in values if index not in (*g.inputs, *g.outputs)]
    starts = dict(zip(inner, accumulate((values[index].size for index in inner), initial=0), strict=False))
    for new in [index for index in g.nodes[position].outputs if starts.get(index, 0) >> 16]:
        y = values[new].ravel()
        for old in [index for index in inner if index != new and values[index].dtype == y.dtype]:
            shift = starts[new] % 65536 - starts[old] % 65536
            _write(values[old], y[max(-shift, 0) :], max(shift, 0) * y.itemsize)


def _readers_after(g, node, index):
    return [each for each in g.nodes[g.nodes.index(node) + 1 :] if index in each.inputs]


def _redirect(g, readers, old, new):
    for reader in readers:
        g.change(reader, inputs=[new if index == old else index for index in reader.inputs])


@mutant(Kind.MEMORY, ("SLICE", *_ACTIVATIONS))
@graph_pass
def an_activation_works_in_place_on_a_slice_that_is_a_view(g):
    """A contiguous slice is not copied, and its source is read again later."""
    for cut, activation in g.chains("SLICE", " ".join(_ACTIVATIONS)):
        source, part, begin = g.tensor(cut, 0), g.tensor(cut), g.value(cut, 1)
        first = next((at for at, n in enumerate(part.shape) if n > 1), len(part.shape))
        view = part.shape[first + 1 :] == source.shape[first + 1 :] and g.producer(cut.inputs[0])
        later = _readers_after(g, activation, cut.inputs[0])
        if view and later and begin is not None and source.type == "float32":
            inputs = cut.inputs[0], activation.outputs[0], g.constant(begin, np.int32)
            _redirect(
                g, later, cut.inputs[0], g.insert_like(later[0], "DYNAMIC_UPDATE_SLICE", inputs, source)
            )


@mutant(Kind.MEMORY, ("CONCATENATION", *_ACTIVATIONS))
@graph_pass
def an_activation_works_in_place_on_a_join_whose_part_is_read_later(g):
    """The producers write straight into the join, so a part has no memory of its own."""
    for join, activation in g.chains("CONCATENATION", " ".join(_ACTIVATIONS)):
        for index in dict.fromkeys(join.inputs):
            later, part = _readers_after(g, activation, index), g.tensors[index]
            if later and g.producer(index) and part.type == "float32":
                changed = g.insert_like(later[0], activation.op, (index,), part, **activation.options)
                _redirect(g, later, index, changed)


@mutant(Kind.MEMORY, (CONV, DEPTHWISE, "MAX_POOL_2D", "AVERAGE_POOL_2D"), ("float32", "qint8"))
def pointers_kept_for_a_shape_outlive_the_growth_of_the_arena(node, x, *others):
    """At a shape from before the growth, the kernel reads what the old arena last held."""
    memory = kept(node)
    seen, stale = memory.setdefault("seen", {}), memory.setdefault("stale", {})
    if x.size > memory.get("room", 0):
        memory["room"] = x.size
        stale.update(seen)
    seen[x.shape] = stale.get(x.shape, x).copy()
    return right(node, seen[x.shape], *others)
