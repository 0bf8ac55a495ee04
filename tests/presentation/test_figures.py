"""Figures hold the results' own numbers, and the report shows them in a browser."""

import base64
import csv
import dataclasses
import io
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import protocols
import streamlb as sl
from streamlb.model import context
from streamlb.presentation import plots
from streamlb.presentation.report import Section, write_report
from tests.experiments.subjects import Needs, Work

PROBLEM = sl.TensorPCA(d=8, k=4)
AWKWARD = ["<script>alert(1)</script>", "=1+1", r"$\frac{$ and $x^$", "_first", "{{ 7*7 }}\x1b"]


@pytest.fixture(scope="module")
def study():
    """The last size is censored."""
    return sl.measure(PROBLEM, sl.PartialTrace(passes=4), d=[8, 12, 16, 64], precision=0.6, max_n=2048, label="trace")


@pytest.fixture(scope="module")
def rates():
    return sl.sweep(PROBLEM, sl.PartialTrace(passes=4), {"bits": [12, 4, 8], "N": [400, 50]}, trials=6)


@pytest.fixture
def ax():
    return plots.new_figure().axes[0]


def drawn(ax, label):
    """x, y and the ends of the vertical bars of the series whose label starts so."""
    (series,) = [c for c in ax.containers if c.get_label().startswith(label)]
    ends = np.array(series.lines[2][-1].get_segments())[:, :, 1]
    return np.column_stack([series.lines[0].get_xydata(), ends])


def line(ax, label):
    (found,) = [line for line in ax.lines if line.get_label().startswith(label)]
    return found.get_xydata()


def slope(points):
    return np.polyfit(*np.log(points.T), 1)[0]


@pytest.mark.parametrize("y", ["N", "product"])
def test_scaling_shows_thresholds_fit_and_floor(study, ax, y):
    assert study.plot(ax, y=y) is ax
    found = study.table[:3]
    assert study.table["censored"].tolist() == [False, False, False, True]
    assert_allclose(drawn(ax, "trace"), found[["d", y, f"{y}_low", f"{y}_high"]])
    (fit,) = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-" and len(line.get_xdata())]
    expected = np.polyfit(np.log(found["d"]), np.log(found[y]), 1)
    assert_allclose(np.log(fit[:, 1]), np.polyval(expected, np.log([8, 16])))
    (floor,) = [line.get_xydata() for line in ax.lines if line.get_linestyle() == ":" and len(line.get_xdata())]
    assert_allclose(floor, study.table[["d", f"floor_{y}"]].dropna())
    (censored,) = [line.get_xydata() for line in ax.lines if line.get_marker() == "^" and len(line.get_xdata())]
    assert_allclose(censored, study.curves.query("d == 64 and N == 2048")[["d", y]])


def test_the_bound_has_the_theorems_slope(study, ax):
    assert slope(line(plots.scaling(study, ax), "Theorem 1")) == pytest.approx(3)


def test_success_has_exact_binomial_intervals(rates, ax):
    plots.success(rates, ax)
    rows = rates.table[rates.table["bits"] == 8].sort_values("N")
    expected = [
        [n, k / 6, *stats.binomtest(k, 6).proportion_ci()] for n, k in zip(rows["N"], rows["successes"], strict=True)
    ]
    assert_allclose(drawn(ax, "bits = 8"), expected, atol=1e-9)


def test_overlap_goes_against_bits_with_t_intervals(rates, ax):
    plots.overlap(rates, ax)
    expected = [
        [bits, overlaps.mean(), *np.clip(stats.ttest_1samp(overlaps, 0).confidence_interval(), 0, 1)]
        for bits, overlaps in rates.trials[rates.trials["N"] == 400].groupby("bits")["overlap"]
    ]
    assert ax.get_xlabel() == "bits"
    assert_allclose(drawn(ax, "N = 400"), expected)


def test_the_prediction_is_one_minus_one_over_r(rates, ax):
    plots.overlap(rates, ax, x="N", predicted="partial_trace")
    n, overlap = next(line.get_xydata() for line in ax.lines if line.get_linestyle() == "--").T
    assert_allclose(overlap, (1 - 64 / n).clip(0), atol=1e-12)


def test_passes_shows_what_shorter_runs_reach(ax):
    plots.passes(PROBLEM, sl.PartialTrace(passes=3), 300, ax, trials=4)
    problems = [dataclasses.replace(PROBLEM, seed=seed) for seed in range(4)]
    with context.trial():
        runs = [
            [(p, sl.PartialTrace(passes=t).run(p.stream(300, True), seed=p.seed)) for p in problems] for t in (1, 2, 3)
        ]
    means = [np.mean([p.overlap(run.estimate) for p, run in row]) for row in runs]
    assert_allclose(drawn(ax, "PartialTrace")[:, :2], np.column_stack([[1, 2, 3], means]))


def test_the_frontier_holds_the_cheapest_product(ax):
    result = sl.frontier(PROBLEM, sl.PartialTrace, {"T": [2, 4], "bits": [10, 20]}, precision=0.9)
    result.plot(ax)
    rows = result.table[result.table["T"] == 4]
    assert_allclose(drawn(ax, "T = 4"), np.column_stack([4 * rows["s"], rows[["N", "N_low", "N_high"]]]))
    assert len(line(ax, "efficient")) == result.table["efficient"].sum()
    assert line(ax, "cheapest").prod() == result.cheapest["product"]
    (cheapest,) = [line for line in ax.lines if line.get_label().startswith("equal")]
    assert_allclose(np.prod([cheapest.get_xy1(), cheapest.get_xy2()], axis=1), result.table["product"].min())
    plots.thresholds(result, ax := plots.new_figure().axes[0], x="bits")
    assert_allclose(drawn(ax, "T = 4"), rows[["bits", "N", "N_low", "N_high"]])


def test_a_frontier_of_one_cell_has_axes_with_a_length(ax):
    sl.frontier(Needs(d=3), Work(), {}, precision=0.1).plot(ax)
    assert all(high > 1.2 * low for low, high in (ax.get_xlim(), ax.get_ylim()))


def test_phase_diagrams(study):
    second, third = plots.new_figure(2).axes
    plots.phase_diagram(study, second)
    plots.phase_diagram(sl.theory.Setting("atpca", d=10, k=4, snr=1.0), third, mu=1.5)
    assert_allclose(drawn(second, "trace")[0, :2], [study.fit.eta.value, 0], atol=1e-12)
    for ax, reach in (second, 3 - round(study.fit.mu.value, 1)), (third, 4 - 1.5):  # η + τ + μ ≥ 3, and ≥ 4
        (triangle,) = [patch for patch in ax.patches if patch.get_hatch()]
        assert_allclose(triangle.get_xy()[:3], [[1, 0], [reach, 0], [1, reach - 1]])


@pytest.mark.parametrize(("low", "high"), [(3, 4), (17, 90), (480, 7300), (2e5, 9e6), (1, 1e12), (2.1e9, 2.4e9)])
def test_a_logarithmic_axis_has_a_few_distinct_labels(ax, low, high):
    plots.canvas.log_scale(ax, "x")
    ax.set_xlim(low, high)
    labels = [text.get_text() for text in ax.get_xticklabels() if low <= text.get_position()[0] <= high]
    assert 2 <= len(set(labels)) == len(labels) <= 9


@pytest.mark.slow
def test_figures_are_repeatable_show_in_a_notebook_and_change_no_style(rates):
    before, files = matplotlib.rcParams.copy(), [io.BytesIO(), io.BytesIO()]
    for file in files:
        plots.save(figure := plots.overview(rates), file, "pdf")
    assert files[0].getvalue() == files[1].getvalue()
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert all(dict.__getitem__(before, name) == value for name, value in dict.items(matplotlib.rcParams))


def test_a_misleading_figure_is_refused(study, rates, ax):
    for draw, message in [
        (lambda: plots.scaling(rates, ax), "not rates"),
        (lambda: plots.success(study, ax, x="d"), "would mislead"),
        (lambda: plots.overlap(rates, ax, predicted="partial_trace"), "against N"),
        (lambda: plots.plot(study.table, ax), "got a DataFrame"),
        (lambda: plots.plot([], ax), "no results"),
        (lambda: plots.plane(study, ax), "at one size"),
        (lambda: rates.plot(ax, y="loss"), "no score 'loss'"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            draw()


def test_bits_on_a_board_are_not_drawn_as_a_streaming_product(study, ax):
    board = sl.sweep(PROBLEM, protocols.DistributedTensorPower(machines=1, iterations=2), {}, max_n=2)
    for options in {"x": "product"}, {"x": "trials", "y": "product"}:
        with pytest.raises(sl.InputError, match="different quantities"):
            plots.thresholds([study, board], ax, **options)


def download(link):
    text = base64.b64decode(link.get_attribute("href").partition(",")[2]).decode()
    return list(csv.DictReader(io.StringIO(text)))


def every_image_shows(page):
    return page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth > 0)")


@pytest.mark.slow
def test_the_report_shows_the_studys_numbers_offline(study, page, tmp_path):
    page.goto(study.report(tmp_path / "study.html").as_uri())
    assert every_image_shows(page)
    assert page.locator(".exponents tbody tr").first.locator("td").all_inner_texts() == ["N (η)", str(study.fit.eta)]
    shown = page.locator(".cells tbody td:nth-child(2)").all_inner_texts()
    assert shown == [*(f"{n:,.0f}" for n in study.table["N"][:3]), ""]
    rows = download(page.locator("a[download='table.csv']"))
    assert [float(row["product"]) for row in rows[:3]] == study.table["product"][:3].tolist()
    text = page.inner_text("body")
    assert all(paragraph in text for paragraph in study.methods)
    assert not {"verified", "violated"} & set(text.lower().split())
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_labels_stay_text(page, tmp_path):
    grid = {"bits": dict(zip(AWKWARD, range(8, 13), strict=True)), "N": [20, 40]}
    result = sl.sweep(PROBLEM, sl.PartialTrace(passes=2), grid, trials=2, label=AWKWARD[0])
    section = Section(AWKWARD[0], AWKWARD[0], pd.DataFrame({AWKWARD[0]: AWKWARD}))
    page.goto(write_report(result, tmp_path / "labels.html", title=AWKWARD[0], sections=[section]).as_uri())
    assert (page.title(), page.inner_text("h1"), page.locator("script").count()) == (AWKWARD[0], AWKWARD[0], 0)
    assert page.locator(".cells tbody td:first-child").all_inner_texts()[::2] == AWKWARD
    assert every_image_shows(page)
    saved = [row[next(iter(row))] for row in download(page.locator("a[download='table.csv']"))]
    assert saved[:4:2] == [AWKWARD[0], "'=1+1"]
    page.set_content(result._repr_html_())
    assert AWKWARD[0] in page.inner_text("table")


@pytest.mark.parametrize("label", AWKWARD)
def test_any_label_reaches_the_legend(study, ax, label):
    plots.scaling(dataclasses.replace(study, label=label), ax).figure.draw_without_rendering()
    assert ax.get_legend().get_texts()[0].get_text().replace(r"\$", "$").strip().startswith(label.rstrip("\x1b"))


@pytest.mark.parametrize("place", ["best", "below", "beside"])
def test_a_long_label_leaves_its_legend_on_the_figure(ax, place):
    ax.plot([0, 1], [0, 1], label="W" * 90)
    plots.canvas.legend(ax, place, ncols=2).figure.draw_without_rendering()
    assert all(ax.figure.bbox.contains(*corner) for corner in ax.get_legend().get_window_extent().corners())
    assert ax.bbox.width > 0.7 * ax.figure.bbox.width


@pytest.mark.slow
def test_the_sparse_pca_example(tmp_path, monkeypatch):
    """Sparsity makes N grow like log d, where plain PCA's would grow like d."""
    script = Path(sl.__file__).parent.parent / "examples" / "sparse_pca.py"
    monkeypatch.chdir(tmp_path)
    study = runpy.run_path(str(script), run_name="__main__")["study"]
    assert len(script.read_text(encoding="utf-8").splitlines()) < 50
    assert study.table["s"].tolist() == [2 * (24 * d + 11) for d in (16, 64, 256, 1024)]
    assert 0.1 < study.fit.eta.low < study.fit.eta.high < 0.55
    assert Path("sparse_pca.png").read_bytes().startswith(b"\x89PNG")
    assert str(study.fit.eta) in Path("sparse_pca.html").read_text(encoding="utf-8")
