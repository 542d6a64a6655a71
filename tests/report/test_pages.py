"""The HTML pages, in a real browser."""

import json
import re
import shutil

import pytest

import cubevec as cv
from cubevec.report.document import Bullets, Code, Document, FileLinks, Plot, Section, TextTable
from cubevec.report.page import html_page
from cubevec.report.plots.style import literal, new_figure

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")

LANE_PX, AXIS_PX, LABELS_PX = 28, 40, 128


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a file offline. No script may fail, and nothing else may be fetched."""
    page, faults, requests = browser.new_page(offline=True, viewport={"width": 1250, "height": 1500}), [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_file(path):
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
    assert page.inner_text(".title b") == awkward_name
    assert "Bound by" in page.inner_text("header .verdict")
    titles = page.locator("h4").all_inner_texts()
    assert {"Timeline", "Critical path", "Traffic and buffers", "Roofline", "Blocks", "Inputs"} <= set(titles)
    assert page.inner_text("pre") == (saved_run[0] / "case.yaml").read_text(encoding="utf-8")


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
        Plot(lambda: figure, name),
        Code(name),
        Bullets([name]),
    ]
    links = FileLinks([(name, "javascript:alert(1)")])
    (tmp_path / "page.html").write_text(
        html_page(Document(name, name, [Section(name, [*parts, links])])), encoding="utf-8"
    )
    page = visit(tmp_path / "page.html")
    for selector in (".verdict", "h4", "section > p", "th", "td", "figcaption", "pre", "li", "a"):
        assert page.locator(selector).first.inner_text() == name
    assert "The first 2,000 of 2,001 rows." in page.inner_text("body")
    assert page.evaluate("document.links[0].protocol") == "file:"
