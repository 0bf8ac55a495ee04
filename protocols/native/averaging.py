"""Estimating a mean in one round."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlb.model import (
    WORRYING,
    BlockFloat,
    Float,
    Format,
    Rounding,
    RoundingWarning,
    checked,
    complain,
    one_of,
    whole,
)

from ..board import Board
from ..shard import Shard
from ..turn import Turn
from .common import Summarizing, Voting, function, plus_share


class QuantizedAverage(Summarizing):
    """Each machine writes its shard's mean, and the estimate is the mean of those.

    By default each of a sample's D entries has an exponent of its own, so that a small column survives beside a
    large one, and b = 27 D. With `bits=w` they share one exponent, and b = D w + 11.

    >>> import protocols
    >>> result = protocols.QuantizedAverage(machines=2, bits=8).run([[1.0, 8.0], [3.0, 0.0], [5.0, 2.0], [7.0, 2.0]])
    >>> result.estimate, result.parameters.b
    (array([4., 3.]), 27)

    Args:
        bits: w, from 2 to 52.
        rounding: "stochastic" is unbiased, so its errors average out over the machines; or "nearest".
        finish: turns the mean into the estimate, such as a mean matrix into its leading eigenvector.
    """

    bits: int | None = checked(whole, 2, 52, default=None)
    rounding: Rounding = checked(one_of, BlockFloat.kernels, default="stochastic")
    finish: Callable[[np.ndarray], Any] | None = checked(function, default=None)

    def _format(self, shape: tuple[int, ...]) -> BlockFloat | Float:
        if self.bits is None:
            return Float(shape, 11, 15, rounding=self.rounding)
        return BlockFloat(shape, self.bits, rounding=self.rounding)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return {"mean": self._format(shape)}

    def write(self, shard: Shard, board: Board, turn: Turn) -> dict[str, Any]:
        mean = shard.average()
        if turn.machine == 0 and self.bits is not None:
            self._notice_lost_entries(mean.reshape(-1), next(shard.blocks()), turn)
        return {"mean": mean}

    def _notice_lost_entries(self, mean: np.ndarray, block: np.ndarray, turn: Turn) -> None:
        """Warn of an entry whose rounding error, after averaging, is large beside its mean and its sampling error."""
        declared = self._format(turn.shape)
        errors = declared.steps(mean) / math.sqrt(6 * turn.m if declared.is_stochastic else 12)
        sizes = np.maximum(np.abs(mean), np.abs(block).max(axis=0).reshape(-1) / math.sqrt(turn.m * turn.n))
        if (lost := np.flatnonzero((errors > WORRYING * sizes) & (sizes > 0))).size:
            text = f"rounding to bits={self.bits} may move {lost.size} of the mean's entries by over {WORRYING:.0%}"
            complain(RoundingWarning(f"{text}, such as entry {lost[0]}; give more bits, or leave out bits="))

    def summarize(self, board: Board, turn: Turn) -> Any:
        return plus_share(turn.summary, board.last.fields.mean, turn)

    def estimate(self, board: Board, turn: Turn) -> Any:
        mean = turn.summary.copy()
        return mean if self.finish is None else self.finish(mean)


class SignVote(Voting):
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

    bits: int | None = checked(whole, default=None)
    finish: Callable[[np.ndarray], Any] | None = checked(function, default=None)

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
