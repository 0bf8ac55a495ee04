"""The impossible, conjectured hard and easy phases, and the paper's Figures 2 and 3 as data."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.errors import InputError
from ..model.validate import real
from .floors import least_samples
from .setting import Setting
from .theorems import Theorem, theorem_for

Point = tuple[float, float]
_REFINED = 2 / 3
"""Alternating least squares finds an asymmetric spike from a start that is still below the spectral threshold d^(k/2).

Half of the trials succeed from about 0.8 of it, at the sizes that fit in memory. This share leaves a margin.
"""
_HIGHEST_MOMENT = 20
"""The highest order that the spectral estimators of NGCA and the GLM take."""


@dataclass(frozen=True)
class Phase:
    """Where N·λ² lies among the phases. The second boundary has the best constant that is known.

    Attributes:
        name: "impossible", "hard" (as conjectured) or "easy"; "unknown" short of easy, if χ² is infinite or not given.
        effective_samples: N·λ².
        possible_from: the N·λ² from which some estimator succeeds; 0 if no impossible phase is known.
        easy_from: the N·λ² from which one is known that runs in polynomial time; infinite if none is.
        reason: the same in words, for a report.
    """

    name: str
    effective_samples: float
    possible_from: float
    easy_from: float
    reason: str


def _boundaries(setting: Setting) -> tuple[float, float, str]:
    """The exponents of d in the two boundaries (0 stands for a logarithm), and their meaning."""
    if setting.prior is None:
        raise InputError("a truth that was given and not drawn has no phases; give the Setting a prior")
    if setting.prior == "sparse":
        return (
            0.0,
            0.0,
            "a sparse truth has polynomially many values, so a scan finds it from about their logarithm",
        )
    if setting.non_sparse_parity:
        if ((1 + setting.snr) / 2) ** setting.d >= 0.5:
            return (
                1.0,
                1.0,
                "D labels are likely to be free of noise, so Gaussian elimination finds the parity from them",
            )
        return 1.0, math.inf, "recovery is possible from about D, but no polynomial-time method is known"
    easy = max(1.0, setting.k / 2)
    return 1.0, easy, f"recovery is possible from about d, and in polynomial time from about d^{easy:g}"


def _information(setting: Setting) -> float:
    """What one sample can tell: χ² against pure noise, or λ² for a Gaussian shift. Infinite if there is no law."""
    if setting.has_law:
        return math.inf if setting.law is None else float(setting.law.chi2)
    return setting.bias**2 if setting.family == "cca" else setting.snr**2


def _boundary(setting: Setting, exponent: float) -> float:
    """d to this power, or for 0 the logarithm of the number of sparse truths."""
    d, k = setting.d, setting.k
    if exponent:
        return math.inf if exponent * math.log(d) > 700 else d**exponent
    if setting.family == "parity":
        return min(k, d - k) * math.log(d)
    return setting.factors * math.log(d)


def _log_symmetric_threshold(d: int, k: int) -> float:
    """ln(c·d^(k/2)), the N·λ² from which iteration on the smoothed likelihood finds a symmetric spike, at large d.

    While the overlap is x/√d, a step takes x to N·λ²·d^(-k/2)·k·E(x + Z)^(k-1), for a standard normal Z. So the
    iteration has no fixed point to stop at once N·λ²/d^(k/2) passes c, the largest x/(k·E(x + Z)^(k-1)).
    """
    x = np.geomspace(1e-9, 2, 10_000)  # at even k the largest ratio is its limit at 0
    moment = sum(math.comb(k - 1, j) * float(math.prod(range(j - 1, 0, -2))) * x ** (k - 1 - j) for j in range(0, k, 2))
    return k / 2 * math.log(d) + math.log(np.max(x / (k * moment)))


def _easy_from(setting: Setting, exponent: float) -> float:
    """The N·λ² from which the best polynomial-time method that is known succeeds."""
    if setting.family == "atpca" and setting.k > 2:
        return _REFINED * _boundary(setting, exponent)
    if not (setting.symmetric and exponent):
        return _boundary(setting, exponent)
    d, k = setting.d, setting.k
    log_easy = _log_symmetric_threshold(d, k)
    if setting.has_law:  # the Hermite tensor of order j is a symmetric spike of strength ν̂_j, and ν̂_k² = λ²/k!
        log_easy += math.lgamma(k + 1)
    if setting.law is not None and setting.snr > 0:  # at small d, a higher moment may need fewer samples
        with contextlib.suppress(InputError):  # a heavy-tailed law may not have them
            for j, strength in enumerate(setting.law.hermite(min(d, _HIGHEST_MOMENT))):
                if j > k and strength:
                    log_easy = min(log_easy, _log_symmetric_threshold(d, j) + 2 * math.log(setting.snr / abs(strength)))
    return math.inf if log_easy > 700 else math.exp(log_easy) * (1 - 1e-12)  # rounding never makes the boundary hard


def _proved_floor(setting: Setting) -> float:
    """`least_samples`, or 0 where that proves nothing."""
    with contextlib.suppress(InputError):  # d is too large for the prior's moments
        return least_samples(setting) or 0.0
    return 0.0


def has_phases(problem: Any) -> bool:
    """Whether the paper's three phases describe `problem`. A law with an infinite χ² may be solved from one sample."""
    setting = Setting.of(problem)
    return setting.prior is not None and (setting.law is None or math.isfinite(setting.law.chi2))


def phase(problem: Any, n: float) -> Phase:
    """The phase of `problem` at N = `n` (sections 4.2, 5.2, 6.2 and 7.2 of the paper).

    The paper's boundaries, d and d^(k/2), need dense factors. With a 1-sparse prior both fall to the
    logarithm of the number of truths, k·ln d for a tensor: there is no hard phase, and what Theorems 2 and 4
    bound there is memory and passes.

    The easy phase begins at the large-d threshold of the best spectral method: d²/12 for a symmetric tensor of order 4.
    The impossible phase ends where N·χ² reaches its boundary, or at `least_samples` if that is later. For NGCA χ² can
    be hundreds of times λ², since λ measures one moment and an estimator may use them all.

    >>> [phase(Setting("tpca", d=100, k=4, snr=1.0), n).name for n in (50, 500, 5000)]
    ['impossible', 'hard', 'easy']
    """
    setting = Setting.of(problem)
    effective, information = real("n", n, 0.0) * setting.snr**2, _information(setting)
    possible_power, easy_power, meaning = _boundaries(setting)
    needed, easy = _boundary(setting, possible_power), _easy_from(setting, easy_power)
    if information == math.inf:
        reason = (
            f"N·λ² = {effective:.4g}; a polynomial-time method needs about {easy:.4g}. χ² is infinite or "
            "was not given, so fewer samples may do: a discrete law is open to lattice methods (Remark 4)"
        )
        return Phase("easy" if effective >= easy else "unknown", effective, 0.0, easy, reason)
    if information and (floor := _proved_floor(setting)) * information > needed:
        needed, meaning = floor * information, f"no method succeeds below N = {floor:.4g}; {meaning}"
    possible = needed * setting.snr**2 / information if information else needed
    easy = possible if setting.prior == "sparse" else max(easy, possible)  # a scan uses all that the samples tell
    name = "impossible" if n * information < needed else "hard" if effective < easy else "easy"
    counted = f"N·λ² = {effective:.4g}"
    if information != setting.snr**2:
        counted = f"N·χ² = {n * information:.4g} decides what is possible, and {counted} what is easy"
    where = f", which here is N·λ² = {easy:.4g}" if easy < math.inf else ""
    return Phase(name, effective, possible, easy, f"{counted}; {meaning}{where}")


@dataclass(frozen=True)
class PhaseDiagram:
    """The (η, τ) plane for algorithms with s ≍ d^μ. η is the exponent of N·λ², which is N's at constant λ.

    Attributes:
        theorem: the result that is drawn; its `caveat` belongs in the caption.
        exponent: what η + τ + μ must reach.
        mu: the memory exponent.
        possible_from: the η at which the impossible phase ends.
        easy_from: the η at which the easy phase begins; infinite if there is none.
        covered_from: the least η that the theorem speaks of, outside the impossible phase.
        spectral: the spectral estimator's (η, τ), or None if k is odd or it needs more memory than d^μ.
    """

    theorem: Theorem
    exponent: float
    mu: float
    possible_from: float
    easy_from: float
    covered_from: float
    spectral: Point | None

    def least_tau(self, eta: float) -> float:
        """The least τ allowed at `eta`: infinite in the impossible phase, 0 where nothing is ruled out."""
        if real("eta", eta) < self.possible_from:
            return math.inf
        return max(0.0, self.exponent - self.mu - eta) if eta >= self.covered_from else 0.0

    @property
    def ruled_out(self) -> tuple[Point, ...]:
        """The corners of the striped triangle, or () if the theorem rules nothing out at this μ."""
        left, right = self.covered_from, self.exponent - self.mu
        return ((left, 0.0), (right, 0.0), (left, right - left)) if right > left else ()


def phase_diagram(problem: Any, mu: float = 1.0, gamma: float = 0.0) -> PhaseDiagram:
    """The paper's Figure 2 (TPCA, μ = 1) or Figure 3 (ATPCA, μ ≤ k/2), for any family and μ.

    Only non-sparse parity uses `gamma`, from Λ² ≍ D^-γ.

    >>> phase_diagram(Setting("tpca", d=100, k=6, snr=1.0), mu=1).ruled_out
    ((1.0, 0.0), (3.0, 0.0), (1.0, 2.0))
    """
    setting, mu = Setting.of(problem), real("mu", mu, 0.0)
    theorem = theorem_for(setting)
    assert theorem is not None
    possible, easy, _ = _boundaries(setting)
    if not has_phases(setting):
        raise InputError("this law has an infinite χ², and the paper's phases need a finite one; choose another law")
    # Theorems 1 and 3 do not hold for a 1-sparse vector, so they rule nothing out there.
    exponent = 0.0 if setting.symmetric and setting.prior == "sparse" else theorem.exponent(setting.k, gamma)
    covered = possible if setting.family == "atpca" else 1.0
    half = setting.k / 2
    has_spectral = setting.family not in ("parity", "glm") and setting.k % 2 == 0
    fits = mu >= (1 if setting.symmetric else half)
    return PhaseDiagram(theorem, exponent, mu, possible, easy, covered, (half, 0.0) if has_spectral and fits else None)
