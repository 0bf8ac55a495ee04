"""Limited-memory BFGS on the likelihood: far fewer passes than EM, with a state that is still linear in d."""

import math
from collections.abc import Callable

import numpy as np

from ...model import Array, Float, Format, Step
from ...model.parameters import checked
from ...model.validate import whole
from .em import UNSEEN_SLOWNESS, LikelihoodAlgorithm, LikelihoodState

Preconditioner = Callable[[np.ndarray], np.ndarray]
"""Multiplies a vector by a first guess at the inverse curvature."""


class SearchState(LikelihoodState):
    likelihood: float
    """The log-likelihood at `point`, which the estimator sums."""
    base: Array
    """The best point so far."""
    best: float
    """The log-likelihood at `base`."""
    slope: Array
    """The mean score at `base`."""
    move: Array
    """It leads from `base` to the point that is tried next."""
    steps: Array
    """The last few steps, newest first."""
    changes: Array
    """How much each of those steps lowered the mean score."""


def advance(
    state: SearchState, slope: np.ndarray, n: int, precondition: Preconditioner, step: Step
) -> np.ndarray | None:
    """Choose the next move, after a pass over n samples that found the mean score `slope`.

    Returns the full step to the predicted maximum, or None if the point was worse and has been withdrawn.
    """
    roundoff = (1e-14 * step.shape[0] * (1 + state.point @ state.point) + 1e-15 * abs(state.best)) * n
    if step.t > 1 and state.likelihood < state.best - min(roundoff, 1e-6 + 1e-11 * abs(state.best)):
        promised = max(n * (state.slope @ state.move), 0.0)
        to_parabolas_peak = promised / (2 * (promised + state.best - state.likelihood))
        state.move = state.move * np.clip(to_parabolas_peak, 0.1, 0.5)
        return None
    shortest = _remember(state, slope)
    state.base, state.slope, state.best = state.point, slope, state.likelihood
    move = _direction(state, slope, precondition)
    longest, length = max(math.hypot(*state.point) / 2, math.hypot(*slope)), math.hypot(*move)
    state.move = move * (min(max(length, shortest), longest) / length) if length else move
    return move


def restart(state: SearchState, point: np.ndarray) -> None:
    """Forget the way here, and go on from `point`."""
    state.base, state.best = point, -1e300
    state.move = state.steps = state.changes = 0


def next_point(state: SearchState) -> np.ndarray:
    """base + move to first order, along circles: at high noise the likelihood's ridge keeps the moduli fixed."""
    turns = _turns(state.base, state.move)
    sideways = (1j * turns * np.array(state.base).view(complex)).view(float)
    return _turned(state.base + state.move - sideways, turns)


def _turns(point: np.ndarray, move: np.ndarray) -> np.ndarray:
    """The angle through which a move turns each coefficient. It fades where the move dwarfs the coefficient."""
    z, h = np.array(point).view(complex), np.array(move).view(complex)
    return np.asarray((h * z.conj()).imag / np.maximum(np.abs(z) ** 2 + np.abs(h) ** 2, np.finfo(float).tiny))


def _turned(vectors: np.ndarray, turns: np.ndarray) -> np.ndarray:
    return np.asarray(np.array(vectors).view(complex) * np.exp(1j * turns)).view(float)


def _remember(state: SearchState, slope: np.ndarray) -> float:
    """Carry the history along the step just made, and add that step, scaled to length 1.

    Returns the least length for the next step: where the likelihood curves upwards, steps double.
    """
    turns = _turns(state.base, state.move)
    steps, changes = _turned(state.steps, turns), _turned(state.changes, turns)
    made, change = _turned(state.move, turns), _turned(state.slope, turns) - slope
    length, concave = float(np.linalg.norm(made)), made @ change > 0
    if concave:
        steps, changes = np.vstack([made / length, steps[:-1]]), np.vstack([change / length, changes[:-1]])
    state.steps, state.changes = steps, changes
    return 0.0 if concave else 2 * length


def _direction(state: SearchState, slope: np.ndarray, precondition: Preconditioner) -> np.ndarray:
    """The two-loop recursion, over past steps s and the changes y that they made in the score."""
    if slope @ slope > 1:  # more than σ from the maximum, where EM's step is nearly exact
        state.steps = state.changes = 0
        return slope
    pairs = [(s, y, s @ y) for s, y in zip(state.steps, state.changes, strict=True) if s @ y > 0]
    move, shares = slope, []
    for s, y, curvature in pairs:
        shares.append(s @ move / curvature)
        move = move - shares[-1] * y
    move = precondition(move)
    for (s, y, curvature), share in zip(pairs[::-1], shares[::-1], strict=True):
        move = move + (share - y @ move / curvature) * s
    return move


class MRAQuasiNewton(LikelihoodAlgorithm):
    """The maximum likelihood estimator (2.2) by L-BFGS, with one pass for each point that is tried.

    A point whose likelihood is lower is withdrawn, and a shorter step is tried. The state is about
    (5 + 2 `history`) p w bits. See `LikelihoodAlgorithm` for the other arguments.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(9), sigma=0.3)
    >>> problem.success(sl.MRAQuasiNewton(sigma=0.3).run(problem.stream(5000)).estimate)
    True

    Args:
        history: how many past steps shape the next one.
    """

    passes: int = 300
    history: int = checked(whole, 1, 100, default=5)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        vector, past = fields["point"], self.vector((self.history, fields["point"].size), n, per_pass=True)
        likelihoods = {"likelihood": Float((), 11, 52), "best": Float((), 11, 52, per_pass=True)}
        return fields | {"base": vector, "slope": vector, "move": vector, "steps": past, "changes": past} | likelihoods

    def clear_sums(self, state: SearchState) -> None:
        state.total = state.grid = state.likelihood = 0

    def sum_score(self, state: SearchState, x: np.ndarray, step: Step) -> None:
        state.likelihood += self.add_score(state, x, step, state.total[:0])

    def improve(self, state: SearchState, step: Step) -> None:
        def scaled_as_last_step(vector: np.ndarray) -> np.ndarray:
            along, change = state.steps[0] @ state.changes[0], state.changes[0] @ state.changes[0]
            return np.asarray(vector * (max(1.0, along / change) if change else 1.0))

        slope = state.total / step.N
        if (move := advance(state, slope, step.N, scaled_as_last_step, step)) is not None:
            self.settle_if_near(state, slope, step.N * max(slope @ move, UNSEEN_SLOWNESS * (slope @ slope)), step)
        state.point = next_point(state)

    def answer(self, state: SearchState, step: Step) -> np.ndarray:
        return next_point(state) if state.base.any() else np.array(state.point)
