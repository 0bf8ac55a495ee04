"""The search for the least N at which success passes a level."""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from ...results import Note
from ..columns import SWALLOWED
from ..design.cases import Case
from ..options import Options, effort
from .curve import Crossing, Tally, crossing, first_fall
from .search import Batch, Search, Steps

_LEAST_TRIALS = 40
"""No interval is taken as final on fewer trials."""
_PATIENCE = 10
"""The trials that a new rung gets before the climb goes on without a verdict."""
_STALLED_RUNGS = 4
_LEAST_STALLED_N = 4096
"""Below this, too few updates have been seen to say that none gets through."""
_QUIET_RUNGS = 5
_STRIDE = 3
"""Where success only rises with N, the first trials are this many doublings apart."""


class Threshold(NamedTuple):
    """The least N at which the success rate reaches the level. `n` is None unless the status is "found"."""

    status: str
    n: int | None = None
    low: int | None = None
    high: int | None = None


class ThresholdSearch(Search):
    """Climbs a ladder of doubling N until success is shown to pass the level, then closes in on the crossing below.

    Only the trials near the crossing enter the fit, so far-off ones cannot bend it.
    """

    def __init__(self, case: Case, options: Options) -> None:
        super().__init__(case, options)
        self.accepted, self._effort = case.accepted, effort(self.level)
        powers = [2**k for k in range(54) if options.min_n < 2**k < case.most]
        self.rungs = sorted({case.accepted(n) for n in (options.min_n, *powers, case.most)})
        self._ladder = self.rungs
        """The rungs that the climb tries."""
        self.near: int | None = None
        """An N that has been seen to succeed. If there is one, the climb begins just below it."""
        self.bracket: int | None = None
        """An N at which success was shown to pass the level."""
        self.crossing: Crossing | None = None
        self.falls_from: int | None = None
        self._fitted: dict[int, Tally] = {}

    def steps(self) -> Steps[None]:
        if self.case.summed and not self.near:  # success only rises with N, so rungs may be skipped
            self.near = yield from self._skip_ahead()
        if self.near:
            yield from self._step_back(self.near)
        self.bracket = yield from self._climb()
        while self.bracket and not self.ended:
            self.bracket = yield from self._refine(self.bracket)
        if self.bracket is None:
            self.falls_from = self.falls_from or first_fall(self._counts(self.trials))
            self.stop = "falls" if self.falls_from else "range" if self.rungs[-1] in self.trials else "rounding"

    def _skip_ahead(self) -> Steps[int]:
        """The first of a few rungs at which a single trial succeeds, or else the last rung."""
        for n in self.rungs[::_STRIDE]:
            yield from self._ask({n: 1})
            if self.successes[n]:
                return n
        return self.rungs[-1]

    def _step_back(self, near: int) -> Steps[None]:
        """Begin the ladder at the highest rung below `near` at which success looks too rare."""
        for start in reversed([n for n in self.rungs if n < near]):
            yield from self._judge(start, _PATIENCE)
            if self._rate(start) <= self.level:
                self._ladder = [n for n in self.rungs if n >= start]
                return

    def _ask(self, batch: Batch) -> Steps[None]:
        """Bring each N up to its number of trials, as far as the limit allows. If it allows none, the search ends."""
        wanted = {n: total - self.count(n) for n, total in batch.items() if total > self.count(n)}
        asked, left = sum(wanted.values()), self.limit - self.spent
        if asked > left:
            wanted = {n: more * left // asked for n, more in wanted.items() if more * left >= asked}
            if not wanted:
                self.stop = "trials"
        if asked:
            yield {n: self.count(n) + more for n, more in wanted.items()}

    def _rate(self, n: int) -> float:
        return self.successes[n] / self.count(n)

    def promise(self, n: int) -> float:
        """The success rate, marked down where it rests on few trials."""
        return self.successes[n] / (self.count(n) + 4)

    def _counts(self, ns: Iterable[int]) -> dict[int, Tally]:
        return {n: Tally(self.successes[n], self.count(n)) for n in ns}

    def _judge(self, n: int, patience: float = math.inf) -> Steps[bool]:
        """Whether success at N = n is shown to pass, by trials that stop at a verdict or at about `patience`."""
        while (passes := self.verdict(n)) is None and self.count(n) < patience * self._effort:
            yield from self._ask({n: self._next_count(n)})
        return bool(passes)

    def _first_to_pass(self, ns: Iterable[int]) -> Steps[int | None]:
        for n in ns:
            if (yield from self._judge(n)):
                return n
        return None

    def _stalled(self, rungs: list[int]) -> bool:
        """Whether rounding swallows most updates of every entry, and more samples get no more of them through.

        A coarse grid that lets a steady share through is no reason to stop, since enough samples make up for it.
        """
        last = rungs[-_STALLED_RUNGS:]
        if len(last) < _STALLED_RUNGS or last[-1] < _LEAST_STALLED_N:
            return False
        if any(trial.success or SWALLOWED not in trial.scores for n in last for trial in self.trials[n]):
            return False
        through = [n * (1 - fmean(trial.scores[SWALLOWED] or 0 for trial in self.trials[n])) for n in last]
        return sum(through[2:]) <= 2 * sum(through[:2])  # a steady share would give a factor of 4

    def _climb(self) -> Steps[int | None]:
        """An N at which success is shown to pass the level, if one can be found."""
        climbed: list[int] = []
        for top in self._ladder:
            climbed.append(top)
            for n in reversed(climbed):  # each rung that has no verdict gets as many samples as the new one
                if (yield from self._judge(n, _PATIENCE * top / n)):
                    return n
            if self.options.give_up:
                self.falls_from = yield from self._fall(climbed)
                if self.falls_from or self._stalled(climbed):
                    break
        return (yield from self._first_to_pass(climbed)) or (yield from self._look_around(climbed))

    def _fall(self, rungs: list[int]) -> Steps[int | None]:
        """The rung from which success is rarer than before, if fresh trials bear that out."""
        if (
            len(rungs) > 3
            and self._rate(peak := rungs[-4]) >= 0.4 * self.level
            and sum(self.successes[n] for n in rungs[-2:]) < 2
        ):
            yield from self._ask({peak: 96} | dict.fromkeys(rungs[-3:], 16))  # by now it should have been bettered
        earlier, quiet = rungs[:-_QUIET_RUNGS], rungs[-_QUIET_RUNGS:]
        if earlier and self.successes[earlier[-1]] and not any(self.successes[n] for n in quiet):
            best = max(earlier, key=self.promise)
            yield from self._ask({best: 128} | dict.fromkeys(quiet[:3], 32))  # as costly as two more rungs
        if fall := first_fall(self._counts(rungs)):
            yield from self._ask({n: self.count(n) + 24 for n in rungs[rungs.index(fall) :][:2]})
        return first_fall(self._counts(rungs))

    def _look_around(self, rungs: list[int]) -> Steps[int | None]:
        """The least N that passes near the best rung, since a range of success may be narrower than a doubling."""

        def promise(n: int) -> tuple[float, float]:
            return self.promise(n), fmean(trial.overlap or 0 for trial in self.trials[n])

        best = max(rungs, key=promise)
        near = {self.accepted(math.ceil(best * 2 ** (step / 4))) for step in range(-3, 4) if step}
        return (yield from self._first_to_pass(sorted(n for n in near if rungs[0] <= n <= rungs[-1])))

    def _refine(self, passed: int) -> Steps[int | None]:
        """Locate the crossing below an N that passed, and return that N; or return a better N to start again from."""
        lower_rungs = [n for n in self._ladder if n < passed]
        start = max((n for n in lower_rungs if self._rate(n) <= self.level), default=self._ladder[0])
        self._fitted = self._counts([*(n for n in lower_rungs if n >= start), passed][:2])
        goal = math.log1p(self.options.precision or 0)
        while self._rate(passed) > self.level:
            found = crossing(self._fitted, self.level)
            low, high = found.interval(self.options.confidence)
            middle, used = float(found.quantile(0.5)), sum(tally.trials for tally in self._fitted.values())
            # An earlier range of success would hide at a rung well below the crossing, or just before a fall.
            suspects = [n for n in lower_rungs if n * math.sqrt(2) < math.exp(low)]
            if fall := first_fall(self._fitted):
                suspects.append(max((n for n in self._fitted if n < fall), key=self.promise))
            if earlier := (yield from self._first_to_pass(suspects)):
                self.crossing = None
                return earlier
            self.crossing = found
            if used >= _LEAST_TRIALS * self._effort and (high - low <= 2 * goal or self.at(low) == self.at(high)):
                self.stop = "range" if self.at(middle) == self.rungs[0] else "precision"
                return passed
            # Trials to either side of the crossing tell the steepness too. They close in as the interval does, so that
            # in the end it rests on trials inside it, and hardly on the curve's assumed shape.
            offset = min(0.85 / found.steepness, 0.7, 0.4 * (high - low))
            spacing = math.log(2) * 2.0 ** math.floor(math.log2(offset / math.log(2)))
            reach = math.log(min(self._fitted) / 2), math.log(max(self._fitted) * 2)
            sides = [min(max(middle + side * offset, reach[0]), reach[1]) for side in (-1, 1)]
            lower, upper = (min(self.at(round(x / spacing) * spacing), passed) for x in sides)
            if lower == upper:  # the accepted N are further apart than the curve is wide
                lower = self._before(upper)
            yield from self._fit_more((lower, upper), max(3, used // 12))
        self.crossing = None  # that N had passed by luck
        return (yield from self._climb())

    def _fit_more(self, ns: Iterable[int], each: int) -> Steps[None]:
        """Bring so many more trials at each N into the fit."""
        batch = {n: self._fitted.get(n, Tally()).trials + each for n in sorted(ns)}
        yield from self._ask(batch)
        for n, total in batch.items():
            if taken := self.trials.get(n, [])[:total]:
                self._fitted[n] = Tally(sum(bool(trial.success) for trial in taken), len(taken))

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
        if self.bracket is None and self.stop in ("falls", "range", "rounding"):
            return Threshold("above", low=max(self.trials))
        if self.crossing is None:
            return Threshold("unfinished")
        low, high = map(self.at, self.crossing.interval(self.options.confidence))
        if self.stop == "range":
            return Threshold("below", high=high)
        n = self.at(self.crossing.quantile(0.5))
        # An interval that is wide and runs off the range is bounded by the fit's assumptions, not by trials.
        if self.stop != "precision" and (high > self.rungs[-1] or n == self.rungs[0] or high > 4 * max(self._fitted)):
            return Threshold("unfinished")
        return Threshold("found", n, low, high)

    @property
    def note(self) -> Note:
        level = "one half" if self.level == 0.5 else f"{self.level:.4g}"
        unreached = f"Success was not shown to pass {level} at any N tried, up to {max(self.trials, default=0):,}"
        falls = f"Success becomes rarer again from N = {self.falls_from or 0:,}."
        above = Note(f"{unreached}; {self.case.barrier}.") if self.case.barrier else Note(unreached, "max_n")
        below = Note(f"Success passes {level} already at the least N, {self.case.least:,}.")
        notes = {
            "error": Note(self.error),
            "time": Note("Time ran out before the requested precision."),
            "trials": Note(f"The limit of {self.limit:,} trials came before the requested precision", "trials"),
            "range": below if self.bracket else above,
            "beaten": Note("It is not noticeably cheaper than the best cell, so its threshold was not located."),
            "close": Note("It was neither ruled out nor shown to be cheaper than the best cell."),
            "falls": Note(f"{unreached}. {falls}"),
            "rounding": Note(f"{unreached}, where rounding swallows most updates", "give_up"),
            "precision": Note(falls if self.falls_from else ""),
        }
        return notes[self.stop]
