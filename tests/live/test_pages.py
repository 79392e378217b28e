"""The SVG and HTML files in Chromium. tests/pages/write.c constructs most of the runs."""

import functools
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx

from support import installed
from support.browser import LAPTOP, PHONE, Browser
from support.child import Workload
from support.tracer import Gilscope

MARKUP = "</script><img src=x onerror=alert(1)>]]><!--&\"'"
SVG = "{http://www.w3.org/2000/svg}"
FILES = ["run.svg", "run.html", "diff.html"]
Pages = Callable[[str], Path]


@pytest.fixture(scope="module")
def chromium() -> Iterator[Browser]:
    started = Browser()
    yield started
    started.driver.quit()


@pytest.fixture
def browser(chromium: Browser) -> Iterator[Browser]:
    yield chromium
    assert chromium.complaints() == []


@pytest.fixture(scope="module")
def pages(tmp_path_factory: pytest.TempPathFactory) -> Pages:
    """pages(run) is a directory with FILES."""
    writer = installed.ROOT / "build/write-pages"
    assert writer.exists(), f"run make {writer}"

    @functools.cache
    def write(run: str) -> Path:
        directory = tmp_path_factory.mktemp(run)
        subprocess.run([writer, run, directory], check=True, timeout=120)
        return directory

    return write


def near(share: float) -> object:
    return approx(share, abs=0.005)


def test_svg_is_a_whole_picture_without_scripts(browser: Browser, pages: Pages) -> None:
    path = pages("shop") / "run.svg"
    boxes = {}
    for group in ElementTree.parse(path).find(f"{SVG}g[@id='picture']"):
        widths = {rect.get("class"): float(rect.get("width")) for rect in group.iter(f"{SVG}rect")}
        seconds = {tone: round(width / 1176 * 30, 1) for tone, width in widths.items()}
        boxes[group.find(f"{SVG}text").text] = (group.get("class"), seconds)
    assert boxes["fetch"] == ("own", {"tone3": 6})
    assert boxes["ping"] == ("own", {"tone1": 6})
    assert boxes["_worker"] == ("library", {"tone4": 10})
    assert boxes["handle_request"] == ("library", {"tone0": 3, "tone1": 6, "tone3": 6})

    browser.open(path, scripts=False)
    assert not browser.all(".box")
    for group in browser.all("#picture g"):
        parts = [rect.rect for rect in group.find_elements("tag name", "rect")]
        label = group.find_element("tag name", "text").rect
        assert parts[0]["x"] < label["x"]
        assert label["x"] + label["width"] < parts[-1]["x"] + parts[-1]["width"]
    header = " ".join(browser.texts("svg > text"))
    assert "17 stacks" in header and "2.00ms" in header


@pytest.mark.parametrize("name, seconds", [("run.svg", 30), ("run.html", 20)])
def test_zoom_search_and_tooltips(browser: Browser, pages: Pages, name: str, seconds: int) -> None:
    browser.open(pages("shop") / name)
    assert browser.shares()["handle_request"] == near(15 / seconds)
    browser.hover(browser.box("fetch"))
    for part in ["/srv/shop/db.py:5", "6.00s", "100.0% asleep", "holder (100)"]:
        assert part in browser.text("#tip")

    browser.click(browser.box("handle_request"))
    assert browser.shares()["ping"] == near(0.4) and "export" not in browser.shares()
    browser.click("#reset")
    assert browser.shares()["export"] == near(5 / seconds)

    browser.click("#search")
    browser.press("JSON/")
    assert browser.texts(".found span") == ["dumps", "dumps"]
    assert f"Found in {800 / seconds:.1f}%" in browser.text("#status")

    browser.click("#inverted")
    assert browser.shares()["[on-cpu]"] == near(8 / seconds)
    assert browser.texts(".found span") == ["dumps"]


@pytest.mark.parametrize("name", ["run.svg", "run.html"])
def test_keyboard(browser: Browser, pages: Pages, name: str) -> None:
    keys = browser.open(pages("shop") / name).keys
    browser.press("/", keys.TAB, keys.TAB, keys.TAB)
    browser.press(keys.DOWN, keys.DOWN, keys.RIGHT, keys.RIGHT, keys.LEFT, keys.RIGHT)
    assert browser.text("#tip strong") == "render"
    browser.press(keys.ENTER)
    assert browser.shares()["dumps"] == near(1)
    browser.press(keys.UP)
    assert browser.text("#tip strong") == "handle_request"
    browser.press(keys.ESCAPE)
    assert "export" in browser.shares()


def test_finding_leads_to_its_stacks(browser: Browser, pages: Pages) -> None:
    browser.open(pages("shop") / "run.html")
    assert "fetch" in browser.text("#verdict h1") + browser.text(".lede")
    assert browser.texts(".finding .badge") == ["1. blocked-holding"]
    browser.choose("#thread", "cron")
    browser.click(".finding [data-graph^=culprits]")
    assert browser.shares() == dict.fromkeys(
        ["all", "handle_request", "checkout", "fetch"], near(1)
    )
    top = browser.run("return document.getElementById('boxes').getBoundingClientRect().top")
    assert 0 < top < LAPTOP[1]
    assert browser.one("#linked[aria-pressed=true]").text == "1. blocked-holding"
    browser.click(".finding [data-graph^=victims]")
    assert set(browser.shares()) == {"all", "handle_request", "ping"}
    browser.click("#time tr:last-child a")
    assert set(browser.shares()) == {"all", "_worker", "[sleep]"}


def test_views_and_filters(browser: Browser, pages: Pages) -> None:
    browser.open(pages("shop") / "run.html")
    totals = {}
    for tab in browser.all("#tabs .view"):
        browser.click(tab)
        totals[tab.get_attribute("data-graph")] = browser.text("#status").split(",")[0]
    assert totals == {
        "wall": "all: 20.0s",
        "cpu": "all: 8.00s",
        "offcpu": "all: 12.0s",
        "gil-wait": "all: 6.00s",
        "gil-blame": "all: 6.00s",
        "gil-held": "all: 6.00s",
        "lock-blame": "No time to show",
    }
    browser.click("#tabs [data-graph=wall]")
    browser.choose("#process", "app (100)")
    assert browser.shares()["handle_request"] == near(1)
    browser.click("#idle")
    assert browser.shares()["_worker"] == near(0.4)
    browser.choose("#thread", "waiter")
    assert browser.shares()["ping"] == near(6 / 9)
    browser.choose("#process", "app (200)")
    assert browser.shares()["export"] == near(1)
    browser.click("#threads tbody tr:nth-child(3) a")
    assert browser.shares()["fetch"] == near(1)


def test_tables_and_charts_need_no_script(browser: Browser, pages: Pages) -> None:
    browser.open(pages("shop") / "run.html", scripts=False)
    waiter = browser.texts("#threads tbody tr:nth-child(2) td")
    assert waiter[:8] == ["waiter (101)", "", "33.3%", "66.7%", "0.0%", "0.0%", "0.0%", "100"]
    running = browser.texts("#history .card > .series .tone0 title")
    assert (running[0], running[60]) == ("0.20 at 0s", "0.80 at 5.00s")
    assert browser.texts("#histograms td") == ["1.02ms to 2.05ms", "99", "1.05s to 2.10s", "1"]
    assert "17 stacks" in browser.text("#notes") and "2.00ms" in browser.text("#notes")


def test_differential_graph(browser: Browser, pages: Pages) -> None:
    browser.open(pages("shop") / "diff.html")
    assert browser.texts("#findings .badge") == ["went"]
    assert browser.texts(".shrank span") == ["all", "handle_request", "ping", "[gil-wait]"]
    assert not browser.texts(".grew span")
    browser.hover(browser.box("ping"))
    assert "0.6 before, 0 after" in browser.text("#tip")
    browser.choose("#widths", "Widths after")
    assert browser.shares()["fetch"] == near(6 / 14) and "ping" not in browser.shares()


@pytest.mark.parametrize("name", ["run.html", "diff.html"])
def test_themes_and_phones(browser: Browser, pages: Pages, name: str) -> None:
    background = "return getComputedStyle(document.body).backgroundColor"
    light = browser.open(pages("shop") / name).run(background)
    browser.open(pages("markup") / name, PHONE, "dark")
    assert browser.run(background) != light
    browser.click("#theme")
    assert browser.run(background) == light
    assert browser.run("return document.documentElement.scrollWidth") <= PHONE[0]


@pytest.mark.parametrize("name", FILES)
def test_names_stay_text(browser: Browser, pages: Pages, name: str) -> None:
    browser.open(pages("markup") / name)
    browser.hover(browser.box(f"function{MARKUP}"))
    assert f"/srv/file{MARKUP}" in browser.text("#tip")
    assert browser.box("\\x01\uffff")
    assert not browser.all("img") and len(browser.all("script")) == 2
    if name != "diff.html":
        assert MARKUP in browser.text("#tip div:last-child")
    if name == "run.html":
        for place in ["title", ".subject", ".finding", "#process", "#thread", "#threads"]:
            assert MARKUP in browser.text(place)


def test_a_long_trunk_of_libraries_is_slim_until_zoomed(browser: Browser, pages: Pages) -> None:
    browser.open(pages("deep") / "run.html")
    assert set(browser.shares()) == {"all", "view", "[on-cpu]"}
    browser.click(browser.all(".box")[1])
    assert browser.texts(".box span").count("middleware") == 40


@pytest.mark.parametrize("name", FILES)
def test_empty_run(browser: Browser, pages: Pages, name: str) -> None:
    assert browser.open(pages("empty") / name).text("#status") == "No time to show"


@pytest.mark.parametrize("name", FILES)
def test_50000_stacks_fit_and_keep_their_time(browser: Browser, pages: Pages, name: str) -> None:
    path = pages("large") / name
    assert path.stat().st_size < 5_000_000
    total = "30 before, 30 after" if name == "diff.html" else "all: 300s"
    assert total in browser.open(path).text("#status")
    assert browser.all(".box.thin") and len(browser.all(".box")) < 10_000
    browser.click("#inverted")
    assert browser.shares()["hot_leaf"] == near(1)


def test_names_of_a_real_process(
    browser: Browser, gilscope: Gilscope, workload: Callable[..., Workload], tmp_path: Path
) -> None:
    files = [tmp_path / "run.svg", tmp_path / "run.html"]
    target = workload("markup_names.py", MARKUP)
    gilscope.trace("record", target, "-o", files[0], "-o", files[1])
    for path in files:
        browser.open(path).hover(browser.box(f"function{MARKUP}"))
        for named in ["file", "thread"]:
            assert f"{named}{MARKUP}" in browser.text("#tip")
        assert not browser.all("img")
    assert browser.all("#history rect") and browser.all("#histograms .columns")
