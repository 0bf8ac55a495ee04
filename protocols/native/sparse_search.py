"""An adaptive protocol for the 1-sparse prior (13)."""

import math

import numpy as np

from streamlb.model import checked, real, whole

from ..board import Board
from ..turn import Turn
from .common import Voting

_SUREST = 3.0  # no vote is trusted beyond this many standard deviations, in case snr was overstated


class SparseSearch(Voting):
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

    bits: int = checked(whole, default=8)
    snr: float = checked(real, 0, above=True, default=1.0)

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
