"""`tflite-harness compare` as its user sees it: files in, a table, JSON and a folder out."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from diagnosing import network
from models import one_node, tensor
from running import python

from harness.cases import seeded
from harness.cli import main
from harness.diagnose.compare.disguise import disguise
from harness.diagnose.compare.inputs import Inputs, read_inputs
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.errors import UsageError
from harness.model import Graph, Node, read_model, write_model

X = np.arange(6, dtype=np.float32).reshape(2, 3)
TWO = read_model(one_node("SUB", X, X[0]))
FAULTY = ["--backend", "diagnosing:LosesChannelTen", "--in-process"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.tflite").write_bytes(network())


def test_the_table_and_the_file_name_the_node(tmp_path, capsys):
    assert main(["compare", "m.tflite", *FAULTY, "--json", "out.json"]) == 1
    printed, document = capsys.readouterr().out, json.loads((tmp_path / "out.json").read_text())
    assert "LosesChannelTen is wrong in: node 4 (CONV_2D)" in printed
    assert "13 nodes: 12 right, 1 wrong." in printed
    assert (document["schema"], [(f["node"], f["op"]) for f in document["faults"]]) == (1, [(4, "CONV_2D")])
    assert [row["node"] for row in document["nodes"]] == list(range(13))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_costs_the_file_and_not_the_table(capsys):
    assert main(["compare", "m.tflite", "--backend", "CpuRef", "--json", "/dev/full"]) == 2
    printed = capsys.readouterr()
    assert "13 nodes: 13 right" in printed.out
    assert "cannot write /dev/full: No space left" in printed.err


def test_exit_status_is_0_if_right_and_2_if_nothing_was_judged(tmp_path, capsys):
    assert main(["compare", "m.tflite", "--backend", "CpuRef"]) == 0
    graph = Graph((tensor("x"), tensor("y")), (Node("CUSTOM:\x1b[2J", (0,), (1,)),), (0,), (1,))
    (tmp_path / "m.tflite").write_bytes(write_model(graph))
    assert main(["compare", "m.tflite", "--backend", "CpuRef"]) == 2
    printed = capsys.readouterr()
    assert "no node of m.tflite could be judged" in printed.err
    assert "\x1b" not in printed.out


def test_the_users_input_is_the_one_that_runs(tmp_path):
    (tmp_path / "m.tflite").write_bytes(one_node("RELU6", X))
    for top, status in ((5, 0), (7, 1)):
        np.save("x.npy", X + top - 5)
        assert (
            main(
                ["compare", "m.tflite", "--backend=misbehaving:ReluForRelu6", "--in-process", "--input=x.npy"]
            )
            == status
        )


@pytest.mark.parametrize("quantized", [False, True])
def test_a_reproducer_with_random_weights_holds_nothing_of_the_model(tmp_path, quantized):
    (tmp_path / "secret.tflite").write_bytes(network(quantized))
    assert (
        main(["compare", "secret.tflite", *FAULTY, "--repro=bug", "--random-weights", "--max-time=1e-9"]) == 1
    )
    private, shared = read_model(network(quantized)), read_model((tmp_path / "bug/model.tflite").read_bytes())
    content = b"".join(file.read_bytes() for file in (tmp_path / "bug").iterdir())
    for operand in (private.tensors[index] for index in private.nodes[4].inputs):
        assert operand.name.encode() not in content
        assert operand.data is None or operand.data.tobytes()[:16] not in content
    assert b"secret" not in content
    assert [t.shape for t in shared.tensors] == [(1, 12, 10, 8), (11, 1, 1, 8), (11,), (1, 12, 10, 11)]
    assert "element [0, 0, 0, 10]" in python("bug/repro.py", cwd=tmp_path).stdout


def test_no_reproducer_is_written_if_only_the_private_model_shows_the_fault(tmp_path, capsys):
    graph = read_model(network())
    named = f"--backend-option=tensors={graph.tensors[graph.nodes[0].outputs[0]].name}"
    assert (
        main(
            [
                "compare",
                "m.tflite",
                "--backend=diagnosing:OffAt",
                "--in-process",
                named,
                "--repro=bug",
                "--random-weights",
            ]
        )
        == 1
    )
    assert "did not show" in capsys.readouterr().err
    assert not (tmp_path / "bug").exists()


def test_a_reproducer_of_two_nodes_is_reduced(tmp_path):
    assert (
        main(
            [
                "compare",
                "m.tflite",
                "--backend=diagnosing:TakesSwishForItsGate",
                "--in-process",
                "--repro=bug",
            ]
        )
        == 1
    )
    graph = read_model((tmp_path / "bug/model.tflite").read_bytes())
    assert ([node.op for node in graph.nodes], graph.tensors[0].shape) == (["LOGISTIC", "MUL"], (1,))


def test_the_input_of_where_is_private_too():
    graph = Graph(
        (tensor("x", (2, 3)), tensor("y", (5, 2), "int64")), (Node("WHERE", (0,), (1,)),), (0,), (1,)
    )
    ((x,),) = disguise(ModelWithInputs(graph, ((X,),)), seeded("")).feeds
    assert not np.isin(x, X).any()


def save(name, *arrays, **named):
    with open(name, "wb") as file:  # noqa: PTH123 - numpy would add a suffix to a name
        np.savez(file, *arrays, **named) if name.endswith("npz") else np.save(file, *arrays)
    return name


def inputs_for(graph, texts, **aliases):
    return read_inputs([Inputs({index: graph.tensors[index] for index in graph.inputs}, aliases)], texts)[0]


def raw(name, content):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content)
    return name


@pytest.mark.parametrize(
    "given",
    [
        lambda: [save("a.npy", X), save("b.npy", X[1])],
        lambda: [f"in1={save('b=1.npy', X[1])}", save("a.NPY", np.asfortranarray(X).astype(">f4"))],
        lambda: [save("both.npz", in1=X[1], in0=X)],
        lambda: [save("both.npz", X, X[1])],
        lambda: [f"image={save('a.npz', anything=X)}", f"in1={raw('b.bin', X[1].tobytes())}"],
        lambda: [raw("a.raw", X.tobytes()), save("no suffix", X[1])],
    ],
)
def test_inputs_are_read_in_each_form(given):
    found = inputs_for(TWO, given(), image=TWO.inputs[0])
    for index, wanted in zip(TWO.inputs, (X, X[1]), strict=True):
        np.testing.assert_array_equal(found[index], wanted, strict=True)
        assert found[index].flags.c_contiguous


def test_a_free_dimension_takes_any_length():
    graph = Graph((tensor("x", (1, 3), signature=(-1, 3)),), (), (0,), (0,))
    assert [inputs_for(graph, [each])[0].shape for each in (save("x.npy", X), raw("x.bin", X.tobytes()))] == [
        (2, 3)
    ] * 2


class Bomb:
    def __reduce__(self):
        return open, ("exploded", "w")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (lambda: [save("a.npy", X.T)], r"'in0' needs float32 \[2, 3\], but a.npy has float32 \[3, 2\]"),
        (lambda: [save("a.npy", X.astype(float))], r"'in0' needs float32 \[2, 3\], but a.npy has float64"),
        (
            lambda: [raw("a.bin", b"12345")],
            r"'in0' needs float32 \[2, 3\], which is 24 bytes, but a.bin has 5",
        ),
        (lambda: [save("a.npy", X)], r"'in1' is missing; it needs float32 \[3\]"),
        (lambda: [save("a.npy", X)] * 3, "one input too many"),
        (lambda: [f"in0={save('a.npy', X)}"] * 2, "'in0' is given twice"),
        (lambda: [f"im0={save('a.npy', X)}"], "no input 'im0'; it takes 'in0'"),
        (lambda: [save("a.npz", in0=X, other=X)], "holds 'other', but the model takes"),
        (lambda: ["absent.npy"], "cannot read absent.npy"),
        (lambda: [raw("a.npy", b"")], "empty, damaged"),
        (lambda: [raw("a.npy", b"\x93NUMPY\x01\x00")], "truncated or damaged"),
        (lambda: [save("a.npy", np.array([Bomb()]))], "pickled"),
        (lambda: [save("a.npz", in0=np.array([Bomb()]))], "pickled"),
        (lambda: [raw("a.npy", pickle.dumps(Bomb()))], "pickled"),
        (lambda: [raw("a.pkl", pickle.dumps(Bomb(), 0))], "pickled"),
    ],
)
def test_a_bad_input_is_refused_with_its_cause(given, words, tmp_path):
    with pytest.raises(UsageError, match=words):
        inputs_for(TWO, given())
    assert not (tmp_path / "exploded").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.tflite", *FAULTY], "cannot read absent.tflite"),
        ([__file__, *FAULTY], "not a TFLite model"),
        (["invalid.tflite", *FAULTY], "invalid.tflite: node 0 (TANH)"),
        (["m.tflite", *FAULTY, "--repro=.", "--force", "--json=report.json"], "would replace report.json"),
        (["m.tflite"], "takes one --backend"),
        (["m.tflite", *FAULTY, "--random-weights"], "needs --repro"),
        (["m.tflite", *FAULTY, "--repro", "."], "exists already"),
        (["m.tflite", *FAULTY, "--json", "m.tflite"], "it is one of the inputs"),
        (["m.tflite", *FAULTY, "--repro", "bug", "--node", "13"], "has the nodes 0 to 12"),
    ],
)
def test_bad_usage_gets_one_line(arguments, words, capsys):
    raw(
        "invalid.tflite",
        write_model(Graph((tensor("x"), tensor("y")), (Node("TANH", (), (1,)),), (0,), (1,))),
    )
    assert main(["compare", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
