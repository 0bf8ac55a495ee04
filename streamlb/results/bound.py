"""A theorem set beside a measurement."""

from dataclasses import dataclass
from typing import Any

from ..theory.hypotheses import Check
from .fit import Exponent


@dataclass(frozen=True)
class Bound:
    """An asymptotic lower bound beside a measurement, which can lie near it or far from it but cannot test it.

    Attributes:
        counts: the product that the bound limits.
        exponent: the power of d that this product must reach.
        measured: the power that it was measured to have.
        checks: for each hypothesis, its text, whether the experiment meets it (None: cannot tell), and why.
        in_words: `measured` with s counted in words; None for a protocol.
        aside: `measured` without the factors that `measure` was told are logarithms; None if it was told of none.
        follows: the exponent of the fit that differs from `compared` by a power of λ at most.
        has_phases: whether the paper's phase diagram describes the problem.
    """

    name: str
    statement: str
    counts: str
    caveat: str
    exponent: float
    measured: Exponent | None
    checks: list[Check]
    in_words: Exponent | None = None
    follows: str = ""
    has_phases: bool = True
    aside: Exponent | None = None

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Bound":
        """From the plain data that a store holds."""
        exponents = {name: Exponent(*saved[name]) for name in ("measured", "in_words", "aside") if saved.get(name)}
        fields: dict[str, Any] = saved | exponents | {"checks": [Check(*check) for check in saved["checks"]]}
        if saved.get("follows") == "total_words":  # 0.2.0 set the word length aside without being told to
            fields["follows"] = "total"
        return cls(**fields)

    @property
    def compared(self) -> Exponent | None:
        """The measured exponent that is set beside the bound's."""
        return self.aside or self.measured

    @property
    def distance(self) -> float | None:
        """How far `compared` lies above the bound's exponent."""
        return None if self.compared is None else self.compared.value - self.exponent

    @property
    def met(self) -> bool | None:
        """Whether the experiment meets all the hypotheses; None if that cannot be told."""
        verdicts = {check.met for check in self.checks}
        return False if False in verdicts else True if verdicts == {True} else None
