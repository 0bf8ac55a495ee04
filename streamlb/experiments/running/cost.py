"""What an experiment would cost, estimated from a short pilot."""

import itertools
import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, median
from typing import Any, NamedTuple

import pandas as pd

from ..design.cases import Case
from ..inference.search import RateSearch, Stage, Steps
from ..inference.threshold import ThresholdSearch
from ..options import Options
from .trial import TrialError

PILOT_SECONDS = 10.0
PILOT_TRIALS = 400
"""Fewer leave a curve's steepness, whose square decides the cost, too uncertain."""
_LONG_ENOUGH = 0.03
_FIRST_SIZE = 256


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


def _size(search: ThresholdSearch, axis: str) -> float:
    size = search.cell.labels.get(axis)
    return size if isinstance(size, int | float) else 0


def _pilot(search: ThresholdSearch) -> Steps[None]:
    yield from itertools.takewhile(lambda _: search.computed < PILOT_TRIALS, search.steps())


def pilots(searches: Sequence[ThresholdSearch], axis: str) -> Iterator[Stage]:
    """The beginning of each search, with the smaller sizes first, so that those left over can go by them."""
    for size in sorted({_size(search, axis) for search in searches}):
        yield {search: _pilot(search) for search in searches if _size(search, axis) == size}


def _guess(search: ThresholdSearch, climbed: Sequence[ThresholdSearch], axis: str) -> float:
    """The N that smaller sizes of the same cell point to, for a search that had no time to climb to it."""
    size, others = _size(search, axis), search.cell.labels | {axis: None}
    alike = (each for each in climbed if each.cell.labels | {axis: None} == others and 0 < _size(each, axis) < size)
    known = sorted({_size(each, axis): each.bracket or 1 for each in alike}.items())  # a tuned cell has two searches
    if len(known) < 2:
        return known[0][1] if known else 1
    (size0, n0), (size1, n1) = known[0], known[-1]
    slope = min(max(math.log(n1 / n0 / 2) / math.log(size1 / size0), 0), 8)  # a bracket is a factor of 2 wide
    return n1 * min(size / size1, 1e6) ** slope


def _trial_seconds(case: Case, n: int, options: Options) -> float:
    """The time of a trial at N = n, scaled up from a smaller N if it would be long."""

    def timed(size: int) -> float:
        trials, failure, _ = case.recipe.run(case.task(size, (0,)))
        if failure and size == n and options.errors == "raise":
            raise TrialError(f"at {case.cell.at(n)}, a trial raised {failure.message}") from failure.cause
        return trials[0].seconds if trials else 0.0

    size = n if n <= _FIRST_SIZE or case.summed else min(n, case.accepted(max(options.min_n, _FIRST_SIZE)))
    timed(size)  # compiles
    while (seconds := timed(size)) < _LONG_ENOUGH and size < n:
        size = min(n, case.accepted(4 * size))
    return min(seconds, timed(size)) * n / size


def _seconds_each(work: Mapping[int, tuple[Case, int]], options: Options) -> dict[int, float]:
    """A trial's time in each cell. Cells are timed in random order, and those left over are scaled by N·T·s."""
    deadline, sizes, timed = time.monotonic() + PILOT_SECONDS, {}, dict[int, float]()
    for row in random.Random(0).sample(list(work), len(work)):
        case, n = work[row]
        resources = case.resources(n)
        sizes[row] = max(1, resources["product"] * resources.get("n", 1) // (n if case.summed else 1))
        if not timed or time.monotonic() < deadline:
            timed[row] = _trial_seconds(case, n, options)
    pace = median(timed[row] / sizes[row] for row in timed) if timed else 0.0
    return {row: pace * size for row, size in sizes.items()} | timed


class _Work(NamedTuple):
    """The trials that a search will have run when it ends, most of them near N = n."""

    n: int
    trials: float
    located: bool


def _rate_work(search: RateSearch, z: float) -> _Work:
    wanted, count = float(search.limit), search.count(search.n)
    if precision := search.options.precision:
        rate = (search.successes[search.n] + 1) / (count + 2)
        wanted = min(wanted, rate * (1 - rate) * (z / precision) ** 2 + 1 / precision)
    return _Work(search.n, wanted, located=True)


def _threshold_work(search: ThresholdSearch, z: float, steepness: float, guess: float) -> _Work:
    n = search.at(search.crossing.quantile(0.5) if search.crossing else math.log(max([guess, *search.trials])))
    # A trial carries steepness² · p(1 - p) of information on ln N, and the search looks a little off the level.
    variance = 0.8 * search.level * (1 - search.level)
    climb = 40 + 4 * sum(rung < n for rung in search.rungs)
    if search.crossing:
        steepness = search.crossing.steepness
    elif search.spent > climb:  # verdicts come slowly only on a gentle curve
        steepness = min(steepness, 1.0)
    wanted = climb + (z / (steepness * math.log1p(search.options.precision or 0))) ** 2 / variance
    return _Work(min(n, search.rungs[-1]), min(wanted, search.limit), located=search.crossing is not None)


def estimate_cost(searches: Sequence[Any], options: Options, axis: str, workers: int) -> Cost:
    """Extrapolate from searches that were cut short. Their `spent` counts pilot trials, which were not stored."""
    z = NormalDist().inv_cdf((1 + options.confidence) / 2)
    if searches[0].case.fixed_n:
        foreseen = [_rate_work(search, z) for search in searches]
    else:
        climbed = [search for search in searches if search.bracket]
        steepness = next((search.crossing.steepness for search in reversed(climbed) if search.crossing), 2.0)
        foreseen = [_threshold_work(search, z, steepness, _guess(search, climbed, axis)) for search in searches]
    rows: list[dict[str, Any]] = []
    work = {}
    for search, (n, wanted, located) in zip(searches, foreseen, strict=True):
        left = search.computed + (0 if search.ended else max(1, round(wanted) - search.spent))
        if left and not search.error:
            work[len(rows)] = search.case, n
        rows.append(search.cell.labels | {"N": n, "trials": left, "seconds": 0.0, "located": located or search.ended})
    for index, seconds in _seconds_each(work, options).items():
        rows[index]["seconds"] = seconds * rows[index]["trials"]
    return Cost(pd.DataFrame(rows), workers)
