"""What the experiments share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlb as sl

HAND = {"nogil": True, "fastmath": True, "error_model": "numpy"}
"""numba's quickest settings."""


class Experiment(NamedTuple):
    """A success rate at one N."""

    title: str
    problem: sl.Problem
    algorithm: sl.MemoryBoundedAlgorithm
    n: int
    trials: int
    by_hand: Callable[[Any, int], int]
    """Given a NumPy generator and a number of trials, counts the successes."""
    in_jax: Callable[[Any, Any], Any]
    """Given the module `jax` and a key, says whether one trial succeeds."""


def grid_step(bits: int, limit: float) -> float:
    """The step of `sl.Fixed`, to which the peers round as well."""
    return limit / (2 ** (bits - 1) - 1)
