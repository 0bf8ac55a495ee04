"""The best test between two laws that has a few states.

Success is linear in each step's rule, so coins cannot help. Whatever follows a step is worth a linear function of each
state's two probabilities, so the best rule merges neighbours in the order of likelihood ratio. The search keeps every
pair of laws of the state that such rules reach, except those whose ROC curve lies under another's.

A pair is an array of shape (2, states): the states' probabilities under each hypothesis.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..model.errors import InputError
from ..model.validate import finite_law, whole

MAX_COMPARED = 25_000
"""The most pairs that are compared with each other, over all the samples."""
MAX_ENTRIES = 2**22
"""The most probabilities that one step may hold."""
_TIE = 1e-14


def _cells(pair: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """The pair for a state and a new sample together, in the order of likelihood ratio, with ties merged."""
    cells = (pair[:, :, None] * letters[:, None, :]).reshape(2, -1)
    cells = cells[:, cells.any(axis=0)]
    with np.errstate(divide="ignore"):
        ranks = np.arctan(np.log(cells[0]) - np.log(cells[1]))  # finite, and distinct for extreme ratios too
    order = np.argsort(ranks)
    return np.add.reduceat(cells[:, order], np.flatnonzero(np.diff(ranks[order], prepend=-np.inf) > _TIE), axis=1)


def _merges(cells: np.ndarray, states: int) -> list[np.ndarray]:
    """Each way to merge neighbours into this many states. Those that are not needed stay empty."""
    cells = np.pad(cells, ((0, 0), (0, max(0, states - cells.shape[1]))))
    choices = itertools.combinations(range(1, cells.shape[1]), states - 1)
    return [np.add.reduceat(cells, (0, *cuts), axis=1) for cuts in choices]


def _undominated(pairs: np.ndarray) -> np.ndarray:
    """The pairs whose ROC curves lie under no other. The curves are turned by 45°, so that none has an upright part."""
    corners = np.pad(pairs.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    x, y = corners.sum(axis=1), corners[:, 1] - corners[:, 0]
    left, kept = np.argsort(-np.trapezoid(y, x)), []
    while len(left):
        best, left = left[0], left[1:]
        kept.append(best)
        left = left[(y[left, 1:-1] > np.interp(x[left, 1:-1], x[best], y[best]) + _TIE).any(axis=1)]
    return pairs[kept]


def best_test(null: Mapping[Any, float], planted: Mapping[Any, float], states: int, n: int) -> float:
    """The best success of any one-pass test with this many states, on N = n samples, with equal priors.

    The rule may change from sample to sample, as Definition 1 allows. The search grows exponentially with n, and is
    refused if it would compare more than 25,000 rules.

    >>> best_test({0: 0.75, 1: 0.25}, {0: 0.25, 1: 0.75}, states=3, n=5) * 1024
    909.0

    Args:
        null: a dict from each sample to its probability.
        planted: the same, under the other hypothesis.
    """
    laws = finite_law("null", null), finite_law("planted", planted)
    letters = np.array([[law.get(sample, 0.0) for sample in laws[0] | laws[1]] for law in laws])
    states, n = whole("states", states), whole("n", n)
    if states == 1:
        return 0.5
    pairs, compared = np.ones((1, 2, 1)), 0
    for left in range(n - 1, 0, -1):  # the samples still to come; the last needs no search
        joint = [_cells(pair, letters) for pair in pairs]
        width = min(states, max(cells.shape[1] for cells in joint))
        count = sum(math.comb(max(cells.shape[1], width) - 1, width - 1) for cells in joint)
        if compared + count * (left - 1) > MAX_COMPARED or count * width * letters.size > MAX_ENTRIES:
            raise InputError(
                f"the search for the best test with states={states} and n={n:,} is past its limit of "
                f"{MAX_COMPARED:,} rules; use fewer samples or states, or judge one algorithm with sl.exact"
            )
        merged, compared = np.array([pair for cells in joint for pair in _merges(cells, width)]), compared + count
        pairs = _undominated(merged) if left > 1 else merged
    return float((pairs[..., None] * letters[:, None, :]).max(axis=1).sum(axis=(1, 2)).max() / 2)
