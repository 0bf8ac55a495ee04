"""Moments, divergences and information, against explicit tensors, Monte Carlo and an independent quadrature."""

import numpy as np
import pytest

import streamlb as sl
from streamlb.theory import mra
from tests.mixture import Mixture

# σ: the KL divergence at bandwidths 2 and 3, and then the Cramér-Rao value at both.
REFERENCE = {
    0.25: (1.7330, 0.44482, 0.4444, 0.4715),
    1: (8.702663e-3, 6.277787e-5, 4.12879, 24.8704),
    4: (3.643338e-6, 1.438254e-10, 168.801, 16353.0),
    32: (1.454126e-11, 1.443840e-19, 82952.9, 5.1612e8),
}


@pytest.mark.slow
@pytest.mark.parametrize("sigma", REFERENCE)
def test_reference_values(sigma):
    pairs = [sl.hard_pair(13, bandwidth) for bandwidth in (2, 3)]
    values = [mra.kl_divergence(*pair, sigma) for pair in pairs] + [mra.cramer_rao(pair[0], sigma) for pair in pairs]
    np.testing.assert_allclose(values, REFERENCE[sigma], rtol=1e-3 if sigma < 1 else 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("bandwidth", "slope"), [(2, -6), (3, -10)])
def test_high_noise_limits(bandwidth, slope):
    pair = sl.hard_pair(13, bandwidth)
    near, far = (mra.kl_divergence(*pair, sigma) for sigma in (32, 64))
    assert np.log2(far / near) == pytest.approx(slope, abs=0.01)
    assert far / mra.kl_leading_term(*pair, 64) == pytest.approx(1, abs=2e-3)
    assert mra.kl_upper_bound(*pair, 64) / far == pytest.approx(2, abs=4e-3)
    limit = mra.MINIMAX_RATE.hard_constant(bandwidth) * mra.MINIMAX_RATE.error(32, 1, bandwidth)
    assert REFERENCE[32][bandwidth] / limit == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(("bandwidth", "square"), [(2, 0.1875), (3, 0.0390625), (4, 0.008544921875)])
def test_a_hard_pairs_moments_agree_below_order_2s_minus_1(bandwidth, square):
    pair, order = sl.hard_pair(11, bandwidth), 2 * bandwidth - 1
    squares = [mra.moment_distance(*pair, m) ** 2 for m in range(1, order + 1)]
    assert squares == [*[0] * (order - 1), pytest.approx(square, rel=1e-10)]
    assert mra.first_differing_moment(*pair) == order


def test_few_discrete_shifts_break_the_hard_pair():
    assert [mra.first_differing_moment(*sl.hard_pair(d, 3), "discrete") for d in (7, 9, 11, 13)] == [3, 3, 4, 5]


@pytest.mark.parametrize(("d", "nodes"), [(5, 40), (5, None), (4, None)])
def test_moment_distances_are_those_of_explicit_tensors(d, nodes):
    (a, b), law = np.random.default_rng(d).standard_normal((2, d)), Mixture(d, nodes)
    for m in range(1, 7):
        expected = np.linalg.norm(law.moment(a, m) - law.moment(b, m))
        assert mra.moment_distance(a, b, m, "continuous" if nodes else "discrete") == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("d", "nodes"), [(7, 60), (6, None)])
def test_dense_signals_agree_with_monte_carlo(d, nodes):
    theta, phi, sigma = sl.random_signal(d) + 0.1, sl.random_signal(d, seed=1), 0.4
    law, shifts = Mixture(d, nodes), "continuous" if nodes else "discrete"
    samples = theta + sigma * np.random.default_rng(0).standard_normal((30_000, d))
    ratios = law.likelihoods(theta, samples, sigma) - law.likelihoods(phi, samples, sigma)
    divergence = mra.kl_divergence(theta, phi, sigma, shifts, draws=2**14)
    assert divergence == pytest.approx(ratios.mean(), abs=4 * ratios.std() / np.sqrt(ratios.size))
    assert divergence < mra.kl_upper_bound(theta, phi, sigma, shifts)
    scores = law.scores(theta, samples, sigma)
    information = scores.T @ scores / len(scores)
    np.testing.assert_allclose(mra.fisher_information(theta, sigma, shifts, draws=2**14), information, atol=0.17)
    bound = np.sqrt(np.trace(np.linalg.pinv(information, 1e-6)))
    assert mra.cramer_rao(theta, sigma, shifts, mean=True, draws=2**14) == pytest.approx(bound, rel=0.02)


def test_constant_signals_are_plain_gaussians():
    a, b = np.full(5, 0.3), np.zeros(5)
    for divergence in (mra.kl_divergence, mra.kl_leading_term, mra.kl_upper_bound):
        assert divergence(a, b, 2.0) == pytest.approx(5 * 0.3**2 / 8)
    assert (mra.cramer_rao(b, 2.0), mra.cramer_rao(b, 2.0, mean=True)) == (0, 2)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_only_the_ratio_of_signal_to_noise_matters(scale):
    theta, phi = (scale * signal for signal in sl.hard_pair(13, 2))
    assert mra.kl_divergence(theta, phi, 4 * scale) == pytest.approx(REFERENCE[4][0], rel=1e-4)
    assert mra.cramer_rao(theta, 4 * scale) / scale == pytest.approx(REFERENCE[4][2], rel=1e-4)


def test_values_that_round_off_would_spoil_are_refused():
    theta, phi = sl.hard_pair(13, 3)
    with pytest.raises(sl.InputError, match="round-off"):
        mra.cramer_rao(theta, 1e4)
    with pytest.raises(sl.InputError, match="round-off"):
        mra.kl_divergence(theta, phi, 1e4)
    with pytest.raises(sl.InputError, match="larger sigma"):
        mra.kl_divergence(theta, phi, 1e-9)
    assert mra.kl_divergence(theta, np.roll(theta, 3), 1.0) == 0
