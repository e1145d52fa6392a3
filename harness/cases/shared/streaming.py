"""Describes streaming models, which keep a state in resource variables, as the converter writes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.profiles import FP16
from harness.cases import Draw, Sample, TensorSpec, fixed, seeded, tensor
from harness.cases.fills import ordinary
from harness.cases.quantization import usual_parameters
from harness.cases.sample import NodeSpec
from harness.cases.shared.subgraphs import Builder, Function
from harness.model import Array, Graph, Quantization, Shape, Tensor
from harness.model.graph import dtype_of, is_quantized
from harness.ops.builder import GraphBuilder
from harness.ops.record import Operator

_NOTE = "A variable keeps its value from each run to the next."


def add_handle(builder: GraphBuilder, name: str, container: str = "") -> Tensor:
    """Adds a VAR_HANDLE node, and returns its output."""
    handle = Tensor(f"handle_{builder.node_count}", np.dtype(np.int32), (), resource=True)
    return builder.call("VAR_HANDLE", into=handle, container=container, shared_name=name)


def _declared(name: str, spec: TensorSpec) -> Tensor:
    return Tensor(name, dtype_of(spec.type), spec.shape, resource=spec.type == "resource")


def add_to_variable(builder: GraphBuilder, handle: Tensor, x: Tensor) -> Tensor:
    """Adds the nodes of `variable += x`, and returns the sum."""
    old = builder.call("READ_VARIABLE", handle, into=replace(x, name=f"before_{x.name}"))
    builder.add("ASSIGN_VARIABLE", [handle, total := builder.call("ADD", old, x)], [])
    return total


class Stream:
    """Collects the nodes of one model, in which tensors are known by name. Only those of `op` are under test.

    Each run gets a frame of the given shape. Frames are joined along axis 1 at rank 4, or else along axis 0.
    """

    def __init__(self, op: Operator, type_name: str, shape: Shape, seed: str = "") -> None:
        self.shape, self._op, self._type, self._axis = shape, op, type_name, int(len(shape) == 4)
        self._rng = seeded(f"initial values {seed}")
        self._parameters = usual_parameters(type_name) if is_quantized(type_name) else None
        self._inputs: dict[str, TensorSpec] = {}
        self._results: dict[str, TensorSpec] = {}
        self._nodes: list[NodeSpec] = []
        self._initializers: dict[int, GraphBuilder] = {}
        self._called: dict[int, Graph] = {}
        self._shapes: dict[str, Shape] = {}  # of the variable that each handle names

    def sample(self, outputs: Sequence[str], runs: int) -> Sample:
        calls = (self._call_once(index) for index in self._initializers)
        return Sample(
            self._op.name,
            self._type,
            self._inputs | self._results,
            (*calls, *self._nodes),
            tuple(outputs),
            runs=runs,
            subgraphs={index: builder.graph() for index, builder in self._initializers.items()}
            | self._called,
            note=_NOTE,
        )

    def input(self, *shapes: Shape) -> str:
        return self.source(tensor(self._type, *shapes or [self.shape]))

    def values(self, shape: Shape) -> Array:
        """Draws the values of a constant, which half precision holds too."""
        return np.asarray(ordinary(Draw(self._rng, FP16, self._type, shape)))

    def constant(self, values: Any, type_name: str = "", **fields: Any) -> str:
        return self.source(fixed(values, type_name or self._type, **fields), "constant")

    def handle(self, name: str, container: str = "", frames: int = 1) -> str:
        handle = self.call(
            "VAR_HANDLE", like=TensorSpec("resource", ((),)), container=container, shared_name=name
        )
        self._shapes[handle] = self._of_frames(frames)
        return handle

    def variable(
        self, frames: int = 1, name: str = "", container: str = "", initializer: int = 1, filled: bool = False
    ) -> str:
        """Returns the handle of a new variable. Its first value is a constant, or is computed by FILL."""
        name, shape = name or f"stream_{len(self._shapes)}/states", self._of_frames(frames)
        builder, dtype = self._initializers.setdefault(initializer, GraphBuilder()), dtype_of(self._type)
        first = Tensor(f"{container}{name}_initial", dtype, shape, self._parameters)
        if filled:
            value = replace(first, name="value", shape=(), data=self.values(()))
            builder.call("FILL", builder.constant(shape, np.int32), value, into=first)
        else:
            first = replace(first, data=self.values(shape))
        builder.add("ASSIGN_VARIABLE", [add_handle(builder, name, container), first], [])
        return self.handle(name, container, frames)

    def with_subgraphs(self, add: Function, *inputs: str) -> list[str]:
        """Adds the IF or WHILE that `add` gives a builder. Its subgraphs are 1 and 2."""
        builder, specs = Builder([], iter((1, 2))), self._inputs | self._results
        results = add(builder, *(_declared(name, specs[name]) for name in inputs))
        self._called |= builder.called
        self._results |= {y.name: tensor(y.type, y.shape) for y in results}
        (node,), outputs = builder.graph().nodes, tuple(y.name for y in results)
        self._nodes.append(self._node(node.op, inputs, outputs, node.options))
        return list(outputs)

    def call_once(self, index: int) -> None:
        self._nodes.append(self._call_once(index))

    def read(self, handle: str) -> str:
        return self.call("READ_VARIABLE", handle, like=tensor(self._type, self._shapes[handle]))

    def assign(self, handle: str, value: str) -> None:
        self._nodes.append(self._node("ASSIGN_VARIABLE", (handle, value), (), {}))

    def exchange(self, handle: str, value: str) -> str:
        """Assigns the value, and returns the one before."""
        old = self.read(handle)
        self.assign(handle, value)
        return old

    def joined(self, first: str, second: str) -> str:
        return self.call("CONCATENATION", first, second, axis=self._axis)

    def window(self, frame: str, earlier: int) -> str:
        """Returns the frame behind so many earlier ones, which a ring buffer holds."""
        handle, rank = self.variable(earlier), len(self.shape)
        window = self.joined(self.read(handle), frame)
        begin = np.eye(rank, dtype=int)[self._axis] * -self._shapes[handle][self._axis]
        limits = (self.constant(each, "int32") for each in (begin, [0] * rank, [1] * rank))
        every = 2**rank - 1
        masks = {"begin_mask": every - 2**self._axis, "end_mask": every}
        self.assign(handle, self.call("STRIDED_SLICE", window, *limits, **masks))
        self._shapes[window] = self._of_frames(earlier + 1)
        return window

    def filtered(self, window: str) -> str:
        """Convolves a window of rank 4 over time, which leaves one frame."""
        taps, depth = self._shapes[window][1] - self.shape[1] + 1, self.shape[-1]
        steps = self._rng.randint(-127, 128, (1, taps, 1, depth))
        if self._parameters:
            weights = self.constant(steps, quantization=Quantization.per_tensor(2**-8))
            product = Quantization.per_tensor(self._parameters.scale * 2**-8)
            bias = self.constant(steps[0, 0, 0], "qint32", quantization=product)
        else:
            weights, bias = self.constant(steps / 256), self.constant(steps[0, 0, 0] / 256)
        options: dict[str, Any] = {"padding": "VALID", "stride_w": 1, "stride_h": 1, "depth_multiplier": 1}
        return self.call("DEPTHWISE_CONV_2D", window, weights, bias, **options)

    def call(self, op: str, *inputs: str, like: TensorSpec | None = None, **options: Any) -> str:
        name = f"{op.lower()}_{len(self._results)}"
        self._results[name] = like or TensorSpec()
        self._nodes.append(self._node(op, inputs, (name,), options))
        return name

    def _call_once(self, index: int) -> NodeSpec:
        return self._node("CALL_ONCE", (), (), {"init_subgraph_index": index})

    def _node(self, op: str, inputs: tuple[str, ...], outputs: tuple[str, ...], options: Any) -> NodeSpec:
        return NodeSpec(op, inputs, outputs, options, under_test=op == self._op.name)

    def source(self, spec: TensorSpec, kind: str = "x") -> str:
        self._inputs[name := f"{kind}{len(self._inputs)}"] = spec
        return name

    def _of_frames(self, count: int) -> Shape:
        return tuple(size * count if axis == self._axis else size for axis, size in enumerate(self.shape))
