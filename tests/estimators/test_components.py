"""Several principal components, against the singular value decomposition."""

import numpy as np
import pytest

import streamlb as sl
from streamlb.model.vectors import signed

RNG = np.random.default_rng(0)
ROTATION = np.linalg.qr(RNG.normal(size=(24, 24)))[0]
NOISE = RNG.normal(size=(3001, 24))
ROWS = NOISE * np.r_[9, 5, 3, np.full(21, 0.3)] @ ROTATION
EXACT = [sl.PowerPCA(components=3, passes=12), sl.FrequentDirections(components=3), sl.StoredCovariance(components=3)]
OJA = sl.Oja(components=3, passes=3)


def principal(rows):
    _, values, vectors = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return values[:3] ** 2 / (len(rows) - 1), np.array([signed(vector) for vector in vectors[:3]])


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [*EXACT, OJA])
def test_components_come_in_order_with_fixed_signs_in_any_units(algorithm):
    mixed = NOISE * np.r_[1e5, 30, 1, np.full(21, 0.02)] @ ROTATION
    for rows, scale, shift in [(ROWS, 1, 0), (ROWS, -1e-200, 0), (ROWS, 1e200, 0), (ROWS, 1, 1e9), (mixed, 1, 0)]:
        run = algorithm.run(rows * scale + shift)
        assert run.report["converged"]
        np.testing.assert_allclose(run.estimate, principal(rows)[1], atol=0.02 if algorithm is OJA else 1e-3)
        np.testing.assert_allclose(run.estimate @ run.estimate.T, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("algorithm", EXACT)
def test_variances_are_reported_and_missing_components_are_not_claimed(algorithm):
    report = algorithm.run(ROWS).report
    np.testing.assert_allclose(report["variances"], principal(ROWS)[0], rtol=1e-5, atol=report.get("error_bound", 0))
    with pytest.warns(sl.ConvergenceWarning, match="component 3 .* ask for fewer"):
        algorithm.run(NOISE[:, :2] * [3, 1] @ ROTATION[:2])
    with pytest.warns(sl.ConvergenceWarning, match="do not vary"):
        assert not algorithm.run(np.ones((40, 24))).estimate.any()


ANGLES = np.linspace(0, 5, len(ROWS))[:, None]
ORDERS = {
    "sorted by a component": ROWS[np.argsort(ROWS @ ROTATION[0])],
    "longest last": ROWS[np.argsort(np.linalg.norm(ROWS, axis=1))],
    "drifting": NOISE + 20 * np.cos(ANGLES * np.arange(24)) / np.arange(1, 25) + 1e6,
    "a weak direction that comes late": np.r_[3 * NOISE[:40], NOISE[40:, :1] * ROTATION[0]],
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
@pytest.mark.parametrize("order", ORDERS)
def test_frequent_directions_meets_its_bound(order):
    rows, size, states = ORDERS[order], 12, []
    report = sl.FrequentDirections(rows=size, components=3).run(rows, observe=states.append).report
    centred, sketch = rows - rows.mean(axis=0), np.r_[states[0].sketch, states[0].recent] * states[0].unit
    errors = np.linalg.eigvalsh(centred.T @ centred - sketch.T @ sketch)
    squares = np.linalg.svd(centred, compute_uv=False) ** 2
    bound = min(squares[j:].sum() / (size - j) for j in range(size))
    rounding = 1e-5 * squares[0]
    assert -rounding <= errors[0]
    assert errors[-1] - rounding <= report["error_bound"] * (len(rows) - 1) <= bound


def test_too_little_evidence_is_not_convergence():
    with pytest.warns(sl.ConvergenceWarning, match="raise rows"):
        sl.FrequentDirections(rows=12, components=3).run(NOISE)
    with pytest.warns(sl.ConvergenceWarning, match="still turned"):
        sl.PowerPCA(components=3, passes=2).run(NOISE)
    with pytest.warns(sl.ConvergenceWarning, match="wander"):
        sl.Oja(components=3).run(NOISE * np.r_[9, 5, np.ones(22)])


def test_block_oja_refuses_an_order_that_misleads_it():
    with pytest.raises(sl.InputError, match="random order"):
        sl.Oja(components=3).run(np.r_[ROWS[:1500], 0.7 * ROWS[1500:, ::-1]])


@pytest.mark.parametrize("algorithm", [EXACT[1], sl.Oja(components=3)])
def test_one_pass_needs_no_n(algorithm):
    run = algorithm.run(iter(ROWS))
    assert run.engine == "numba"
    np.testing.assert_allclose(run.estimate, principal(ROWS)[1], atol=0.05)


@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
@pytest.mark.parametrize("algorithm", [sl.PowerPCA(components=3, passes=2), *EXACT[1:], sl.Oja(components=3)])
def test_conformance(algorithm):
    assert sl.check(algorithm, ROWS[:70])


def test_the_documented_bits():
    d, w = 24, 12 + 12
    assert [algorithm.describe(d, 3001).s - 64 * d for algorithm in (*EXACT, sl.Oja(components=3))] == [
        114 * 6 * d + 24,
        2 * 16 * d * (w + 10) + w + 24,
        62 * d * (d + d) + 13,
        2 * (3 * d * w + 11) + 2 * 3 * (w + 11) + 13,
    ]


def test_what_cannot_be_done_is_refused():
    with pytest.raises(sl.InputError, match="more than the samples' 2 columns"):
        EXACT[0].run(ROWS[:, :2])
    for arguments in ({"rows": 2, "components": 3}, {"passes": 2}, {"components": 0}):
        with pytest.raises(sl.InputError, match=next(iter(arguments))):
            sl.FrequentDirections(**arguments)


@pytest.mark.parametrize("algorithm", [sl.StoredCovariance(), sl.FrequentDirections()], ids=repr)
@pytest.mark.filterwarnings("ignore::streamlb.RoundingWarning")
def test_no_error_bound_is_claimed_for_other_formats(algorithm):
    samples = np.random.default_rng(0).normal(0, [3, 1], size=(50, 2))
    assert algorithm.run(samples, engine="python").report["converged"]
    narrow = sl.with_formats(algorithm, {"recent": sl.Float((), 8, 1)})
    assert list(narrow.run(samples, engine="python").report) == ["variances"]
