"""Iteration (8), the tensor power method and the partial trace."""

import numpy as np
import pytest

import streamlb as sl
from streamlb.model import context


@pytest.fixture
def few_passes():
    """Runs that are cut short on purpose record their convergence, as trials do, and do not warn."""
    with context.trial():
        yield


def first_iterate(algorithm, samples):
    seen = []
    algorithm.run(samples, observe=seen.append)
    return seen[0].iterate


def test_any_psi_follows_equation_8(few_passes):
    class Shifted(sl.TensorIteration):
        def psi(self, u, step):
            return np.outer(np.tanh(u), u) + np.eye(u.size) / (step.t + 1)

    samples, algorithm = sl.TensorPCA(d=5, k=3, snr=2.0).stream(30)[:], Shifted(passes=4, bits=45)
    u = first_iterate(algorithm, samples)
    for t in range(4):
        u = np.einsum("iabc,ab->c", samples, np.outer(np.tanh(u), u) + np.eye(5) / (t + 1)) / 30
    np.testing.assert_allclose(algorithm.run(samples).estimate, u, rtol=1e-9)


@pytest.mark.parametrize("symmetrize", [False, True])
def test_the_partial_trace_finds_the_leading_eigenvector(symmetrize):
    samples = sl.TensorPCA(d=5, k=4, snr=2.0).stream(40)[:]
    matrix = np.einsum("iaabc->cb", samples)
    values, vectors = np.linalg.eig(matrix + matrix.T * symmetrize)
    estimate = sl.PartialTrace(passes=40, symmetrize=symmetrize).run(samples).estimate
    assert abs(estimate @ vectors[:, np.argmax(abs(values))]) == pytest.approx(1, abs=1e-6)


def test_for_odd_order_the_partial_trace_takes_one_pass():
    samples = sl.TensorPCA(d=4, k=5).stream(16)[:]
    run, vector = sl.PartialTrace().run(samples), np.einsum("iaabbc->c", samples)
    np.testing.assert_allclose(run.estimate, vector / np.linalg.norm(vector), atol=1e-3)
    assert run.profile == sl.Profile(N=16, T=1, s=4 * 16 + 11)


@pytest.mark.parametrize(
    ("symmetrize", "r", "limit"), [(False, 2, 0.5), (False, 4, 0.75), (True, 2, 0.75), (True, 4, 0.875)]
)
def test_overlaps_approach_the_random_matrix_limit(few_passes, symmetrize, r, limit):
    """At k = 2 the matrix has the same law as at k = 4 with d times the samples."""
    algorithm, d = sl.PartialTrace(passes=25, symmetrize=symmetrize), 200
    problems = [sl.TensorPCA(d=d, k=2, snr=np.sqrt(r * d / 20), seed=seed) for seed in range(21)]
    overlaps = [p.overlap(algorithm.run(p.stream(20, matrix_free=True)).estimate) for p in problems]
    assert np.median(overlaps) == pytest.approx(limit, abs=0.06)


def test_overlap_at_order_four(few_passes):
    problems = [sl.TensorPCA(d=48, k=4, seed=seed) for seed in range(25)]
    overlaps = [p.overlap(sl.PartialTrace().run(p.stream(4 * 48**2, matrix_free=True)).estimate) for p in problems]
    assert np.median(overlaps) == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("algorithm", [sl.TensorPower(), sl.PartialTrace(), sl.PartialTrace(symmetrize=True)])
@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_a_clear_spike_is_found_at_any_scale(few_passes, algorithm, k):
    problem = sl.TensorPCA(d=4, k=k, snr=1e4, prior="sphere", seed=k)
    for scale in (1e-150, 1, 1e150):
        assert problem.overlap(algorithm.run(scale * problem.stream(3)[:]).estimate) > 0.9999
    assert not algorithm.run(np.zeros((1, *[4] * k))).estimate.any()
    assert sl.check(algorithm, problem.stream(20, matrix_free=True))
    assert sl.check(algorithm, problem.stream(20))


def test_default_bits_keep_a_weak_signal_over_many_samples(few_passes):
    problem = sl.TensorPCA(d=2, k=2, snr=0.02, prior="sphere")
    stream = problem.stream(10**6, matrix_free=True)
    run, exact = (sl.PartialTrace(passes=4, bits=bits).run(stream) for bits in (None, 52))
    assert run.lost["partial_sum"] < 1e-3
    np.testing.assert_allclose(run.estimate, exact.estimate, atol=1e-4)


SYMMETRIC = [sl.TensorPower, sl.PartialTrace, sl.GradientDescent, sl.OnlineGradientDescent, sl.StoredPartialTrace]
FACTORED = [sl.Matricization, sl.AlternatingPower, sl.StoredMeanTensor]


@pytest.mark.slow
@pytest.mark.parametrize("kind", SYMMETRIC + FACTORED)
@pytest.mark.parametrize("k", [2, 3, 4])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_spike_of_either_sign_gives_one_answer_for_all_seeds(kind, k, sign):
    if kind is sl.StoredPartialTrace and k == 3:
        k = 6
    problem = sl.TensorPCA(d=3, k=k, snr=5, prior="sphere", seed=1)
    samples, v = sign * problem.stream(300)[:], problem.truth / np.linalg.norm(problem.truth)
    samples[0] *= 1e-250
    leading = np.sign(v[np.abs(v).argmax()])
    for seed in range(4):
        estimate = kind().run(samples, seed=seed).estimate
        if kind in SYMMETRIC:
            np.testing.assert_allclose(estimate, v * (sign if k % 2 else leading), atol=0.05)
        else:
            assert sign * estimate.cosine(sl.RankOne([v] * k)) > 0.99
            assert all(factor.max() == np.abs(factor).max() for factor in estimate.factors[:-1])


@pytest.mark.slow
@pytest.mark.parametrize("kind", [sl.GradientDescent, sl.OnlineGradientDescent])
@pytest.mark.parametrize(("sign", "axis"), [(None, 2), (1, 0), (-1, 2)])
def test_descent_keeps_to_a_given_sign(kind, sign, axis):
    samples = np.diag([2.0, 0.0, -3.0]) + 0.3 * np.random.default_rng(0).normal(size=(400, 3, 3))
    assert kind(sign=sign, rate=0.5).run(samples).estimate[axis] > 0.999


@pytest.mark.parametrize("kind", [sl.TensorPower, sl.PartialTrace, sl.GradientDescent, *FACTORED[:2]])
def test_convergence_is_reported_only_on_evidence(kind):
    close = np.tile(np.diag([1.0, 0.98, 0.1]), (8, 1, 1))
    for algorithm, samples, advice in [
        (kind(), close, "more passes"),
        (kind(), 0 * close, "no direction"),
        (kind(bits=8), close[:1] * np.diag([1, 0, 0]), "too coarse"),
    ]:
        with pytest.warns(sl.ConvergenceWarning, match=advice):
            assert not algorithm.run(samples).report["converged"]
    run = kind(passes=500, bits=30).run(close)
    assert run.report["converged"]
    assert abs(np.asarray(run.estimate).flat[0]) > 0.999


@pytest.mark.parametrize("kind", [sl.GradientDescent, sl.OnlineGradientDescent])
def test_short_steps_and_pure_noise_are_not_taken_for_convergence(few_passes, kind):
    for rate in (1e-3, 1e-5, 1e-9):
        assert not kind(rate=rate).run(sl.TensorPCA(d=5, k=3, snr=10).stream(500)).report["converged"]
    assert not kind(passes=1).run(np.random.default_rng(0).normal(size=(2000, 5, 5, 5))).report["converged"]


@pytest.mark.parametrize("kind", SYMMETRIC)
def test_an_asymmetric_spike_is_refused(kind):
    samples = sl.AsymmetricTensorPCA(d=6, k=4, seed=1).stream(1000)[:]
    with pytest.raises(sl.InputError, match="swapping modes.*Matricization"):
        kind().run(samples)
