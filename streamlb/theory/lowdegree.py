"""Exact norms of the low-degree part of the likelihood ratio.

Every series here has nonnegative coefficients, held as logarithms, so nothing cancels or overflows.
"""

import math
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
    setting, n, degree = (
        Setting.of(problem),
        whole("n", n, 1, 10**300),
        whole("degree", degree, 0, MAX_DEGREE),
    )
    if setting.family == "parity":
        raise InputError("family='parity' has no low-degree norm here; use the CCA problem that it comes from")
    log_moment, k = log_moments(setting.prior, setting.d), setting.k
    degrees = range(degree + 1)
    if setting.has_law:
        return _ngca(setting, n, np.array([log_moment(t) for t in degrees]))
    if setting.snr == 0:
        return 0.0
    if setting.family == "cca":
        return _cca(setting, n, np.array([log_moment(t) for t in degrees]))
    log_strength = math.log(n) + 2 * math.log(setting.snr)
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


def _log_choose(n: int, most: int) -> np.ndarray:
    """ln C(n, i) for i = 1 to min(n, most), as running sums: lgamma loses digits at large n."""
    return np.cumsum([math.log(n - i) - math.log(i + 1) for i in range(min(n, most))])


def _ngca(setting: Setting, n: int, moments: np.ndarray) -> float:
    """1 + Σ_i C(N, i) Σ_t m_t [z^t] g(z)^i, where g(z) = Σ_{j≥1} ν̂_j² z^j."""
    if setting.law is None:
        raise InputError(f"family={setting.family!r} needs its law for a low-degree norm; give law=")
    degree = len(moments) - 1
    hermite = np.asarray(setting.law.hermite(degree), dtype=float)
    if hermite.shape != moments.shape or not np.isfinite(hermite).all():
        raise InputError(f"law.hermite({degree}) must give {degree + 1} finite numbers, but gave {hermite!r}")
    with np.errstate(divide="ignore"):
        series = 2 * np.log(np.abs(hermite))
    series[0] = -np.inf
    terms, power = [], series
    for log_choose in _log_choose(n, degree):
        terms.append(log_choose + log_sum(moments + power))
        power = _times(power, series)
    return _log_one_plus(terms)


def _cca(setting: Setting, n: int, moments: np.ndarray) -> float:
    """1 + Σ_i C(N, i) Λ^2i Σ_t [z^t] h_i(z)^k, where h_i(z) = Σ_t m_t z^t [z^t] ((2/π) arcsin z)^i."""
    degree = len(moments) - 1
    arcsine = np.full(degree + 1, -np.inf)
    arcsine[1::2] = [
        math.log(2 / math.pi * (math.comb(2 * j, j) / 4**j) / (2 * j + 1)) for j in range((degree + 1) // 2)
    ]
    terms, power = [], arcsine
    for i, log_choose in enumerate(_log_choose(n, degree // setting.k), start=1):
        view = views = moments + power
        for _ in range(setting.k - 1):
            views = _times(views, view)
        terms.append(log_choose + 2 * i * math.log(setting.bias) + log_sum(views))
        power = _times(power, arcsine)
    return _log_one_plus(terms)
