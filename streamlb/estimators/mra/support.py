"""The Fourier support estimator (Section 5.2.1 of Bandeira, Rigollet and Weed)."""

import math

import numpy as np

from ...model import Array, Format, InputError, Requirement, Step
from ...model.parameters import Parameters, checked
from ...model.validate import real, whole
from ...problems.mra.orbit import coordinate_weights
from ...problems.mra.series import EVERY
from ..parts import UnitState, unit_format
from .base import KnownNoise
from .bispectrum import add_power
from .requirements import NoiseLevel, SamplesInRows


class SupportRule(Parameters):
    """Keeps frequency k if M_k = mean |y_k|² - σ² reaches a threshold. Give at most one of the arguments.

    Args:
        constant: C in the paper's threshold C σ² √(ln n / n). The paper leaves it open; the default is √2.
        false_alarm: the chance of keeping any frequency that is not in the support, by M_k's exact law.
        least_modulus: a known floor on the nonzero |c_k|, for a threshold of half its square.
    """

    constant: float | None = checked(real, 0, above=True, default=None)
    false_alarm: float | None = checked(real, 0, 1, above=True, default=None)
    least_modulus: float | None = checked(real, 0, above=True, default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [name for name in ("constant", "false_alarm", "least_modulus") if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the threshold; give only one")

    def detected(self, excess: np.ndarray, weights: np.ndarray, n: int, sigma: float) -> np.ndarray:
        """Which frequencies are kept, given M_k / σ² and each one's number of real coordinates."""
        if self.least_modulus is not None:
            return np.asarray(np.sqrt(2 * np.maximum(excess, 0)) >= self.least_modulus / sigma)
        if self.false_alarm is not None:
            from scipy.special import gammainccinv

            shape = n * weights / 2
            return np.asarray(excess >= gammainccinv(shape, self.false_alarm / excess.size) / shape - 1)
        return np.asarray(excess >= (self.constant or math.sqrt(2)) * np.sqrt(2 / weights * math.log(max(n, 2)) / n))


class SupportState(UnitState):
    power: Array


class FourierSupport(SupportRule, KnownNoise):
    """The positive frequencies that are present in the signal, as a tuple, from one pass and d // 2 sums.

    Plan on N >= 75 (σ / least nonzero |c_k|)⁴. See `SupportRule` for the threshold. As printed, the paper's set
    also holds 0 and negative frequencies, which its Proposition 5 cannot mean.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.hard_pair(21, bandwidth=3)[0], sigma=1.0)
    >>> sl.FourierSupport(sigma=1.0).run(problem.stream(5000)).estimate
    (2, 3)
    """

    passes: int = checked(whole, 1, 1, default=1)

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return SamplesInRows(), NoiseLevel(sigma=self.sigma)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return {"unit": unit_format(), "power": self.moments(self.check_shape(shape) // 2, n)}

    def update(self, state: SupportState, x: np.ndarray, step: Step) -> None:
        shrink = self.raise_noise_unit(state, x)
        if shrink < 1:
            state.power *= shrink**2
        add_power(x, EVERY, self.noise_unit(state), state.power)

    def estimate(self, state: SupportState, step: Step) -> tuple[int, ...]:
        weights, n = coordinate_weights(step.shape[0]), step.i + 1
        kept = self.detected(state.power / (n * weights) - 1, weights, n, self.noise_unit(state))
        return tuple(int(k) + 1 for k in np.flatnonzero(kept))
