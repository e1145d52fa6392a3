"""Real models that are read and written again run as before, and ours decline what they cannot compute."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter
from diagnosing import compared
from models import plain
from outside import FIXED_INPUTS, REFUSED_BY_LITERT
from running import OUTSIDE_DATA

from harness.cases import seeded
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.model import read_whole_model, write_model

MODERN, OLDER = (sorted((OUTSIDE_DATA / name).glob("*.tflite")) for name in ("modern", "models"))


def values_for(details):
    rng, shape, dtype = seeded(details["name"]), details["shape"], np.dtype(details["dtype"])
    if dtype.kind == "f":
        return np.asarray(rng.uniform(-1, 1, shape), dtype)
    return np.asarray(rng.randint(0, 100 if dtype.itemsize < 4 else 2, shape), dtype)  # wide ones are indices


def results(content, fixed):
    """The outputs of the first subgraph and of every signature, or LiteRT's reason to refuse the model."""
    try:
        interpreter = Interpreter(model_content=content, num_threads=1)
        interpreter.allocate_tensors()
    except (RuntimeError, ValueError) as refusal:
        return str(refusal)
    fed = {}
    for place, details in enumerate(interpreter.get_input_details()):
        fed[details["name"]] = np.asarray(fixed.get(place, values_for(details)), details["dtype"])
        interpreter.set_tensor(details["index"], fed[details["name"]])
    interpreter.invoke()
    found = {
        None: {
            each["name"]: interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()
        }
    }
    for name in interpreter.get_signature_list():
        runner = interpreter.get_signature_runner(name)
        inputs = runner.get_input_details().items()
        found[name] = runner(**{key: fed.get(each["name"], values_for(each)) for key, each in inputs})
    return found


@pytest.mark.parametrize("path", MODERN + OLDER, ids=lambda path: path.stem)
def test_every_signature_gives_the_same_outputs(path):
    content = path.read_bytes()
    model = read_whole_model(content)
    rewritten = write_model(model)
    assert plain(read_whole_model(rewritten)) == plain(model)
    before = results(content, FIXED_INPUTS.get(path.stem, {}))
    assert plain(results(rewritten, FIXED_INPUTS.get(path.stem, {}))) == plain(before)
    if isinstance(before, str):
        assert path.stem == REFUSED_BY_LITERT, before
    else:
        assert set(before) == {None, *(signature.name for signature in model.signatures)}


def first_node_with(operands, graph):
    """A model of that node alone."""
    position, node = next(each for each in enumerate(graph.nodes) if operands.intersection(each[1].inputs))
    fed = {i: graph.tensors[i] for i in node.inputs if i >= 0 and graph.tensors[i].data is None}
    values = {i: [np.zeros(each.shape, each.dtype)] for i, each in fed.items()}
    return ModelWithInputs(graph, ((),)).cut([position], values).job().model


@pytest.mark.parametrize("path", MODERN, ids=lambda path: path.stem)
def test_blockwise_and_int2_weights_are_judged_by_their_bounds(path):
    content = path.read_bytes()
    graph, table = read_whole_model(content).subgraphs[0], fb.ModelT.InitFromPackedBuf(content).subgraphs[0]
    stored = {
        index
        for index, each in enumerate(table.tensors)
        if each.type == fb.TensorType.INT2 or (each.quantization and each.quantization.detailsType)
    }
    assert {index for index, each in enumerate(graph.tensors) if each.weight_format} == stored
    assert bool(stored) == ("int2" in path.stem or "blockwise" in path.stem)
    if stored:
        (row,) = compared(first_node_with(stored, graph), "LiteRtCpu").rows
        assert (row.judged_by, row.verdict) == ("bound", "pass")
