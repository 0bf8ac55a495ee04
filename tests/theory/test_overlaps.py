import math

import numpy as np
import pytest

from streamlb import theory
from streamlb.model.errors import InputError
from streamlb.theory import Setting


def spiked(rng, rows, columns, strength):
    """Unit noise, with a spike in the corner; by rotation that stands for any spike."""
    matrix = rng.standard_normal((rows, columns))
    matrix[0, 0] += strength
    return matrix


@pytest.mark.slow
@pytest.mark.parametrize(("d", "k", "n"), [(12, 4, 432), (12, 4, 72), (8, 5, 512), (25, 3, 625)])
def test_matricization_against_an_svd(d, k, n):
    rng, overlaps = np.random.default_rng(0), []
    for _ in range(24):
        left, _, right = np.linalg.svd(spiked(rng, d ** (k // 2), d ** (k - k // 2), n**0.5), full_matrices=False)
        overlaps.append((left[0, 0] * right[0, 0]) ** 2)
    predicted = theory.predicted_overlap(Setting("atpca", d, k, 1), "matricization", n)
    assert np.mean(overlaps) == pytest.approx(predicted, abs=0.035)


def test_partial_trace_against_eigenvectors():
    # At k = 4 the trace sums d noise entries, so the spike is √(N/d) times the noise.
    rng, d, plain, symmetrized = np.random.default_rng(1), 200, [], []
    n = 2.5 * d**2
    for _ in range(16):
        matrix, u = spiked(rng, d, d, (n / d) ** 0.5), rng.standard_normal(d)
        for _ in range(60):
            u = matrix @ u / np.linalg.norm(u)
        plain.append(u[0] ** 2 / (u @ u))
        symmetrized.append(np.linalg.eigh(matrix + matrix.T)[1][0, -1] ** 2)
    setting = Setting("tpca", d, 4, 1)
    assert np.mean(plain) == pytest.approx(theory.predicted_overlap(setting, "partial_trace", n), abs=0.04)
    expected = theory.predicted_overlap(setting, "partial_trace_symmetrized", n)
    assert np.mean(symmetrized) == pytest.approx(expected, abs=0.02)


def test_odd_partial_trace_against_whole_tensors():
    rng, d, n, overlaps = np.random.default_rng(2), 30, 1800, []
    for _ in range(100):
        tensor = rng.standard_normal((d, d, d))
        tensor[0, 0, 0] += n**0.5
        u = np.einsum("jji->i", tensor)
        overlaps.append(u[0] ** 2 / (u @ u))
    expected = theory.predicted_overlap(Setting("tpca", d, 3, 1), "partial_trace", n)
    assert np.mean(overlaps) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("family", "estimator", "ratio", "heuristic"),
    [
        ("tpca", "partial_trace", 2, False),
        ("tpca", "partial_trace_symmetrized", 1, False),
        ("tpca", "matricization", 2 + math.sqrt(2), False),
        ("cca", "cca_spectral", 2 + math.sqrt(2), True),
        ("ngca", "ngca_spectral", 4, True),
    ],
)
def test_thresholds(family, estimator, ratio, heuristic):
    curve = theory.prediction(Setting(family, 10, 4, 0.25), estimator)
    assert curve.threshold() == pytest.approx(ratio * 1600)
    assert curve.overlap(curve.threshold(0.9)) == pytest.approx(0.9)
    assert curve.overlap(0.99 * curve.threshold(0)) == curve.overlap(0) == 0
    assert curve.heuristic == ("heuristic" in curve.formula) == heuristic


def test_refusals_and_edges():
    with pytest.raises(InputError, match="has one for 'tpca'"):
        theory.prediction(Setting("atpca", 8, 4, 1), "partial_trace")
    with pytest.raises(InputError, match="even order"):
        theory.prediction(Setting("ngca", 8, 3, 0.01), "ngca_spectral")
    assert theory.predicted_threshold(Setting("tpca", 8, 4, 0), "matricization") == math.inf
    assert theory.predicted_threshold(Setting("tpca", 8, 3, 1), "partial_trace", 0) == 0
