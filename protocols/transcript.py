"""A finished board, apart from the code that wrote it."""

from dataclasses import dataclass, field

import numpy as np
from bitarray import frozenbitarray

from streamlb.model import Layout

from .board import Record, Turns


@dataclass(frozen=True)
class BlackboardParameters:
    """The parameters of Definition 2: m machines, n samples on each, and b bits written by each."""

    m: int
    n: int
    b: int


@dataclass(frozen=True, eq=False)
class Transcript:
    """All m·b bits of a run, with who wrote them and how to decode them."""

    protocol: str
    """The protocol and its parameters, as text for people to read."""
    parameters: BlackboardParameters
    shape: tuple[int, ...]
    """The shape of one sample."""
    seed: int
    estimate_text: str
    """A shortened print of the estimate. `protocol.estimate_from(transcript)` gives the estimate itself."""
    _record: Record = field(repr=False)
    ending: str = ""
    """What the protocol has to say of its last message."""
    bits_sent: int | None = None
    """The bits before the zeros that follow `DONE`; None if a stored transcript does not say."""

    @property
    def bits(self) -> frozenbitarray:
        """The board."""
        assert isinstance(self._record.bits, frozenbitarray)
        return self._record.bits

    @property
    def turns(self) -> Turns:
        """Who wrote which bits."""
        return Turns(self._record)

    @property
    def layout(self) -> Layout | None:
        """The fields of a message, if the protocol declared them."""
        return self._record.layout

    @property
    def speakers(self) -> np.ndarray:
        """The machine of each turn."""
        return np.array(self._record.machines, np.int64)

    @property
    def lengths(self) -> np.ndarray:
        """The number of bits in each turn."""
        return np.diff(np.array(self._record.starts, np.int64), append=self._record.length)

    def matches(self, record: Record) -> bool:
        """Whether a referee's record has the same bits, turns and layout."""
        ours, theirs = (
            (r.bits, r.machines, r.starts, r.layout and [*r.layout.formats.items()]) for r in (self._record, record)
        )
        return bool(ours == theirs)
