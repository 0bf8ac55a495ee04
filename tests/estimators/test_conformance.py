"""Every estimator, at each order that it supports: recovery at any scale, Definition 1, and Fact 1."""

import math

import numpy as np
import pytest

import protocols
import streamlb as sl

ORDERS = (2, 3, 4, 5)

pytestmark = pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")  # the runs are cut short


def clear_law(k):
    """Points with the Gaussian's moments below order k, and a large gap at k."""
    if k % 2 == 0:
        return sl.MixtureLaw(k=k, snr=0.99 * sl.MixtureLaw.limit(k))
    # The roots of He_m - c He_(m-1) carry a quadrature rule that is exact up to degree 2m - 2.
    points = np.polynomial.hermite_e.hermeroots([0] * (k // 2) + [-2, 1]).real
    weights = np.linalg.solve(np.vander(points, increasing=True).T, [1, 0, 1][: len(points)])
    return sl.DiscreteLaw(points=points, weights=weights)


def cases(k):
    symmetric, asymmetric = sl.TensorPCA(d=3, k=k, snr=1e3), sl.AsymmetricTensorPCA(d=3, k=k, snr=1e3)
    ngca, cca = sl.NGCA(d=3, law=clear_law(k)), sl.CCA(d=3, k=k)
    yield from ((a, asymmetric, 8) for a in (sl.Matricization(passes=3), sl.AlternatingPower(passes=2 * k)))
    yield sl.StoredMeanTensor(), asymmetric, 8
    yield sl.ExhaustiveTensorPCA(symmetric=False, passes=2), asymmetric, 8
    yield sl.BlockScan(block=2, passes=2), sl.AsymmetricTensorPCA(d=3, k=k, snr=1e3, prior="sparse"), 64
    yield from ((a, symmetric, 8) for a in (sl.TensorPower(passes=3), sl.PartialTrace(passes=3)))
    yield sl.GradientDescent(passes=6), symmetric, 8
    yield sl.OnlineGradientDescent(), symmetric, 200
    yield sl.ExhaustiveTensorPCA(), symmetric, 8
    yield sl.MomentPower(k=k, passes=8), ngca, 40_000
    yield sl.ExhaustiveNGCA(k=k, passes=2), ngca, 2000
    yield sl.CCASpectral(passes=4), cca, 60_000
    yield sl.ExhaustiveCCA(passes=2), cca, 200
    yield sl.CCABlockScan(block=5, passes=2), sl.CCA(d=3, k=k, prior="sparse"), 1000
    yield sl.ParityBlockScan(k=k, block=4, passes=2), sl.Parity(d=8, k=k), 400
    yield from ((a, sl.Parity(d=8, k=k), 40) for a in (sl.GaussianElimination(), sl.ExhaustiveParity(passes=2)))
    if k % 2 == 0:
        yield sl.StoredPartialTrace(), symmetric, 8
        yield from ((sl.NGCASpectral(k=k, passes=10, sign=sign), ngca, 20_000) for sign in (None, -1))
        yield sl.ExhaustiveNGCA(law=ngca.law), ngca, 200
    if k == 3:
        yield sl.MomentPower(k=k, passes=6, labelled=True), sl.GLM(d=2, k=k), 10**6
        yield sl.ExhaustiveNGCA(law=sl.GLM(d=3, k=k).law, labelled=True), sl.GLM(d=3, k=k), 2000


CASES = [pytest.param(*case, id=f"{type(case[0]).__name__}-{k}") for k in ORDERS for case in cases(k)]


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "problem", "n"), CASES)
def test_a_clear_spike_is_found_at_any_scale(algorithm, problem, n):
    samples = problem.stream(n)[:]
    for scale in (1, 1e-150, 1e150):
        scaled = samples * scale
        if problem.family in ("glm", "parity"):
            scaled[:, -1] = samples[:, -1]
        assert problem.overlap(algorithm.run(scaled, engine="numba").estimate) > 0.98


ONLY_REPLAYED = [
    pytest.param(*case, 48, id=type(case[0]).__name__)
    for case in [
        (sl.Homotopy(passes=3), sl.TensorPCA(d=4, k=3, snr=10)),
        (sl.AMP(passes=3), sl.TensorPCA(d=4, k=3, snr=10)),
        (sl.Kikuchi(passes=3, boost=1), sl.TensorPCA(d=5, k=4, snr=10)),
        (sl.SmoothedSGD(), sl.TensorPCA(d=4, k=4, snr=10)),
        (sl.CounterDescent(snr=10), sl.TensorPCA(d=4, k=4, snr=10)),
        (sl.AlternatingCounters(), sl.AsymmetricTensorPCA(d=4, k=4, snr=10)),
        (sl.LaplacianPower(passes=3), sl.TensorPCA(d=4, k=4, snr=10)),
        (sl.CornerPower(passes=11, corner=2), sl.AsymmetricTensorPCA(d=4, k=3, snr=10)),
        (sl.SingleIndexSGD(k=3), sl.SingleIndex(d=4, k=3)),
        (sl.SequentialScan(snr=2.0, slots=2), sl.AsymmetricTensorPCA(d=3, k=2, snr=2, prior="sparse")),
    ]
]
"""Their recovery is tested in files of their own."""


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "problem", "n"), CASES + ONLY_REPLAYED)
def test_the_bits_are_all_that_is_carried(algorithm, problem, n):
    stream = problem.stream(min(n, 400), matrix_free=problem.has_matrix_free and algorithm._has_probe)
    run = sl.check(algorithm, stream, seed=1).run
    relayed = protocols.StateRelay(algorithm=algorithm, machines=4).run(stream, seed=1)
    assert relayed.last_message == run.state
    assert np.array_equal(relayed.estimate, run.estimate)
    assert len(relayed.transcript) == 4 * run.profile.s * run.profile.T


@pytest.mark.parametrize("problem", [case[1] for case in cases(3)][3:16:2], ids=lambda problem: problem.family)
def test_the_random_guess_has_the_form_of_an_estimate(problem):
    guess, stream = sl.RandomGuess(family=problem.family), problem.stream(4)
    run = sl.check(guess, stream).run
    assert 0 <= problem.overlap(run.estimate) <= 1 == run.profile.s
    assert np.array_equal(protocols.StateRelay(algorithm=guess, machines=2).run(stream).estimate, run.estimate)


W = 10 + 12
"""The default word length at N = 1000."""


@pytest.mark.parametrize(
    ("algorithm", "shape", "bits"),
    [
        (sl.Matricization(), (5, 5, 5), 2 * (25 * W + 11) + 64),
        (sl.AlternatingPower(), (5, 5, 5), 4 * 5 * W + 38),
        (sl.GradientDescent(), (5, 5, 5), 2 * (5 * W + 11)),
        (sl.OnlineGradientDescent(), (5, 5, 5), 12 * W + 44),
        (sl.LaplacianPower(), (5, 5, 5, 5), 2 * (5 * W + 11)),
        (sl.CornerPower(corner=3), (5, 5, 5, 5), (15 + 9) * W + 86),
        (sl.CounterDescent(), (5, 5, 5, 5), 5 * 6),
        (sl.AlternatingCounters(bits=7), (5, 5, 5), 15 * 7),
        (sl.Homotopy(), (5, 5, 5), 2 * (5 * W + 11)),
        (sl.AMP(), (5, 5, 5), 3 * (5 * W + 11) + W + 11),
        (sl.Kikuchi(level=3), (7, 7, 7, 7), 2 * (35 * W + 11)),
        (sl.SingleIndexSGD(k=3), (6,), 13 * W + 120),
        (sl.StoredPartialTrace(), (5, 5, 5, 5), 25 * W + 11),
        (sl.StoredMeanTensor(), (5, 5, 5), 125 * W + 11),
        (sl.NGCASpectral(k=4), (5,), 2 * (5 * W + 11) + W + 12),
        (sl.MomentPower(k=3, labelled=True), (6,), 2 * (5 * W + 11) + W + 12),
        (sl.CCASpectral(), (4, 5), 2 * 25 * W + 13 * 4 + 86),
        (sl.BlockScan(block=25, passes=5), (5, 5, 5), 26 * W + 7 + 22),
        (sl.CCABlockScan(), (3, 5), 126 * math.ceil(math.log2(2001)) + 7 + 22),
        (sl.ExhaustiveNGCA(k=4), (5,), 18 * W + 4 + 34),
        (sl.GaussianElimination(), (11,), 11 * 14 // 2 + 1),
    ],
)
def test_the_documented_bit_cost(algorithm, shape, bits):
    assert algorithm.describe(shape, 1000).s == bits
