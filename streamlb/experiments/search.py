"""The rules that decide which trials a cell runs next.

A search sees only whole batches of its own trials, so its path is the same however they were scheduled or stored.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import NamedTuple, Self, TypeVar

from .curve import Crossing, binomial_interval, crossing, first_fall
from .options import Options
from .trial import Trial

R = TypeVar("R")
Batch = dict[int, int]
"""From N to the number of trials wanted there in all."""
Steps = Generator[Batch, None, R]

_LEAST_TRIALS = 40
"""No interval is taken as final on fewer trials."""
_STALLED_RUNGS = 4
_QUIET_RUNGS = 5
_LARGEST_BATCH = 4096


class Search(ABC):
    """The trials of one cell so far, and why it stopped."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.limit = options.trials or 0
        self.trials: dict[int, list[Trial]] = {}
        self.successes: Counter[int] = Counter()
        self.stop = "time"
        self.error = ""
        self.smaller: Self | None = None
        """The search at the next smaller size, which must have climbed before this one starts."""
        self.climbed = False
        """Whether the searches that wait for this one may start."""
        self.computed = 0
        """How many of its trials were not in the store."""

    @abstractmethod
    def steps(self) -> Steps[None]:
        """Yield batches. Each is recorded before the next is asked for."""

    def record(self, n: int, trials: Sequence[Trial]) -> None:
        """Take the next trials at N = n."""
        self.trials.setdefault(n, []).extend(trials)
        self.successes[n] += sum(trial.success for trial in trials)

    def count(self, n: int) -> int:
        """The number of trials at N = n."""
        return len(self.trials.get(n, ()))

    @property
    def spent(self) -> int:
        """The number of trials at any N."""
        return sum(map(len, self.trials.values()))


class RateSearch(Search):
    """Trials at one N, until the success rate is known well enough."""

    def __init__(self, options: Options, n: int) -> None:
        super().__init__(options)
        self.n = n

    def steps(self) -> Steps[None]:
        precision = self.options.precision
        while (count := self.count(self.n)) < self.limit:
            yield {self.n: min(self.limit, count + (max(8, count // 4) if precision else _LARGEST_BATCH))}
            if precision:
                low, high = binomial_interval(self.successes[self.n], self.count(self.n), self.options.confidence)
                if high - low <= 2 * precision:
                    self.stop = "precision"
                    return
        self.stop = "trials"


class Threshold(NamedTuple):
    """The least N at which at least half the trials succeed. `n` is None unless the status is "found"."""

    status: str
    n: int | None = None
    low: int | None = None
    high: int | None = None


class _OutOfTrials(Exception):
    pass


class ThresholdSearch(Search):
    """Climbs a ladder of doubling N to bracket the threshold, then runs trials on both sides of the best guess.

    Only the two rungs of the bracket enter the fit. So far-off trials cannot bend it, and where the climb began
    seldom changes what follows, which lets an extended grid reuse stored trials.

    Args:
        accepted: gives the least N from its argument up that the algorithm accepts.
        can_stall: whether lost updates are a reason to stop climbing.
    """

    def __init__(self, options: Options, accepted: Callable[[int], int] = int, can_stall: bool = True) -> None:
        super().__init__(options)
        self.accepted, self.can_stall = accepted, can_stall and options.give_up
        powers = [2**k for k in range(54) if options.min_n < 2**k < options.max_n]
        self.rungs = sorted({accepted(n) for n in (options.min_n, *powers, options.max_n)})
        self.top = self.rungs[-1]
        self.size = 0.0
        self.bracket: int | None = None
        self.crossing: Crossing | None = None
        self.falls_from: int | None = None
        self._fitted: dict[int, tuple[int, int]] = {}
        self._status = "unfinished"

    def guess(self) -> float | None:
        """The N that the smaller sizes point to. It errs low, since a trial at too large an N is the costly mistake."""
        known: list[tuple[float, int]] = []
        search = self.smaller
        while search and len(known) < 8:
            known += [(search.size, search.bracket)] if search.bracket else []
            search = search.smaller
        if len(known) < 2:
            return known[0][1] if known else None
        (size1, n1), (size0, n0) = known[0], known[-1]
        slope = min(max(math.log(n1 / n0 / 2) / math.log(size1 / size0), 0), 8)  # a bracket is a factor of 2 wide
        return n1 * min(self.size / size1, 1e6) ** slope

    def steps(self) -> Steps[None]:
        try:
            bracket = yield from self._climb()
            self.climbed = True
            if bracket:
                self.bracket = bracket[-1]
                yield from self._refine(bracket)
            if self._status == "above" and self.falls_from and bracket:  # the peak may lie between the rungs
                self._status, self.stop, self.crossing = "unfinished", "time", None
                best = max(self._fitted, key=self._promise)
                if passed := (yield from self._look_around(best, self.rungs[-1])):
                    self.top = self.accepted(math.ceil(passed * 2**0.25))
                    yield from self._refine((yield from self._descend(passed)))
                else:
                    self._censor()
        except _OutOfTrials:
            self.climbed, self.stop = True, "trials"

    def _ask(self, batch: Batch) -> Steps[None]:
        """Bring each N up to its number of trials, as far as the limit allows."""
        wanted = {n: total - self.count(n) for n, total in batch.items() if total > self.count(n)}
        asked, left = sum(wanted.values()), self.limit - self.spent
        if asked > left:
            wanted = {n: more * left // asked for n, more in wanted.items() if more * left >= asked}
            if not wanted:
                raise _OutOfTrials
        if wanted:
            yield {n: self.count(n) + more for n, more in wanted.items()}

    def _rate(self, n: int) -> float:
        return self.successes[n] / self.count(n)

    def _promise(self, n: int) -> float:
        """The success rate, marked down where it rests on few trials."""
        return self.successes[n] / (self.count(n) + 4)

    def _counts(self, ns: Iterable[int]) -> dict[int, tuple[int, int]]:
        return {n: (self.successes[n], self.count(n)) for n in ns}

    def _passes(self, n: int, lead: int = 2) -> Steps[bool]:
        """Whether most trials at N = n succeed, judged once either outcome leads by `lead`, or nearly."""
        while True:
            ahead = 2 * self.successes[n] - self.count(n)
            if not -lead < ahead <= lead or self.count(n) >= 6 * lead:
                return ahead > 0
            yield from self._ask({n: self.count(n) + max(2, lead - abs(ahead))})

    def _stalled(self, rungs: list[int]) -> bool:
        def swallowed(n: int) -> bool:
            return not self.successes[n] and min(trial.lost or 0 for trial in self.trials[n]) > 0.5

        return self.can_stall and len(rungs) >= _STALLED_RUNGS and all(map(swallowed, rungs[-_STALLED_RUNGS:]))

    def _climb(self) -> Steps[list[int]]:
        """A rung that passes, after the one below it; nothing if none passes."""
        start = max(0, sum(n <= (self.guess() or 0) / 2 for n in self.rungs) - 1)
        passed = yield from self._ascend(self.rungs[start:])
        if passed is None and start:  # success may have come and gone below the start
            passed = yield from self._ascend(self.rungs[:start])
        if passed is None:
            passed = yield from self._look_again()
        if passed is None:
            self._censor()
            return []
        return (yield from self._descend(passed))

    def _descend(self, passed: int) -> Steps[list[int]]:
        for n in reversed([n for n in self.rungs if n < passed]):
            if not (yield from self._passes(n)):
                return [n, passed]
            passed = n
        return [passed]

    def _ascend(self, rungs: list[int]) -> Steps[int | None]:
        for at, n in enumerate(rungs):
            if (yield from self._passes(n)):
                return n
            if at >= 3 and self.successes[peak := rungs[at - 3]]:  # three rungs on, it should have been bettered
                if (yield from self._passes(peak, 8)):
                    return peak
                if (
                    self._rate(peak) >= 0.2
                    and sum(map(self.successes.__getitem__, later := rungs[at - 1 : at + 1])) < 2
                ):
                    yield from self._ask({peak: 96} | dict.fromkeys([rungs[at - 2], *later], 16))
            if self.options.give_up and (fall := (yield from self._fall(rungs[: at + 1]))):
                self.falls_from = fall
                break
            if self._stalled(rungs[: at + 1]):
                break
        return None

    def _fall(self, rungs: list[int]) -> Steps[int | None]:
        """The rung from which success is rarer than before, if fresh trials bear that out."""
        earlier, quiet = rungs[:-_QUIET_RUNGS], rungs[-_QUIET_RUNGS:]
        if earlier and self.successes[earlier[-1]] and not any(self.successes[n] for n in quiet):
            best = max(earlier, key=self._promise)
            yield from self._ask({best: 128} | dict.fromkeys(quiet[:3], 32))  # as costly as two more rungs
        if fall := first_fall(self._counts(rungs)):
            yield from self._ask({n: self.count(n) + 24 for n in rungs[rungs.index(fall) :][:2]})
        return first_fall(self._counts(rungs))

    def _look_again(self) -> Steps[int | None]:
        """Before censoring, look hard at the last rung, wherever there was a success, and around the best."""

        def promise(n: int) -> tuple[float, float]:
            overlap = sum(trial.overlap or 0 for trial in self.trials[n]) / self.count(n)
            return self._promise(n), overlap

        last = max(self.trials)
        for n in sorted({last, *(n for n in self.trials if self.successes[n])}):
            if (yield from self._passes(n, 6)):
                return n
        return (yield from self._look_around(max(sorted(self.trials), key=promise), last))

    def _look_around(self, best: int, last: int) -> Steps[int | None]:
        """The least N near `best` that passes, since a range of success may be narrower than a rung."""
        near = {self.accepted(math.ceil(best * 2 ** (step / 4))) for step in range(-3, 4) if step}
        for n in sorted(n for n in near if self.rungs[0] <= n <= last):
            if (yield from self._passes(n, 8 if self.successes[best] else 2)):
                return n
        return None

    def _censor(self) -> None:
        """Record that no N passed, and why the search went no higher."""
        last = max(self.trials)
        self.falls_from = self.falls_from or first_fall(self._counts(self.trials))
        reason = "falls" if self.falls_from else "range" if last >= self.rungs[-1] else "rounding"
        self._status, self.stop, self.top = "above", reason, last

    def _refine(self, bracket: list[int]) -> Steps[None]:
        self._fitted = self._counts(bracket)
        goal, least = math.log1p(self.options.precision or 0), self.rungs[0]
        while True:
            if fall := first_fall(self._fitted):  # a rung that passed by luck looks like one, so look again
                yield from self._fit_more({fall, max((n for n in self._fitted if n < fall), key=self._promise)}, 48)
            if fall := first_fall(self._fitted):
                self.falls_from = fall
                self._fitted = {n: counts for n, counts in self._fitted.items() if n < fall}
                self.top = max(self._fitted)
            self.crossing = found = crossing(self._fitted)
            low, high = found.interval(self.options.confidence)
            middle, used = float(found.quantile(0.5)), sum(count for _, count in self._fitted.values())
            pinned = self.at(low) == self.at(high)
            if used >= _LEAST_TRIALS and (high - low <= 2 * goal or pinned or low > math.log(self.top)):
                self.stop = "precision"
                if middle > math.log(self.top):
                    self._censor()
                elif self.at(middle) == least:
                    self._status, self.stop = "below", "range"
                return
            # Trials near rates of 0.3 and 0.7 tell the steepness too. They close in as the interval does, so that in
            # the end it rests on trials inside it, and hardly on the curve's assumed shape.
            offset = min(0.85 / found.steepness, 0.7, 0.4 * (high - low))
            spacing = math.log(2) * 2.0 ** math.floor(math.log2(offset / math.log(2)))
            reach = math.log(min(self._fitted) / 2), math.log(max(self._fitted) * 2)
            sides = [min(max(middle + side * offset, reach[0]), reach[1]) for side in (-1, 1)]
            lower, upper = (min(self.at(round(x / spacing) * spacing), self.top) for x in sides)
            if lower == upper:  # the accepted N are further apart than the curve is wide
                lower = self._before(upper)
            yield from self._fit_more((lower, upper), max(3, used // 12))

    def _fit_more(self, ns: Iterable[int], each: int) -> Steps[None]:
        """Bring so many more trials at each N into the fit."""
        batch = {n: self._fitted.get(n, (0, 0))[1] + each for n in sorted(ns)}
        yield from self._ask(batch)
        for n, total in batch.items():
            if taken := self.trials.get(n, [])[:total]:
                self._fitted[n] = (sum(trial.success for trial in taken), len(taken))

    def _before(self, n: int) -> int:
        """An accepted N just below n, or n itself if it is the least."""
        gap = 1
        while n - gap > self.rungs[0] and self.accepted(n - gap) >= n:
            gap *= 2
        return self.accepted(max(n - gap, self.rungs[0]))

    def at(self, log_n: float) -> int:
        """The least accepted N whose logarithm is at least `log_n`."""
        return self.accepted(max(self.rungs[0], math.ceil(math.exp(log_n) * (1 - 1e-12))))

    def threshold(self) -> Threshold:
        """What the trials so far say."""
        if self.error:
            return Threshold("error")
        if self._status == "above":
            return Threshold("above", low=self.top)
        if self._status == "below":
            high = self.at(self.crossing.interval(self.options.confidence)[1]) if self.crossing else None
            return Threshold("below", high=high)
        if self.crossing is None:
            return Threshold("unfinished")
        low, high = map(self.at, self.crossing.interval(self.options.confidence))
        n = self.at(self.crossing.quantile(0.5))
        # An interval that is wide and runs off the range is bounded by the fit's assumptions, not by trials.
        if self.stop != "precision" and (high > self.top or n == self.rungs[0] or high > 4 * max(self._fitted)):
            return Threshold("unfinished")
        return Threshold("found", n, low, high)
