"""Fact 1: any memory-bounded algorithm is a blackboard protocol."""

from typing import Any

from bitarray import frozenbitarray

from streamlb import InputError, MemoryBoundedAlgorithm, Source

from .board import Board
from .protocol import Protocol
from .simulator import Turn


class StateRelay(Protocol):
    """An (N, T, s) algorithm as an (m, N/m, sT) protocol.

    The machines speak in order, T times round. Each resumes from the board's last s bits, absorbs its own samples,
    and writes the new state. The last message is the algorithm's final state, bit for bit.

    >>> import protocols, streamlb as sl
    >>> stream, algorithm = sl.TensorPCA(d=4, k=4, seed=0).stream(64), sl.PartialTrace(passes=3)
    >>> result = protocols.StateRelay(algorithm=algorithm, machines=8).run(stream)
    >>> result.parameters, result.turns[-1].bits == algorithm.run(stream).state
    (BlackboardParameters(m=8, n=8, b=498), True)

    Args:
        algorithm: the algorithm to simulate.
        engine: as in `MemoryBoundedAlgorithm.run`.
    """

    algorithm: MemoryBoundedAlgorithm
    engine: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.algorithm, MemoryBoundedAlgorithm):
            raise InputError(f"algorithm={self.algorithm!r} is not allowed; give a MemoryBoundedAlgorithm instance")

    @property
    def has_probe(self) -> bool:
        """Whether it can run on a matrix-free stream."""
        return self.algorithm.has_probe

    def lookback(self, shape: tuple[int, ...], n: int) -> int:
        """s."""
        return self.algorithm.describe(shape, self.machines * n).s

    def budget(self, shape: tuple[int, ...], n: int) -> int:
        return self.lookback(shape, n) * int(self.algorithm.count_passes(shape, self.machines * n))

    def length(self, board: Board, turn: Turn) -> int:
        return turn.b // int(self.algorithm.count_passes(turn.shape, turn.m * turn.n))

    def _state(self, board: Board, turn: Turn) -> Any:
        return board[len(board) - self.length(board, turn) :]

    def write(self, shard: Source, board: Board, turn: Turn) -> frozenbitarray:
        bits = self._state(board, turn) if turn.index else None
        t, start, n = turn.index // turn.m, turn.machine * turn.n, turn.m * turn.n
        return self.algorithm.advance(bits, shard, t=t, start=start, n=n, seed=turn.seed, engine=self.engine)

    def estimate(self, board: Board, turn: Turn) -> Any:
        return self.algorithm.finish(self._state(board, turn), shape=turn.shape, n=turn.m * turn.n, seed=turn.seed)
