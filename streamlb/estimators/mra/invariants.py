"""The one-pass method of invariant features: mean, power spectrum and bispectrum."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ...model import Array, Coins, Float, Format, Requirement, Step, StreamlbWarning
from ...model.coins import root_key
from ...model.context import complain
from ...model.parameters import checked
from ...model.validate import real, whole
from ...model.vectors import unit as unit_vector
from ...problems.mra.orbit import best_shift, coordinate_weights, from_coordinates
from ...problems.mra.series import EVERY
from ..parts import LevelState, UnitState, amplitude, learn_level, raise_unit, scatter_weight, unit_format
from .base import MEAN, UNUSED, AssumedShifts, MRAAlgorithm, group
from .bispectrum import MomentState, add_moments, mean_products, polar, require_few, shrink_moments, triples
from .phases import Bispectrum
from .places import PLAIN_GRID, add_aligned, grid_precision, onto_grid
from .requirements import MeansShowNoise, NoiseLevel

_HARMLESS_FRACTION = 0.1
"""The relative error that an unknown fraction of a place may cause in a signal that counts as identified."""


@dataclass(frozen=True, eq=False)
class InvariantFeatures:
    """Estimates of a signal's invariants, for c = rfft(signal / unit, norm="ortho"). `invert` gives the signal."""

    d: int
    shifts: AssumedShifts
    mean: float
    """The mean of the signal's entries."""
    sigma: float
    """The noise level, as given or as estimated."""
    unit: float
    """A power of two near the size of the data. Multiply `power` by its square and `bispectrum` by its cube."""
    power: np.ndarray
    """|c_k|² for k = 1, ..., d // 2, with the noise's share taken off and clipped at 0."""
    triples: np.ndarray
    """Rows (k, l, m) whose sum is 0 or, unless the shifts are "continuous", d."""
    bispectrum: np.ndarray
    """c_k c_l c_m for each row of `triples`, where c_-m = conj(c_m)."""
    n: int
    """The number of samples."""
    outline: np.ndarray | None = None
    """The Fourier coordinates of a rough copy of the signal, which lies on whole places if the samples do."""
    outline_precision: float = 0.0
    """One over the variance of the outline's place, in radians of a turn that is one place long."""

    def _moments(self, wrapped: bool) -> Bispectrum:
        kept = wrapped | (self.triples[:, 2] < 0)
        noise, power = (self.sigma / self.unit) ** 2, np.append(0, self.power)
        return Bispectrum(self.d, self.n, noise, power, self.triples[kept], self.bispectrum[kept])

    @property
    def _discrete(self) -> bool:
        return group(self.shifts, self.d) == "discrete"

    @property
    def identified(self) -> bool:
        """Whether the data tie all the phases together. If not, signals of other orbits fit as well."""
        freedom = self._moments(wrapped=self._discrete).freedom()
        placed = freedom.fraction <= _HARMLESS_FRACTION or self.outline_precision > PLAIN_GRID
        return not freedom.phases and (placed or not self._discrete)

    def phases(self) -> np.ndarray:
        """arg c_k for k = 1, ..., d // 2, up to a shift, by frequency marching and then phase synchronisation."""
        phases = self._moments(wrapped=self._discrete).phases(Coins(root_key(0, "phases")))
        if self.outline is not None:
            phases = phases + np.arange(phases.size) * np.angle(self._grid_sum(phases, self.outline)) / self.d
        return np.asarray(phases[1:])

    def _grid_sum(self, phases: np.ndarray, outline: np.ndarray) -> complex:
        """Where whole places lie from these phases, by the outline and the bispectrum, weighted by precision."""
        z = np.sqrt(self.power * coordinate_weights(self.d)) * np.exp(1j * phases[1:])
        angle = best_shift(unit_vector(outline.view(float)), unit_vector(z.view(float)), 0)
        return complex(self.outline_precision * np.exp(1j * self.d * angle) + self._moments(True).grid_sum(phases))

    def invert(self) -> np.ndarray:
        """A signal with these invariants. Warns if they do not determine its orbit."""
        if not self.identified:
            text = "the bispectrum does not tie this signal's phases together, so some are arbitrary; use ModifiedMLE"
            complain(StreamlbWarning(text))
        z = polar(np.sqrt(self.power * coordinate_weights(self.d)), self.phases(), coordinate_weights(self.d))
        return self.mean + self.unit * from_coordinates(z, self.d)


class FeatureState(LevelState, UnitState, MomentState):
    scatter: Array
    """One entry, √(d Σ (a sample's mean - the mean of all)²), from which σ is estimated."""
    outline: Array
    grid: Array
    """The sum that `places` describes."""


class MRAFeatures(MRAAlgorithm):
    """One pass that gives `InvariantFeatures`. The state is about d²/6 numbers (d²/8 for continuous shifts).

    A smooth signal's bispectrum is blind to a shift by a fraction of a place. So unless the shifts are "continuous",
    some of the samples are also aligned and averaged into an outline, which shows where the whole places lie.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(9), sigma=0.3)
    >>> features = sl.MRAFeatures().run(problem.stream(20_000)).estimate
    >>> round(features.sigma, 2), problem.success(features.invert())
    (0.3, True)

    Args:
        sigma: the noise level. By default it is estimated from the spread of the samples' means, so samples that
            were centred one by one, or that have baselines of their own, are refused.
    """

    passes: int = checked(whole, 1, 1, default=1)
    sigma: float | None = checked(real, 0, above=True, default=None)

    _learns_sigma: ClassVar[int]
    _seeks_places: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(_learns_sigma=int(self.sigma is None), _seeks_places=int(self.shifts != "continuous"))

    @property
    def requires(self) -> tuple[Requirement, ...]:
        noise = MeansShowNoise() if self.sigma is None else NoiseLevel(sigma=self.sigma)
        return noise, *self.shift_requirements(self.sigma)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        d = self.check_shape(shape)
        require_few(type(self).__name__, d // 2)
        return {
            "mean": MEAN,
            "unit": unit_format(),
            "power": self.moments(d // 2, n),
            "products": self.moments(max(1, 2 * len(self._triples(d))), n),
            "scatter": Float(1, 11, 52) if self.sigma is None else UNUSED,
            "outline": self.vector(d // 2 * 2, n) if self._seeks_places else UNUSED,
            "grid": self.grid_sum(n) if self._seeks_places else UNUSED,
        }

    def _triples(self, d: int) -> np.ndarray:
        return triples(np.arange(1, d // 2 + 1), d * self._seeks_places)

    def _stride(self, step: Step) -> int:
        """One sample in this many goes into the outline, which has only one number to find, where the rest have d."""
        return max(1, min(step.shape[0] // 4, step.N // 256))

    def update(self, state: FeatureState, x: np.ndarray, step: Step) -> None:
        deviation = learn_level(state, x, step)
        if self._learns_sigma:
            state.scatter[0] = math.hypot(state.scatter[0], math.sqrt(x.size * scatter_weight(step)) * deviation)
        shrink = raise_unit(state, amplitude(x))
        if shrink < 1:
            shrink_moments(state, shrink)
        if state.unit > 0:
            add_moments(x, EVERY, state.unit, x.size * self._seeks_places, state.power, state.products)
            if self._seeks_places and step.i % self._stride(step) == 0:
                add_aligned(x, state.unit, 0, state.outline, state.outline, state.grid)

    def features(self, state: FeatureState, step: Step) -> InvariantFeatures:
        """The invariants that the state stands for."""
        d, n, unit = step.shape[0], step.i + 1, float(state.unit or 1.0)
        sigma = float(state.scatter[0]) / math.sqrt(max(1, n - 1)) if self.sigma is None else self.sigma
        noise = min(sigma / unit, 1e30)
        power, rows = np.maximum(state.power / (n * coordinate_weights(d)) - noise**2, 0), self._triples(d)
        products = mean_products(state.products, rows, d, n)
        found = InvariantFeatures(d, self.shifts, float(state.mean), noise * unit, unit, power, rows, products, n)
        if not self._seeks_places:
            return found
        outline = onto_grid(np.array(state.outline).view(complex), np.arange(1, d // 2 + 1), state.grid, d)
        precision = grid_precision(state.grid, len(range(0, n, self._stride(step))))
        return replace(found, outline=outline, outline_precision=precision)

    def estimate(self, state: FeatureState, step: Step) -> Any:
        return self.features(state, step)

    def report(self, state: FeatureState, step: Step) -> dict[str, Any]:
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

    def estimate(self, state: FeatureState, step: Step) -> np.ndarray:
        return self.features(state, step).invert()
