"""The one builder, which turns a sample into a model with its inputs and right answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, Interval
from harness.accuracy.profiles import STANDARD, Profile
from harness.cases.built import BuiltCase, Run
from harness.cases.drawing import Inputs, draw_inputs
from harness.cases.rng import Rng, seeded
from harness.cases.sample import NodeSpec, Sample, TensorSpec
from harness.model import (
    Array,
    BlockQuantization,
    Graph,
    Operation,
    Options,
    Quantization,
    Shape,
    Tensor,
    read_model,
)
from harness.model.graph import RESOURCE, bits_of, dtype_of, subgraph_indices
from harness.ops.builder import GraphBuilder, operation, outputs_for
from harness.ops.record import OPERATORS
from harness.reference import propagation
from harness.reference.registry import Outputs, expect_node
from harness.reference.sessions import expect_history, expect_runs


def build(sample: Sample, rng: Rng, profile: Profile) -> BuiltCase:
    """Raises InvalidModel or Unsupported if a node breaks its operator's rules."""
    first, *others = [_session(each, rng, profile) for each in (sample, *sample.others)]
    if not others and not sample.steps and sample.threads == first.threads:
        return first
    return replace(first, others=tuple(others), steps=sample.steps, threads=sample.threads)


def _session(sample: Sample, rng: Rng, profile: Profile) -> BuiltCase:
    inputs = draw_inputs(sample, rng, profile)
    if sample.model:
        return _from_file(sample.model, inputs)
    model = _with_inputs(sample, inputs)
    if sample.has_resource_variables:
        return model.run_by_run(sample)
    for node in sample.nodes:
        model.expect(node, model.operation(node))
    return model.finish(sample)


def graph_of(sample: Sample) -> Graph:
    """Gives the nodes of a sample's model, without the work of drawing values or finding right answers."""
    specs = {
        name: replace(spec, shapes=(tuple(map(abs, spec.shape)),), fill=lambda draw: np.ones(draw.shape))
        for name, spec in sample.inputs.items()
    }
    plain = replace(sample.with_tensors(**specs), joint_fill=None, runs=1)
    model, builder = _with_inputs(plain, draw_inputs(plain, seeded(""), STANDARD)), GraphBuilder()
    for node in sample.nodes:
        builder.add_operation(model.operation(node), node.lowered)
    return builder.graph()


def _with_inputs(sample: Sample, inputs: Inputs) -> "GrowingModel":
    model = GrowingModel(dict(sample.tensors), inputs, sample.subgraphs)
    for name in sample.inputs:
        model.add_input(name)
    return model


def _from_file(content: bytes, inputs: Inputs) -> BuiltCase:
    """The file is judged by what its own nodes say."""
    graph, feeds = read_model(content), zip(*inputs.drawn.values(), strict=True)
    runs = (Run(feed, propagation.expect_graph(graph, feed, inputs.profile), feed) for feed in feeds)
    return BuiltCase(graph, tuple(runs), model=content)


class GrowingModel:
    """Works out a model node by node, with what each tensor may hold in each run.

    It may get more tensors and nodes than the sample that it is finished with, so a caller can try some out.
    """

    def __init__(
        self, specs: dict[str, TensorSpec], inputs: Inputs, subgraphs: Mapping[int, Graph] | None = None
    ) -> None:
        self.specs, self._inputs, self._profile, self._subgraphs = specs, inputs, inputs.profile, subgraphs
        self.tensors: dict[str, Tensor] = {}
        self._operations: dict[NodeSpec, Operation] = {}
        self._expected: dict[str, Sequence[Expected]] = {}
        self._held: dict[str, Sequence[Interval]] = {}

    def add_input(self, name: str) -> None:
        spec, runs = self.specs[name], self._inputs.drawn[name]
        data = runs[0] if spec.constant else None
        self.tensors[name] = _tensor(name, spec, runs[0].shape, self._inputs.scales.get(name), data)
        if scales := self.tensors.get(spec.block_scales):
            size = runs[0].shape[-1] // scales.shape[-1]
            blocks = BlockQuantization(
                scales, self.tensors.get(spec.block_zero_points), size, spec.block_shape
            )
            self.tensors[name] = replace(self.tensors[name], blocks=blocks)
        if spec.values and spec.constant:  # the profile's precision may not hold a given number
            self._held[name] = [propagation.constant_interval(runs[0], runs[0], self._profile)] * len(runs)
        else:
            self._held[name] = [Interval(x, x, x) for x in runs]

    def operation(self, spec: NodeSpec) -> Operation:
        """Makes the node's outputs, and checks it against its operator's rules."""
        operator = OPERATORS[spec.op]
        inputs = [self.tensors[name] if name else None for name in spec.inputs]
        options = {
            name: value(self._profile.precision(self._data(spec).dtype)) if callable(value) else value
            for name, value in spec.options.items()
        }
        outputs = self._outputs(spec, inputs, options)
        self.tensors.update(zip(spec.outputs, outputs, strict=True))
        node = operation(spec.op, inputs, outputs, options)
        if spec.intermediates:
            node = replace(node, intermediates=tuple(map(self._declared, spec.intermediates)))
        if self._subgraphs:
            node = replace(
                node, subgraphs=tuple(self._subgraphs[index] for index in subgraph_indices(options))
            )
        operator.validate(node)
        self._operations[spec] = node
        return node

    def operation_of(self, spec: NodeSpec) -> Operation:
        return self._operations[spec]

    def expect(self, spec: NodeSpec, node: Operation) -> None:
        """Works out what the node's outputs must be."""
        if spec.exact_step:
            self._pass_on(spec)
        else:
            by_output = zip(*self._expect(spec, node), strict=True)
            self._expected.update(zip(spec.outputs, by_output, strict=False))

    def run_by_run(self, sample: Sample) -> BuiltCase:
        """Builds a model with resource variables, in which a node's inputs depend on later nodes."""
        for spec in sample.nodes:
            self.operation(spec)
        graph, left_out = self._graph(sample)
        feeds = list(zip(*(self._inputs.drawn[graph.tensors[i].name] for i in graph.inputs), strict=True))
        runs = map(Run, feeds, expect_runs(graph, feeds, self._profile))
        return BuiltCase(graph, tuple(runs), sample.note, None, left_out, sample.unusual)

    def _graph(self, sample: Sample) -> tuple[Graph, tuple[int, ...]]:
        """Also returns the nodes that are not under test."""
        read = {name for node in sample.nodes for name in node.inputs}
        unread = (name for name, spec in sample.inputs.items() if name not in read and not spec.constant)
        builder, left_out = GraphBuilder([self.tensors[name] for name in unread]), []
        builder.called.update(sample.subgraphs)
        for spec in sample.nodes:
            left_out += [] if spec.under_test else [builder.node_count]
            builder.add_operation(self._operations[spec], spec.lowered)
        return builder.graph(*(self.tensors[name] for name in sample.outputs)), tuple(left_out)

    def finish(self, sample: Sample) -> BuiltCase:
        graph, left_out = self._graph(sample)
        fed = [self._inputs.drawn[graph.tensors[index].name] for index in graph.inputs]
        results = [self.results(name) for name in sample.outputs]
        runs = [
            Run(tuple([x[run] for x in fed]), tuple([y[run] for y in results]), shown)
            for run, shown in enumerate(self._operands_shown(sample))
        ]
        graph = sample.encode(graph) if sample.encode else graph
        return BuiltCase(graph, tuple(runs), sample.note, None, left_out, sample.unusual)

    def _declared(self, name: str) -> Tensor:
        spec = self.specs[name]
        return _tensor(name, spec, spec.shape, self._inputs.parameters(spec, spec.shape))

    def _data(self, spec: NodeSpec) -> Tensor:
        return self.tensors[spec.inputs[OPERATORS[spec.op].data_input] or ""]

    def _outputs(self, spec: NodeSpec, inputs: Sequence[Tensor | None], options: Options) -> list[Tensor]:
        specs = {name: self.specs[name] for name in spec.outputs}
        if all(each.shapes for each in specs.values()):
            return list(map(self._declared, specs))
        data, results = self._data(spec), []
        for y, own in zip(self._inferred(spec, inputs, options), specs.values(), strict=True):
            dtype = dtype_of(own.type) if own.type else y.dtype
            inherited = data.quantization if dtype == data.dtype and own.type in ("", data.type) else None
            own = replace(own, type=own.type or data.type) if callable(own.quantization) else own
            parameters = self._inputs.parameters(own, y.shape) or inherited
            results.append(Tensor(y.name, dtype, y.shape, parameters, None, own.signature or y.signature))
        return results

    def _inferred(self, spec: NodeSpec, inputs: Sequence[Tensor | None], options: Options) -> list[Tensor]:
        """Where the values of an operand set their shapes, they are resizable if the runs differ in them."""
        shaping = [inputs[place] for place in OPERATORS[spec.op].constant_inputs if place < len(inputs)]
        awaited = [each for each in shaping if each and each.data is None]

        def in_run(run: int) -> list[Tensor]:
            known = [
                replace(x, data=self.held(x.name)[run].value) if x and x in awaited else x for x in inputs
            ]
            return outputs_for(spec.op, known, options, spec.outputs)

        first = in_run(0)
        if not awaited or any(x and x.signature for x in inputs):
            return first
        later = (in_run(run) for run in range(1, self._inputs.runs))
        if all(a.shape == b.shape for outputs in later for a, b in zip(first, outputs, strict=True)):
            return first
        return [replace(y, signature=(-1,) * len(y.shape) or None) for y in first]

    def _expect(self, spec: NodeSpec, node: Operation) -> Sequence[Outputs]:
        """Says what the node's outputs must be in each run."""
        profile, exactly = self._profile, propagation.expect_lowered if spec.lowered else expect_node
        if lookup := self._inputs.lookup:
            (table,) = exactly(node, list(lookup.table.values()), profile)
            padded = (1,) * (len(node.output.shape) - lookup.runs[0][-1].ndim)
            return [(table.take(run[-1].reshape(padded + run[-1].shape)),) for run in lookup.runs]
        if OPERATORS[spec.op].state_inputs:
            feeds = {x: self._inputs.drawn[x.name] for x in node.inputs if x.data is None and not x.variable}
            return expect_history(node, feeds, profile)
        runs = zip(*(self.held(x.name) for x in node.inputs), strict=True)
        if spec.lowered:
            return [exactly(node, [x.value for x in operands], profile) for operands in runs]
        earlier = [self._expected[x.name] for x in node.inputs if x.name in self._expected]
        return [
            propagation.after(propagation.expect_between(node, operands, profile), [x[run] for x in earlier])
            for run, operands in enumerate(runs)
        ]

    def _pass_on(self, spec: NodeSpec) -> None:
        (x,), (y,), step = spec.inputs, spec.outputs, spec.exact_step
        assert x
        assert step
        if x in self._expected:
            self._expected[y] = [each.through(step) for each in self._expected[x]]
        else:
            self._held[y] = [Interval.exactly(step(each.value)) for each in self._held[x]]

    def held(self, name: str) -> Sequence[Interval]:
        if name not in self._held:
            self._held[name] = list(map(propagation.stored, self._expected[name]))
        return self._held[name]

    def results(self, name: str) -> Sequence[Expected]:
        if name in self._expected:
            return self._expected[name]
        return [propagation.handed_on(each, self.tensors[name], self._profile) for each in self._held[name]]

    def _operands_shown(self, sample: Sample) -> list[tuple[Array, ...]]:
        """Gives each run's inputs of the node, if they explain the results as all other nodes are unary."""
        own, runs = sample.node, range(self._inputs.runs)
        node, neighbours = self._operations[own], (OPERATORS[n.op] for n in sample.nodes if n is not own)
        if (
            any(not op.elementwise or op.arity > 1 for op in neighbours)
            or any(x.name in self._expected for x in node.inputs)
            or any(self.tensors[name].shape != node.outputs[0].shape for name in sample.outputs)
        ):
            return [() for _ in runs]
        held = [self._held[x.name] for x in node.inputs]
        return [OPERATORS[own.op].aligned_inputs(node, [x[run].value for x in held]) for run in runs]


def _tensor(
    name: str, spec: TensorSpec, shape: Shape, parameters: Quantization | None, data: Array | None = None
) -> Tensor:
    if spec.type == RESOURCE:
        return Tensor(name, dtype_of(spec.type), shape, resource=True)
    signature = spec.signature or ((-1,) * len(shape) if spec.is_resized else None)
    bits = bits_of(spec.type)
    return Tensor(
        name, dtype_of(spec.type), shape, parameters, data, signature, spec.variable, bits, spec.sparsity
    )
