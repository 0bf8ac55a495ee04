"""Assumptions 1 to 4 of Section 6.1.2, checked for a given law."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model.check import Finding
from ...model.validate import real, whole
from .laws import MAX_ORDER, NonGaussianLaw, ScipyLaw


@dataclass(frozen=True, repr=False)
class Assumptions:
    """The findings of `check_assumptions`. It is true if all four hold, and prints as a list.

    Attributes:
        snr: λ, the magnitude of the gap in moment k.
        signal_constant: the least K of Assumption 2.
        ratio_constant: the least K such that it, and every larger one, suits Assumption 3 with this `kappa`.
    """

    findings: tuple[Finding, ...]
    k: int
    snr: float
    kappa: float
    signal_constant: float
    ratio_constant: float

    def __bool__(self) -> bool:
        return all(finding.passed for finding in self.findings)

    def __repr__(self) -> str:
        return "\n".join(f"{'holds' if met else 'fails'}  {name}: {detail}" for name, met, detail in self.findings)


def as_law(law: Any) -> NonGaussianLaw:
    """`law` itself, or the wrapped form of a `scipy.stats` distribution."""
    return law if isinstance(law, NonGaussianLaw) else ScipyLaw(distribution=law)


def check_assumptions(law: Any, k: int | None = None, kappa: float | None = None) -> Assumptions:
    """Check that a law suits Theorem 3, and find its constants.

    Assumption 3 is judged on a grid over |z| ≤ 12. Any law with a density meets it with K = 1/λ, so look at the
    constants: the theorem needs both to stay bounded as λ shrinks, which one law alone cannot show.

    >>> import streamlb as sl
    >>> sl.check_assumptions(sl.BoundedLaw(k=3, snr=0.01))
    holds  Assumption 1: the moments below order 3 are Gaussian
    holds  Assumption 2: χ² = 0.007085, so K = 8.417
    holds  Assumption 3: K = 30.81 with κ = 0
    holds  Assumption 4: moment 3 differs by 0.01

    Args:
        law: a `NonGaussianLaw`, or a frozen continuous `scipy.stats` distribution.
        k: the order; by default the law's own, and at least 2.
        kappa: κ; by default the law's own, or else k.
    """
    law = as_law(law)
    k = max(2, law.order) if k is None else whole("k", k, 2, MAX_ORDER)
    kappa = real("kappa", next(value for value in (kappa, law.kappa, k) if value is not None), 0)
    hermite, chi2 = law.hermite(k), law.chi2
    early = np.flatnonzero(hermite[1:k]) + 1
    # z^k = Σ_t c_t √t! H_t(z), and the term in H_0 is the Gaussian's moment.
    power = np.polynomial.hermite_e.poly2herme([0] * k + [1])
    gap = sum(power[t] * math.sqrt(math.factorial(t)) * hermite[t] for t in range(1, k + 1))
    snr, reach = abs(float(gap)), math.inf
    if chi2 == 0:
        reach = 0.0
    elif law.has_density:
        z = np.arange(-12 * 1024, 12 * 1024 + 1) / 1024
        reach = float(np.max(np.minimum(np.abs(law.ratio(z) - 1), 1) / (1 + np.abs(z)) ** kappa))
    signal, ratio = (size / snr if snr else math.inf if size else 0.0 for size in (math.sqrt(chi2), reach))
    matched = f"moment {early[0]} differs" if early.size else f"the moments below order {k} are Gaussian"
    findings = (
        Finding("Assumption 1", not early.size, matched),
        Finding("Assumption 2", math.isfinite(signal), f"χ² = {chi2:.4g}, so K = {signal:.4g}"),
        Finding("Assumption 3", math.isfinite(ratio), f"K = {ratio:.4g} with κ = {kappa:g}"),
        Finding("Assumption 4", snr > 0, f"moment {k} differs by {gap:.4g}"),
    )
    return Assumptions(findings, k, snr, kappa, signal, ratio)
