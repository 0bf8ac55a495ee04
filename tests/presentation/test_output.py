"""Losses, summed rows and searches for the cheapest are shown truthfully, in the user's style and in LaTeX."""

import dataclasses
import re
import shutil
import subprocess

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pylatexenc.latexencode import get_builtin_uni2latex_dict
from scipy import stats

import streamlb as sl
from streamlb.presentation import conclusions, listings, plots, tex, wording
from streamlb.presentation.plots.floors import goal_of
from tests.experiments.subjects import Needs, Sum, Work

PROBLEM = sl.TensorPCA(d=8, k=4)
HOSTILE = [r"\input{x} $\frac{$", "[3pt] 50% & #1", "*a_b^c ~ -- <|>", "λ ≤ 1\n\n}"]


@pytest.fixture
def ax():
    return plots.new_figure().axes[0]


@pytest.fixture(scope="module")
def losses():
    rows = np.random.default_rng(0).normal(size=(60, 3)) * [3, 2, 1]
    data = sl.Dataset(rows=rows, loss=sl.SubspaceLoss(rows))
    return sl.sweep(data, sl.PowerPCA, {"T": [1, 2], "bits": [12, 5, 8]}, trials=4)


@pytest.fixture(scope="module")
def hostile():
    return sl.sweep(
        PROBLEM,
        sl.PartialTrace(passes=2),
        {"bits": dict(zip(HOSTILE, range(8, 12), strict=True)), "N": [20, 2000]},
        trials=2,
        label="\n\\end{document}",
    )


@pytest.mark.parametrize(("x", "column"), [("s", "s"), ("N·T·s", "product"), ("bits", "bits")])
def test_a_loss_is_drawn_against_a_resource(losses, ax, x, column):
    losses.plot(ax, x=x, y="loss")
    assert [line.get_label() for line in ax.containers] == ["T = 1", "T = 2"]
    expected = [
        [at, loss.mean(), *stats.ttest_1samp(loss, 0).confidence_interval()]
        for at, loss in losses.trials[losses.trials["T"] == 2].groupby(column)["loss"]
    ]
    marks, _, (bars,) = ax.containers[1].lines
    assert_allclose(np.column_stack([marks.get_xydata(), np.array(bars.get_segments())[:, :, 1]]), expected)


@pytest.mark.parametrize("y", ["overlap", "rate"])
def test_a_line_runs_along_the_axis_that_is_named(y, ax):
    result = sl.sweep(PROBLEM, sl.PartialTrace, {"T": [1, 2], "bits": [8, 12, 16], "N": 9}, trials=2)
    result.plot(ax, x="product", y=y, along="T")
    assert [line.get_label() for line in ax.containers] == ["bits = 8", "bits = 12", "bits = 16"]


def test_a_loss_alone_is_never_shown_as_a_rate(losses, tmp_path):
    page = losses.report(tmp_path / "page.html").read_text(encoding="utf-8")
    for view in repr(losses), losses._repr_html_(), page, losses.to_latex():
        assert f"{losses.table['loss_high'][0]:#.3g}" in view
        assert not any(word in view for word in (" rate", ">rate", "succeed", "Clopper"))


def test_a_problem_with_its_own_rule_shows_no_overlap(ax, tmp_path):
    class Count(sl.Problem):
        def plant(self, rng):
            return 3

        def draw(self, rng, n):
            return np.ones((n, 2))

        def success(self, estimate):
            return bool(estimate[0] >= self.truth)

    result = sl.sweep(Count(), Sum(), {"N": [2, 4]}, trials=2)
    page = re.sub('"data:.*?"', "", result.report(tmp_path / "page.html").read_text(encoding="utf-8"))
    assert result.table["rate"].tolist() == [0, 1]
    assert not any("overlap" in view for view in (repr(result), result.to_latex(), page))
    assert len(plots.overview(result).axes) == 1
    for refused in lambda: result.plot(ax, y="overlap"), lambda: sl.sweep(Count(), Sum(), {"N": 2}, overlap=0.5):
        with pytest.raises(sl.StreamlbError, match="overlap"):
            refused()


def test_a_data_set_without_trials_is_drawn_empty():
    data = sl.Dataset(rows=np.eye(3), loss=np.sum)
    assert not plots.overview(sl.sweep(data, sl.PowerPCA, {"T": [1, 2]}, seconds=0)).axes[0].containers


def test_figures_follow_the_users_style(losses):
    style = {"axes.prop_cycle": "cycler(color=['red', 'teal'])", "lines.linewidth": 4, "figure.figsize": (3, 2)}
    with matplotlib.rc_context(style | {"xtick.top": True}):
        (ax,) = plots.overview(losses).axes
    lines = [series.lines[0] for series in ax.containers]
    assert [(line.get_color(), line.get_linewidth()) for line in lines] == [("red", 4), ("teal", 4)]
    assert (ax.figure.get_size_inches().tolist(), ax.spines["top"].get_visible()) == ([3, 2], True)


def test_mathematics_only_on_request(hostile, ax):
    assert plots.canvas.literal(r"$\eta$") == r"\$\eta\$"
    assert plots.canvas.literal(r"$\eta$", math=True) == r"$\eta$"
    assert tex.escaped(r"5\$ & $x_1$ _", math=True) == r"5\$ \& \(x_1\) \_"
    with pytest.raises(sl.InputError, match="cannot typeset"):
        hostile.plot(ax, math=True)
    with pytest.raises(sl.InputError, match="does not close"):
        tex.escaped("5$", math=True)


def test_latex_keeps_labels_as_text(hostile):
    lines = hostile.to_latex(columns=["bits", "N", "rate"]).splitlines()
    assert lines[0].startswith("%")
    assert lines[1] == r"\begin{tabular}{lrr}"
    assert lines[5] == r"\textbackslash{}input\{x\} \$\textbackslash{}frac\{\$ & $20$ & " + (
        r"$0.000\;{\scriptstyle [0.000,\ 0.842]}$ \\"  # 1 - 0.025^(1/2)
    )
    assert lines[8].startswith(r"{[}3pt] 50\% \& \#1 & $2{,}000$ &")


def test_latex_is_ascii_and_keeps_each_symbol_apart():
    texts = [tex.escaped(label) for label in ("ℓ", "λ₁", "−1", "é", "ℝ", "Ж", "中", "文")]
    assert all(text.isascii() for text in texts)
    assert all(
        part in text for part, text in zip((r"\ell", "_1", "{-}", r"\'e", r"\mathbb", "CYRZH"), texts, strict=False)
    )
    assert len(set(texts)) == len(texts)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_latex_compiles_with_any_character(hostile, tmp_path):
    characters = [chr(code) for code in {*get_builtin_uni2latex_dict(), *range(0x2100), 0x4E2D, 0x1F600}]
    labels = [tex.escaped(2 * char) for char in characters] + [tex.escaped("$x_1₂ é ℝ ≤ λ$", math=True)]
    (tmp_path / "table.tex").write_text("\n\n".join([hostile.to_latex(), *labels]), encoding="ascii")
    source = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-draftmode", source]
    subprocess.run(command, cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def store():
    return sl.Store()


@pytest.mark.parametrize(
    ("logarithms", "factors"),
    [
        ((), ["N", "T", "s"]),
        ("T", ["N", "s"]),
        (["word_length"], ["N", "T", "words"]),
        (["word_length", "T"], ["N", "words"]),
    ],
)
def test_only_what_the_caller_names_is_set_aside(logarithms, factors, store, tmp_path):
    """T and the word length both grow as slow powers of d, which look like logarithms."""

    def trace(d):
        return sl.PartialTrace(passes=round(4 * d**0.13), bits=round(24 * d**0.1))

    options = {"precision": 0.9, "engine": "summed", "logarithms": logarithms, "store": store}
    study = sl.measure(PROBLEM, trace, d=[4, 16, 64], **options)
    x, y = np.log(study.table["d"]), np.log(study.table[factors].prod(axis=1))
    assert study.bound.distance == pytest.approx(np.polyfit(x, y, 1)[0] - 3)
    assert study.last_slope.value == pytest.approx((y[2] - y[1]) / (x[2] - x[1]))
    for result in study, store.results()[-1]:
        distance, side = re.search(r"([\d.]+) (above|below) the bound", repr(result)).groups()
        listed = listings.exponents([result], ["it"]).set_index("exponent of d in")["it"]
        assert float(distance) * (1 if side == "above" else -1) == float(listed["measured - bound"])
        assert float(listed["measured - bound"]) == round(study.bound.distance, 2)
        assert f"It measures {study.fit.total}" in repr(result)
        assert ("logarithm" in repr(result)) == bool(logarithms)
    memory = study.fit.mu_words if "words" in factors else study.fit.mu
    ax = plots.phase_diagram(study, plots.new_figure().axes[0])
    assert f"= {memory.value:.2f}" in ax.containers[0].get_label()


def test_an_unknown_logarithm_is_refused():
    with pytest.raises(sl.InputError, match="word_length"):
        sl.measure(PROBLEM, sl.PartialTrace, d=[4, 8], logarithms=["N"])


def test_figures_take_the_floors_that_the_table_has():
    """On the sphere, a floor depends on whether the estimate may be a tensor."""
    problem = sl.TensorPCA(d=32, k=4, prior="sphere")
    result = sl.sweep(problem, sl.PartialTrace(passes=2), {}, max_n=2)
    assert goal_of(result).setting == sl.theory.Setting.of(problem)


def test_summed_rows_are_told_apart(ax):
    grid, engine = {"N": [50, 100, 200]}, lambda N: "summed" if N > 50 else "auto"
    result = sl.sweep(PROBLEM, sl.PartialTrace(passes=2), grid, trials=2, engine=engine)
    result.plot(ax)
    (hollow,) = [line for line in ax.lines if line.get_markerfacecolor() == "none" and len(line.get_xdata())]
    assert (hollow.get_xdata().tolist(), ax.containers[0].lines[0].get_markevery()) == ([100, 200], [0])
    assert [line.endswith("yes") for line in repr(result).splitlines()[2:]] == [False, True, True]
    assert "summed in 2 of 3 cells" in " ".join(result.methods)
    assert "summed in 2 of 3 rows" in result.to_latex(columns=["N", "rate"])


def test_the_plane_and_the_words_follow_the_level_and_the_overlap(ax):
    algorithms = {"trace": sl.PartialTrace(passes=4), "power": sl.TensorPower(passes=4)}
    grid = {"bits": [10, 40], "memory": 600}
    front = sl.frontier(PROBLEM, algorithms, grid, precision=0.9, level=0.7, overlap=0.6)
    plots.plane(front, ax)
    assert [series.get_label() for series in ax.containers] == ["trace", "power"]
    (region,) = [shade.get_paths()[0] for shade in ax.collections if shade.get_label() == "proved impossible"]
    for n in np.geomspace(*ax.get_ylim(), 9)[1:-1]:
        floor = min(sl.theory.least_pass_bits(PROBLEM, n, 0.7, 0.6), ax.get_xlim()[1])
        assert region.contains_points([(0.9 * floor, n), (1.001 * floor, n)]).tolist() == [True, False]
    text = " ".join([repr(front), wording.status(front), *front.methods])
    assert "half the trials" not in text
    assert all(words in text for words in ("70% of the trials", "overlap ≥ 0.6", "2 skipped", "fresh trials"))


def test_the_least_value_is_stated_with_its_doubt():
    least = sl.least(PROBLEM, sl.PartialTrace(passes=4), "bits", n=1000, values=[2, 12])
    (finding,) = conclusions.findings(least)
    assert "were shown to succeed, with N = 1,000, is 12. Its success rate is " in finding
    assert "may be as low as 2;" in repr(dataclasses.replace(least, low=2))


def test_a_size_that_is_named_like_a_resource_is_not_taken_for_it(ax):
    study = sl.measure(lambda s: Needs(d=s), Work(), over={"s": [2, 4]}, precision=0.5)
    assert study.plot(ax).containers[0].lines[0].get_xdata().tolist() == [2, 4]
    assert "No threshold" not in repr(study)


def test_an_axis_called_b_is_not_shaded_as_memory(ax):
    result = sl.sweep(PROBLEM, lambda b: sl.PartialTrace(passes=4, bits=b), {"b": [12, 20]}, precision=0.9)
    assert not any("impossible" in label for label in result.plot(ax).get_legend_handles_labels()[1])


def test_an_axis_called_loss_is_not_taken_for_the_score():
    planted = sl.sweep(Needs(d=2), lambda loss: Work(), {"loss": ["hinge", "log"], "N": 9}, trials=2)
    assert "mean loss" not in conclusions.headline([planted])
    data = sl.Dataset(rows=np.ones((5, 1)), loss=np.sum)
    table = sl.sweep(data, lambda loss: Sum(), {"loss": [1, 2]}, trials=2).table
    assert_allclose(table[["loss_given", "loss"]], [[1, 5], [2, 5]], atol=1e-3)


def test_thresholds_on_several_data_sets_are_summed_up():
    def data(k):
        return sl.Dataset(rows=np.ones((k, 1)), loss=lambda total: abs(10 - float(total.sum())), tolerance=2.5)

    assert "The threshold N is 8 " in repr(sl.sweep(data, Sum(), {"k": [10, 11]}))
