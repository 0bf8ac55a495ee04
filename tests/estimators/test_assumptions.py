"""Data that breaks an estimator's assumptions is named as such, and gives no quiet answer."""

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_digits

import streamlb as sl


def test_oja_notices_sorted_rows_and_a_dominant_one():
    rows, labels = load_digits(return_X_y=True)
    with pytest.warns(sl.ConvergenceWarning, match="shuffle"):
        sl.Oja().run(rows[np.argsort(labels, kind="stable")])
    with pytest.warns(sl.ConvergenceWarning, match="one row outweighs"):
        sl.Oja().run(np.vstack([np.random.default_rng(0).normal(size=(999, 4)), [1e3, 0, 0, 0]]))


@pytest.mark.parametrize("factor", [0, 1.3])
def test_ngca_refuses_features_of_unequal_variance(factor):
    samples = sl.NGCA(d=8, k=4).stream(20_000)[:] * np.r_[factor, np.ones(7)]
    with pytest.raises(sl.InputError, match="feature 0.*whiten"):
        sl.NGCASpectral(k=4).run(samples)


def test_ngca_in_the_plane_refuses_a_scale_that_it_cannot_learn():
    with pytest.raises(sl.InputError, match="rescale"):
        sl.NGCASpectral(k=2).run(3 * sl.NGCA(d=2, k=2).stream(5000)[:])


@pytest.mark.parametrize("kind", [sl.MRALikelihood, sl.MRAInvariants, sl.FourierSupport])
@pytest.mark.parametrize("sigma", [0.27, 0.36])
def test_alignment_refuses_a_wrong_noise_level(kind, sigma):
    with pytest.raises(sl.InputError, match=r"means gives 0\.(29|3)"):
        kind(sigma=sigma).run(sl.MRA(signal=sl.random_signal(7), sigma=0.3).stream(10_000))


def test_a_wide_law_has_its_finite_chi_square():
    assert sl.ScipyLaw(distribution=stats.norm(scale=1.4)).chi2 == pytest.approx((1.96 * 0.04) ** -0.5 - 1)


def test_a_rounded_constant_is_not_taken_for_the_signal():
    with pytest.raises(sl.InputError, match="give k=2"):
        sl.NGCA(d=4, law=stats.laplace(scale=0.7071))


def test_draws_must_follow_the_density():
    class Slip(sl.NonGaussianLaw):
        support = (-(3**0.5), 3**0.5)

        def draw(self, rng, n):
            return rng.uniform(-1, 1, n)

        def density(self, z):
            return (np.abs(z) <= 3**0.5) / 12**0.5

    with pytest.raises(sl.InputError, match="does not follow its density"):
        sl.NGCA(d=4, law=Slip()).stream(10)
