"""The terminal, the notebook and the page say the same of a result, and only what its trials support."""

import dataclasses
import math
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import streamlb as sl
from streamlb.cli import terminal
from streamlb.experiments.inference.bounds import floors_of
from streamlb.experiments.inference.fit import fit_exponents
from streamlb.model.method import STREAMING
from streamlb.presentation import conclusions, display, plots, report, wording
from streamlb.presentation.report import write_report
from tests.experiments.subjects import Needs, Sum, Work

PROBLEM, TRACE = sl.TensorPCA(d=8, k=4), sl.PartialTrace(passes=4)


@pytest.fixture(scope="module")
def mixed():
    """Two studies with no fit come first, so that a figure which skips them could shift the others' colours."""
    return [
        sl.measure(PROBLEM, TRACE, d=[8, 16], seconds=0, label="unfinished"),
        sl.measure(PROBLEM, TRACE, d=[16, 32], max_n=8, label="censored"),
        sl.measure(PROBLEM, TRACE, d=[4, 6, 8, 64], precision=0.8, max_n=1024, label="fitted"),
    ]


def fit_of(sizes, passes=lambda d: 1, words=lambda d: d):
    rows = [{"N": d, "T": passes(d), "s": 20 * words(d), "words": words(d)} for d in sizes]
    rows = [row | {"product": row["N"] * row["T"] * row["s"]} for row in rows]
    return fit_exponents(sizes, rows, [[row] for row in rows], 0.95)[0]


@pytest.mark.parametrize("sizes", [(4, 6, 8), (6, 8, 10, 12), (8, 16, 32)])
def test_no_power_is_fitted_to_an_exponential(sizes):
    memory, passes = fit_of(sizes, words=lambda d: 2 ** (d - 1) + 2), fit_of(sizes, passes=lambda d: 2**d)
    assert (memory.exponential, set(memory.exponents)) == (("s",), {"eta", "tau"})
    assert (passes.exponential, set(passes.exponents)) == (("T",), {"eta", "mu", "mu_words"})
    for words in lambda d: d**6, lambda d: d**4 + 9 * d, lambda d: d + 100, lambda d: math.comb(d, 3):
        assert fit_of(sizes, words=words).exponential == ()


def test_floors_are_the_best_known_and_say_something():
    floors = floors_of(sl.TensorPCA(d=32, k=4), 2000, STREAMING)
    assert floors == pytest.approx({"floor_N": 12.323, "floor_s": 11.13, "floor_product": 2000 * 11.13}, rel=1e-3)
    weak = sl.AsymmetricTensorPCA(d=100, k=4, snr=0.1)
    assert floors_of(weak, 10**5, STREAMING)["floor_product"] == pytest.approx(8.986e9, rel=1e-2)
    assert floors_of(sl.TensorPCA(d=4, k=4), 20, STREAMING) == {}


@pytest.mark.slow
def test_methods_tell_only_what_was_done(mixed):
    unfinished, censored, fitted = (" ".join(study.methods) for study in mixed)
    assert "time budget" in unfinished
    assert "time budget" not in censored + fitted
    for step in "Bayesian", "bootstrap":
        assert [step in text for text in (unfinished, censored, fitted)] == [False, False, True]
    assert "over d = 4, 6, 8." in fitted


def series_colours(ax):
    return {bars.get_label().split()[0].rstrip(":"): bars.lines[0].get_color() for bars in ax.containers}


def test_a_result_keeps_its_colour(mixed):
    scaling, diagram = plots.new_figure(2).axes
    colour = series_colours(plots.scaling(mixed, scaling))["fitted"]
    assert series_colours(plots.phase_diagram(mixed, diagram)) == {"fitted": colour}
    assert [series_colours(drawn.figure)["fitted"] for drawn in report.compared(mixed[1:], mixed)] == [colour] * 3


def test_results_that_are_described_alike_get_distinct_names(mixed):
    assert len(set(wording.names_of([mixed[0], dataclasses.replace(mixed[0])]))) == 2


@pytest.mark.slow
def test_a_page_of_finished_unfinished_and_censored_results(mixed, page, tmp_path, capsys):
    page.goto(write_report(mixed, tmp_path / "mixed.html").as_uri())
    assert f"in N·T·s is {mixed[2].fit.total} for fitted" in first_screen(page, tmp_path / "mixed.html")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert "unfinished is incomplete: time ran out in 2 of 2 cells" in page.inner_text("body")
    assert page.locator(".call").all_inner_texts() == [study.call for study in mixed]
    assert page.locator(".exponents tbody tr").last.locator("td").all_inner_texts()[1:] == ["", "", "4, 6, 8"]
    assert "curves and bars" not in page.inner_text("#result-2")
    for number, study in enumerate(mixed, 1):
        part = page.locator(f"#result-{number}")
        memory = part.locator(".cells tbody td:nth-child(5)").all_inner_texts()
        assert [text == "" for text in memory] == study.table["censored"].tolist() == study.table["s"].isna().tolist()
        terminal.show(study)
        views = [" ".join(text.split()) for text in (part.inner_text(), repr(study), capsys.readouterr().out)]
        assert all(line in view for line in conclusions.findings(study) for view in views)
    assert "No threshold was found at d = 64." in views[0]


def test_the_reported_command_reproduces_the_result(cli, monkeypatch):
    monkeypatch.setattr(sl.studies.Findings, "save", lambda *_, **__: [])
    sweep = ("sweep", "PartialTrace(passes=4)", "--problem", "TensorPCA(k=4, prior='sphere')", "-g", "d=4,6")
    cli(*sweep, "-g", "N=8..32*4", "--trials", 3, "--seed", 7, "--dense", "--out", "private", "-q")
    with sl.Store("private/trials.sqlite") as store:
        (first,) = store.results()
    assert "private" not in first.call
    cli(*shlex.split(first.call)[1:])
    with sl.Store("results/trials.sqlite") as store:
        (again,) = store.results()
    assert (again.call, again.table["overlap"].tolist()) == (first.call, first.table["overlap"].tolist())
    assert " ".join(cli("report", "--list").stdout.split()).endswith("d = 4, 6; N = 8, 32 complete 7 12")


@pytest.mark.slow
def test_results_of_the_first_release_still_render(cli):
    shutil.copy(Path(__file__).parent.parent / "experiments" / "released.db", "old.db")
    cli("report", "old.db")
    text = Path("report.html").read_text(encoding="utf-8")
    with sl.Store("old.db") as store:
        for result in store.results():
            assert wording.status(result) in text
            if result.kind != "rates":
                assert (display.shown(result)["s"] == "").tolist() == result.table["censored"].tolist()


def test_a_study_that_0_2_0_saved_sets_nothing_aside(tmp_path):
    with sl.Store(shutil.copy(Path(__file__).with_name("released-0.2.0.db"), tmp_path)) as store:
        (study,) = store.results()
    x, y = np.log(study.table["d"]), np.log(study.table["product"])
    assert study.bound.distance == pytest.approx(np.polyfit(x, y, 1)[0] - 3)
    assert study.bound.in_words.value == pytest.approx(3.35507)
    assert study.last_slope.value == pytest.approx((y[2] - y[1]) / (x[2] - x[1]))
    assert "0.47 above the bound" in study.report(tmp_path / "page.html").read_text(encoding="utf-8")


def first_screen(page, path):
    """The text of a report's opening, once it is seen to fit a small screen with its figure."""
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(path.as_uri())
    opening = page.locator("#finding .row")
    box = opening.bounding_box()
    assert (box["y"] + box["height"] <= 720, opening.locator("img").count()) == (True, 1)
    assert "N counts samples" in opening.inner_text()
    return opening.inner_text()


@pytest.mark.slow
def test_a_frontier_marks_its_ties_even_one_that_looks_cheaper(page, tmp_path):
    front = sl.frontier(Needs(d=5), Work, {"bits": [16, 32, 48]}, precision=0.05)
    best, table = front.cheapest["product"], front.table.copy()
    table.loc[1, ["product", "product_low", "product_high"]] = [best - 100, best - 150, best - 50]
    text = first_screen(page, dataclasses.replace(front, table=table).report(tmp_path / "tie.html"))
    assert "Cheapest: bits=16" in text
    assert f"a tie with bits=32 ({best - 100:,.0f} [{best - 150:,.0f}, {best - 50:,.0f}])." in text
    assert display.shown(dataclasses.replace(front, table=table))["verdict"].tolist() == ["cheapest", "tied", ""]
    table.loc[1, ["censored", "status", "stop", "product_low"]] = [True, "above", "close", np.nan]
    unresolved = conclusions.cheapest(dataclasses.replace(front, table=table))
    assert ("tie" in unresolved, "not ruled out" in unresolved) == (False, True)


@pytest.mark.slow
def test_algorithms_on_a_data_set_share_a_finding_with_its_tolerance(page, tmp_path):
    """The sum of N ones is within 2 of 10 from N = 8 on."""
    data = sl.Dataset(rows=np.ones((10, 1)), loss=lambda total: abs(10 - float(np.sum(total))), tolerance=2)
    results = [
        sl.sweep(data, Sum(bits=bits), {"N": sizes}, trials=8, label=label)
        for label, bits, sizes in (("one", 20, [6, 8, 10]), ("other", 24, [4, 6]))
    ]
    text = first_screen(page, write_report(results, tmp_path / "data.html"))
    assert "meet the tolerance of 2: one, N=8 (s = 20, success rate 100.0% [63.1%, 100.0%], mean loss 2 [" in text
    assert "none was found up to other, N=6" in text
    ax = next(report.shared(results, results)).figure
    assert ax.get_legend_handles_labels()[1] == ["tolerance 2", "one", "other"]
    assert page.locator("#result-1 .meanings b").all_inner_texts() == ["N·T·s", "trials", "rate", "loss"]
    troubled = dataclasses.replace(results[0], table=results[0].table.assign(lost=1.0, converged=0.2))
    assert display.shown(troubled)[["lost", "converged"]].to_numpy().tolist() == [["100%", "20%"], ["", ""], ["", ""]]
