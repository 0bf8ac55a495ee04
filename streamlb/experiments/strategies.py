"""Which cells an experiment measures, and in what order: all, a tuned one of each group, a winner, or a bisection.

Trials that choose among cells have seeds of their own, so that the figure of a chosen cell is not flattered by luck.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ..model.errors import StateOverflowError
from ..results import Note
from .design.cases import Absent, Case
from .design.grid import Cell
from .design.seeds import digest
from .inference.race import Entrant, Stage, Stages, cheapest
from .inference.search import RateSearch, Search, VerdictSearch
from .inference.threshold import ThresholdSearch
from .options import Options, effort

_FIRST_ROUND = 400
"""The trials that a bisection first allows each value, at a level of 1/2."""


class Measured(NamedTuple):
    """A row of the table that has trials behind it."""

    case: Case
    search: Any

    @property
    def cell(self) -> Cell:
        return self.case.cell

    @property
    def stop(self) -> str:
        return str(self.search.stop)


Row = Measured | Absent


class Strategy:
    """Measures every cell. The others build on it.

    Attributes:
        rows: what the table will show, were the experiment to end now.
        cases: the case of every search that was begun, whether it is in `rows` or only served a choice.
    """

    def __init__(self, cells: Sequence[Case | Absent], options: Options) -> None:
        self.options = options
        self.cases: dict[Search, Case] = {}
        self.rows: list[Row] = self._first_rows(cells)

    def _first_rows(self, cells: Sequence[Case | Absent]) -> list[Row]:
        return [cell if isinstance(cell, Absent) else self._begin(cell) for cell in cells]

    def _begin(self, case: Case, at_fixed_n: type[RateSearch] = RateSearch) -> Measured:
        search: Search
        if case.fixed_n:
            search = at_fixed_n(self.options, case.least)
        else:
            search = ThresholdSearch(dataclasses.replace(self.options, max_n=case.most), case.accepted, case.summed)
        self.cases[search] = case
        return Measured(case, search)

    @property
    def measured(self) -> dict[int, Measured]:
        """The rows that have a search, by their place in the table."""
        return {at: row for at, row in enumerate(self.rows) if isinstance(row, Measured)}

    @property
    def choosing(self) -> int:
        """How many trials served a choice, and are behind no row."""
        return sum(search.spent for search in self.cases) - sum(row.search.spent for row in self.measured.values())

    def stages(self) -> Iterator[Stage]:
        """What to run. The iteration is abandoned if time runs out."""
        yield _whole(list(self.measured.values()))


def _whole(rows: Sequence[Measured]) -> Stage:
    return {row.search: row.search.steps() for row in rows}


def _side_by_side(plans: Iterable[Stages[None]]) -> Iterator[Stage]:
    for stages in itertools.zip_longest(*plans, fillvalue=Stage()):
        yield {search: steps for stage in stages for search, steps in stage.items()}


def _cheapest(rows: Sequence[Measured], prune: bool) -> Stages[Measured | None]:
    def cost(case: Case, n: int) -> int:
        return case.resources(n)["product"]

    entrants = {Entrant(row.search, functools.partial(cost, row.case)): row for row in rows}
    best = yield from cheapest(list(entrants), prune)
    return entrants[best] if best else None


class Piloting(Strategy):
    """For a dry run of thresholds: cells that differ only in one size go by what the smaller ones found."""

    def __init__(self, cells: Sequence[Case | Absent], options: Options, axis: str) -> None:
        super().__init__(cells, options)
        sizes: dict[Any, Any] = {row.search: row.cell.labels.get(axis) for row in self.measured.values()}
        if all(isinstance(size, int | float) and size > 0 for size in sizes.values()):
            latest: dict[str, ThresholdSearch] = {}
            for search in sorted(sizes, key=sizes.__getitem__):
                others = digest(self.cases[search].cell.labels | {axis: None})
                search.size, search.smaller = sizes[search], latest.get(others)
                latest[others] = search


def _merit(row: Measured) -> tuple[float, ...]:
    """At a fixed N, a candidate is judged by its success rate, then by its loss, and then by its overlap."""
    if row.search.error:
        return (-1,)
    trials = row.search.trials[row.case.least]
    loss = fmean(trial.scores.get("loss") or 0 for trial in trials)
    return fmean(bool(trial.success) for trial in trials), -loss, fmean(trial.overlap or 0 for trial in trials)


class Tuning(Strategy):
    """Among cells that differ only in the parameters of `tune`, measures the one that does best on other trials."""

    def _first_rows(self, cells: Sequence[Case | Absent]) -> list[Row]:
        groups: dict[str, list[Case | Absent]] = {}
        blank = dict.fromkeys(self.options.tune)
        for cell in cells:
            groups.setdefault(digest(cell.cell.labels | blank), []).append(cell)
        self._candidates: dict[int, list[Case]] = {}
        rows: list[Row] = []
        for at, group in enumerate(groups.values()):
            untuned = group[0].cell._replace(labels=group[0].cell.labels | blank)
            absent = [cell for cell in group if isinstance(cell, Absent)]
            ready = [cell for cell in group if isinstance(cell, Case)]
            if all(cell.stop == "skipped" for cell in absent):
                if not ready:
                    rows.append(absent[0]._replace(cell=untuned))
                    continue
                self._candidates[at] = ready
            rows.append(Absent(untuned, "time", Note("Time ran out before this cell was tuned.")))
        return rows

    def _tune(self, at: int, candidates: Sequence[Case]) -> Stages[None]:
        best = candidates[0]  # if none succeeds, its row shows how they fail
        if len(candidates) > 1:
            rows = {self._begin(case.for_choosing()): case for case in candidates}
            if best.fixed_n:
                yield _whole(list(rows))
                best = rows[max(rows, key=_merit)]
            elif winner := (yield from _cheapest(list(rows), prune=True)):
                best = rows[winner]
        self.rows[at] = row = self._begin(best)
        yield _whole([row])

    def stages(self) -> Iterator[Stage]:
        return _side_by_side(itertools.starmap(self._tune, self._candidates.items()))


class Optimising(Strategy):
    """Chooses the cheapest cell, and measures it again.

    Attributes:
        winner: the cheapest cell's row, once its second search has ended.
    """

    def __init__(self, cells: Sequence[Case | Absent], options: Options, prune: bool) -> None:
        super().__init__([cell if isinstance(cell, Absent) else cell.for_choosing() for cell in cells], options)
        self._cells, self._prune = cells, prune
        self.winner: int | None = None

    def stages(self) -> Iterator[Stage]:
        places = {row: at for at, row in self.measured.items()}
        best = yield from _cheapest(list(places), self._prune)
        if best and isinstance(case := self._cells[places[best]], Case):
            self.rows[places[best]] = again = self._begin(case)
            yield _whole([again])
            if all(row.stop != "time" for row in self.rows):
                self.winner = places[best]


class Bracket(NamedTuple):
    """Where the least value that succeeds lies, at one N."""

    rows: list[Row]
    """Those of the values that were tried, in increasing order."""
    passing: Measured | None = None
    """The first that was shown to pass."""
    possible: Case | None = None
    """The first above all those below `passing` that were shown to fail."""


class Bisecting(Strategy):
    """For each N, among cells in increasing order of one parameter, finds the first that succeeds.

    It goes in rounds. Each allows a value more trials than the last did, and looks only in the gap that is left.
    """

    def _first_rows(self, cells: Sequence[Case | Absent]) -> list[Row]:
        self._ordered: dict[int, list[Case]] = {cell.cell.values["N"]: [] for cell in cells}
        for case in (cell for cell in cells if isinstance(cell, Case)):
            self._ordered[case.least].append(case)
        self._tried: dict[int, dict[int, Measured]] = {n: {} for n in self._ordered}
        self._absent = {cell.cell.values["N"]: cell for cell in cells if isinstance(cell, Absent)}
        return []

    def _rows_at(self, n: int) -> list[Row]:
        rows: list[Row] = [self._tried[n][at] for at in sorted(self._tried[n])]
        absent = self._absent.get(n)
        return [*rows, absent] if absent and (absent.stop == "time" or not self._ordered[n]) else rows

    def _try(self, n: int, at: int, patience: int) -> Stages[str]:
        if at not in (tried := self._tried[n]):
            tried[at] = self._begin(self._ordered[n][at].failing_on((StateOverflowError,)), VerdictSearch)
            self.rows = [row for each in self._ordered for row in self._rows_at(each)]
        if (search := tried[at].search).stop in ("time", "trials"):
            yield {search: search.judge(patience)}
        return tried[at].stop

    def _gap(self, n: int) -> tuple[int, int]:
        """The places of the least value that passes, and before that of the greatest that fails; or else the ends."""
        stops = {at: row.stop for at, row in self._tried[n].items()}
        high = min((at for at in stops if stops[at] == "passes"), default=len(self._ordered[n]))
        return max((at for at in stops if at < high and stops[at] == "fails"), default=-1), high

    def _round(self, n: int, patience: int) -> Stages[None]:
        low, high = self._gap(n)
        if high == (end := len(self._ordered[n])):
            ladder = {min(low + 2**k, end - 1) for k in range(end.bit_length() + 1)} - {low}
            undecided = {at for at, row in self._tried[n].items() if row.stop == "trials"}  # success may fall again
            for at in sorted(ladder | undecided):
                if (yield from self._try(n, at, patience)) == "passes":
                    break
            else:
                return
        for below in ("fails", "trials", "error"), ("fails",):
            low, high = self._gap(n)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if (yield from self._try(n, middle, patience)) in below else (low, middle)

    def _search(self, n: int) -> Stages[None]:
        limit, first = self.options.trials or 0, round(_FIRST_ROUND * effort(self.options.level or 0.5))
        for patience in sorted({min(first, limit), min(4 * first, limit), limit}):
            yield from self._round(n, patience)

    def stages(self) -> Iterator[Stage]:
        return _side_by_side(map(self._search, self._ordered))

    def bracket(self, n: int) -> Bracket:
        """What is known at N = n. It has no ends if time ran out."""
        (low, high), rows = self._gap(n), self._rows_at(n)
        if high not in self._tried[n] or any(row.stop == "time" for row in rows):
            return Bracket(rows)
        return Bracket(rows, self._tried[n][high], self._ordered[n][low + 1])
