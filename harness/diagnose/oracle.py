"""Computes what is right for any model and inputs, and judges a backend that runs them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.backends import registry
from harness.backends.cpu_ref import CpuRef
from harness.cases import BuiltCase, Run
from harness.delegate.checks import check_outputs
from harness.delegate.kernels import Entry, Kernel
from harness.diagnose import limits
from harness.diagnose.model_with_inputs import ModelWithInputs, Values, by_tensor, every_tensor, op_and_data
from harness.diagnose.target import Target
from harness.errors import BackendCrashed, InvalidInput, InvalidModel, Unavailable, Unsupported, WrongOutput
from harness.model import Array, Graph, Operation
from harness.ops import operator_of
from harness.reference.registry import REFERENCES
from harness.reference.sessions import expect_runs
from harness.runner.execution import Execution, Job, ended_by, execute
from harness.runner.handle import DEFAULT_TIMEOUT, BackendHandle
from harness.runner.judge import Prepared, assess
from harness.runner.reference_kernels import LITERT_REFERENCE
from harness.runner.result import WITHIN_BOUNDS, Result

LITERT_KERNELS = "LiteRtCpu"
_FEW_WEIGHTS = 1 << 14


@dataclass(frozen=True)
class Evidence:
    """A built case, what a backend made of it, and the verdict."""

    prepared: Prepared
    execution: Execution
    result: Result

    @property
    def built(self) -> BuiltCase:
        return self.prepared.built


class Witnesses:
    """LiteRT's own backends, each started when it is first asked."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.timeout = timeout  # for what the harness works out for one node
        self._handles: dict[str, BackendHandle] = {}

    def __getitem__(self, name: str) -> BackendHandle:
        if name not in self._handles:
            self._handles[name] = BackendHandle(
                registry.find(name), timeout=max(self.timeout, DEFAULT_TIMEOUT)
            )
        return self._handles[name]

    def close(self) -> None:
        for handle in self._handles.values():
            handle.close()


def examine(prepared: Prepared, backend: BackendHandle, profile: Profile, name: str = "") -> Evidence:
    return weigh(prepared, backend.execute(prepared.job), backend.info.name, profile, name)


def examine_on(target: Target, prepared: Prepared, name: str) -> Evidence:
    """With the target's profile, and to the bit if it asks for that."""
    evidence = examine(prepared, target.handle, target.profile, name)
    result = replace(evidence.result, bit_exact=target.reference.rounding)
    return replace(evidence, result=target.reference.held(result, prepared, evidence.execution))


def weigh(
    prepared: Prepared, execution: Execution, backend: str, profile: Profile, name: str = ""
) -> Evidence:
    """The execution may be of a job that did not know the outputs' shapes."""
    for number, (got, run) in enumerate(zip(execution.outputs, prepared.built.all_runs, strict=False)):
        try:
            check_outputs(got, [(each.shape, each.dtype) for each in run.expected])
        except WrongOutput as error:
            execution = ended_by(error, execution.outputs[:number])
            break
    prepared = _following(prepared, execution, profile)
    op, data = op_and_data(prepared.built.graph, prepared.built.graph.nodes[-1])
    result = partial(Result, name, backend, op, data.dtype.name if data else "", profile.name)
    return Evidence(prepared, execution, assess(prepared, execution, result))


def _following(prepared: Prepared, execution: Execution, profile: Profile) -> Prepared:
    """Where ties and roundings decide what a lone node selects, it is held to the backend's own choices."""
    built, graph, node = prepared.built, prepared.built.graph, prepared.built.graph.nodes[0]
    operator = operator_of(node)
    if (
        len(graph.nodes) > 1
        or built.others
        or not operator
        or not (follow := REFERENCES[operator.name].follow)
    ):
        return prepared
    if node.outputs[0] not in graph.outputs or not set(graph.outputs) <= set(node.outputs):
        return prepared
    runs = list(built.runs)
    with suppress(InvalidModel, InvalidInput, Unsupported), np.errstate(all="ignore"):
        operator.validate(operation := operator.read(graph, node))
        for number, (outputs, run) in enumerate(zip(execution.outputs, built.runs, strict=False)):
            known = dict(zip((*graph.inputs, *graph.outputs), (*run.inputs, *outputs), strict=True))
            inputs = [np.asarray(known.get(index, graph.tensors[index].data)) for index in node.inputs]
            valued = tuple(replace(t, data=x) for t, x in zip(operation.inputs, inputs, strict=True))
            shapes = operator.output_shapes(replace(operation, inputs=valued), [x.shape for x in inputs])
            got = [
                known.get(i, np.full(shape, np.nan)) for i, shape in zip(node.outputs, shapes, strict=True)
            ]
            expected = dict(zip(node.outputs, follow(operation, inputs, profile, got), strict=True))
            runs[number] = replace(run, expected=tuple(expected[index] for index in graph.outputs))
    return replace(prepared, built=replace(built, runs=tuple(runs)), compared={})


def bounded(fed_model: ModelWithInputs, profile: Profile) -> BuiltCase:
    """With the operators' own expectations and bounds. Raises Unsupported where there are none."""
    return with_expectations(fed_model, expectations(fed_model, profile))


def expectations(fed_model: ModelWithInputs, profile: Profile) -> list[tuple[Expected, ...]]:
    """Returns what is right for each output in each run. Raises Unsupported where the harness cannot say."""
    with np.errstate(all="ignore"):
        return expect_runs(fed_model.graph, fed_model.feeds, profile)


def with_expectations(
    fed_model: ModelWithInputs, expected: list[tuple[Expected, ...]], note: str = ""
) -> BuiltCase:
    runs = (
        Run(feed, outputs, _shown(fed_model.graph, feed, outputs))
        for feed, outputs in zip(fed_model.feeds, expected, strict=True)
    )
    return BuiltCase(fed_model.graph, tuple(runs), note, fed_model.model, fed_model.left_out)


def _shown(graph: Graph, feed: tuple[Array, ...], outputs: tuple[Expected, ...]) -> tuple[Array, ...]:
    """The operands of a lone elementwise node, to print beside a wrong element."""
    operator = operator_of(graph.nodes[0])
    if len(graph.nodes) > 1 or len(outputs) > 1 or not operator or not operator.elementwise:
        return ()
    fed = dict(zip(graph.inputs, feed, strict=True))
    values = (fed.get(index, graph.tensors[index].data) for index in graph.nodes[0].inputs)
    return tuple(value for value in values if value is not None)


def _reference(graph: Graph, kind: type[CpuRef] = CpuRef) -> CpuRef:
    """Returns a CpuRef that refuses to compute a tensor which is far too large to be judged."""
    backend, tensors = kind(), list(every_tensor(graph))
    widest = max((each.dtype.itemsize for each in tensors if each.data is None), default=1)
    constants = (each.data.nbytes for each in tensors if each.data is not None)
    most = max([limits.most_elements() * min(widest, 4), *constants])
    backend.set_layer_options(fusion=False, in_place=False, memory_limit=most)
    return backend


def computed(fed_model: ModelWithInputs) -> dict[int, list[Array]]:
    """CpuRef's value in each run for every tensor that a node writes, whatever shape is declared for it.

    Raises Unsupported, InvalidModel or InvalidInput.
    """
    graph = fed_model.graph
    if reason := foreign_in(graph):
        raise Unsupported(reason)
    written = tuple(index for node in graph.nodes for index in node.outputs)
    tensors = (
        replace(t, shape=(), signature=None) if i in written else t for i, t in enumerate(graph.tensors)
    )
    session = _reference(graph).load_graph(replace(graph, tensors=tuple(tensors), outputs=written))
    return by_tensor([session.run(feed) for feed in fed_model.feeds], written)


def computed_within_limits(fed_model: ModelWithInputs, what: str, timeout: float) -> dict[int, list[Array]]:
    """Does what `computed` does for a model that may be endless or huge, and raises OverLimit if it is."""
    return limits.limited(what, timeout, _computed_and_checked, fed_model)


def _computed_and_checked(fed_model: ModelWithInputs) -> dict[int, list[Array]]:
    values = computed(fed_model)
    for index, runs in values.items():
        for y in runs:
            limits.check_tensor(fed_model.graph.tensors[index].name, y.shape)
    return values


def run_within_limits(name: str, fed_model: ModelWithInputs, what: str, timeout: float) -> Execution:
    """Runs a model that may be endless or huge on one of LiteRT's backends. Raises OverLimit if it is."""
    job, names = fed_model.job(), [fed_model.graph.tensors[index].name for index in fed_model.graph.outputs]
    memory = limits.usable_memory() // 8 + 8 * len(job.model)
    try:
        return limits.limited(what, timeout, _executed_and_checked, name, job, names, memory=memory)
    except BackendCrashed as crash:
        return ended_by(crash, [])


def _executed_and_checked(name: str, job: Job, names: list[str]) -> Execution:
    try:
        execution = execute(registry.create(registry.find(name), {}), job)
    except Unavailable as reason:
        return ended_by(reason, [])
    for run in execution.outputs:
        for tensor, y in zip(names, run, strict=False):
            limits.check_tensor(tensor, y.shape)
    return execution


def foreign_in(graph: Graph) -> str | None:
    return next(
        (tensor.foreign for tensor in every_tensor(graph) if tensor.foreign and not tensor.resource), None
    )


def reference_passes(prepared: Prepared, values: Values, profile: Profile) -> bool:
    """If CpuRef is outside the bound too, the bound does not fit this model, and must blame nobody."""
    built = prepared.built
    known = {**ModelWithInputs.of(built).sources(), **values}
    outputs = [
        [known[index][min(run, len(known[index]) - 1)] for index in built.graph.outputs]
        for run in range(len(built.runs))
    ]
    return weigh(prepared, Execution(outputs), CpuRef.name, profile).result.verdict in WITHIN_BOUNDS


def check_valid(fed_model: ModelWithInputs, timeout: float) -> None:
    """Raises InvalidModel if the operators' rules and LiteRT both refuse it. No backend is to blame then."""
    try:
        if not foreign_in(fed_model.graph):
            limits.limited("the model's constants", timeout, _load, fed_model.graph)
    except InvalidModel:
        if run_within_limits(LITERT_REFERENCE, fed_model, "the model", timeout).verdict:
            raise


class _KeepsNoWeights(CpuRef):
    """Prepares a layer only when it runs, since all of a model's weights in float64 would fill the memory."""

    def _prepared(self, entry: Entry, node: Operation) -> Kernel:
        prepare = partial(super()._prepared, entry, node)
        if not any(each.data is not None and each.data.size > _FEW_WEIGHTS for each in node.inputs):
            return prepare()
        return lambda *operands, **keywords: prepare()(*operands, **keywords)


def _load(graph: Graph) -> None:
    """Loading also computes the nodes whose inputs are all constants."""
    with suppress(Unsupported):
        _reference(graph, _KeepsNoWeights).load_graph(graph)
