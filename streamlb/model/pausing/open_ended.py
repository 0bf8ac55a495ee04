"""A one-pass run whose N is not known until its samples end."""

from bitarray import bitarray

from .._engine.execution import Execution
from .._engine.plan import Plan
from .._leaks.reach import Reach
from ..data.samples import Source
from ..errors import InputError
from ..state.audit import audit_stride
from ..step import Step

_FIRST_HORIZON = 128


def require_one_pass(plan: Plan) -> None:
    """Refuse an algorithm that would have to reread samples which come only once, or whose end is not known."""
    if plan.passes > 1:
        raise InputError(
            f"{type(plan.algorithm).__name__} makes {plan.passes} passes, so it must know N and reread the samples, "
            "which a one-shot iterator cannot give; use list(...) or an array, or call start(shape, n=) and feed "
            "them once for each pass"
        )


class _EarlyStep(Step):
    __slots__ = ()

    @property
    def N(self) -> int:
        raise InputError("step.N was read before the samples had ended, when N is not known; give their number as n=")


class OpenEnded(Execution):
    """Its plan is made for the most samples that may come. `n` is set once they have ended."""

    n: int | None = None

    def __init__(self, plan: Plan, seed: int, engine: str, bits: bitarray | None = None) -> None:
        require_one_pass(plan)
        # Compiled code could read step.N unnoticed. In Python the reading itself raises.
        may_read_n = "N" in Reach(type(plan.algorithm), entries=[*plan.job, "probe"]).names
        super().__init__(plan, seed, "python" if may_read_n else engine, bits)

    def step(self, hook: str, t: int, i: int) -> Step:
        if self.n is None:
            return _EarlyStep(*super().step(hook, t, i))
        return super().step(hook, t, min(i, self.n - 1))._replace(N=self.n)

    def advance(self, source: Source, t: int, first: int, vetted: bool = False) -> None:
        """As ever, but no range ends the pass."""
        if first == 0:
            self.start_pass(t)
        start = first
        while start < first + source.n:
            # Audits thin out as the run grows, at places that do not depend on how its samples were cut.
            horizon = max(_FIRST_HORIZON, 1 << start.bit_length())
            stop = min(horizon, first + source.n)
            self.audit_stride = audit_stride(horizon, 1, self.plan.layout.changing_words)
            self.absorb(source.shard(start - first, stop - first), t, start, vetted)
            start = stop
