"""The law of an algorithm's estimate, worked out with no trials."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..model import InputError, MemoryBoundedAlgorithm, Source, require_finite, whole
from ..model._engine.plan import Plan
from ..model._markov.chain import Chain
from ..model.validate import finite_law

MAX_SAMPLES = 10**6
_MOST_ROWS = 1000
_MOST_ENTRIES = 2**22


@dataclass(frozen=True, eq=False)
class ExactLaw:
    """What `exact` returns.

    Attributes:
        estimates: each estimate's probability. An array or a list appears as a tuple.
        flow: each state's probability, with a column for each state and a row for each number of samples seen.
            A long pass has evenly spaced rows, at most 1,001. The last row follows `end_pass`.
    """

    estimates: dict[Any, float]
    flow: pd.DataFrame = field(repr=False)

    def plot(self, ax: Any = None) -> Any:
        """Draw the probability of each state after each sample, on `ax` if one is given."""
        from ..presentation.plots.flow import flow  # matplotlib is slow to load

        return flow(self.flow, ax)


def exact(algorithm: MemoryBoundedAlgorithm, probabilities: Mapping[Any, float], n: int) -> ExactLaw:
    """The law of the estimate after one pass over N = n independent samples, from the algorithm's own hooks.

    It averages over `step.coins.integer`, over comparisons of `step.coins.uniform` with a number, and over stochastic
    rounding. It refuses other uses of coins, several passes, probes, and more than 32,768 reachable states.

    >>> import streamlb as sl
    >>> class Heads(sl.MemoryBoundedAlgorithm):
    ...     def layout(self, shape, n):
    ...         return {"count": sl.Int((), bits=2, signed=False)}
    ...     def update(self, state, x, step):
    ...         state.count += x
    ...     def estimate(self, state, step):
    ...         return state.count
    >>> sl.exact(Heads(), {0: 0.25, 1: 0.75}, n=2).estimates
    {0: 0.0625, 1: 0.375, 2: 0.5625}

    Args:
        probabilities: a dict from each sample, a number or a tuple of numbers, to its probability.
    """
    if not isinstance(algorithm, MemoryBoundedAlgorithm):
        raise InputError(f"{algorithm!r} is not an algorithm; give an instance of a MemoryBoundedAlgorithm subclass")
    letters, n = finite_law("probabilities", probabilities), whole("n", n, 1, MAX_SAMPLES)
    source = Source(list(letters))
    plan = Plan.of(algorithm, source.sample_shape, n)
    if plan.passes > 1 or algorithm._has_probe:
        fault = f"makes {plan.passes} passes" if plan.passes > 1 else "reads its samples through a probe"
        raise InputError(
            f"{type(algorithm).__name__} {fault}, and sl.exact follows one pass over plain samples; use sl.sweep"
        )
    require_finite(samples := source.feed(plan.dtype).read(0, source.n), 0)
    chain, stride = Chain(plan, samples, list(letters.values())), -(-n // _MOST_ROWS)
    laws = {}
    for seen, law in enumerate(chain.laws()):
        if seen % stride == 0 or seen == n:
            laws[seen] = law
            if len(laws) * len(law) > _MOST_ENTRIES:
                stride *= 2
                laws = {at: kept for at, kept in laws.items() if at % stride == 0 or at == n}
    estimates = chain.estimates(laws[n])
    with contextlib.suppress(TypeError):  # estimates of mixed kinds have no order
        estimates = dict(sorted(estimates.items()))
    table = pd.DataFrame(np.array([np.pad(law, (0, len(laws[n]) - len(law)))[1:] for law in laws.values()]), list(laws))
    table.columns = pd.Index(chain.states(), name=", ".join(plan.layout), tupleize_cols=False)
    return ExactLaw(estimates, table.sort_index(axis=1).rename_axis("samples"))
