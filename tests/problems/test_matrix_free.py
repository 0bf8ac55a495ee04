"""A matrix-free stream has the law of the dense one."""

import numpy as np
import pytest
import scipy.stats

import streamlb as sl

RNG = np.random.default_rng(1)
A, B, C = RNG.standard_normal((3, 3))
WIDE = RNG.standard_normal((3, 9))

SEQUENCES = {
    "power": (4, [sl.PowerProbe(u) for u in (A, B, A, A + 1e-9 * C, -A, 0 * A, C)]),
    "more traces than dimensions": (4, [sl.TraceProbe(u) for u in (A, B, A + B, C, B - 2 * C)]),
    "mixed": (3, [sl.TraceProbe(), sl.PowerProbe(A), sl.DenseProbe(WIDE[0].reshape(3, 3)), sl.PowerProbe(B)]),
    "mixed, even": (4, [sl.DenseProbe(WIDE.reshape(3, 3, 3)), sl.TraceProbe(A), sl.PowerProbe(B)]),
    "symmetrised": (4, [sl.TraceProbe(u, symmetrize=True) for u in (A, B, A, C, A - C)]),
    "laplacian": (4, [sl.LaplacianProbe(u) for u in (A, B, A, C, A - C)]),
    "two-sided": (3, [sl.MatrixProbe(v, transpose=v.size == 3) for v in (WIDE[0], A, WIDE[1], B, A + B, WIDE[2], C)]),
    "modes": (3, [sl.ModeProbe(vectors, mode) for vectors in ((A, B, C), (C, B, A), (A, B, C)) for mode in range(3)]),
    "modes, one vector at a time": (4, [sl.ModeProbe([*WIDE.reshape(9, 3)[t : t + 4]], t % 4) for t in range(6)]),
    "gradients": (3, [sl.GradientProbe(u) for u in (A, B, A, 0 * A, C, A + B)]),
    "trace matrix": (4, [sl.TraceMatrixProbe()] * 2),
    "entries": (3, [sl.EntriesProbe(0, 5), sl.EntriesProbe(3, 9), sl.EntriesProbe(20, 27)]),
}


@pytest.mark.parametrize(("k", "probes"), SEQUENCES.values(), ids=SEQUENCES)
def test_the_joint_law_of_all_passes_is_that_of_one_tensor(k, probes):
    """The answers are jointly Gaussian, with the mean and covariance of linear maps of one white tensor."""
    n, problem = 40_000, sl.AsymmetricTensorPCA(d=3, k=k, snr=2.0, prior="sphere")
    reader = problem.stream(n, matrix_free=True).open()
    answers = np.hstack([reader(probe)(0, n) for probe in probes])
    maps = np.hstack([probe.contract(np.eye(3**k).reshape(-1, *[3] * k)) for probe in probes])
    spike = 2.0 * np.prod(np.meshgrid(*problem.truth.factors, indexing="ij"), axis=0).ravel()
    _, values, directions = np.linalg.svd(maps)
    rank = int((values > 1e-6 * values[0]).sum())
    residuals = (answers - spike @ maps) @ directions.T
    white = residuals[:, :rank] / values[:rank]
    assert np.abs(white.mean(axis=0)).max() < 4 / np.sqrt(n)
    assert np.abs(np.cov(white.T) - np.eye(rank)).max() < 5.5 / np.sqrt(n)
    # What one tensor fixes exactly must not get fresh noise: that would be N·T samples passed off as N.
    assert np.abs(residuals[:, rank:]).max(initial=0) < 1e-4 * values[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "k", "n"),
    [
        (sl.PartialTrace(passes=5), 4, 30),
        (sl.PartialTrace(passes=5, symmetrize=True), 4, 15),
        (sl.TensorPower(passes=5), 3, 12),
        (sl.Matricization(passes=4), 3, 30),
        (sl.AlternatingPower(passes=6), 3, 30),
    ],
)
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_adaptive_runs_agree_in_law(algorithm, k, n):
    def overlaps(matrix_free, n=n):
        problems = [sl.TensorPCA(d=5, k=k, seed=seed) for seed in range(250)]
        return [p.overlap(algorithm.run(p.stream(n, matrix_free), seed=p.seed).estimate) for p in problems]

    dense = overlaps(False)
    assert scipy.stats.ks_2samp(dense, overlaps(True)).pvalue > 0.01
    assert scipy.stats.ks_2samp(dense, overlaps(True, 2 * n)).pvalue < 0.001


@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_a_stream_keeps_no_history_and_cannot_be_sliced():
    stream, algorithm = sl.TensorPCA(d=200, k=6).stream(50, matrix_free=True), sl.TensorPower(passes=3)
    first = algorithm.run(stream).state
    assert algorithm.run(stream, seed=1).state != first == algorithm.run(stream).state
    with pytest.raises(sl.InputError, match="no samples to index"):
        stream[:2]
    with pytest.raises(sl.InputError, match=r"sl\.Source"):
        algorithm.advance(None, stream, t=0)


def test_probes_that_cannot_share_a_run_are_refused():
    reader = sl.TensorPCA(d=3, k=4).stream(5, matrix_free=True).open()
    reader(sl.PowerProbe(A))
    with pytest.raises(sl.InputError, match="dense stream"):
        reader(sl.MatrixProbe(WIDE[0]))


def test_a_run_that_would_fill_the_history_is_refused_early():
    seen, stream = [], sl.TensorPCA(d=37, k=3).stream(4, matrix_free=True)
    with pytest.raises(sl.InputError, match="make fewer passes"):
        sl.GradientDescent(passes=1000).run(stream, observe=seen.append)
    assert len(seen) < 10


@pytest.mark.parametrize(
    "algorithm", [sl.TensorPower(passes=4), sl.Matricization(passes=4), sl.AlternatingPower(passes=6)]
)
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_keeping_noise_changes_no_bit(algorithm, monkeypatch):
    stream, states = sl.TensorPCA(d=5, k=3).stream(700, matrix_free=True), set()
    for size in (0, 20_000, 2**26):
        monkeypatch.setattr("streamlb.problems.gaussian._KEPT_BYTES", size)
        states.add(algorithm.run(stream).state)
    assert len(states) == 1
