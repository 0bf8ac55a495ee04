"""What a run of a protocol returns."""

from dataclasses import dataclass, field
from typing import Any

from bitarray import frozenbitarray

from .board import Turns


@dataclass(frozen=True)
class BlackboardParameters:
    """The parameters of Definition 2: m machines, n samples on each, and b bits written by each."""

    m: int
    n: int
    b: int


@dataclass(frozen=True, eq=False)
class ProtocolRun:
    """The outcome of `Protocol.run`."""

    estimate: Any
    parameters: BlackboardParameters
    transcript: frozenbitarray | None = field(repr=False)
    """All m·b bits, or None if they were discarded."""
    turns: Turns
    """Who wrote which bits."""
    last_message: frozenbitarray = field(repr=False)
    """The bits of the last turn, which are kept even if the transcript is not."""

    @property
    def resources(self) -> dict[str, int]:
        """N, m, n, b, and the total communication m·b as "product"."""
        m, n, b = self.parameters.m, self.parameters.n, self.parameters.b
        return {"N": m * n, "m": m, "n": n, "b": b, "product": m * b}
