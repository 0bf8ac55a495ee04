"""The constants of the easy phase."""

import math

import numpy as np
import pytest
import scipy.stats

import streamlb as sl
from streamlb import theory
from streamlb.theory import Setting


def easy_from(*setting):
    return theory.phase(Setting(*setting), 1).easy_from


@pytest.mark.parametrize("k", [4, 6, 8, 64])
def test_at_even_k_it_is_where_the_strongest_level_leaves_the_noise(k):
    """That level is a d-by-d matrix whose entries each have the signal N·λ²·κ, so its threshold is N·λ²·κ·d = 1."""
    d = 10**8
    log_kappa, _ = theory.signal_spread(Setting("tpca", d, k, 1, "sphere"))
    assert easy_from("tpca", d, k, 1) == pytest.approx(math.exp(-log_kappa) / d, rel=1e-4)


@pytest.mark.parametrize("k", [3, 5, 7])
def test_at_odd_k_it_is_where_the_state_evolution_escapes(k):
    d, (z, weights) = 10**4, np.polynomial.hermite_e.hermegauss(k)

    def escapes(n):
        x = 0.0
        for _ in range(500):
            x = min(n * d ** (-k / 2) * k * np.average((x + z) ** (k - 1), weights=weights), 100)
        return x == 100

    assert [escapes(share * easy_from("tpca", d, k, 1)) for share in (0.99, 1.01)] == [False, True]


def test_ngca_is_easy_where_its_spectral_estimator_leaves_zero():
    problem = sl.NGCA(d=200, k=4, snr=0.5)
    start = theory.predicted_threshold(problem, "ngca_spectral", 0)
    assert [theory.phase(problem, share * start).name for share in (0.99, 1.01)] == ["hard", "easy"]


def test_a_law_need_not_have_higher_moments():
    student = sl.NGCA(d=8, law=scipy.stats.t(7, scale=math.sqrt(5 / 7)))
    assert theory.phase(student, 10).easy_from == pytest.approx(math.factorial(4) * 8**2 / 12)


def test_a_higher_moment_counts_where_it_needs_fewer_samples():
    problem = sl.NGCA(d=6, k=4, law="bounded")
    expected = 6**3 / 90 / problem.law.hermite(6)[6] ** 2
    assert theory.phase(problem, 1).easy_from / problem.snr**2 == pytest.approx(expected)
    assert expected < 2 * 6**2 / problem.snr**2


@pytest.mark.parametrize("problem", [sl.AsymmetricTensorPCA(d=100, k=3), sl.CCA(d=30, k=4)])
def test_what_the_floor_on_samples_rules_out_is_impossible(problem):
    floor = theory.least_samples(problem)
    assert [theory.phase(problem, share * floor).name for share in (0.99, 1.01)] == ["impossible", "hard"]
    assert theory.phase(problem, 1).possible_from == pytest.approx(floor * problem.snr**2)


def test_a_sparse_truth_is_never_hard():
    problem = Setting("ngca", 100, 4, 0.01, "sparse", law=sl.NGCA(d=8, k=4, law="bounded", snr=0.01).law)
    assert {theory.phase(problem, n).name for n in np.geomspace(1, 1e9, 50)} == {"impossible", "easy"}


@pytest.mark.parametrize(("share", "name", "solved"), [(0.5, "hard", False), (3, "easy", True)])
def test_the_best_spectral_method_succeeds_on_the_easy_side_only(share, name, solved):
    """The trace of the symmetrised tensor is the mean of 12 partial traces, which are nearly independent at large d."""
    d, rng = 400, np.random.default_rng(0)
    n, v = share * d * d / 12, rng.choice([-1, 1], d) / math.sqrt(d)
    traces = rng.normal(0, math.sqrt(d / n), (6, d, d)).mean(axis=0)
    top = np.linalg.eigh(np.outer(v, v) + (traces + traces.T) / 2)[1][:, -1]
    assert (theory.phase(Setting("tpca", d, 4, 1), n).name, (top @ v) ** 2 > 0.5) == (name, solved)


def test_refining_the_spectral_start_seldom_solves_an_asymmetric_setting_that_is_called_hard():
    def rate(effective_samples):
        problems = [sl.AsymmetricTensorPCA(d=10, k=4, snr=effective_samples**0.5, seed=seed) for seed in range(16)]
        return np.mean([p.success(sl.StoredMeanTensor().run(p.stream(1), engine="python").estimate) for p in problems])

    boundary = easy_from("atpca", 10, 4, 1)
    assert rate(boundary) < 0.5 < rate(2 * boundary)
