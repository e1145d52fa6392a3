"""The reference run: a value for every tensor, and what is right for each node on those values."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, seeded
from harness.diagnose import limits, oracle
from harness.diagnose.compare.by_litert import by_litert
from harness.diagnose.compare.checks import Check
from harness.diagnose.compare.operands import plausible
from harness.diagnose.compare.parts import PART, Part, split_of
from harness.diagnose.model_with_inputs import ModelWithInputs, Values, by_tensor, from_constants, operands
from harness.diagnose.oracle import Witnesses
from harness.diagnose.target import Target
from harness.errors import InvalidInput, InvalidModel, TooLarge, Unsupported
from harness.model import Array
from harness.ops import operator_of
from harness.process.spill import Spill, blocks
from harness.reference.propagation import intervals_hold
from harness.runner.execution import Execution
from harness.runner.handle import BackendHandle
from harness.runner.reference_kernels import LITERT_REFERENCE

BOUND, LITERT = "bound", "litert_reference"
_NARROWED = (np.float32, np.complex64)  # the types that a narrow profile is about


@dataclass(frozen=True)
class Basis:
    """What a node is judged by, or why it cannot be."""

    kind: str | None
    note: str = ""
    runnable: bool = True  # alone, and with a defined result
    clipped: bool = False  # its values are beyond the profile's narrow format
    undefined: bool = False  # it has no result on these inputs


class Reference:
    """Works out every node, with `timeout` seconds for each. Raises OverLimit for a model that needs more.

    `backend` supplies the values of a node that nothing else can run. Messages number the nodes from `first`.
    """

    def __init__(
        self,
        whole: ModelWithInputs,
        profile: Profile,
        timeout: float,
        backend: BackendHandle | None = None,
        progress: Callable[[str], None] = lambda words: None,
        first: int = 0,
    ) -> None:
        self._spill, self.first = Spill(), first
        self.whole = narrowed(whole, profile, self.keep_one)
        self.graph, self.profile, self.timeout, self._backend = self.whole.graph, profile, timeout, backend
        self.constants = from_constants(self.graph)
        self.values = {i: runs for i, runs in self.whole.fed().items() if not self.graph.tensors[i].foreign}
        self.bases: list[Basis] = []
        self._clipped = {index for index, runs in whole.sources().items() if _is_beyond(runs, profile)}
        self.is_resized = any(runs[0].shape != self.graph.tensors[i].shape for i, runs in self.values.items())
        self._elements = 0
        for position in range(len(self.graph.nodes)):
            progress(f"reference run, node {position + 1} of {len(self.graph.nodes)}")
            self._advance(position)
        self.is_large = self._spill.has_begun

    def _advance(self, position: int) -> None:
        basis, results = self._compute(position)
        self._elements += sum(max(y.size for y in runs) for runs in results.values())
        try:
            limits.check_total(self._elements)
        except TooLarge as error:
            raise limits.too_large(f"the model, up to {self.named(position)},", error) from None
        if fmt := self.profile.narrow:
            if self._clipped.intersection(self.graph.nodes[position].inputs):
                basis = replace(basis, note=f"an operand is too large for {fmt.name}", clipped=True)
            elif any(_is_beyond(runs, self.profile) for runs in results.values()):
                basis = replace(basis, note=f"its results are too large for {fmt.name}", clipped=True)
            results = {index: _rounded(runs, fmt) for index, runs in results.items()}
        self.values |= self.keep(results)
        self.bases.append(basis)

    def keep(self, values: Values) -> dict[int, list[Array]]:
        """Returns values in a form in which any number of them can be held. Raises OverLimit."""
        return {index: list(map(self.keep_one, runs)) for index, runs in values.items()}

    def keep_one(self, x: Array) -> Array:
        try:
            return self._spill.keep(x)
        except TooLarge as error:
            raise limits.too_large("the model", error) from None

    def named(self, position: int) -> str:
        return f"node {self.first + position} ({self.graph.nodes[position].label})"

    def cut(self, nodes: Sequence[int], values: Values | None = None) -> ModelWithInputs:
        return self.whole.cut(nodes, self.values if values is None else values, self.constants)

    def outputs(self, position: int) -> list[int]:
        """Returns the tensors that the node writes for others."""
        return self.whole.outputs_of([position])

    def known(self, index: int, values: Values | None = None) -> Sequence[Array] | None:
        """Returns a tensor's value in each run, also if it is a constant of the file."""
        tensor, values = self.graph.tensors[index], self.values if values is None else values
        if index in values or tensor.data is None or tensor.variable or tensor.foreign:
            return values.get(index)
        return [tensor.data] * len(self.whole.feeds)

    def empty_runs(self, position: int) -> int:
        """Counts the runs in which no output of the node has an element."""
        outputs = [self.values[index] for index in self.outputs(position) if index in self.values]
        return sum(not any(y.size for y in run) for run in zip(*outputs, strict=True))

    def is_empty(self, position: int) -> bool:
        """Tells whether the node's outputs are empty in every run."""
        return self.empty_runs(position) == len(self.whole.feeds)

    def build(
        self, position: int, alone: ModelWithInputs, target: Target, witnesses: Witnesses
    ) -> tuple[Basis, Check | None]:
        """Returns the check of the node as `alone` has it."""
        basis = self.bases[position]
        if basis.kind == BOUND:
            try:
                if not intervals_hold(alone.graph):
                    raise Unsupported("no bound covers the operators in its subgraphs")
                return basis, self._by_its_bound(position, alone)
            except Unsupported as reason:
                basis = replace(basis, kind=LITERT, note=str(reason))
        if basis.kind is None:
            return basis, None
        try:
            return basis, Check.of(by_litert(alone, target, witnesses))
        except Unsupported as reason:
            return replace(basis, kind=None, note=f"{basis.note}, and {reason}"), None

    def _by_its_bound(self, position: int, alone: ModelWithInputs) -> Check:
        what, split = f"the bound of {self.named(position)}", split_of(alone)

        def build(part: Part | None) -> BuiltCase:
            model = split.model(part) if split and part else alone
            if part and _is_small(model):
                return oracle.bounded(model, self.profile)
            limits.check_judged_at_once(what, model.graph)
            expected = limits.limited(what, self.timeout, oracle.expectations, model, self.profile)
            return oracle.with_expectations(model, expected)

        if split:
            return Check(alone, build, split.parts, [split.like], True, build(split.parts[0]))
        return Check(alone, build, first=build(None))

    def computed(self, position: int, alone: ModelWithInputs) -> dict[int, list[Array]]:
        """Returns CpuRef's values for the outputs of the node, by their numbers in the whole model."""
        what, outputs = self.named(position), self.graph.nodes[position].outputs
        deadline = time.monotonic() + self.timeout

        def of_part(model: ModelWithInputs) -> Mapping[int, list[Array]]:
            if time.monotonic() > deadline:
                raise limits.too_slow(what, self.timeout)
            return oracle.computed(model) if _is_small(model) else within_limits(model)

        within_limits = partial(oracle.computed_within_limits, what=what, timeout=self.timeout)
        if split := split_of(alone):
            limits.check_output(what, self.graph.tensors[outputs[0]].name, split.shape)
            return {outputs[0]: split.computed(of_part)}
        computed = within_limits(alone)
        return {
            index: computed[local] for index, local in zip(outputs, alone.graph.nodes[0].outputs, strict=True)
        }

    def on_litert(self, position: int, alone: ModelWithInputs) -> dict[int, list[Array]]:
        """Returns the node's results on LiteRT's reference, or nothing if that cannot run it."""
        execution = oracle.run_within_limits(LITERT_REFERENCE, alone, self.named(position), self.timeout)
        return results_of(execution, self.outputs(position))

    def _compute(self, position: int) -> tuple[Basis, dict[int, list[Array]]]:
        node = self.graph.nodes[position]
        tensors = (self.graph.tensors[index] for index in operands(node))
        reasons = [tensor.foreign for tensor in tensors if tensor.foreign and tensor.data is None]
        if reasons or not node.outputs:
            note = reasons[0] if reasons else "it has no output"
            return Basis(None, note, runnable=False), self._otherwise(position)
        alone, operator = self.cut([position]), operator_of(node)
        try:
            if operator is None:
                raise Unsupported("the harness has no record of it")
            return Basis(BOUND), self.computed(position, alone)
        except InvalidInput as error:
            note = "it has no result on these inputs: " + str(error).partition(": ")[2]
            return Basis(None, note, runnable=False, undefined=True), self._stand_ins(position)
        except (Unsupported, InvalidModel) as reason:
            note = str(reason)
        if results := self.on_litert(position, alone):
            return Basis(LITERT, note), results
        note += ", and LiteRT's reference cannot run it"
        if self._backend:
            results = results_of(self._backend.execute(alone.job()), self.outputs(position))
        return Basis(None, note, bool(results)), results or self._otherwise(position)

    def _otherwise(self, position: int) -> dict[int, list[Array]]:
        """So that the nodes behind it can be judged all the same."""
        stand_ins = self._stand_ins(position)
        return {index: self._in_context.get(index, runs) for index, runs in stand_ins.items()}

    @cached_property
    def _in_context(self) -> dict[int, list[Array]]:
        graph = self.graph
        written = [i for node in graph.nodes for i in node.outputs if not graph.tensors[i].foreign]
        tapped = with_fallback(self.whole.with_graph(outputs=tuple(written)))
        # XNNPACK resolves some custom operators that the reference lacks.
        executions = (
            oracle.run_within_limits(name, tapped, "the model", self.timeout)
            for name in (LITERT_REFERENCE, "Xnnpack")
        )
        return next(filter(None, (results_of(execution, written) for execution in executions)), {})

    def _stand_ins(self, position: int) -> dict[int, list[Array]]:
        rng, tensors = seeded(f"node {position}"), self.graph.tensors
        return {
            index: [plausible(tensors[index], rng) for _ in self.whole.feeds]
            for index in self.graph.nodes[position].outputs
            if not tensors[index].foreign
        }


def results_of(execution: Execution, outputs: Sequence[int]) -> dict[int, list[Array]]:
    """The results under the numbers in `outputs`, or nothing if it does not get through."""
    if execution.verdict or any(len(run) != len(outputs) for run in execution.outputs):
        return {}
    return by_tensor(execution.outputs, outputs)


def with_fallback(model: ModelWithInputs) -> ModelWithInputs:
    """Lets a backend leave any of the model's nodes to the runtime."""
    return replace(model, left_out=tuple(range(len(model.graph.nodes))))


def _is_small(part: ModelWithInputs) -> bool:
    """Tells whether a part of a node is so quick to work out that it needs no process of its own."""
    return max(math.prod(tensor.shape) for tensor in part.graph.tensors) <= 2 * PART


def _is_beyond(runs: Sequence[Array], profile: Profile) -> bool:
    return (fmt := profile.narrow) is not None and any(
        fmt.is_beyond(block) for x in runs if x.dtype in _NARROWED for (block,) in blocks(x)
    )


def _rounded(runs: Sequence[Array], fmt: FloatFormat) -> list[Array]:
    def rounded(x: Array) -> Array:
        y = np.empty(x.shape, x.dtype)
        for source, target in blocks(x, y):
            target[:] = fmt.saturate(source)
        return y

    return [rounded(x) if x.dtype in _NARROWED else x for x in runs]


def narrowed(
    whole: ModelWithInputs, profile: Profile, keep: Callable[[Array], Array] = np.asarray
) -> ModelWithInputs:
    """Rounds the float32 inputs and constants: a narrow profile is about values that its format holds."""
    if not (fmt := profile.narrow):
        return replace(whole, feeds=tuple(tuple(map(keep, feed)) for feed in whole.feeds))
    floats = {i: runs for i, runs in whole.sources().items() if whole.graph.tensors[i].dtype in _NARROWED}
    return whole.with_values({index: list(map(keep, _rounded(runs, fmt))) for index, runs in floats.items()})
