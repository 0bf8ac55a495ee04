"""The spectral and moment estimators, against dense linear algebra and known thresholds."""

import dataclasses
import functools

import numpy as np
import pytest

import streamlb as sl

pytestmark = pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")  # many runs here are cut short


def cosine(a, b):
    return abs(np.vdot(a, b)) / np.linalg.norm(a) / np.linalg.norm(b)


def best_rank_one(tensor):
    left, _, right = np.linalg.svd(tensor.reshape(len(tensor) ** (tensor.ndim // 2), -1))
    return np.outer(left[:, 0], right[0])


def overlaps(algorithm, make, n, trials, matrix_free=False):
    problems = [make(seed=seed) for seed in range(trials)]
    return np.array([p.overlap(algorithm.run(p.stream(n, matrix_free), seed=p.seed).estimate) for p in problems])


@pytest.mark.slow
@pytest.mark.parametrize(("k", "passes"), [(2, 40), (3, 41), (4, 41), (5, 40)])
def test_matricization_and_cca_find_the_leading_singular_vectors(k, passes):
    tensors, views = sl.AsymmetricTensorPCA(d=3, k=k).stream(40)[:], sl.CCA(d=3, k=k).stream(600)[:]
    estimate = sl.Matricization(passes=passes).run(tensors).estimate
    assert cosine(estimate, best_rank_one(tensors.mean(axis=0))) > 1 - 1e-6
    moment = sum(functools.reduce(np.multiply.outer, sample) for sample in views)
    assert cosine(sl.CCASpectral(passes=passes).run(views).estimate, best_rank_one(moment)) > 1 - 1e-6


@pytest.mark.parametrize(("k", "c"), [(2, 1), (4, 2), (6, 2 * 4 + 8), (8, 20 * 4 + 48)])
def test_ngca_finds_the_eigenvectors_of_equation_16(k, c):
    x = sl.NGCA(d=4, k=k, snr=0.05, seed=2).stream(300)[:]
    values, vectors = np.linalg.eigh((x.T * ((x * x).sum(axis=1) - 4) ** (k // 2 - 1)) @ x / 300 - c * np.eye(4))
    for sign, which in (None, abs(values).argmax()), (-1, 0), (1, -1):
        assert cosine(sl.NGCASpectral(k=k, sign=sign, passes=300).run(x).estimate, vectors[:, which]) > 1 - 1e-4


def test_moment_power_iterates_the_hermite_tensor():
    x, seen = sl.NGCA(d=3, k=3).stream(200)[:], []
    estimate = sl.MomentPower(k=3, passes=2, bits=45).run(x, observe=seen.append).estimate
    lower = np.einsum("a,bc->abc", x.sum(axis=0), np.eye(3))
    tensor = np.einsum("ia,ib,ic->abc", x, x, x) - lower - lower.transpose(1, 0, 2) - lower.transpose(1, 2, 0)
    assert cosine(estimate, tensor @ seen[-1].u @ seen[-1].u) > 1 - 1e-12


def test_the_gradient_is_that_of_the_likelihood():
    samples, u = sl.TensorPCA(d=4, k=3).stream(2)[:], np.array([0.3, -1.0, 2.0, 0.5])
    slopes = [np.imag(samples @ w @ w @ w) / 1e-20 / 3 for w in u + 1e-20j * np.eye(4)]
    np.testing.assert_allclose(sl.GradientProbe(u).contract(samples), np.transpose(slopes))


def test_the_stored_sums_are_decomposed_exactly():
    samples = sl.TensorPCA(d=4, k=4, snr=2.0).stream(20)[:]
    matrix = np.einsum("iaabc->bc", samples)
    assert cosine(sl.StoredPartialTrace().run(samples).estimate, np.linalg.eigh(matrix + matrix.T)[1][:, -1]) > 1 - 1e-7
    for algorithm in sl.StoredMeanTensor(), sl.AlternatingPower(passes=120):
        a, b, c, d = algorithm.run(samples).estimate.factors
        assert cosine(samples.sum(axis=0) @ d @ c @ b, a) > 1 - 1e-7
        assert cosine(np.einsum("iabcd,a,b,d->c", samples, a, b, d), c) > 1 - 1e-7


@pytest.mark.parametrize("r", [3, 5, 10])
def test_matricization_follows_the_random_matrix_limit(r):
    make = functools.partial(sl.AsymmetricTensorPCA, d=50, k=4, snr=np.sqrt(r * 2500 / 2))
    found = overlaps(sl.Matricization(passes=40), make, 2, 7, matrix_free=True)
    assert np.median(found) == pytest.approx((1 - 1 / r) ** 2, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "make", "n"),
    [
        (sl.NGCASpectral(k=4, passes=30), functools.partial(sl.NGCA, d=8, k=4, snr=1.0), 670),
        (sl.NGCASpectral(k=4, passes=30, sign=-1), functools.partial(sl.NGCA, d=8, k=4, snr=1.0), 254),
        (sl.CCASpectral(passes=20), functools.partial(sl.CCA, d=16, k=2), 142),
        (sl.CCASpectral(passes=20), functools.partial(sl.CCA, d=4, k=4), 350),
    ],
)
def test_half_the_trials_succeed_where_the_exact_eigenvector_does(algorithm, make, n):
    """The values of N come from dense decompositions. Twice or half that N moves the rate by more than 0.2."""
    assert np.mean(overlaps(algorithm, make, n, 150) >= 0.5) == pytest.approx(0.5, abs=0.12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "problem"),
    [
        (sl.NGCASpectral(k=4), sl.NGCA(d=4, k=4, snr=1.5, prior="sphere")),
        (sl.MomentPower(k=4), sl.NGCA(d=4, k=4, snr=1.5, prior="sphere")),
        (sl.CCASpectral(), sl.CCA(d=4, k=2, prior="sphere")),
    ],
)
def test_neither_the_seed_nor_a_tiny_first_row_changes_the_estimate(algorithm, problem):
    samples = problem.stream(8000)[:]
    first = algorithm.run(samples)
    assert first.report["converged"]
    assert not dataclasses.replace(algorithm, passes=2).run(samples).report["converged"]
    for seed in range(1, 5):
        again = algorithm.run(np.r_[1e-200 * samples[:1], 1e100 * samples], seed=seed)
        np.testing.assert_allclose(again.estimate, first.estimate, atol=0.02)


def test_a_small_error_of_scale_does_not_hide_a_weak_signal():
    problem = sl.NGCA(d=8, k=2, snr=0.1)
    assert problem.overlap(sl.NGCASpectral(k=2).run(1.04 * problem.stream(50_000)[:]).estimate) > 0.9


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: sl.NGCASpectral(k=3), "MomentPower"),
        (lambda: sl.NGCASpectral(k=4).run(sl.NGCA(d=4, k=4).stream(2000)[:] + 0.5), "subtract the samples' mean"),
        (lambda: sl.MomentPower(k=3, labelled=True).run(np.full((5, 3), 2.0)), "must be 0 or 1"),
        (lambda: sl.CCASpectral().run(sl.CCA(d=8, k=2).stream(500)[:] + 0.5), "subtract the samples' mean"),
        (lambda: sl.CCASpectral().run(np.ones((5, 3))), r"\(k, d\)"),
        (lambda: sl.StoredPartialTrace().run(np.ones((5, 2, 2, 2))), "PartialTrace makes one pass"),
    ],
)
def test_unsuitable_input_is_refused(run, message):
    with pytest.raises(sl.InputError, match=message):
        run()
