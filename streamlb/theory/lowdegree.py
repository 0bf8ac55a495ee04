"""Exact norms of the low-degree part of the likelihood ratio.

Every series here has nonnegative coefficients, held as logarithms, so nothing cancels or overflows.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..model.errors import InputError
from ..model.validate import whole
from .moments import log_moments, log_sum
from .setting import Setting

MAX_DEGREE = 300


def log_low_degree_norm(problem: Any, n: int, degree: int) -> float:
    """ln ‖L^{≤D}‖², for N = `n` samples and total degree D = `degree` in all their coordinates.

    L is the likelihood ratio of the planted law, averaged over the prior, to pure Gaussian noise. The norm
    includes the constant term, which the paper's Propositions 8 and 10 leave out, so this is 0 exactly when
    no polynomial of that degree sees the signal. The GLM's label is free of degree, which makes its norm
    that of NGCA.

    >>> round(log_low_degree_norm(Setting("tpca", d=100, k=4, snr=1.0), n=10_000, degree=8), 6)
    28.384403
    """
    setting = Setting.of(problem)
    n, degree = whole("n", n, 1, 10**300), whole("degree", degree, 0, MAX_DEGREE)
    if setting.family == "parity":
        raise InputError("family='parity' has no low-degree norm here; use the CCA problem that it comes from")
    log_moment, k = log_moments(setting.prior, setting.d), setting.k
    if setting.has_law:
        return _over_samples(n, _hermite_series(setting, degree), log_moment)
    if setting.snr == 0:
        return 0.0
    if setting.family == "cca":
        return _over_samples(n, _arcsine_series(degree), log_moment, views=k, bias=setting.bias)
    log_strength, degrees = math.log(n) + 2 * math.log(setting.snr), range(degree + 1)
    moments = [log_moment(k * t) if setting.symmetric else k * log_moment(t) for t in degrees]
    return _log_one_plus([t * log_strength - math.lgamma(t + 1) + moments[t] for t in degrees[1:]])


def low_degree_norm(problem: Any, n: int, degree: int) -> float:
    """‖L^{≤D}‖² itself; infinity past the range of a float, where `log_low_degree_norm` still works.

    >>> round(low_degree_norm(Setting("atpca", d=2, k=3, snr=1.0, prior="sparse"), n=2, degree=4), 12)
    1.75
    """
    with np.errstate(over="ignore"):
        return float(np.exp(log_low_degree_norm(problem, n, degree)))


def _log_one_plus(terms: list[float]) -> float:
    return float(np.logaddexp(0.0, log_sum(np.array(terms))))


def _times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The product of two series of equal length, cut at that length."""
    product = np.full(len(a), -np.inf)
    for t in np.flatnonzero(a > -np.inf):
        product[t:] = np.logaddexp(product[t:], a[t] + b[: len(a) - t])
    return product


def _hermite_series(setting: Setting, degree: int) -> np.ndarray:
    """NGCA's g(z) = Σ_{j≥1} ν̂_j² z^j."""
    if setting.law is None:
        raise InputError(f"family={setting.family!r} needs its law for a low-degree norm; give law=")
    hermite = np.asarray(setting.law.hermite(degree), dtype=float)
    if hermite.shape != (degree + 1,) or not np.isfinite(hermite).all():
        raise InputError(f"law.hermite({degree}) must give {degree + 1} finite numbers, but gave {hermite!r}")
    with np.errstate(divide="ignore"):
        return np.append(-np.inf, 2 * np.log(np.abs(hermite[1:])))


def _arcsine_series(degree: int) -> np.ndarray:
    """CCA's g(z) = (2/π) arcsin z."""
    series = np.full(degree + 1, -np.inf)
    series[1::2] = [
        math.log(2 / math.pi * (math.comb(2 * j, j) / 4**j) / (2 * j + 1)) for j in range((degree + 1) // 2)
    ]
    return series


def _over_samples(n: int, g: np.ndarray, log_moment: Callable[[int], float], views: int = 1, bias: float = 1) -> float:
    """1 + Σ_i C(N, i) Λ^2i Σ_t [z^t] h_i(z)^views, where h_i(z) = Σ_t m_t z^t [z^t] g(z)^i, and Λ is `bias`."""
    moments = np.array([log_moment(t) for t in range(len(g))])
    terms, power, log_choose = [], g, 0.0
    for i in range(1, min(n, (len(g) - 1) // views) + 1):
        log_choose += math.log(n - i + 1) - math.log(i)  # a running sum, since lgamma loses digits at large n
        all_views = reduce(_times, [moments + power] * views)
        terms.append(log_choose + 2 * i * math.log(bias) + log_sum(all_views))
        power = _times(power, g)
    return _log_one_plus(terms)
