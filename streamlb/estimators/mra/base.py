"""What the alignment estimators share: the signal's mean, a unit for the data's scale, and checks on the samples."""

import math
from typing import Any, ClassVar

import numpy as np

from ...model import Float, Format, InputError, Step, StreamlbWarning
from ...model.context import warn_unless_trial
from ...problems.mra.orbit import MAX_LENGTH, Shifts, check_shifts, group_order
from ..precision import BlockFloatAlgorithm

ROWS = "samples are rows here, so if yours are columns, pass X.T"
SCATTER = Float((), 11, 52)
_QUIETEST = 2.0**-30


class MRAAlgorithm(BlockFloatAlgorithm):
    """Reads shifted copies of a signal, at any scale and offset.

    No shift changes a sample's mean, so the signal's mean is estimated apart, in 64 bits. A 13-bit power of two,
    taken from the first sample that is not constant, keeps squares and cubes in range.

    Args:
        shifts: "continuous" (odd lengths only) or "discrete", as in `MRA`.
    """

    shifts: Shifts = "continuous"

    # `update` reads choices as numbers or arrays made in __post_init__, so that one compilation serves them all.
    _discrete: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(_discrete=int(check_shifts(self.shifts) == "discrete"))

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        if len(shape) != 1 or not 2 <= shape[0] <= MAX_LENGTH:
            raise InputError(
                f"{type(self).__name__} got samples of shape {shape}, and needs vectors of length 2 to {MAX_LENGTH}; "
                + ROWS
            )
        group_order(shape[0], self.shifts)
        return {"mean": Float((), 11, 52), "unit": Float((), 11, 1)}

    def moments(self, count: int, n: int) -> Float:
        """The format of sums whose sizes may differ widely: w significant bits each, and a 9-bit exponent."""
        return Float(count, 9, self.word_length(n) - 1, rounding=self.rounding)

    def start_pass(self, state: Any, step: Step) -> None:
        if step.t == 0 and step.shape[0] > step.N:
            warn_unless_trial(StreamlbWarning(f"got only {step.N} samples of length {step.shape[0]}; {ROWS}"), 2)

    def order(self, x: np.ndarray) -> int:
        """The number of shifts, or 0 for the whole circle."""
        return x.size * self._discrete

    def learn_level(self, state: Any, x: np.ndarray, step: Step) -> float:
        """Take x into the mean and the unit. Returns how far its mean lay from the mean so far."""
        if state.unit == 0:
            largest = 0.0
            for j in range(x.size):
                largest = max(largest, abs(x[j] - x[0]))
            if largest > 0:
                state.unit = math.ldexp(0.5, max(math.frexp(largest)[1], -960))
        total, mean = 0.0, state.mean
        for j in range(x.size):
            total += x[j] - mean
        state.mean += total / (x.size * (step.i + 1))
        return total / x.size

    def learn_scatter(self, state: Any, x: np.ndarray, step: Step) -> None:
        """`learn_level`, and add to the field `scatter`, which comes to about (N - 1) σ² in the unit."""
        deviation = self.learn_level(state, x, step)
        if state.unit > 0:
            state.scatter += x.size * step.i / (step.i + 1) * (deviation / state.unit) ** 2

    def require_sigma(self, state: Any, sigma: float, step: Step) -> None:
        """Refuse a σ that the samples' means contradict, unless these are all alike, as after centring each."""
        if step.N < 2 or state.unit == 0:
            return
        found, freedom = math.sqrt(state.scatter / (step.N - 1)) * state.unit, step.N - 1
        ratio = found / noise_unit(sigma, state.unit)
        z = (ratio ** (2 / 3) - 1 + 2 / (9 * freedom)) * math.sqrt(4.5 * freedom)  # Wilson and Hilferty's
        if abs(z) > 6.5 and abs(ratio - 1) > 0.02 and found > max(1e-5 * state.unit, 1e-13 * abs(state.mean)):
            raise InputError(
                f"sigma={sigma:g} contradicts the data, in which the spread of the samples' means gives {found:.3g}; "
                "give that, or if the samples have baselines of their own, subtract from each its mean"
            )


def noise_unit(sigma: float, unit: float) -> float:
    """σ, or 2^-30 of the data's unit if that is more: so little noise changes no estimate that doubles can hold."""
    return max(sigma, unit * _QUIETEST)
