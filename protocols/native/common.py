"""What the native protocols share."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from streamlb.model import Bits, Format, InputError

from ..board import Board
from ..protocol import Protocol
from ..shard import Shard
from ..turn import Turn


class Summarizing(Protocol):
    """A protocol that reads each message once, into its summary, so that a run need not hold the board."""

    def lookback(self, shape: tuple[int, ...], n: int) -> int:
        return 0


class Voting(Summarizing):
    """Each machine writes the signs of its shard's mean, at entries that follow from the board."""

    bits: int | None

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return {"positive": Bits(min(self.bits or math.prod(shape), math.prod(shape)))}

    @abstractmethod
    def _entries(self, turn: Turn) -> np.ndarray:
        """The b entries on which the speaker votes."""

    def write(self, shard: Shard, board: Board, turn: Turn) -> np.ndarray:
        means = shard.average().reshape(-1)[self._entries(turn)]
        # A public coin speaks for a zero, so that it favours neither side.
        return np.where(means == 0, turn.coins.normals(means.size) if not means.all() else 0, means) > 0


def function(name: str, value: Any) -> Any:
    """A parameter that must be callable."""
    if not callable(value):
        raise InputError(f"{name}={value!r} is not allowed; give a function, or None")
    return value


def plus_share(total: Any, value: Any, turn: Turn) -> Any:
    """The running mean of a round's messages: `total` (ignored at the round's first turn) plus value / m."""
    return value / turn.m if turn.machine == 0 else total + value / turn.m
