"""The overlaps that the spectral estimators reach when d is large.

These are random-matrix limits for an iteration that has converged, not bounds. At small d they are off by
tens of percent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..model.errors import InputError
from ..model.validate import one_of, real
from .setting import Setting

ESTIMATORS = {
    "partial_trace": ("tpca",),
    "partial_trace_symmetrized": ("tpca",),
    "matricization": ("tpca", "atpca"),
    "ngca_spectral": ("ngca",),
    "cca_spectral": ("cca",),
}
"""The families on which each estimator has a prediction."""


@dataclass(frozen=True)
class Prediction:
    """An estimator's overlap as a function of N.

    Attributes:
        formula: the curve in words, for a legend.
        heuristic: True where the noise is not Gaussian and the formula treats it as if it were.
        exponent: N·λ² must grow as d to this power for a constant overlap.
    """

    setting: Setting
    estimator: str
    formula: str
    heuristic: bool
    exponent: float
    _curve: Callable[[float], float] = field(repr=False, compare=False)  # of N·λ²/d^exponent

    def overlap(self, n: float) -> float:
        """The squared cosine with the truth at N = `n`."""
        if real("n", n, 0.0) == 0 or self.setting.snr == 0:
            return 0.0
        return self._at(math.log(n) - self._log_unit())

    def threshold(self, overlap: float = 0.5) -> float:
        """The N at which the curve reaches `overlap`; for 0, where it leaves zero."""
        if real("overlap", overlap, 0.0, 1.0) == 1 or self.setting.snr == 0:
            return math.inf
        low, high = -300.0, 300.0
        for _ in range(80):
            middle = (low + high) / 2
            low, high = (low, middle) if self._at(middle) > overlap else (middle, high)
        log_n = high + self._log_unit()
        return math.inf if log_n > 709 else math.exp(log_n) if low > -300 else 0.0

    def _at(self, log_r: float) -> float:
        return max(0.0, self._curve(math.exp(min(max(log_r, -300.0), 300.0))))

    def _log_unit(self) -> float:
        return self.exponent * math.log(self.setting.d) - 2 * math.log(self.setting.snr)


def prediction(problem: Any, estimator: str) -> Prediction:
    """The large-d overlap curve of `estimator` on `problem`.

    `estimator` is "partial_trace", "partial_trace_symmetrized", "matricization", "ngca_spectral" or
    "cca_spectral". For matricization and CCA the overlap is that of the whole tensor.

    >>> curve = prediction(Setting("tpca", d=10, k=4, snr=1.0), "matricization")
    >>> round(curve.overlap(200), 12), round(curve.threshold(0.5), 1)
    (0.25, 341.4)
    """
    setting = Setting.of(problem)
    families = ESTIMATORS[one_of("estimator", estimator, ESTIMATORS)]
    if setting.family not in families:
        raise InputError(
            f"estimator={estimator!r} has no prediction for family={setting.family!r}; "
            f"it has one for {' and '.join(map(repr, families))}"
        )
    d, k = setting.d, setting.k
    exponent = (k + 1) // 2

    def made(formula: str, curve: Callable[[float], float]) -> Prediction:
        heuristic = setting.family in ("ngca", "cca")
        text = f"{formula}, r = N·λ²/d^{exponent}" + (" (heuristic)" if heuristic else "")
        return Prediction(setting, estimator, text, heuristic, exponent, curve)

    if estimator in ("matricization", "cca_spectral"):
        if k % 2 == 0:
            return made("(1 - 1/r)²", lambda r: max(0.0, 1 - 1 / r) ** 2)
        # The two singular vectors of a spiked rectangular matrix whose sides are in the ratio d.
        return made(
            "(1 - 1/(d·r²))² / ((1 + 1/r)(1 + 1/(d·r)))",
            lambda r: max(0.0, 1 - 1 / (d * r * r)) ** 2 / ((1 + 1 / r) * (1 + 1 / (d * r))),
        )
    if estimator == "ngca_spectral":
        if k % 2:
            raise InputError(f"k={k} is not allowed; the spectral estimator (16) needs an even order")
        # A Wigner matrix with entries of variance E(‖z‖² - d)^(k-2)/N, about (k-3)!!·(2d)^(k/2-1)/N.
        noise = math.prod(range(k - 3, 0, -2)) * 2 ** (k // 2 - 1)
        return made(f"1 - {noise}/r", lambda r: 1 - noise / r)
    if k % 2:  # the trace leaves a vector, so there is nothing to symmetrise and no sharp threshold
        return made("r/(1 + r)", lambda r: r / (1 + r))
    if estimator == "partial_trace":
        return made("1 - 1/r", lambda r: 1 - 1 / r)
    return made("1 - 1/(2r)", lambda r: 1 - 1 / (2 * r))


def predicted_overlap(problem: Any, estimator: str, n: float) -> float:
    """`prediction(problem, estimator).overlap(n)`."""
    return prediction(problem, estimator).overlap(n)


def predicted_threshold(problem: Any, estimator: str, overlap: float = 0.5) -> float:
    """`prediction(problem, estimator).threshold(overlap)`."""
    return prediction(problem, estimator).threshold(overlap)
