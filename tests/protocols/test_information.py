"""Hellinger information, Fano's inequality and Fact 3."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import ndtr, softmax
from scipy.stats import binom

import protocols
import streamlb as sl
from protocols import FiniteModel
from protocols.information.product import dependence
from protocols.information.sampled import bounds_from


class Tell(protocols.Protocol):
    def budget(self, shape, n):
        return 1

    def write(self, shard, board, turn):
        return shard[0] > 0

    def estimate(self, board, turn):
        return int(2 * board.count() > turn.m)


class Arbitrary(protocols.Protocol):
    """Speakers, bits and estimate are random functions, drawn by the seed, of all that each may depend on."""

    b: int
    guesses: int
    bits_per_turn = 1

    def budget(self, shape, n):
        return self.b

    def coins(self, board, turn):
        return turn.shared.child(int("1" + board[:].to01(), 2))

    def speaker(self, board, turn):
        able = [machine for machine in range(turn.m) if board.left(machine)]
        return able[self.coins(board, turn).integer(len(able), -1)]

    def write(self, shard, board, turn):
        return self.coins(board, turn).integer(2, shard[:] @ 4 ** np.arange(turn.n))

    def estimate(self, board, turn):
        return self.coins(board, turn).integer(self.guesses)


def random_case(seed):
    rng = np.random.default_rng(seed)
    parameters, values = rng.integers(2, 5), rng.integers(2, 4)
    laws = rng.dirichlet([rng.choice([0.1, 0.5, 3])] * values, parameters)
    model = FiniteModel(np.arange(values), laws, rng.dirichlet([5] * parameters))
    m, n, b = [(1, 2, 2), (2, 1, 2), (2, 2, 1), (3, 1, 1), (2, 2, 2)][seed % 5]
    return Arbitrary(machines=m, b=b, guesses=int(parameters)), model, n


def test_the_binary_symmetric_channel():
    found = protocols.exact_information(Tell(machines=1), FiniteModel.binary_symmetric(0.25))
    assert found.value == pytest.approx(0.0340741737, abs=5e-11)
    assert found.value == pytest.approx(1 - math.cos(math.pi / 12), abs=1e-15)
    assert (found.blind_risk, found.bayes_risk, found.risk) == pytest.approx((0.5, 0.25, 0.25))
    assert found.fano == pytest.approx((0.25, 0.23895, 0.46593), abs=1e-5)
    assert "false here" in repr(found)


def test_tiny_information_keeps_its_digits():
    gap = 1e-9
    found = protocols.hellinger_information([[0.5 + gap, 0.5 - gap], [0.5 - gap, 0.5 + gap]])
    assert found == pytest.approx(gap**2 / 2, rel=1e-5, abs=0)


def test_majority_has_the_binomial_risk():
    found = protocols.exact_information(Tell(machines=7), FiniteModel.binary_symmetric(0.3))
    assert (found.risk, found.bayes_risk) == pytest.approx([binom.sf(3, 7, 0.3)] * 2)
    assert found.value == pytest.approx(1 - math.sqrt((1 + (2 * math.sqrt(0.21)) ** 7) / 2))


@pytest.mark.parametrize("seed", range(10))
def test_against_every_data_set_and_numerical_minimisation(seed):
    protocol, model, n = random_case(seed)
    found = protocols.exact_information(protocol, model, n, seed=seed)
    laws, risk = defaultdict(float), 0.0
    for data in itertools.product(range(len(model.values)), repeat=protocol.machines * n):
        result, chances = protocol.run(list(data), seed=seed), model.probabilities[:, data].prod(axis=1)
        laws[result.transcript] += chances
        risk += np.delete(model.prior * chances, result.estimate).sum()
    assert found.transcripts == sorted(laws)
    likelihood = np.array([laws[y] for y in found.transcripts]).T
    np.testing.assert_allclose(found.likelihood, likelihood, atol=1e-14)
    assert (found.risk, found.bayes_risk) == pytest.approx((risk, 1 - (model.prior * likelihood.T).max(axis=1).sum()))

    def mean_distance(q):
        return model.prior @ ((np.sqrt(likelihood) - np.sqrt(q)) ** 2).sum(axis=1) / 2

    least = minimize(lambda z: mean_distance(z**2 / (z @ z)), softmax(np.zeros(len(laws))), tol=1e-12).fun
    assert found.value == pytest.approx(least, abs=1e-10)
    assert found.value == pytest.approx(mean_distance(found.centre), abs=1e-14)


@pytest.mark.slow
def test_corrected_fano_holds_on_1000_random_protocols_and_the_printed_form_does_not():
    printed_fails = informative = 0
    for seed in range(1000):
        found = protocols.exact_information(*random_case(seed), seed=seed)
        assert found.fano.simple - 1e-12 <= found.fano.bound <= found.bayes_risk + 1e-12 <= found.risk + 2e-12
        printed_fails += found.fano.as_printed > found.bayes_risk + 1e-9
        informative += found.fano.bound > 0.05 and found.value > 0.01
    print(f"the printed form failed {printed_fails} times")
    assert printed_fails > 300
    assert informative > 300


def test_a_discretised_gaussian_and_another_loss():
    model = FiniteModel.gaussian([[1.0, -2.0], [0.0, 4.0]], bins=4, sigma=2.0)
    found = protocols.exact_information(protocols.SignVote(machines=1), model)
    p, q = ndtr(0.5), ndtr(-1)
    np.testing.assert_allclose(found.likelihood[0], [(1 - p) * (1 - q), (1 - p) * q, p * (1 - q), p * q])
    assert found.risk is None
    judged = protocols.exact_information(protocols.SignVote(machines=1), model, success=lambda v, u: v[1] * u[1] > 0)
    assert judged.risk == pytest.approx((ndtr(-1) + ndtr(-2)) / 2)


def test_many_machines_need_no_enumeration_of_data_sets():
    found = protocols.exact_information(Tell(machines=8), FiniteModel.gaussian([-0.5, 0.5], bins=10))  # 1e8 data sets
    assert found.value == pytest.approx(1 - math.sqrt((1 + (2 * math.sqrt(ndtr(0.5) * ndtr(-0.5))) ** 8) / 2))


@pytest.mark.parametrize("seed", range(5))
def test_fact_3(seed):
    protocol, model, n = random_case(seed)
    rectangles = protocols.product_structure(protocol, model, n, seed=seed)
    assert sum(each.datasets for each in rectangles) == len(model.values) ** (protocol.machines * n)
    assert all(each.is_product and each.dependence < 1e-12 for each in rectangles)


def test_the_demonstration_can_see_dependence():
    assert dependence(np.ones(2), np.array([[0, 0], [1, 1]])) == 0.5  # as if the board told whether two bits agree
    rectangles = protocols.product_structure(Tell(machines=2), FiniteModel.gaussian([-1, 1], bins=6))
    assert max(each.dependence_over_prior for each in rectangles) > 0.05


@pytest.mark.parametrize(("outcomes", "concentration", "widest"), [(2, 1, 0.06), (30, 0.2, 0.15), (20000, 50, 1)])
def test_sampled_bounds_cover_the_truth_even_when_transcripts_never_repeat(outcomes, concentration, widest):
    rng, prior, misses = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), 0
    for _ in range(60):
        laws = rng.dirichlet([concentration] * outcomes, 3)
        parameters = rng.choice(3, 4000, p=prior)
        labels = np.choose(parameters, [rng.choice(outcomes, 4000, p=law) for law in laws])
        found, truth = bounds_from(parameters, labels, prior, 20, 0.95), protocols.hellinger_information(laws, prior)
        risk = 1 - (prior[:, None] * laws).max(axis=0).sum()
        misses += not (
            found.low <= truth <= found.high and found.bayes_risk_low <= risk <= found.bayes_risk_high + 1e-12
        )
        assert found.high - found.low < widest
    assert misses <= 3
    assert (found.plug_in > truth + 0.2) == (found.unseen > 0.5) == (outcomes == 20000)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["finite", "functions", "problems"])
def test_sampled_runs_bracket_the_closed_form(kind):
    class Shift(sl.Problem):
        mean: float

        def plant(self, rng):
            return self.mean

        def draw(self, rng, n):
            return rng.normal(self.truth, size=n)

    model = {
        "finite": FiniteModel.gaussian([-1, 1]),
        "functions": [lambda rng, n: rng.normal(-1, size=n), lambda rng, n: rng.normal(1, size=n)],
        "problems": [Shift(mean=-1), Shift(mean=1)],
    }[kind]
    found = protocols.sampled_information(Tell(machines=2), model, trials=3000)
    truth = 1 - math.sqrt((1 + 4 * ndtr(1) * ndtr(-1)) / 2)
    assert truth - 0.06 < found.low < truth < found.high < truth + 0.06


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FiniteModel([0, 1], [[0.5, 0.6]]), "sums to 1.1"),
        (lambda: FiniteModel([0, 1], [[np.nan, 1]]), "probabilities"),
        (lambda: FiniteModel([0, 1, 2], [[0.5, 0.5]]), "a column for each value"),
        (lambda: FiniteModel([0, 1], [[0.5, 0.5]], prior=[0.5, 0.5]), "one for each"),
        (lambda: FiniteModel.gaussian(np.eye(100)), "past the limit"),
        (lambda: protocols.exact_information(Tell(machines=50), FiniteModel.binary_symmetric(0.1)), r"2\^50"),
        (lambda: protocols.product_structure(Tell(machines=20), FiniteModel.binary_symmetric(0.1)), r"2\^20"),
        (lambda: protocols.exact_information(Tell, FiniteModel.binary_symmetric(0.1)), "an instance"),
        (lambda: protocols.sampled_information(Tell(machines=2), sl.TensorPCA(d=2, k=2)), "give a list"),
        (lambda: protocols.sampled_information(Tell(machines=2), [lambda rng, n: [1] * 4]), "gave 4 samples"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()
