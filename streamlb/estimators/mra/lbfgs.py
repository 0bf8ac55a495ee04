"""Limited-memory BFGS as a part of an estimator, which tries one point in each pass."""

import math
from collections.abc import Callable

import numpy as np

from ...model import Array, Step
from .em import LikelihoodState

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
