"""Support files: reading them, what they do to a run, and inferring them."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from manual import sample
from running import cases, handle

import harness
from harness.accuracy.profiles import STANDARD
from harness.cli import main
from harness.errors import UsageError
from harness.model import read_model
from harness.ops import OPERATORS
from harness.runner.features import features_for, features_of
from harness.runner.judge import description, judge
from harness.runner.known.entry import Entry
from harness.runner.result import Result
from harness.runner.selection import Selection
from harness.runner.support.inference import infer
from harness.runner.support.reading import read_support
from harness.runner.support.writing import support_text


class Npu(harness.Backend):
    """Takes RELU6 and NEG in float32 up to rank 4, and int8 CONV_2D with constant weights and no dilation."""

    name, static_shapes, loads = "Npu", True, 0

    def __init__(self, lost=""):
        self.lost = lost

    def versions(self):
        return {"target": "acme cpu"}

    def load(self, model):
        Npu.loads += 1
        graph = read_model(model)
        for node in graph.nodes:
            x, *others = (graph.tensors[at] for at in node.inputs)
            if node.op == "CONV_2D":
                undilated = node.options["dilation_w_factor"] == node.options["dilation_h_factor"] == 1
                takes = x.type == "qint8" and others[0].data is not None and undilated
            else:
                takes = node.op in ("RELU6", "NEG") and x.type == "float32" and len(x.shape) <= 4
            if not takes or node.op == self.lost:
                raise harness.Unsupported(f"no {node.op}")
        return harness.get_backend("CpuRef").load(model)


NPU = f"{__name__}:Npu"
RELU6 = '[[supported]]\nops = "RELU6"\n'
VERSIONS = "backend_versions = { %s }\n" + RELU6


def verdict(text, name, known=()):
    (case,) = cases(name)
    return judge(case, handle(NPU, in_process=True), known=known, support=read_support(text, "s.toml"))


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (RELU6, "NEG-float32-values", "cover NEG"),
        (RELU6, "RELU6-float32-graph_output_and_then_NEG", "cover NEG"),
        (RELU6 + 'types = "float32"', "RELU6-qint8-calibrated", "RELU6 with type qint8"),
        (RELU6 + "rank = { max = 3 }", "RELU6-float32-shape_2x3x5x7", "RELU6 with rank 4"),
        (RELU6 + "elements = { max = 209 }", "RELU6-float32-shape_2x3x5x7", "RELU6 with elements 210"),
        (RELU6 + 'without = "nan"', "RELU6-float32-nan", "RELU6 with NaN"),
        ('without = "nan"', "SQRT-float32-domain", "cover NaN"),
        ("static_shapes = true", "RELU6-float32-resize", "cover resizes"),
        ('except = "RELU6-*-values"', "RELU6-float32-values", "under except"),
        ("dimension = { max = 6 }\n" + RELU6, "RELU6-float32-shape_2x3x5x7", "dimension 7"),
    ],
)
def test_a_case_outside_the_file_is_not_run(text, name, words):
    loads, result = Npu.loads, verdict(text, name)
    assert (result.verdict, Npu.loads) == ("out_of_scope", loads)
    assert words in result.message


def test_a_case_inside_the_file_must_be_taken():
    assert verdict(RELU6, "RELU6-float32-values").verdict == "pass"
    assert verdict(RELU6, "RELU6-qint8-calibrated").verdict == "declined"
    assert verdict(RELU6 + 'types = "int8"', "RELU6-qint8-calibrated").verdict == "declined"
    assert verdict(RELU6, "RELU6-float32-resize").verdict == "declined"
    assert verdict('[[supported]]\nops = "*"', "ABS-float32-values").verdict == "declined"
    assert verdict("static_shapes = true", "ABS-float32-values").verdict == "unsupported"


def test_any_entry_of_an_operator_covers_it():
    text = RELU6 + 'types = "qint8"\n' + RELU6 + "rank = 4"
    assert verdict(text, "RELU6-float32-shape_2x3x5x7").verdict == "pass"


@pytest.mark.parametrize(
    ("listed", "got"), [((), "known"), (("unsupported",), "known"), (("fail",), "declined")]
)
def test_a_known_failure_can_excuse_lost_support(listed, got):
    entry = Entry("k.toml", 1, ("*",), "soon", listed)
    assert verdict(RELU6, "RELU6-qint8-calibrated", [entry]).verdict == got


@pytest.mark.parametrize("op", ["RELU6", "WHERE", "FILL"])
def test_one_line_turns_off_every_case_in_which_a_shape_changes(op):
    support, kept = read_support("static_shapes = true", "s.toml"), 0
    for case in cases(f"{op}-*")[::3]:
        sessions = case.build(STANDARD).sessions
        shapes = [{tuple(x.shape for x in (*r.inputs, *r.expected)) for r in each.runs} for each in sessions]
        if not support.objection(case.name, *description(case, STANDARD)):
            assert {len(each) for each in shapes} == {1}, case.name
            kept += 1
    assert kept or op == "WHERE"


@pytest.mark.parametrize("op", OPERATORS)
def test_a_file_can_name_every_feature_of_a_case_with_its_value(op):
    for text in description(cases(f"{op}-*")[0], STANDARD).nodes:
        node = features_of(text)
        kinds = features_for(OPERATORS.get(node.op, OPERATORS["STABLEHLO_COMPOSITE"]))
        for name, value in node.values.items():
            assert type(value) is kinds[name] if isinstance(kinds[name], type) else value in kinds[name], name


def test_the_manuals_files_read_the_same_as_people_save_them():
    text = sample("docs/qualifying.md", "toml", "[[supported]]")
    clean = read_support(text, "s.toml")
    assert len(clean.entries) == 2
    shouted = text.upper().replace("TRUE", "true").replace("MYNPU", "MyNpu")
    for saved in (text.replace("\n", "\r\n"), shouted, text.lower().replace("mynpu", "MyNpu")):
        assert read_support(saved, "s.toml") == clean
    assert read_support(support_text(clean), "s.toml") == clean


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "s.toml: it says nothing"),
        ("format = 2", "it has format 2"),
        ('ops = "ADD"', "ops stands outside an entry"),
        ('[supported]\nops = "ADD"', "in double brackets"),
        ("[[supported]]\nrank = 4", "entry 1: the key ops is missing"),
        ('[[supported]]\nops = "CONV2"', "entry 1: unknown operator 'CONV2'; did you mean"),
        (RELU6 + 'type = "int8"', "entry 1 (RELU6): unknown key 'type'; did you mean types"),
        (RELU6 + "stride_w = 1", "unknown key 'stride_w'"),
        (RELU6 + 'types = "int9"', "unknown value of types 'int9'"),
        (RELU6 + "types = []", "must not be empty"),
        (RELU6 + "types = { max = 3 }", "no range"),
        (RELU6 + 'rank = "4"', "rank must be a whole number"),
        (RELU6 + "rank = true", "rank must be a whole number"),
        (RELU6 + "rank = { most = 4 }", "unknown end of the range of rank 'most'"),
        (RELU6 + "rank = { min = 5, max = 4 }", "is empty"),
        (RELU6 + "rank = 4\nRANK = 3", "rank is given twice"),
        (RELU6 + 'without = "nans"', "did you mean nan"),
        (RELU6 + 'static_shapes = "yes"', "true or false"),
        (RELU6 + 'except = "*"', "except must stand before"),
        ('[[supported]]\nops = "CONV_2D"\npadding = "SAM"', "did you mean SAME"),
        (RELU6 + "rank = ", "entry 1: not valid TOML"),
    ],
)
def test_a_slip_gets_one_line(text, words):
    with pytest.raises(UsageError) as caught:
        read_support(text, "s.toml")
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)


@cache
def npu_results():
    small = [
        case for case in cases("CONV_2D-qint8-per_channel-*") if len(case.name) > 90 or "fed" in case.name
    ]
    chosen = [*cases("RELU6-*")[::3], *cases("NEG-float32-*"), *small]
    backend = handle(NPU, in_process=True)
    return [judge(case, backend) for case in [*chosen, *cases("CONV_2D-float32-images*")[:5]]]


def test_the_inferred_limits_are_the_backends():
    support = infer(npu_results())
    (conv,) = support.entries_for("CONV_2D")
    assert conv.types == ("qint8",)
    assert set(conv.conditions()) >= {"dilation_w_factor 1", "dilation_h_factor 1", "weights constant"}
    assert {"resize"} <= support.common.without
    assert "rank up to 4" in support.common.conditions()
    assert (len(support.entries), support.excepted) == (2, ())


def test_an_inferred_file_covers_exactly_what_was_taken_however_oddly_that_was_chosen():
    odd = [
        replace(result, verdict=["unsupported", "fail", "pass"][sum(result.case.encode()) % 3])
        for result in npu_results()
        if result.elements and not {"resize", "dynamic_shape", "several_sessions"} & {*result.tags}
    ]
    support = read_support(support_text(infer(odd)), "s.toml")
    assert [r.case for r in odd if support.covers(r) == (r.verdict == "unsupported")] == []


def test_a_limit_that_depends_on_the_type_gets_two_entries():
    def result(type_name, rank):
        taken = rank <= (2 if type_name == "qint8" else 5)
        return Result(
            *(f"ADD-{type_name}-{rank}", "B", "ADD", "", "standard", "pass" if taken else "unsupported"),
            nodes=[f"ADD type={type_name} rank={rank}"],
        )

    support = infer([result(name, rank) for name in ("float32", "qint8") for rank in range(6)])
    assert {entry.types: [*entry.conditions()] for entry in support.entries} == {
        ("float32",): [],
        ("qint8",): ["rank up to 2"],
    }


def run(*options):
    chosen = ["--case=RELU6-float32-[nrv]*", "--case=RELU6-qint8-calibrated", "--case=NEG-float32-values"]
    return main(["run", "--backend", NPU, "--in-process", *chosen, *options])


def test_lost_support_turns_a_green_run_red(in_an_empty_folder, capfd):
    assert run("--write-support=s.toml") == 0
    Path("s.toml").write_text(Path("s.toml").read_text(), encoding="utf-8-sig")
    assert run("--support=s.toml", "--json=old.json") == 0
    assert run("--backend-option=lost=NEG") == 0
    capfd.readouterr()
    assert run("--backend-option=lost=NEG", "--support=s.toml", "--json=new.json") == 1
    assert "DECLINED NEG-float32-values" in (output := capfd.readouterr().out)
    assert "--support s.toml --case NEG-float32-values" in output
    verdicts = {r["case"]: r["verdict"] for r in json.loads(Path("new.json").read_text())["results"]}
    assert (verdicts["RELU6-qint8-calibrated"], verdicts["RELU6-float32-resize"]) == ("out_of_scope",) * 2
    assert main(["diff", "old.json", "new.json"]) == 1
    assert "support lost" in capfd.readouterr().out
    assert main(["report", "new.json", "--markdown"]) == 1
    assert "From its support file" in (output := capfd.readouterr().out)
    assert "| NEG, RELU6 | float32 |  | 2 | 1 |" in output


def test_a_report_infers_the_same_file_as_the_run(in_an_empty_folder, capfd):
    assert run("--write-support=run.toml", "--json=r.json") == 0
    assert main(["report", "r.json", "--markdown", "--write-support=report.toml"]) == 0
    assert Path("report.toml").read_text() == Path("run.toml").read_text()
    assert "Inferred from the cases" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (RELU6, ["--support=absent.toml"], "cannot read the support file from absent.toml"),
        (RELU6, ["--support=shipped:Npu"], "unknown shipped support file"),
        ('backends = "Other"\n' + RELU6, ["--support=s.toml"], "s.toml is for Other"),
        (VERSIONS % 'target = "* npu"', ["--support=s.toml"], "target '* npu', and Npu reports 'acme cpu'"),
        (VERSIONS % 'target = "*", sdk = "*"', ["--support=s.toml"], "Npu reports no sdk"),
        (VERSIONS % "sdk = 2.4", ["--support=s.toml"], "s.toml: backend_versions.sdk must be text"),
        (RELU6, ["--support=s.toml", "--support=./s.toml"], "both for Npu"),
        (RELU6, ["--support=s.toml", "--json=s.toml"], "will not write over s.toml"),
        (RELU6, ["--write-support=s.toml"], "name a new file"),
        (RELU6, ["--support=s.toml", "--write-support=new.toml"], "needs a run without --support"),
        (RELU6, ["--backend=CpuRef", "--write-support=new.toml"], "describes one backend"),
        ('[[supported]]\nops = "ABS"', ["--support=s.toml"], "nothing was judged"),
    ],
)
def test_what_cannot_work_ends_with_2_and_loses_nothing(text, options, words, in_an_empty_folder, capfd):
    Path("s.toml").write_text(text)
    assert run(*options) == 2
    assert words in "".join(capfd.readouterr())
    assert Path("s.toml").read_text() == text


def test_a_file_applies_to_the_versions_that_it_names(in_an_empty_folder):
    support = read_support(VERSIONS % 'target = "acme *"', "s.toml")
    assert read_support(support_text(support), "s.toml") == support
    assert support.backend_versions == (("target", "acme *"),)
    Path("s.toml").write_text(support_text(support))
    assert run("--support=s.toml", "--backend-option=lost=RELU6") == 1


def test_dtype_selects_by_the_type_in_the_name():
    def types(*names):
        return {case.type for case in Selection({"case": ["ABS-*"], "dtype": names}).cases}

    assert (types("QInt16"), types("int16", "float16")) == ({"qint16"}, {"int16", "qint16", "float16"})
    with pytest.raises(UsageError, match="did you mean float32"):
        types("float33")
    with pytest.raises(UsageError, match="leave out --dtype"):
        types("bool")
