"""The likelihood protocol of Section 3.5, for a parameter that is known except in one hidden place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamlb.model import BlockFloat, Format, InputError, checked, whole

from ..board import Board
from ..shard import Shard
from ..turn import Turn
from .common import Summarizing, function, plus_share


def _along(tensor: np.ndarray, v: np.ndarray) -> float:
    """⟨tensor, v ⊗ ... ⊗ v⟩."""
    for _ in range(tensor.ndim):
        tensor = tensor @ v
    return float(tensor)


class HideAndSeek(Summarizing):
    """Maximum likelihood when V is `known`, but for the sign of one coordinate at an unknown index.

    Of the paper's 2d candidates (an index and a sign), d are `known` itself. So a machine writes d numbers, the log
    likelihood ratios of each single flip against `known`, and b = d w + 11. Their sums are sufficient, so the
    protocol needs no more samples than one machine that held them all. The estimate is the likeliest candidate.

    >>> import numpy as np, protocols, streamlb as sl
    >>> problem = sl.TensorPCA(d=8, k=4, snr=1.0, seed=0)
    >>> known = problem.truth * np.where(np.arange(8) == 5, -1, 1)
    >>> result = protocols.HideAndSeek(machines=4, known=known).run(problem.stream(64))
    >>> np.array_equal(result.estimate, problem.truth)
    True

    Args:
        known: the vector of length d, as `log_likelihood` takes it.
        log_likelihood: `f(samples, v)` gives each sample's finite log likelihood, or their sum. The default is for a
            positive multiple of v ⊗ ... ⊗ v in white Gaussian noise of any scale: Tensor PCA, or a mean.
        bits: w, from 2 to 52. Rounding is stochastic.
    """

    known: Any
    log_likelihood: Callable[[np.ndarray, np.ndarray], Any] | None = checked(function, default=None)
    bits: int = checked(whole, 2, 52, default=16)

    def __post_init__(self) -> None:
        super().__post_init__()
        known = np.asarray(self.known)
        if known.ndim != 1 or known.dtype.kind not in "iuf" or not (known.size and np.isfinite(known).all()):
            raise InputError(f"known={self.known!r} is not allowed; give a vector of finite numbers, such as ±1")
        self._set(known=tuple(map(float, known)))

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        d = len(self.known)
        if self.log_likelihood is None and set(shape) != {d}:
            raise InputError(f"the samples have shape {shape}, not ({d}, ..., {d}); give their log_likelihood=")
        return {"ratios": BlockFloat(d, self.bits, rounding="stochastic")}

    def _flipped(self, index: int) -> np.ndarray:
        """`known` with one sign changed, or with none for index -1."""
        return np.asarray(np.where(np.arange(len(self.known)) == index, -1.0, 1.0) * self.known)

    def write(self, shard: Shard, board: Board, turn: Turn) -> dict[str, Any]:
        candidates = range(-1, len(self.known))
        if self.log_likelihood is None:
            mean, scale = shard.average(), max(map(abs, self.known)) or 1.0
            scores = np.array([_along(mean, self._flipped(at) / scale) for at in candidates])
        else:
            scores = np.zeros(len(candidates))
            for block in shard.blocks():
                scores += [np.sum(self.log_likelihood(block.copy(), self._flipped(at))) for at in candidates]
        return {"ratios": scores[1:] - scores[0]}

    def summarize(self, board: Board, turn: Turn) -> Any:
        return plus_share(turn.summary, board.last.fields.ratios, turn)

    def estimate(self, board: Board, turn: Turn) -> np.ndarray:
        return self._flipped(int(np.argmax(turn.summary)) if turn.summary.max() > 0 else -1)
