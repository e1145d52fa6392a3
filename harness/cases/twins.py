"""Near twins: two nodes or two models that differ in one thing, which a cache or a merge may overlook.

A delegate that caches compiled models or packed weights, or merges equal nodes, goes wrong when its key
leaves something out. Twins differ in exactly one thing, and by so much that no output is right for both.
`twin_nodes` has both in one model, where they share every other input and constant. `twin_models` loads, runs
and closes one, and then the other, with the same inputs and tensor names. The last word, as in
`CONV_2D-qint8-twin_models-scale_of_x`, says what differs:

- An option's name, such as `stride_w`: that option.
- `scale_of_x`, `zero_point_of_y`: that parameter of an input, a weight or the output, and of scales by
  channel only the last. A bias's scale follows, and so does a tensor that must have the same parameters.
- `values_of_weights`: two elements of a constant change places, so their sum stays. An axis, a size or a
  scalar may get another value.
- `last_element_of_weights`, `inner_element_of_weights`: only the last element of a constant of at least
  9,000, or one past its middle.
- `last_digits_of_beta`: a float option grows by 2^-12, 2^-8, 2^-5 or 2^-3 of itself, the least of these that
  shows.
- `near_scale_of_x`: the scale grows by 1/32.
- `folded_zero_point_of_x`: the zero point, in a layer with a bias into which kernels fold it.
- `size_of_x`: the input is shorter by 1 on one axis.
- `shape_of_weights`: the same bytes have the lengths of two axes swapped.

Twins are in float32 and qint8, or else in the operator's first type. Every option has twins, unless it cannot
change the answer alone. In half precision, twins that the bounds cannot tell apart are still both checked.
The models of twins and session protocols are drawn when they are built, so the profile can change which model
a name gets.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise, product, starmap
from typing import Any

import numpy as np

from harness.accuracy.profiles import BF16
from harness.cases.built import BuiltCase, Run
from harness.cases.extras import with_node
from harness.cases.graphs.scales import fixed_output
from harness.cases.ops import CASES
from harness.cases.pinned import (
    Attempt,
    Unsuitable,
    apart,
    data_name,
    fed_inputs,
    is_common,
    shape_near,
    with_values,
)
from harness.cases.registry import CONVERTER_WRITES
from harness.cases.sample import Sample, TensorSpec
from harness.errors import InvalidModel
from harness.model import Array, Operation, Options, Quantization
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.record import FUSED, OPERATORS
from harness.ops.shared.product_operands import TRANSPOSED

LARGE_CONSTANT = 9000  # elements: more than a key that covers only its first 8 KiB would see
_MOST_CHANNELS = 4096  # of a filter; real models have no more
_SMALL = 500  # elements in an input of twins that are built several times
_BIASES = ("qint32", "qint64")
Twins = tuple[Sample, Sample]


def as_nodes(attempt: Attempt, difference: str) -> BuiltCase:
    """Puts the twins into one model. They share every input and constant in which they do not differ."""
    first, second = twins(attempt, difference)
    shared = {
        name for name, spec in first.inputs.items() if second.tensors[name] is spec and _can_be_shared(spec)
    }
    own = {name: f"twin_{name}" for name in second.tensors if name not in shared}
    node = replace(
        second.node,
        inputs=tuple(name and own.get(name, name) for name in second.node.inputs),
        outputs=tuple(map(own.__getitem__, second.node.outputs)),
        intermediates=tuple(map(own.__getitem__, second.node.intermediates)),
    )
    if OPERATORS[attempt.op].has_body:  # the converter gives each node a copy of its own
        (index, body), *_ = first.subgraphs.items()
        option = next(name for name in node.options if name.endswith("subgraph_index"))
        first = replace(first, subgraphs={index: body, index + 1: body})
        node = replace(node, options={**node.options, option: index + 1})
    both = with_node(first, node, **{new: second.tensors[old] for old, new in own.items()})
    built, count = attempt.build(replace(both, note=_note("nodes", difference))), len(first.outputs)
    halves = ((Run((), run.expected[:count]), Run((), run.expected[count:])) for run in built.runs)
    if not attempt.twins_may_agree and not any(starmap(apart, halves)):
        raise Unsuitable
    return built


def _can_be_shared(spec: TensorSpec) -> bool:
    """TFLite's verifier can refuse a quantized scalar constant that two nodes read."""
    return not spec.variable and not (spec.constant and is_quantized(spec.type) and spec.shape == ())


def as_models(attempt: Attempt, difference: str) -> BuiltCase:
    """Loads the second twin after the first is closed. Their tensors have the same names and inputs."""
    first, second = twins(attempt, difference)
    built = attempt.build(replace(first, others=(second,), note=_note("models", difference)))
    if not attempt.twins_may_agree and not any(map(apart, built.runs, built.others[0].runs)):
        raise Unsuitable
    return built


def _note(things: str, difference: str) -> str:
    kind, _, name = difference.partition("_of_")
    kind = {
        "near_scale": "scale",
        "folded_zero_point": "zero_point",
        "inner_element": "value of one element",
    }.get(kind, kind)
    words = f"the {kind.replace('_', ' ')} of {name!r}" if name else f"the option {kind}"
    return f"the two {things} differ only in {words}; a cache or a merge may take one for the other"


def twins(attempt: Attempt, difference: str, runs: int = 2) -> Twins:
    """`difference` is an option's name, or a kind and a tensor's name, as in `scale_of_x`."""
    kind, _, name = difference.partition("_of_")
    pair = _KINDS[kind](attempt, name, runs) if name else _option(attempt, difference, runs)
    attempt.node_of(pair[1])
    return pair if attempt.rng.rand() < 0.5 else (pair[1], pair[0])


def differences(attempt: Attempt, draws: int = 24) -> list[str]:
    """Lists the ways in which twins of the operator might differ. Not all of them can change the answer."""
    operator = OPERATORS[attempt.op]
    is_fixed = fixed_output(attempt.op, attempt.type) is not None
    found = list(operator.complete_options({}))
    for sample in attempt.draws(draws):
        if sample.has_resource_variables:
            return []  # a node means nothing without the others, so these have cases with two variables
        constants = [name for name, spec in sample.inputs.items() if spec.constant]
        weights = sorted(constants, key=lambda name: -math.prod(sample.tensors[name].shape))[:1]
        if len(constants) > 4:  # as in a recurrent layer, where many play the same part
            constants = weights = constants[:1]
        scaled = [*fed_inputs(sample)[:2], *constants, *(() if is_fixed else sample.outputs[:1])]
        for name in () if operator.calls_subgraphs else scaled:  # a subgraph has parameters of its own
            type_name = sample.tensors[name].type or sample.type
            if is_quantized(type_name) and type_name not in _BIASES:
                found += [f"scale_of_{name}", f"zero_point_of_{name}"]
        found += [f"values_of_{name}" for name in constants]
        drawn = (name for name in weights if not sample.tensors[name].values)
        found += [f"{kind}_of_{name}" for name in drawn for kind in ("last_element", "shape")]
    return list(dict.fromkeys(found))


def finer_differences(attempt: Attempt, known: Sequence[str]) -> list[str]:
    """Lists smaller steps in the `known` differences, which a coarse key overlooks, and the input's size."""
    options = OPERATORS[attempt.op].complete_options({})
    floats = [name for name, value in options.items() if isinstance(value, float)]
    found = [f"near_{each}" for each in known if each.startswith("scale_of_")][:1]
    if is_quantized(attempt.type):  # a key treats the others alike in every type
        has_a_bias = {"zero_point_of_x", "values_of_bias"} <= set(known)
        return [*found, "folded_zero_point_of_x"] if has_a_bias else found
    found += [f"last_digits_of_{name}" for name in floats]
    found += [each.replace("last", "inner", 1) for each in known if each.startswith("last_element_of_")]
    if options.keys() & known:  # such operators work something out from the size
        found += [f"size_of_{data_name(sample)}" for sample in attempt.draws(4)][:1]
    return found


def _last_digits(attempt: Attempt, option: str, runs: int) -> Twins:
    """The option moves by the smallest of these steps at which no output is right for both twins."""
    # bfloat16 needs steps so large that they must go down, or a momentum would pass 1.
    steps = (-(2**-5), -(2**-3), -(2**-1)) if attempt.profile == BF16 else (2**-12, 2**-8, 2**-5, 2**-3)
    first = attempt.pin(attempt.draw(lambda sample: _option_of(sample, option), _SMALL), runs)
    before = attempt.build(first).runs
    for step in steps:
        second = first.with_options(**{option: float(np.float32(_option_of(first, option) * (1 + step)))})
        if any(map(apart, before, attempt.build(second).runs)):
            break
    return first, second


def _near_scale(attempt: Attempt, name: str, runs: int) -> Twins:
    """The scales grow by 1/32, which moves an 8-bit result only just beyond its bound."""
    first, old = _with_parameters(attempt, name, runs)
    scales = np.multiply(old.scales, 1 + 2**-5).astype(np.float32)
    return first, _requantized(first, name, replace(old, scales=tuple(scales.tolist())))


def _size(attempt: Attempt, name: str, runs: int) -> Twins:
    """An input is shorter by 1 on one axis."""
    first = attempt.pin(attempt.draw(lambda sample: name in fed_inputs(sample)), runs)
    spec = first.tensors[name]
    axis = attempt.any([axis for axis, length in enumerate(spec.shape) if length > 2])
    shorter = [np.delete(each, -1, axis) for each in spec.values]
    if any(starmap(np.array_equal, pairwise(shorter))):
        raise Unsuitable  # each run must have new values
    return first, with_values(first, name, *shorter)


def _option(attempt: Attempt, option: str, runs: int) -> Twins:
    """The other value is one that the sampler draws, or else one that the operator's cases have."""
    first = attempt.pin(attempt.draw(**attempt.maybe_even()), runs)
    own = _option_of(first, option)
    values = [
        value
        for each in attempt.draws(6, **attempt.shaped_like(first))
        if (value := _option_of(each, option)) != own
    ]
    values = values or [value for value in _listed_values(attempt.op, attempt.type, option) if value != own]
    value = attempt.any([value for value in values if option != FUSED or is_common(attempt.op, value)])
    value = value(attempt.profile.precision(dtype_of(attempt.type))) if callable(value) else value
    second = _with_its_outputs(attempt, first, first.with_options(**{option: value}))
    return first, _with_a_shape_that_fits(attempt, second, attempt.node_of(first))


def _option_of(sample: Sample, option: str) -> Any:
    given = sample.node.options
    return (given if option in given else OPERATORS[sample.op].complete_options({}))[option]


@cache
def _listed_values(op: str, type_name: str, option: str) -> list[Any]:
    default = OPERATORS[op].complete_options({})[option]
    values = {given.get(option, default) for own, given in _listed_options(op) if own == type_name}
    return sorted((value for value in values if not callable(value)), key=repr)


@cache
def _listed_options(op: str) -> list[tuple[str, Options]]:
    """Gives the type and the options of each of the operator's ordinary cases."""
    samples = (case.sample for case in CASES[op]())
    return [(each.type, each.node.options) for each in samples if not each.tags and not each.model]


def _with_its_outputs(attempt: Attempt, first: Sample, second: Sample) -> Sample:
    """An option may set how many outputs there are, and their shapes."""
    operator, node = OPERATORS[attempt.op], attempt.node_of(first)
    if operator.calls_subgraphs or operator.awaited(node) or attempt.op in TRANSPOSED:
        return second
    node = replace(node, options=operator.complete_options(second.node.options), outputs=())
    shapes = operator.output_shapes(node, [x.shape for x in node.inputs])
    old = {name: first.tensors[name] for name in first.outputs}
    if len(shapes) != len(old):
        old = {f"y{place}": first.tensors[first.outputs[0]] for place in range(len(shapes))}
    outputs = {
        name: replace(spec, shapes=(shape,)) if spec.shapes else spec
        for (name, spec), shape in zip(old.items(), shapes, strict=True)
    }
    kept = {name: spec for name, spec in first.tensors.items() if name not in first.outputs}
    second = replace(second, tensors=kept | outputs, outputs=tuple(outputs))
    return second.change_node(outputs=tuple(outputs))


def _with_a_shape_that_fits(attempt: Attempt, second: Sample, first: Operation) -> Sample:
    """Where a constant spells out the output's shape, one length in it follows the option if it must."""
    shape = list(first.outputs[0].shape)
    names = [
        x.name for x in first.inputs if x.data is not None and x.data.ndim == 1 and list(x.data) == shape
    ]
    if not names or attempt.op not in CONVERTER_WRITES:
        return second
    (old,) = second.tensors[names[0]].values
    for length, axis in [(shape[0], 0), *product(range(1, 4 * max(shape)), range(len(shape)))]:
        new = old.copy()
        new[axis] = length
        with suppress(InvalidModel, Unsuitable):
            attempt.node_of(fitting := with_values(second, names[0], new))
            return fitting
    raise Unsuitable


def _scale(attempt: Attempt, name: str, runs: int) -> Twins:
    """Of scales by channel, only the last differs."""
    first, old = _with_parameters(attempt, name, runs)
    scale = float(np.float32(old.scales[-1] * attempt.any((0.8, 1.125, 1.5))))
    return first, _requantized(first, name, replace(old, scales=(*old.scales[:-1], scale)))


def _zero_point(attempt: Attempt, name: str, runs: int, needed: str = "") -> Twins:
    """A zero point of 0 stays, since the specification may demand it."""
    first, old = _with_parameters(attempt, name, runs)
    if needed and needed not in first.tensors:
        raise Unsuitable
    if not any(old.zero_points) or len(old.zero_points) > 1:
        raise Unsuitable
    limits, step = limits_of(dtype_of(first.tensors[name].type or first.type)), attempt.any((5, 11, 23))
    moved = old.zero_point + (step if old.zero_point + step <= limits.max else -step)
    return first, _requantized(first, name, replace(old, zero_points=(moved,)))


def _with_parameters(attempt: Attempt, name: str, runs: int) -> tuple[Sample, Quantization]:
    def suits(sample: Sample) -> bool:
        return name in sample.tensors and is_quantized(sample.tensors[name].type or sample.type)

    first = attempt.pin(attempt.draw(suits), runs)
    if not isinstance(parameters := first.tensors[name].quantization, Quantization):
        raise Unsuitable
    return first, parameters


def _requantized(sample: Sample, name: str, new: Quantization) -> Sample:
    """What the specification ties to the tensor follows it: a result with the same parameters, and a bias."""
    old = {n: s.quantization for n, s in sample.tensors.items() if isinstance(s.quantization, Quantization)}
    same = [each for each in old if old[each] == old[name]]
    tied = any(each in sample.outputs or sample.tensors[each].variable for each in same)
    changed = same if tied else [name]
    sample = sample.change(*changed, quantization=new)
    for bias in (each for each in old if sample.tensors[each].type in _BIASES and each not in changed):
        for factor in old.values():
            if {len(factor.scales), len(old[name].scales)} <= {1, len(old[bias].scales)}:
                before, after = (np.multiply(factor.scales, each.scales) for each in (old[name], new))
                if np.allclose(before, old[bias].scales, 1e-6, 0) and not np.array_equal(before, after):
                    scales = np.broadcast_to(after.astype(np.float32), len(old[bias].scales))
                    sample = sample.change(
                        bias, quantization=replace(old[bias], scales=tuple(scales.tolist()))
                    )
    return sample


def _constant(sample: Sample, name: str) -> TensorSpec | None:
    return spec if (spec := sample.tensors.get(name)) and spec.constant else None


def _values(attempt: Attempt, name: str, runs: int) -> Twins:
    """Two elements change places, which keeps any checksum that adds them up. A lone one is replaced."""
    drawn = attempt.draw(lambda sample: _constant(sample, name))
    first = attempt.pin(drawn, runs)
    (old,) = first.tensors[name].values
    choices = list(_from_other_draws(attempt, drawn, name))
    if old.min() != old.max():
        swapped, ends = old.copy(), [old.argmin(), old.argmax()]
        swapped.flat[ends] = old.flat[ends[::-1]]
        choices = [*choices, swapped] if drawn.tensors[name].values else [swapped]
    new = attempt.any([each for each in choices if not np.array_equal(each, old)])
    return first, with_values(first, name, new)


def _from_other_draws(attempt: Attempt, drawn: Sample, name: str) -> Iterator[Array]:
    spec = drawn.tensors[name]
    if not spec.values and math.prod(spec.shape) > 1:
        return
    for other in attempt.draws(6, **attempt.shaped_like(drawn)):
        if (theirs := _constant(other, name)) and (theirs.type, theirs.shape) == (spec.type, spec.shape):
            (values,) = theirs.values or attempt.pin(other).tensors[name].values
            yield np.asarray(values, dtype_of(spec.type))
            if not theirs.values:
                return


def _one_element(attempt: Attempt, name: str, runs: int, last: bool = True) -> Twins:
    """One element of a large constant becomes its smallest or its largest, whichever is further."""

    def suits(sample: Sample) -> bool:
        spec = _constant(sample, name)
        if spec is None or math.prod(spec.shape) < LARGE_CONSTANT:
            return False
        return len(spec.shape) < 3 or max(spec.shape) <= _MOST_CHANNELS

    size = attempt.any((LARGE_CONSTANT // 16, LARGE_CONSTANT // 4, LARGE_CONSTANT))
    shape = shape_near(size, attempt.rank(), (1, 1, 2, 3), attempt)
    first = attempt.pin(attempt.draw(suits, 8 * LARGE_CONSTANT, shape=shape), runs, 4 * LARGE_CONSTANT)
    new = first.tensors[name].values[0].copy()
    at = -1 if last else attempt.rng.randint(new.size // 2, 3 * new.size // 4) | 1
    new.flat[at] = max(new.min(), new.max(), key=lambda end: abs(float(end) - float(new.flat[at])))
    return first, with_values(first, name, new)


def _shape(attempt: Attempt, name: str, runs: int) -> Twins:
    """The constant keeps its bytes, and two of its axes swap their lengths."""
    first = attempt.pin(attempt.draw(lambda sample: _constant(sample, name), **attempt.maybe_even()), runs)
    (old,) = first.tensors[name].values
    axes = [(a, b) for b in range(old.ndim) for a in range(b) if old.shape[a] != old.shape[b]]
    shape = old.swapaxes(*attempt.any(axes)).shape
    if name == data_name(first):
        raise Unsuitable  # indices and sparse layouts suit only the shape that they were drawn for
    return first, with_values(first, name, old.reshape(shape))


_KINDS: dict[str, Callable[[Attempt, str, int], Twins]] = {
    "scale": _scale,
    "zero_point": _zero_point,
    "values": _values,
    "last_element": _one_element,
    "inner_element": partial(_one_element, last=False),
    "last_digits": _last_digits,
    "near_scale": _near_scale,
    "size": _size,
    "folded_zero_point": partial(_zero_point, needed="bias"),
    "shape": _shape,
}
