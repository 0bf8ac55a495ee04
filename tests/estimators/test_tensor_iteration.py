"""Iteration (8), the tensor power method and the partial trace."""

import numpy as np
import pytest

import streamlb as sl


def first_iterate(algorithm, samples):
    seen = []
    algorithm.run(samples, observe=seen.append)
    return seen[0].iterate


def test_any_psi_follows_equation_8():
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
def test_overlaps_approach_the_random_matrix_limit(symmetrize, r, limit):
    """At k = 2 the matrix has the same law as at k = 4 with d times the samples."""
    algorithm, d = sl.PartialTrace(passes=25, symmetrize=symmetrize), 200
    problems = [sl.TensorPCA(d=d, k=2, snr=np.sqrt(r * d / 20), seed=seed) for seed in range(21)]
    overlaps = [p.overlap(algorithm.run(p.stream(20, matrix_free=True)).estimate) for p in problems]
    assert np.median(overlaps) == pytest.approx(limit, abs=0.06)


def test_overlap_at_order_four():
    problems = [sl.TensorPCA(d=48, k=4, seed=seed) for seed in range(25)]
    overlaps = [p.overlap(sl.PartialTrace().run(p.stream(4 * 48**2, matrix_free=True)).estimate) for p in problems]
    assert np.median(overlaps) == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("algorithm", [sl.TensorPower(), sl.PartialTrace(), sl.PartialTrace(symmetrize=True)])
@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_a_clear_spike_is_found_at_any_scale(algorithm, k):
    problem = sl.TensorPCA(d=4, k=k, snr=1e4, prior="sphere", seed=k)
    for scale in (1e-150, 1, 1e150):
        assert problem.overlap(algorithm.run(scale * problem.stream(3)[:]).estimate) > 0.9999
    assert not algorithm.run(np.zeros((1, *[4] * k))).estimate.any()
    assert sl.check(algorithm, problem.stream(20, matrix_free=True))
    assert sl.check(algorithm, problem.stream(20))


def test_default_bits_keep_a_weak_signal_over_many_samples():
    problem = sl.TensorPCA(d=2, k=2, snr=0.02, prior="sphere")
    stream = problem.stream(10**6, matrix_free=True)
    run, exact = (sl.PartialTrace(passes=4, bits=bits).run(stream) for bits in (None, 52))
    assert run.lost["partial_sum"] < 1e-3
    np.testing.assert_allclose(run.estimate, exact.estimate, atol=1e-4)
