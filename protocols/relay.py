"""Fact 1: any memory-bounded algorithm is a blackboard protocol."""

from typing import Any, ClassVar

from bitarray import frozenbitarray

from streamlb.model import Handover, InputError, Layout, MemoryBoundedAlgorithm, Refuted, Source, checked, one_of

from .board import Board
from .protocol import Protocol
from .referee import Referee, Rules, Speak
from .shard import Shard
from .turn import Turn, run_seed


class StateRelay(Protocol):
    """An (N, T, s) algorithm as an (m, N/m, sT) protocol.

    The machines speak in order, T times round. Each resumes from the board's last s bits, absorbs its own samples,
    and writes the new state. The last message is the algorithm's final state, bit for bit.

    >>> import protocols, streamlb as sl
    >>> stream, algorithm = sl.TensorPCA(d=4, k=4, snr=4).stream(64), sl.PartialTrace(passes=6)
    >>> result = protocols.StateRelay(algorithm=algorithm, machines=8).run(stream)
    >>> result.parameters, result.last_message == algorithm.run(stream).state
    (BlackboardParameters(m=8, n=8, b=996), True)

    Args:
        algorithm: the algorithm to simulate.
        engine: as in `MemoryBoundedAlgorithm.run`.
    """

    algorithm: MemoryBoundedAlgorithm
    engine: str = checked(one_of, ("auto", "numba", "python"), default="auto")

    last_message_is: ClassVar[str] = "The estimate is made from this last message alone."

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.algorithm, MemoryBoundedAlgorithm):
            raise InputError(f"algorithm={self.algorithm!r} is not allowed; give a MemoryBoundedAlgorithm instance")

    @property
    def _has_probe(self) -> bool:
        """Whether it can run on a matrix-free stream."""
        return self.algorithm._has_probe

    def _reads_matrix_free(self, shape: tuple[int, ...], n: int) -> bool:
        return self.algorithm._reads_matrix_free(shape, n)

    def _refutation(self, shape: tuple[int, ...], n: int, predict: bool = False) -> Refuted | None:
        return self.algorithm._refutation(shape, n)

    def check_samples(self, samples: Any) -> None:
        self.algorithm.check_samples(samples)

    def layout(self, shape: tuple[int, ...], n: int) -> Layout:
        return self.algorithm.describe(shape, self.machines * n)

    def count_rounds(self, shape: tuple[int, ...], n: int) -> int:
        return self.algorithm.count_passes(shape, self.machines * n)

    def lookback(self, shape: tuple[int, ...], n: int) -> int:
        return 0

    def write(self, shard: Shard, board: Board, turn: Turn) -> frozenbitarray:
        bits = board.last.bits if turn.index else None
        start, total = turn.machine * turn.n, turn.m * turn.n
        return self.algorithm.advance(
            bits, shard, t=turn.round, start=start, n=total, seed=run_seed(turn), engine=self.engine, assume=True
        )

    def _speak_locally(self, rules: Rules, source: Source) -> Speak:
        if type(self) is not StateRelay:  # a subclass may write, or order the turns, in a way of its own
            return super()._speak_locally(rules, source)
        run = Handover(self.algorithm, source, rules.seed, self.engine)

        def speak(referee: Referee, turn: Turn) -> frozenbitarray:
            last, start = referee.record.last, turn.machine * turn.n
            return run.advance(last and last[-1], turn.round, start, start + turn.n)

        return speak

    def estimate(self, board: Board, turn: Turn) -> Any:
        bits = board.last.bits if turn.b else frozenbitarray()
        return self.algorithm.finish(bits, shape=turn.shape, n=turn.m * turn.n, seed=run_seed(turn))
