"""The classes that estimators derive from: word lengths that suit N, and the update that only sums a probe."""

from typing import Any

import numpy as np

from ..model import Array, BlockFloat, Float, MemoryBoundedAlgorithm, State, Step
from ..model._engine.summed import adds_to
from ..model.parameters import checked
from ..model.state.formats import Rounding
from ..model.validate import one_of, whole


def flag(name: str, value: Any) -> bool:
    """The check of a parameter that is true or false."""
    return bool(one_of(name, value, (False, True)))


class BlockFloatAlgorithm(MemoryBoundedAlgorithm):
    """An algorithm whose real fields are `BlockFloat`s, so that it needs no hint about the data's scale.

    Args:
        bits: w, the bits in each entry, from 2 to 52. The default is ceil(log2 N) + 12, which keeps about 12 bits
            of each term in a sum of N.
        rounding: "nearest" or "stochastic".
    """

    bits: int | None = checked(whole, 2, 52, default=None)
    rounding: Rounding = checked(one_of, tuple(BlockFloat.kernels), default="nearest")

    def word_length(self, n: int) -> int:
        """w, for sums of n terms."""
        return min(52, (n - 1).bit_length() + 12) if self.bits is None else self.bits

    def numbers(self, shape: int | tuple[int, ...], n: int, per_pass: bool = False) -> BlockFloat | Float:
        """The format of sums of n terms, each of which matters however small it is beside the others.

        Each entry has an exponent of its own, unless `bits` is given.
        """
        if self.bits is None and Float(shape, 11, 52).size > 1:
            return Float(shape, 11, self.word_length(n) - 2, rounding=self.rounding, per_pass=per_pass)
        return BlockFloat(shape, self.word_length(n), rounding=self.rounding, per_pass=per_pass)

    def vector(self, shape: int | tuple[int, ...], n: int, per_pass: bool = False) -> BlockFloat:
        """The format of a field that matters only as a whole, such as a direction. Its entries share one exponent."""
        return BlockFloat(shape, self.word_length(n), rounding=self.rounding, per_pass=per_pass, as_whole=True)


class SumState(State):
    partial_sum: Array


class ProbeSum(BlockFloatAlgorithm):
    """Adds each sample's contraction to the front of the field `partial_sum`. The other hooks do all the rest.

    A subclass that keeps this `update` can run with `engine="summed"`.
    """

    @adds_to("partial_sum")
    def update(self, state: SumState, x: np.ndarray, step: Step) -> None:
        state.partial_sum[: x.size] += x
