"""The figure, the study and the benchmark's baseline."""

import numpy as np
import pandas as pd
import pytest

import streamlb as sl
from benchmarks.bench_mra import em_steps
from streamlb.presentation import plots
from streamlb.presentation.conclusions import measured
from streamlb.presentation.plots.signal import recovery
from streamlb.studies import alignment
from tests.mixture import Mixture


def test_the_figure_lays_the_aligned_estimate_over_the_truth():
    problem = sl.MRA(signal=sl.random_signal(9), sigma=1)
    ax = recovery(problem, {"$mine": 1.1 * sl.shift_signal(problem.truth, 2.5)}, plots.new_figure().axes[0])
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    np.testing.assert_allclose(lines[r"\$mine (10.0% off)"], 1.1 * lines["truth"], atol=1e-12)
    np.testing.assert_array_equal(lines["truth"], problem.truth)


@pytest.mark.slow
def test_the_study_measures_errors_and_costs(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(alignment, "PASSES", {sl.MRALikelihood: (2,), sl.AlignAndAverage: (1,)})
    monkeypatch.setattr(alignment, "TRIALS", 40)
    monkeypatch.setattr(sl.plots, "save", lambda *_: None)
    sizes = ["--bandwidths", 2, "--sigmas", 0.5, "-d", 9, "--max-n", 1024, "--precision", 1]
    output = cli("measure", "mra", *sizes, "-q", "-j", 1).output
    (row,) = pd.read_csv(tmp_path / "results/mra-rate.csv").itertuples()
    assert row.cramer_rao == pytest.approx(np.hypot(1.0853, 0.5), rel=1e-3)
    assert row.error_low < row.error < row.error_high < 1.4 * row.error_low
    assert row.error == pytest.approx(row.cramer_rao, rel=0.2)
    costs = pd.read_csv(tmp_path / "results/mra.csv").set_index("label")
    best = costs.loc["MRALikelihood"]
    assert best["product"] == best["N"] * 2 * best["s"]
    assert costs["censored"].tolist() == [False, True]
    assert measured(best, "product") in output
    assert "the signal that each estimator recovers" in (tmp_path / "results/mra.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_an_errors_interval_follows_the_confidence():
    job = alignment._rate_job(2, 0.25, trials=6)
    table = alignment.rate_table([(2, 0.25)] * 2, [job.run(confidence=level) for level in (0.8, 0.99)])
    narrow, wide = np.log(table["error_high"] / table["error"])
    assert wide / narrow == pytest.approx(4.032 / 1.476, rel=1e-3)  # Student's t, with 5 degrees of freedom


def test_the_study_refuses_a_hopeless_size(cli):
    assert "samples a trial" in cli("measure", "mra", "--bandwidths", 3, "--sigmas", 8, code=1).output


def test_the_benchmarks_baseline_is_em():
    samples = sl.MRA(signal=sl.random_signal(7), sigma=0.5, shifts="discrete").stream(700)[:]
    steps = em_steps(samples, 0.5)
    before, after = next(steps), next(steps)
    np.testing.assert_allclose(after, before + 0.25 * Mixture(7).scores(before, samples, 0.5).mean(axis=0), atol=1e-12)
