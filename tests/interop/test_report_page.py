"""The page, in a real browser."""

import json
import shlex

import pytest
from running import ROOT, cases, command, handle, results
from stored import HOSTILE, browser_path, chromium, document, hostile_results, reported, result

from harness.report.page.assembly import as_html
from harness.report.printing import visible

pytest.importorskip("playwright", reason="the extra `browser` is not installed")
pytestmark = pytest.mark.skipif(not browser_path(), reason="neither Chromium nor Chrome is installed")

MATRIX = document(
    result("ABS-float32-values", bound_used=0.25),
    result("ABS-float32-nan", "fail"),
    result("ABS-qint8-ties"),
    result("ADD-float32-values", "crash", message="it died"),
    result("ADD-int32-values", "known", observed="fail", reason="it wraps"),
    result("MUL-float32-values"),
    result("MUL-float32-nan", "unsupported"),
    result("MUL-qint8-ties", "unsupported"),
    result("ABS-float32-values", "unavailable", "Gpu"),
)


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def opened(tab, tmp_path):
    """Opens a report, and fails the test if the page raises, logs an error or asks for anything."""
    trouble, path = [], tmp_path / "report.html"
    listeners = {
        "pageerror": lambda error: trouble.append(str(error)),
        "console": lambda message: trouble.append(message.text),
        "request": lambda request: request.url == path.as_uri() or trouble.append(request.url),
    }

    def open_page(*documents):
        path.write_text(as_html(reported(*documents)), encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


def marks(page):
    return dict(
        page.eval_on_selector_all("td[title]", "all => all.map(td => [td.title.split(':')[0], td.innerText])")
    )


def test_every_state_has_a_mark_of_its_own(opened):
    assert marks(opened(MATRIX)) == {
        "ABS float32 on Gpu": "?",
        "ABS float32 on Npu": "✗1",
        "ABS int8 on Npu": "✓",
        "ADD float32 on Npu": "!1",
        "ADD int32 on Npu": "△1",
        "MUL float32 on Npu": "◐",
        "MUL int8 on Npu": "–",  # noqa: RUF001
    }


def test_filters(opened):
    page = opened(MATRIX)
    page.get_by_label("Verdict").select_option("Wrong")
    assert list(marks(page)) == ["ABS float32 on Npu", "ADD float32 on Npu"]
    page.get_by_label("Verdict").select_option("Pass")
    assert marks(page)["ABS float32 on Npu"] == "✗1"  # a filter hides no failure of a cell that it shows
    page.get_by_label("Dtype", exact=True).select_option("int8")
    assert list(marks(page)) == ["ABS int8 on Npu"]
    page = opened(MATRIX)
    page.get_by_role("checkbox", name="Npu").uncheck()
    assert list(marks(page)) == ["ABS float32 on Gpu"]
    page.get_by_role("searchbox").fill("NaN mul")
    page.get_by_text("No result fits").wait_for()
    page.get_by_role("checkbox", name="Npu").check()
    assert (list(marks(page)), page.get_by_role("status").inner_text()) == (
        ["MUL float32 on Npu"],
        "1 of 9 results",
    )


def test_the_keyboard_alone(opened):
    page = opened(MATRIX)

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.ariaLabel")

    page.get_by_role("checkbox", name="Npu").focus()
    assert after("Tab") == "ABS float32 on Gpu: 1 unavailable"
    assert after("End", "ArrowDown") == "MUL int8 on Npu: 1 unsupported"  # past a blank cell
    assert after("ArrowDown", "Home", "PageUp") == "ABS float32 on Npu: 1 fail, 1 pass"
    after("Enter", "Tab", "Tab", "Tab", "Tab", "Enter")
    assert "The largest error uses 25% of it" in page.get_by_role("dialog").inner_text()
    assert after("Escape") == "ABS float32 on Npu: 1 fail, 1 pass"
    assert not page.get_by_role("dialog").is_visible()


def test_a_real_failure_shows_its_elements_its_plot_and_a_command_that_works(opened, tmp_path):
    found = results(handle("misbehaving:ReluForRelu6"), cases("RELU6-float32-[vn]a*"))
    flags = {"ReluForRelu6": {"flags": [["backend", "misbehaving:ReluForRelu6"]]}}
    page = opened(document(*map(vars, found), backends=flags))
    page.locator("#faults li button").first.click()
    detail = page.locator("dialog details[open]")
    wrong = next(each for each in found if each.case == detail.locator(".name").inner_text())
    assert f"{wrong.worst[0]['got']:.9g}" in detail.locator("tbody tr").first.inner_text()
    outside = sum(share > 1 for share in wrong.plot["shares"])
    assert detail.locator("path.outside").get_attribute("d").count("M") == outside > 0
    words = shlex.split(detail.locator("code").last.inner_text())
    assert words[:3] == ["tflite-harness", "repro", wrong.case]
    done = command(*shlex.split(detail.locator("code").first.inner_text())[1:], cwd=tmp_path)
    assert (done.returncode, f"FAIL {wrong.case} on ReluForRelu6" in done.stdout) == (1, True)


def test_text_stays_text(opened):
    page = opened(hostile_results())
    page.locator("td[title]").first.click()
    for summary in page.locator("dialog details:not([open]) summary").element_handles():
        summary.click()
    assert page.locator("dialog pre").all_text_contents() == [visible(HOSTILE)] * 3
    assert "9223372036854775807" in page.locator("dialog table").inner_text()
    commands = [shlex.split(line) for line in page.locator("dialog code").all_text_contents()]
    assert all(visible(HOSTILE) in words for words in commands)
    assert page.evaluate("[window.attacked, document.images.length]") == [None, 0]
    assert len(marks(page)) == 2


def test_long_lists_come_in_pages(opened):
    page = opened(document(*(result(f"ABS-float32-{i}") for i in range(250))))
    page.locator("td[title]").click()
    assert page.locator("dialog details").count() == 100
    page.get_by_role("button", name="Show 150 more").click()
    assert page.locator("dialog details").count() == 250


def test_sweeps_and_comparisons(opened):
    sweep, comparison = (
        json.loads((ROOT / "fixtures" / "stored" / f"{kind}_1.json").read_text())
        for kind in ("sweep", "compare")
    )
    cell = {"low": [-128, 4], "high": [-125, 7], "error": "inf", "bound_used": "inf", "outside_bound": 2}
    page = opened(sweep, comparison, sweep | {"bins": [cell]})
    first, second, third = page.locator("article").all()
    assert "19 outside the bound" in first.inner_text()
    assert first.locator("path.outside").first.get_attribute("d").count("M") == 19
    assert second.locator("tr.wrong td:nth-child(2)").all_inner_texts() == ["EXP"]
    assert third.locator("path.outside").get_attribute("d").count("M") == 1
