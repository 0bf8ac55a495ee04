"""Protocols in which each machine writes the signs of its shard's mean, at entries that follow from the board."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlb.model import Bits, Format, real, whole

from ..board import Board
from ..shard import Shard
from ..turn import Turn
from .common import Summarizing, optional_function

_SUREST = 3.0  # no vote is trusted beyond this many standard deviations, in case snr was overstated


class _Voting(Summarizing):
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


class SignVote(_Voting):
    """Each machine writes the signs of its shard's mean, one bit for each entry.

    The estimate is each entry's mean vote, from -1 to 1, whose sign is the majority's. Under noise of standard
    deviation σ, its expectation is 2 Φ(μ √n / σ) - 1. An entry that nobody voted on is 0.

    >>> import protocols
    >>> result = protocols.SignVote(machines=4).run([[1.0, -8.0], [3.0, -1.0], [-5.0, -2.0], [7.0, -2.0]])
    >>> result.transcript.to01(), result.estimate
    ('10100010', array([ 0.5, -1. ]))

    Args:
        bits: b, if a machine is to vote on only that many entries. The machines then take the entries in rotation,
            so no index is written.
        finish: turns the mean votes into the estimate.
    """

    bits: int | None = None
    finish: Callable[[np.ndarray], Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(bits=None if self.bits is None else whole("bits", self.bits))
        optional_function("finish", self.finish)

    def _entries(self, turn: Turn) -> np.ndarray:
        return (turn.machine * turn.b + np.arange(turn.b)) % math.prod(turn.shape)

    def summarize(self, board: Board, turn: Turn) -> np.ndarray:
        """Each entry's net vote, and its number of votes."""
        tally = turn.summary.copy() if turn.index else np.zeros((2, math.prod(turn.shape)), np.int64)
        entries = self._entries(turn)
        tally[0, entries] += 2 * board.last.fields.positive - 1
        tally[1, entries] += 1
        return tally

    def estimate(self, board: Board, turn: Turn) -> Any:
        votes = (turn.summary[0] / np.maximum(turn.summary[1], 1)).reshape(turn.shape)[()]
        return votes if self.finish is None else self.finish(votes)


class SparseSearch(_Voting):
    """Find the one entry of D with a positive mean, by voting only on the entries that are likeliest so far.

    Each machine writes the signs of its mean at the b entries of highest posterior probability, given the board.
    Those entries follow from the board, so no index is written. A wrong entry is dropped after about 1 / (nλ²) votes,
    so m·b of order D suffices where a fixed rotation of votes needs D log D. That is the order of Proposition 4,
    for the 1-sparse prior (13). The estimate is 1 at the likeliest entry and 0 elsewhere.

    >>> import numpy as np, protocols
    >>> samples = np.random.default_rng(0).normal(np.eye(1, 50, 37)[0], size=(200, 50))
    >>> int(protocols.SparseSearch(machines=200, bits=4).run(samples).estimate.argmax())
    37

    Args:
        bits: b; at most D are used.
        snr: λ, the mean of that entry in units of the noise's standard deviation. It only weighs the votes.
    """

    bits: int = 8
    snr: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(bits=whole("bits", self.bits), snr=real("snr", self.snr, 0, above=True))

    def _scores(self, turn: Turn) -> np.ndarray:
        """Each entry's log likelihood ratio. At first it is noise too small to outweigh a vote, to break ties."""
        return turn.summary if turn.index else 1e-9 * self._edge(turn) * turn.shared.normals(math.prod(turn.shape))

    def _edge(self, turn: Turn) -> float:
        """2p - 1, where p is the chance that a vote on the true entry is 1."""
        return math.erf(min(self.snr * math.sqrt(turn.n), _SUREST) / math.sqrt(2))

    def _entries(self, turn: Turn) -> np.ndarray:
        scores = self._scores(turn)
        cut = np.partition(scores, -turn.b)[-turn.b]  # argpartition's choice among ties may vary with the processor
        return np.concatenate([np.flatnonzero(scores > cut), np.flatnonzero(scores == cut)])[: turn.b]

    def summarize(self, board: Board, turn: Turn) -> np.ndarray:
        scores, edge = self._scores(turn).copy(), self._edge(turn)
        scores[self._entries(turn)] += np.where(board.last.fields.positive, math.log1p(edge), math.log1p(-edge))
        return scores

    def estimate(self, board: Board, turn: Turn) -> np.ndarray:
        return np.eye(1, turn.summary.size, int(np.argmax(turn.summary))).reshape(turn.shape)
