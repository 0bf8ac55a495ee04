"""Homotopy, AMP, Kikuchi and descent on single-index models, against their textbook definitions."""

import itertools
import math

import numpy as np
import pytest
from numpy.polynomial import HermiteE

import streamlb as sl
from streamlb.estimators.single_index import ring_slope
from streamlb.model.vectors import unit

pytestmark = pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")  # the runs are cut short


@pytest.mark.parametrize("k", [3, 4])
def test_homotopy_needs_far_fewer_samples_than_a_random_start(k):
    problem = sl.TensorPCA(d=1024, k=k, seed=0)
    stream = problem.stream(4 * 32**k, matrix_free=True)
    assert problem.overlap(sl.Homotopy().run(stream, engine="summed").estimate) > 0.98
    assert problem.overlap(sl.TensorPower(passes=24).run(stream, engine="summed").estimate) < 0.05


@pytest.mark.parametrize(("k", "beta", "first"), [(3, 6, 0.3), (4, 12, 0.42)])
def test_amp_follows_its_state_evolution_only_with_the_onsager_term(k, beta, first):
    d = 30_000
    problem, noise = sl.TensorPCA(d=d, k=k, seed=1), np.random.default_rng(0).normal(size=d)
    start = first**0.5 * problem.truth + (1 - first) ** 0.5 * unit(noise - (noise @ problem.truth) * problem.truth)

    class Warm(sl.AMP):
        def first_iterate(self, step):
            return start

    def overlaps(onsager):
        states, stream = [], problem.stream(beta * d // k, matrix_free=True)
        Warm(passes=8, onsager=onsager).run(stream, engine="summed", observe=states.append)
        return np.array([problem.overlap(state.iterate) for state in states[1:]])

    predicted = [first]
    for _ in range(6):
        predicted.append(1 - 1 / (1 + beta * predicted[-1] ** (k - 1)))
    assert np.abs(overlaps(True) - predicted).max() < 0.03
    assert np.abs(overlaps(False) - predicted).max() > 0.1


@pytest.mark.parametrize("algorithm", [sl.AMP(), sl.Homotopy()], ids=["AMP", "Homotopy"])
@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_a_clear_spike_of_either_sign_and_any_scale(algorithm, k):
    for seed, scale in enumerate([1, -1e-200, 1e200, -1]):
        problem = sl.TensorPCA(d=5, k=k, snr=1e3, prior="sphere", seed=seed)
        run = algorithm.run(scale * problem.stream(1)[:], seed=seed, engine="python")
        assert run.report["converged"]
        assert problem.overlap(run.estimate) > 0.999


@pytest.mark.parametrize(("d", "k", "level"), [(5, 2, 2), (6, 4, 2), (6, 4, 3), (7, 4, 4)])
def test_kikuchi_multiplies_by_the_symmetric_difference_matrix(d, k, level):
    samples, states = np.random.default_rng(0).normal(size=(2, *[d] * k)), []
    sl.Kikuchi(level=level, passes=1, boost=0, bits=50).run(samples, engine="python", observe=states.append)
    rows, total = sorted(itertools.combinations(range(d), level), key=lambda row: row[::-1]), samples.sum(axis=0)
    differences = [[set(row) ^ set(column) for column in rows] for row in rows]
    matrix = [
        [sum(total[order] for order in itertools.permutations(these)) if len(these) == k else 0 for these in row]
        for row in differences
    ]
    np.testing.assert_allclose(states[0].partial_sum, matrix @ states[0].iterate, atol=1e-10)


def test_kikuchi_votes_for_a_flat_spike_and_boosts_any_other():
    flat, uneven = (sl.TensorPCA(d=6, k=4, snr=1e3, prior=prior, seed=0) for prior in ("cube", "sphere"))
    assert flat.overlap(sl.Kikuchi(passes=12, boost=0).run(-flat.stream(1)[:], engine="python").estimate) > 0.999
    assert uneven.overlap(sl.Kikuchi(passes=8, boost=4).run(uneven.stream(1), engine="python").estimate) > 0.999


def test_single_index_labels_are_the_link_and_unit_noise():
    problem = sl.SingleIndex(d=4, k=3, snr=2.0, seed=0)
    rows = problem.stream(20_000)[:]
    z = rows[:, :4] @ problem.truth
    rest = np.c_[rows[:, :4], rows[:, 4] - 2 * (z**3 - 3 * z) / 6**0.5]
    np.testing.assert_allclose(rest.T @ rest / len(rest), np.eye(5), atol=0.04)
    assert np.array_equal(problem.stream(30_000)[77:80], rows[77:80])


def ring_gradient(x, u, k):
    """The gradient on the sphere of the mean of He_k(⟨x, w⟩) over the ring about u, by quadrature at d = 3."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)

    def objective(u):
        circle = np.c_[np.cos(angles), np.sin(angles)] @ np.linalg.svd([u])[2][1:]
        return HermiteE.basis(k)((u + 3**0.25 * circle) @ x / math.sqrt(1 + 3**0.5)).mean()

    slopes = [(objective(unit(u + nudge)) - objective(unit(u - nudge))) / 2e-5 for nudge in 1e-5 * np.eye(3)]
    return np.array(slopes) * (1 + 3**0.5) ** (k / 2)


@pytest.mark.parametrize("k", range(1, 8))
def test_the_smoothed_slope_is_that_of_the_mean_over_a_ring(k):
    x, u = np.array([0.7, -1.9, 0.4]), unit([1.0, 2.0, 3.0])
    across = x - (x @ u) * u
    np.testing.assert_allclose(ring_slope(x @ u, across @ across, 3, k) * across, ring_gradient(x, u, k), rtol=1e-6)


@pytest.mark.parametrize(("kind", "smoothed"), [(sl.SingleIndexSGD, 0), (sl.SmoothedSingleIndexSGD, 10)])
def test_single_index_descent_is_its_recurrence(kind, smoothed):
    rows, states = sl.SingleIndex(d=3, k=4, seed=0).stream(20)[:] * [5, 5, 5, 1e-3] + [0, 0, 0, 9], []
    kind(k=4, bits=52).run(rows, engine="python", observe=states.append, every=1, assume=True)
    for descent, sign in enumerate((1, -1)):
        u, squares = states[0].u[descent], 0.0
        for i in range(1, 20):
            x, y = rows[i, :3] / np.sqrt(np.mean(rows[: i + 1, :3] ** 2)), rows[i, 3] - rows[: i + 1, 3].mean()
            plain = HermiteE.basis(4).deriv()(x @ u) * (x - (x @ u) * u)
            g = sign * y * (ring_gradient(x, u, 4) if i < smoothed else plain)
            squares += g @ g
            u = unit(u + 2 * g / np.sqrt(20 * squares / (i + 1)))
        np.testing.assert_allclose(states[-1].u[descent], u, atol=1e-5)


@pytest.mark.slow
def test_smoothing_finds_what_plain_descent_misses_and_neither_claims_more():
    problem = sl.SingleIndex(d=256, k=3, seed=0)
    plain, smoothed = (kind(k=3).run(problem.stream(40_000)) for kind in (sl.SingleIndexSGD, sl.SmoothedSingleIndexSGD))
    assert problem.overlap(plain.estimate) < 0.1 < 0.7 < problem.overlap(smoothed.estimate)
    assert not plain.report["converged"]


def test_a_label_that_would_freeze_the_descent_is_refused():
    rows = sl.SingleIndex(d=16, k=3, seed=0).stream(5000)[:]
    sl.SmoothedSingleIndexSGD(k=3).check_samples(rows)
    rows[100, -1] = -99_999
    with pytest.raises(sl.InputError, match="row 100 is an outlier"):
        sl.SmoothedSingleIndexSGD(k=3).check_samples(rows)
