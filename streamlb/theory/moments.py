"""Moments of the inner product of two independent draws from a prior."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import betaln

from ..model.errors import InputError
from ..model.validate import one_of, whole
from .setting import PRIORS, Setting

MAX_CUBE_DIMENSION = 10**6


def log_sum(terms: np.ndarray) -> float:
    """ln Σ exp(terms); -inf for an empty sum."""
    top = float(np.max(terms, initial=-np.inf))
    return top + math.log(np.exp(terms - top).sum()) if math.isfinite(top) else top


@lru_cache(maxsize=16)
def log_moments(prior: str | None, d: int) -> Callable[[int], float]:
    """The function t ↦ ln m_t, where m_t = E⟨v, v'⟩^t. It is exactly -inf where m_t vanishes."""
    one_of("prior", prior, PRIORS)
    if prior == "cube":
        if d > MAX_CUBE_DIMENSION:
            raise InputError(
                f"d={d} is past the limit of {MAX_CUBE_DIMENSION} for the cube prior's moments; "
                "use prior='sphere', whose moments of fixed order agree to O(1/d)"
            )
        # The binomial law from its centre outwards, by ratios: differences of lgamma lose digits.
        ones = np.arange((d + 1) // 2, d + 1)
        weights = np.concatenate([[0.0], np.cumsum(np.log((d - ones[:-1]) / ones[1:]))])
        positive = 2 * ones > d
        weights[positive] += math.log(2)
        weights = (weights - log_sum(weights))[positive]
        cosines = np.log((2 * ones[positive] - d) / d)

    @lru_cache(maxsize=1024)
    def log_moment(t: int) -> float:
        if t == 0:
            return 0.0
        if prior == "sparse":
            return -math.log(d)
        if t % 2:
            return -math.inf
        if prior == "cube":
            # Terms more than 40 standard deviations past the largest are below e^-800 of it.
            reach = int(math.sqrt(d) * (math.sqrt(t) + 40) / 2) + 1
            return log_sum(weights[:reach] + t * cosines[:reach])
        if t > 10**5:
            return float(betaln((t + 1) / 2, (d - 1) / 2) - betaln(0.5, (d - 1) / 2))
        steps = np.arange(0, t, 2)
        return float(np.log((steps + 1) / (steps + d)).sum())

    return log_moment


def prior_moment(problem: Any, t: int) -> float:
    """m_t = E⟨v, v'⟩^t, for two independent unit vectors from the problem's prior.

    >>> round(prior_moment(Setting("tpca", d=4, k=4, snr=1.0, prior="sphere"), 4), 12)
    0.125
    """
    setting = Setting.of(problem)
    return math.exp(log_moments(setting.prior, setting.d)(whole("t", t, 0)))
