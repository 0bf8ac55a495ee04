"""Online gradient descent for single-index models, on the plain loss and on a smoothed one."""

import math
from typing import Any

import numpy as np

from ..model import Array, Centred, Float, Format, Requirement, Step, White
from ..model.parameters import checked
from ..model.validate import one_of, real, whole
from ..model.vectors import spike_direction, unit
from .convergence import convergence
from .parts import (
    LevelState,
    SpreadState,
    late_weight,
    learn_level,
    learn_spread,
    progress,
    scatter_weight,
    spread_format,
)
from .precision import BlockFloatAlgorithm, movement
from .rehearsal import HarmlessLabels, HarmlessOrder, HarmlessOutliers
from .shapes import require_shape
from .spectral.moment_power import hermite_pair
from .subsets import choose


class IndexState(LevelState, SpreadState):
    """`mean` is that of the labels, and `spread` that of the features. The rest have a row for each descent."""

    u: Array
    average: Array
    travelled: Array
    """√(Σ ‖g‖²), which sets the step."""
    pull: Array
    """How many e-folds the late steps would have drawn a nearby iterate in by."""


class SingleIndexSGD(BlockFloatAlgorithm):
    """One pass of u ← u + η g, normalised, where g is the gradient on the sphere of y He_k(⟨x, u⟩).

    The step is η = rate / (√N times the root mean square of ‖g‖ so far), which needs neither λ nor the labels' scale.
    Labels are centred and features scaled as they come. The estimate is a unit average of the iterates that favours
    the late ones. It needs N of order d^(k-1) for k > 2, and s = (2 d + 3) w + 120 bits. At even k, unless `sign` is
    given, one descent for each sign of the link runs side by side, in about twice the bits, and the better is kept.

    >>> import streamlb as sl
    >>> problem = sl.SingleIndex(d=8, k=3, seed=0)
    >>> problem.success(sl.SingleIndexSGD(k=3).run(problem.stream(100_000)).estimate)
    True

    Args:
        k: the link's information exponent: the degree of its first Hermite term, from 1 to 20.
        rate: scales every step.
        sign: the sign of that term, 1 or -1, if it is known.
    """

    passes: int = checked(whole, 1, 1, default=1)
    k: int = checked(whole, 1, 20)
    rate: float = checked(real, 0, above=True, default=2.0)
    sign: int | None = checked(one_of, (None, 1, -1), default=None)

    labelled = True

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return (
            HarmlessOutliers(algorithm=self, labelled=True, order=self.k),
            HarmlessLabels(algorithm=self, order=self.k),
            Centred(labelled=True),
            White(labelled=True),
            HarmlessOrder(algorithm=self),
        )

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_shape(self, shape, len(shape) == 1 and shape[0] > 2, "rows of two or more features with a label last")
        descents = 2 if self.k % 2 == 0 and self.sign is None else 1
        vectors, sums = self.vector((descents, shape[0] - 1), n), self.numbers(descents, n)
        parts = {"mean": Float((), 11, 52), "spread": spread_format(self.word_length(n))}
        return parts | {"u": vectors, "average": vectors, "travelled": sums, "pull": sums}

    def start_pass(self, state: IndexState, step: Step) -> None:
        state.u = np.tile(unit(step.coins.normals(step.shape[0] - 1)), (len(state.u), 1))

    def update(self, state: IndexState, x: np.ndarray, step: Step) -> None:
        features = x[: x.size - 1]
        learn_spread(state, features, step)
        y = scatter_weight(step) * learn_level(state, x[x.size - 1 :], step)
        if state.spread > 0:
            standard = features / state.spread
            for descent in range(len(state.u)):
                self.descend(state, descent, standard, -y if descent == 1 or self.sign == -1 else y, step)

    def descend(self, state: IndexState, descent: int, x: np.ndarray, y: float, step: Step) -> None:
        """One descent's step, along g = y F'(z) (x - z u), for z = ⟨x, u⟩."""
        u = state.u[descent]
        z = x @ u
        across = max(x @ x - z * z, 0.0)
        slope = y * self.slope(z, across, x.size, step)
        state.travelled[descent] = math.hypot(state.travelled[descent], slope * math.sqrt(across))
        if state.travelled[descent] > 0:
            eta_root = self.rate * math.sqrt(progress(step))
            gain = eta_root * (slope / state.travelled[descent])
            u[:] = 1 / math.sqrt(u @ u + gain * gain * across) * (u + gain * (x - z * u))
            state.average[descent] += late_weight(step) * u
            if progress(step) > 0.75:
                state.pull[descent] += eta_root * self.k * hermite_pair(z, self.k)[1] * (y / state.travelled[descent])

    def slope(self, z: float, across: float, d: int, step: Step) -> float:
        """F'(z), where F is the objective and `across` is ‖x‖² - z². Here F = He_k."""
        return self.k * hermite_pair(z, self.k)[0]

    def estimate(self, state: IndexState, step: Step) -> np.ndarray:
        return spike_direction(state.average[state.pull.argmax()], self.k)

    def report(self, state: IndexState, step: Step) -> dict[str, Any]:
        """`pull` is the e-folds by which the last quarter of the steps drew u inwards. Noise gives about `rate`."""
        best = state.pull.argmax()
        pull, moved = float(state.pull[best]), movement(state.u[best], state.average[best])
        facts = {"pull": pull, "movement": moved}
        if pull < 3 * max(1, self.rate) or moved > 0.25:
            return facts | {"converged": False, "advice": "its late steps still wander, so give it more samples"}
        return convergence(0.0, self.word_length(step.N)) | facts


class SmoothedSingleIndexSGD(SingleIndexSGD):
    """`SingleIndexSGD`, whose first half of the steps follow the mean of the objective over a ring of vectors about u.

    The ring is (u + d^(1/4) ξ), normalised, for the unit ξ that are orthogonal to u. That raises the slope far from v
    above its noise, so N of order d^(k/2) will do, in the same bits. After Damian, Nichani, Ge and Lee, "Smoothing the
    landscape boosts the signal for SGD" (2023), with a step that needs no tuning.

    >>> import streamlb as sl
    >>> problem = sl.SingleIndex(d=8, k=3, seed=0)
    >>> problem.success(sl.SmoothedSingleIndexSGD(k=3).run(problem.stream(100_000)).estimate)
    True
    """

    def slope(self, z: float, across: float, d: int, step: Step) -> float:
        return ring_slope(z, across, d, self.k) if 2 * step.i < step.N else self.k * hermite_pair(z, self.k)[0]


def ring_slope(z: float, across: float, d: int, k: int) -> float:
    """F'(z) at a fixed ‖x‖, for F = the mean of He_k(⟨x, w⟩) over the ring, up to a positive factor.

    With n = d - 1 and a ring of radius r, F = Σ_m C(k, 2m) r^(2m) E[ξ₁^(2m)] He_(k-2m)(z) A_m(across; n).
    The derivative of A_m(·; n) is m A_(m-1)(·; n + 2).
    """
    total, weight, n = 0.0, 1.0, d - 1
    for m in range(k // 2 + 1):
        lower, upper = hermite_pair(z, k - 2 * m)
        term = (k - 2 * m) * lower * _laguerre(across, m, n) - 2 * z * m * upper * _laguerre(across, m - 1, n + 2)
        total += choose(k, 2 * m) * weight * term
        weight *= math.sqrt(d) * (2 * m + 1) / (n + 2 * m)
    return total


def _laguerre(square: float, degree: int, n: int) -> float:
    """A_degree(square; n): the monic polynomials that are orthogonal for the chi-square law with n degrees."""
    lower, upper = 0.0, 1.0
    for m in range(degree):
        lower, upper = upper, (square - n - 4 * m) * upper - 2 * m * (n + 2 * m - 2) * lower
    return upper
