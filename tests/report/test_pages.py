"""The HTML pages, in a real browser."""

import json
import re
import shutil

import pytest

import cubevec as cv
from cubevec.report.document import Bullets, Document, FileLinks, Plot, Section, TextTable, Verbatim
from cubevec.report.page import html_page
from cubevec.report.plots.style import literal, new_figure

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")

LANE_PX, AXIS_PX, LABELS_PX = 28, 40, 128
PHONE_PX = 390


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a file offline. No script may fail, and nothing else may be fetched."""
    page, faults, requests = browser.new_page(offline=True, has_touch=True), [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_file(path, width=1250):
        page.set_viewport_size({"width": width, "height": 1500 if width > PHONE_PX else 844})
        page.goto(path.as_uri())
        return page

    yield open_file
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0) && !window.ran")
    page.close()
    assert faults == [] and len([url for url in requests if not url.startswith(("data:", "blob:"))]) == 1


def view_us(page):
    return tuple(map(float, re.match(r"([\d.]+) to ([\d.]+)", page.inner_text(".status")).groups()))


def point_at(page, lane, share):
    page.locator("canvas").scroll_into_view_if_needed()
    box = page.locator("canvas").bounding_box()
    x = box["x"] + LABELS_PX + share * (box["width"] - LABELS_PX)
    y = box["y"] + AXIS_PX + (lane + 0.5) * LANE_PX
    page.mouse.move(x, y)
    return x, y


def test_the_verdict_comes_first_and_names_stay_text(visit, saved_run, awkward_name):
    page = visit(saved_run[0] / "report.html")
    page.wait_for_selector("canvas")
    assert page.inner_text("h1") == awkward_name
    assert "Bound by" in page.inner_text("header .verdict")
    titles = page.locator("h2").all_inner_texts()
    assert {
        "Timeline",
        "Critical path",
        "Traffic and buffers",
        "Roofline",
        "Blocks",
        "Repeat this run",
    } <= set(titles)
    assert page.locator("pre").last.inner_text() == (saved_run[0] / "case.yaml").read_text(encoding="utf-8")


def test_the_timeline_zooms_about_the_pointer_and_pans(visit, saved_run):
    page = visit(saved_run[0] / "report.html")
    page.wait_for_selector("canvas")
    _, whole_us = view_us(page)
    x, y = point_at(page, 1, 0.75)
    page.mouse.wheel(0, -600)
    page.wait_for_function("() => !document.querySelector('.status').textContent.startsWith('0.000')")
    start, end = view_us(page)
    assert end - start < whole_us / 3
    assert start + 0.75 * (end - start) == pytest.approx(0.75 * whole_us, rel=0.01)
    page.mouse.down()
    page.mouse.move(x + 300, y)
    page.mouse.up()
    assert view_us(page)[0] < start and view_us(page)[1] - view_us(page)[0] == pytest.approx(
        end - start, abs=0.01
    )
    page.click("button:text-is('Whole run')")
    assert view_us(page) == (0, whole_us)


def test_a_tooltip_gives_the_instruction_and_its_wait_as_the_trace_does(visit, saved_run):
    events = json.loads((saved_run[0] / "trace.json").read_text())["traceEvents"]
    first = next(event for event in events if event["name"].startswith("multiply"))
    page = visit(saved_run[0] / "report.html")
    page.wait_for_selector("canvas")
    point_at(page, 3, (first["ts"] - first["args"]["idle_before_ns"] / 2e3) / view_us(page)[1])
    tooltip = page.inner_text(".tooltip")
    assert tooltip.startswith("cube0 CUBE") and f"next: {first['name']}" in tooltip
    assert f"before it: {first['args']['idle']}" in tooltip


def test_ten_million_instructions_make_a_small_page_that_says_it_summarises(visit, tmp_path):
    tiles = {"tile_m": 128, "tile_n": 128, "tile_k": 256, "l0_k": 32}
    result = cv.run(chip="atlas-300i-a2", m=4096, n=5120, k=25600, engine="compiled", out=tmp_path, **tiles)
    assert result.instructions > 10_000_000
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    page = visit(tmp_path / "report.html")
    page.wait_for_selector("canvas")
    assert "summarised" in page.inner_text(".status") and "The rest are summarised" in page.inner_text("body")
    point_at(page, 3, 0.5)
    busy = re.search(r"summarised: (\d+)% busy", page.inner_text(".tooltip"))[1]
    assert int(busy) == pytest.approx(100 * result.utilization["cube"], abs=10)
    page.click("button:text-is('Instructions')")
    point_at(page, 3, 0.5)
    assert "multiply" in page.inner_text(".tooltip")


def test_any_page_keeps_every_part_as_text(visit, tmp_path, awkward_name):
    name, figure = awkward_name, new_figure(3, 2)
    figure.subplots().set_title(literal(name))
    parts = [
        name,
        TextTable([name], [[name]] * 2001),
        Plot(lambda: figure, name, caption=name),
        Verbatim(name),
        Bullets([name]),
    ]
    links = FileLinks([(name, "javascript:alert(1)")])
    (tmp_path / "page.html").write_text(
        html_page(Document(name, name, [Section(name, [*parts, links])])), encoding="utf-8"
    )
    page = visit(tmp_path / "page.html")
    for selector in (".verdict", "h2", "section > p", "th", "td", "figcaption", "pre", "li", "a"):
        assert page.locator(selector).first.inner_text() == name
    assert page.get_attribute("img", "alt") == name
    assert "The first 2,000 of 2,001 rows." in page.inner_text("body")
    assert page.evaluate("document.links[0].protocol") == "file:"


def timeline_of(visit, folder, width=1250):
    page = visit(folder / "report.html", width)
    page.wait_for_selector("canvas")
    return page


def multiplications(folder):
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    multiplying = [event for event in events if event["name"].startswith("multiply")]
    return [event for event in multiplying if event["tid"] == multiplying[0]["tid"]]


def chosen_us(page):
    return float(re.search(r" at ([\d.]+) µs", page.inner_text(".details"))[1])


def test_the_keys_step_through_a_lanes_instructions(visit, saved_run):
    page, (first, second, *_) = timeline_of(visit, saved_run[0]), multiplications(saved_run[0])
    page.select_option("select", "cube0")
    page.focus("button:text-is('Next')")
    for key in ("Tab", "Enter", *["ArrowUp"] * 4, *["ArrowDown"] * 3):
        page.keyboard.press(key)
    assert page.inner_text(".details").startswith("cube0 CUBE")
    for key, event in (("ArrowRight", first), ("ArrowRight", second), ("ArrowLeft", first)):
        page.keyboard.press(key)
        assert chosen_us(page) == pytest.approx(event["ts"] + event["dur"] / 2, abs=0.002)
        assert event["name"] in page.inner_text(".details")
    for key in "+++":
        page.keyboard.press(key)
    start, end = view_us(page)
    assert 0 < start < first["ts"] < end
    page.keyboard.press("Shift+ArrowLeft")
    assert view_us(page)[0] < start
    page.keyboard.press("Escape")
    assert "Tap or click" in page.inner_text(".details")


def test_on_a_phone_a_tap_gives_the_details_and_buttons_step(visit, saved_run):
    page, first = timeline_of(visit, saved_run[0], PHONE_PX), multiplications(saved_run[0])[0]
    waiting_us = first["ts"] - first["args"]["idle_before_ns"] / 2e3
    page.touchscreen.tap(*point_at(page, 3, waiting_us / view_us(page)[1]))
    assert f"next: {first['name']}" in page.inner_text(".details")
    box = page.locator(".details").bounding_box()
    assert box["x"] + box["width"] <= PHONE_PX and box["y"] + box["height"] <= 845
    page.tap("button:text-is('Next')")
    assert chosen_us(page) == pytest.approx(first["ts"] + first["dur"] / 2, abs=0.002)


def test_the_timeline_leaves_the_page_its_scrolling_and_the_browser_its_zoom(visit, saved_run):
    page = timeline_of(visit, saved_run[0])
    point_at(page, 1, 0.5)
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, 300)
    page.wait_for_function(f"() => scrollY > {top}")
    page.click("button:text-is('Zoom in')")
    view = view_us(page)
    page.evaluate("addEventListener('keydown', (event) => { window.taken ||= event.defaultPrevented; })")
    for key in ("Control+-", "Meta+-", "Control+=", "Alt+ArrowUp"):
        page.press("canvas", key)
    assert view_us(page) == view and not page.evaluate("window.taken")


def test_a_wait_that_outlasts_the_window_keeps_its_cause(visit, saved_run, tmp_path):
    first = multiplications(saved_run[0])[0]
    window_us = (0, first["ts"] - first["args"]["idle_before_ns"] / 2e3)
    cv.load_result(saved_run[0]).save(tmp_path, window_us=window_us)
    assert '"multiply' not in (tmp_path / "trace.json").read_text()
    page = timeline_of(visit, tmp_path)
    point_at(page, 3, 0.995)
    assert f"before it: {first['args']['idle']}" in page.inner_text(".tooltip")


def test_an_empty_stretch_of_a_lane_says_why_it_is_empty(visit, saved_run):
    page, result = timeline_of(visit, saved_run[0]), cv.load_result(saved_run[0])
    dequant_us, matmul_us, _ = (stage.time_us for stage in result.stages)
    for lane, time_us, why in (
        (3, dequant_us / 2, "this stage has no work for this pipe"),
        (3, dequant_us + 0.5, "still being launched"),
        (1, dequant_us + matmul_us - 0.1, "idle in the tail"),
    ):
        point_at(page, lane, time_us / result.time_us)
        assert why in page.inner_text(".tooltip")


def page_of(folder, *parts):
    (folder / "page.html").write_text(html_page(Document("A", "", [Section("", parts)])), encoding="utf-8")
    return folder / "page.html"


@pytest.mark.parametrize(
    "ascending",
    [
        ["-3", "2.5e-05", "9", "10", "1,024.5", "1e+15", "failed", ""],
        ["-20.0%", "0", "<0.1%", "0.1%", "+9.5%", "+10.0%", "-"],
        ["0.98x", "2.00x", "10.00x"],
        ["64x128", "128x64", "128x256"],
    ],
)
def test_a_column_sorts_by_value_from_the_keyboard_and_goes_back(visit, tmp_path, ascending):
    cells = ascending[1::2] + ascending[::2]
    page = visit(page_of(tmp_path, TextTable(["a"], [[cell] for cell in cells])))
    known = [cell for cell in ascending if cell not in ("failed", "", "-")]
    page.keyboard.press("Tab")
    for order, expected in (
        ("ascending", ascending),
        ("descending", known[::-1] + ascending[len(known) :]),
        ("none", cells),
    ):
        page.keyboard.press("Enter")
        assert (page.get_attribute("th", "aria-sort"), page.locator("td").all_text_contents()) == (
            order,
            expected,
        )


def test_a_long_table_says_what_it_hides_and_sorts_all_of_it(visit, tmp_path):
    page = visit(page_of(tmp_path, TextTable(["a"], [[300 - row] for row in range(300)], ())), PHONE_PX)
    assert "Showing 40 of 300 rows." in page.inner_text("body")
    page.tap("th")
    assert page.locator("td:visible").all_inner_texts() == [str(number) for number in range(1, 41)]
    page.tap("button:text-is('Show all')")
    assert page.locator("td:visible").count() == 300
    assert page.eval_on_selector(".scroll", "(box) => box.scrollHeight <= box.clientHeight + 1")


def test_a_wide_table_says_so_and_scrolls_from_the_keyboard(visit, tmp_path):
    page = visit(page_of(tmp_path, TextTable(["a"] * 12, [["1,000,000"] * 12])), PHONE_PX)
    page.wait_for_selector(".sideways")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.wait_for_function("() => document.querySelector('.scroll').scrollLeft > 0")
    page.set_viewport_size({"width": 1250, "height": 844})
    page.wait_for_selector(".sideways", state="detached")


def test_on_a_phone_each_pipes_stalls_are_on_screen_and_plots_enlarge(visit, saved_run):
    page = timeline_of(visit, saved_run[0], PHONE_PX)
    cells = page.locator("section:has(h2:text('Where each pipe')) td")
    rights = cells.evaluate_all("(cells) => cells.map((cell) => cell.getBoundingClientRect().right)")
    assert len(rights) > 30 and max(rights) <= PHONE_PX
    page.tap("button:text-is('Enlarge')")
    assert page.eval_on_selector("img", "(image) => image.width === image.naturalWidth")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_PX


SMALL = {"chip": "ascend-910b1", "m": 16, "n": 64, "k": 64}
HERE = {"workers": 1, "store": False}
KINDS = {
    "comparison": lambda: cv.compare(cv.run(SMALL, name="a" * 90), cv.run(SMALL, n=128)),
    "sweep": lambda: cv.sweep(SMALL, vary={"n": [64, 128], "chip.l2.size_mib": [8, 16]}, **HERE),
    "model": lambda: cv.model("Qwen3-30B-A3B", chip="h100-sxm", workers=1),
    "tune": lambda: cv.tune(SMALL, space={"tile_n": [32]}, **HERE),
    "explain": lambda: cv.explain(SMALL, **HERE),
    "validate": lambda: cv.validate("library", sample=3, workers=1),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_page_answers_first_and_fits_a_phone(visit, tmp_path, kind):
    KINDS[kind]().save(tmp_path)
    page = visit(tmp_path / "report.html", PHONE_PX)
    verdict = page.locator(".verdict").bounding_box()
    assert verdict["y"] + verdict["height"] < 844 and page.locator("h1").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_PX
    assert page.evaluate("[...document.images].every((image) => image.alt.length > 10)")
