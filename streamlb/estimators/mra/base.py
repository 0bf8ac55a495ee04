"""What the alignment estimators share: the group of shifts, the formats of their sums, and the noise as a unit."""

from typing import ClassVar, Literal, get_args

import numpy as np

from ...model import Float, InputError, Requirement
from ...model.parameters import checked
from ...model.validate import one_of, real
from ...problems.mra.orbit import MAX_LENGTH, Shifts, group_order
from ..parts import UnitState, amplitude, raise_unit
from ..precision import BlockFloatAlgorithm
from .requirements import ROWS, SamplesInRows, WholeShifts

AssumedShifts = Literal["auto", "continuous", "discrete"]

MEAN = Float((), 11, 52)
"""No shift changes a sample's mean, so the signal's mean is estimated apart."""
UNUSED = Float(1, 2, 1, as_whole=True)
"""Stands in, with 4 bits, for a field that `update` names but that these options never write."""
_QUIETEST = 2.0**-30


def group(shifts: AssumedShifts, d: int) -> Shifts:
    """The group over which a signal of length d is fitted."""
    if shifts == "auto":
        return "continuous" if d % 2 else "discrete"
    return shifts


class MRAAlgorithm(BlockFloatAlgorithm):
    """Reads shifted copies of a signal, at any scale and offset.

    Args:
        shifts: "continuous" (odd lengths only) or "discrete", as in `MRA`, or "auto", which suits both. At an odd
            length, "auto" fits continuous shifts, and then moves the estimate by the fraction of a place that puts the
            samples' shifts nearest to whole places. At an even length it is "discrete".
    """

    shifts: AssumedShifts = checked(one_of, get_args(AssumedShifts), default="auto")

    # `update` reads choices as numbers or arrays made in __post_init__, so that one compilation serves them all.
    _whole_if_odd: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(_whole_if_odd=int(self.shifts == "discrete"))

    def check_shape(self, shape: tuple[int, ...]) -> int:
        """d, if the samples are signals that these shifts can move."""
        if len(shape) != 1 or not 2 <= shape[0] <= MAX_LENGTH:
            raise InputError(
                f"{type(self).__name__} got samples of shape {shape}, and needs vectors of length 2 to {MAX_LENGTH}; "
                + ROWS
            )
        group_order(shape[0], group(self.shifts, shape[0]))
        return shape[0]

    def moments(self, count: int, n: int) -> Float:
        """The format of sums whose sizes may differ widely: w significant bits each, and a 9-bit exponent."""
        return Float(count, 9, self.word_length(n) - 1, rounding=self.rounding)

    def grid_sum(self, n: int) -> Float:
        """The format of the pair that `places` describes."""
        return Float(2, 9, self.word_length(n) - 1, rounding=self.rounding, as_whole=True)

    def shift_requirements(self, sigma: float | None) -> tuple[Requirement, ...]:
        """What the choice of `shifts` assumes."""
        return SamplesInRows(), WholeShifts(sigma=sigma, at_odd_lengths=self.shifts == "discrete")

    def order(self, d: int) -> int:
        """The number of shifts in the group, or 0 for the whole circle."""
        return d if self._whole_if_odd or d % 2 == 0 else 0


class KnownNoise(MRAAlgorithm):
    """Is told the noise level, `sigma`, and holds its sums in that unit."""

    sigma: float = checked(real, 0, above=True)

    def noise_unit(self, state: UnitState) -> float:
        """σ, or 2^-30 of the data's unit if that is more: so little noise changes no estimate that doubles can hold."""
        return max(self.sigma, state.unit * _QUIETEST)

    def raise_noise_unit(self, state: UnitState, x: np.ndarray) -> float:
        """`raise_unit`, for sums that are held in the `noise_unit`."""
        before = self.noise_unit(state)
        raise_unit(state, amplitude(x))
        return before / self.noise_unit(state)
