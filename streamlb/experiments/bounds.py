"""What the theory says about an experiment, as plain data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import theory
from ..model.errors import InputError
from ..theory.hypotheses import Check
from .fit import Exponent, Fit


@dataclass(frozen=True)
class Bound:
    """An asymptotic lower bound beside a measurement, which can lie near it or far from it but cannot test it.

    Attributes:
        counts: the product that the bound limits.
        exponent: the power of d that this product must reach.
        measured: the power that it was measured to have.
        checks: for each hypothesis, its text, whether the experiment meets it (None: cannot tell), and why.
    """

    name: str
    statement: str
    counts: str
    caveat: str
    exponent: float
    measured: Exponent | None
    checks: list[Check]

    @property
    def distance(self) -> float | None:
        """How far the measured exponent lies above the bound's."""
        return None if self.measured is None else self.measured.value - self.exponent


def setting_of(problem: Any) -> dict[str, Any] | None:
    """The arguments of a `theory.Setting` for this problem, without its law; None if the theory does not cover it."""
    try:
        setting = theory.Setting.of(problem)
    except InputError:
        return None
    return {name: getattr(setting, name) for name in ("family", "d", "k", "snr", "prior")}


def floors_of(problem: Any, n: int | None, streaming: bool) -> dict[str, float]:
    """The finite-size floors on N, s and N·T·s that are proved for this problem.

    They are about the built-in problems' own priors and meaning of success, which a subclass may have changed.
    """
    floors: dict[str, float | None] = {}
    if type(problem).__module__.startswith("streamlb.") and setting_of(problem):
        try:
            floors["floor_N"] = theory.least_samples(problem)
            if streaming:
                floors["floor_s"] = theory.least_bits(problem)
                floors["floor_product"] = theory.least_product(problem, n) if n else None
        except InputError:  # past the sizes for which the floors are computed
            pass
    return {name: value for name, value in floors.items() if value is not None and math.isfinite(value)}


def bound_for(
    problems: Sequence[Any], resources: Sequence[dict[str, Any]], fit: Fit | None, streaming: bool
) -> Bound | None:
    """The theorem (or, for a protocol, the proposition) about these problems, one for each d."""
    settings = [setting_of(problem) or {} for problem in problems]
    if not all(settings) or len({s["family"] for s in settings}) != 1:
        return None
    result: Any = (theory.theorem_for if streaming else theory.proposition_for)(problems[-1])
    if result is None:
        return None
    if streaming:
        given: dict[str, Any] = {name: fit.exponents.get(name) if fit else None for name in ("eta", "tau", "mu")}
    else:
        given = {name: [row[name] for row in resources] for name in ("m", "n", "b")}
    checkable = streaming or (len(resources) == len(problems) and all(given["b"]))
    total, measured = result.total(problems, **given) if checkable else None, None
    if total is not None and fit and "total" in fit.exponents:
        # What is counted differs from one of our products by a power of λ at most, and that is known exactly.
        ours = fit.total_n if not streaming and result.counts_snr else fit.total
        measured = Exponent(total, total + ours.low - ours.value, total + ours.high - ours.value, ours.intercept)
    checks = result.check(problems, **given) if checkable else []
    plain = [Check(str(text), None if met is None else bool(met), reason) for text, met, reason in checks]
    return Bound(result.name, result.statement, result.counts, result.caveat, result.bound(problems), measured, plain)
