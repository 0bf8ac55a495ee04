"""Scoring a list of candidates a block at a time, with memory as a dial."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ...model import Array, Format, InputError, Int, Source, State, Step
from ...model.parameters import checked
from ...model.validate import whole
from ..precision import BlockFloatAlgorithm
from ..rehearsal import HarmlessOrder

MAX_CANDIDATES = 2**36
_CHANCE = 0.05
"""A best count is evidence if fair coins would give one as good less often than this."""


class Schedule(NamedTuple):
    """How a scan shares out its work."""

    width: int
    """B, the number of candidates in a block."""
    passes: int
    visits: int
    """The number of samples that score each block."""


def _visits(total: int, count: int, width: int) -> int:
    """Each block's share of the visits to samples, where `count` candidates come in blocks of `width`."""
    return max(1, total // ((count + width - 1) // width))


class ScanState(State):
    scores: Array
    """The present block's scores so far."""
    best: float
    index: int
    """The number of the candidate whose merit is `best`."""


class CandidateScan(BlockFloatAlgorithm):
    """Finds the best of C numbered candidates under an additive score, keeping B scores at a time.

    The N T visits to samples are shared equally among the ⌈C/B⌉ blocks, in order, so a block is scored on about
    N T B / C samples, and on all N once T reaches ⌈C/B⌉. More passes than that would add nothing, and are not made.
    The state is B scores, the best score and its index: s = (B + 1) w + ⌈log2 C⌉ + 22 bits, where w allows for
    one block's samples.

    Args:
        block: B. The default is ⌈C / passes⌉, with which every candidate is scored on all the samples.
    """

    block: int | None = checked(whole, 1, 2**62, default=None)

    @abstractmethod
    def require(self, shape: tuple[int, ...]) -> None:
        """Refuse samples of the wrong shape."""

    @abstractmethod
    def count(self, shape: tuple[int, ...]) -> int:
        """C. It is compiled with `update`."""

    @abstractmethod
    def add_scores(self, state: ScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        """Add this sample's score for candidate `first + c` to `state.scores[c]`, for each c below `size`."""

    @abstractmethod
    def candidate(self, index: int, step: Step) -> Any:
        """The estimate that a candidate stands for."""

    def merit(self, score: float, step: Step) -> float:
        """What is maximised, given a candidate's total score."""
        return score

    def schedule(self, shape: tuple[int, ...], n: int) -> Schedule:
        """B, T, and the number of samples that score each block."""
        self.require(shape)
        count = self.count(shape)
        if count > MAX_CANDIDATES:
            raise InputError(
                f"{type(self).__name__} would score about 2^{count.bit_length() - 1} candidates on samples of shape "
                f"{shape}, past the limit of 2^36; use a smaller d or k"
            )
        width = min(self.block or -(-count // self.passes), count)
        passes = min(self.passes, -(-count // width))
        return Schedule(width, passes, _visits(n * passes, count, width))

    def check_samples(self, samples: Any) -> None:
        """Blocks that are scored on different rows can be compared only if the rows' order does no harm."""
        source = Source.of(samples)
        super().check_samples(source)
        unknown = not (source.known_law or source.matrix_free)
        if unknown and self.schedule(source.sample_shape, source.n).visits < source.n:
            HarmlessOrder(algorithm=self).check(source)

    def count_passes(self, shape: tuple[int, ...], n: int) -> int:
        return self.schedule(shape, n).passes

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        width, _, visits = self.schedule(shape, n)
        index = Int((), max(1, (self.count(shape) - 1).bit_length()), signed=False)
        return {"scores": self.vector(width, visits), "best": self.vector((), visits), "index": index}

    def visits(self, state: ScanState, step: Step) -> int:
        """The number of samples that score each block, in a form that compiles."""
        return _visits(step.N * step.T, self.count(step.shape), state.scores.size)

    def update(self, state: ScanState, x: np.ndarray, step: Step) -> None:
        count, width, visits = self.count(step.shape), state.scores.size, self.visits(state, step)
        block, seen = divmod(step.t * step.N + step.i, visits)
        first = block * width
        if first >= count:
            return
        size = min(width, count - first)
        self.add_scores(state, x, step, first, size)
        if seen == visits - 1:
            for c in range(size):
                merit = self.merit(state.scores[c], step)
                if merit > state.best or first + c == 0:
                    state.best, state.index = merit, first + c
                state.scores[c] = 0

    def estimate(self, state: ScanState, step: Step) -> Any:
        if step.t * step.N + step.i + 1 < self.visits(state, step):  # the estimate so far, within the first block
            return self.candidate(int(np.argmax([self.merit(score, step) for score in state.scores])), step)
        return self.candidate(int(state.index), step)

    def report(self, state: ScanState, step: Step) -> dict[str, Any]:
        """`visits` samples scored each block. `converged` is False if N T was too small to reach every block.

        Otherwise it is left out, since a scan that does not know its scores' noise cannot vouch for the winner.
        """
        width, _, visits = self.schedule(step.shape, step.N)
        if step.N * step.T * width >= self.count(step.shape):
            return {"visits": visits}
        advice = "some blocks were never scored; raise block, passes or N"
        return {"visits": visits, "converged": False, "advice": advice}


class CountingScan(CandidateScan):
    """A scan whose scores are sums of ±1, and count by their size whatever their sign.

    By default they are exact, with w = ⌈log2(2 n + 1)⌉ for n samples a block.
    """

    def merit(self, score: float, step: Step) -> float:
        return abs(score)

    def word_length(self, n: int) -> int:
        return min(52, n.bit_length() + 1) if self.bits is None else self.bits

    def report(self, state: ScanState, step: Step) -> dict[str, Any]:
        """`chance` bounds how often fair coins would give any candidate so good a score. Below 0.05, it converged."""
        from scipy.special import betainc

        facts = super().report(state, step)
        visits = facts["visits"]
        heads = (visits + min(state.best, visits)) / 2
        chance = min(1.0, 2 * self.count(step.shape) * float(betainc(heads, visits - heads + 1, 0.5)))
        verdict: dict[str, Any] = {"chance": chance, "converged": chance < _CHANCE}
        if chance >= _CHANCE:
            verdict["advice"] = "no candidate scored better than chance allows, so raise block, passes or N"
        return verdict | facts
