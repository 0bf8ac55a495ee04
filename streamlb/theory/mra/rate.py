"""Theorem 1 of Bandeira, Rigollet and Weed as data. The paper's s is `bandwidth`."""

import math
from dataclasses import dataclass, field

from ...model.validate import real, whole
from ...problems.mra.orbit import check_sigma


@dataclass(frozen=True, kw_only=True)
class MinimaxRate:
    """The minimax rate over T_s. It is asymptotic, and its constants are not stated.

    >>> MINIMAX_RATE.exponent(bandwidth=3), MINIMAX_RATE.error(sigma=2, n=100, bandwidth=2)
    (5, 0.8)

    Attributes:
        name: its name in the paper.
        statement: the result in a sentence.
        hypotheses: its conditions, in words.
    """

    name: str
    statement: str = field(repr=False)
    hypotheses: tuple[str, ...] = field(repr=False)

    def exponent(self, bandwidth: int) -> int:
        """2s - 1, the power of σ in the error. The number of samples needed has twice that."""
        return 2 * whole("bandwidth", bandwidth, 2) - 1

    def error(self, sigma: float, n: int, bandwidth: int) -> float:
        """σ^(2s - 1) / √n, with no constant."""
        return check_sigma(sigma) ** self.exponent(bandwidth) / math.sqrt(whole("n", n))

    def samples(self, sigma: float, error: float, bandwidth: int) -> float:
        """The n at which the rate equals `error`."""
        return (self.error(sigma, 1, bandwidth) / real("error", error, 0, above=True)) ** 2

    def hard_constant(self, bandwidth: int) -> float:
        """The limit of `cramer_rao` / σ^(2s - 1) for `hard_pair`'s signals. This is not in the paper."""
        s = whole("bandwidth", bandwidth, 2, 64)
        return math.sqrt(4 ** (2 * s - 2) * math.factorial(s) * math.factorial(s - 1) / (s**2 + (s - 1) ** 2))


MINIMAX_RATE = MinimaxRate(
    name="Theorem 1 of Bandeira, Rigollet and Weed",
    statement="Over T_s, the least worst-case mean of ρ is of order σ^(2s-1)/√n, and the modified MLE attains it.",
    hypotheses=(
        "shifts are continuous, and 2 <= s <= d/2",
        "the signal has no frequency above s",
        "each nonzero Fourier coefficient has a modulus in [1/c, c] (Assumption 1)",
        "the signal has a norm of at most 1, and σ >= 1",
        "n grows while σ and d stay fixed",
    ),
)
