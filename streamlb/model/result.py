"""What a run returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bitarray import frozenbitarray


@dataclass(frozen=True)
class Profile:
    """The resource profile of Definition 1, in Python integers: N samples, T passes and s bits."""

    N: int
    T: int
    s: int

    @property
    def product(self) -> int:
        """N·T·s, the quantity that the theorems bound."""
        return self.N * self.T * self.s


@dataclass(frozen=True, eq=False)
class Run:
    """The outcome of `MemoryBoundedAlgorithm.run`."""

    estimate: Any
    profile: Profile
    state: frozenbitarray = field(repr=False)
    """The final state: exactly s bits."""
    engine: str
    """Which one ran it: "numba", "python" or "summed"."""
    lost: dict[str, float]
    """For each real field that changed, the share by which rounding may have moved its worst entry.

    It is the share of the updates that was swallowed (negative if they grew), or that of the noise that was added.
    """
    saturated: dict[str, int]
    """For each field with overflow="saturate", how many values were clipped."""
    report: dict[str, Any]
    """What the algorithm's `report` hook read from the final state."""
    swallowed: float = field(default=0.0, repr=False)
    """The least share of its updates that nearest rounding took from any entry that `update` may write."""
    rounding_bound: float | None = None
    """For a summed run, the greatest share of its size by which rounding each sample could have moved a sum."""
    predictions: np.ndarray | None = field(default=None, repr=False)
    """With `predict=True`, what the `predict` hook made of each sample before `update` saw it, as doubles."""

    @property
    def resources(self) -> dict[str, int]:
        """N, T, s and their product."""
        return vars(self.profile) | {"product": self.profile.product}
