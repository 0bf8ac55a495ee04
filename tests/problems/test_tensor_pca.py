"""Tensor PCA's samples follow (6), and its probes contract as written."""

import functools

import numpy as np
import pytest
import scipy.stats

import streamlb as sl


@pytest.mark.parametrize("k", [2, 3, 4, 5])
@pytest.mark.parametrize("prior", ["cube", "sphere"])
def test_samples_are_the_spike_plus_white_noise(k, prior):
    problem = sl.TensorPCA(d=3, k=k, snr=2.5, prior=prior, seed=k)
    spike = 2.5 * functools.reduce(np.multiply.outer, [problem.truth] * k)
    noise = (problem.stream(5000)[:] - spike).reshape(5000, -1)
    assert np.linalg.norm(problem.truth) == pytest.approx(1)
    assert np.allclose(np.abs(problem.truth), 3**-0.5) == (prior == "cube")
    assert np.abs(noise.mean(axis=0)).max() < 4.5 / np.sqrt(5000)
    assert np.abs(np.cov(noise.T) - np.eye(3**k)).max() < 6 / np.sqrt(5000)


def test_the_priors_are_uniform():
    first = {
        prior: [sl.TensorPCA(d=3, k=2, prior=prior, seed=seed).truth for seed in range(800)]
        for prior in ("cube", "sphere")
    }
    assert scipy.stats.chisquare(np.unique(first["cube"], axis=0, return_counts=True)[1], [100] * 8).pvalue > 0.01
    assert scipy.stats.kstest(np.array(first["sphere"])[:, 0], "uniform", (-1, 2)).pvalue > 0.01  # Archimedes


def test_a_stream_replays_and_slices_like_an_array():
    problem = sl.TensorPCA(d=3, k=3, seed=4)
    stream, array = problem.stream(20), problem.stream(50)[:20]
    for index in (7, -1, slice(3, 9), slice(15, 99), slice(None, None, -3), slice(5, 5)):
        assert np.array_equal(stream[index], array[index])
    assert np.array_equal(list(stream), array)
    assert not np.array_equal(sl.TensorPCA(d=3, k=3, seed=5).stream(20)[:], array)
    with pytest.raises(IndexError):
        stream[20]


def test_overlap():
    problem = sl.TensorPCA(d=4, k=2)
    tilted = problem.truth * [1, 1, 1, 0]
    assert [problem.overlap(scale * tilted) for scale in (1e-200, -1, 1e200)] == pytest.approx([0.75] * 3)
    assert (problem.overlap(np.zeros(4)), problem.success(tilted), problem.success(tilted * [1, 0, 0, 0])) == (0, 1, 0)
    for bad in (np.ones(3), np.full(4, np.nan), None):
        with pytest.raises(sl.InputError, match="estimate"):
            problem.overlap(bad)


RNG = np.random.default_rng(0)
U, V, PSI = RNG.standard_normal(3), RNG.standard_normal(9), RNG.standard_normal((3, 3))


@pytest.mark.parametrize(
    ("probe", "k", "formula"),
    [
        (sl.PowerProbe(U), 4, lambda x: np.einsum("abcd,a,b,c", x, U, U, U)),
        (sl.DenseProbe(PSI), 3, lambda x: np.einsum("abc,ab", x, PSI)),
        (sl.TraceProbe(U), 2, lambda x: U @ x),
        (sl.TraceProbe(U), 6, lambda x: np.einsum("aabbcd,c", x, U)),
        (sl.TraceProbe(), 5, lambda x: np.einsum("aabbc", x)),
        (sl.TraceProbe(U, symmetrize=True), 4, lambda x: (np.einsum("aacd,c", x, U) + np.einsum("aacd,d", x, U)) / 2),
        (sl.MatrixProbe(V), 3, lambda x: x.reshape(3, 9) @ V),
        (sl.MatrixProbe(V, transpose=True), 5, lambda x: V @ x.reshape(9, 27)),
    ],
)
def test_probes_match_einsum(probe, k, formula):
    rng = np.random.default_rng(k)
    block, factors = rng.standard_normal((2, *[3] * k)), list(rng.standard_normal((k, 3)))
    np.testing.assert_allclose(probe.contract(block), [formula(x) for x in block])
    np.testing.assert_allclose(probe.of_rank_one(factors), formula(functools.reduce(np.multiply.outer, factors)))
    assert probe.output_size((3,) * k) == len(formula(block[0]))
    with pytest.raises(sl.InputError, match="cannot read"):
        probe.output_size((4,) * (k - 1) + (5,))
