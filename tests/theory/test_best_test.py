"""The best test with a few states, against known fractions, brute force and the likelihood-ratio test."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import streamlb as sl
from streamlb.theory import best_test

HEADS, TAILS = {0: 0.25, 1: 0.75}, {0: 0.75, 1: 0.25}
KNOWN = {2: "51/64 825/1024 13227/16384", 3: "27/32 909/1024 1863/2048", 4: "27/32 459/512 15201/16384"}


@pytest.mark.parametrize("states", KNOWN)
def test_it_gives_the_known_fractions(states):
    assert [best_test(TAILS, HEADS, states, n) for n in (3, 5, 7)] == list(map(Fraction, KNOWN[states].split()))


def over_every_rule(letters, states, n):
    rules = np.eye(states)[list(itertools.product(range(states), repeat=states * letters.shape[1]))]
    pairs = np.eye(states)[[[0, 0]]]
    for _ in range(n):
        cells = (pairs[..., None] * letters[:, None]).reshape(len(pairs), 2, -1)
        pairs = np.unique(np.einsum("phc,rcs->prhs", cells, rules).reshape(-1, 2, states), axis=0)
    return pairs.max(axis=1).sum(axis=1).max() / 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("symbols", "states", "n"), [(2, 2, 5), (3, 2, 3), (2, 3, 3)])
def test_it_equals_a_search_of_every_rule(symbols, states, n, seed):
    letters = np.random.default_rng(seed).dirichlet(np.ones(symbols), size=2)
    if seed == 0:  # a symbol that only one hypothesis has
        letters[0] = np.array([0, *letters[0, 1:]]) / letters[0, 1:].sum()
    null, planted = ({symbol: share for symbol, share in enumerate(row) if share} for row in letters)
    assert best_test(null, planted, states, n) == pytest.approx(over_every_rule(letters, states, n), abs=1e-12)


def test_enough_states_count_the_heads_and_one_state_guesses():
    counted = np.maximum(*(stats.binom.pmf(range(61), 60, p) for p in (0.25, 0.75))).sum() / 2
    assert best_test(TAILS, HEADS, states=64, n=60) == pytest.approx(counted, abs=1e-13)
    assert best_test(TAILS, HEADS, states=1, n=5) == 0.5
    assert best_test(HEADS, HEADS, states=3, n=50) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((TAILS, HEADS, 3, 100), "past its limit"),
        ((TAILS, HEADS, 10**6, 10**9), "past its limit"),
        ((TAILS, HEADS, 0, 5), "states=0"),
        ((TAILS, {0: 0.5}, 3, 5), "planted add up to 0.5"),
        (([0.5, 0.5], HEADS, 3, 5), "null is a list"),
    ],
)
def test_it_refuses(arguments, text):
    with pytest.raises(sl.InputError, match=text):
        best_test(*arguments)
