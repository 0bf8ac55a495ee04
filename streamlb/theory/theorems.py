"""The lower bounds of Dudeja and Hsu (April 2022 version) as data.

They are asymptotic, with unstated constants. An experiment can lie near or far from an exponent, and can
meet the hypotheses or not; it cannot prove or refute the result.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..model.errors import InputError
from ..model.validate import real, whole
from . import hypotheses as h
from .hypotheses import Check, Experiment, Exponent, Hypothesis
from .setting import Setting, is_covered


@dataclass(frozen=True, kw_only=True)
class LowerBound:
    """What theorems and propositions share.

    Attributes:
        name: its name in the paper.
        families: the problems that it speaks of.
        statement: the result in a sentence.
        counts: the product that must reach d^exponent.
        counts_snr: whether that product has the factor λ².
        hypotheses: its conditions; `str` gives each in words.
        caveat: what a report must add, or "".
    """

    name: str
    families: tuple[str, ...]
    statement: str = field(repr=False)
    counts: str
    hypotheses: tuple[Hypothesis, ...] = field(repr=False)
    caveat: str = field(default="", repr=False)
    _exponent: Callable[[int, float], float] = field(repr=False, compare=False)

    @property
    def counts_snr(self) -> bool:
        """Whether the result counts N·λ² and not N."""
        return "²" in self.counts

    def exponent(self, k: int, gamma: float = 0.0) -> float:
        """The exponent of d that `counts` must reach. Only Corollary 4 uses γ, from Λ² ≍ D^-γ."""
        return self._exponent(whole("k", k, 0), real("gamma", gamma))

    def bound(self, problems: Any) -> float:
        """`exponent` for an experiment, given as one problem for each d."""
        experiment = Experiment(self._settings(problems))
        return self.exponent(experiment.largest.k, experiment.gamma or 0.0)

    def _settings(self, problems: Any) -> tuple[Setting, ...]:
        """Those of one problem, or of one problem for each d."""
        many = isinstance(problems, Iterable) and not isinstance(problems, str) and not hasattr(problems, "family")
        settings = tuple(map(Setting.of, problems if many else [problems]))
        if not settings:
            raise InputError("no problems were given; give one problem or Setting for each value of d")
        kinds = sorted({f"{setting.family} ({setting.prior})" for setting in settings})
        if len(kinds) > 1:
            raise InputError(f"the problems mix {' and '.join(kinds)}; an experiment has one family and prior")
        if settings[0].family not in self.families:
            raise InputError(
                f"{self.name} is about {' and '.join(self.families)}, not family={settings[0].family!r}; "
                "theorem_for and proposition_for pick the result for a problem"
            )
        return settings


@dataclass(frozen=True, kw_only=True)
class Theorem(LowerBound):
    """A lower bound for memory-bounded algorithms.

    In `check` and `total`, `problems` has one problem or Setting for each d, and `eta`, `tau` and `mu` are
    the fitted exponents of d in plain N, T and s: numbers, or objects with `value`, `low` and `high`. Where
    the theorem counts N·λ², the exponent of λ² is taken from the problems and added here.

    >>> problems = [Setting("cca", d, k=4, snr=0.25, prior="sparse") for d in (4, 8, 16)]
    >>> [c.hypothesis for c in THEOREM_4.check(problems, eta=2.0, tau=0.0, mu=2.0) if not c.met]
    ['λ vanishes: λ² ≍ d^-γ with γ > 3k/2']
    """

    def _experiment(self, problems: Any, **fitted: Any) -> Experiment:
        settings = self._settings(problems)
        exponents = {name: Exponent.of(name, value) for name, value in fitted.items()}
        if self.counts_snr and (eta := exponents["eta"]) is not None:
            gamma = Experiment(settings).gamma
            exponents["eta"] = None if gamma is None else Exponent(*(end - gamma for end in eta))
        return Experiment(settings, exponents)

    def check(self, problems: Any, eta: Any = None, tau: Any = None, mu: Any = None) -> list[Check]:
        """For each hypothesis: its text, whether the experiment meets it (None: cannot tell), and why."""
        experiment = self._experiment(problems, eta=eta, tau=tau, mu=mu)
        return [hypothesis.check(experiment) for hypothesis in self.hypotheses]

    def total(self, problems: Any, eta: Any, tau: Any, mu: Any) -> float | None:
        """The measured exponent of `counts`, to set beside `bound`; None if a part is unknown."""
        parts = self._experiment(problems, eta=eta, tau=tau, mu=mu).exponents.values()
        return None if None in parts else sum(part.value for part in parts if part is not None)


@dataclass(frozen=True, kw_only=True)
class Proposition(LowerBound):
    """A lower bound for blackboard protocols with m machines, n samples each and b bits each.

    In `check` and `total`, `m`, `n` and `b` are the counts themselves: one for each problem, or one for all.

    >>> problems = [Setting("atpca", d, k=2, snr=1.0, prior="sparse") for d in (4, 8, 16)]
    >>> PROPOSITION_4.total(problems, m=[16, 64, 256], n=1, b=8)
    2.0
    """

    def _experiment(self, problems: Any, **given: Any) -> Experiment:
        settings, counts = self._settings(problems), {}
        for name, values in given.items():
            column = list(values) if np.ndim(values) else [values] * len(settings)
            if len(column) != len(settings):
                raise InputError(
                    f"{name} has {len(column)} values for {len(settings)} problems; give one for each, or one number"
                )
            counts[name] = np.array([real(name, value, 1.0) for value in column])
        return Experiment(settings, counts=counts)

    def check(self, problems: Any, m: Any, n: Any, b: Any) -> list[Check]:
        """For each hypothesis: its text, whether the experiment meets it (None: cannot tell), and why."""
        experiment = self._experiment(problems, m=m, n=n, b=b)
        return [hypothesis.check(experiment) for hypothesis in self.hypotheses]

    def total(self, problems: Any, m: Any, n: Any, b: Any) -> float | None:
        """The fitted exponent of `counts`, to set beside `bound`; None for a single d."""
        experiment = self._experiment(problems, m=m, n=n, b=b)
        product = experiment.counts["m"] * experiment.counts["b"]
        return experiment.slope(product * _shard_signal(experiment) if self.counts_snr else product)


def _half_order(k: int, gamma: float = 0.0) -> int:
    """⌈(k+1)/2⌉."""
    return k // 2 + 1


def _full_order(k: int, gamma: float = 0.0) -> int:
    return k


def _with_kappa(setting: Setting, times: int) -> float | None:
    """κ + times·⌈(k+1)/2⌉, or None if the law states no κ."""
    kappa = None if setting.law is None else setting.law.kappa
    return None if kappa is None else kappa + times * _half_order(setting.k)


def _shard_signal(experiment: Experiment) -> np.ndarray:
    return experiment.counts["n"] * experiment.column("snr") ** 2


def _large_shards(power_text: str, power: Callable[[Setting], float | None]) -> Hypothesis:
    def ratio(experiment: Experiment) -> np.ndarray | None:
        exponent, counts = power(experiment.largest), experiment.counts
        return None if exponent is None else counts["b"] * experiment.column("d") ** exponent / counts["n"]

    return h.small_ratio(f"n ≥ C·b·d^{power_text}", f"b·d^{power_text}/n", ratio)


_LAW = (h.moments_match, h.bounded_signal, h.bounded_ratio)
_WEAK_SHARDS = (
    h.small_ratio("n·λ² ≤ 1/C", "n·λ²", _shard_signal),
    h.small_ratio(
        "the remainder m·(n·λ²)² vanishes",
        "m·(n·λ²)²",
        lambda experiment: experiment.counts["m"] * _shard_signal(experiment) ** 2,
    ),
)
_GUESS = "does no better than a random guess on its worst truth, as d grows"
_SILENT = "writes a transcript whose Hellinger information about the truth vanishes as d grows"
_VANISHING = "It counts N·λ², not N, and needs a vanishing λ ({}), so an experiment at constant λ does not test it."
_SHARDS = "It needs large shards and a vanishing λ, so an experiment at constant λ does not test it."

THEOREM_1 = Theorem(
    name="Theorem 1",
    families=("tpca",),
    statement=f"For tensor PCA at constant λ, an algorithm with N·T·s ≍ d^c and c < ⌈(k+1)/2⌉ {_GUESS}.",
    counts="N·T·s",
    hypotheses=(h.fixed_order, h.hard_prior, h.constant_snr, h.enough_samples("N", 1), h.growing_resources),
    _exponent=_half_order,
)
THEOREM_2 = Theorem(
    name="Theorem 2",
    families=("atpca",),
    statement=f"For asymmetric tensor PCA at constant λ, an algorithm with N·T·s ≍ d^c and c < k {_GUESS}.",
    counts="N·T·s",
    hypotheses=(
        h.fixed_order,
        h.hard_prior,
        h.constant_snr,
        h.enough_samples("N", 0, strict=True),
        h.growing_resources,
    ),
    _exponent=_full_order,
)
THEOREM_3 = Theorem(
    name="Theorem 3",
    families=("ngca", "glm"),
    statement="For non-Gaussian component analysis with a vanishing λ, an algorithm with N·λ²·T·s ≍ d^c and "
    f"c < ⌈(k+1)/2⌉ {_GUESS}.",
    counts="N·λ²·T·s",
    hypotheses=(
        h.fixed_order,
        h.hard_prior,
        *_LAW,
        # The paper prints λ ≍ d^-γ, but its proof uses, and so gives, this weaker condition on λ².
        h.vanishing_snr("λ vanishes: λ² ≍ d^-γ with γ > 2⌈(k+1)/2⌉ + κ", lambda s: _with_kappa(s, 2)),
        h.enough_samples("N·λ²", 1),
        h.growing_resources,
    ),
    caveat=_VANISHING.format("λ² ≍ d^-γ with γ > 2⌈(k+1)/2⌉ + κ"),
    _exponent=_half_order,
)
THEOREM_4 = Theorem(
    name="Theorem 4",
    families=("cca", "parity"),
    statement="For canonical correlation analysis, and so for parity of fixed order, with a vanishing λ, an "
    f"algorithm with N·λ²·T·s ≍ d^c and c < k {_GUESS}.",
    counts="N·λ²·T·s",
    hypotheses=(
        h.fixed_order,
        h.hard_prior,
        h.vanishing_snr("λ vanishes: λ² ≍ d^-γ with γ > 3k/2", lambda setting: 1.5 * setting.k),
        h.enough_samples("N·λ²", 1),
        h.growing_resources,
    ),
    caveat=_VANISHING.format("λ² ≍ d^-γ with γ > 3k/2"),
    _exponent=_full_order,
)
# The paper writes s ≍ D^μ/Λ^α. With μ the whole exponent of s, α drops out of its condition on γ.
COROLLARY_4 = Theorem(
    name="Corollary 4",
    families=("parity",),
    statement="For non-sparse parity with a vanishing Λ² ≍ D^-γ, an algorithm with N·Λ²·T·s ≍ D^c and "
    "c < 2γ/3 - 2 finds its worst subset with a probability that tends to 0.",
    counts="N·Λ²·T·s",
    hypotheses=(
        h.any_subset,
        # The paper's condition on γ is the conclusion turned round. As η ≥ 1, it rules something out from γ > 9/2.
        h.vanishing_snr("Λ vanishes: Λ² ≍ D^-γ with γ > 9/2", lambda setting: 4.5, symbol="Λ"),
        h.enough_samples("N·Λ²", 1),
        h.growing_resources,
    ),
    caveat="It counts N·Λ², not N, and needs a vanishing Λ (γ > 9/2); at constant Λ it says nothing.",
    _exponent=lambda k, gamma: max(0.0, 2 * gamma / 3 - 2),
)

_ONE_SAMPLE = (h.fixed_order, h.hard_prior, h.constant_snr, h.one_sample_each, h.many_machines)
PROPOSITION_3 = Proposition(
    name="Proposition 3",
    families=("tpca",),
    statement="For tensor PCA at constant λ with one sample a machine, a protocol with m·b ≍ d^c and "
    f"c < ⌈(k+1)/2⌉ {_SILENT}.",
    counts="m·b",
    hypotheses=_ONE_SAMPLE,
    _exponent=_half_order,
)
PROPOSITION_4 = Proposition(
    name="Proposition 4",
    families=("atpca",),
    statement="For asymmetric tensor PCA at constant λ with one sample a machine, a protocol with m·b ≍ d^c "
    f"and c < k {_SILENT}.",
    counts="m·b",
    hypotheses=_ONE_SAMPLE,
    _exponent=_full_order,
)
PROPOSITION_5 = Proposition(
    name="Proposition 5",
    families=("ngca", "glm"),
    statement="For non-Gaussian component analysis with large shards and a vanishing λ, a protocol with "
    f"m·b·n·λ² ≍ d^c and c < ⌈(k+1)/2⌉ {_SILENT}.",
    counts="m·b·n·λ²",
    hypotheses=(
        h.fixed_order,
        h.hard_prior,
        *_LAW,
        _large_shards("(κ + ⌈(k+1)/2⌉)", lambda setting: _with_kappa(setting, 1)),
        *_WEAK_SHARDS,
    ),
    caveat=_SHARDS,
    _exponent=_half_order,
)
PROPOSITION_6 = Proposition(
    name="Proposition 6",
    families=("cca", "parity"),
    statement="For canonical correlation analysis, and so for parity of fixed order, with large shards and a "
    f"vanishing λ, a protocol with m·b·n·λ² ≍ d^c and c < k {_SILENT}.",
    counts="m·b·n·λ²",
    hypotheses=(h.fixed_order, h.hard_prior, _large_shards("(k/2)", lambda s: s.k / 2), *_WEAK_SHARDS),
    caveat=_SHARDS,
    _exponent=_full_order,
)

THEOREMS = (THEOREM_1, THEOREM_2, THEOREM_3, THEOREM_4, COROLLARY_4)
PROPOSITIONS = (PROPOSITION_3, PROPOSITION_4, PROPOSITION_5, PROPOSITION_6)


def theorem_for(problem: Any) -> Theorem | None:
    """The paper's lower bound for streaming algorithms on `problem`; None if none covers it.

    >>> theorem_for(Setting("atpca", d=8, k=4, snr=1.0)).exponent(4)
    4
    """
    if not is_covered(problem):
        return None
    setting = Setting.of(problem)
    return COROLLARY_4 if setting.non_sparse_parity else next(t for t in THEOREMS if setting.family in t.families)


def proposition_for(problem: Any) -> Proposition | None:
    """The paper's lower bound for protocols on `problem`; None if none covers it."""
    if not is_covered(problem) or Setting.of(problem).non_sparse_parity:
        return None
    return next(p for p in PROPOSITIONS if problem.family in p.families)
