"""The operators and models that `targets.py` checks and times."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from harness.cases.fills import times as multiplied
from harness.diagnose.bench.checks import ModelWork, Ruling
from harness.diagnose.bench.operators import case_for
from harness.diagnose.compare.findings import NOT_JUDGED
from harness.diagnose.compare.seeded import with_inputs
from harness.model import read_model

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
PLAIN = {("float32", "float32"), ("qint8", "qint8"), ("quint8", "quint8")}  # of an input and its weights


def function_case(op):
    """XNNPACK's LOG is outside its bound near 1, and would get no time. So LOG's inputs are from 2 to 256."""
    case = case_for(op)
    if op != "LOG":
        return case
    return replace(case, sample=case.sample.change("x", fill=multiplied(case.sample.tensors["x"].fill, 32)))


class Model:
    def __init__(self, path, witnesses):
        content = path.read_bytes()
        graph = read_model(content, keep_foreign=True)
        self.work = ModelWork(path.stem, replace(with_inputs(graph, {}), model=content), witnesses)
        products, types = Counter(), set()
        for node in graph.nodes:
            if node.op in (*CONVOLUTIONS, "FULLY_CONNECTED", "BATCH_MATMUL"):
                x, weights, y = (graph.tensors[index] for index in (*node.inputs[:2], node.outputs[0]))
                size = math.prod(weights.shape[-2 * (node.op == "BATCH_MATMUL") :])
                products[node.op in CONVOLUTIONS] += math.prod(y.shape[:-1]) * size
                types.add((x.type, weights.type))
        self.convolutional = products[True] > products[False] and types <= PLAIN


class FirstLayers(ModelWork):
    """Judges the outputs that a model's first nodes compute. A model with none there is judged whole."""

    def __init__(self, name, model, witnesses, count):
        super().__init__(name, model, witnesses)
        graph = model.graph
        writers = {index: at for at, node in enumerate(graph.nodes[:count]) for index in node.outputs}
        self.places = [place for place, index in enumerate(graph.outputs) if index in writers]
        self.part = None
        if 0 < len(self.places) < len(graph.outputs):
            outputs = tuple(graph.outputs[place] for place in self.places)
            self.count = max(map(writers.get, outputs)) + 1
            first = model.with_graph(nodes=graph.nodes[: self.count], outputs=outputs)
            self.part = ModelWork(name, first, witnesses)

    def judge(self, target, execution):
        if not self.part or execution.verdict:
            return super().judge(target, execution)
        if not all(np.isfinite(y).all() for run in execution.outputs for y in run):
            return Ruling(NOT_JUDGED, "an output is not finite; try --all-nodes")
        outputs = [[run[place] for place in self.places] for run in execution.outputs]
        left = tuple(node for node in execution.left if node < self.count)
        ruling = self.part.judge(target, replace(execution, outputs=outputs, left=left))
        if ruling.verdict != "pass":
            return ruling
        return Ruling(NOT_JUDGED, f"its first {self.count} nodes pass, and the rest are open", in_part=True)
