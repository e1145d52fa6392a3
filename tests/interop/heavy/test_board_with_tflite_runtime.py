"""The standalone runner in tflite-runtime's environment, with numpy 1."""

from delegate_checks import KILLS_THE_RUNTIME, tiny
from exported import comparable, exported, judged, on_board
from running import ROOT, cases, results

from harness.backends import registry
from harness.runner.handle import BackendHandle

PYTHON = ROOT / ".venv" / "tflite-runtime" / "bin" / "python"


def test_the_results_are_those_of_a_direct_run(tmp_path):
    names = ("NEG-float32-resize", "RELU6-float32-edges", "ABS-float32-graph_then_RELU6", KILLS_THE_RUNTIME)
    chosen = [case for name in names for case in cases(name)]
    flags = ("--interpreter=TfliteRuntime", "--delegate", tiny(), "--delegate-option=fault=no_upper_limit")
    on_board(exported(tmp_path, chosen), *flags, python=PYTHON)
    spec = registry.for_delegate(tiny(), {"fault": "no_upper_limit"}, "TfliteRuntime")
    direct = results(BackendHandle(spec), chosen)
    assert comparable(judged(tmp_path)) == comparable(direct)
    assert [result.verdict for result in direct] == ["pass", "fail", "unsupported", "unsupported"]
