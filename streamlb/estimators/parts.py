"""Centring and scaling, as parts that an estimator names in its layout and calls from its `update`.

Each part owns one field, which its small `State` declares. An estimator's state inherits those that it uses.
"""

import math
from typing import Any

import numpy as np

from ..model import Float, State, Step
from ..model.validate import one_of


class UnitState(State):
    """Data are divided by `unit`, a power of two, so that their squares and cubes stay in range at any scale.

    The unit follows the largest value so far. When it rises, the caller shrinks the sums that it holds in the old one.
    """

    unit: float


def unit_format(shape: int | tuple[int, ...] = ()) -> Float:
    """The format of a power of two, in 13 bits."""
    return Float(shape, 11, 1)


def largest(x: np.ndarray) -> float:
    """The largest magnitude in a vector."""
    size = 0.0
    for j in range(x.size):
        size = max(size, abs(x[j]))
    return size


def amplitude(x: np.ndarray) -> float:
    """How far the entries of a vector lie from the first, at most."""
    return largest(x - x[0])


def unit_for(size: float) -> float:
    """The power of two at or just below `size`, or 0 for 0. Its reciprocal is finite."""
    return math.ldexp(0.5, max(math.frexp(size)[1], -960)) if size > 0 else 0.0


def raised(unit: float, size: float) -> tuple[float, float]:
    """The unit after a value of this size, and the old unit over the new, which is mostly 1.

    A sum of p-th powers that is held in the unit must be multiplied by the p-th power of that ratio.
    """
    if size == 0 or size < 2 * unit:
        return unit, 1.0
    return unit_for(size), unit / unit_for(size)


def raise_unit(state: UnitState, size: float) -> float:
    """Raise `state.unit` if `size` is twice that or more. Returns the old unit over the new."""
    state.unit, shrink = raised(state.unit, size)
    return shrink


class SpreadState(State):
    """`spread` is the root mean square of all the entries of all the samples."""

    spread: float


def spread_format(bits: int) -> Float:
    """The format of `state.spread`, which has at least 12 significant bits."""
    return Float((), 11, max(12, bits))


def learn_spread(state: SpreadState, x: np.ndarray, step: Step) -> None:
    """In the first pass, take x into `state.spread`."""
    unit = unit_for(max(state.spread, largest(x)))
    if unit > 0:
        inverse = 1 / unit
        square = np.sum((inverse * x) ** 2)
        state.spread = unit * math.sqrt((step.i * (inverse * state.spread) ** 2 + square / x.size) / (step.i + 1))


class LevelState(State):
    """`mean` is one number, the mean of all the entries of all the samples."""

    mean: float


def learn_level(state: LevelState, x: np.ndarray, step: Step) -> float:
    """In the first pass, take x into `state.mean`. Returns how far the mean of x lay from it before."""
    total: float = np.sum(x - state.mean)
    state.mean += total / (x.size * (step.i + 1))
    return total / x.size


def scatter_weight(step: Step) -> float:
    """The weight of a squared deviation from the mean so far, with which Welford's sum is exact in one pass."""
    return step.i / (step.i + 1) if step.t == 0 else 1.0


def progress(step: Step) -> float:
    """The share of the run that is done after this sample."""
    return (step.t + (step.i + 1) / step.N) / step.T


def so_far(step: Step) -> Step:
    """The step as if the pass ended with this sample, for an estimate that is asked for in the middle of one."""
    return step._replace(N=step.i + 1)


def late_weight(step: Step) -> float:
    """An iterate's weight in an average that forgets the search from a random start, which can take most of a run.

    With the seventh power, the first half of the run has 0.4% of the weight, and the last quarter has 90%.
    """
    return progress(step) ** 7


def flag(name: str, value: Any) -> bool:
    """The check of a parameter that is true or false."""
    return bool(one_of(name, value, (False, True)))
