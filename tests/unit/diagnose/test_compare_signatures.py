"""`compare` and `bench` on today's files: signatures, bundles, language models and many layers."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from language_models import CACHE, PREFILL, ROWS, RecordsItsRuns, language_model, litertlm, task
from models import one_node, tensor
from running import OUTSIDE_DATA
from stored import check_opens_whole, run_main

from harness.model import Graph, Model, Node, Signature, read_model, write_model

X = np.zeros(3, np.float32)
NEG = one_node("NEG", X)
MODERN = OUTSIDE_DATA / "modern"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_language_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.tflite").write_bytes(language_model())


@pytest.fixture
def compare(capsys):
    def run(backend, *flags, model="m.tflite"):
        """Returns the exit status, all that is printed, and the JSON file."""
        name = backend if backend == "CpuRef" or ":" in backend else f"language_models:{backend}"
        words = "compare", model, f"--backend={name}", "--in-process", "--json=out.json", *flags
        status, out, err = run_main(capsys, *words)
        return (
            status,
            out + err,
            json.loads(Path("out.json").read_text()) if Path("out.json").exists() else None,
        )

    return run


def blamed(document):
    return [(fault["signature"], fault["node"]) for fault in document["faults"]]


def test_a_fault_in_decode_alone_is_blamed_on_exactly_its_nodes(compare, capsys):
    status, printed, document = compare("WrongInDecode")
    assert (status, blamed(document)) == (1, [("decode", 7), ("decode", 11)])
    assert printed.endswith("Every signature was checked: prefill_4 (pass), decode (FAIL).\n")
    assert [row["signature"] for row in document["nodes"]] == ["prefill_4"] * 11 + ["decode"] * 12
    assert document["whole"]["verdict"] == "fail"
    check_opens_whole(Path("out.json"))
    status, summary, _ = run_main(capsys, "report", "out.json", "--markdown", "-")
    assert status == 1
    assert "decode: FAIL node 11 (FULLY" in summary


def test_one_signature_can_be_chosen_and_the_output_names_the_others(compare):
    status, printed, document = compare("WrongInDecode", "--signature=prefill_4")
    assert (status, document["faults"]) == (0, [])
    assert "Signatures checked: prefill_4 (pass). Not checked: decode." in printed
    assert "--signature=prefill_4" in shlex.split(document["command"])


def test_a_reproducer_is_of_the_chosen_node_and_names_its_signature(compare):
    assert compare("WrongInDecode", "--repro=bug", "--node=11", "--max-time=1e-9")[0] == 1
    assert [node.op for node in read_model(Path("bug/model.tflite").read_bytes()).nodes] == [
        "FULLY_CONNECTED"
    ]
    assert "--signature=decode" in json.loads(Path("bug/report.json").read_text())["command"]


def test_a_signature_that_is_declined_is_no_pass_and_does_not_stop_the_next(compare):
    status, printed, document = compare("DeclinesPrefill")
    assert (status, document["whole"]["verdict"]) == (2, "unsupported")
    assert "from seeded caches, since DeclinesPrefill gives no usable ones for prefill_4" in printed
    assert [each["whole"]["verdict"] for each in document["signatures"]] == ["unsupported", "pass"]


def test_a_signature_that_is_too_large_does_not_hide_a_fault_in_the_next(compare):
    huge = Graph(
        (tensor("x", (20_000,) * 2), tensor("y", (20_000,) * 2)), (Node("NEG", (0,), (1,)),), (0,), (1,)
    )
    signatures = Signature("huge", 0, {}, {}), Signature("small", 1, {}, {})
    Path("m.tflite").write_bytes(write_model(Model((huge, read_model(NEG)), signatures)))
    status, printed, _ = compare("CpuRef")
    assert (status, "m.tflite (huge): the model is too large" in printed.splitlines()[-1]) == (2, True)
    status, _, document = compare("diagnosing:Spoils", "--backend-option=op=NEG")
    assert (status, blamed(document)) == (1, [("small", 0)])


def test_decode_steps_follow_the_prefill_and_get_the_backends_own_caches(compare):
    RecordsItsRuns.sessions.clear()
    status, printed, _ = compare("RecordsItsRuns", "--signature=decode")
    assert status == 0
    assert "3 decode steps, at the positions 4, 5, 6, from the caches that RecordsItsRuns gives" in printed
    name, [(_, outputs)] = RecordsItsRuns.sessions[0]
    assert name == "prefill_0"
    steps = next(runs for _, runs in RecordsItsRuns.sessions if len(runs) == 3)
    for position, ((_, positions, mask, *caches), after) in enumerate(steps, PREFILL):
        assert positions.tolist() == [position]
        assert (mask == 0).ravel().tolist() == [place <= position for place in range(CACHE)]
        np.testing.assert_array_equal(caches, outputs[:2])
        outputs = after
    assert [inputs[0].item() for inputs, _ in steps] == [ROWS - 2, 0, ROWS - 1]


def test_ids_that_pass_through_half_precision_are_caught_in_each_signature(compare):
    status, _, document = compare("HalvesItsIds")
    assert (status, blamed(document)) == (1, [("prefill_4", 1), ("decode", 1)])


def test_a_backend_that_goes_wrong_from_the_second_decode_step_is_caught(compare):
    status, printed, document = compare("KeepsTheFirstPosition")
    assert (status, blamed(document)) == (1, [("decode", 5), ("decode", 6)])
    assert "run 2 of 3" in printed


def test_an_npz_may_hold_some_inputs_and_each_goes_where_it_fits(compare):
    RecordsItsRuns.sessions.clear()
    np.savez("some.npz", tokens=np.int32([[5, 6, 7, 8]]), input_pos=np.int32([9]))
    status, printed, document = compare("RecordsItsRuns", "--input=some.npz")
    assert status == 0
    prefill, decode = (each["inputs"]["seeded"] for each in document["signatures"])
    assert prefill == [f"prefill_{place}" for place in (1, 2, 3, 4)]
    assert decode == [f"decode_{place}" for place in (0, 2, 3, 4)]
    assert RecordsItsRuns.sessions[0][1][0][0][0].tolist() == [[5, 6, 7, 8]]
    assert "at the positions 9, 10, 11" in printed


@pytest.mark.parametrize(
    ("bundle", "names"),
    [
        (lambda: litertlm((5, None, b"about"), (3, "tf_lite_prefill_decode", language_model())), None),
        (lambda: task(TF_LITE_PREFILL_DECODE=language_model(), TOKENIZER_MODEL=b"words"), None),
        (
            lambda: litertlm((3, "embedder", NEG), (3, None, NEG), (3, "main", language_model())),
            ["embedder", "section_1", "main/prefill_4", "main/decode"],
        ),
        (
            lambda: task(**{"a.tflite": NEG, "b.task": task(**{"c.tflite": NEG})}),
            ["a.tflite", "b.task/c.tflite"],
        ),
    ],
)
def test_every_model_of_a_bundle_is_checked_and_named(compare, bundle, names):
    Path("bundle").write_bytes(bundle())
    names = names or ["prefill_4", "decode"]
    status, _, document = compare("WrongInDecode", model="bundle")
    assert [each["name"] for each in document["signatures"]] == names
    assert blamed(document) == [(name, node) for name in names if "decode" in name for node in (7, 11)]
    assert status == bool(document["faults"])


def with_a_flipped_byte(content, at):
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (language_model, ["--signature=Decoder"], "has no signature 'Decoder'; it has prefill_4, decode"),
        (lambda: NEG, ["--signature=decode"], "has no signature 'decode'; it has none"),
        (lambda: task(TOKENIZER_MODEL=b"words"), [], "the bundle holds no TFLite model"),
        (lambda: task(), [], "the bundle holds no TFLite model"),
        (lambda: litertlm((4, None, b"words")), [], "the bundle holds no TFLite model"),
        (lambda: task(m=NEG)[:-30], [], "the bundle is truncated, damaged or encrypted"),
        (
            lambda: with_a_flipped_byte(task(m=language_model()), 50_000),
            [],
            "truncated, damaged or encrypted",
        ),
        (lambda: task(**{"m.tflite": b""}), [], "its model 'm.tflite': not a TFLite model: it is empty"),
        (lambda: litertlm((3, "main", NEG))[:16400], [], "its model 'main' is from byte 16,384 to"),
        (lambda: litertlm((3, "main", NEG))[:40], [], "its header is from byte 32 to"),
        (lambda: b"LITERTLM", [], "the bundle is truncated or damaged"),
        (lambda: with_a_flipped_byte(litertlm((3, "main", NEG)), 34), [], "header is truncated or damaged"),
        (lambda: with_a_flipped_byte(litertlm((3, "main", NEG)), 8), [], "has format 254.5"),
        (language_model, ["--input=tokens=x.npy"], "needs int32 [1, 4], but x.npy has int32 [1, 1, 1]"),
        (language_model, ["--input=p.npz", "--signature=decode"], "needs int32 [1, 1], but p.npz has"),
        (language_model, ["--repro=bug", "--node=12"], "has the nodes 0 to 11"),
    ],
)
def test_a_bad_file_gets_one_line(compare, content, flags, words):
    Path("m.tflite").write_bytes(content())
    np.save("x.npy", np.int32([[[1]]]))
    np.savez("p.npz", tokens=np.int32([[1, 2, 3, 4]]))
    status, printed, _ = compare("CpuRef", *flags)
    (line,) = printed.splitlines()
    assert (status, words in line) == (2, True), line


def test_bench_says_which_signatures_it_times(capsys):
    words = "bench", "m.tflite", "--backend=CpuRef", "--in-process", "--rounds=1", "--json=out.json"
    for flags, names in (([], ["prefill_4", "decode"]), (["--signature=decode"], ["decode"])):
        status, printed, _ = run_main(capsys, *words, *flags)
        assert (status, "m.tflite (decode)\n" in printed) == (0, True)
        assert [each["signature"] for each in json.loads(Path("out.json").read_text())["benchmarks"]] == names


def test_a_large_model_shows_a_repeated_fault_once_and_first_with_short_names(compare, capsys):
    ops = ["NEG", "TANH", "NEG"] * 30
    tensors = [tensor(f"model/{'layer;' * 300}/out_{at}") for at in range(len(ops) + 1)]
    nodes = [Node(op, (at,), (at + 1,)) for at, op in enumerate(ops)]
    Path("m.tflite").write_bytes(write_model(Graph(tuple(tensors), tuple(nodes), (0,), (len(ops),))))
    status, printed, document = compare(
        "diagnosing:Spoils", "--backend-option=op=TANH", "--backend-option=error=negated"
    )
    lines = printed.splitlines()
    assert (status, len(lines) < 25, max(map(len, lines)) < 200) == (1, True, True), printed
    assert lines[2].startswith("FAIL node 1 (TANH), output 'model/layer;")
    assert f"are wrong too: {', '.join(map(str, range(4, 90, 3)))}\n" in printed
    table = [line.split() for line in lines if line.startswith(("TANH", "NEG"))]
    assert [(row[0], row[5]) for row in table] == [("TANH", "30"), ("NEG", "60")]
    assert lines[-1] == "Spoils is wrong in: node 1 (TANH) and 29 like it"
    assert [fault["output"] for fault in document["faults"]] == [each.name for each in tensors[2::3]]
    summary = run_main(capsys, "report", "out.json", "--markdown", "-")[1]
    assert (summary.count("FAIL node"), "Nodes by kind" in summary) == (1, True)


@pytest.mark.skipif(not MODERN.is_dir(), reason="no outside data; see HARNESS_OUTSIDE_DATA")
def test_a_converters_bundle_has_its_fault_found_in_decode(compare):
    flags = (
        "--signature=decode",
        "--backend-option=tensors=decode_logits_output",
        "--backend-option=share=0.2",
    )
    status, printed, document = compare("diagnosing:OffAt", *flags, model=MODERN / "tiny_llama_int8.litertlm")
    assert (status, blamed(document)) == (1, [("decode", 94)])
    assert "at the positions 16, 17, 18, from the caches that OffAt gives for prefill_16" in printed
