"""Bounds that hold at every finite size, with no unstated constant.

Throughout, p is the chance of overlap ρ or more, averaged over a truth that is drawn from the prior and
hidden from the algorithm. The proofs are in docs/floor-proof.md. The N·T·s floors are this project's own
results, not the paper's, and have had no outside review.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from scipy.special import ndtr, ndtri, ndtri_exp

from ..model.validate import one_of, real, whole
from .bernoulli import binary_kl, largest_p
from .guess import log_guess
from .product import GAUSSIAN, PRODUCT_FLOORS, ProductFloors, transport_divergence
from .setting import Setting, is_covered

LN2 = math.log(2)
MAX_COUNT = 10**100
SAMPLE_BOUNDS = ("fano", "neyman-pearson", "chi-square")


class Floor(float):
    """A floor's value. It is an ordinary number that also says where it comes from.

    Attributes:
        name: the floor that gives the value: a `method` of `least_product`, "counting" or "samples".
        n: the N at which the value holds.
    """

    name: str
    n: float

    def __new__(cls, value: float, name: str = "", n: float = math.nan) -> "Floor":
        floor = super().__new__(cls, value)
        floor.name, floor.n = name, n
        return floor


@dataclass(frozen=True)
class SuccessBound:
    """Upper bounds on the success probability p. A bound that does not apply is None.

    Attributes:
        guess: p₀, what a blind guess may reach; no bound is below it.
        samples: from N alone, for any estimator.
        counting: from s alone, 2^s·p₀.
        product: from N·T·s, for TPCA and ATPCA.
        product_name: the floor that gives `product`, as `least_product` names it.
    """

    guess: float
    samples: float | None
    counting: float
    product: float | None
    product_name: str | None = None

    @property
    def value(self) -> float:
        """The least of the bounds."""
        return min(p for p in (self.samples, self.counting, self.product) if p is not None)

    @property
    def name(self) -> str | None:
        """The floor that gives `value`: "samples", "counting" or `product_name`. None if no bound is below 1."""
        if self.value == 1:
            return None
        return {self.product: self.product_name, self.counting: "counting", self.samples: "samples"}[self.value]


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


def _product(n: int, passes: int, bits: int) -> int:
    return whole("n", n, 1, MAX_COUNT) * whole("passes", passes, 1, MAX_COUNT) * whole("bits", bits, 0, MAX_COUNT)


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
    one_of("method", method, ("best", *SAMPLE_BOUNDS))
    log_p, known = math.log(_probability(p)), _with_guess(problem, rho)
    if known is None or (divergences := _divergences(known[0])) is None:
        return None
    (setting, log_p0), (kl, renyi) = known, divergences
    floors = {
        "fano": _ratio(float(binary_kl(log_p, log_p0)), kl),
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


def divergence_bound(problem: Any, n: int, passes: int, bits: int) -> float | None:
    """K, a bound in nats on E_V KL(P_0, P_V) for the sequence of states of any (N, T, s) algorithm.

    K is the transport floor's: the least over M of ln 2·λ²·κ·N·T·s·M/(1-e) - N·ln(1-e). It is None except for
    TPCA and ATPCA.

    >>> round(divergence_bound(Setting("atpca", 32, 4, 1.0, "sparse"), n=100, passes=1, bits=64), 3)
    0.169
    """
    product = _product(n, passes, bits)
    if not is_covered(problem) or (setting := Setting.of(problem)).family not in GAUSSIAN:
        return None
    return None if setting.prior is None else transport_divergence(setting, n, product)


def _highest(floors: ProductFloors, n: float, log_p: float, best: Floor) -> Floor:
    """The highest of `best` and the floors on N·T·s. One that cannot be the highest is not worked out."""
    for name in floors.names:
        best = max(best, Floor(floors.least(name, n, log_p, to_beat=best), name, n))
    return best


def least_product(problem: Any, n: float, p: float = 0.5, rho: float = 0.5, method: str = "best") -> Floor | None:
    """The least N·T·s with which an algorithm on `n` samples reaches overlap `rho` with probability `p`.

    `method` is "transport", "sharp", "split" or "two-level", or "best" for the highest that applies. The last two need
    a symmetric tensor on the cube or the sphere, and "two-level" needs k ≥ 3. These floors are the project's own and
    have had no outside review. They are proved for TPCA and ATPCA; where none applies the result is None. `n` need not
    be whole, so that a floor can be drawn as a curve.

    >>> floor = least_product(Setting("atpca", d=8, k=4, snr=1.0, prior="sparse"), n=120, rho=1.0)
    >>> round(floor, -2), floor.name
    (1300.0, 'sharp')
    """
    one_of("method", method, ("best", *PRODUCT_FLOORS))
    n = real("n", n, 1.0, float(MAX_COUNT))
    log_p, known = math.log(_probability(p)), _with_guess(problem, rho)
    if known is None or not (floors := ProductFloors(*known, method)).names:
        return None
    return _highest(floors, n, log_p, Floor(0.0, floors.names[0], n))


def _fewest_samples(problem: Any, p: float, rho: float) -> float:
    """The floor on N, a shade lower, so that rounding never excludes a whole N that meets it exactly."""
    return (least_samples(problem, p, rho) or 0.0) * (1 - 1e-9)


def least_pass_bits(problem: Any, n: float, p: float = 0.5, rho: float = 0.5) -> Floor | None:
    """The least T·s that all the floors together allow at N = `n`; infinite where no memory makes up for N.

    It never rises with N, and the region of the plane below it is excluded. None where the floors say nothing.

    >>> setting = Setting("tpca", d=1024, k=4, snr=1.0)
    >>> [least_pass_bits(setting, n).name for n in (100, 600, 10**4, 10**6)]
    ['samples', 'split', 'two-level', 'counting']
    """
    n = real("n", n, 1.0, float(MAX_COUNT))
    log_p, known, bits = math.log(_probability(p)), _with_guess(problem, rho), least_bits(problem, p, rho)
    if known is None or bits is None:
        return None
    if n < _fewest_samples(problem, p, rho):
        return Floor(math.inf, "samples", n)
    product = _highest(ProductFloors(*known), n, log_p, Floor(n * bits, "counting", n))
    return Floor(bits if product.name == "counting" else product / n, product.name, n)


def least_cost(problem: Any, p: float = 0.5, rho: float = 0.5) -> Floor | None:
    """The least N·T·s that all the floors together allow at any N. None where the floors say nothing.

    It is the least of N times `least_pass_bits` over whole N, and the result's `n` is where that is reached.

    >>> cost = least_cost(Setting("tpca", d=64, k=4, snr=1.0))
    >>> round(cost, -2), cost.n
    (16000.0, 670)
    """
    log_p, known, bits = math.log(_probability(p)), _with_guess(problem, rho), least_bits(problem, p, rho)
    if known is None or bits is None:
        return None
    fewest = _fewest_samples(problem, p, rho)
    if fewest == math.inf:
        return Floor(math.inf, "samples", math.inf)
    floors = ProductFloors(*known)

    def cost(n: int) -> Floor:
        return _highest(floors, n, log_p, Floor(n * bits, "counting", n))

    # The floors on N·T·s fall with N and the counting floor rises, so the least cost lies where they cross.
    low = high = max(1, math.ceil(fewest))
    while cost(high) > high * bits:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cost(middle) > middle * bits else (low, middle)
    return min(cost(low), cost(high))


def _sample_bound(setting: Setting, log_p0: float, n: int) -> float | None:
    if setting.family in GAUSSIAN:  # Neyman-Pearson is exact for a test, so the other two cannot beat it
        return float(ndtr(ndtri_exp(log_p0) + setting.snr * math.sqrt(n)))
    if (divergences := _divergences(setting)) is None:
        return None
    fano = largest_p(lambda log_p: binary_kl(log_p, log_p0), log_p0, n * divergences[0])
    return min(fano, math.exp(min(0.0, (log_p0 + n * divergences[1]) / 2)))


def success_bound(
    problem: Any, n: int, passes: int, bits: int, rho: float = 0.5, method: str = "best"
) -> SuccessBound | None:
    """Upper bounds on the chance that an algorithm with N = `n`, T = `passes` and s = `bits` succeeds.

    No honest run beats them, on average over the prior, so a success rate that does points to a leak.
    None where the floors say nothing. `method` chooses the floor on N·T·s, as in `least_product`.

    >>> bound = success_bound(Setting("atpca", 32, 4, 1.0, "sparse"), n=100, passes=1, bits=64, rho=1.0)
    >>> round(bound.value, 3), bound.name
    (0.024, 'sharp')
    """
    one_of("method", method, ("best", *PRODUCT_FLOORS))
    product, known = _product(n, passes, bits), _with_guess(problem, rho)
    if known is None:
        return None
    setting, log_p0 = known
    floors = ProductFloors(setting, log_p0, method)
    bounds = [(largest_p(partial(floors.least, name, float(n)), log_p0, product), name) for name in floors.names]
    best, name = min(bounds, default=(None, None))
    counting = math.exp(min(0.0, int(bits) * LN2 + log_p0))
    return SuccessBound(math.exp(log_p0), _sample_bound(setting, log_p0, int(n)), counting, best, name)
