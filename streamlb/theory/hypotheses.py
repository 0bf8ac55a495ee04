"""The hypotheses of the paper's results, and whether an experiment over a range of d meets each."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..model.validate import real
from .setting import Setting

FLAT = 0.1
"""A quantity counts as constant in d if its fitted exponent is smaller than this in size."""

ROUND_OFF = 1e-9
ONE_DIMENSION = "one value of d shows no trend"

Verdict = tuple[bool | None, str]


class Check(NamedTuple):
    """One line of a report. `met` is None where the experiment cannot tell."""

    hypothesis: str
    met: bool | None
    reason: str


class Exponent(NamedTuple):
    """A fitted exponent and its interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, name: str, fitted: Any) -> "Exponent | None":
        """From a number, or anything with `value`, `low` and `high`. None and NaN mean not measured."""
        value = getattr(fitted, "value", fitted)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return None
        value = real(name, value)
        ends = [getattr(fitted, end, None) for end in ("low", "high")]
        low, high = (value if end is None or math.isnan(end) else float(end) for end in ends)
        return cls(value, min(low, value), max(high, value))


@dataclass(frozen=True)
class Experiment:
    """Settings over a range of d, with fitted exponents (a stream) or counts for each d (a protocol)."""

    settings: tuple[Setting, ...]
    exponents: Mapping[str, Exponent | None] = field(default_factory=dict)
    counts: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def largest(self) -> Setting:
        """The setting with the largest d."""
        return max(self.settings, key=lambda setting: setting.d)

    def column(self, name: str) -> np.ndarray:
        """One attribute of every setting."""
        return np.array([getattr(setting, name) for setting in self.settings], dtype=float)

    def slope(self, values: Sequence[float] | np.ndarray) -> float | None:
        """The least-squares exponent of d in `values`; None for a single d or a value that is 0."""
        x, y = np.log(self.column("d")), np.asarray(values, dtype=float)
        if np.ptp(x) == 0 or not (np.isfinite(y) & (y > 0)).all():
            return None
        x -= x.mean()
        return round(float(x @ np.log(y) / (x @ x)), 10) + 0.0

    @property
    def gamma(self) -> float | None:
        """γ in λ² ≍ d^-γ."""
        slope = self.slope(self.column("snr"))
        return None if slope is None else 0.0 - 2 * slope


@dataclass(frozen=True)
class Hypothesis:
    """A condition in words, with the test that an experiment is put to."""

    text: str
    test: Callable[[Experiment], Verdict] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def check(self, experiment: Experiment) -> Check:
        """Whether `experiment` meets the condition, and why."""
        met, reason = self.test(experiment)
        return Check(self.text, None if met is None else bool(met), reason)


def hypothesis(text: str) -> Callable[[Callable[[Experiment], Verdict]], Hypothesis]:
    """Decorator that turns a test into a `Hypothesis`."""
    return lambda test: Hypothesis(text, test)


@hypothesis("the order k is at least 2 and does not change with d")
def fixed_order(experiment: Experiment) -> Verdict:
    orders = sorted({setting.k for setting in experiment.settings})
    return len(orders) == 1 and orders[0] >= 2, f"k = {', '.join(map(str, orders))}"


@hypothesis("the truth is drawn from a prior as hard as that of the proof")
def hard_prior(experiment: Experiment) -> Verdict:
    setting = experiment.largest
    if setting.prior is None:
        return False, "the truth was given, and an algorithm may do well on one fixed truth"
    if setting.non_sparse_parity:
        return False, "non-sparse parity has no fixed order; Corollary 4 is the result for it"
    if setting.prior == ("cube" if setting.symmetric else "sparse"):
        if setting.family == "parity":
            return True, "sparse parity contains the proof's CCA instance, by the reduction of section 7.4"
        return True, f"the proof uses the {setting.prior} prior too"
    if setting.prior == "sphere":
        return True, "a public random rotation turns the proof's prior into the sphere, at no cost in bits"
    if setting.symmetric:
        return False, "a 1-sparse vector has only d values, so it is far easier to find than the proof's cube"
    if all(s.d.bit_count() == 1 for s in experiment.settings):
        return (
            True,
            "each d is a power of 2, so a randomly signed Hadamard matrix maps 1-sparse factors to the cube",
        )
    return (
        None,
        "the proof uses 1-sparse factors, and their map to the cube needs a Hadamard matrix of order d",
    )


@hypothesis("the parity may take any subset of the coordinates")
def any_subset(experiment: Experiment) -> Verdict:
    if experiment.largest.non_sparse_parity:
        return True, "the problem is non-sparse parity; the corollary is about its worst subset"
    return False, "the parity has a fixed order, which is the case of Theorem 4"


@hypothesis("λ is of constant order")
def constant_snr(experiment: Experiment) -> Verdict:
    snr = experiment.column("snr")
    if snr.min() == 0:
        return False, "λ = 0, so there is no signal"
    if (gamma := experiment.gamma) is None:
        return None, ONE_DIMENSION
    if np.ptp(snr) == 0:
        return True, f"λ = {snr[0]:.4g} at every d"
    return abs(gamma) < FLAT, f"λ² scales as d^{-gamma:.2f}"


def vanishing_snr(text: str, least: Callable[[Setting], float | None], symbol: str = "λ") -> Hypothesis:
    """λ² ≍ d^-γ with γ above `least(setting)`, which is None if it is unknown."""

    def test(experiment: Experiment) -> Verdict:
        gamma, needed = experiment.gamma, least(experiment.largest)
        if experiment.column("snr").min() == 0:
            return False, f"{symbol} = 0, so there is no signal"
        if gamma is None:
            return None, ONE_DIMENSION
        rule = f"a vanishing {symbol}" + ("" if needed is None else f", with γ > {needed:.4g}")
        if gamma < FLAT:
            return (
                False,
                f"{symbol} does not fall with d, but the result needs {rule}, so it does not cover this run",
            )
        reason = f"{symbol}² scales as d^{-gamma:.2f}, and the result needs {rule}"
        return (None, f"{reason}; κ is unknown") if needed is None else (gamma > needed + ROUND_OFF, reason)

    return Hypothesis(text, test)


def _at_least(symbol: str, fitted: Exponent | None, least: float, strict: bool = False) -> Verdict:
    if fitted is None:
        return None, f"{symbol} was not measured"
    edge, reason = least + (ROUND_OFF if strict else -ROUND_OFF), f"{symbol} = {fitted.value:.2f}"
    if fitted.low < edge < fitted.high:
        return None, f"{reason}, and its interval [{fitted.low:.2f}, {fitted.high:.2f}] contains {least:g}"
    return fitted.value > edge, reason


def enough_samples(counted: str, least: float, strict: bool = False) -> Hypothesis:
    """The exponent η of `counted` is at least (or above) `least`."""
    return Hypothesis(
        f"{counted} grows as d^η with η {'>' if strict else '≥'} {least:g}",
        lambda experiment: _at_least("η", experiment.exponents["eta"], least, strict),
    )


@hypothesis("T and s grow as d^τ and d^μ with τ, μ ≥ 0")
def growing_resources(experiment: Experiment) -> Verdict:
    tau, mu = (_at_least(s, experiment.exponents[name], 0) for s, name in (("τ", "tau"), ("μ", "mu")))
    return False if False in (tau[0], mu[0]) else tau[0] and mu[0], f"{tau[1]}; {mu[1]}"


def _about_law(text: str) -> Callable[[Callable[[Experiment, list[Any]], Verdict]], Hypothesis]:
    def wrap(test: Callable[[Experiment, list[Any]], Verdict]) -> Hypothesis:
        def guarded(experiment: Experiment) -> Verdict:
            laws = [setting.law for setting in experiment.settings]
            return (None, "no law was given") if any(law is None for law in laws) else test(experiment, laws)

        return Hypothesis(text, guarded)

    return wrap


@_about_law("Assumption 1: ν has the Gaussian's moments below order k")
def moments_match(experiment: Experiment, laws: list[Any]) -> Verdict:
    for setting, law in zip(experiment.settings, laws, strict=True):
        for order in np.flatnonzero(law.hermite(setting.k - 1)[1:]) + 1:
            return False, f"the moment of order {order} differs at d = {setting.d}"
    return True, "the Hermite coefficients of order 1 to k - 1 are zero"


@_about_law("Assumption 2: χ²(ν, N(0, 1)) ≤ K²λ² for a constant K")
def bounded_signal(experiment: Experiment, laws: list[Any]) -> Verdict:
    chi2, snr = np.array([law.chi2 for law in laws]), experiment.column("snr")
    if np.isinf(chi2).any():
        return False, "χ² is infinite, as it is for a discrete law"
    if snr.min() == 0 or np.isnan(chi2).any():
        return None, "K = √χ²/λ is undefined"
    constants = np.sqrt(chi2) / snr
    growth = experiment.slope(constants)
    if growth is not None and growth >= FLAT:
        return False, f"the least K grows as d^{growth:.2f}"
    return True, f"K = {constants.max():.4g} serves at every d"


@_about_law("Assumption 3: the likelihood ratio of ν is within Kλ(1 + |z|)^κ of 1, locally")
def bounded_ratio(experiment: Experiment, laws: list[Any]) -> Verdict:
    if any(law.kappa is None for law in laws):
        return None, "the law states no κ"
    return True, f"the law states κ = {max(law.kappa for law in laws):g}"


@hypothesis("each machine holds one sample (n = 1)")
def one_sample_each(experiment: Experiment) -> Verdict:
    most = experiment.counts["n"].max()
    return most == 1, "n = 1 at every d" if most == 1 else f"n reaches {most:.0f}"


@hypothesis("m grows as d^η with η ≥ 1")
def many_machines(experiment: Experiment) -> Verdict:
    slope = experiment.slope(experiment.counts["m"])
    return (None, ONE_DIMENSION) if slope is None else _at_least("η", Exponent(slope, slope, slope), 1)


def small_ratio(text: str, name: str, ratio: Callable[[Experiment], np.ndarray | None]) -> Hypothesis:
    """A ratio must lie below an unstated constant, as it does at large d if it falls as a power of d."""

    def test(experiment: Experiment) -> Verdict:
        values = ratio(experiment)
        if values is None:
            return None, "κ is unknown"
        last, slope = values[np.argmax(experiment.column("d"))], experiment.slope(values)
        reason = f"{name} is {last:.3g} at the largest d" + ("" if slope is None else f" and scales as d^{slope:.2f}")
        if last > 1 or (slope is not None and slope >= FLAT):
            return False, reason
        if slope is not None and slope <= -FLAT:
            return True, reason
        return None, f"{reason}; the paper does not state the constant"

    return Hypothesis(text, test)
