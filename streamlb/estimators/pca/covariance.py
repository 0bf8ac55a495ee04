"""What the streaming PCA estimators share: centring on a running mean, and a unit for the data's scale."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from ...model import Array, Float, Format, InputError, Step
from ...model.parameters import checked
from ...model.validate import whole
from ...model.vectors import signed, unit
from ..parts import UnitState, flag, raise_unit, scatter_weight, unit_format
from ..precision import BlockFloatAlgorithm
from .rows import orthonormal

NO_VARIANCE = {
    "converged": False,
    "advice": "the samples do not vary, so they have no principal component; give at least two that differ",
}


class CovarianceState(UnitState):
    mean: Array
    """The mean of the samples so far. It is absent if `center` is False."""


class CovarianceAlgorithm(BlockFloatAlgorithm):
    """Reads vectors as deviations from their mean, at any scale and shift.

    The mean counts in s. By default it is held in doubles, since data may lie far from 0 next to its spread; if
    `bits` is given, it gets that many like the other fields. A 13-bit power of two keeps squares in range.

    Args:
        center: subtract the mean. Without, the second-moment matrix is used, and no mean is stored.
        components: how many to find. The estimate then has the shape (components, d), with orthonormal rows in
            falling order of variance. By default it is the first component alone, as a vector.
    """

    center: bool = checked(flag, default=True)
    components: int | None = checked(whole, default=None)

    @property
    def single(self) -> bool:
        """Whether the estimate is one vector. A test of this, unlike one of `components`, is settled on compiling."""
        return self.components is None

    @property
    def count(self) -> int:
        """How many components are wanted."""
        return self.components or 1

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        if len(shape) != 1:
            raise InputError(
                f"{type(self).__name__} got samples of shape {shape}, and needs vectors; "
                "give a 2-D array with one sample to a row, such as X.reshape(len(X), -1)"
            )
        if self.count > shape[0]:
            raise InputError(f"components={self.count} is more than the samples' {shape[0]} columns; ask for fewer")
        mean = Float(shape, 11, 52) if self.bits is None else self.numbers(shape, n)
        return ({"mean": mean} if self.center else {}) | {"unit": unit_format()}

    def matrix(self, shape: tuple[int, int], n: int) -> Format:
        """The format of rows whose sizes may differ widely. Each entry has its own exponent, unless `bits` is given."""
        if self.bits is None:
            return Float(shape, 11, self.word_length(n) - 2, rounding=self.rounding, as_whole=True)
        return self.vector(shape, n)

    def random_start(self, shape: tuple[int, ...], step: Step) -> np.ndarray:
        """A random unit vector, or orthonormal rows."""
        normals = step.coins.normals(math.prod(shape))
        return unit(normals) if self.single else orthonormal(normals.reshape(shape))

    def directions(self, state: CovarianceState, rows: np.ndarray) -> np.ndarray:
        """The estimate, from orthonormal rows in order. It is zero if the samples did not vary."""
        found = np.array([signed(row) if state.unit > 0 else np.zeros_like(row) for row in rows[: self.count]])
        return found[0] if self.single else found

    def variances(self, state: CovarianceState, sums: np.ndarray, step: Step) -> list[float]:
        """Variances in the samples' own units, from sums of squares that were divided once by the unit."""
        return [float(total) / max(1, step.N - self.center) * float(state.unit) for total in sums]

    def take_in(self, state: CovarianceState, deviation: np.ndarray, step: Step) -> float:
        """The weight of a sample's deviation from the mean so far, over the unit. It is 0 until the samples vary.

        The first pass also moves the mean, and raises the unit to the deviation's size.
        """
        weight = scatter_weight(step) if self.center else 1.0
        if step.t == 0 and weight > 0 and (shrink := raise_unit(state, np.abs(deviation).sum())) < 1:
            self.shrink_sums(state, shrink)
        if step.t == 0 and self.center:
            state.mean += 1 / (step.i + 1) * deviation
        return weight / state.unit if state.unit > 0 else 0.0

    @abstractmethod
    def shrink_sums(self, state: Any, shrink: float) -> None:
        """Bring the sums to a unit that has just risen; `shrink` is the old unit over the new."""
