"""Block scan, exhaustive search and elimination, against brute force."""

import itertools

import numpy as np
import pytest
import scipy.stats

import streamlb as sl

CORNERS = np.array(list(itertools.product((1, -1), repeat=4))) / 2
SPLITS = [{}, {"passes": 3}, {"block": 1, "passes": 1000}]
"""Ways to divide the work in which every candidate meets every sample."""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("seed", range(3))
def test_on_pure_noise_the_best_score_is_that_of_brute_force(split, seed):
    tensors = sl.TensorPCA(d=4, k=3, snr=0.0, seed=seed).stream(9)[:]
    total = tensors.sum(axis=0)
    assert np.argmax(sl.BlockScan(**split).run(tensors).estimate) == abs(total).argmax()
    u = sl.ExhaustiveTensorPCA(**split).run(tensors).estimate
    assert abs(total @ u @ u @ u) == pytest.approx(max(total @ c @ c @ c for c in CORNERS))

    views = sl.CCA(d=4, k=2, snr=0.0, seed=seed).stream(41)[:]
    counts = np.sign(views[:, 0]).T @ np.sign(views[:, 1])
    assert abs(np.vdot(sl.CCABlockScan(**split).run(views).estimate, counts)) == abs(counts).max()
    a, b = sl.ExhaustiveCCA(**split).run(views).estimate.factors
    best = np.max(np.sign(views[:, 0] @ CORNERS.T).T @ np.sign(views[:, 1] @ CORNERS.T))
    assert abs(np.sign(views[:, 0] @ a) @ np.sign(views[:, 1] @ b)) == best

    x, law = sl.NGCA(d=4, k=4, snr=0.0, seed=seed).stream(50)[:], sl.MixtureLaw(k=4, snr=1.0)
    for options, score in (
        ({"k": 4, "sign": -1}, lambda z: 6 * z**2 - z**4),
        ({"law": law}, lambda z: np.log(law.ratio(z))),
    ):
        u = sl.ExhaustiveNGCA(**options, **split).run(x).estimate
        assert score(x @ u).sum() == pytest.approx(score(x @ CORNERS.T).sum(axis=0).max())

    rows = sl.Parity(d=6, snr=0.0, seed=seed).stream(41)[:]

    def fit(subset):
        return abs((2 * rows[:, -1] - 1) @ np.sign(rows[:, np.flatnonzero(subset)]).prod(axis=1))

    subsets = list(itertools.product((0, 1), repeat=6))[1:]
    assert fit(sl.ExhaustiveParity(**split).run(rows).estimate) == max(map(fit, subsets))
    assert fit(sl.ParityBlockScan(k=3, **split).run(rows).estimate) == max(fit(s) for s in subsets if sum(s) == 3)


@pytest.mark.slow
@pytest.mark.parametrize(("block", "passes"), [(4, 1), (4, 16), (64, 1), (16, 3)])
def test_block_scan_succeeds_as_often_as_the_largest_of_gaussians_allows(block, passes):
    """With n samples for each of 64 entries, the spike wins with probability E (2 Φ(|Z + √n|) - 1)^63."""
    visits, algorithm = 6, sl.BlockScan(block=block, passes=passes)
    n = visits * 64 // (block * passes)
    problems = [sl.AsymmetricTensorPCA(d=4, k=3, prior="sparse", seed=seed) for seed in range(200)]
    runs = [algorithm.run(p.stream(n, matrix_free=True)) for p in problems]
    exact = scipy.stats.norm.expect(lambda z: (2 * scipy.stats.norm.cdf(abs(z + np.sqrt(visits))) - 1) ** 63)
    assert np.mean([p.success(run.estimate) for p, run in zip(problems, runs, strict=True)]) == pytest.approx(
        exact, abs=0.1
    )
    assert runs[0].profile.product > sl.theory.least_product(problems[0], n, p=exact)


@pytest.mark.parametrize("algorithm", [sl.ParityBlockScan(k=3), sl.ExhaustiveParity(), sl.GaussianElimination()])
def test_a_parity_is_found_in_either_sense_and_either_coding(algorithm):
    bits = np.random.default_rng(0).integers(2, size=(100, 9))
    odd = bits[:, [0, 3, 8]].sum(axis=1) % 2
    for features, labels in itertools.product((bits, 1 - 2 * bits), (odd, 1 - odd, 1 - 2 * odd, 2 * odd - 1)):
        run = algorithm.run(np.c_[features, labels])
        assert (list(np.flatnonzero(run.estimate)), run.report["converged"]) == ([0, 3, 8], True)


def test_a_count_that_chance_explains_has_not_converged():
    rows = sl.Parity(d=8, snr=0.0).stream(101)[:]
    with pytest.warns(sl.ConvergenceWarning, match="better than chance"):
        run = sl.ParityBlockScan(k=1).run(rows)
    agreements = np.sum((rows[:, :-1] @ run.estimate > 0) == rows[:, -1])
    assert run.report["chance"] == pytest.approx(min(1, 8 * scipy.stats.binomtest(agreements, 101).pvalue))


@pytest.mark.parametrize(
    ("algorithm", "problem", "flip"),
    [
        (sl.BlockScan(), sl.AsymmetricTensorPCA(d=4, k=3, prior="sparse"), -1),
        (sl.ExhaustiveTensorPCA(), sl.TensorPCA(d=5, k=4), -1),
        (sl.CCABlockScan(), sl.CCA(d=4, k=2, prior="sparse"), [[1], [-1]]),
    ],
)
def test_a_negative_spike_is_found(algorithm, problem, flip):
    assert problem.overlap(algorithm.run(problem.stream(200)[:] * flip).estimate) == pytest.approx(1)


@pytest.mark.slow
def test_random_candidates_serve_a_truth_on_the_sphere():
    problem = sl.TensorPCA(d=3, k=3, snr=100.0, prior="sphere")
    assert problem.overlap(sl.ExhaustiveTensorPCA(candidates=500).run(problem.stream(2)).estimate) > 0.98


def test_a_scan_that_cannot_reach_every_block_warns_and_a_hopeless_one_is_refused():
    with pytest.warns(sl.ConvergenceWarning):
        assert "never scored" in sl.BlockScan(block=2).run(np.ones((3, 4, 4))).report["advice"]
    with pytest.raises(sl.InputError, match=r"limit of 2\^36"):
        sl.ExhaustiveParity().run(np.ones((3, 100)))


def test_elimination_reaches_full_rank_as_often_as_a_random_binary_matrix():
    problems, algorithm = [sl.Parity(d=12, seed=seed) for seed in range(300)], sl.GaussianElimination()
    with pytest.warns(sl.ConvergenceWarning):
        runs = [algorithm.run(p.stream(14)) for p in problems]
    full = [p.success(run.estimate) for p, run in zip(problems, runs, strict=True) if run.report["rank"] == 13]
    assert all(full)
    assert len(full) / 300 == pytest.approx(np.prod(1 - 0.5 ** np.arange(2, 14)), abs=0.085)
    with pytest.warns(sl.ConvergenceWarning):
        assert not algorithm.run(sl.Parity(d=12, snr=0.5).stream(100)).report["consistent"]
