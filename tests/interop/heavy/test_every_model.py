"""Runs every case on LiteRT, and holds its model to TFLite's MLIR verifier and to what its exporter writes.

Building the cases takes longest, so these checks share one pass. Outside `make test-full` they take a sample,
which has every unusual case and the case of every documented fault.
"""

import re
from collections import defaultdict
from dataclasses import replace
from io import BytesIO
from itertools import zip_longest

import numpy as np
import pytest
from grouping_score import score
from litert_runs import AS_DOCUMENTED, NAMED, SHIPPED, check_full_run
from models import tensor
from running import ROOT, cases, handle, not_passed
from sampling import IS_FULL, sampled

from harness.accuracy.profiles import STANDARD
from harness.cases.suite import all_cases, named_cases
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.model import Graph, Node, read_model, write_model
from harness.model.graph import CUSTOM, OMITTED, subgraph_indices
from harness.runner.judge import judge, prepare
from harness.runner.known.failures import KnownFailures
from harness.runner.shortfall import by_backend

# The verifier stops at the first node that it rejects. If it names this one, which is put last, it has
# accepted all the others. That also keeps the tool from going on to TOSA, which is slow and can crash.
LAST = Graph(
    (tensor("x"), tensor("axis", (1,), "int32", data=np.int32([0])), tensor("the last node")),
    (Node("CUMSUM", (0, 1), (2,)),),
    (0,),
    (2,),
)
NOT_IN_THE_DIALECT = ("L2_POOL_2D", "EMBEDDING_LOOKUP_SPARSE", "REDUCE_WINDOW")
NOT_IN_THE_DIALECT += ("RNN", "BIDIRECTIONAL_SEQUENCE_RNN")
# The dialect wants two outputs even with `merge_outputs`, which no kernel takes. Others crash the tool.
NOT_IN_THE_DIALECT += ("BIDIRECTIONAL_SEQUENCE_LSTM",)


def run_on_litert(known):
    """Returns the results, and by name the graphs of the default depth."""
    backends = [handle(name, timeout=25) for name in SHIPPED]  # one case hangs
    found, graphs = [], {}
    runnable = [case for case in named_cases() if case.sample.unusual or not case.is_thorough_only]
    for case in sampled(runnable, 10, {*NAMED, *(case.name for case in runnable if case.sample.unusual)}):
        found += (judge(case, backend, STANDARD, known.listing(case.name)) for backend in backends)
        for number, session in enumerate(
            () if case.is_thorough_only else prepare(case, STANDARD).built.sessions
        ):
            graphs[case.name + f"-session_{number}" * bool(number)] = session.graph
    return found, graphs


def check_litert_agrees_or_the_disagreement_is_written_down(found, known):
    assert not_passed(r for r in found if r.verdict not in ("known", "unsupported")) == []
    assert known.stale(found) == []
    check_full_run({name: {r.case: vars(r) for r in own} for name, own in by_backend(found).items()})


def check_the_report_groups_them_by_fault(found):
    least_share = {"Xnnpack": 0.75, "LiteRtRef": 0.7} if AS_DOCUMENTED and IS_FULL else {}
    of_a_default_run = {case.name for case in all_cases()}
    for name, own in by_backend([r for r in found if r.case in of_a_default_run]).items():
        scored = score(own, SHIPPED[name])
        assert scored.contradictions == [], name
        assert scored.share >= least_share.get(name, 0), (name, scored.split, scored.merged)


def can_be_imported(graph):
    """The dialect reads any IF as TensorFlow's, which cannot be quantized.

    The exporter makes operands of what the branches of a STABLEHLO_CASE read, and the importer refuses those.
    """
    quantized = any(each.quantization for each in graph.tensors)
    return not any(
        node.op in (*NOT_IN_THE_DIALECT, "STABLEHLO_CASE") or (node.op == "IF" and quantized)
        for node in graph.nodes
    )


def side_by_side(graphs):
    """Makes one model of many, since the tools take long to start. Only one of them may have subgraphs."""
    tensors, nodes, inputs, outputs, called = [], [], [], [], {}

    def moved(indices):
        return tuple(index if index == OMITTED else index + len(tensors) for index in indices)

    for graph in graphs:
        nodes += [
            replace(n, inputs=moved(n.inputs), outputs=moved(n.outputs), intermediates=moved(n.intermediates))
            for n in graph.nodes
        ]
        inputs += moved(graph.inputs)
        outputs += moved(graph.outputs)
        called |= graph.called
        tensors += [
            replace(each, name=f"{each.name}_{i}") for i, each in enumerate(graph.tensors, len(tensors))
        ]
    return Graph(tuple(tensors), tuple(nodes), tuple(inputs), tuple(outputs), called)


@pytest.fixture
def rejected(tmp_path, capfd):
    """Gives a function from graphs by name to the verifier's words on those that it rejects."""
    tool, path = pytest.importorskip("tosa_converter_for_tflite"), tmp_path / "model.tflite"

    def among(graphs):
        path.write_bytes(write_model(side_by_side([*graphs.values(), LAST])))
        with pytest.raises(RuntimeError, match="its MLIR representation"):
            tool.tflite_flatbuffer_to_tosa_mlir(str(path), BytesIO())
        errors = [
            line for line in capfd.readouterr().err.splitlines() if "error:" in line and "VHLO" not in line
        ]
        if len(errors) == 1 and "the last node" in errors[0]:
            return {}
        items = list(graphs.items())
        if len(items) == 1:
            return {items[0][0]: " ".join(errors)}
        return among(dict(items[::2])) | among(dict(items[1::2]))

    return among


def check_the_verifier_accepts_them(every, rejected):
    graphs = [(name, graph) for name, graph in every.items() if can_be_imported(graph)]
    in_dialect = [g for g in every.values() if not any(n.op in NOT_IN_THE_DIALECT for n in g.nodes)]
    assert len(graphs) > 0.99 * len(in_dialect)
    plain = [item for item in graphs if not item[1].called]
    batches = [plain[start : start + 100] for start in range(0, len(plain), 100)]
    batches += [[item] for item in graphs if item[1].called]
    assert {name: words for batch in batches for name, words in rejected(dict(batch)).items()} == {}


def test_the_audit_finds_a_rejected_model_among_others(rejected):
    wrong = ["PRELU-float32-shape_2x3x5x7", "SOFTMAX-qint8-to_qint16-long", "CUMSUM-float32-vector_axis"]
    wrong += [cases("STRIDED_SLICE-float32-ellipsis_of_nothing-*")[0].name]  # it is rejected without a word
    names = ["ADD-float32-values", *wrong, "TANH-qint8-calibrated"]
    assert set(rejected({name: cases(name)[0].build(STANDARD).graph for name in names})) == set(wrong)


def kind_of(graph, node):
    """Returns all that a node's version and the choice of its options table can depend on."""
    tensors = [graph.tensors[index] for index in (*node.inputs, *node.outputs) if index != OMITTED]
    return (
        node.op,
        node.version,
        len(node.inputs),
        *(
            (t.type, len(t.shape) > 4, bool(t.sparsity), len(getattr(t.quantization, "scales", ())) > 1)
            for t in tensors
        ),
        len(tensors[0].shape),
        tensors[0].shape == tensors[min(1, len(tensors) - 1)].shape,
        *(
            (name, value if isinstance(value, str) else value in (0, 1) and value)
            for name, value in node.options.items()
        ),
    )


def each_kind_of_node(every):
    """Yields a case's name and one of its nodes as a model of its own."""
    seen = set()
    for name, main in every.items():
        if re.search(r"-version_\d+$", name):  # the quantizer, which runs after the converter, leaves it so
            continue
        for graph in (main, *main.subgraphs().values()):
            for position, node in enumerate(graph.nodes):
                if (
                    subgraph_indices(node.options)
                    or node.op in NOT_IN_THE_DIALECT
                    or node.op.startswith((CUSTOM, "STABLEHLO_"))  # the exporter takes these only as VHLO
                ):
                    continue
                if (kind := kind_of(graph, node)) not in seen:
                    seen.add(kind)
                    yield name, alone(graph, position)


def alone(graph, position):
    part = ModelWithInputs(graph, ()).cut([position], {}, outputs=graph.nodes[position].outputs).graph
    (node,) = part.nodes
    # The exporter writes 1 for an open length, which hides a broadcast, so the shapes become fixed.
    # A resized PRELU keeps its open lengths, because the verifier accepts its ranks only with those.
    tensors = tuple(t if node.op == "PRELU" else replace(t, signature=None) for t in part.tensors)
    fed = (i for i in node.inputs if i != OMITTED and tensors[i].data is None and not tensors[i].variable)
    return replace(part, tensors=tensors, inputs=tuple(dict.fromkeys(fed)))


def loses_a_feature(graph):
    """On its way through MLIR such a node loses what its version is for, so the exporter's may be lower."""
    (node,) = graph.nodes
    if node.op == "FULLY_CONNECTED":
        return len(node.inputs) == 2
    # That is `pot_scale_int16`, and that plain int16 has no quantization table.
    return node.op in ("ABS", "ADD", "MUL", "SUB") and graph.tensors[node.inputs[0]].dtype == np.int16


def check_versions_and_options_tables_are_the_exporters(every):
    converter = pytest.importorskip("tensorflow.compiler.mlir.lite.python.wrap_converter")
    by_operator = defaultdict(list)
    for name, graph in each_kind_of_node(every):
        by_operator[graph.nodes[0].op].append((name, graph))
    differences, compared = {}, set()
    for batch in zip_longest(*by_operator.values()):  # it gives all nodes of an operator one version
        names, graphs = zip(*filter(None, batch), strict=True)
        content = write_model(side_by_side(graphs))
        text = converter.wrapped_flat_buffer_file_to_mlir(content, False)
        exported = read_model(converter.wrapped_mlir_to_flat_buffer(text, False), keep_foreign=True)
        for name, graph, ours in zip(names, graphs, read_model(content).nodes, strict=True):
            theirs = next((node for node in exported.nodes if node.op == ours.op), None)
            if theirs is None:  # it was folded away, as a sum with zero is
                continue
            compared.add(ours.op)
            if ours.version < theirs.version or (
                ours.version > theirs.version and not loses_a_feature(graph)
            ):
                differences[name] = f"{ours.op} has version {ours.version}, not {theirs.version}"
            if theirs.foreign_options or ours.foreign_options:  # the reader's sign that we write otherwise
                differences[name] = f"{ours.op} has another options table"
    assert differences == {}
    assert len(compared) > 110


def test_litert_agrees_on_every_case_and_the_converter_could_write_its_model(rejected):
    known = KnownFailures({"known-failures": [f"shipped:{name}" for name in SHIPPED]}, ROOT, None)
    found, graphs = run_on_litert(known)
    assert len(graphs) > len(all_cases()) / (1 if IS_FULL else 10)
    check_litert_agrees_or_the_disagreement_is_written_down(found, known)
    check_the_report_groups_them_by_fault(found)
    check_the_verifier_accepts_them(graphs, rejected)
    check_versions_and_options_tables_are_the_exporters(graphs)
