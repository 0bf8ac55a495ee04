"""Distributed estimation protocols in the blackboard model (Definition 2 of Dudeja and Hsu)."""

from abc import abstractmethod
from typing import Any

from streamlb import Source
from streamlb.model.parameters import Parameters
from streamlb.model.validate import whole

from .board import Board
from .result import ProtocolRun
from .simulator import Turn, simulate


class Protocol(Parameters):
    """m machines, each holding n samples, take turns to write on a public board until each has written b bits.

    A subclass writes `budget`, `write` and `estimate`. By default each machine speaks once, in order. Who speaks,
    and for how many bits, is decided from the board alone, since a message's length would otherwise be
    information that is not paid for.

    Args:
        machines: m, which must divide N.
    """

    machines: int

    def __post_init__(self) -> None:
        self._set(machines=whole("machines", self.machines))

    @abstractmethod
    def budget(self, shape: tuple[int, ...], n: int) -> int:
        """b, given one sample's shape and the number n of samples on each machine."""

    def speaker(self, board: Board, turn: Turn) -> int:
        """The machine that writes next, from 0 to m - 1."""
        return turn.index % turn.m

    def length(self, board: Board, turn: Turn) -> int:
        """How many bits `turn.machine` writes now: by default, all that it has left."""
        return turn.left

    @abstractmethod
    def write(self, shard: Source, board: Board, turn: Turn) -> Any:
        """The speaker's bits, from its own samples and the board: a bitarray, 0s and 1s, or one bit."""

    @abstractmethod
    def estimate(self, board: Board, turn: Turn) -> Any:
        """The answer, from the full board alone."""

    def lookback(self, shape: tuple[int, ...], n: int) -> int | None:
        """How many of the latest bits the hooks ever read, if not all. It lets a run discard the rest."""
        return None

    def run(self, samples: Any, *, seed: int = 0, transcript: str = "keep") -> ProtocolRun:
        """Deal out the samples in consecutive shards, and run the protocol to its end.

        Args:
            samples: an array, a table or a stream, with one sample to a row.
            seed: fixes the public coins.
            transcript: "keep", or "discard" to keep only the counts.
        """
        return simulate(self, Source.of(samples), seed, transcript)
