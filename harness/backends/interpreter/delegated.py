"""One model in an interpreter with a delegate: which nodes it took, and whose fault a failure is.

The runtime's own kernels prepare the nodes that the delegate leaves, and all nodes unless the delegate
allows dynamic tensors. Some of them refuse a valid model there, and some abort. Neither is the delegate's
doing, so a probe in another process comes first.
"""

from __future__ import annotations

import re
import weakref
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Callable, Optional

from harness.backends.interpreter.driver import REFUSALS, Arrays, Driver, Shapes, resize_inputs, words
from harness.backends.interpreter.library import NativeDelegate
from harness.backends.interpreter.probe import DelegateMode, ProbeResult
from harness.errors import DelegateFailed, Unsupported, WrongOutput
from harness.native.buffer import fingerprint
from harness.native.plan import claimed_nodes, claims_inside, folded_nodes, main_subgraph
from harness.native.structs import ALLOW_DYNAMIC_TENSORS

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A `PrepareProbe` for one model. The shapes are given for a resize.
Probe = Callable[[DelegateMode, Optional[Shapes]], ProbeResult]

# These are the runtime's words, which it adds to whatever a kernel or a delegate has said.
_FAILED_NODE = re.compile(r"Node number (\d+) \(.*?\) failed to")
_DELEGATE_FAILED = "Restored original execution plan"

_REQUIRES_PROPAGATED_SHAPES = 2  # TfLiteDelegateFlags
_NO_SUCH_RANK = 99


class _DelegatedDriver(Driver, ABC):
    _has_delegate = True

    def __init__(self, interpreter: Any, probe: Probe) -> None:
        # The first look at the plan makes the runtime prepare again, unless it has not done so yet.
        super().__init__(interpreter, main_subgraph(interpreter))
        self._probe = probe
        self._prepare(None)
        self._require_nodes()
        self.delegated = self._at_first = self._taken()

    @abstractmethod
    def _prepare(self, shapes: Shapes | None) -> None:
        """Makes the model ready to run, at first with the shapes in its file."""

    def run(self, arrays: Arrays) -> list[NDArray[Any]]:
        outputs = super().run(arrays)
        # The runtime keeps its inputs from one run to the next, so a caller need not set them again.
        for index, array in zip(self._input_indices, arrays):
            if array.size and fingerprint(self._interpreter.get_tensor(index).data) != fingerprint(
                array.data
            ):
                raise WrongOutput("a run changed its inputs")
        return outputs

    def _taken(self) -> frozenset[int]:
        """Returns the claimed nodes, except those that the runtime has folded, which would pass anyway."""
        claimed = claimed_nodes(self._interpreter)
        return claimed - folded_nodes(self._interpreter, claimed)

    def _require_nodes(self) -> None:
        if not self._taken() and not claims_inside(self._interpreter):
            if claimed_nodes(self._interpreter):
                raise Unsupported("the runtime folds this model's constants before it asks the delegate")
            raise Unsupported("fell back: the delegate takes no node of this model")

    def _allocate(self, shapes: Shapes | None, refusal: str) -> None:
        """`refusal` is what the runtime's own kernels have against the model."""
        try:
            if shapes is not None:
                resize_inputs(self._interpreter, shapes)
            self._interpreter.allocate_tensors()
        except REFUSALS as error:
            if refusal and self._in_runtimes_node(words(error)):
                raise Unsupported(f"fell back, and the runtime declines too: {words(error)}") from None
            raise self._failure(words(error)) from None

    def _failure(self, message: str) -> RuntimeError:
        return delegate_failure(message)

    def _in_runtimes_node(self, message: str) -> bool:
        """A delegate's own nodes are numbered after the model's."""
        failed = [int(number) for number in _FAILED_NODE.findall(message)]
        return bool(failed) and max(failed) < self.node_count

    def _after_invoke(self, message: str) -> Exception:
        partial = len(self._at_first) < self.node_count
        in_runtime = partial and self._in_runtimes_node(message)
        return super()._after_invoke(message) if in_runtime else self._failure(message)

    def _resize(self, shapes: Shapes) -> None:
        self._prepare(shapes)
        lost = sorted(self._at_first - self._taken())
        if lost:
            raise Unsupported(f"fell back: node {', '.join(map(str, lost))} is not delegated after a resize")


class XnnpackDriver(_DelegatedDriver):
    """The runtime applies its default delegate and prepares the other nodes in one step."""

    def _prepare(self, shapes: Shapes | None) -> None:
        alone = self._probe(DelegateMode.NONE, shapes)
        if alone.death and self._probe(DelegateMode.XNNPACK, shapes).death:
            raise _runtime_dies(alone)
        self._allocate(shapes, alone.refusal)
        said = self._unraised() if shapes is None and not self._taken() else ""
        if said:
            raise delegate_failure(said)

    def _unraised(self) -> str:
        """The runtime goes on without a default delegate that fails, but the next error tells of it."""
        try:
            self._interpreter.resize_tensor_input(0, [1] * _NO_SUCH_RANK, strict=True)
        except REFUSALS as error:
            said, failed, _ = words(error).partition(_DELEGATE_FAILED)
            return (said.strip() or "it gives no reason") if failed else ""
        return ""


class ExternalDriver(_DelegatedDriver):
    def __init__(self, interpreter: Any, probe: Probe, delegate: NativeDelegate) -> None:
        # The delegate must outlive the native interpreter: at exit, and when the collector ends a cycle.
        interpreter._delegates = [delegate]
        weakref.finalize(interpreter._interpreter, id, delegate)
        self._pointer, self._errno = delegate.pointer, delegate.errno
        self._static = not delegate.flags & ALLOW_DYNAMIC_TENSORS
        # Then the runtime's own kernels prepare every node first.
        self._follows_runtime = self._static or bool(delegate.flags & _REQUIRES_PROPAGATED_SHAPES)
        super().__init__(interpreter, probe)

    def _prepare(self, shapes: Shapes | None) -> None:
        if self._follows_runtime:
            alone = self._probe(DelegateMode.IDLE_STATIC if self._static else DelegateMode.NONE, shapes)
            if alone.death:
                raise _runtime_dies(alone)
            if alone.refusal:
                raise Unsupported(f"the runtime declines before it asks the delegate: {alone.refusal}")
        if shapes is None:
            self._apply()
        alone = ProbeResult()
        if not self._follows_runtime and len(self._taken()) < self.node_count:
            alone = self._probe(DelegateMode.NONE, shapes)
        if alone.death:
            raise _runtime_dies(alone)
        self._allocate(shapes, alone.refusal)

    def _apply(self) -> None:
        try:
            self._interpreter._interpreter.ModifyGraphWithDelegate(self._pointer)
        except REFUSALS as error:
            raise self._failure(words(error)) from None
        self._require_nodes()

    def _failure(self, message: str) -> RuntimeError:
        errno = self._errno()
        return delegate_failure(f"{message} (its errno is {errno})" if errno else message)


def delegate_failure(message: str) -> RuntimeError:
    return DelegateFailed(f"the delegate failed: {message}")


def _runtime_dies(alone: ProbeResult) -> Unsupported:
    return Unsupported(f"the runtime cannot prepare this model, whatever the delegate does: {alone.death}")
