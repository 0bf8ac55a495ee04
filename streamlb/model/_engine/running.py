"""A whole run: all the passes over samples that can be reread, and the result at the end."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ..context import complain
from ..data.samples import origins
from ..errors import InputError
from ..result import Profile, Run
from ..state.audit import Loss
from ..validate import whole
from .execution import Execution
from .plan import Plan

ONLY_X = "`update` may read only its `x`, and the other hooks only the state"


def require_apart(plan: Plan, samples: Any) -> None:
    """Refuse hooks that reach the samples by a way of their own, or, if they predict, what those were made from."""
    for held in origins(samples) if "predict" in plan.job else (samples,):
        plan.guard.require_apart(held, ONLY_X)


class Observer:
    """The user's `observe`, and how often it is due within a pass."""

    def __init__(self, observe: Callable[..., Any] | None, every: int | None) -> None:
        if every is not None and observe is None:
            raise InputError(f"every={every!r} has no effect without observe=; give a function to call")
        if observe is not None and not callable(observe):
            raise InputError(f"observe={observe!r} is not allowed; give a function of (state) or (state, step)")
        self.every = None if every is None else whole("every", every)
        self._observe, self._wants_step = observe, observe is not None and _needs_two_arguments(observe)

    def show(self, execution: Execution, t: int, i: int) -> None:
        """Call it with a copy of the state after sample i of pass t."""
        if self._observe is not None:
            step = [execution.step("estimate", t, i)] if self._wants_step else []
            self._observe(execution.memory.snapshot(), *step)


def _needs_two_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    except ValueError:  # some built-ins, such as print, have no signature
        pass
    return False


def make_passes(execution: Execution, source: Any, observer: Observer) -> None:
    """Take the state through every pass."""
    n, every = source.n, observer.every
    for t in range(execution.plan.passes):
        for first in range(0, n, every or n):
            stop = min(first + (every or n), n)
            execution.advance(source.shard(first, stop) if every else source, t, first, vetted=t > 0)
            observer.show(execution, t, stop - 1)


def conclude(execution: Execution, n: int, losses: Mapping[str, Loss]) -> Run:
    """The result of a run over n samples that has made all its passes, with the warnings that it has earned."""
    plan, memory = execution.plan, execution.memory
    written = [name for name, declared in plan.layout.formats.items() if not declared.per_pass]
    run = Run(
        estimate=execution.estimate(),
        profile=Profile(N=n, T=plan.passes, s=plan.layout.s),
        state=memory.pack(),
        engine=execution.engine,
        lost={name: loss.share for name, loss in losses.items()},
        swallowed=min((losses[name].swallowed if name in losses else 0.0 for name in written), default=0.0),
        saturated=memory.saturations(),
        report=execution.report(),
        rounding_bound=execution.rounding_bound,
        predictions=execution.predictions.before(n) if execution.predictions else None,
    )
    complain(*execution.complaints(run.report, losses))
    return run
