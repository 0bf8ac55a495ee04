"""A run whose state is handed on as s bits between the ranges of its samples, all in one process."""

from typing import Any

from bitarray import bitarray, frozenbitarray

from .._engine.execution import Execution
from .._engine.plan import Plan
from ..context import complain
from ..data.samples import Source


class Handover:
    """Does what successive calls of `algorithm.advance` do, with the plan and the checks made once.

    The bits that are handed in replace every field, so only the audit of rounding outlasts a range.
    """

    def __init__(self, algorithm: Any, source: Source, seed: int, engine: str) -> None:
        self._source, self._execution = (
            source,
            Execution(Plan.of(algorithm, source.sample_shape, source.n), seed, engine),
        )

    def advance(self, bits: bitarray | None, t: int, start: int, stop: int) -> frozenbitarray:
        """Take s bits through samples start to stop - 1 of pass t. The ranges come in order, and the first has None."""
        execution = self._execution
        plan, memory = execution.plan, execution.memory
        if bits is not None:
            plan.layout.codec.unpack(bits, memory.words)
        execution.advance(self._source.shard(start, stop), t, start, vetted=t > 0)
        if stop == plan.n and t + 1 == plan.passes:
            complain(*execution.complaints(execution.report()))
        return memory.pack()
