"""`compare` on models too large for memory. The limits are lowered, so that small ones take those paths."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
from diagnosing import blamed, compared, network
from models import one_node, tensor

from harness.accuracy.compare import shares_of
from harness.accuracy.profiles import STANDARD
from harness.cases import Case, seeded
from harness.cases.ops import SAMPLERS
from harness.cli import main
from harness.diagnose import oracle
from harness.diagnose.compare import checks, parts, spread, whole
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.errors import TooLarge
from harness.model import Graph, Node, read_model, write_model
from harness.ops import OPERATORS, Operator
from harness.process import spill
from harness.runner.execution import Execution

CUT = [
    name
    for name, op in OPERATORS.items()
    if op.elementwise or op.is_view or type(op).parallel_axes is not Operator.parallel_axes
]
SAMPLES = [(op, number) for op in CUT for number in range(2 if OPERATORS[op].elementwise else 8)]


def cut_above(monkeypatch, elements):
    for module in (parts, checks, spread):
        monkeypatch.setattr(module, "PART", elements)
    for module in (parts, checks):
        monkeypatch.setattr(module, "LARGE", elements)


@pytest.fixture
def all_is_large(monkeypatch):
    cut_above(monkeypatch, 400)
    monkeypatch.setattr(spill, "IN_MEMORY", 0)
    monkeypatch.setattr(spill, "_SMALLEST", 1)
    monkeypatch.setattr(whole, "_MOST_EXPOSED", 8000)


def test_each_part_of_a_node_has_the_values_and_no_wider_bounds_than_the_whole(monkeypatch):
    were_cut = set()
    for op, number in SAMPLES:
        built = Case(f"{op} {number}", SAMPLERS[op].draw(seeded(f"{op} {number}"))).build(STANDARD)
        node = ModelWithInputs.of(built)
        cut_above(monkeypatch, max(1, built.runs[0].expected[0].interval.value.size // 3))
        if len(built.graph.nodes) > 1 or not (split := parts.split_of(node)):
            continue
        were_cut.add(op)
        for run, y in zip(built.runs, split.computed(), strict=True):
            assert shares_of(y, run.expected[0]).max() <= 1, (op, number)
        for part in split.parts[-2:]:
            (own,), (every,) = oracle.expectations(split.model(part), STANDARD)[0], built.runs[0].expected
            wanted = 1.0 * part.of(every.interval.value)
            np.testing.assert_allclose(own.interval.value, wanted, 1e-9, 1e-9, err_msg=f"{op} {number}")
            assert (
                own.interval.high.real <= part.of(every.interval.high).real + 1e-9 * (1 + abs(wanted))
            ).all(), op
    assert were_cut >= {"BATCH_MATMUL", "FULLY_CONNECTED", "SOFTMAX", "MEAN", "TRANSPOSE", "RESHAPE", "MUL"}


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize(
    ("backend", "quantized", "options", "faults"),
    [
        ("CpuRef", False, {}, []),
        ("diagnosing:SkipsRoundings", True, {}, []),
        ("diagnosing:StoresHalves", False, {}, []),
        ("diagnosing:LosesChannelTen", True, {}, [(4,)]),
        ("diagnosing:Spoils", False, {"op": "LOGISTIC", "error": "shifted"}, [(5,)]),
        ("diagnosing:TakesSwishForItsGate", False, {}, [(5, 6)]),
        ("diagnosing:SpoilsTheWhole", False, {"error": "halved"}, [()]),
    ],
)
def test_the_verdicts_are_those_of_a_small_model(backend, quantized, options, faults):
    findings = compared(network(quantized), backend, **options)
    assert blamed(findings) == faults
    assert findings.whole.verdict == ("fail" if faults else "pass")


@pytest.mark.usefixtures("all_is_large")
def test_a_wrong_element_has_its_index_in_the_whole_output_and_gets_a_reproducer(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(one_node("EXP", np.zeros((3, 20, 50), np.float32)))
    backend = ["--backend=diagnosing:OffAt", "--backend-option=tensors=out", "--in-process"]
    files = [f"--json={tmp_path}/out.json", f"--repro={tmp_path}/bug"]
    assert main(["compare", str(path), *backend, *files]) == 1
    (fault,) = json.loads((tmp_path / "out.json").read_text())["faults"]
    assert [each["index"] for each in fault["worst"]] == [[2, 19, 49]]
    assert read_model((tmp_path / "bug/model.tflite").read_bytes()).nodes[0].op == "EXP"


@pytest.mark.usefixtures("all_is_large")
def test_a_wrong_complex_number_is_located_too():
    x = np.zeros((30, 40), np.complex64)
    (fault,) = compared(one_node("MUL", x, x), "diagnosing:Spoils", op="MUL").faults
    assert {len(each["index"]) for each in fault.evidence.result.worst} == {3}
    assert compared(one_node("MUL", x, x), "CpuAcc").whole.verdict == "pass"


@pytest.mark.usefixtures("all_is_large")
@pytest.mark.parametrize(("telling", "verdict"), [(0, "not_judged"), (1, "pass")])
def test_parts_of_zeros_earn_no_pass_for_a_part_that_would_accept_anything(telling, verdict):
    y = np.zeros(1200, np.float32)
    y[:400], y[800:] = np.arange(400), telling * np.arange(400, 800)

    def expect(run, output, values):
        width = 1e4 if values.any() and not values[0] else 0.1
        return spread.results.within(values.astype(float), width, tensor("y"), STANDARD)

    model = ModelWithInputs(read_model(one_node("NEG", y)), ((-y,),))
    evidence = checks.around(model, [[y]], expect).weigh(Execution([[y]]), "", STANDARD)
    assert evidence.result.verdict == verdict


def test_memory_does_not_grow_with_the_layers_or_hold_the_bounds_of_a_whole_node(monkeypatch):
    cut_above(monkeypatch, 1 << 13)
    monkeypatch.setattr(spill, "IN_MEMORY", 0)
    shape, count = (512, 512), 8
    tensors = tuple(tensor(f"t{at}", shape) for at in range(count + 1))
    nodes = tuple(Node("TANH", (at,), (at + 1,)) for at in range(count))
    tracemalloc.start()
    findings = compared(write_model(Graph(tensors, nodes, (0,), (count,))), "CpuRef")
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert findings.whole.verdict == "pass"
    assert peak - kept < 12 * 4 * 512 * 512  # all values would be 18 such tensors, and one node's bounds 12


def test_a_spilled_array_keeps_its_values_here_and_in_a_child(monkeypatch):
    monkeypatch.setattr(spill, "IN_MEMORY", 0)
    store, arrays = spill.Spill(), [np.arange(n, dtype=np.int16).reshape(-1, 3).T for n in (30003, 12345)]
    kept = list(map(store.keep, arrays))
    spill.release()
    for x, y in zip(arrays, kept, strict=True):
        assert not np.shares_memory(x, y)
        assert np.array_equal(x, y)
        assert np.array_equal(pickle.loads(pickle.dumps(spill.for_a_child(y))), x)
        assert np.array_equal(pickle.loads(pickle.dumps(spill.for_a_child(y[1:]))), x[1:])


def test_a_temporary_folder_that_takes_nothing_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(spill, "IN_MEMORY", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(TooLarge, match=r"do not fit into .*gone.*TMPDIR"):
        spill.Spill().keep(np.zeros(1 << 14))


@pytest.mark.parametrize(
    ("nodes", "status", "rows", "faults"),
    [("3:6", 1, [3, 4, 5, 6], [4]), ("5:", 0, list(range(5, 13)), []), (":1", 0, [0, 1], [])],
)
def test_a_range_of_nodes_keeps_the_models_numbers(tmp_path, capsys, nodes, status, rows, faults):
    (path := tmp_path / "m.tflite").write_bytes(network())
    flags = ["--backend=diagnosing:LosesChannelTen", "--in-process", f"--json={tmp_path}/out.json"]
    assert main(["compare", str(path), *flags, f"--nodes={nodes}"]) == status
    document = json.loads((tmp_path / "out.json").read_text())
    assert [row["node"] for row in document["nodes"]] == rows
    assert [fault["node"] for fault in document["faults"]] == faults
    assert f"--nodes={nodes}" in document["command"]
    assert f"only the nodes {rows[0]} to {rows[-1]}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("nodes", "words"),
    [("5", "FIRST:LAST"), ("7:3", "FIRST:LAST"), ("-1:", "FIRST:LAST"), ("13:", "0 to 12")],
)
def test_a_bad_range_is_refused(tmp_path, capsys, nodes, words):
    (path := tmp_path / "m.tflite").write_bytes(network())
    assert main(["compare", str(path), "--backend=CpuRef", f"--nodes={nodes}"]) == 2
    assert words in capsys.readouterr().err
