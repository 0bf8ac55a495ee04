"""Power iterations on a moment of order k, for NGCA and the binary GLM: (16), and that of Section 6.5."""

import math
from typing import Any

import numpy as np

from ...model import Array, BinaryLabels, Centred, Format, InputError, MemoryBoundedAlgorithm, Requirement, Step, White
from ...model.parameters import checked
from ...model.validate import one_of, whole
from ...model.vectors import spike_direction, unit
from ..base import BlockFloatAlgorithm, flag
from ..convergence import convergence, movement
from ..parts import SpreadState, learn_spread, spread_format
from ..rehearsal import HarmlessOutliers, NotMisled
from ..shapes import label_sign, require_vectors


def standard_features(k: int, labelled: bool) -> tuple[Requirement, ...]:
    """Centred and white, but for the signal at k = 2, which is a direction of another variance."""
    features = (Centred(labelled=labelled), White(labelled=labelled, spiked=k == 2 and not labelled))
    return (BinaryLabels(), *features) if labelled else features


def moment_requirements(
    algorithm: MemoryBoundedAlgorithm, k: int, labelled: bool, fragile: bool = False
) -> tuple[Requirement, ...]:
    """What an estimator that reads moment k needs. Outliers come first, since whitening would not mend their harm."""
    outliers = HarmlessOutliers(algorithm=algorithm, labelled=labelled, order=k, rewhiten=k > 2)
    misleading = (NotMisled(algorithm=algorithm, order=k, share=0.1, always=fragile),) if k > 2 and not labelled else ()
    return outliers, *standard_features(k, labelled), *misleading


def divisor(spread: float, n: int, d: int, k: int) -> float:
    """What to divide the features by, if n samples of them have this root mean square.

    It is exactly 1 if their mean square is 1 within three standard errors, so that the paper's formulas apply as
    they stand. At k = 2 and d = 2 a signal along v cannot be told from a scale and a signal across v, so the scale
    is taken to be 1.
    """
    slack = math.inf if k == 2 and d == 2 else 3 * math.sqrt(2 / (n * d))
    return 1.0 if spread == 0 or (spread < 1e100 and abs(spread * spread - 1) <= slack) else spread


class StandardisedState(SpreadState):
    u: Array
    total: Array


class StandardisedIteration(BlockFloatAlgorithm):
    """An iteration on samples that are standard normal in all directions but one, up to a common scale.

    The first pass only measures the mean square of the features. If it is 1 within sampling error, the samples are
    taken as they are, as the paper's formulas assume. If not, later passes divide them by its root.
    The features must be centred and white, with no outliers.

    Args:
        k: the order of the first moment that is not Gaussian, from 2 to 20.
    """

    k: int = checked(whole, 2, 20)
    passes: int = checked(whole, 2, default=50)

    labelled = False

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return moment_requirements(self, self.k, self.labelled)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_vectors(self, shape, self.labelled)
        d = shape[0] - self.labelled
        vectors = {"u": self.vector(d, n, per_pass=True), "total": self.vector(d, n)}
        return vectors | {"spread": spread_format(self.word_length(n))}

    def next_iterate(self, state: StandardisedState, step: Step) -> np.ndarray:
        """The iterate that follows from a finished pass, at any length."""
        return np.asarray(state.total)

    def start_pass(self, state: StandardisedState, step: Step) -> None:
        if step.t == 1:
            state.spread = divisor(state.spread, step.N, state.u.size, self.k)
            state.u = unit(step.coins.normals(state.u.size))
        elif step.t > 1:
            state.u = unit(self.next_iterate(state, step))
        state.total = 0

    def estimate(self, state: StandardisedState, step: Step) -> np.ndarray:
        return spike_direction(self.next_iterate(state, step), self.k)

    def report(self, state: StandardisedState, step: Step) -> dict[str, Any]:
        """`movement` is the squared sine between the last two iterates; the features were divided by `spread`."""
        last = self.next_iterate(state, step)
        facts = convergence(movement(state.u, last), self.word_length(step.N), found=bool(last.any()))
        return facts | {"spread": float(state.spread)}


def hermite_pair(z: float, degree: int) -> tuple[float, float]:
    """The monic Hermite polynomials He_(degree-1)(z) and He_degree(z)."""
    lower, upper = 0.0, 1.0
    for t in range(degree):
        lower, upper = upper, z * upper - t * lower
    return lower, upper


class MomentPower(StandardisedIteration):
    """u ← (1/N) Σ y (He_(k-1)(⟨x, u⟩) x - (k - 1) He_(k-2)(⟨x, u⟩) u), normalised, from a random start, for any k.

    This is the tensor power method on the mean of the Hermite tensor of order k, which is never formed. That has
    the same mean as the moment tensor less its Gaussian value, ±λ v ⊗ ... ⊗ v, and less noise. It needs Nλ² of
    order d^(k-1), and s = 2 (d w + 11) + w + 12 bits. The first pass finds the data's scale. The estimate is a
    unit vector.

    >>> import streamlb as sl
    >>> problem = sl.NGCA(d=4, k=4, snr=1.0, seed=0)
    >>> problem.success(sl.MomentPower(k=4).run(problem.stream(20_000)).estimate)
    True

    Args:
        labelled: each sample ends in a label, as in the GLM, and y is 1 for a label of 1 and -1 for a label of
            0 or -1. Otherwise y = 1.
    """

    passes: int = 20
    labelled: bool = checked(flag, default=False)

    def update(self, state: StandardisedState, x: np.ndarray, step: Step) -> None:
        y, d = label_sign(x) if self.labelled else 1, state.u.size
        if step.t == 0:
            learn_spread(state, x[:d], step)
            return
        z = 1 / state.spread * x[:d]
        lower, upper = hermite_pair(z @ state.u, self.k - 1)
        state.total += y * (upper * z - (self.k - 1) * lower * state.u)


def centring(d: int, k: int) -> int:
    """c in E (‖z‖² - d)^(k/2-1) z zᵀ = c I, which is E (Q - d)^(k/2-1) for Q chi-square with d + 2 degrees."""
    power = k // 2 - 1
    moments = (math.prod(range(d + 2, d + 2 + 2 * j, 2)) for j in range(power + 1))
    return sum(math.comb(power, j) * moment * (-d) ** (power - j) for j, moment in enumerate(moments))


class SpectralState(StandardisedState):
    shift: float
    """What is added to the spectrum, if `sign` is given."""


class NGCASpectral(StandardisedIteration):
    """Power iteration on M = (1/N) Σ (‖x‖² - d)^(k/2-1) x xᵀ - c I of (16), one product a pass, for even k.

    E M is the signed moment gap times v vᵀ, so the eigenvalue that counts may be negative, as it is for Lemma 2's
    mixture. It needs Nλ² of order d^(k/2), and s = 2 (d w + 11) + w + 12 bits, which attains Theorem 3.
    The first pass finds the data's scale. The estimate is a unit vector.

    >>> import streamlb as sl
    >>> problem = sl.NGCA(d=8, k=4, snr=1.0, seed=0)
    >>> problem.success(sl.NGCASpectral(k=4, passes=30).run(problem.stream(4000)).estimate)
    True

    Args:
        sign: the sign of the moment gap, -1 or 1, if it is known. The iteration then seeks that end of the spectrum,
            by a shift that it learns as it goes, in w + 11 more bits. By default it seeks the eigenvalue of largest
            magnitude, as the paper does, which near the threshold is often one of the noise's.
    """

    sign: int | None = checked(one_of, (None, -1, 1), default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k % 2:
            raise InputError(f"k={self.k} is not allowed; (16) needs k = 2, 4, ..., 20, so use MomentPower for odd k")

    @property
    def requires(self) -> tuple[Requirement, ...]:
        """A small error in the covariance enters M multiplied by a power of d."""
        return moment_requirements(self, self.k, labelled=False, fragile=True)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return super().layout(shape, n) | ({"shift": self.vector((), n, per_pass=True)} if self.sign else {})

    def update(self, state: SpectralState, x: np.ndarray, step: Step) -> None:
        if step.t == 0:
            learn_spread(state, x, step)
            return
        z = 1 / state.spread * x
        state.total += (z @ z - z.size) ** (self.k // 2 - 1) * (z @ state.u) * z

    def product(self, state: SpectralState, step: Step) -> np.ndarray:
        """M u, times the sign if there is one."""
        return np.asarray((self.sign or 1) * (state.total / step.N - centring(state.u.size, self.k) * state.u))

    def next_iterate(self, state: SpectralState, step: Step) -> np.ndarray:
        return self.product(state, step) + (state.shift * state.u if self.sign else 0)

    def end_pass(self, state: SpectralState, step: Step) -> None:
        if self.sign and step.t > 0:
            # An iterate that drifts to the wrong end of the spectrum raises the shift until that end loses.
            product = self.product(state, step)
            state.shift = max(state.shift, np.linalg.norm(product) / 2, -(product @ state.u))
