"""The one-pass methods: invariant features and the Fourier support."""

import numpy as np
import pytest

import streamlb as sl


@pytest.mark.slow
@pytest.mark.parametrize(("d", "shifts", "count"), [(21, "continuous", 25), (41, "discrete", 140), (8, "discrete", 7)])
def test_features_are_means_of_fourier_products(d, shifts, count):
    samples = sl.MRA(signal=sl.random_signal(d) + 1, sigma=0.2, shifts=shifts).stream(200)[:]
    features = sl.MRAFeatures(sigma=0.2, shifts=shifts, bits=52).run(samples).estimate
    y = np.fft.fft(samples, norm="ortho")
    assert len(features.triples) == count
    assert features.mean == pytest.approx(samples.mean())
    power = np.mean(np.abs(y[:, 1 : d // 2 + 1]) ** 2, axis=0) - 0.2**2
    np.testing.assert_allclose(features.power * features.unit**2, power.clip(0), atol=1e-12)
    products = y[:, features.triples].prod(axis=2).mean(axis=0)
    np.testing.assert_allclose(features.bispectrum * features.unit**3, products, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("d", "shifts"), [(21, "continuous"), *((d, "discrete") for d in (2, 20, 21))])
def test_noiseless_features_invert_exactly(d, shifts):
    for seed in range(3):
        problem = sl.MRA(signal=sl.random_signal(d, seed=seed), sigma=1e-12, shifts=shifts)
        assert problem.distance(sl.MRAInvariants(shifts=shifts, bits=52).run(problem.stream(30)).estimate) < 1e-7


def test_sigma_is_estimated_unless_the_samples_contradict_it():
    problem = sl.MRA(signal=sl.random_signal(9), sigma=0.3)
    samples = problem.stream(20_000)[:]
    run = sl.MRAInvariants().run(samples)
    assert run.report["sigma"] == pytest.approx(samples.mean(axis=1).std(ddof=1) * 3, rel=1e-9)
    assert problem.distance(run.estimate) < 0.03
    with pytest.raises(sl.InputError, match="centred one by one"):
        sl.MRAInvariants().run(samples - samples.mean(axis=1, keepdims=True))
    with pytest.raises(sl.InputError, match="baselines"):
        sl.MRAInvariants().run(samples + np.random.default_rng(0).standard_normal((20_000, 1)))


@pytest.mark.parametrize(("bandwidth", "shifts"), [(3, "continuous"), (3, "auto"), (2, "discrete")])
def test_a_bispectrum_that_leaves_a_phase_free_warns(bandwidth, shifts):
    problem = sl.MRA(signal=sl.hard_pair(13, bandwidth)[0], sigma=0.6, shifts=shifts.replace("auto", "discrete"))
    with pytest.warns(sl.StreamlbWarning, match="does not tie"):
        assert not sl.MRAInvariants(shifts=shifts).run(problem.stream(2000)).report["identified"]


@pytest.mark.slow
def test_each_threshold_of_the_support_estimator():
    from scipy.stats import gamma

    n, sigma = 400, 0.7
    samples = sl.MRA(signal=sl.random_signal(101, range(1, 41), spread=5) * 3, sigma=sigma).stream(n)[:]
    excess = np.mean(np.abs(np.fft.rfft(samples, norm="ortho")[:, 1:]) ** 2, axis=0) - sigma**2
    for rule, threshold in [
        ({}, sigma**2 * np.sqrt(2 * np.log(n) / n)),
        ({"constant": 0.5}, 0.5 * sigma**2 * np.sqrt(np.log(n) / n)),
        ({"false_alarm": 0.5}, sigma**2 * (gamma.isf(0.5 / 50, n) / n - 1)),
        ({"least_modulus": 0.5}, 0.125),
    ]:
        support = sl.FourierSupport(sigma=sigma, **rule).run(samples).estimate
        assert support == tuple(1 + np.flatnonzero(excess >= threshold))
        assert 0 < len(support) < 50
    with pytest.raises(sl.InputError, match="only one"):
        sl.FourierSupport(sigma=1, constant=1, false_alarm=0.1)
