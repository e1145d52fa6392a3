"""Changes one thing in a block, so that a delegate which recognizes it must not run its usual kernel.

A *near miss* is a small float32 block with one node changed, so that a delegate must not run its usual fused
kernel. Its label ends with that node's operator and its place in the block, as in
`block_rms_norm-constant_ADD_2`. The node:

- `constant`, `beta`: has a scalar that is a tenth larger, 0.1 in place of 0, or a whole exponent that is
  larger by 2;
- `vector`: has a vector in place of its scalar, of which only the first element is the usual one;
- `axis`, `adj_x`, `adj_y`: reduces or transposes another axis;
- `clamped`, `unclamped`: has a fused RELU_N1_TO_1, or lacks its activation;
- `biased`, `unbiased`: gains or loses its bias;
- `dilated`, `approximate`: has a larger dilation, or is GELU's other form;
- `fed`, `frozen`: has an input in place of a constant, or the reverse;
- `column`: has its vector along the axis before the last;
- `swapped`: has its operands in the other order. `commuted` does that to all nodes whose result stays the
  same;
- `rewired`: reads a scaled copy of a tensor that the block reads elsewhere too;
- `first_twice`, `second_twice`: has one computed operand in both roles;
- `tapped`, `branched`: has a result that is also an output, or has a second reader.
"""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.cases import Sample, TensorSpec, fixed
from harness.cases.graphs.blocks.block import bias_values
from harness.cases.graphs.scales import rescales
from harness.cases.sample import NodeSpec
from harness.model import Shape
from harness.ops.record import FUSED, OPERATORS

_COMMUTATIVE = ("ADD", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")
_ARITHMETIC = ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM")
_NEAR = 1.1  # the factor by which a constant is off
_RESULT = TensorSpec("float32")


@dataclass(frozen=True)
class _Site:
    """One node of a block."""

    sample: Sample
    shapes: Mapping[str, Shape]
    at: int
    node: NodeSpec
    inputs: tuple[str, ...]

    def changed(
        self, before: tuple[NodeSpec, ...] = (), new: Mapping[str, TensorSpec] | None = None, **fields: Any
    ) -> Sample:
        """Replaces fields of the node, puts nodes before it, and adds or replaces tensors."""
        sample = self.sample
        nodes = (
            *sample.nodes[: self.at],
            *before,
            replace(self.node, **fields),
            *sample.nodes[self.at + 1 :],
        )
        return replace(sample, nodes=nodes, tensors={**sample.tensors, **new} if new else sample.tensors)

    def with_options(self, **options: Any) -> Sample:
        return self.changed(options={**self.node.options, **options})

    def with_constant(self, name: str, value: Any) -> Sample:
        return self.sample.with_tensors(**{name: fixed(value, self.sample.tensors[name].type)})

    def is_activation(self, name: str) -> bool:
        spec = self.sample.tensors[name]
        return spec.type == "float32" and not spec.constant

    def readers(self, name: str) -> int:
        return sum(node.inputs.count(name) for node in self.sample.nodes)


_Changes: TypeAlias = Iterator[tuple[str, Sample]]


def _other_constants(site: _Site) -> _Changes:
    """A scalar is a little off. Or it becomes a vector, of which only the first element is the usual one."""
    for name in site.inputs:
        spec = site.sample.tensors[name]
        if spec.type == "float32" and spec.values:
            value, shape = spec.values[0], site.shapes[site.node.outputs[0]]
            if site.node.op == "POW" and value == round(value):  # the base may be negative
                yield "constant", site.with_constant(name, value + 2)
                continue
            yield "constant", site.with_constant(name, value * _NEAR or _NEAR - 1)
            if value and shape[-1] > 1:
                yield "vector", site.with_constant(name, [value] + [value * _NEAR] * (shape[-1] - 1))


def _other_options(site: _Site) -> _Changes:
    options, shapes = site.node.options, site.shapes
    if "beta" in options:
        yield "beta", site.with_options(beta=options["beta"] * _NEAR)
    # TFLite refuses an activation on a node that only moves values. This one also changes positive results.
    if rescales(site.node.op) and (fused := OPERATORS[site.node.op].complete_options(options).get(FUSED)):
        yield "clamped", site.with_options(**{FUSED: "RELU_N1_TO_1"})
        if fused != "NONE":
            yield "unclamped", site.with_options(**{FUSED: "NONE"})
    is_padded = site.node.op in ("CONV_2D", "DEPTHWISE_CONV_2D") and options["padding"] == "SAME"
    if is_padded and shapes[site.inputs[1]][2] > 1:
        yield "dilated", site.with_options(dilation_w_factor=options.get("dilation_w_factor", 1) + 1)
    if site.node.op == "GELU":
        yield "approximate", site.with_options(approximate=not options.get("approximate"))
    if site.node.op == "BATCH_MATMUL":
        for option, name in zip(("adj_x", "adj_y"), site.inputs, strict=True):
            if shapes[name][-1] == shapes[name][-2]:
                yield option, site.with_options(**{option: not options.get(option)})


def _other_bias(site: _Site) -> _Changes:
    """A dense layer loses its bias, or gets one."""
    if site.node.op == "FULLY_CONNECTED":
        x, weights, bias = site.node.inputs
        if bias:
            yield "unbiased", _without(site.changed(inputs=(x, weights, None)), bias)
        else:
            spec = TensorSpec(
                "float32", (site.shapes[site.node.outputs[0]][-1:],), bias_values, constant=True
            )
            yield "biased", site.changed(new={"bias": spec}, inputs=(x, weights, "bias"))


def _without(sample: Sample, name: str) -> Sample:
    return replace(sample, tensors={each: spec for each, spec in sample.tensors.items() if each != name})


def _as_half(value: float) -> float:
    """An input must be exact in every profile's precision. An epsilon is too small for that to matter."""
    return float(np.float16(value)) if abs(value) >= FLOAT16.tiny else value


def _other_operands(site: _Site) -> _Changes:
    """A constant is fed, or lies along the axis before its own. Or one of several inputs is a constant."""
    sample, shape = site.sample, site.shapes[site.node.outputs[0]]
    for name in site.inputs:
        spec = sample.tensors[name]
        if spec.constant and site.node.op in _ARITHMETIC:
            values = tuple(_as_half(each) for v in spec.values for each in (v, v * _NEAR or _NEAR - 1))
            yield "fed", sample.change(name, constant=False, values=values)
            if len(spec.shape) == 1 and shape[-2:] == spec.shape * 2:
                yield "column", sample.change(name, shapes=((*spec.shape, 1),))
    fed = [name for name in site.inputs if name in sample.inputs and not sample.tensors[name].constant]
    varying = {name for name in site.inputs if not sample.tensors[name].constant}
    if fed and len(varying) > 1 and site.readers(fed[-1]) == 1:
        yield "frozen", sample.change(fed[-1], constant=True)


def _other_axes(site: _Site) -> _Changes:
    """A reduction takes its neighbouring axis, or a transposition exchanges two axes of equal length."""
    if site.node.options.get("keep_dims"):
        shape, (axes,) = site.shapes[site.inputs[0]], site.sample.tensors[site.inputs[1]].values
        last = axes[-1] % len(shape)
        if shape[last] == shape[last - 1] and last - 1 not in axes:
            yield "axis", site.with_constant(site.inputs[1], (*axes[:-1], last - 1))
    elif site.node.op == "TRANSPOSE":
        shape, (order,) = site.shapes[site.node.outputs[0]], site.sample.tensors[site.inputs[1]].values
        for a, b in [(a, b) for a, b in combinations(range(len(shape)), 2) if shape[a] == shape[b]][-1:]:
            exchanged = list(order)
            exchanged[a], exchanged[b] = order[b], order[a]
            yield "axis", site.with_constant(site.inputs[1], exchanged)


def _swapped(site: _Site) -> _Changes:
    """The last two operands change places. DIV and POW are left out, since they would leave their domain."""
    *rest, a, b = None, *site.inputs
    if not a or a == b:
        return
    fits = site.node.op == "BATCH_MATMUL" and site.shapes[a] == site.shapes[b]
    if fits or site.node.op in ("SUB", "CONCATENATION", "SELECT_V2"):
        yield "swapped", site.changed(inputs=(*rest[1:], b, a))


def _rewired(site: _Site) -> _Changes:
    """Where the block reads one tensor in several places, this node reads a scaled copy."""
    shared = [at for at, x in enumerate(site.inputs) if site.is_activation(x) and site.readers(x) > 1]
    for at in shared[-1:]:
        copy = NodeSpec("MUL", (site.inputs[at], "factor"), ("copy",))
        inputs = (*site.node.inputs[:at], "copy", *site.node.inputs[at + 1 :])
        yield (
            "rewired",
            site.changed((copy,), {"factor": fixed(0.75, "float32"), "copy": _RESULT}, inputs=inputs),
        )


def _two_roles(site: _Site) -> _Changes:
    """A result that could be folded into this node is both of its operands. The other stays in use."""
    if site.node.op in ("ADD", "MUL", "BATCH_MATMUL", "CONCATENATION") and len(site.inputs) == 2:
        if site.shapes[site.inputs[0]] != site.shapes[site.inputs[1]] or len(set(site.inputs)) < 2:
            return
        for word, (kept, other) in {"first": site.inputs, "second": site.inputs[::-1]}.items():
            if not site.sample.tensors[kept].shapes and site.is_activation(other):
                sample = site.changed(inputs=(kept, kept))
                unread = site.readers(other) == 1 and other not in sample.outputs
                if unread and sample.tensors[other].shapes:
                    sample = _without(sample, other)
                elif unread:
                    sample = replace(sample, outputs=(*sample.outputs, other))
                yield f"{word}_twice", sample


def _needed_elsewhere(site: _Site) -> _Changes:
    """The node's result is an output too, or has a reader after the block."""
    sample, y = site.sample, site.node.outputs[0]
    if y not in sample.outputs:
        yield "tapped", replace(sample, outputs=(*sample.outputs, y))
        nodes, tensors = (
            (*sample.nodes, NodeSpec("NEG", (y,), ("branch",))),
            {**sample.tensors, "branch": _RESULT},
        )
        yield "branched", replace(sample, nodes=nodes, tensors=tensors, outputs=(*sample.outputs, "branch"))


_FORMS: tuple[Callable[[_Site], _Changes], ...] = (
    _other_constants,
    _other_options,
    _other_bias,
    _other_operands,
    _other_axes,
    _swapped,
    _rewired,
    _two_roles,
    _needed_elsewhere,
)


def _sites(sample: Sample, shapes: Mapping[str, Shape]) -> Iterator[_Site]:
    for at, node in enumerate(sample.nodes):
        yield _Site(sample, shapes, at, node, tuple(filter(None, node.inputs)))


def _changes(site: _Site, *forms: Callable[[_Site], _Changes]) -> _Changes:
    for form in forms:
        yield from ((f"{word}_{site.node.op}_{site.at}", changed) for word, changed in form(site))


def near_misses_around(sample: Sample, shapes: Mapping[str, Shape], results: Set[str]) -> _Changes:
    """Changes constants and axes of the nodes with these results, and swaps their readers' operands."""
    for site in _sites(sample, shapes):
        if site.node.outputs[0] in results:
            yield from _changes(site, _other_constants, _other_axes)
        if results & set(site.inputs):
            yield from _changes(site, _swapped)


def near_misses(sample: Sample, shapes: Mapping[str, Shape]) -> _Changes:
    """Gives each change of each node with its label, and the same block with its operands commuted."""
    for site in _sites(sample, shapes):
        yield from _changes(site, *_FORMS)
    nodes = tuple(replace(n, inputs=n.inputs[::-1]) if n.op in _COMMUTATIVE else n for n in sample.nodes)
    if nodes != sample.nodes:
        yield "commuted", replace(sample, nodes=nodes)
