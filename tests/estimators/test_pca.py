"""The PCA estimators, on real images among other data."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import streamlb as sl
from streamlb.model.vectors import signed

DIGITS = np.random.default_rng(0).permutation(load_digits().data)
COMPONENT = PCA(1, svd_solver="full").fit(DIGITS).components_[0]
CHANGES = [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6), (1e-200, 0), (1e200, 0), (1, -1e12)]


@pytest.mark.parametrize(("scale", "shift"), CHANGES)
def test_power_pca_agrees_with_scikit_learn(scale, shift):
    assert (sl.PowerPCA().run(DIGITS * scale + shift).estimate @ COMPONENT) ** 2 > 0.9999


@pytest.mark.parametrize(("scale", "shift"), CHANGES)
def test_oja_agrees_with_scikit_learn(scale, shift):
    assert (sl.Oja(passes=30).run(DIGITS * scale + shift).estimate @ COMPONENT) ** 2 > 0.99


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
@pytest.mark.parametrize("center", [True, False])
def test_even_the_first_pass_multiplies_by_the_exact_matrix(center):
    seen = []
    run = sl.PowerPCA(passes=1, center=center, bits=50).run(DIGITS, observe=seen.append)
    product = (np.cov(DIGITS.T) if center else DIGITS.T @ DIGITS) @ seen[0].u
    np.testing.assert_allclose(run.estimate, signed(product) / np.linalg.norm(product), atol=1e-9)


def test_too_few_passes_warn():
    with pytest.warns(sl.ConvergenceWarning, match="5 passes"):
        assert not sl.PowerPCA(passes=5).run(DIGITS).report["converged"]


@pytest.mark.parametrize("n", [1000, 100_000])
def test_one_pass_of_oja_is_nearly_as_good_as_batch_pca(n):
    samples = np.random.default_rng(n).standard_normal((n, 20)) * np.r_[2, np.ones(19)] + 5
    batch_error = 19 * 4 / 9 / n
    assert 1 - sl.Oja().run(samples).estimate[0] ** 2 < 4 * batch_error


@pytest.mark.parametrize("algorithm", [sl.PowerPCA(), sl.Oja()])
def test_units_offsets_and_tiny_first_rows_change_nothing_and_the_sign_is_fixed(algorithm):
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(3000, 1)) * [0, -0.8, 0.6] + rng.normal(size=(3000, 3)) * [0.1, 0.1, 1e-7]
    tiny_first = np.r_[1e-200 * plain[:3], 1e100 * plain]
    for seed, samples in enumerate([plain, plain + np.array([1.7e12, 0, 20]), tiny_first, -plain]):
        run = algorithm.run(samples, seed=seed)
        assert run.report["converged"]
        np.testing.assert_allclose(run.estimate, [0, 0.8, -0.6], atol=0.01)


def test_oja_on_columns_of_very_different_spread_does_not_warn():
    samples = np.random.default_rng(0).normal([5e4, 0.3, 1e-6], [1e4, 0.1, 1e-8], size=(10_000, 3))
    assert sl.Oja().run(samples).estimate[0] > 0.999999


def test_oja_does_not_claim_to_have_converged_without_evidence():
    noise = np.random.default_rng(0).normal(size=(1000, 40))
    with pytest.warns(sl.ConvergenceWarning, match="wander"):
        sl.Oja().run(noise)
    with pytest.warns(sl.ConvergenceWarning, match="forget its start"):
        sl.Oja(rate=0.01).run(noise[:, :3] * [5, 1, 1])


def test_the_mean_counts_in_s():
    word = 11 + 12
    assert sl.PowerPCA().describe(64, 1797).s == 2 * (64 * word + 11) + 64 * 64 + 13
    assert sl.PowerPCA(center=False).describe(64, 1797).s == 2 * (64 * word + 11) + 13
    assert sl.Oja().describe(64, 1797).s == 2 * (64 * word + 11) + 64 * 64 + 2 * word + 35


@pytest.mark.parametrize("algorithm", [sl.PowerPCA(passes=150), sl.Oja(passes=4)])
def test_conformance_and_degenerate_data(algorithm):
    assert sl.check(algorithm, DIGITS[:100, :8] * np.arange(8))
    for flat in (np.zeros((5, 3)), np.full((5, 3), 7.0), [[1.0, 2.0, 3.0]]):
        with pytest.warns(sl.ConvergenceWarning, match="do not vary"):
            assert not algorithm.run(flat).estimate.any()
    assert abs(algorithm.run([[1.0], [2.0], [4.0]]).estimate[0]) == 1
