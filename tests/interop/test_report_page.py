"""The page, in a real browser."""

import json
import shlex
from functools import partial
from urllib.parse import parse_qsl

import pytest
from running import ROOT, cases, command, handle, results
from stored import HOSTILE, browser_path, chromium, document, hostile_results, reported, result

from harness.accuracy.profiles import find_profile
from harness.backends.cpu_ref import CpuRef
from harness.cases.suite import find_case
from harness.report.page.assembly import as_html
from harness.report.printing import visible
from harness.runner.execution import Execution, execute
from harness.runner.judge import assess, prepare
from harness.runner.model_record import with_model
from harness.runner.result import Result

pytest.importorskip("playwright", reason="the extra `browser` is not installed")
pytestmark = pytest.mark.skipif(not browser_path(), reason="neither Chromium nor Chrome is installed")

ATTENTION = "BATCH_MATMUL-float32-block_attention-second_twice_BATCH_MATMUL_6"
TWINS = "CONV_2D-qint8-twin_models-dilation_h_factor"
MATRIX = document(
    result("ABS-float32-values", bound_used=0.25),
    result("ABS-float32-nan", "fail"),
    result("ABS-qint8-ties"),
    result("ADD-float32-values", "crash", message="it died"),
    result("ADD-int32-values", "known", observed="fail", reason="it wraps"),
    *(result(f"CONV_2D-{type_name}-values") for type_name in ("int8", "qint8", "quint8")),
    result("MUL-float32-values"),
    result("MUL-float32-nan", "unsupported"),
    result("MUL-qint8-ties", "unsupported"),
    result("ABS-float32-values", "unavailable", "Gpu"),
)


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def opened(tab, tmp_path):
    """Opens a report, and fails the test if the page raises, logs an error or asks for anything."""
    trouble, path = [], tmp_path / "report.html"
    listeners = {
        "pageerror": lambda error: trouble.append(str(error)),
        "console": lambda message: trouble.append(message.text),
        "request": lambda request: request.url.startswith(path.as_uri()) or trouble.append(request.url),
    }

    def open_page(*documents, fragment="", width=1280):
        path.write_text(as_html(reported(*documents)), encoding="utf-8")
        tab.goto("about:blank")  # or a new fragment would not load the file again
        tab.set_viewport_size({"width": width, "height": 720})
        tab.goto(f"{path.as_uri()}#{fragment}".removesuffix("#"))
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


@pytest.fixture(scope="module")
def real():
    """Results of real cases on backends with faults: single nodes, a graph, and two sessions."""
    found = results(handle("misbehaving:ReluForRelu6", in_process=True), cases("RELU6-float32-[vn]a*"))
    flags = {"ReluForRelu6": {"flags": [["backend", "misbehaving:ReluForRelu6"]]}}
    twins = prepare(find_case(TWINS), find_profile("standard"))
    execution = execute(CpuRef(), twins.job)
    execution.outputs[-1][0].flat[0] ^= 64
    wrong = assess(twins, execution, partial(Result, TWINS, "Npu", "CONV_2D", "int8", "standard"))
    crash = Result(ATTENTION, "Npu", "BATCH_MATMUL", "float32", "standard", "crash")
    attention = find_case(ATTENTION).build(find_profile("standard"))
    others = [with_model(wrong, twins.built, execution), with_model(crash, attention, Execution())]
    return document(*map(vars, [*found, *others]), backends=flags)


def released(kind):
    return json.loads((ROOT / "fixtures" / "stored" / f"{kind}_1.json").read_text())


def marks(page):
    return dict(
        page.eval_on_selector_all(
            "td[title]", "all => all.map(td => [td.title.split(':')[0], td.textContent])"
        )
    )


def searched(page, words):
    page.get_by_role("searchbox").fill(words)
    page.wait_for_url(lambda url: dict(parse_qsl(url.partition("#")[2])).get("q") == words)
    return list(marks(page))


def open_case(page):
    """Waits for its details, which are unpacked when it opens."""
    page.locator("dialog details[open] .detail").wait_for()
    return page.locator("dialog details[open]")


def test_every_state_has_a_mark_of_its_own(opened):
    assert marks(opened(MATRIX)) == {
        "ABS float32 on Gpu": "?",
        "ABS float32 on Npu": "✗1",
        "ABS qint8 on Npu": "✓",
        "ADD float32 on Npu": "!1",
        "ADD int32 on Npu": "△1",
        "CONV_2D int8 on Npu": "✓",
        "CONV_2D qint8 on Npu": "✓",
        "CONV_2D quint8 on Npu": "✓",
        "MUL float32 on Npu": "◐",
        "MUL qint8 on Npu": "–",  # noqa: RUF001
    }


def test_the_gravest_faults_come_first_and_a_quick_run_says_so(opened):
    special = [result(f"EXP-float32-{name}", "fail", "Gpu") for name in ("nan", "inf", "huge")]
    page = opened(document(*special, *MATRIX["results"], depth="quick"))
    titles = page.locator("#faults a strong").all_inner_texts()
    assert ("ADD" in titles[0], any("EXP" in title for title in titles[1:])) == (True, True)
    assert "serious fault" in page.locator("#faults h3").first.inner_text()
    assert "quick" in page.locator("h1").inner_text()


def test_filters_apply_to_the_marks_and_the_groups(opened):
    page = opened(MATRIX)
    page.get_by_label("Verdict").select_option("wrong")
    assert list(marks(page)) == ["ABS float32 on Npu", "ADD float32 on Npu"]
    assert (page.locator("#faults li").count(), page.locator("#declined li").count()) == (2, 0)
    page.get_by_label("Verdict").select_option("pass")
    assert (marks(page)["ABS float32 on Npu"], page.locator("#faults li").count()) == ("✓", 0)
    page.get_by_label("Type", exact=True).select_option("int8")
    assert list(marks(page)) == ["CONV_2D int8 on Npu"]
    page.get_by_role("button", name="Clear filters").click()
    page.get_by_role("checkbox", name="Npu").uncheck()
    assert list(marks(page)) == ["ABS float32 on Gpu"]
    assert page.get_by_role("status").inner_text() == "1 of 12 results"


def test_search_finds_the_words_of_the_page(opened):
    page = opened(MATRIX)
    assert searched(page, "i8 conv") == ["CONV_2D qint8 on Npu", "CONV_2D int8 on Npu"]
    assert searched(page, "conv2d uint8") == ["CONV_2D quint8 on Npu"]
    assert searched(page, "crash") == ["ADD float32 on Npu"]
    assert searched(page, page.locator("#faults a strong").inner_text()) == ["ADD float32 on Npu"]
    assert searched(page, "gpu") == ["ABS float32 on Gpu"]
    assert searched(page, "NaN mul") == ["MUL float32 on Npu"]
    assert searched(page, "nowhere") == []


def test_reload_back_and_a_link_restore_the_filters_and_the_open_case(opened):
    page = opened(MATRIX)

    def state():
        shown = page.locator("dialog[open] details[open] .name").all_inner_texts()
        return page.get_by_label("Verdict").input_value(), len(marks(page)), shown

    page.get_by_label("Verdict").select_option("wrong")
    page.locator("#faults a", has_text="ABS").click()
    link = page.url
    page.reload()
    assert state() == ("wrong", 2, ["ABS-float32-nan"])
    page.go_back()
    page.get_by_role("dialog").wait_for(state="hidden")
    assert state() == ("wrong", 2, [])
    page.goto("about:blank")
    page.go_back()
    assert state() == ("wrong", 2, [])
    page.go_back()
    page.get_by_role("button", name="Clear filters").wait_for(state="hidden")
    assert state() == ("", 10, [])
    page.goto(link)
    open_case(page)
    assert state() == ("wrong", 2, ["ABS-float32-nan"])
    page.goto(f"{link.partition('#')[0]}#case=no_such&verdict=odd")
    assert "does not have" in page.get_by_role("alert").inner_text()
    assert state() == ("", 10, [])


def test_the_keyboard_alone(opened):
    page = opened(MATRIX)

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.ariaLabel")

    page.locator("#known a").focus()
    assert after("Tab") == "ABS float32 on Gpu: 1 unavailable"
    assert after("End", "ArrowDown") == "CONV_2D qint8 on Npu: 1 pass"  # past a blank cell
    assert after("ArrowDown", "Home", "PageUp") == "ABS float32 on Npu: 1 fail, 1 pass"
    after("Enter")
    open_case(page)
    after(*["Tab"] * 7, "Enter")
    assert "The largest error uses 25% of it" in open_case(page).inner_text()
    assert after("Escape") == "ABS float32 on Npu: 1 fail, 1 pass"
    assert (page.get_by_role("dialog").is_visible(), "case=" in page.url) == (False, False)


def test_the_drawer_pages_scrolls_and_stays_open_on_a_selection(opened):
    page = opened(document(*(result(f"ABS-float32-{i}") for i in range(250))))
    page.locator("td[title]").click()
    assert (open_case(page).count(), page.locator("dialog details").count()) == (1, 100)
    page.keyboard.press("PageDown")
    page.wait_for_function("() => document.querySelector('.sheet').scrollTop > 300")
    title = page.locator("#drawer-title").bounding_box()
    page.mouse.move(title["x"] + 60, title["y"] + 8)
    page.mouse.down()
    page.mouse.move(5, title["y"] + 8)
    page.mouse.up()
    page.get_by_role("button", name="Copy link").click()
    page.get_by_role("button", name="Copied").wait_for()
    page.get_by_role("button", name="Copy link").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == page.url
    page.get_by_role("button", name="Show 150 more").click()
    assert page.locator("dialog details").count() == 250
    page.locator("dialog summary").last.click()
    page.reload()
    assert open_case(page).locator(".name").inner_text() == "ABS-float32-99"
    page.mouse.click(5, 200)
    assert not page.get_by_role("dialog").is_visible()


def test_a_real_failure_shows_its_model_its_elements_and_a_command_that_works(opened, real, tmp_path):
    page = opened(real)
    page.locator("#faults a", has_text="RELU6").first.click()
    detail = open_case(page)
    wrong = next(each for each in real["results"] if each["case"] == detail.locator(".name").inner_text())
    shape = wrong["graphs"][0]["tensors"][0]["shape"]
    assert f"float32 {shape}" in detail.locator(".box.node", has_text="RELU6").inner_text()
    assert f"{wrong['worst'][0]['got']:.9g}" in detail.locator("tbody tr").first.inner_text()
    assert float(detail.locator(".values").inner_text()) == pytest.approx(
        float(wrong["worst"][0]["inputs"][0])
    )
    outside = sum(share > 1 for share in wrong["plot"]["shares"])
    assert detail.locator("path.outside").get_attribute("d").count("M") == outside > 0
    words = shlex.split(detail.locator("code").last.inner_text())
    assert words[:3] == ["tflite-harness", "repro", wrong["case"]]
    done = command(*shlex.split(detail.locator("code").first.inner_text())[1:], cwd=tmp_path)
    assert (done.returncode, f"FAIL {wrong['case']} on ReluForRelu6" in done.stdout) == (1, True)


def test_the_pictures_of_a_graph_and_of_two_sessions(opened, real):
    page = opened(real, fragment=f"case={ATTENTION}")
    graph = find_case(ATTENTION).build(find_profile("standard")).graph
    assert sorted(open_case(page).locator(".op strong").all_inner_texts()) == sorted(
        n.op for n in graph.nodes
    )
    page.locator(".arrow").first.wait_for(state="attached")
    read = [at for node in graph.nodes for at in node.inputs if graph.tensors[at].data is None]
    assert page.locator(".arrow").count() == len(read)
    page = opened(real, fragment=f"case={TWINS}")
    first, second = (each.inner_text() for each in open_case(page).get_by_role("group").all())
    assert all("scale" in text and "dilation_h_factor=" in text for text in (first, second))
    assert ("wrong output" in first, "wrong output" in second) == (False, True)


@pytest.mark.parametrize(
    "evidence",
    [
        {"wrong_output": {"run": 0, "session": 0, "output": 0, "bound_used": 2.5}},
        {"plot": {"against": "index", "x": [0, 1], "shares": [0.5, 2.5]}},  # all that older files have
    ],
)
def test_the_share_is_that_of_the_run_which_is_shown(opened, evidence):
    worst = [{"index": [1], "inputs": [], "expected": 1.0, "got": 1.25, "bound": 0.1}]
    page = opened(document(result(verdict="fail", bound_used=70.0, worst=worst, **evidence)))
    page.locator("#faults a").click()
    assert open_case(page).locator(".share").inner_text().startswith("2.5 ")
    assert "is 2.5 times the bound. In another run or output it is 70 times" in open_case(page).inner_text()


def test_a_large_graph_starts_small_and_shows_its_options_on_request(opened):
    tensors = [{"name": f"t{at}", "type": "float32", "shape": [2]} for at in range(41)]
    node = {"op": "ADD", "options": ["axis=3"], "under_test": True}
    nodes = [node | {"inputs": [at, 0], "outputs": [at + 1]} for at in range(40)]
    graph = {"title": "", "nodes": nodes, "more_nodes": 0, "tensors": tensors, "outputs": [40]}
    page = opened(document(result(verdict="crash", graphs=[graph])), fragment="case=RELU-float32-values")
    picture = open_case(page).get_by_role("group", name="40 nodes")
    assert ("axis=3" in picture.inner_text(), picture.bounding_box()["height"] < 600) == (False, True)
    page.get_by_label("Options, constants and scales").check()
    assert (picture.inner_text().count("axis=3"), page.locator(".arrow").count()) == (40, 80)


def test_declined_cases_and_the_support_table(opened):
    def case(op, verdict, rank):
        nodes = [f"{op} type=float32 rank={rank}"]
        return result(f"{op}-float32-rank_{rank}", verdict, tags=[], nodes=nodes, ops=[op])

    ranks = (case("ABS", "pass" if rank < 5 else "unsupported", rank) for rank in range(1, 8))
    support = 'format = 1\n[[supported]]\nops = "ABS"\ntypes = "float32"\nrank = { max = 4 }'
    page = opened(document(*ranks, case("NEG", "unsupported", 1), backends={"Npu": {"support": support}}))
    page.get_by_role("link", name="What Npu supports").click()
    assert " ".join(page.locator(".support tbody tr").inner_text().split()) == "ABS float32 rank up to 4 4 0"
    first, second = page.locator("#declined a").all_inner_texts()
    assert ("ABS" in first, "3 cases" in first, "NEG" in second) == (True, True, True)
    page.locator("#declined a").first.click()
    assert "ABS type=float32 rank=5" in open_case(page).inner_text()


def test_text_stays_text(opened):
    content = hostile_results()
    tensor = dict.fromkeys(("name", "type", "kind", "quantization", "values"), HOSTILE) | {"shape": [1]}
    node = {"op": HOSTILE, "inputs": [0, 1], "outputs": [1], "options": [HOSTILE], "under_test": True}
    graph = {"title": HOSTILE, "nodes": [node], "more_nodes": 0, "tensors": [tensor] * 2, "outputs": [1]}
    values = dict.fromkeys(("name", "values", "summary"), HOSTILE) | {"session": 0, "run": 0, "shape": [0]}
    content["results"][0] |= {"graphs": [graph], "inputs": [values | {"needed": [[0, 0]], "shown": [[0, 0]]}]}
    page = opened(content)
    page.locator("td[title]").first.click()
    open_case(page)
    for summary in page.locator("dialog details:not([open]) summary").element_handles():
        summary.click()
        open_case(page)
    assert page.locator("dialog pre").all_text_contents() == [visible(HOSTILE)] * 3
    assert page.locator(".op strong").text_content() == visible(HOSTILE)
    assert "9223372036854775807" in page.locator("dialog table").text_content()
    commands = [shlex.split(line) for line in page.locator("dialog code").all_text_contents()]
    assert all(visible(HOSTILE) in words for words in commands)
    page.reload()
    open_case(page)
    assert page.evaluate("[window.attacked, document.images.length]") == [None, 0]
    assert len(marks(page)) == 2


def test_sweeps_comparisons_and_fuzzing(opened):
    sweep, comparison = released("sweep"), released("compare")
    cell = {"low": [-128, 4], "high": [-125, 7], "error": "inf", "bound_used": "inf", "outside_bound": 2}
    comparison["nodes"][0] |= {"verdict": "fail", "bound_used": 9.0}  # it would come first as text
    graphs = [f"ABS-float32-fuzz_standard_0_{number}" for number in range(3)]
    wrong = (result(name, "fail", message="wrong\nthe cause: NEG-float32-fuzz_alone") for name in graphs[1:])
    page = opened(sweep, comparison, sweep | {"bins": [cell]}, document(result(graphs[0]), *wrong))
    first, second, third = page.locator("article").all()
    assert "19 outside the bound" in first.inner_text()
    assert first.locator("path.outside").first.get_attribute("d").count("M") == 19
    assert third.locator("path.outside").get_attribute("d").count("M") == 1
    assert second.locator("p").first.inner_text().startswith("The worst node is 2 (EXP, float32)")
    assert "share of bound" in second.locator("dt").all_inner_texts()
    second.get_by_role("button", name="share of bound").click()
    assert second.locator("table.sortable td:first-child").all_inner_texts()[:2] == ["2", "0"]
    assert page.locator("#fuzzing-0 a").inner_text().split()[1:] == ["NEG-float32-fuzz_alone", "2", "graphs"]
    links = page.locator("header .findings a").all()
    for link, target in zip(links, [first, second, third, page.locator("#fuzzing-0")], strict=True):
        link.click()
        assert 0 <= target.bounding_box()["y"] < page.viewport_size["height"]


def test_at_phone_width_nothing_is_cut_off_and_plots_keep_their_labels(opened, real):
    page = opened(
        real, released("sweep"), released("compare"), fragment="case=RELU6-float32-values", width=360
    )
    open_case(page).locator("figure text").first.wait_for()
    overflowing = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.className)"
    assert page.eval_on_selector_all("html, .sheet, .scroll, .matrix, .graph, pre", overflowing) == []
    heights = page.eval_on_selector_all(
        "figure text", "all => all.map(t => t.getBoundingClientRect().height)"
    )
    assert min(heights) >= 11
    page.goto(f"{page.url.partition('#')[0]}#case={ATTENTION}")
    page.get_by_role("group", name="9 nodes").wait_for()
    assert page.eval_on_selector_all(".sheet, .graph", overflowing) == []
