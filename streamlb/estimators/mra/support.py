"""The Fourier support estimator (Section 5.2.1 of Bandeira, Rigollet and Weed)."""

import math
from typing import Any

import numpy as np

from ...model import Format, InputError, Step
from ...model.parameters import Parameters
from ...model.validate import real, whole
from ...problems.mra.orbit import check_sigma, coordinate_weights
from ...problems.mra.series import EVERY
from .base import SCATTER, MRAAlgorithm, noise_unit
from .bispectrum import add_moments


class SupportRule(Parameters):
    """Keeps frequency k if M_k = mean |y_k|² - σ² reaches a threshold. Give at most one of the arguments.

    Args:
        constant: C in the paper's threshold C σ² √(ln n / n). The paper leaves it open; the default is √2.
        false_alarm: the chance of keeping any frequency that is not in the support, by M_k's exact law.
        least_modulus: a known floor on the nonzero |c_k|, for a threshold of half its square.
    """

    constant: float | None = None
    false_alarm: float | None = None
    least_modulus: float | None = None

    def check_rule(self) -> None:
        """Refuse arguments that are out of range or that contradict each other."""
        highest = {"constant": math.inf, "false_alarm": 1.0, "least_modulus": math.inf}
        given = {name: value for name in highest if (value := getattr(self, name)) is not None}
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the threshold; give only one")
        self._set(**{name: real(name, value, 0, highest[name], above=True) for name, value in given.items()})

    def detected(self, excess: np.ndarray, weights: np.ndarray, n: int, sigma: float) -> np.ndarray:
        """Which frequencies are kept, given M_k / σ² and each one's number of real coordinates."""
        if self.least_modulus is not None:
            return np.asarray(np.sqrt(2 * np.maximum(excess, 0)) >= self.least_modulus / sigma)
        if self.false_alarm is not None:
            from scipy.special import gammainccinv

            shape = n * weights / 2
            return np.asarray(excess >= gammainccinv(shape, self.false_alarm / excess.size) / shape - 1)
        return np.asarray(excess >= (self.constant or math.sqrt(2)) * np.sqrt(2 / weights * math.log(max(n, 2)) / n))


class FourierSupport(SupportRule, MRAAlgorithm):
    """The positive frequencies that are present in the signal, as a tuple, from one pass and d // 2 sums.

    Plan on N >= 75 (σ / least nonzero |c_k|)⁴. See `SupportRule` for the threshold. As printed, the paper's set
    also holds 0 and negative frequencies, which its Proposition 5 cannot mean.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.hard_pair(21, bandwidth=3)[0], sigma=1.0)
    >>> sl.FourierSupport(sigma=1.0).run(problem.stream(5000)).estimate
    (2, 3)
    """

    sigma: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(sigma=check_sigma(self.sigma))
        self.check_rule()
        whole("passes", self.passes, 1, 1)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return super().layout(shape, n) | {"power": self.moments(shape[0] // 2, n), "scatter": SCATTER}

    def update(self, state: Any, x: np.ndarray, step: Step) -> None:
        self.learn_scatter(state, x, step)
        add_moments(x, EVERY, noise_unit(self.sigma, state.unit), 0, state.power, state.power[:0])

    def estimate(self, state: Any, step: Step) -> tuple[int, ...]:
        self.require_sigma(state, self.sigma, step)
        weights = coordinate_weights(step.shape[0])
        kept = self.detected(state.power / (step.N * weights) - 1, weights, step.N, noise_unit(self.sigma, state.unit))
        return tuple(int(k) + 1 for k in np.flatnonzero(kept))
