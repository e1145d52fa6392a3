"""Holds a run on LiteRT to the documented findings."""

import platform
from fnmatch import fnmatchcase
from importlib.metadata import version

from smallest_inputs import smallest_inputs

import harness
from harness.runner.known.entry import names_a_cause
from harness.runner.known.findings import faults_of
from harness.runner.known.reading import shipped_entries

# Several faults are undefined behaviour in C++, so another build may not show them.
AS_DOCUMENTED = (version("ai-edge-litert"), platform.machine()) == ("2.4.1", "x86_64")
SHIPPED = {name: shipped_entries(name) for name in ("LiteRtRef", "LiteRtCpu", "Xnnpack")}

# What the suites must report on x86-64 through their general cases, whichever its vector instructions are.
OWN_KERNELS = {
    "DIV-float32-domain": "fail",
    "ADD-float32-inf": "fail",
    "ADD-float32-fused_TANH-values": "fail",
    "ADD-qint8-finest_output": "crash",
    "QUANTIZE-float32-to_qint8-huge": "fail",
}
REPORTED = {
    "LiteRtRef": {**OWN_KERNELS, "LOGISTIC-float32-values": "fail"},
    "LiteRtCpu": {**OWN_KERNELS, "QUANTIZE-float32-to_qint8-ties": "fail"},
    "Xnnpack": {"EXP-float32-nan": "fail", "EXP-float32-huge": "fail", "COS-float32-large": "fail"},
}
ON_XNNPACK = {
    "ADD-qint8-calibrated": "pass",
    "HARD_SWISH-qint8-calibrated": "unsupported",
    "SUB-float32-graph_partition": "pass",
}
# The cases that `check_full_run` looks at by name.
NAMED = {
    *ON_XNNPACK,
    *(case for name in SHIPPED for case in (*REPORTED[name], *(f.case for f in faults_of(name)))),
}

# The cases that LiteRT's own kernels refuse, with words of their message.
DECLINED = {
    "STABLEHLO_COMPOSITE-float16-odml.*": "(MEAN) failed to prepare",
    "ONE_HOT-float16-*": "Unknown output data type",
    "RANGE-float16-*": "Unknown index output data type",
    "SCATTER_ND-float16-*": "not supported by scatter_nd",
    "WHERE-float16-*": "unsupported type",
    "ZEROS_LIKE-float16-*": "only currently supports",
    "*-custom-*": "",
    "*float16*": "",
    "*HARD_SWISH*": "multiplier_exponent",
    "CONCATENATION-*-fused_*": "activation != kTfLiteActNone",
    "REVERSE_V2-*-apart-*": "Non-contiguous",
    "UNPACK-*-empty-*": "NumElements(input) > 0",
    "CONV_2D-*-no_bias": "has_bias",
    "*CONV_2D-*-omitted_bias": "was optional but was expected",
    "CONV_2D-float32-dynamic_per_tensor-groups_*": "affine_quantization->scale->size",
    "FULLY_CONNECTED-float32-fused_TANH-*": "params->activation",
    "FULLY_CONNECTED-float32-*blockwise_int4*": "only supports blockwise quantized int4 filters that",
    "EMBEDDING_LOOKUP-qint4-blockwise-graph_tied_weights": "only supports blockwise quantized int4 filters",
    "BIDIRECTIONAL_SEQUENCE_LSTM-*-unequal_widths-*": "!= n_cell",
    "SVDF-float16-*": "input->type == kTfLiteFloat32",
    "LSTM-float16-basic": "Unsupported combination of data types",
    "LSTM-float16-[!b]*": "input_to_forget_weights->type == kTfLiteFloat32",
    "UNIDIRECTIONAL_SEQUENCE_LSTM-float16-*": "FLOAT16 != FLOAT32",
    "FAKE_QUANT-*-narrow_range": "narrow_range FakeQuant is not currently supported",
    "*REDUCE_WINDOW-float16-*": "unsupported kernel data type",
    "REDUCE_WINDOW-*-fed_positions": "IsConstantTensor",
}


def title(reason):
    return reason.partition(":")[0]


def check_faults(backend, found):
    """Returns the faults that excused a case. The smallest input of each must show it here too."""
    seen = {title(result["reason"]) for result in found.values() if result["verdict"] == "known"}
    runner = harness.get_backend(backend)
    faults = [fault for fault in faults_of(backend) if fault.title in seen]
    assert {f.title for f in faults if any(each.shows_on(runner) for each in smallest_inputs(f))} == seen
    if AS_DOCUMENTED:
        assert {case: found[case].get("observed") for case in REPORTED[backend]} == REPORTED[backend]
        check_cases([fault for fault in faults if not names_a_cause(fault.case)], found)
    return seen


def check_cases(faults, found):
    """Each fault's case fails, and is excused as that very fault."""
    assert {fault.case: title(found[fault.case]["reason"] or "") for fault in faults} == {
        fault.case: fault.title for fault in faults
    }


def check_refusals(found):
    declined = {case: r["message"] for case, r in found.items() if r["verdict"] == "unsupported"}
    assert {case for case in found if "-custom-" in case} <= set(declined)
    assert {
        case: why
        for case, why in declined.items()
        if not any(fnmatchcase(case, pattern) and words in why for pattern, words in DECLINED.items())
    } == {}
    assert [why for why in declined.values() if "version" in why] == []


def check_full_run(runs):
    """Takes each backend's results by case, as a results file has them."""
    seen = {backend: check_faults(backend, found) for backend, found in runs.items()}
    for backend in ("LiteRtRef", "LiteRtCpu"):
        with_a_case = {fault.title for fault in faults_of(backend) if not names_a_cause(fault.case)}
        assert not AS_DOCUMENTED or seen[backend] == with_a_case
        check_refusals(runs[backend])
    assert {case: runs["Xnnpack"][case]["verdict"] for case in ON_XNNPACK} == ON_XNNPACK
