"""Distributed power iteration: in each round every machine multiplies the public iterate by its own samples."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from bitarray import frozenbitarray

from streamlb.estimators import PartialTrace, convergence, movement
from streamlb.model import (
    BlockFloat,
    ConvergenceWarning,
    Float,
    Format,
    InputError,
    PowerProbe,
    Probe,
    TraceProbe,
    checked,
    complain,
    one_of,
    signed,
    spike_direction,
    unit,
    whole,
)

from ..board import Board
from ..messages import as_layout, decode, encode
from ..shard import Shard
from ..turn import Turn
from .common import Summarizing, plus_share


class _Progress(NamedTuple):
    """How far an iteration has come."""

    iterate: np.ndarray
    total: Any = None
    """The mean, so far, of this round's messages."""
    moved: float = 1.0
    """The squared sine of the last whole round's turn."""

    def after(self, product: np.ndarray, turn: Turn) -> "_Progress":
        """With one more machine's product."""
        total = plus_share(self.total, product, turn)
        if turn.machine < turn.m - 1:
            return self._replace(total=total)
        return _Progress(unit(total), total, movement(self.iterate, total))


class _Centring(NamedTuple):
    """The data's centre, as machine 0's mean plus a shift, and their scale."""

    origin: np.ndarray
    shift: Any
    scale: float


class _PowerIteration(Summarizing):
    iterations: int = checked(whole)
    bits: int = checked(whole, 2, 52)

    def _say_if_unsettled(self, progress: _Progress) -> None:
        report = convergence(progress.moved, self.bits, found=bool(progress.iterate.any()))
        if not report["converged"]:
            text = f"{type(self).__name__} had not converged after {self.iterations} iterations"
            complain(ConvergenceWarning(f"{text}; {report['advice']}"))


def _first_iterate(size: int, turn: Turn) -> np.ndarray:
    return unit(turn.shared.normals(size))


class DistributedTensorPower(_PowerIteration):
    """Iteration (8) for Tensor PCA, u ← (1/N) Σ_i X_i{ψ(u), ·}, with one round for each step.

    A machine writes the mean over its shard, so b = R (d w + 11). Unlike the relay's, its message does not depend
    on the others of its round, and w need not grow with N. It runs on dense and matrix-free streams.
    A run whose last round still turned u warns.

    >>> import protocols, streamlb as sl
    >>> problem = sl.TensorPCA(d=8, k=4, snr=1.0, seed=0)
    >>> result = protocols.DistributedTensorPower(machines=4).run(problem.stream(1024, matrix_free=True))
    >>> problem.success(result.estimate), result.parameters.b
    (True, 1284)

    Args:
        iterations: R.
        bits: w, from 2 to 52. Rounding is stochastic.
        method: "trace" for the partial trace, which for odd k needs one round; or "power" for ψ(u) = u ⊗ ... ⊗ u.
    """

    iterations: int = 12
    bits: int = 12
    method: str = checked(one_of, ("trace", "power"), default="trace")

    _has_probe: ClassVar[bool] = True

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        if len(shape) < 2 or len(set(shape)) > 1:
            raise InputError(
                f"DistributedTensorPower got samples of shape {shape}, and needs tensors of shape (d, ..., d); "
                "for vectors, use DistributedPowerPCA"
            )
        return {"product": BlockFloat(shape[-1], self.bits, rounding="stochastic")}

    def check_samples(self, samples: Any) -> None:
        PartialTrace().check_samples(samples)

    def count_rounds(self, shape: tuple[int, ...], n: int) -> int:
        return 1 if self.method == "trace" and len(shape) % 2 else self.iterations

    def _progress(self, turn: Turn) -> _Progress:
        return turn.summary or _Progress(_first_iterate(turn.shape[-1], turn))

    def _probe(self, turn: Turn) -> Probe:
        if self.method == "power":
            return PowerProbe(self._progress(turn).iterate)
        return TraceProbe() if len(turn.shape) % 2 else TraceProbe(self._progress(turn).iterate)

    def write(self, shard: Shard, board: Board, turn: Turn) -> dict[str, Any]:
        return {"product": shard.average(self._probe(turn))}

    def summarize(self, board: Board, turn: Turn) -> _Progress:
        return self._progress(turn).after(board.last.fields.product, turn)

    def estimate(self, board: Board, turn: Turn) -> np.ndarray:
        if self.method == "power" or len(turn.shape) % 2 == 0:
            self._say_if_unsettled(turn.summary)
        return spike_direction(turn.summary.iterate, len(turn.shape))


class DistributedPowerPCA(_PowerIteration):
    """u ← C u / ‖C u‖, where C is the covariance matrix of all N samples. The estimate is a unit vector.

    In a first round each machine writes its mean and its spread, which fix the centre and the scale of the data.
    So b = 64 d + 14 + R (d w + 11). A run whose last round still turned u by more than 0.001 radians warns.
    Data with no variance gives a zero estimate.

    >>> import numpy as np, protocols
    >>> samples = np.random.default_rng(0).normal(100.0, [1.0, 5.0, 1.0], size=(2000, 3))
    >>> np.abs(protocols.DistributedPowerPCA(machines=4, iterations=10).run(samples).estimate).round(1)
    array([0., 1., 0.])

    Args:
        iterations: R.
        bits: w, from 2 to 52.
    """

    iterations: int = 100
    bits: int = 20

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return {"product": BlockFloat(shape, self.bits)}

    def _opening(self, shape: tuple[int, ...]) -> dict[str, Format]:
        return {"mean": Float(shape, 11, 52), "spread": Float((), 11, 2)}

    def budget(self, shape: tuple[int, ...], n: int) -> int:
        return as_layout(self._opening(shape)).s + self.iterations * as_layout(self.layout(shape, n)).s

    def length(self, board: Board, turn: Turn) -> int:
        return turn.length if turn.round else as_layout(self._opening(turn.shape)).s

    def write(self, shard: Shard, board: Board, turn: Turn) -> dict[str, Any] | frozenbitarray:
        if turn.round == 0:
            first, shift, spread = shard[0], 0.0, 0.0
            for block in shard.blocks():
                shift += ((block - first) / turn.n).sum(axis=0)
                spread = max(spread, np.abs(block - first).max())
            return encode(self._opening(turn.shape), {"mean": first + shift, "spread": spread})
        centring, progress = turn.summary
        u = progress.iterate
        product = np.zeros(u.size)
        for block in shard.blocks():
            centred = ((block - centring.origin - centring.shift) / (centring.scale or 1.0)).reshape(len(block), -1)
            product += (centred @ u) @ centred
        return {"product": (product / turn.n).reshape(turn.shape)}

    def summarize(self, board: Board, turn: Turn) -> tuple[_Centring, _Progress]:
        if turn.round > 0:
            centring, progress = turn.summary
            return centring, progress.after(board.last.fields.product.reshape(-1), turn)
        said = decode(self._opening(turn.shape), board.last.bits)
        if turn.index == 0:
            return _Centring(said.mean, 0.0, said.spread), _Progress(_first_iterate(math.prod(turn.shape), turn))
        centring, progress = turn.summary
        away = said.mean - centring.origin
        scale = max(centring.scale, said.spread, np.abs(away).max())
        return _Centring(centring.origin, centring.shift + away / turn.m, scale), progress

    def estimate(self, board: Board, turn: Turn) -> np.ndarray:
        _, progress = turn.summary
        self._say_if_unsettled(progress)
        return signed(progress.iterate.copy()).reshape(turn.shape)
