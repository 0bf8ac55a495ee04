"""The problems whose truth is a product: asymmetric Tensor PCA, CCA and parity."""

import itertools
import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import streamlb as sl

N = 100_000
ERROR = 4.5 / math.sqrt(N)


def cross_moment(views):
    modes = "abcde"[: views.shape[1]]
    return np.einsum(f"{','.join('i' + m for m in modes)}->{modes}", *views.swapaxes(0, 1)) / len(views)


@pytest.mark.parametrize("prior", ["cube", "sphere", "sparse"])
def test_asymmetric_samples_are_the_spike_in_white_noise(prior):
    problem = sl.AsymmetricTensorPCA(d=2, k=3, snr=0.7, prior=prior, seed=3)
    samples = problem.stream(N)[:]
    assert np.abs(samples.mean(axis=0) - 0.7 * np.einsum("a,b,c->abc", *problem.truth.factors)).max() < ERROR
    assert np.abs(np.cov(samples.reshape(N, -1).T) - np.eye(8)).max() < 1.5 * ERROR
    assert np.linalg.norm(problem.truth.factors, axis=1) == pytest.approx([1, 1, 1])


def test_the_sparse_prior_is_uniform_on_the_entries():
    places = [np.argmax(sl.AsymmetricTensorPCA(d=3, k=2, prior="sparse", seed=seed).truth) for seed in range(900)]
    assert scipy.stats.chisquare(np.bincount(places, minlength=9)).pvalue > 1e-3


@given(st.lists(st.booleans(), min_size=3, max_size=3), st.lists(st.booleans(), min_size=3, max_size=3))
def test_the_cosine_of_factored_tensors_is_that_of_their_entries(cuts, other_cuts):
    rng = np.random.default_rng(0)

    def tensor(cuts):
        return sl.RankOne(rng.standard_normal(part) for part in np.split([2, 1, 3, 2], np.flatnonzero(cuts) + 1))

    a, b = tensor(cuts), tensor(other_cuts)
    x, y = np.ravel(a), np.ravel(b)
    assert a.cosine(b) == pytest.approx(x @ y / np.linalg.norm(x) / np.linalg.norm(y))


@pytest.mark.parametrize(("k", "prior"), [(2, "sphere"), (3, "cube"), (4, "sparse"), (5, "sphere")])
def test_cca_has_the_cross_moment_and_no_other_dependence(k, prior):
    snr = 0.6 * (2 / math.pi) ** (k / 2)
    problem = sl.CCA(d=2, k=k, snr=snr, prior=prior, seed=k)
    views = problem.stream(N)[:]
    assert np.abs(cross_moment(views) - snr * np.asarray(problem.truth)).max() < ERROR
    along = np.einsum("ikd,kd->ik", views, problem.truth.factors)
    assert np.sign(along).prod(axis=1).mean() == pytest.approx(0.6, abs=ERROR)
    assert scipy.stats.kstest(along[:, 0], "norm").pvalue > 1e-3
    for fewer in itertools.combinations(range(k), k - 1):
        assert abs(np.sign(along[:, fewer]).prod(axis=1).mean()) < ERROR


def agreement(rows, directions):
    return np.mean((2 * rows[:, -1] - 1) * np.sign(rows[:, :-1] @ np.transpose(directions)).prod(axis=1))


@pytest.mark.parametrize("options", [{"k": 2}, {"k": 3}, {}, {"k": 3, "prior": "sphere"}])
def test_labels_agree_with_the_parity_at_the_stated_rate(options):
    problem = sl.Parity(d=6, snr=0.6, seed=1, **options)
    rows = problem.stream(N)[:]
    directions = problem.truth.factors if problem.prior == "sphere" else np.eye(6)[problem.truth == 1]
    assert agreement(rows, directions) == pytest.approx(0.6, abs=ERROR)
    assert abs(agreement(rows, directions[1:])) < ERROR
    assert np.abs(np.cov(rows[:, :-1].T) - np.eye(6)).max() < 1.5 * ERROR


@pytest.mark.parametrize(("k", "prior"), [(2, "sparse"), (3, "sparse"), (4, "sparse"), (4, "sphere")])
def test_cca_reduces_to_parity_at_every_order(k, prior):
    problem = sl.CCA(d=3, k=k, snr=0.6 * sl.CCA.limit(k), prior=prior)
    rows, directions = sl.to_parity(problem.stream(N))[:], scipy.linalg.block_diag(*problem.truth.factors)
    assert agreement(rows, directions) == pytest.approx(0.6, abs=ERROR)
    assert abs(np.sign(rows[:, :-1] @ directions.T).prod(axis=1).mean()) < ERROR  # the features alone say nothing


def test_parity_is_scored_by_exact_recovery_or_by_the_symmetrised_tensor():
    sparse, rotated = sl.Parity(d=6, k=4), sl.Parity(d=4, k=2, prior="sphere")
    assert not sparse.success(sparse.truth | (np.arange(6) == sparse.truth.argmin()))
    (a, b), (u, w) = rotated.truth.factors, np.random.default_rng(0).standard_normal((2, 4))
    assert rotated.overlap([b, -a]) == pytest.approx(1)
    x, y = np.outer(a, b) + np.outer(b, a), np.outer(u, w) + np.outer(w, u)
    assert rotated.overlap([u, w]) == pytest.approx(np.vdot(x, y) ** 2 / np.vdot(x, x) / np.vdot(y, y))


STREAMS = [
    sl.AsymmetricTensorPCA(d=3, k=3).stream(1500),
    sl.NGCA(d=5, k=4).stream(1500),
    sl.NGCA(d=5, law=sl.DiscreteLaw(points=[-1, 1])).stream(1500),
    sl.GLM(d=5, k=3).stream(1500),
    sl.CCA(d=5, k=3).stream(1500),
    sl.to_parity(sl.CCA(d=5, k=2).stream(1500)),
    sl.Parity(d=5, k=2, snr=0.5, prior="sphere").stream(1500),
]


@given(st.sampled_from(STREAMS), st.integers(0, 1499), st.integers(1, 1500))
def test_a_sample_does_not_depend_on_the_slice_that_asks_for_it(stream, start, length):
    assert np.array_equal(stream[start : start + length], stream[:][start : start + length])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.CCA(d=4, k=4, snr=0.5), "from 0 to 0.40528473"),
        (lambda: sl.Parity(d=4, k=2, snr=1.5), "snr=1.5"),
        (lambda: sl.Parity(d=4, k=5), "k=5"),
        (lambda: sl.to_parity(np.zeros((5, 3))), r"\(k, d\)"),
    ],
)
def test_bad_parameters_are_refused(make, message):
    with pytest.raises(sl.InputError, match=message):
        make()
