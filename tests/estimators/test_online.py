"""The one-pass estimators whose probes change with every sample."""

import numpy as np
import pytest
import scipy.stats

import streamlb as sl
from streamlb.model.context import trial


def trials(algorithm, problems, n, matrix_free=True):
    """The overlap and the verdict of each run, and the cost of one."""
    with trial():
        runs = [algorithm.run(problem.stream(n, matrix_free), seed=problem.seed) for problem in problems]
    overlaps = np.array([problem.overlap(run.estimate) for problem, run in zip(problems, runs, strict=True)])
    return overlaps, np.array([run.report["converged"] for run in runs]), n * runs[0].profile.s


def spikes(count, **parameters):
    return [sl.TensorPCA(seed=seed, **parameters) for seed in range(count)]


def sparse(count, **parameters):
    return [sl.AsymmetricTensorPCA(prior="sparse", seed=seed, **parameters) for seed in range(count)]


def test_smoothed_descent_is_cheap_and_says_when_it_has_failed():
    overlaps, converged, cost = trials(sl.SmoothedSGD(), spikes(100, d=64, k=4), 5000)
    assert cost < 4e6
    assert 0.55 < np.mean(overlaps > 0.5) < 0.95
    assert np.sum(converged != (overlaps > 0.5)) <= 2


@pytest.mark.slow
def test_smoothed_descent_agrees_in_law_on_dense_samples():
    def overlaps(matrix_free, n=40):
        return trials(sl.SmoothedSGD(), spikes(300, d=5, k=4), n, matrix_free)[0]

    dense = overlaps(False)
    assert scipy.stats.ks_2samp(dense, overlaps(True)).pvalue > 0.01
    assert scipy.stats.ks_2samp(dense, overlaps(True, 80)).pvalue < 0.001


@pytest.mark.slow
@pytest.mark.parametrize("k", [3, 4])
@pytest.mark.parametrize("scale", [1e-200, -1.0, -1e200])
def test_smoothed_descent_needs_neither_sign_nor_scale_and_does_not_warn(k, scale):
    problem = sl.TensorPCA(d=5, k=k, prior="sphere")
    estimate = sl.SmoothedSGD().run(scale * problem.stream(2000)[:]).estimate
    assert problem.overlap(estimate) > 0.98
    assert k % 2 == 0 or np.sign(estimate @ problem.truth) == np.sign(scale)


@pytest.mark.parametrize(("options", "snr"), [({}, 0), ({"rate": 1e-3, "bits": 30}, 30), ({"bits": 3}, 1)])
def test_noise_short_steps_and_coarse_words_are_not_taken_for_convergence(options, snr):
    overlaps, converged, _ = trials(sl.SmoothedSGD(**options), spikes(20, d=32, k=4, snr=snr), 10_000)
    assert np.median(overlaps) < 0.5
    assert not converged[overlaps < 0.5].any()


@pytest.mark.slow
def test_the_sequential_scan_is_within_fifty_times_the_floor():
    problems = sparse(60, d=8, k=4, snr=0.1)
    overlaps, _, cost = trials(sl.SequentialScan(snr=0.1), problems, 16_000)
    assert cost < 40 * sl.theory.least_cost(problems[0])
    assert overlaps.mean() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("slots", [1, 4, 1000])
def test_the_sequential_scan_reaches_every_entry_of_any_shape(slots):
    noise = np.random.default_rng(0).standard_normal((300, 3, 5))
    for spike in np.eye(15).reshape(15, 3, 5):
        assert np.array_equal(sl.SequentialScan(snr=-2, slots=slots).run(noise - 2 * spike).estimate, spike)


def test_the_sequential_scan_does_not_trust_noise():
    assert trials(sl.SequentialScan(snr=1), sparse(200, d=8, k=4, snr=0), 200)[1].mean() < 0.06
    samples = np.random.default_rng(0).standard_normal((300, 3, 5))
    samples[:, 1, 2] *= 2
    with pytest.raises(sl.InputError, match="standard deviations of up to (1.9|2)"):
        sl.SequentialScan(snr=1).run(samples)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [sl.SmoothedSGD(), sl.SequentialScan(snr=2)], ids=["smoothed", "scan"])
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_the_bits_are_all_that_is_carried(algorithm):
    assert sl.check(algorithm, sl.TensorPCA(d=5, k=4, snr=0).stream(100, matrix_free=True))


def test_several_passes_of_online_descent_ask_for_dense_samples():
    readers = sl.OnlineGradientDescent(), sl.OnlineGradientDescent(passes=2), sl.GradientDescent()
    assert [algorithm._reads_matrix_free((3, 3, 3), 10) for algorithm in readers] == [True, False, True]


@pytest.mark.parametrize(("scale", "remedy"), [(-1, "give snr that sign"), (0.1, "divide the samples")])
def test_the_scan_refuses_a_spike_of_the_other_sign_and_faint_noise(scale, remedy):
    samples = sl.AsymmetricTensorPCA(d=3, k=3, snr=0.5, prior="sparse").stream(2000)[:]
    with pytest.raises(sl.InputError, match=remedy):
        sl.SequentialScan(snr=0.5).check_samples(scale * samples)
