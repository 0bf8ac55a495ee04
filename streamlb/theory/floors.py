"""Bounds that hold at every finite size, with no unstated constant.

Throughout, p is the chance of overlap ρ or more, averaged over a truth that is drawn from the prior and
hidden from the algorithm. The proofs are in docs/floor-proof.md. The N·T·s floor is this project's own
result, not the paper's, and has had no outside review.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.validate import one_of, real, whole
from .guess import log_guess
from .moments import log_moments
from .setting import Setting, is_covered

LN2 = math.log(2)
MAX_COUNT = 10**100
GAUSSIAN = ("tpca", "atpca")
SAMPLE_BOUNDS = ("fano", "neyman-pearson", "chi-square")


@dataclass(frozen=True)
class SuccessBound:
    """Upper bounds on the success probability p. A bound that does not apply is None.

    Attributes:
        guess: p₀, what a blind guess may reach; no bound is below it.
        samples: from N alone, for any estimator.
        counting: from s alone, 2^s·p₀.
        product: from N·T·s, for TPCA and ATPCA.
    """

    guess: float
    samples: float | None
    counting: float
    product: float | None

    @property
    def value(self) -> float:
        """The least of the bounds."""
        return min(p for p in (self.samples, self.counting, self.product) if p is not None)


def _with_guess(problem: Any, rho: float) -> tuple[Setting, float] | None:
    """The setting and ln p₀, or None where the floors say nothing."""
    real("rho", rho, 0.0, 1.0, above=True)
    if not is_covered(problem):
        return None
    setting = Setting.of(problem)
    log_p0 = log_guess(setting, rho)
    return None if log_p0 is None else (setting, log_p0)


def _probability(p: float) -> float:
    return real("p", p, 0.0, 1.0, above=True)


def _binary_kl(log_a: float, log_b: float) -> float:
    """kl(a, b) from the logarithms of a and b."""
    rest_a, rest_b = -math.expm1(log_a), -math.expm1(log_b)
    if rest_a > 0 and rest_b == 0:
        return math.inf
    tail = rest_a * math.log(rest_a / rest_b) if rest_a > 0 else 0.0
    return max(0.0, math.exp(log_a) * (log_a - log_b) + tail)


def _largest_p(divergence: Callable[[float], float], log_p0: float, budget: float) -> float:
    """The largest p ≥ p₀ at which an increasing `divergence(ln p)` is within budget, rounded up."""
    low, high = log_p0, 0.0
    for _ in range(120):
        middle = (low + high) / 2
        low, high = (middle, high) if divergence(middle) <= budget else (low, middle)
    return math.exp(high)


def _divergences(setting: Setting) -> tuple[float, float] | None:
    """J = KL(P_V, P_0) and ln(1 + χ²), for one sample against pure noise."""
    if setting.family in GAUSSIAN:
        return setting.snr**2 / 2, setting.snr**2
    if setting.has_law:
        return None if setting.law is None else (float(setting.law.kl), math.log1p(setting.law.chi2))
    bias = setting.bias
    # ((1+Λ)ln(1+Λ) + (1-Λ)ln(1-Λ))/2, in a form that keeps its digits at small Λ
    kl = LN2 if bias == 1 else bias * math.atanh(bias) + math.log1p(-(bias**2)) / 2
    return kl, math.log1p(bias**2)


def _ratio(needed: float, each: float) -> float:
    return needed / each if each > 0 else math.inf


def least_samples(problem: Any, p: float = 0.5, rho: float = 0.5, method: str = "best") -> float | None:
    """The least N with which any estimator, with any memory, reaches overlap `rho` with probability `p`.

    `method` is "fano", "neyman-pearson" (TPCA and ATPCA), "chi-square", or "best" for the largest of them.
    Returns None where no floor is proved, and infinity where there is no signal.

    >>> round(least_samples(Setting("tpca", d=32, k=4, snr=1.0)), 3)
    12.323
    """
    from scipy.special import ndtri, ndtri_exp

    one_of("method", method, ("best", *SAMPLE_BOUNDS))
    log_p, known = math.log(_probability(p)), _with_guess(problem, rho)
    if known is None or (divergences := _divergences(known[0])) is None:
        return None
    (setting, log_p0), (kl, renyi) = known, divergences
    floors = {
        "fano": _ratio(_binary_kl(log_p, log_p0), kl),
        "chi-square": _ratio(max(0.0, 2 * log_p - log_p0), renyi),
    }
    if setting.family in GAUSSIAN:
        floors["neyman-pearson"] = _ratio((float(ndtri(p)) - float(ndtri_exp(log_p0))) ** 2, setting.snr**2)
    if log_p <= log_p0:
        floors = dict.fromkeys(floors, 0.0)
    return max(floors.values()) if method == "best" else floors.get(method)


def least_bits(problem: Any, p: float = 0.5, rho: float = 0.5) -> float | None:
    """The least s for any N and T: s bits allow 2^s outputs, so p ≤ 2^s·p₀. None where p₀ is unknown.

    >>> round(least_bits(Setting("tpca", d=32, k=4, snr=1.0)), 2)
    11.13
    """
    log_p, known = math.log(_probability(p)), _with_guess(problem, rho)
    return None if known is None else max(0.0, (log_p - known[1]) / LN2)


def signal_spread(problem: Any) -> tuple[float, float]:
    """ln κ and u of the N·T·s floor, for TPCA or ATPCA.

    The signal lies at distance u from the null's mean, and its second moment about that mean is at most
    λ²κ in every direction. This κ is not the exponent of Assumption 3.

    >>> log_kappa, u = signal_spread(Setting("atpca", d=10, k=4, snr=0.5))
    >>> round(math.exp(log_kappa), 12), u
    (0.0001, 0.5)
    """
    setting = Setting.of(problem)
    one_of("family", setting.family, GAUSSIAN)
    d, k = setting.d, setting.k
    if setting.family == "atpca" or setting.prior == "sparse":
        return -setting.factors * math.log(d), setting.snr
    log_moment = log_moments(setting.prior, d)
    if k % 2:
        return log_moment(k + 1), setting.snr
    low, high = log_moment(k), log_moment(k + 2)
    log_kappa = low + math.log((d * math.exp(high - low) - 1) / (d - 1))
    return log_kappa, setting.snr * math.sqrt(-math.expm1(low))


def _truncation(u: float, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ln M' and -ln(1 - e), when the likelihood ratio is cut at M = exp(u²/2 + u·z)."""
    from scipy.special import erfcx, ndtr

    above = ndtr(-z)
    if u < 1e-6:  # the exact form cancels; this one is larger by a factor 1 + O(u), so the floor stays valid
        e = u * (np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) - z * above)
        loss = -np.log1p(-e)
    else:
        cut = np.exp(-(z**2) / 2) * erfcx((z + u) / math.sqrt(2)) / 2  # M·Φ(-z-u), without overflow
        loss = np.where(z > 0, -np.log1p(np.minimum(cut - above, 0.0).clip(-0.5)), -np.log(ndtr(z) + cut))
    return u * u / 2 + u * z + loss, loss


def _best_cut(u: float, cost: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> float:
    """The least `cost(ln M', -ln(1 - e))` on ever finer grids of M. Every M gives a valid bound."""
    low, high = -8.0, 30.0
    for _ in range(4):
        z = np.linspace(low, high, 201)
        with np.errstate(over="ignore", divide="ignore"):
            costs = cost(*_truncation(u, z))
        best = int(np.argmin(costs))
        low, high = z[max(best - 1, 0)], z[min(best + 1, 200)]
    return float(costs[best])


def _log_rate(setting: Setting) -> tuple[float, float]:
    """ln(ln 2·λ²·κ), the nats that one bit of state can add before the factor M'; and u."""
    log_kappa, u = signal_spread(setting)
    return math.log(LN2) + 2 * math.log(setting.snr) + log_kappa, u


def divergence_bound(problem: Any, n: int, passes: int, bits: int) -> float | None:
    """K, a bound in nats on E_V KL(P_0, P_V) for the sequence of states of any (N, T, s) algorithm.

    K is the least over M of ln 2·λ²·κ·N·T·s·M/(1-e) - N·ln(1-e). None except for TPCA and ATPCA.

    >>> round(divergence_bound(Setting("atpca", 32, 4, 1.0, "sparse"), n=100, passes=1, bits=64), 3)
    0.169
    """
    n = whole("n", n, 1, MAX_COUNT)
    product = n * whole("passes", passes, 1, MAX_COUNT) * whole("bits", bits, 0, MAX_COUNT)
    if not is_covered(problem) or (setting := Setting.of(problem)).family not in GAUSSIAN:
        return None
    if setting.prior is None:
        return None
    if setting.snr == 0 or product == 0:
        return 0.0
    log_rate, u = _log_rate(setting)
    return _best_cut(u, lambda log_cap, loss: np.exp(log_rate + math.log(product) + log_cap) + float(n) * loss)


def least_product(problem: Any, n: float, p: float = 0.5, rho: float = 0.5) -> float | None:
    """The least N·T·s with which an algorithm on `n` samples reaches overlap `rho` with probability `p`.

    This floor is the project's own and has had no outside review. It is proved for TPCA and ATPCA; for
    any other problem the result is None. `n` need not be whole, so that the floor can be drawn as a curve.

    >>> round(least_product(Setting("atpca", d=10, k=4, snr=1.0, prior="sparse"), n=100, rho=1.0))
    387
    """
    n = real("n", n, 1.0, float(MAX_COUNT))
    log_p, known = math.log(_probability(p)), _with_guess(problem, rho)
    if known is None or known[0].family not in GAUSSIAN:
        return None
    setting, log_p0 = known
    if log_p <= log_p0:
        return 0.0
    needed = _binary_kl(log_p0, log_p)
    if setting.snr == 0 or needed == math.inf:
        return math.inf
    log_rate, u = _log_rate(setting)
    least = _best_cut(u, lambda log_cap, loss: log_rate + log_cap - np.log((needed - n * loss).clip(0.0)))
    return math.exp(min(-least, 700.0))


def _sample_bound(setting: Setting, log_p0: float, n: int) -> float | None:
    from scipy.special import ndtr, ndtri_exp

    if setting.family in GAUSSIAN:  # Neyman-Pearson is exact for a test, so the other two cannot beat it
        return float(ndtr(ndtri_exp(log_p0) + setting.snr * math.sqrt(n)))
    if (divergences := _divergences(setting)) is None:
        return None
    fano = _largest_p(lambda log_p: _binary_kl(log_p, log_p0), log_p0, n * divergences[0])
    return min(fano, math.exp(min(0.0, (log_p0 + n * divergences[1]) / 2)))


def success_bound(problem: Any, n: int, passes: int, bits: int, rho: float = 0.5) -> SuccessBound | None:
    """Upper bounds on the chance that an algorithm with N = `n`, T = `passes` and s = `bits` succeeds.

    No honest run beats them, on average over the prior, so a success rate that does points to a leak.
    None where the floors say nothing.

    >>> bound = success_bound(Setting("atpca", 32, 4, 1.0, "sparse"), n=100, passes=1, bits=64, rho=1.0)
    >>> round(bound.value, 4)
    0.1555
    """
    budget, known = divergence_bound(problem, n, passes, bits), _with_guess(problem, rho)
    if known is None:
        return None
    setting, log_p0 = known
    product = None if budget is None else _largest_p(lambda log_p: _binary_kl(log_p0, log_p), log_p0, budget)
    counting = math.exp(min(0.0, int(bits) * LN2 + log_p0))
    return SuccessBound(math.exp(log_p0), _sample_bound(setting, log_p0, int(n)), counting, product)
