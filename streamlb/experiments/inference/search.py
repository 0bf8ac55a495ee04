"""The rules that decide which trials a cell runs next.

A search sees only whole batches of its own trials, so its path is the same however they were scheduled or stored.
"""

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from ...results import OVERFLOWED, Note
from ..design.cases import Absent, Case
from ..options import Options
from ..running.trial import Trial
from .curve import binomial_interval, first_trials, verdict

R = TypeVar("R")
Batch = dict[int, int]
"""From N to the number of trials wanted there in all. An empty one ends the steps, which are not resumed."""
Steps = Generator[Batch, None, R]

_LARGEST_BATCH = 4096


class Search(ABC):
    """The trials of one cell so far, and why it stopped.

    Args:
        forgiven: the errors that only fail a trial.
    """

    def __init__(self, case: Case, options: Options, forgiven: tuple[type[Exception], ...] = ()) -> None:
        self.case, self.cell, self.options, self.forgiven = case, case.cell, options, forgiven
        self.limit, self.level = options.trials or 0, options.level or 0.5
        self.trials: dict[int, list[Trial]] = {}
        self.successes: Counter[int] = Counter()
        self.stop = "time"
        self.error = ""
        self.computed = 0
        """How many of its trials were not in the store."""

    @abstractmethod
    def steps(self) -> Steps[None]:
        """Yield batches. Each is recorded before the next is asked for."""

    def record(self, n: int, trials: Sequence[Trial]) -> None:
        """Take the next trials at N = n."""
        self.trials.setdefault(n, []).extend(trials)
        self.successes[n] += sum(bool(trial.success) for trial in trials)

    def count(self, n: int) -> int:
        """The number of trials at N = n."""
        return len(self.trials.get(n, ()))

    def verdict(self, n: int) -> bool | None:
        """Whether the trials at N = n show success to pass the level; None if they do not tell."""
        return verdict(self.successes[n], self.count(n), self.level)

    def _next_count(self, n: int) -> int:
        """The trials to have at N = n before the verdict is consulted again."""
        return max(first_trials(self.level), self.count(n) + max(2, self.count(n) // 4))

    @property
    def ended(self) -> bool:
        """Whether it stopped for a reason of its own. Until then, only time can have stopped it."""
        return self.stop != "time"

    @property
    def note(self) -> Note:
        """What there is to say of how it stopped."""
        return Note(self.error if self.ended else "Time ran out.")

    @property
    def spent(self) -> int:
        """The number of trials at any N."""
        return sum(map(len, self.trials.values()))


Row = Search | Absent
Stage = dict[Search, Steps[Any]]
"""Steps that run side by side. The next stage begins when all have ended, so no choice depends on their timing."""
Stages = Generator[Stage, None, R]


def whole_of(searches: Iterable[Search]) -> Stage:
    """The stage that takes these searches to their ends."""
    return {search: search.steps() for search in searches}


def side_by_side(plans: Iterable[Stages[None]]) -> Iterator[Stage]:
    """The first stages of all the plans as one, then their second stages, and so on."""
    for stages in itertools.zip_longest(*plans, fillvalue=Stage()):
        yield {search: steps for stage in stages for search, steps in stage.items()}


class RateSearch(Search):
    """Trials at one N, which can be taken up again whenever more must be known."""

    @property
    def n(self) -> int:
        return self.case.least

    def steps(self) -> Steps[None]:
        """Until the success rate is known well enough."""
        precision = self.options.precision
        while (count := self.count(self.n)) < self.limit:
            yield {self.n: min(self.limit, count + (max(8, count // 4) if precision else _LARGEST_BATCH))}
            if precision:
                low, high = binomial_interval(self.successes[self.n], self.count(self.n), self.options.confidence)
                if high - low <= 2 * precision:
                    self.stop = "precision"
                    return
        self.stop = "trials"

    def run_until(self, count: int, settled: Callable[[], Any]) -> Steps[None]:
        """Bring the trials up to `count`, unless the question at hand is settled sooner."""
        self.stop = "time"
        while self.spent < count and not settled():
            yield {self.n: min(count, self._next_count(self.n))}
        self.stop = "trials"

    def judge(self, count: int) -> Steps[None]:
        """Up to so many trials, until the success rate is shown to be above the level or below it."""

        def passes() -> bool | None:
            care = max(1, 0.05 / (1 - self.options.confidence))  # the usual evidence suits a 95% interval
            return verdict(self.successes[self.n], self.spent, self.level, self.level, care)

        yield from self.run_until(count, lambda: passes() is not None)
        self.stop = {True: "passes", False: "fails", None: "trials"}[passes()]

    @property
    def failures(self) -> int:
        return self.spent - self.successes[self.n]

    def failures_among(self, count: int) -> int:
        """How many of the first so many trials failed."""
        return sum(not trial.success for trial in self.trials[self.n][:count])

    @property
    def overflows(self) -> int:
        return sum(OVERFLOWED in trial.scores for trial in self.trials.get(self.n, ()))

    @property
    def rate(self) -> float:
        return self.successes[self.n] / self.spent
