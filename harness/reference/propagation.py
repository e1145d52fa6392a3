"""The expectation for a graph, from those of its nodes.

Each tensor gets the interval of values that it may honestly hold. A node's interval covers its own bound at
every corner of its inputs' intervals. That is enough for operators that are monotonic in each input between
their `extrema`, and for a divisor that keeps away from zero. Other operators need the rule `between`.

Products with weights and SOFTMAX are not monotonic, so their intervals are widened by the most that their
inputs' errors can move them. For |x| up to 6, a float ADD of x and the constant 3 may be off by 6 epsilons,
since a delegate may run a spelled-out hard-swish as HARD_SWISH.

A lowered form keeps the operator's one expectation and takes only the width of that interval, so a wrong
lowering fails. It may also use the operator's own bound, because a delegate may recognize the pattern.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from harness.accuracy.expected import Expected, FloatRules, Interval, QuantizedRules, hull
from harness.accuracy.masks import same_values, some
from harness.accuracy.profiles import Profile
from harness.errors import Unsupported
from harness.model import Array, Graph, Operation, Tensor
from harness.model.graph import OMITTED, subgraph_indices
from harness.model.limits import limits_of
from harness.model.parts import parts
from harness.ops.builder import GraphBuilder
from harness.ops.composite import COMPOSITE
from harness.ops.record import OPERATORS, operator_of
from harness.reference.registry import REFERENCES, Between, expect_node, reference_of

_SMALL = 1 << 12  # elements. Below this, the cost of an expectation is mostly that of calling numpy


def intervals_hold(graph: Graph, exact_inputs: bool = True) -> bool:
    """Whether `expect_graph` covers every honest result of a graph that nobody designed for it."""
    uncertain = {index for node in graph.nodes for index in node.outputs}.union(
        () if exact_inputs else graph.inputs
    )
    uncertain = {i for i in uncertain if graph.tensors[i].dtype.kind in "fc" or graph.tensors[i].quantization}
    for node in graph.nodes:
        if (operator := operator_of(node)) is None:
            return False
        known = REFERENCES[operator.name]
        if not (known.monotonic or known.between) and uncertain.intersection(node.inputs):
            return False
        if known.follow and any(set(node.outputs).intersection(other.inputs) for other in graph.nodes):
            return False  # it may select otherwise, and an interval of indices says nothing
        exact = operator is COMPOSITE and uncertain.isdisjoint(node.inputs)
        if not all(intervals_hold(graph.called[index], exact) for index in subgraph_indices(node.options)):
            return False
    return True


def accepts_intervals(node: Operation, operands: Sequence[Interval]) -> bool:
    """Whether `expect_between` covers every honest result for inputs anywhere in these intervals."""
    own = reference_of(node)
    if own.monotonic_on is None:
        return bool(own.monotonic or own.between)
    reals = (x.through(partial(_real, tensor)) for x, tensor in zip(operands, node.inputs, strict=True))
    return bool(np.all(own.monotonic_on(*reals)))


def _real(tensor: Tensor, values: Array) -> Array:
    return (np.asarray(values, np.float64) - tensor.zero_point) * tensor.scale


def expect_graph(
    graph: Graph, inputs: Sequence[Array], profile: Profile, unrounded: Mapping[Tensor, Array] | None = None
) -> tuple[Expected, ...]:
    """`unrounded` has the real values that some constants stand for."""
    return expect_graph_between(graph, list(map(Interval.exactly, inputs)), profile, unrounded)


def expect_graph_between(
    graph: Graph,
    inputs: Sequence[Interval],
    profile: Profile,
    unrounded: Mapping[Tensor, Array] | None = None,
    expect_step: Between | None = None,
) -> tuple[Expected, ...]:
    """`expect_step` takes the place of `expect_between` for each node."""
    held = dict(zip(graph.inputs, inputs, strict=True))
    for index, tensor in enumerate(graph.tensors):
        if tensor.data is not None:
            held[index] = constant_interval(tensor.data, (unrounded or {}).get(tensor, tensor.data), profile)
    results: dict[int, Expected] = {}
    read = {index for node in graph.nodes for index in node.inputs}
    for node in graph.nodes:
        if (operator := operator_of(node)) is None:
            raise Unsupported(f"there is no expectation for {node.op}")
        operands = [held[index] for index in node.inputs if index != OMITTED]
        outputs = (expect_step or expect_between)(operator.read(graph, node), operands, profile)
        outputs = after(outputs, [results[index] for index in node.inputs if index in results])
        results.update(zip(node.outputs, outputs, strict=True))
        held.update((index, stored(results[index])) for index in node.outputs if index in read)
    return tuple(
        results.get(index) or handed_on(held[index], graph.tensors[index], profile) for index in graph.outputs
    )


def after(outputs: Sequence[Expected], earlier: Sequence[Expected]) -> tuple[Expected, ...]:
    """Leaves the sign of a zero open if it is open in the earlier results that the node reads."""
    if not any(isinstance(x.rules, FloatRules) and not x.rules.signed_zero for x in earlier):
        return tuple(outputs)
    return tuple(
        replace(y, rules=replace(y.rules, signed_zero=False))
        if isinstance(y.rules, FloatRules) and y.rules.signed_zero
        else y
        for y in outputs
    )


def handed_on(interval: Interval, tensor: Tensor, profile: Profile) -> Expected:
    """For stored values that reach an output as they are."""
    if tensor.dtype.kind == "c":
        return handed_on(interval.parts(), replace(tensor, dtype=np.dtype(np.float32)), profile).joined()
    if tensor.dtype.kind != "f":
        wide = np.uint64 if tensor.dtype == np.uint64 else np.int64
        return Expected(tensor.dtype, interval.through(lambda values: np.asarray(values, wide)))
    rules = FloatRules(profile.precision(tensor.dtype), not profile.strict, False)
    return Expected(tensor.dtype, interval.through(lambda values: np.asarray(values, np.float64)), rules)


def expect_lowered(node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
    """The operator's one expectation, with the error that its builtin nodes may add up to.

    The operator's own bound counts too, because a delegate may recognize the pattern and run one kernel.
    """
    own = expect_node(node, inputs, profile)
    operands = [replace(tensor, shape=x.shape) for tensor, x in zip(node.inputs, inputs, strict=True)]
    outputs = [replace(tensor, shape=y.shape) for tensor, y in zip(node.outputs, own, strict=True)]
    builder = GraphBuilder()
    builder.add(node.op, node.spread(operands), outputs, node.options, lowered=True)
    fed = [x for tensor, x in zip(operands, inputs, strict=True) if tensor.data is None]
    summed = expect_graph(builder.graph(*outputs), fed, profile, builder.unrounded)
    return tuple(map(_with_error_of, own, summed))


def _with_error_of(own: Expected, summed: Expected) -> Expected:
    """It takes only a width, so that a wrong lowering fails rather than moves the expectation."""
    value, reach = own.interval.value, stored(summed)
    with np.errstate(invalid="ignore"):
        below, above = (
            np.fmax(np.fmin(side, reach.high - reach.low), 0)
            for side in (value - reach.low, reach.high - value)
        )
    return _of_several_steps(own, hull(own.interval, Interval.around(value, (below, above))))


def expect_between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    """For inputs that may be anywhere in these intervals."""
    operator, own = OPERATORS[node.op], reference_of(node)
    known = all(operand.low is operand.high for operand in operands)
    if (rule := own.between) and (operator.calls_subgraphs or operator.uses_variables or not known):
        return tuple(_of_several_steps(each, each.interval) for each in rule(node, operands, profile))
    values = [operand.value for operand in operands]
    outputs = expect_node(node, values, profile) if known else at_corners(node, operands, profile)
    return (_in_a_fused_gate(outputs[0], node, values, profile),) if node.op == "ADD" else outputs


def _in_a_fused_gate(total: Expected, add: Operation, values: Sequence[Array], profile: Profile) -> Expected:
    """Widens a float x + 3, with which converters spell hard-swish and hard-sigmoid.

    A delegate may run its own kernel for those, whose gate x/6 + 1/2 may be off by e, as HARD_SWISH's may.
    Near -3 that is far more than the error of the sum, which is exact there.
    """
    for x, other in zip(values, add.inputs[::-1], strict=True):
        if other.dtype.kind == "f" and other.data is not None and other.data.ravel()[:2].tolist() == [3]:
            width = np.where(abs(x) <= 6, 6 * profile.precision(other.dtype).eps, 0)
            return _of_several_steps(total, total.interval.widened(width.reshape(total.interval.value.shape)))
    return total


def at_corners(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    """Covers the node's bound at the ends of these intervals, and at the extrema within them."""
    operator, own, values = OPERATORS[node.op], reference_of(node), [operand.value for operand in operands]
    probes = [_probes(*pair, own.extrema) for pair in zip(operands, node.inputs, strict=True)]
    if operator.elementwise and max(x.size for x in values) <= _SMALL:
        return (_at_all_corners(node, [values, *product(*probes)], profile),)
    centre = expect_node(node, values, profile)
    # Any other monotonic operator rises with every input, so two corners suffice however many it has.
    ends = [[x.low for x in operands], [x.high for x in operands]]
    chosen = product(*probes) if operator.elementwise else ends
    corners = [expect_node(node, corner, profile) for corner in chosen]
    return tuple(
        _of_several_steps(first, hull(first.interval, *(w for e in rest for w in e.intervals)))
        for first, *rest in zip(centre, *corners, strict=True)
    )


def _at_all_corners(node: Operation, corners: Sequence[Sequence[Array]], profile: Profile) -> Expected:
    """Evaluates an elementwise node once on its corners, stacked. The first of them is the centre."""
    rank = max(x.ndim for x in corners[0])
    stacked = [
        np.array(xs).reshape(len(xs), *[1] * (rank - xs[0].ndim), *xs[0].shape)
        for xs in zip(*corners, strict=True)
    ]
    (found,) = expect_node(node, stacked, profile)
    low = np.fmin.reduce(np.concatenate([found.interval.low, *(each.low[1:] for each in found.others)]))
    high = np.fmax.reduce(np.concatenate([found.interval.high, *(each.high[1:] for each in found.others)]))
    others = tuple(Interval(*(np.asarray(x[0]) for x in (w.value, w.low, w.high))) for w in found.others)
    interval = Interval(np.asarray(found.interval.value[0]), np.asarray(low), np.asarray(high))
    return _of_several_steps(Expected(found.dtype, interval, found.rules, others), interval)


def _of_several_steps(expected: Expected, interval: Interval) -> Expected:
    rules, noise = expected.rules, expected.noise
    if isinstance(rules, FloatRules):
        rules, noise = FloatRules(rules.format, rules.may_flush, signed_zero=False), None
    elif isinstance(rules, QuantizedRules):  # equal exact values may have been computed unequal
        rules = replace(rules, repeatable=False, unbiased=False)
    return Expected(expected.dtype, interval, rules, expected.others, noise)


def _probes(interval: Interval, tensor: Tensor, extrema: Sequence[float]) -> list[Array]:
    if interval.low is interval.high:
        return [interval.value]
    in_units = (extremum / tensor.scale + tensor.zero_point for extremum in extrema)
    return [
        interval.low,
        interval.high,
        *(np.clip(extremum, interval.low, interval.high) for extremum in in_units),
    ]


def constant_interval(data: Array, unrounded: Array, profile: Profile) -> Interval:
    """A backend may read a float constant as it is, in the profile's precision, or as what it stands for."""
    if data.dtype.kind == "c":
        return constant_interval(parts(data), parts(unrounded), profile).joined()
    if data.dtype.kind != "f":
        return Interval.exactly(data)
    fmt = profile.precision(data.dtype)
    if unrounded is data and fmt.eps <= np.finfo(data.dtype).eps and not np.isnan(data.min(initial=0)):
        return Interval.exactly(data)  # as below, without copying a large table
    readings = unrounded, data, fmt.round(data)
    if all(same_values(reading, data) for reading in readings):
        return Interval.exactly(data)
    return hull(*(Interval.exactly(reading.astype(np.float64)) for reading in readings))


def stored(expected: Expected) -> Interval:
    """What the tensor may hold, for the next node to read."""
    if expected.interval.is_complex:
        return stored(expected.parts()).joined()
    interval, rules = hull(*expected.intervals), expected.rules
    value, low, high = interval.value, interval.low, interval.high
    if isinstance(rules, QuantizedRules):
        limits = limits_of(expected.dtype)
        value, low, high = (
            np.asarray(codes.clip(limits.min, limits.max), np.int64)
            for codes in (np.rint(value), np.ceil(low), np.floor(high))
        )
    elif isinstance(rules, FloatRules):
        fmt = rules.format
        if some(overflows := low <= -fmt.overflow):
            low = np.where(overflows, -np.inf, low)
        if some(overflows := high >= fmt.overflow):
            high = np.where(overflows, np.inf, high)
        if rules.may_flush:
            low, high = (
                np.where(low < fmt.tiny, np.fmin(low, 0), low),
                np.where(high > -fmt.tiny, np.fmax(high, 0), high),
            )
    return Interval.exactly(value) if same_values(low, high) else Interval(value, low, high)
