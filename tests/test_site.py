"""The built manual works in Chromium, served as `make docs` serves it, and in Firefox from disk."""

import functools
import json
import os
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import protocols
import streamlb as sl
from streamlb.names import GROUPS

SITE = Path(__file__).parent.parent / "site"
pytestmark = pytest.mark.slow

# Every page has the same width, so all the tables are laid out in one of them, which is far cheaper than opening each.
TOO_WIDE = """tables => {
    const article = document.querySelector("article");
    article.innerHTML = tables;
    const edge = article.getBoundingClientRect().right + 1;
    return [...article.querySelectorAll("tr:has(th)")]
        .filter(header => header.lastElementChild.getBoundingClientRect().right > edge)
        .map(header => header.innerText);
}"""


# Without a mathematical font, subscripts stay on the baseline and roots float.
MISPLACED = """async () => {
    await document.fonts.load('1em "Manual Math"');
    const box = element => element.getBoundingClientRect();
    const all = selector => [...document.querySelectorAll(selector)];
    const shipped = [...document.fonts].find(font => font.family.includes("Manual Math"));
    const faults = shipped?.status == "loaded" ? [] : ["no font"];
    for (const {children: [base, script], outerHTML} of all("article msub")) {
        const em = parseFloat(getComputedStyle(base).fontSize);
        if (!getComputedStyle(base).fontFamily.includes("Manual Math")) faults.push(outerHTML);
        const drop = box(script).bottom - box(base).bottom;
        if (/^[uxzwrACMLP]$/.test(base.textContent) && drop < 0.08 * em) faults.push(outerHTML);
    }
    return all("article msub").length ? faults : ["no formulas"];
}"""


@pytest.fixture
def site():
    if not (SITE / "index.html").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the manual has not been built; run `make site`")
    return SITE


@pytest.fixture
def address(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_search_formulas_and_tables_work_with_no_network(browser, address):
    page, remote = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.route(lambda url: not url.startswith(address), lambda route: (remote.append(route.request.url), route.abort()))

    page.goto(address + "floor-proof.html")
    assert page.evaluate(MISPLACED) == []

    page.click(".md-search__button")
    page.keyboard.type("Hellinger", delay=20)
    page.locator("a[href*='information.html']", has=page.locator("mark")).first.wait_for()
    for name in ["sl.Fixed", "sl.frontier", "sl.check", "protocols.StateRelay", "sl.theory.least_cost", "write_report"]:
        page.keyboard.press("Control+A")
        page.keyboard.insert_text(name)
        page.locator(f"ol > li:nth-child(-n + 3) a[href*='api/'][href$='.{name.split('.')[-1]}']").first.wait_for()

    pages = "".join(path.read_text(encoding="utf-8") for path in SITE.rglob("*.html"))
    assert re.findall(r"\$\$.{0,40}|<mi>\\\w+", pages) == []  # formulas that were not typeset
    tables = re.findall(r"<table>.*?</table>", pages, re.DOTALL)
    assert tables
    assert page.evaluate(TOO_WIDE, "".join(f"<div>{table}</div>" for table in tables)) == []
    assert remote == []


def test_every_public_name_heads_an_entry(site):
    items = json.loads((site / "search.json").read_text(encoding="utf-8"))["items"]
    headings = {item["title"].split()[0] for item in items if item["location"].startswith("api/") and item["title"]}
    names = {
        "write_report",
        "Section",
        *(f"sl.{name}" for group in GROUPS for name in group.names),
        *(f"protocols.{name}" for name in protocols.__all__),
        *(f"sl.{module}.{name}" for module in ("theory", "plots", "studies") for name in getattr(sl, module).__all__),
    }
    assert names - headings <= {"sl.theory.mra"}  # a module, whose names have entries of their own


def test_formulas_and_the_replay_work_in_firefox(firefox, site, tmp_path):
    firefox.navigate((site / "floor-proof.html").as_uri())
    assert firefox.execute_script(f"return ({MISPLACED})()", sandbox=None) == []

    result = protocols.SignVote(machines=3).run(np.array([[1.0, -1.0], [-1.0, -1.0], [1.0, 1.0]]))
    result.replay().save(tmp_path / "replay.html")
    firefox.navigate((tmp_path / "replay.html").as_uri())
    page_down, written = "\ue00f", []
    for _ in result.turns:
        written.append(firefox.find_element("css selector", ".slb-board .slb-now").text)
        firefox.actions.sequence("key", "keyboard").send_keys(page_down).perform()
    assert written == ["10", "00", "11"]
