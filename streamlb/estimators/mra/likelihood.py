"""Maximum likelihood by a bispectrum start and scoring, and the modified MLE (5.11) of Bandeira, Rigollet and Weed."""

# mypy: disable-error-code="override"
# The hooks here take a state with more fields than their parents' do.

from typing import Any

import numpy as np

from ...model import Array, Bits, Format, InputError, Step
from ...model.parameters import checked
from ..parts import flag
from . import lbfgs
from .bispectrum import MomentState, add_moments, mean_products, polar, require_few, shrink_moments, triples
from .phases import Bispectrum
from .quasi_newton import MRAQuasiNewton
from .support import SupportRule

_SAMPLES_PER_COORDINATE = 500
"""So many scores give the information matrix to about 10%, which is all that the choice of a step needs."""


class ScoringState(lbfgs.SearchState, MomentState):
    """After the first pass, `products` holds the lower triangle of the information matrix."""

    guessed: int
    """1 while the point rests on phases that the bispectrum left open."""


class MRALikelihood(MRAQuasiNewton):
    """The maximum likelihood estimator (2.2) in few passes. This is the estimator to use.

    The first pass sums the power spectrum and the bispectrum, and inverts them. Each later pass sums the score g
    and its covariance F, and steps by F⁻¹g (scoring), corrected by the last `history` steps as in L-BFGS. F reuses
    the bispectrum's bits, and the state is about (p²/2 + 12 p) w bits. If that is too much, use `MRAQuasiNewton`;
    if some frequencies are absent, give `support` or use `ModifiedMLE`. See `LikelihoodAlgorithm` for the arguments.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(21), sigma=0.3, shifts="discrete")
    >>> run = sl.MRALikelihood(sigma=0.3, shifts="discrete").run(problem.stream(10_000))
    >>> problem.success(run.estimate), run.report["converged"]
    (True, True)
    """

    passes: int = 60
    history: int = 3

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        size = fields["point"].size
        require_few(type(self).__name__, size // 2)
        products = max(size * (size + 1) // 2, 2 * len(self._triples(shape[0])))
        sums = {"power": self.moments(size // 2, n), "products": self.vector(products, n)}
        return fields | sums | {"guessed": Bits((), per_pass=True)}

    def _triples(self, d: int) -> np.ndarray:
        return triples(self.frequencies(d), self.order(d))

    def clear_sums(self, state: ScoringState) -> None:
        state.total = state.grid = state.likelihood = state.products = 0

    def sum_moments(self, state: ScoringState, x: np.ndarray) -> None:
        unit = self.noise_unit(state)
        add_moments(x, self._chosen, unit, self.order(x.size), state.power, state.products)

    def shrink_moments(self, state: ScoringState, shrink: float) -> None:
        shrink_moments(state, shrink)

    def stride(self, size: int, step: Step) -> int:
        """One score in this many goes into the information matrix."""
        return max(1, self.count(step) // (_SAMPLES_PER_COORDINATE * max(size, 20)))

    def sum_score(self, state: ScoringState, x: np.ndarray, step: Step) -> None:
        # A field that is merely named is rounded, so `products` is named only when it is to change.
        between_strides = (step.N - 1 - step.i) % self.stride(state.point.size, step)
        state.likelihood += self.add_score(state, x, step, state.total[:0] if between_strides else state.products)

    def active(self, state: ScoringState) -> np.ndarray:
        """Which of the state's frequencies are fitted."""
        return np.ones(state.power.size, bool)

    def first_point(self, state: ScoringState, step: Step) -> np.ndarray:
        """The first point: moduli from the power spectrum, and phases from the bispectrum."""
        d, n = step.shape[0], self.count(step)
        frequencies, weights, rows = self.frequencies(d), self.weights(d), self._triples(d)
        power = np.zeros(d // 2 + 1)
        power[frequencies] = self.powers(state.power, step) * self.active(state)
        moments = Bispectrum(d, n, 1.0, power, rows, mean_products(state.products, rows, d, n))
        freedom = moments.freedom()
        state.guessed = int(freedom.phases or (freedom.fraction > 0 and self.order(d) > 0))
        phases = moments.phases(step.coins)
        return polar(np.sqrt(power[frequencies] * weights), phases[frequencies], weights).view(float)

    def improve(self, state: ScoringState, step: Step) -> None:
        n = self.count(step)
        slope = state.total / n * np.repeat(self.active(state), 2)

        def scoring_step(vector: np.ndarray) -> np.ndarray:
            values, axes = self._curvatures(state, slope, step)
            return np.asarray(axes @ (vector @ axes / values))

        if (move := lbfgs.advance(state, slope, n, scoring_step, step)) is not None:
            self.settle_if_near(state, slope, n * max(slope @ move, slope @ slope), step)
        if state.settled and state.guessed:
            # The score vanishes at a saddle too, and a guess may lie on one. Only a maximum draws a nudged point back.
            values, axes = self._curvatures(state, slope, step)
            lbfgs.restart(state, state.base + axes @ (3 * np.sqrt(self.tolerance / (n * values))))
            state.settled = state.guessed = 0
        state.point = lbfgs.next_point(state)

    def _curvatures(self, state: ScoringState, slope: np.ndarray, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues of the information matrix on the fitted coordinates, and its axes as columns."""
        size, d = state.point.size, step.shape[0]
        n = len(range(0, self.count(step), self.stride(size, step)))
        information = np.zeros((size, size))
        information[np.tril_indices(size)] = state.products[: size * (size + 1) // 2] / n
        information -= np.outer(slope, slope)
        if self.order(d) == 0:  # a shift of the whole signal changes nothing, so pin that direction
            drift = (1j * self.frequencies(d) * np.array(state.point).view(complex)).view(float)
            information += np.outer(drift, drift) / max(drift @ drift, np.finfo(float).tiny)
        fitted = self.weights(d) * self.active(state)  # of each frequency's real and imaginary parts: 2, 1 or 0
        free = np.flatnonzero(np.column_stack([fitted >= 1, fitted == 2]))
        values, axes = np.linalg.eigh(information[np.ix_(free, free)], UPLO="L")
        values = np.abs(values) + (free.size / n) ** 2  # few samples understate some curvatures
        within_half_the_signal = 2 * np.abs(slope[free] @ axes) / max(float(np.linalg.norm(state.point)), 1e-30)
        with_known_shifts = 1.0
        return np.minimum(np.maximum(values, within_half_the_signal), with_known_shifts), np.eye(size)[:, free] @ axes


class ModifiedState(ScoringState):
    kept: Array
    """A bit for each frequency: whether it is in the estimated support."""


class ModifiedMLE(SupportRule, MRALikelihood):
    """The modified MLE (5.11): estimate the Fourier support, then maximise the likelihood on that support alone.

    It attains the rate of Theorem 1, where the plain MLE's error on an absent frequency can fall as slowly as
    N^(-1/4). The first pass finds the support, as `FourierSupport` does; `run.report["support"]` gives it. The
    fresh noise that the paper adds off the support does not move the maximum, and is left out. See `SupportRule`
    for the threshold. `support`, if given, lists the candidates.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.hard_pair(11, bandwidth=2)[0], sigma=0.5)
    >>> run = sl.ModifiedMLE(sigma=0.5).run(problem.stream(3000))
    >>> run.report["support"], problem.success(run.estimate)
    ((1, 2), True)

    Args:
        split: as in the paper's proof, find the support from the first half of the samples and fit on the second.
            This costs a factor √2 in error, so by default both steps use every sample.
    """

    split: bool = checked(flag, default=False)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        if self.split and n < 2:
            raise InputError("one sample cannot be split in two; give more, or leave out split=True")
        return fields | {"kept": Bits(fields["power"].size, per_pass=True)}

    def skips(self, step: Step) -> bool:
        in_first_half = step.i < step.N // 2
        return self.split and (not in_first_half if step.t == 0 else in_first_half)

    def count(self, step: Step) -> int:
        half = min(step.i + 1, step.N // 2) if step.t == 0 else step.N - step.N // 2
        return half if self.split else super().count(step)

    def active(self, state: ModifiedState) -> np.ndarray:
        return np.asarray(state.kept == 1)

    def first_point(self, state: ModifiedState, step: Step) -> np.ndarray:
        weights, n = self.weights(step.shape[0]), self.count(step)
        excess = state.power / (n * weights) - 1
        state.kept = self.detected(excess, weights, n, self.noise_unit(state))
        return super().first_point(state, step)

    def report(self, state: ModifiedState, step: Step) -> dict[str, Any]:
        """Also the estimated `support`."""
        support = self.frequencies(step.shape[0])[self.active(state)]
        return super().report(state, step) | {"support": tuple(support.tolist())}
