"""The floor on N·T·s for tensor PCA, and the ways of dividing the signal that give its cases.

It is this project's own result, and has had no outside review. The proof is in docs/floor-proof.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ..model.validate import one_of
from .bernoulli import binary_kl, log_complement
from .cuts import HEIGHTS, LEAST_SHIFT, Cuts, Part, cuts_at, log_gamma
from .setting import PRIORS, Setting

GAUSSIAN = ("tpca", "atpca")
PRODUCT_FLOORS = ("transport", "sharp", "split", "two-level")
_LIFT = 0.5
"""The higher levels add little to γ, so they are cut this much higher than the lowest, and lose less mass."""


class Level(NamedTuple):
    """An eigenspace of the centred signal's second moment: its ln κ, and its share of the squared length λ²."""

    log_kappa: float
    share: float


def levels(setting: Setting) -> list[Level]:
    """The levels of the centred signal, from the largest κ down.

    Multiplying by ⟨v, v'⟩ moves a Walsh function or a spherical harmonic one level up or down. So the shares are
    the law of a walk of k steps, and a level's κ is its share over its dimension.
    """
    d, k, cube = setting.d, setting.k, setting.prior == "cube"
    if setting.family == "atpca" or setting.prior == "sparse":
        return [Level(-setting.factors * math.log(d), 1.0)]
    down = np.array([0.0] + [min(j / d, 1.0) if cube else j / (2 * j + d - 2) for j in range(1, k + 1)])
    with np.errstate(divide="ignore"):
        log_down, log_up, log_shares = np.log(down), np.log1p(-down), np.log(np.arange(k + 1) == 0, dtype=float)
    for _ in range(k):
        log_shares = np.logaddexp(np.roll(log_shares + log_up, 1), np.roll(log_shares + log_down, -1))

    def dimension(j: int) -> int:
        return math.comb(d, j) if cube else math.comb(d + j - 2, j) + math.comb(d + j - 3, j - 1)

    reached = [j for j in range(1, k + 1) if log_shares[j] > -math.inf]
    return [Level(float(log_shares[j]) - math.log(dimension(j)), math.exp(log_shares[j])) for j in reached]


def _length(snr: float, among: list[Level]) -> float:
    return snr * math.sqrt(sum(level.share for level in among))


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
    if setting.family == "tpca":
        one_of("prior", setting.prior, PRIORS)
    every = levels(setting)
    return every[0].log_kappa, _length(setting.snr, every)


def _log_rate(snr: float, log_kappa: float) -> float:
    """ln(ln 2·λ²·κ), the nats that one bit of state can add before the factor γ."""
    return math.log(math.log(2)) + 2 * math.log(snr) + log_kappa


def _best_cut(u: float, cost: Callable[[Cuts], np.ndarray]) -> float:
    """The least `cost` on ever finer grids of M. Every M gives a valid bound."""
    low, high = -8.0, 30.0
    for _ in range(4):
        z = np.linspace(low, high, 201)
        costs = cost(cuts_at(u, z))
        best = int(np.argmin(costs))
        low, high = z[max(best - 1, 0)], z[min(best + 1, 200)]
    return float(costs[best])


def transport_divergence(setting: Setting, n: int, product: int) -> float:
    """K of the transport floor, at its best cut."""
    if setting.snr == 0 or product == 0:
        return 0.0
    log_kappa, u = signal_spread(setting)
    log_nats = _log_rate(setting.snr, log_kappa) + math.log(product)
    with np.errstate(over="ignore", divide="ignore"):
        return _best_cut(u, lambda cuts: np.exp(log_nats + cuts.log_cap) + float(n) * cuts.loss)


@dataclass(frozen=True)
class _ClosedForm:
    """The case with one part and γ = M', which pays for the cut in divergence."""

    log_kappa: float
    u: float

    def log_nats(self, n: float, log_p0: float, log_p: float, known: float) -> float:
        """The logarithm of the least ln 2·λ²·κ·N·T·s, or `known` if that is greater."""
        needed = binary_kl(log_p0, log_p)
        return max(known, -_best_cut(self.u, lambda cuts: cuts.log_cap - np.log((needed - n * cuts.loss).clip(0.0))))


@dataclass(frozen=True)
class _Division:
    """Memory is charged for `parts`, and a part of length `given` is seen with no limit on memory."""

    log_kappa: float
    parts: tuple[Part, ...]
    given: float = 0.0

    @cached_property
    def losses(self) -> np.ndarray:
        """-ln(1 - e) at each of `HEIGHTS`, summed over the parts."""
        return np.sum([cuts_at(part.shift, HEIGHTS + part.lift).loss for part in self.parts], axis=0)

    def log_nats(self, n: float, log_p0: float, log_p: float, known: float) -> float:
        """The logarithm of the least ln 2·λ²·κ·N·T·s, or `known` if that is greater."""
        # Success p under the true law implies success p₁ once the ratio is cut and the given part is taken away.
        log_failure = np.minimum(log_complement(log_p) + n * self.losses, 0.0)
        log_p1 = log_ndtr(-ndtri_exp(log_failure) - self.given * math.sqrt(n))
        log_needed = np.log(binary_kl(log_p0, np.maximum(log_p1, log_p0)))
        # γ is dear, so it is bounded only at cuts that could win. It is at least Φ(z)², and it grows with z.
        for cut in np.flatnonzero(log_needed - 2 * log_ndtr(HEIGHTS) > known):
            log_factor = log_gamma(self.parts, HEIGHTS[cut])
            known = max(known, float(log_needed[cut]) - log_factor)
            if log_needed[-1] - log_factor <= known:
                break
        return known


@lru_cache(maxsize=256)
def _cases(setting: Setting) -> dict[str, _ClosedForm | _Division]:
    """The cases of the floor that cover a setting. A shift may be lengthened, and at λ all sizes share one γ."""
    snr, dense = setting.snr, setting.family == "tpca" and setting.prior != "sparse"
    lowest, *higher = every = levels(setting)
    cases: dict[str, _ClosedForm | _Division] = {
        "transport": _ClosedForm(lowest.log_kappa, _length(snr, every)),
        "sharp": _Division(lowest.log_kappa, (Part(snr),)),
    }
    if dense:
        cases["split"] = _Division(every[-1].log_kappa, (Part(snr),), given=_length(snr, every[:-1]))
    if dense and setting.k > 2:
        shortest = min(snr, LEAST_SHIFT)
        parts = [
            Part(max(_length(snr, among), shortest), math.exp(among[0].log_kappa - lowest.log_kappa), lift)
            for among, lift in (([lowest], 0.0), (higher, _LIFT))
            if among
        ]
        cases["two-level"] = _Division(lowest.log_kappa, tuple(parts))
    return cases


class ProductFloors:
    """The floors on N·T·s that are proved for one setting, whose blind guess succeeds with chance p₀ or less."""

    def __init__(self, setting: Setting, log_p0: float, method: str = "best") -> None:
        self._snr, self._log_p0 = setting.snr, log_p0
        cases = _cases(setting) if setting.family in GAUSSIAN else {}
        self._cases = {name: case for name, case in cases.items() if method in ("best", name)}
        self.names = tuple(self._cases)

    def least(self, name: str, n: float, log_p: float, to_beat: float = 0.0) -> float:
        """The least N·T·s that the named floor allows, or 0 if that is `to_beat` or less.

        It rises with p, and never rises with N.
        """
        if log_p <= self._log_p0:
            return 0.0
        if self._snr == 0 or log_p == 0:
            return math.inf
        case = self._cases[name]
        log_rate = _log_rate(self._snr, case.log_kappa)
        with np.errstate(over="ignore", divide="ignore"):
            known = float(np.log(to_beat)) + log_rate
            log_nats = case.log_nats(n, self._log_p0, log_p, known)
        return math.exp(min(log_nats - log_rate, 700.0)) if log_nats > known + 1e-12 else 0.0
