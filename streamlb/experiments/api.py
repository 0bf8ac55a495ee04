"""`sweep`, `measure` and `frontier`, and which cells each measures in what order."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, Unpack, overload

from ..model.errors import InputError
from ..model.method import STREAMING
from ..model.validate import one_of, real
from ..results import LOGARITHMS, Note
from .design.calls import options_of_call
from .design.cases import Absent, Case
from .design.grid import cells_of, listed
from .design.preparation import recipe_of
from .experiment import Experiment, judged
from .inference.bounds import bound_for
from .inference.fit import QUANTILES, fit_exponents
from .inference.race import Entrant, cheapest
from .inference.search import RateSearch, Search, Stage, Stages, side_by_side, whole_of
from .inference.threshold import ThresholdSearch
from .options import OptionValues
from .results import Frontier, Study, Sweep
from .running.cost import Cost, pilots

Grid = Mapping[str, Any]

_ALL_MEASURED = 12
"""Pruning would save little on a grid of at most so many cells, and lose the trade-off among them."""


def _merit(search: RateSearch) -> tuple[float, ...]:
    """At a fixed N, a candidate is judged by its success rate, then by its loss, and then by its overlap."""
    if search.error:
        return (-1,)
    trials = search.trials[search.n]
    loss = fmean(trial.scores.get("loss") or 0 for trial in trials)
    return search.rate, -loss, fmean(trial.overlap or 0 for trial in trials)


class _Sweeping(Experiment):
    """Measures every cell; or, of cells that differ only in what is tuned, the one that does best on other trials."""

    def _search(self, case: Case) -> Search:
        return (RateSearch if case.fixed_n else ThresholdSearch)(case, self.options)

    def _plan(self, cells: Sequence[Case | Absent]) -> None:
        groups: dict[tuple[Any, ...], list[Case | Absent]] = {}
        blank = dict.fromkeys(self.options.tune)
        for cell in cells:
            groups.setdefault(tuple((cell.cell.labels | blank).values()), []).append(cell)
        self._candidates: dict[int, list[Case]] = {}
        for at, group in enumerate(groups.values()):
            untuned = group[0].cell._replace(labels=group[0].cell.labels | blank)
            ready = [cell for cell in group if isinstance(cell, Case)]
            absent = [cell for cell in group if isinstance(cell, Absent)]
            late = [cell for cell in absent if cell.stop == "time"]
            if late or not ready:
                self.rows.append((late or absent)[0]._replace(cell=untuned))
            elif len(ready) == 1:
                self.rows.append(self._search(ready[0]))
            else:
                self.rows.append(Absent(untuned, "time", Note("Time ran out before this cell was tuned.")))
                self._candidates[at] = ready

    def _best(self, candidates: Sequence[Case]) -> Stages[Case]:
        if candidates[0].fixed_n:
            rates = {RateSearch(case.for_choosing(), self.options): case for case in candidates}
            yield whole_of(rates)
            return rates[max(rates, key=_merit)]
        entrants = {Entrant(case.for_choosing(), self.options): case for case in candidates}
        winner = yield from cheapest(list(entrants), prune=True)
        return entrants[winner] if winner else candidates[0]  # if none succeeds, its row shows how they fail

    def _measure(self, at: int) -> Stages[None]:
        if at in self._candidates:
            self.rows[at] = self._search((yield from self._best(self._candidates[at])))
        if isinstance(row := self.rows[at], Search):
            yield whole_of([row])

    def _stages(self) -> Iterator[Stage]:
        searches = [row for row in self.rows if isinstance(row, ThresholdSearch)]
        if self.options.dry_run and searches and not self._candidates:
            return pilots(searches, self.axis)
        return side_by_side(map(self._measure, range(len(self.rows))))


@overload
def sweep(
    problem: Any, algorithm: Any, grid: Grid, *, dry_run: Literal[False] = False, **options: Unpack[OptionValues]
) -> Sweep: ...
@overload
def sweep(problem: Any, algorithm: Any, grid: Grid, *, dry_run: Literal[True], **options: Any) -> Cost: ...
@overload
def sweep(problem: Any, algorithm: Any, grid: Grid, *, dry_run: bool, **options: Any) -> Sweep | Cost: ...
def sweep(problem: Any, algorithm: Any, grid: Grid, **options: Any) -> Any:
    """Run trials over a grid: a success rate for each cell if the grid has "N", and otherwise a threshold.

    >>> import streamlb as sl
    >>> result = sl.sweep(sl.TensorPCA, sl.PartialTrace, {"d": 32, "k": 4, "N": [8, 9000], "T": 12}, trials=8)
    >>> result.table[["N", "T", "successes"]]
          N   T  successes
    0     8  12          0
    1  9000  12          8

    Args:
        problem: a function, class or instance. It is given the grid values that its signature names, and `seed`.
        algorithm: likewise, for an algorithm or a protocol. It may name `N`, and "T" also fills `passes`.
            A dict of them, by name, adds the axis "algorithm".
        grid: each axis is a list, one value, or a dict from labels to values. "memory" also caps s.
        options: see `Options`.

    Returns:
        A `Sweep`, or a `Cost` for a dry run.
    """
    grid = listed(grid)
    checked = options_of_call(options, "sweep", problem, algorithm, grid)
    return _Sweeping(recipe_of(problem, algorithm, grid, checked), checked).run()


def _counts_at(case: Case, n: int) -> dict[str, Any]:
    return case.resources(n) | {"words": case.words(n)}


@dataclass
class _Studying(_Sweeping):
    """Also fits the exponents of one size."""

    axis: str = "d"
    logarithms: Sequence[str] = ()

    def _conclude(self, result: Sweep) -> Study:
        found, sizes, best, likely = [], [], [], []
        for search in self.rows:
            if isinstance(search, ThresholdSearch) and (n := search.threshold().n) and search.crossing:
                counts = functools.cache(functools.partial(_counts_at, search.case))
                found.append(search.case)
                sizes.append(search.cell.values[self.axis])
                best.append(counts(n))
                likely.append([counts(search.at(log_n)) for log_n in search.crossing.quantile(QUANTILES)])
        fit, slopes = fit_exponents(sizes, best, likely, self.options.confidence, self.logarithms)
        # The theorems speak of the problem's own d, so an exponent of anything else cannot be set beside them.
        in_d = all(getattr(case.problem, "d", None) == case.cell.values[self.axis] for case in self.cases)
        problems = list({case.cell.values[self.axis]: case.problem for case in found or self.cases}.values())
        bound = bound_for(problems, best, fit, result.accounting) if in_d else None
        if self.logarithms:
            result.method["logarithms"] = self.logarithms
        return Study(**vars(result), axis=next(iter(result.grid)), fit=fit, slopes=slopes, bound=bound)


@overload
def measure(
    problem: Any,
    algorithm: Any,
    d: Any = None,
    *,
    over: Grid | None = None,
    logarithms: Sequence[str] = (),
    dry_run: Literal[False] = False,
    **options: Unpack[OptionValues],
) -> Study: ...
@overload
def measure(problem: Any, algorithm: Any, d: Any = None, *, dry_run: Literal[True], **options: Any) -> Cost: ...
@overload
def measure(problem: Any, algorithm: Any, d: Any = None, *, dry_run: bool, **options: Any) -> Study | Cost: ...
def measure(
    problem: Any, algorithm: Any, d: Any = None, *, over: Grid | None = None, logarithms: Any = (), **options: Any
) -> Any:
    """For each d, find the N at which half the trials succeed; then fit the exponents of d in N, T and s.

    >>> import streamlb as sl
    >>> study = sl.measure(
    ...     problem=lambda d, seed: sl.TensorPCA(d=d, k=4, snr=1.0, seed=seed),
    ...     algorithm=sl.PartialTrace(passes=12), d=[8, 32], precision=0.3)
    >>> round(study.fit.eta.value), study.fit.tau.value, study.bound.name, study.bound.exponent
    (2, 0.0, 'Theorem 1', 3)

    Args:
        problem: a function of `d` (and `seed`), or a class or instance with a parameter `d`.
        algorithm: an algorithm or a protocol, or a function of `d` or `N` that makes one.
        d: the dimensions.
        over: in place of `d`, another size and its values, such as {"sigma": [1, 2, 4]}.
        logarithms: the factors that you know to grow only as logarithms, among "T" and "word_length". They are left
            out of the exponent that is set beside the theorem's.
        options: see `Options`.

    Returns:
        A `Study`, or a `Cost` for a dry run.
    """
    grid = {"d": d} if over is None else over
    if (d is None) == (over is None) or not isinstance(grid, Mapping) or len(grid) != 1 or "N" in grid:
        raise InputError("measure needs one size to vary; give d=[8, 16, 32], or over={'name': [values]} for another")
    (axis,) = grid
    sizes = sorted((cell.values[axis] for cell in cells_of(grid)), key=lambda size: real(axis, size, 0, above=True))
    aside = sorted({one_of("logarithms", name, tuple(LOGARITHMS)) for name in listed({"": logarithms or ()})[""]})
    varied: dict[str, Any] = {"d": sizes} if over is None else {"over": {axis: sizes}}
    if isinstance(algorithm, Mapping):
        raise InputError("measure fits the exponents of one algorithm, and was given several; call it for each")
    checked = options_of_call(options, "measure", problem, algorithm, **varied, logarithms=aside or None)
    recipe = judged(recipe_of(problem, algorithm, {axis: sizes}, checked))
    if aside and recipe.algorithm(0, checked.min_n)._accounting != STREAMING:
        raise InputError("logarithms= names factors of N·T·s, and a protocol has none; leave it out")
    return _Studying(recipe, checked, axis, aside).run()


@dataclass
class _Optimising(Experiment):
    """Chooses the cheapest cell, and measures it again on other trials."""

    prune: bool

    lenient = True

    def _plan(self, cells: Sequence[Case | Absent]) -> None:
        self.rows = [cell if isinstance(cell, Absent) else Entrant(cell.for_choosing(), self.options) for cell in cells]
        self._winner: int | None = None

    def _stages(self) -> Iterator[Stage]:
        entrants = [row for row in self.rows if isinstance(row, Entrant)]
        if best := (yield from cheapest(entrants, self.prune)):
            at = self.rows.index(best)
            self.rows[at] = again = ThresholdSearch(self.cases[entrants.index(best)], self.options)
            yield whole_of([again])
            if all(row.stop != "time" for row in self.rows):
                self._winner = at

    def _conclude(self, result: Sweep) -> Frontier:
        result.method["prune"] = self.prune
        return Frontier(**vars(result), winner=self._winner)


@overload
def frontier(
    problem: Any,
    algorithm: Any,
    grid: Grid,
    *,
    prune: bool | None = None,
    dry_run: Literal[False] = False,
    **options: Unpack[OptionValues],
) -> Frontier: ...
@overload
def frontier(problem: Any, algorithm: Any, grid: Grid, *, dry_run: Literal[True], **options: Any) -> Cost: ...
@overload
def frontier(problem: Any, algorithm: Any, grid: Grid, *, dry_run: bool, **options: Any) -> Frontier | Cost: ...
def frontier(problem: Any, algorithm: Any, grid: Grid, *, prune: bool | None = None, **options: Any) -> Any:
    """On one problem, find the algorithm and the parameters with the least N·T·s, and confirm it on fresh trials.

    The arguments are those of `sweep`, with a grid such as {"d": 16, "T": [4, 8, 16], "bits": [8, 12, 16]}. A cell that
    its algorithm refuses, or that passes `memory`, is skipped.

    Args:
        prune: whether to give up on cells that cannot win, which then get no threshold. By default a frontier prunes,
            unless it has one algorithm and at most 12 cells.

    Returns:
        A `Frontier`, or a `Cost` for a dry run.
    """
    grid = listed(grid)
    if "N" in grid:
        raise InputError("a frontier searches for N, so its grid cannot have one; use sweep for rates at given N")
    one_of("prune", prune, (None, False, True))
    checked = options_of_call(options, "frontier", problem, algorithm, grid, prune=prune)
    checked.refuse("frontier", "tune")
    recipe = recipe_of(problem, algorithm, grid, checked)
    for name in recipe.problem_factory.takes.values():
        varies = len({cell.labels.get(name) for cell in recipe.cells}) > 1
        if varies and (name == "d" or not all(each.names(name) for each in recipe.algorithm_factories.values())):
            raise InputError(f"a frontier compares algorithms on one problem, but {name} varies; give it one value")
    if prune is None:
        prune = isinstance(algorithm, Mapping) or len(recipe.cells) > _ALL_MEASURED
    return _Optimising(judged(recipe), checked, bool(prune)).run()
