"""Fitted exponents."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

EXPONENTS = {
    "eta": "N",
    "tau": "T",
    "mu": "s",
    "m": "m",
    "n": "n",
    "b": "b",
    "total": "product",
    "total_n": "product_n",
    "mu_words": "words",
    "total_words": "product_words",
    "total_aside": "product_aside",
}
"""From each exponent to the column whose growth it measures."""

RESTS_ON = {
    "T": ("tau", "total", "total_words", "total_aside"),
    "s": ("mu", "mu_words", "total", "total_words", "total_aside"),
    "b": ("b", "total", "total_n"),
}
"""The exponents that mean nothing once a resource grows exponentially."""

LOGARITHMS = {"T": "T", "word_length": "the word length"}
"""The factors of N·T·s that a caller may say grow only as logarithms, and their names in a sentence."""

REPLICATES = 4000
"""The size of the bootstrap behind each interval."""


class Exponent(NamedTuple):
    """A fitted power: ln y = intercept + value · ln d. The interval covers the noise of the trials, and no more."""

    value: float
    low: float
    high: float
    intercept: float = 0.0

    def moved(self, by: float) -> "Exponent":
        """The exponent of the same quantity times d to an exactly known power."""
        return Exponent(self.value + by, self.low + by, self.high + by, self.intercept)

    def __str__(self) -> str:
        return "{:.2f} [{:.2f}, {:.2f}]".format(
            *(round(number, 2) + 0.0 for number in (self.value, self.low, self.high))
        )


@dataclass(frozen=True)
class Fit:
    """The exponents, as attributes.

    An algorithm has `eta` (N), `tau` (T), `mu` (s) and `total` (N·T·s). `mu_words` and `total_words` count s in words,
    and `total_aside` leaves out the factors that `measure` was told are logarithms. A protocol has `eta`, `m`, `n`,
    `b`, `total` (m·b) and `total_n` (m·b·n).

    Attributes:
        sizes: the sizes that were fitted, which are those with a threshold.
        exponential: the resources that grow exponentially. No power is fitted to them, or to a product of them.
    """

    exponents: dict[str, Exponent]
    sizes: tuple[float, ...] = ()
    exponential: tuple[str, ...] = ()

    @classmethod
    def restored(cls, saved: dict[str, Any], slopes: pd.DataFrame) -> "Fit":
        """From the plain data that a store holds, and the study's local slopes."""
        exponents = {name: Exponent(*numbers) for name, numbers in saved["exponents"].items()}
        sizes = sorted({*slopes["start"].tolist(), *slopes["stop"].tolist()})
        return cls(exponents, tuple(sizes), tuple(saved.get("exponential", ())))

    def __getattr__(self, name: str) -> Exponent:
        exponents = vars(self).get("exponents", {})
        if name not in exponents:
            causes = [resource for resource in self.exponential if name in RESTS_ON[resource]]
            cause = f", as {causes[0]} grows exponentially" if causes else ""
            raise AttributeError(f"this fit has no exponent {name!r}{cause}; it has {', '.join(exponents)}")
        return exponents[name]

    def __dir__(self) -> list[str]:
        return ["exponents", "sizes", "exponential", *self.exponents]

    def __repr__(self) -> str:
        parts = [f"{name}={exponent}" for name, exponent in self.exponents.items()]
        parts += [f"exponential={self.exponential}"] if self.exponential else []
        return f"Fit({', '.join(parts)}, sizes={self.sizes})"
