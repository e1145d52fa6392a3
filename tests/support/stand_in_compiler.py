"""A compiler that a test scripts model by model, and a backend for the models that it writes."""

import shlex
import zlib
from dataclasses import replace

from harness import Backend, get_backend
from harness.accuracy.profiles import STANDARD
from harness.compilers.compiler import Compiler
from harness.model import Node, read_model, write_model
from harness.runner.judge import prepare

# A shell script starts in a millisecond. It knows a model by its bytes, and leaves any other one as it is.
_SCRIPT = """#!/bin/sh
[ "$1" = --version ] && echo "Stand-in version 16.0.38" && exit
for word; do output=$model; model=$word; done
[ -d "$output" ] && output=$output/model_compiled.tflite
for known in "${0%/*}"/*.source; do cmp -s "$known" "$model" && . "${known%.*}.sh" && exit; done
cp "$model" "$output"
"""


def for_npu(graph, op="CUSTOM:npu"):
    """One custom node, which holds the whole source model."""
    node = Node(op, graph.inputs, graph.outputs, custom_options=write_model(graph))
    return replace(graph, nodes=(node,))


class StandIn:
    """Under the name of a preset's program it takes that preset's arguments."""

    def __init__(self, folder, name="npuc"):
        self.program = folder / "compiler" / name
        self.program.parent.mkdir()
        self.program.write_text(_SCRIPT)
        self.program.chmod(0o755)
        self.command = shlex.quote(str(self.program)) + " {output} {model}" * (name == "npuc")

    def on(self, model, compiled=None, then="true"):
        """For this model it writes `compiled`, a graph or bytes, and then runs the shell commands."""
        stem = self.program.with_name(f"{zlib.crc32(model):x}")
        stem.with_suffix(".source").write_bytes(model)
        if compiled is not None:
            stem.with_suffix(".out").write_bytes(
                compiled if isinstance(compiled, bytes) else write_model(compiled)
            )
            then = f'cp "${{known%.*}}.out" "$output"\n{then}'
        stem.with_suffix(".sh").write_text(then)

    def on_case(self, case, change=for_npu, then="true", session=None):
        for number, job in enumerate(prepare(case, STANDARD).job.sessions):
            if session in (None, number):
                self.on(job.model, change and change(read_model(job.model)), then)

    def compiler(self, timeout=60):
        return Compiler(self.command, timeout)


class Npu(Backend):
    """Runs what `for_npu` made. Like a real one, it knows the tensors by their places in the node."""

    def load(self, model):
        return _Session(read_model(model))


class _Session:
    def __init__(self, graph):
        self._graph, (self._node,) = graph, graph.nodes
        self._source = get_backend("CpuRef").load(self._node.custom_options)

    def run(self, inputs):
        values = dict(zip(self._graph.inputs, inputs, strict=True))
        outputs = self._source.run([values[index] for index in self._node.inputs])
        values.update(zip(self._node.outputs, outputs, strict=True))
        return [values[index] for index in self._graph.outputs]
