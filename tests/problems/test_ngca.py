"""NGCA, its laws and the GLM, against their defining moments and densities."""

import dataclasses
import math

import numpy as np
import pytest
import scipy.integrate
import scipy.stats

import streamlb as sl

N = 200_000


def gaussian_moment(t):
    return 0 if t % 2 else math.prod(range(t - 1, 0, -2))


def integral(function):
    pieces = ((-12, -1), (-1, 1), (1, 12))
    return sum(scipy.integrate.quad(function, low, high, epsabs=1e-13)[0] for low, high in pieces)


LAWS = [
    *((sl.MixtureLaw(k=k, snr=math.factorial(k // 2) / 2), -1) for k in (2, 4, 6, 8)),
    *((sl.BoundedLaw(k=k, snr=sl.BoundedLaw.limit(k)), 1) for k in (2, 3, 4, 5)),
]


@pytest.mark.parametrize(("law", "sign"), LAWS, ids=repr)
def test_a_law_has_gaussian_moments_below_k_and_the_gap_at_k(law, sign):
    gaps = [integral(lambda z, t=t: z**t * law.density(z)) - gaussian_moment(t) for t in range(law.k + 1)]
    np.testing.assert_allclose(gaps, [0] * law.k + [sign * law.snr], atol=1e-9)
    assert law.gap == sign * law.snr
    assert law.hermite(law.k)[-1] * math.sqrt(math.factorial(law.k)) == pytest.approx(law.gap)
    assert law.chi2 == pytest.approx(integral(lambda z: law.density(z) ** 2 / scipy.stats.norm.pdf(z)) - 1, rel=1e-6)
    assert law.kl == pytest.approx(integral(lambda z: scipy.special.rel_entr(law.density(z), scipy.stats.norm.pdf(z))))
    assert sl.check_assumptions(law)


def test_the_constants_of_lemmas_2_and_3():
    limits = [sl.BoundedLaw.limit(k) for k in range(2, 7)]
    np.testing.assert_allclose(limits, [0.076800768, 0.032452657, 0.014312175, 0.0064736196, 0.0029776586], rtol=1e-7)
    law = sl.MixtureLaw(k=4, snr=1.0)
    assert (law.chi2, law.kl) == pytest.approx((0.13322198, 0.07180527), abs=1e-8)
    assert sl.MixtureLaw(k=4, snr=2.0).chi2 == math.inf


@pytest.mark.slow
@pytest.mark.parametrize("law", [law for law, _ in LAWS], ids=repr)
def test_samples_follow_the_law_along_v_and_are_white_across_it(law):
    problem = sl.NGCA(d=3, law=law, prior="sphere", seed=law.k)
    samples = problem.stream(N)[:]
    along, across = samples @ problem.truth, samples @ scipy.linalg.null_space(problem.truth[None])
    grid = np.linspace(-9, 9, 36_001)
    cdf = scipy.integrate.cumulative_trapezoid(law.density(grid), grid, initial=0)
    assert scipy.stats.kstest(along, lambda z: np.interp(z, grid, cdf)).pvalue > 1e-3
    assert scipy.stats.kstest(along, "norm").pvalue < 1e-6
    assert scipy.stats.kstest(across[:, 0], "norm").pvalue > 1e-3
    together = np.corrcoef([along, along**2, *across.T, *across.T**2])
    assert np.abs(together[:2, 2:]).max() < 4.5 / math.sqrt(N)


def test_the_mixture_model_has_the_samples_moments():
    problem = sl.NGCA(d=3, k=4, snr=1.5, prior="sphere")
    (weights, means, covariance), u = problem.mixture, np.array([0.6, 0.0, 0.8])
    np.testing.assert_allclose(covariance + (means.T * weights) @ means, np.eye(3), atol=1e-12)
    m, variance = means @ u, u @ covariance @ u
    assert weights @ (m**4 + 6 * m**2 * variance + 3 * variance**2) == pytest.approx(3 - 1.5 * (u @ problem.truth) ** 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "k", "gap", "chi2"),
    [
        (scipy.stats.laplace(0, math.sqrt(0.5)), 4, 3, math.inf),
        (scipy.stats.expon(-1), 3, 2, math.inf),
        (scipy.stats.norm(0, 1.3), 2, 0.69, 1 / math.sqrt(1.69 * 0.31) - 1),
        (scipy.stats.norm(0, math.sqrt(2)), 2, 1, math.inf),
        (sl.DiscreteLaw(points=[-1, 1]), 4, -2, math.inf),
    ],
)
def test_a_users_law_fixes_k_and_snr(law, k, gap, chi2):
    problem = sl.NGCA(d=2, law=law)
    assert (problem.k, problem.snr, problem.law.gap, problem.law.chi2) == pytest.approx((k, abs(gap), gap, chi2))
    powers = (problem.stream(N)[:] @ problem.truth) ** k
    assert powers.mean() == pytest.approx(gaussian_moment(k) + gap, abs=4 * powers.std() / math.sqrt(N) + 1e-9)
    assert bool(sl.check_assumptions(law)) == math.isfinite(chi2)


def test_the_check_names_the_assumption_that_fails():
    def verdicts(law, **options):
        return [finding.passed for finding in sl.check_assumptions(law, **options).findings]

    assert verdicts(sl.MixtureLaw(k=4, snr=1.0), k=6) == [False, True, True, True]
    assert verdicts(sl.MixtureLaw(k=4, snr=2.0)) == [True, False, False, True]
    assert verdicts(sl.MixtureLaw(k=4, snr=0.0)) == [True, True, True, False]
    found = sl.check_assumptions(sl.BoundedLaw(k=3, snr=0.01))
    assert found.ratio_constant == pytest.approx(1 / 0.032452657)
    assert found.signal_constant == pytest.approx(math.sqrt(0.07461247) / 0.032452657)


def test_a_copy_with_another_snr_or_order_gets_the_matching_law():
    problem = sl.NGCA(d=4, k=4, snr=0.01)
    assert dataclasses.replace(problem, snr=0.5).law == sl.MixtureLaw(k=4, snr=0.5)
    assert dataclasses.replace(problem, k=3).law == sl.BoundedLaw(k=3, snr=0.01)


def test_a_law_taken_from_another_problem_keeps_its_snr():
    assert sl.NGCA(d=16, k=4, law=sl.NGCA(d=8, k=4, snr=0.2).law).snr == 0.2


def test_huge_hermite_coefficients_do_not_erase_the_low_ones():
    coefficients = sl.ScipyLaw(distribution=scipy.stats.laplace(scale=0.5**0.5)).hermite(40)
    np.testing.assert_allclose(coefficients[:6], [1, 0, 0, 0, 3 / math.sqrt(24), 0], rtol=1e-9)


def test_the_glm_has_gaussian_features_and_labels_that_follow_its_regression():
    problem = sl.GLM(d=3, k=3)
    rows = problem.stream(N)[:]
    along, labels = rows[:, :-1] @ problem.truth, rows[:, -1]
    assert scipy.stats.kstest(along, "norm").pvalue > 1e-3
    rate = np.where(abs(along) <= 1, 0.5 + (along**3 - 0.5650504956 * along) / (2 * (1 - 0.5650504956)), 0.5)
    np.testing.assert_allclose(problem.regression(along), rate, atol=1e-8)
    bins = np.digitize(along, np.linspace(-1, 1, 11))
    assert np.abs(np.bincount(bins, labels - rate) / np.sqrt(np.bincount(bins, rate * (1 - rate)))).max() < 4
    assert np.array_equal(sl.to_glm(sl.NGCA(d=3, k=3).stream(50))[:], rows[:50])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.NGCA(d=4, k=4, snr=2.1), "from 0 to 2,"),
        (lambda: sl.NGCA(d=4, k=3, snr=0.1), "from 0 to 0.032452657"),
        (lambda: sl.NGCA(d=4, k=3, law="mixture"), "k = 2, 4, 6"),
        (lambda: sl.NGCA(d=4, snr=0.5, law=sl.MixtureLaw(k=4, snr=1.0)), "does not fit"),
        (lambda: sl.NGCA(d=4, law=scipy.stats.expon()), "must have mean 0"),
        (lambda: sl.NGCA(d=4, law=3), "scipy.stats"),
        (lambda: sl.GLM(d=4, k=4), "k = 3, 5"),
        (lambda: sl.to_glm(sl.NGCA(d=4, k=4).stream(5)), r"L\(z\) \+ L\(-z\) = 2"),
    ],
)
def test_what_a_construction_cannot_serve_is_refused(make, message):
    with pytest.raises(sl.InputError, match=message):
        make()
