"""What a protocol's hooks are told besides the board."""

import enum
from typing import Any, NamedTuple

import numpy as np
from bitarray import frozenbitarray

from streamlb.model import Coins

from .errors import ProtocolError


class Ending(enum.Enum):
    """What `speaker` returns in place of a machine."""

    DONE = "done"


DONE = Ending.DONE
"""Ends a protocol early. Each machine then fills its budget with zeros, which count in m·b."""


class Origin:
    """The run's own seed, out of a hook's sight: the samples are often made from the same number."""

    __slots__ = ("_seed",)

    def __init__(self, seed: int) -> None:
        self._seed = seed


class Turn(NamedTuple):
    """What a hook is told besides the board. All of it is public."""

    index: int  # type: ignore[assignment]
    """The number of turns before this one."""
    machine: int
    """The speaker; -1 in `speaker` and `estimate`."""
    left: int
    """The bits that the speaker had left when the turn began."""
    length: int
    """The bits of this turn. In the `length` hook, it is the default."""
    summary: Any
    """What `summarize` last returned; None at first."""
    m: int
    n: int
    b: int
    shape: tuple[int, ...]
    """The shape of one sample."""
    origin: Origin
    shared: Coins
    """Public coins that are the same all through the run."""

    @property
    def round(self) -> int:
        """index // m: the number of times that the machines, speaking in order, have all spoken."""
        return self.index // self.m

    @property
    def seed(self) -> int:
        """A public seed for an algorithm or a generator, the same all through the run and independent of the data."""
        return int(self.shared.child(-1).key >> np.uint64(1))

    @property
    def coins(self) -> Coins:
        """Public coins that are new for each turn. They are `shared.child(index)`, so any hook can recall them."""
        return self.shared.child(self.index)


def run_seed(turn: Turn) -> int:
    """The seed given to `run`, for a protocol that must use the very coins of `algorithm.run`."""
    return turn.origin._seed


def frozen(summary: Any) -> Any:
    """A summary in a form that no hook can change, since `write` could otherwise leave a note in it."""
    if isinstance(summary, None | int | float | complex | str | bytes | np.number | np.bool_ | frozenbitarray):
        return summary
    if isinstance(summary, tuple):
        items = map(frozen, summary)
        return summary._make(items) if hasattr(summary, "_make") else tuple(items)
    if isinstance(summary, np.ndarray) and not summary.dtype.hasobject:
        return np.ndarray(summary.shape, summary.dtype, summary.tobytes())
    raise ProtocolError(
        f"summarize returned a {type(summary).__name__}, in which a machine could keep notes off the board; "
        "return numbers, arrays, frozenbitarrays, or tuples of them"
    )
