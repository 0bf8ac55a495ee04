"""The choice of word length that the built-in estimators share."""

from typing import Any

import numpy as np

from ..model import BlockFloat, Float, MemoryBoundedAlgorithm
from ..model.parameters import checked
from ..model.state.formats import Rounding
from ..model.validate import one_of, whole
from ..model.vectors import unit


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


def movement(before: Any, after: Any) -> float:
    """The squared sine of the angle between two iterates; 0 if either is zero."""
    a, b = unit(before), unit(after)
    return float(np.sum((b - np.vdot(a, b) * a) ** 2)) if a.any() else 0.0
