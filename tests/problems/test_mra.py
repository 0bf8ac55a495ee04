"""The sampler, the orbit distance and the signals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import streamlb as sl
from streamlb.problems.mra.orbit import coordinates
from streamlb.problems.mra.posterior import score_and_harmonic
from streamlb.problems.mra.series import EVERY
from tests.mixture import Mixture

SEEDS = st.integers(0, 2**32)


@pytest.mark.parametrize(("d", "shifts"), [(7, "continuous"), (101, "continuous"), (6, "discrete")])
def test_a_sample_is_a_uniform_shift_plus_standard_noise(d, shifts):
    signal = sl.random_signal(d) + 3
    quiet, noisy = (sl.MRA(signal=signal, sigma=sigma, shifts=shifts).stream(3000)[:] for sigma in (1e-300, 2.0))
    ratios = np.fft.rfft(quiet) / np.fft.rfft(signal)
    np.testing.assert_allclose(ratios, ratios[:, 1:2] ** np.arange(d // 2 + 1), atol=1e-9)
    turns = np.angle(ratios[:, 1]) / (2 * np.pi)
    if shifts == "discrete":
        np.testing.assert_allclose(turns * d, np.rint(turns * d), atol=1e-9)
        assert stats.chisquare(np.bincount(np.rint(turns * d).astype(int) % d, minlength=d)).pvalue > 1e-3
    else:
        assert stats.kstest(turns % 1, "uniform").pvalue > 1e-3
    noise = (noisy - quiet) / 2
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    assert np.abs(np.corrcoef(np.c_[turns, noise[:, :6]].T) - np.eye(7)).max() < 0.08


@given(st.sampled_from(["continuous", "discrete"]), SEEDS, st.integers(0, 299))
def test_any_slice_replays(shifts, seed, cut):
    problem = sl.MRA(signal=sl.random_signal(9), sigma=1, shifts=shifts, seed=seed)
    assert np.array_equal(problem.stream(300)[cut:], problem.stream(400)[:][cut:300])


@given(st.integers(1, 12), SEEDS)
def test_the_distance_agrees_with_polynomial_roots(top, seed):
    a, b = np.random.default_rng(seed).standard_normal((2, 2 * top + 1))
    fa, fb, k = np.fft.rfft(a), np.fft.rfft(b), np.arange(top + 1)
    slope = k * fa.conj() * fb
    angles = np.angle(np.roots(np.r_[slope[::-1], -slope[1:].conj()]))
    least = min(np.linalg.norm(a - np.fft.irfft(fb * np.exp(1j * k * t), a.size)) for t in angles)
    assert sl.orbit_distance(a, b) == pytest.approx(least, rel=1e-9)


@given(st.integers(2, 30), SEEDS)
def test_the_discrete_distance_is_the_least_over_rolls(d, seed):
    a, b = np.random.default_rng(seed).standard_normal((2, d))
    least = min(np.linalg.norm(a - np.roll(b, places)) for places in range(d))
    assert sl.orbit_distance(a, b, "discrete") == pytest.approx(least, rel=1e-12)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_tiny_gap_is_resolved_at_any_scale(scale):
    a = sl.random_signal(41)
    assert sl.orbit_distance(a * scale, sl.shift_signal(a, 7.3) * scale) / scale < 1e-13
    gap = sl.orbit_distance(a * scale, sl.shift_signal(a, 7.3) * (1 + 1e-9) * scale) / scale
    assert gap == pytest.approx(1e-9, rel=1e-4)


@pytest.mark.parametrize(("bandwidth", "rho"), [(2, 0.489721764836), (3, 0.306657596163), (4, 0.221651401503)])
def test_hard_pairs(bandwidth, rho):
    theta, phi = sl.hard_pair(21, bandwidth)
    assert sl.orbit_distance(theta, phi) == pytest.approx(rho, abs=1e-11)
    assert sl.orbit_distance(*sl.hard_pair(21, bandwidth, delta=2 * np.pi / (bandwidth - 1))) < 1e-13
    assert sl.fourier_support(phi) == (bandwidth - 1, bandwidth)
    assert sl.in_signal_class(phi, bandwidth, c=2)
    assert not sl.in_signal_class(phi, bandwidth, c=1.9)
    assert not sl.in_signal_class(phi, bandwidth - 1, c=2)


@pytest.mark.slow
@pytest.mark.parametrize("sigma", [0.004, 0.1, 1.0, 30.0])
@pytest.mark.parametrize(("d", "nodes"), [(9, 12_000), (9, None), (8, None), (2, None)])
def test_likelihood_and_score_agree_with_the_mixture(d, nodes, sigma):
    theta, law = sl.random_signal(d, seed=1), Mixture(d, nodes)
    samples = sl.MRA(signal=sl.random_signal(d), sigma=sigma, shifts="discrete").stream(5)[:]
    expected = law.likelihoods(theta, samples, sigma), law.scores(theta, samples, sigma)
    for x, likelihood, score in zip(samples, *expected, strict=True):
        y, u = (coordinates(each / sigma).view(float) for each in (x, theta))
        found, _ = score_and_harmonic(y, u, EVERY.copy(), 0 if nodes else d, 25.0, 0)
        assert found == pytest.approx(likelihood, 1e-10, 1e-9)
        np.testing.assert_allclose(y, coordinates(score * sigma).view(float), atol=1e-7)


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(bool),
        lambda a: np.repeat(a, 2)[::2],
        list,
    ],
)
def test_a_signal_may_have_any_real_form(form):
    signal = np.array([0.0, 1, 1, 0, 1])
    assert sl.MRA(signal=form(signal), sigma=1).distance(form(np.roll(signal, 2))) < 1e-14
    assert sl.theory.mra.moment_distance(form(signal), 0 * signal, 1) == pytest.approx(3 / np.sqrt(5))


def test_zero_signals_have_finite_scores():
    problem = sl.MRA(signal=np.zeros(5), sigma=1)
    assert (problem.distance(np.ones(5)), problem.overlap(np.arange(5))) == (pytest.approx(np.sqrt(5)), 0)
    assert sl.MRA(signal=np.arange(5), sigma=1).overlap(np.zeros(5)) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"signal": np.ones(4)}, "d=4 is even.*discrete"),
        ({"sigma": 0}, "sigma=0.*above 0"),
        ({"sigma": -1.0}, "sigma=-1.0.*above 0"),
        ({"signal": [1j, 2, 3]}, "complex.*real"),
        ({"signal": [np.nan, 2, 3]}, "finite"),
        ({"signal": [1]}, "length 2 to 4096"),
        ({"signal": np.ones(4097)}, "length 2 to 4096"),
        ({"shifts": "cyclic"}, "choose from"),
    ],
)
def test_bad_problems_are_refused(arguments, message):
    with pytest.raises(sl.InputError, match=message):
        sl.MRA(**{"signal": [1, 2, 3], "sigma": 1} | arguments)
