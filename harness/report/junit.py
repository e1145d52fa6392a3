"""JUnit XML for a run without pytest, with the names and properties that a run under pytest has."""

from collections import Counter
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from harness.report.printing import visible
from harness.runner.result import WRONG, Result, Verdict

FIELDS = ("case", "backend", "op", "dtype", "profile", "verdict", "observed", "reason", "bound_used", "hash")


def junit_xml(results: Sequence[Result], failure: Callable[[Result], str], problems: Sequence[str]) -> bytes:
    """`failure` describes a wrong result. The `problems` become one more test, which has an error."""
    root = Element("testsuites", name="tflite-harness")
    suite = SubElement(root, "testsuite", name="tflite-harness")
    for result in results:
        name = visible(f"test_operator[{result.backend}-{result.case}]")
        test = SubElement(suite, "testcase", classname="test_operators", name=name)
        properties = SubElement(test, "properties")
        for field in FIELDS:
            if (value := getattr(result, field)) is not None:
                SubElement(properties, "property", name=field, value=visible(str(value)))
        if result.verdict in WRONG:
            _outcome(test, "failure", failure(result))
        elif result.verdict == Verdict.KNOWN:
            _outcome(test, "skipped", f"known on {result.backend}: {result.reason}", type="pytest.xfail")
        elif result.verdict != Verdict.PASS:
            text = f"{result.verdict} on {result.backend}: {result.message}"
            _outcome(test, "skipped", text, type="pytest.skip")
    if problems:
        test = SubElement(suite, "testcase", classname="harness", name="conformance")
        _outcome(test, "error", "\n".join(problems))
    counts = Counter(outcome.tag for test in suite for outcome in test)
    for attribute, tag in (("errors", "error"), ("failures", "failure"), ("skipped", "skipped")):
        suite.set(attribute, str(counts[tag]))
    suite.set("tests", str(len(suite)))
    return tostring(root, "utf-8", xml_declaration=True)


def _outcome(test: Element, tag: str, text: str, type: str = "") -> None:
    text = visible(text, kept="\n")
    SubElement(test, tag, {"message": text} | ({"type": type} if type else {})).text = text
