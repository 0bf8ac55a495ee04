"""The summed engine: for an `update` that only adds up Gaussian answers, a whole pass is drawn at once."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..context import raise_if_stopped
from ..data.samples import Source
from ..data.streams import MatrixFreeStream
from ..errors import InputError
from ..state.formats import BlockFloat, Float, Format
from ..state.layout import Memory
from ..validate import MAX_ARRAY_BYTES
from .commit import commit
from .execution import Execution
from .plan import Plan
from .python_engine import State

F = TypeVar("F", bound=Callable[..., Any])

_LOOSEST_BOUND = 2.0**-8
_adding_updates: dict[Callable[..., Any], str] = {}


def adds_to(field: str) -> Callable[[F], F]:
    """Vouch that an `update` does nothing but add its `x` to the front of this field."""

    def vouch(update: F) -> F:
        _adding_updates[update] = field
        return update

    return vouch


def summed_field(algorithm: Any) -> str | None:
    """The field to which the algorithm adds its probe's answers, if that is all that its `update` does."""
    return _adding_updates.get(type(algorithm).update) if algorithm._has_probe else None


def rounding_bound(name: str, declared: Format | None, n: int) -> float:
    """How far n roundings can move a sum, as a share of its largest partial sum."""
    if isinstance(declared, BlockFloat):
        bits = declared.bits
    elif isinstance(declared, Float) and declared.exponent >= 8:
        bits = declared.mantissa + 2
    else:
        raise InputError(
            f"field '{name}' is {declared!r}, and engine='summed' can bound its rounding only at a floating scale; "
            "declare it with self.vector(shape, n), or leave out engine='summed'"
        )
    bound = n * 2.0 ** (1 - bits) * (2 if declared.is_stochastic else 1)  # half a step each time, or a whole one
    if bound > _LOOSEST_BOUND:
        enough = bits + math.ceil(math.log2(bound / _LOOSEST_BOUND))
        raise InputError(
            f"rounding {n:,} additions to {bits} bits could move field '{name}' by {bound:.2g} of its size, and "
            f"engine='summed' does not simulate that, so it allows at most 2^-8; "
            + (f"give bits={enough} or more" if enough <= 52 else "use fewer samples")
            + ", or leave out engine='summed'"
        )
    return bound


def summable(stream: Any) -> MatrixFreeStream:
    """The samples, if their sums can be drawn."""
    if not isinstance(stream, MatrixFreeStream):
        raise InputError(
            f"the samples are a {type(stream).__name__}, and engine='summed' draws each pass from a law that it "
            "knows; give problem.stream(n, matrix_free=True), or leave out engine='summed'"
        )
    return stream


class SummedExecution(Execution):
    """The sum of N answers has the law of √N times one answer, from a sample whose signal is √N times as strong.

    That sample is read matrix-free. If that refuses a probe, the run starts again on a sample that is formed whole.
    """

    def __init__(
        self, plan: Plan, seed: int, stream: MatrixFreeStream, every: int | None, observed: bool = False
    ) -> None:
        field = summed_field(plan.algorithm)
        if field is None or plan.probes_each_sample:
            raise InputError(
                f"{type(plan.algorithm).__name__} does more with a sample than add up one probe's answers, so its "
                "passes cannot be summed; inherit `update` from sl.ProbeSum, or leave out engine='summed'"
            )
        if every is not None:
            raise InputError(f"every={every} asks for states within a pass, and a summed pass has none; leave it out")
        super().__init__(plan, seed, "python")
        self.engine, self._field = "summed", field
        self.rounding_bound = rounding_bound(field, plan.layout.formats.get(field), plan.n)
        self._pooled, self._observed = stream.pooled(), observed
        self._whole: Source | None = None
        self._begin()

    def _begin(self) -> None:
        self.memory, self._matrix_free = Memory(self.plan.layout), Source(self._pooled)
        self._refused_at: int | None = None

    def advance(self, source: Any, t: int, first: int, vetted: bool = False) -> None:
        """Make the whole of pass t."""
        if t == 0 and self._observed:  # an observer must not see passes that are then given up
            for unseen in range(self.plan.passes):
                self._pass_or_start_again(unseen)
            self._begin()
        self._pass_or_start_again(t)
        self.reached(t, self.plan.n)

    def _pass_or_start_again(self, t: int) -> None:
        """A refusal may depend on the noise. So that the law is kept, only a sample with the same refusal will do."""
        if self._make_pass(t):
            return
        for draw in itertools.count():
            self._whole = Source(self._pooled.formed(draw)[:])
            self._begin()
            for again in range(t + 1):
                self._make_pass(again)
            if self._refused_at == t:
                return

    def _pooled_answer(self, t: int) -> np.ndarray | None:
        """The pooled sample's answer in pass t, or None if it must be formed for that."""
        answers = None
        if self._refused_at is None:
            try:
                answers = self._feed(self._matrix_free, t).read(0, 1)
            except InputError:
                if 8 * math.prod(self.plan.shape) > MAX_ARRAY_BYTES:
                    raise
                self._refused_at = t
        return answers if self._whole is None else self._feed(self._whole, t).read(0, 1)

    def _make_pass(self, t: int) -> bool:
        raise_if_stopped()
        self.start_pass(t)
        if t == 0 or not self._call("idle", t, 0):
            if (answers := self._pooled_answer(t)) is None:
                return False
            (answer,) = answers
            state, where = State(self.memory, "update"), f"the sum of pass {t}"
            total = getattr(state, self._field)
            if total.ndim != 1 or total.size < answer.size or not total.flags.writeable:
                raise InputError(
                    f"the probe answers with {answer.size:,} numbers, which update cannot add to field "
                    f"'{self._field}'; declare it as a vector of at least that length, and not per_pass"
                )
            total[: answer.size] += math.sqrt(self.plan.n) * answer
            commit(self.memory, state, self.step("update", t, 0).coins, where)
        self.end_pass(t)
        return True
