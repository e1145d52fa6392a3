"""Weights are not copied, may lie behind the flatbuffer, and stay valid with another subgraph first."""

from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter
from language_models import constant
from models import dense_layer, f32, plain, two_signatures

import harness
from harness.model import Model, Signature, read_model, read_whole_model, write_model, writer
from harness.model.editing import with_first_subgraph

LAYERS = tuple(dense_layer(constant(name, (3, 40))) for name in "abc")
MODEL = Model(LAYERS, tuple(Signature(name, at, {"x": 0}, {"y": 2}) for at, name in enumerate("abc")))
X = np.ones((1, 40), np.float32)


def check_signatures_on_litert(content):
    interpreter = Interpreter(model_content=content)
    for name, layer in zip("abc", LAYERS, strict=True):
        y = interpreter.get_signature_runner(name)(x=X)["y"]
        np.testing.assert_allclose(y, X @ layer.tensors[1].data.T, atol=1e-5)


@pytest.fixture(params=["inside", "behind"])
def content(request, monkeypatch):
    if request.param == "behind":
        monkeypatch.setattr(writer, "_LARGEST_INSIDE", 0)
    written = write_model(MODEL)
    assert bool(fb.ModelT.InitFromPackedBuf(written).buffers[1].offset) == (request.param == "behind")
    return written


def test_weights_are_read_as_views_of_the_file(content):
    check_signatures_on_litert(content)
    read = read_whole_model(content)
    assert [plain(each.tensors) for each in read.subgraphs] == [plain(each.tensors) for each in LAYERS]
    weights = read.subgraphs[1].tensors[1].data
    assert np.shares_memory(weights, np.frombuffer(content, np.uint8))
    assert not weights.flags.writeable


def test_another_subgraph_can_be_first_and_every_signature_still_runs(content):
    edited = with_first_subgraph(content, 2)
    check_signatures_on_litert(edited)
    assert (len(edited) - len(content)) % 64 == 0
    for name in ("LiteRtRef", "CpuRef"):
        (y,) = harness.get_backend(name).load(edited).run([X])
        np.testing.assert_allclose(y, X @ LAYERS[2].tensors[1].data.T, atol=1e-5)


def test_metadata_stays_unless_it_is_by_subgraph():
    theirs, builder = fb.ModelT.InitFromPackedBuf(write_model(MODEL)), flatbuffers.Builder()
    theirs.metadata = [fb.MetadataT("model_control_dependencies", 1), fb.MetadataT("mine", 2)]
    builder.Finish(theirs.Pack(builder), b"TFL3")
    edited = fb.ModelT.InitFromPackedBuf(with_first_subgraph(bytes(builder.Output()), 1))
    assert [(each.name, each.buffer) for each in edited.metadata] == [(b"mine", 2)]
    assert edited.description == theirs.description


def test_a_subgraph_that_is_called_keeps_its_place_too():
    interpreter = Interpreter(model_content=with_first_subgraph(write_model(two_signatures()), 2))
    subtract = interpreter.get_signature_runner("subtract")
    assert subtract(left=f32(5, 6, 7, 8), right=f32(1, 1, 1, 9))["difference"].tolist() == [4, 5, 6, -1]
    assert interpreter.get_signature_runner("project").get_input_details()["row"]["shape"].tolist() == [1, 64]


def test_signatures_share_their_unpacked_weights():
    layer = two_signatures().subgraphs[0]
    first, second = read_whole_model(write_model(Model((layer, layer)))).subgraphs
    assert first.tensors[1].data is second.tensors[1].data


def test_a_constant_may_be_above_the_memory_limit_and_is_written_once_if_large(monkeypatch):
    monkeypatch.setattr(writer, "_LARGE", 480)
    tied = replace(LAYERS[0], tensors=(*LAYERS[0].tensors, replace(LAYERS[0].tensors[1], name="again")))
    read = read_model(write_model(tied), memory_limit=200)
    assert read.tensors[1].data is read.tensors[3].data
    (y,) = harness.get_backend("CpuRef", memory_limit=200).load(write_model(tied)).run([X])
    np.testing.assert_allclose(y, X @ tied.tensors[1].data.T, atol=1e-5)
