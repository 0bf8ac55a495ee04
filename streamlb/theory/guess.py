"""How well one can do without looking at the data."""

import math
from typing import Any

from scipy.special import betaincc

from ..model.errors import InputError
from ..model.validate import real
from .moments import log_moments
from .setting import Setting


def guess_tail(problem: Any, rho: float = 0.5) -> float:
    """The paper's bound on the chance that a blind guess has overlap `rho` or more.

    It is the right-hand side of the theorems: 2·exp(-t²/2) at t² = ρ·d for a vector (Theorems 1 and 3),
    and 1/t² at t² = ρ·d^k for a tensor (Theorems 2 and 4), capped at 1. `guess_probability` is sharper.

    >>> round(guess_tail(Setting("tpca", d=16, k=4, snr=1.0), rho=0.5), 4)
    0.0366
    """
    setting, rho = Setting.of(problem), real("rho", rho, 0.0, 1.0, above=True)
    if setting.family == "parity" or setting.prior is None or (setting.symmetric and setting.prior == "sparse"):
        raise InputError(
            f"the paper has no tail bound for family={setting.family!r} with prior={setting.prior!r}; "
            "give a prior that its theorem covers, or use guess_probability"
        )
    if not setting.symmetric:
        return math.exp(min(0.0, -math.log(rho) - setting.k * math.log(setting.d)))
    return min(1.0, 2 * math.exp(-setting.d * rho / 2))


def guess_probability(problem: Any, rho: float = 0.5) -> float:
    """p₀: an upper bound on the chance, over the prior, that any fixed guess has overlap `rho` or more.

    It is exact for the 1-sparse priors and, down to 1e-290, for a vector on the sphere. `TensorPCA` also
    accepts a tensor as its estimate, so its p₀ covers both kinds. For parity, success is exact recovery and `rho`
    plays no part.

    >>> round(guess_probability(Setting("tpca", d=16, k=4, snr=1.0, prior="cube")), 6)
    0.018638
    """
    setting = Setting.of(problem)
    value = log_guess(setting, rho)
    if value is None:
        raise InputError(
            f"no bound on a blind guess is known for family={setting.family!r} with "
            f"prior={setting.prior!r}; the truth must be drawn from a prior with independent factors"
        )
    return math.exp(value)


def log_guess(setting: Setting, rho: float) -> float | None:
    """ln p₀, which stays finite where p₀ underflows; None if no bound is known."""
    rho, d, k = real("rho", rho, 0.0, 1.0, above=True), setting.d, setting.k
    if setting.prior is None or (setting.family, setting.prior) == ("parity", "sphere"):
        return None
    if setting.non_sparse_parity:  # 1/(2^D - 1) holds whether or not the empty set may be drawn
        return -d * math.log(2) - math.log1p(-(2.0**-d))
    if setting.family == "parity":  # one index from each block; a uniform k-subset is no easier to guess
        return -k * math.log(d // k)
    if setting.prior == "sparse":
        hits = math.floor(min(1 / rho, 1e300) * (1 + 1e-12))
        return min(0.0, math.log(hits) - setting.factors * math.log(d))
    if setting.prior == "sphere" and setting.symmetric and not setting.tensor_estimates:
        tail = betaincc(0.5, (d - 1) / 2, rho)
        if tail > 1e-290:
            return math.log(tail)
    return _log_markov(setting, rho)


def _log_markov(setting: Setting, rho: float) -> float:
    """The least over whole q of ln(m_2q^factors / ρ^q). It is convex in q, and any q gives a bound."""
    log_moment = log_moments(setting.prior, setting.d)

    def bound(q: int) -> float:
        return setting.factors * log_moment(2 * q) - q * math.log(rho)

    high = 1
    while high < 1000 * setting.d and bound(2 * high) < bound(high):
        high *= 2
    low, high = 0, 2 * high
    while high - low > 2:
        third = (high - low) // 3
        if bound(low + third) <= bound(high - third):
            high -= third
        else:
            low += third
    return min(0.0, *map(bound, range(low, high + 1)))
