"""The reference run: a value for every tensor, and what is right for each node on those values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.cases import Trial, seeded
from harness.diagnose import oracle
from harness.diagnose.compare.by_litert import by_litert
from harness.diagnose.compare.seeded import plausible
from harness.diagnose.oracle import LITERT_REFERENCE, Witnesses
from harness.diagnose.specimen import Specimen, Values, by_tensor, from_constants, operands
from harness.diagnose.target import Target
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Array
from harness.ops import operator_of
from harness.ops.propagation import intervals_hold
from harness.runner.handle import BackendHandle
from harness.runner.result import Verdict

BOUND, LITERT = "bound", "litert_reference"


@dataclass(frozen=True)
class Basis:
    """What a node is judged by, or why it cannot be."""

    kind: str | None
    note: str = ""
    runnable: bool = True  # alone, and with a defined result
    clipped: bool = False  # its values are beyond half precision


class Reference:
    def __init__(self, whole: Specimen, target: Target, witnesses: Witnesses) -> None:
        self.whole = in_half(whole) if target.profile.half else whole
        self.graph, self.profile, self.witnesses, self._target = (
            self.whole.graph,
            target.profile,
            witnesses,
            target,
        )
        self.constants = from_constants(self.graph)
        self.values = {i: runs for i, runs in self.whole.fed().items() if not self.graph.tensors[i].foreign}
        self.bases: list[Basis] = []
        self._clipped = {
            index
            for index, runs in whole.sources().items()
            if self.profile.half and any(map(_beyond_half, runs))
        }
        self.is_resized = any(runs[0].shape != self.graph.tensors[i].shape for i, runs in self.values.items())

    def advance(self) -> Basis:
        """Works out the next node."""
        position = len(self.bases)
        basis, results = self._compute(position)
        if self.profile.half:
            if self._clipped.intersection(self.graph.nodes[position].inputs):
                basis = replace(basis, note="an operand is too large for half precision", clipped=True)
            elif any(_beyond_half(x) for runs in results.values() for x in runs):
                basis = replace(basis, note="its results are too large for half precision", clipped=True)
            results = {index: [as_half(x) for x in runs] for index, runs in results.items()}
        self.values |= results
        self.bases.append(basis)
        return basis

    def cut(self, nodes: Sequence[int], values: Values | None = None) -> Specimen:
        return self.whole.cut(nodes, self.values if values is None else values, self.constants)

    def trial(self, position: int, alone: Specimen) -> tuple[Basis, Trial | None]:
        """For the node as `alone` has it."""
        basis = self.bases[position]
        if basis.kind == BOUND:
            try:
                if not intervals_hold(alone.graph):
                    raise Unsupported("no bound covers the operators in its subgraphs")
                return basis, oracle.bounded(alone, self.profile)
            except Unsupported as reason:
                basis = replace(basis, kind=LITERT, note=str(reason))
        if basis.kind is None:
            return basis, None
        try:
            return basis, by_litert(alone, self._target, self.witnesses)
        except Unsupported as reason:
            return replace(basis, kind=None, note=f"{basis.note}, and {reason}"), None

    def _compute(self, position: int) -> tuple[Basis, dict[int, list[Array]]]:
        node = self.graph.nodes[position]
        tensors = (self.graph.tensors[index] for index in operands(node))
        reasons = [tensor.foreign.reason for tensor in tensors if tensor.foreign and tensor.data is None]
        if reasons or not node.outputs:
            return Basis(None, reasons[0] if reasons else "it has no output", False), self._otherwise(
                position
            )
        alone, operator = self.cut([position]), operator_of(node)
        # Only a worker process can be stopped in an endless loop.
        if (
            node.op == "WHILE"
            and self.witnesses[LITERT_REFERENCE].execute(alone.job()).verdict == Verdict.TIMEOUT
        ):
            return Basis(None, "it does not end on these inputs", False), self._stand_ins(position)
        try:
            if operator is None:
                raise Unsupported("the harness has no record of it")
            computed = oracle.computed(alone)
            return Basis(BOUND), {
                index: computed[local]
                for index, local in zip(node.outputs, alone.graph.nodes[0].outputs, strict=True)
            }
        except InvalidInput as error:
            cause = str(error).partition(": ")[2]
            return Basis(None, f"it has no result on these inputs: {cause}", False), self._stand_ins(position)
        except (Unsupported, InvalidModel) as reason:
            note = str(reason)
        if results := run_on(self.witnesses[LITERT_REFERENCE], alone, self.whole.outputs_of([position])):
            return Basis(LITERT, note), results
        note += ", and LiteRT's reference cannot run it"
        results = run_on(self._target.handle, alone, self.whole.outputs_of([position]))
        return Basis(None, note, bool(results)), results or self._otherwise(position)

    def _otherwise(self, position: int) -> dict[int, list[Array]]:
        """So that the nodes behind it can be judged all the same."""
        stand_ins = self._stand_ins(position)
        return {index: self._in_context.get(index, runs) for index, runs in stand_ins.items()}

    @cached_property
    def _in_context(self) -> dict[int, list[Array]]:
        graph = self.graph
        written = [i for node in graph.nodes for i in node.outputs if not graph.tensors[i].foreign]
        tapped = self.whole.with_graph(outputs=tuple(written))
        tapped = replace(tapped, left_out=tuple(range(len(graph.nodes))))
        # XNNPACK resolves some custom operators that the reference lacks.
        results = (run_on(self.witnesses[name], tapped, written) for name in (LITERT_REFERENCE, "Xnnpack"))
        return next(filter(None, results), {})

    def _stand_ins(self, position: int) -> dict[int, list[Array]]:
        rng, tensors = seeded(f"node {position}"), self.graph.tensors
        return {
            index: [plausible(tensors[index], rng) for _ in self.whole.feeds]
            for index in self.graph.nodes[position].outputs
            if not tensors[index].foreign
        }


def run_on(backend: BackendHandle, specimen: Specimen, outputs: Sequence[int]) -> dict[int, list[Array]]:
    """The results under the numbers in `outputs`, or nothing if it does not get through."""
    execution = backend.execute(specimen.job())
    if execution.verdict or any(len(run) != len(outputs) for run in execution.outputs):
        return {}
    return by_tensor(execution.outputs, outputs)


def _beyond_half(x: Array) -> bool:
    return x.dtype == np.float32 and bool((np.isfinite(x) & (np.abs(x) > FLOAT16.max)).any())


def as_half(x: Array) -> Array:
    """The profile fp16 is about values that half precision can hold."""
    if x.dtype != np.float32:
        return x
    return np.asarray(
        FLOAT16.round(np.where(np.isfinite(x), x.clip(-FLOAT16.max, FLOAT16.max), x)), np.float32
    )


def in_half(whole: Specimen) -> Specimen:
    graph = whole.graph
    floats = {i: runs for i, runs in whole.sources().items() if graph.tensors[i].dtype == np.float32}
    return whole.with_values({index: [as_half(x) for x in runs] for index, runs in floats.items()})
