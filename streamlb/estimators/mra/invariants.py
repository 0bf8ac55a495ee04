"""The one-pass method of invariant features: mean, power spectrum and bispectrum."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...model import Coins, Float, Format, InputError, Step, StreamlbWarning
from ...model.coins import root_key
from ...model.context import warn_unless_trial
from ...model.validate import whole
from ...problems.mra.orbit import Shifts, check_sigma, coordinate_weights, from_coordinates, group_order
from ...problems.mra.series import EVERY
from .base import SCATTER, MRAAlgorithm
from .bispectrum import add_moments, recover_phases, require_few, ties_phases, triples


@dataclass(frozen=True, eq=False)
class InvariantFeatures:
    """Estimates of a signal's invariants, for c = rfft(signal / unit, norm="ortho"). `invert` gives the signal."""

    d: int
    shifts: Shifts
    mean: float
    """The mean of the signal's entries."""
    sigma: float
    """The noise level, as given or as estimated."""
    unit: float
    """A power of two near the size of the data. Multiply `power` by its square and `bispectrum` by its cube."""
    power: np.ndarray
    """|c_k|² for k = 1, ..., d // 2, with the noise's share taken off and clipped at 0."""
    triples: np.ndarray
    """Rows (k, l, m) whose sum is 0 or, for discrete shifts, d."""
    bispectrum: np.ndarray
    """c_k c_l c_m for each row of `triples`, where c_-m = conj(c_m)."""
    n: int
    """The number of samples."""

    @property
    def identified(self) -> bool:
        """Whether the bispectrum ties all the phases together. If not, signals of other orbits fit as well."""
        noise, order = (self.sigma / self.unit) ** 2, group_order(self.d, self.shifts)
        return bool(ties_phases(np.append(0, self.power), self.triples, noise, self.n, self.d, order))

    def phases(self) -> np.ndarray:
        """arg c_k for k = 1, ..., d // 2, up to a shift, by frequency marching and then phase synchronisation."""
        noise, order = (self.sigma / self.unit) ** 2, group_order(self.d, self.shifts)
        coins = Coins(root_key(0, "phases"))
        return recover_phases(np.append(0, self.power), self.triples, self.bispectrum, noise, order, coins)[1:]

    def invert(self) -> np.ndarray:
        """A signal with these invariants. Warns if they do not determine its orbit."""
        if not self.identified:
            text = "the bispectrum does not tie this signal's phases together, so some are arbitrary; use ModifiedMLE"
            warn_unless_trial(StreamlbWarning(text), 2)
        z = polar(np.sqrt(self.power * coordinate_weights(self.d)), self.phases(), coordinate_weights(self.d))
        return self.mean + self.unit * from_coordinates(z, self.d)


def polar(moduli: np.ndarray, phases: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Complex coordinates, of which the Nyquist one (with weight 1) is made real."""
    return np.asarray(moduli * np.where(weights == 1, np.copysign(1, np.cos(phases)), np.exp(1j * phases)))


def mean_products(sums: np.ndarray, rows: np.ndarray, d: int, n: int) -> np.ndarray:
    """The means of c_k c_l c_m, from what `add_moments` summed over n samples."""
    weights = coordinate_weights(d)[np.abs(rows) - 1].prod(axis=1)
    return np.asarray(np.array(sums[: 2 * len(rows)]).view(complex) / (n * np.sqrt(weights)))


class MRAFeatures(MRAAlgorithm):
    """One pass that gives `InvariantFeatures`. The state is about d²/6 numbers (d²/8 for continuous shifts).

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(9), sigma=0.3)
    >>> features = sl.MRAFeatures().run(problem.stream(20_000)).estimate
    >>> round(features.sigma, 2), problem.success(features.invert())
    (0.3, True)

    Args:
        sigma: the noise level. By default it is estimated from the spread of the samples' means, so samples that
            were centred one by one, or that have baselines of their own, are refused.
    """

    sigma: float | None = None

    _learns_sigma: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(sigma=None if self.sigma is None else check_sigma(self.sigma))
        self._set(_learns_sigma=int(self.sigma is None))
        whole("passes", self.passes, 1, 1)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        require_few(type(self).__name__, shape[0] // 2)
        products = self.moments(max(1, 2 * len(self._triples(shape[0]))), n)
        fields |= {"power": self.moments(shape[0] // 2, n), "products": products}
        spread = SCATTER if self.sigma is None else Float((), 2, 1)  # `update` names them either way
        return fields | {"scatter": SCATTER, "energy": spread, "energy_scatter": spread}

    def _triples(self, d: int) -> np.ndarray:
        return triples(np.arange(1, d // 2 + 1), group_order(d, self.shifts))

    def update(self, state: Any, x: np.ndarray, step: Step) -> None:
        self.learn_scatter(state, x, step)
        if state.unit > 0:
            energy = add_moments(x, EVERY, state.unit, self.order(x), state.power, state.products)
            if self._learns_sigma:
                weight = math.sqrt(step.i / (step.i + 1))
                state.energy_scatter += (weight * (energy - state.energy)) ** 2
                state.energy += (energy - state.energy) / (step.i + 1)

    def _noise(self, state: Any, step: Step) -> float:
        """σ in the data's unit."""
        if self.sigma is not None:
            self.require_sigma(state, self.sigma, step)
            return float(min(self.sigma / (state.unit or 1.0), 1e30))
        variance, wobble = state.scatter / max(1, step.N - 1), state.energy_scatter / step.N
        # Under the model, a sample's energy has a mean of at least (d - 1) σ² and a variance of at most 4σ² times that.
        slack = 1 + 10 / math.sqrt(step.N) + 1e3 / step.N**2
        too_low = wobble > slack**2 * 4 * variance * state.energy + (1e-6 * state.energy) ** 2
        if step.N >= 8 and (too_low or variance * (step.shape[0] - 1) > slack * state.energy):
            cause = "centred one by one, or differ in amplitude" if too_low else "given baselines of their own"
            raise InputError(
                f"the spread of the samples' means gives sigma={math.sqrt(variance) * state.unit:.3g}, which the rest "
                f"of the data contradicts, as if the samples were {cause}; give sigma="
            )
        return math.sqrt(variance)

    def features(self, state: Any, step: Step) -> InvariantFeatures:
        """The invariants that the final state stands for."""
        d, noise, unit = step.shape[0], self._noise(state, step), float(state.unit or 1.0)
        power, rows = np.maximum(state.power / (step.N * coordinate_weights(d)) - noise**2, 0), self._triples(d)
        products = mean_products(state.products, rows, d, step.N)
        return InvariantFeatures(d, self.shifts, float(state.mean), noise * unit, unit, power, rows, products, step.N)

    def estimate(self, state: Any, step: Step) -> Any:
        return self.features(state, step)

    def report(self, state: Any, step: Step) -> dict[str, Any]:
        """`sigma` is the noise level, as given or as estimated; `identified` is as in `InvariantFeatures`."""
        features = self.features(state, step)
        return {"sigma": features.sigma, "identified": features.identified}


class MRAInvariants(MRAFeatures):
    """The signal from one pass: `MRAFeatures`, then `InvariantFeatures.invert`.

    The bispectrum must tie the phases together. It does if no low frequency is missing, and it is zero for the hard
    pairs of bandwidth 3 or more. A run in which it does not warns.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(12), sigma=0.3, shifts="discrete")
    >>> problem.success(sl.MRAInvariants(shifts="discrete").run(problem.stream(20_000)).estimate)
    True
    """

    def estimate(self, state: Any, step: Step) -> np.ndarray:
        return self.features(state, step).invert()
