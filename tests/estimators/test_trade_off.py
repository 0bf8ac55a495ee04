"""The algorithms along the trade-off: counters in one pass, the Laplacian, and corners."""

import itertools

import numpy as np
import pytest
from scipy.stats import ks_2samp

import streamlb as sl
from streamlb.model.context import trial

pytestmark = pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")


def overlaps(algorithm, kind, n, trials, matrix_free=True, engine="auto", **parameters):
    problems = [kind(seed=seed, **parameters) for seed in range(trials)]
    with trial():
        runs = [algorithm.run(p.stream(n, matrix_free), seed=p.seed, engine=engine) for p in problems]
    assert {run.engine for run in runs} <= {"numba", "summed"}
    return np.array([p.overlap(run.estimate) for p, run in zip(problems, runs, strict=True)])


@pytest.mark.slow
def test_counters_succeed_near_their_records():
    assert np.mean(overlaps(sl.CounterDescent(bits=6), sl.TensorPCA, 1600, 200, d=64, k=4) > 0.5) > 0.55
    assert np.mean(overlaps(sl.AlternatingCounters(bits=6), sl.AsymmetricTensorPCA, 9000, 60, d=16, k=4) > 0.5) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "kind", "n"),
    [(sl.CounterDescent(), sl.TensorPCA, 12), (sl.AlternatingCounters(), sl.AsymmetricTensorPCA, 60)],
)
def test_counters_agree_in_law_on_dense_samples(algorithm, kind, n):
    dense = overlaps(algorithm, kind, n, 300, matrix_free=False, d=4, k=4)
    free, stronger = (overlaps(algorithm, kind, m, 300, d=4, k=4) for m in (n, 3 * n))
    assert ks_2samp(dense, free).pvalue > 0.005 > ks_2samp(dense, stronger).pvalue


@pytest.mark.parametrize("scale", [1e-200, -1.0, 1e200])
@pytest.mark.parametrize(("snr", "n"), [(5.0, 2000), (1e3, 200)])
def test_counters_find_a_spike_off_the_cube_at_any_scale_and_strength(scale, snr, n):
    for kind, algorithm in [
        (sl.TensorPCA, sl.CounterDescent(snr=np.sign(scale) * snr)),
        (sl.AsymmetricTensorPCA, sl.AlternatingCounters()),
    ]:
        problem = kind(d=4, k=4, snr=snr, prior="sphere")
        assert problem.overlap(algorithm.run(scale * problem.stream(n)[:]).estimate) > 0.85


def test_counters_still_move_when_the_samples_outnumber_their_levels():
    assert overlaps(sl.CounterDescent(bits=6), sl.TensorPCA, 10**5, 3, d=16, k=4).min() > 0.9


def test_counter_descent_refuses_what_it_was_not_made_for():
    with pytest.raises(sl.InputError, match="give snr that sign"):
        sl.CounterDescent().run(-sl.TensorPCA(d=4, k=4).stream(300)[:])
    with pytest.raises(sl.InputError, match="use SmoothedSGD"):
        sl.CounterDescent().describe((4, 4, 4), 100)


def test_the_laplacian_iteration_is_its_recurrence():
    samples = sl.TensorPCA(d=5, k=4).stream(10)[:]
    mean = np.mean([samples.mean(axis=0).transpose(order) for order in itertools.permutations(range(4))], axis=0)
    matrix, seen = np.einsum("aabc->bc", mean), []
    estimate = sl.LaplacianPower(passes=4, bits=50).run(samples, observe=seen.append).estimate
    u = seen[0].iterate
    x = matrix @ u
    for _ in range(3):
        before, u = u, x / np.linalg.norm(x)
        x = matrix @ u - 0.8 * np.linalg.norm(x - (x @ before) * before) * before
    assert abs(estimate @ x) == pytest.approx(np.linalg.norm(x), rel=1e-10)


def test_the_laplacian_reaches_its_limit_at_large_d():
    """A spike that is r times past the threshold (d + 4) d / 12 of a Wigner matrix has the overlap 1 - 1/r."""
    found = overlaps(sl.LaplacianPower(passes=30), sl.TensorPCA, 2052 * 2048 // 3, 3, engine="summed", d=2048, k=4)
    assert found == pytest.approx(1 - 1 / 4, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(("k", "corner"), [(2, 1), (3, 2), (4, 2), (4, 9), (5, 2)])
def test_a_corner_leads_to_the_whole_spike_and_its_sign(k, corner):
    problem = sl.AsymmetricTensorPCA(d=3, k=k, snr=1e4)
    for samples in problem.stream(4)[:], problem.stream(4, matrix_free=True):
        run = sl.CornerPower(corner=corner).run(samples)
        assert run.estimate.cosine(problem.truth) > 0.999
        assert run.report["converged"]


def test_only_the_corner_is_read_at_first():
    samples, seen, blanked = sl.AsymmetricTensorPCA(d=4, k=4).stream(5)[:], [], []
    corner = np.pad(samples[:, :2, :2, :2, :2], [(0, 0)] + [(0, 2)] * 4)
    sl.CornerPower(corner=2).run(samples, observe=seen.append)
    sl.CornerPower(corner=2).run(corner, observe=blanked.append)
    assert np.array_equal(seen[15].partial_sum, blanked[15].partial_sum)
    assert not np.array_equal(seen[16].partial_sum, blanked[16].partial_sum)


@pytest.mark.parametrize("corner", [8, 32])
def test_corners_trade_samples_for_memory(corner):
    algorithm, n = sl.CornerPower(corner=corner), 1.3 * 32**4 / corner**2
    fewer, more = (
        overlaps(algorithm, sl.AsymmetricTensorPCA, int(m), 15, engine="summed", d=32, k=4) for m in (n / 2, 2 * n)
    )
    assert np.median(fewer) < 0.5 < np.median(more)
