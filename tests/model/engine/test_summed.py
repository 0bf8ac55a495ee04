"""A summed pass has the law of the pass that absorbs every sample."""

import math

import numpy as np
import pytest
from scipy.stats import ks_2samp, kstest

import protocols
import streamlb as sl
from streamlb.model.context import trial

pytestmark = pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")


def overlaps(kind, algorithm, n, engine, seeds, matrix_free=True, **parameters):
    problems = [kind(seed=seed, **parameters) for seed in seeds]
    with trial():
        runs = [algorithm.run(p.stream(n, matrix_free), engine=engine, seed=p.seed) for p in problems]
    return np.array([p.overlap(run.estimate) for p, run in zip(problems, runs, strict=True)])


class OneSum(sl.ProbeSum):
    def layout(self, shape, n):
        return {"partial_sum": self.vector(shape[-1], n)}

    def probe(self, state, step):
        return sl.PowerProbe(np.full(step.shape[-1], 0.5))

    def estimate(self, state, step):
        return state.partial_sum


def test_a_sum_has_the_exact_mean_and_variance():
    """The sum of N answers X{u, u, ·} is N λ ⟨u, v⟩² v, plus white noise of variance N ‖u‖⁴."""
    problem, n = sl.TensorPCA(d=20_000, k=3, snr=30.0), 10**9
    run = OneSum().run(problem.stream(n, matrix_free=True), engine="summed")
    noise = (run.estimate - n * 30 * (problem.truth.sum() / 2) ** 2 * problem.truth) / (math.sqrt(n) * 20_000 / 4)
    assert abs(noise @ problem.truth) < 4
    assert noise.var() == pytest.approx(1, abs=0.04)
    assert (run.engine, run.profile, run.rounding_bound) == ("summed", sl.Profile(n, 1, 20_000 * 42 + 11), n * 2.0**-41)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "algorithm", "k", "n"),
    [
        (sl.TensorPCA, sl.PartialTrace(passes=4), 4, 40),
        (sl.TensorPCA, sl.TensorPower(passes=4), 3, 15),
        (sl.TensorPCA, sl.GradientDescent(passes=5), 3, 25),
        (sl.TensorPCA, sl.Homotopy(passes=3), 3, 12),
        (sl.TensorPCA, sl.AMP(passes=4), 3, 15),
        (sl.TensorPCA, sl.LaplacianPower(passes=4), 4, 8),
        (sl.TensorPCA, sl.StoredPartialTrace(), 4, 40),
        (sl.AsymmetricTensorPCA, sl.StoredMeanTensor(), 3, 15),
        (sl.AsymmetricTensorPCA, sl.Matricization(passes=4), 3, 50),
        (sl.AsymmetricTensorPCA, sl.AlternatingPower(passes=4), 2, 15),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, sl.ProbeSum) else "",
)
def test_adaptive_runs_agree_in_law(kind, algorithm, k, n):
    every = overlaps(kind, algorithm, n, "auto", range(150), d=5, k=k)
    summed, stronger = (overlaps(kind, algorithm, m, "summed", range(150, 300), d=5, k=k) for m in (n, 4 * n))
    assert ks_2samp(every, summed).pvalue > 1e-3 > ks_2samp(every, stronger).pvalue


class SpectralStart(sl.TensorIteration):
    def psi(self, u, step):
        return (sl.LaplacianProbe if step.t < 3 else sl.GradientProbe)(u / np.linalg.norm(u))


@pytest.mark.slow
def test_a_spectral_start_and_then_gradients_agree_in_law_with_dense_samples():
    algorithm, sizes = SpectralStart(passes=5), {"d": 5, "k": 4}
    dense = overlaps(sl.TensorPCA, algorithm, 6, "auto", range(150), matrix_free=False, **sizes)
    summed, stronger = (overlaps(sl.TensorPCA, algorithm, n, "summed", range(150, 300), **sizes) for n in (6, 24))
    assert ks_2samp(dense, summed).pvalue > 1e-3 > ks_2samp(dense, stronger).pvalue


class Fickle(sl.TensorIteration):
    """At k = 2 both probes give entry [0, 0] first. Which of them is asked second depends on that entry."""

    def first_iterate(self, step):
        return np.array([-1.0, 0.0])

    def psi(self, u, step):
        return (sl.GradientProbe if u[0] > 0 else sl.PowerProbe)([1.0, 0.0])


@pytest.mark.slow
def test_a_change_of_kind_that_depends_on_the_noise_keeps_its_law_and_the_observer_sees_one_run():
    entries = []
    for seed in range(300):
        stream, seen = sl.TensorPCA(d=2, k=2, snr=0, seed=seed).stream(1, matrix_free=True), []
        run = Fickle(passes=2).run(stream, engine="summed", observe=seen.append)
        assert [state.partial_sum[0] for state in seen] == pytest.approx([run.estimate[0]] * 2, abs=2e-3)
        assert seed > 9 or Fickle(passes=2).run(stream, engine="summed").state == run.state
        entries.append(run.estimate[0])
    assert kstest(entries, "norm").pvalue > 1e-3  # starting again on just any sample would make 3/4 of them negative


def test_the_partial_trace_reaches_its_limit_at_large_d():
    found = overlaps(sl.TensorPCA, sl.PartialTrace(passes=25), 4 * 4096**2, "summed", range(3), d=4096, k=4)
    assert found == pytest.approx(1 - 1 / 4, abs=0.025)


@pytest.mark.parametrize("rounding", ["nearest", "stochastic"])
@pytest.mark.parametrize("bits", [20, None])
def test_the_true_rounding_error_is_within_the_bound(bits, rounding):
    algorithm, stream = OneSum(bits=bits, rounding=rounding), sl.TensorPCA(d=6, k=2).stream(1000, matrix_free=True)
    sums = np.cumsum(sl.Source(stream).feed(probe=sl.PowerProbe(np.full(6, 0.5))).read(0, 1000), axis=0)
    error = np.abs(algorithm.run(stream, engine="python").estimate - sums[-1]).max() / np.abs(sums).max()
    assert 0 < error <= algorithm.run(stream, engine="summed").rounding_bound


class Doubled(sl.PartialTrace):
    def update(self, state, x, step):
        state.partial_sum += 2 * x


PROBLEM = sl.TensorPCA(d=4, k=4)
FREE = PROBLEM.stream(1024, matrix_free=True)


@pytest.mark.parametrize(
    ("attempt", "remedy"),
    [
        (lambda: Doubled().run(FREE, engine="summed"), "sl.ProbeSum"),
        (lambda: sl.BlockScan().run(FREE, engine="summed"), "sl.ProbeSum"),
        (lambda: sl.PartialTrace().run(PROBLEM.stream(9), engine="summed"), "matrix_free=True"),
        (lambda: sl.PartialTrace().run(PROBLEM.stream(9)[:], engine="summed"), "matrix_free=True"),
        (lambda: SpectralStart().run(sl.TensorPCA(d=200, k=4).stream(9, True), engine="summed"), "fits in memory"),
        (lambda: sl.PartialTrace(bits=18).run(FREE, engine="summed"), "give bits=19"),
        (lambda: sl.PartialTrace().run(FREE, engine="summed", observe=print, every=5), "every="),
        (lambda: protocols.StateRelay(algorithm=sl.PartialTrace(), machines=2, engine="summed"), "engine='summed'"),
    ],
)
def test_what_cannot_be_summed_is_refused(attempt, remedy):
    with pytest.raises(sl.InputError, match=remedy):
        attempt()


def test_a_summed_run_is_held_to_its_requirements():
    class NoLaw(sl.Centred):
        def check_law(self, stream):
            raise sl.InputError("the wrong law")

    algorithm, stream = type("Picky", (OneSum,), {"requires": (NoLaw(),)})(), sl.TensorPCA(d=4, k=2).stream(9, True)
    with pytest.raises(sl.InputError, match="wrong law"):
        algorithm.run(stream, engine="summed")
    assert algorithm.run(stream, engine="summed", assume=True).engine == "summed"
