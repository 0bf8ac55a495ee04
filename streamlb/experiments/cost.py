"""What an experiment would cost, estimated from a short pilot."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import pandas as pd

from ..model import context
from .cases import Case
from .options import Options
from .search import RateSearch, Search, ThresholdSearch

PILOT_SECONDS = 10.0
PILOT_TRIALS = 80
_LONG_ENOUGH = 0.03


@dataclass(frozen=True, eq=False, repr=False)
class Cost:
    """The work that an experiment has left, which may be out by a factor of two or three for thresholds.

    Attributes:
        table: for each cell, the N at which most trials would run, how many are left, and their seconds on one core.
            `located` is False where the pilot found no threshold, so that N is a guess.
        workers: the threads or processes that would share the work.
    """

    table: pd.DataFrame
    workers: int

    @property
    def trials(self) -> int:
        """The trials that are not in the store yet."""
        return int(self.table["trials"].sum())

    @property
    def seconds(self) -> float:
        """The time, if the workers share the work evenly and are as fast as this process."""
        return float(self.table["seconds"].sum() / self.workers)

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, max_rows=60, float_format="{:.3g}".format)
        text = f"About {self.trials:,} trials and {self.seconds:,.1f} seconds on {self.workers} worker(s)."
        unsure = "" if self.table["located"].all() else " Where no threshold was located, it may be much more."
        return f"{table}\n{text}{unsure}"


def _trial_seconds(case: Case, n: int, least: int) -> float:
    """The time of a trial at N = n, scaled up from a smaller N if it would be long."""

    def timed(size: int) -> float:
        began = time.perf_counter()
        with context.trial(), context.serial_blas:
            case.recipe.run(case.task(size, ()), 0)
        return time.perf_counter() - began

    size = case.accepted(min(n, max(least, 256)))
    timed(size)  # compiles
    while (seconds := timed(size)) < _LONG_ENOUGH and size < n:
        size = case.accepted(min(n, 4 * size))
    return min(seconds, timed(size)) * n / size


def _rate_work(search: RateSearch, z: float) -> tuple[int, float, bool]:
    wanted, count = float(search.limit), search.count(search.n)
    if precision := search.options.precision:
        rate = (search.successes[search.n] + 1) / (count + 2)
        wanted = min(wanted, rate * (1 - rate) * (z / precision) ** 2 + 1 / precision)
    return search.n, wanted, True


def _threshold_work(search: ThresholdSearch, z: float, steepness: float) -> tuple[int, float, bool]:
    guess = max(search.guess() or 1, max(search.trials, default=1))
    n = search.at(search.crossing.quantile(0.5) if search.crossing else math.log(guess))
    steepness = search.crossing.steepness if search.crossing else steepness
    # A trial carries steepness² · p(1 - p) of information on ln N, and p(1 - p) is about 0.2 where the search looks.
    wanted = 40 + (z / (steepness * math.log1p(search.options.precision or 0))) ** 2 / 0.2
    return min(n, search.top), min(wanted, search.limit), search.crossing is not None


def estimate_cost(cases: Sequence[Case], searches: Sequence[Search], options: Options, workers: int) -> Cost:
    """Extrapolate from searches that were cut short. Their `spent` counts pilot trials, which were not stored."""
    z = NormalDist().inv_cdf((1 + options.confidence) / 2)
    seen = [s.crossing.steepness for s in searches if isinstance(s, ThresholdSearch) and s.crossing]
    rows = []
    for case, search in zip(cases, searches, strict=True):
        if isinstance(search, ThresholdSearch):
            n, wanted, located = _threshold_work(search, z, seen[-1] if seen else 2.0)
        else:
            assert isinstance(search, RateSearch)
            n, wanted, located = _rate_work(search, z)
        finished = search.stop != "time"
        left = search.computed + (0 if finished else max(1, round(wanted) - search.spent))
        seconds = left * _trial_seconds(case, n, options.min_n) if left and not search.error else 0.0
        rows.append(case.cell.labels | {"N": n, "trials": left, "seconds": seconds, "located": located or finished})
    return Cost(pd.DataFrame(rows), workers)
