"""`sweep`, `measure` and `frontier`."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack, overload

from ..model.errors import InputError
from ..model.method import STREAMING
from ..model.validate import one_of, real
from ..problems.dataset import Dataset
from ..results import LOGARITHMS
from .columns import column_for
from .design.calls import with_call
from .design.cases import Absent, Case
from .design.grid import cells_of, listed
from .design.preparation import recipe_of
from .experiment import run_experiment
from .inference.bounds import bound_for
from .inference.fit import QUANTILES, fit_exponents
from .options import Options, OptionValues
from .results import Frontier, Study, Sweep
from .running.cost import Cost
from .running.trial import Recipe
from .strategies import Optimising, Piloting, Strategy, Tuning

Grid = Mapping[str, Any]

_ALL_MEASURED = 12
"""Pruning would save little on a grid of at most so many cells, and lose the trade-off among them."""


def _measuring(cells: Sequence[Case | Absent], options: Options, axis: str = "d") -> Strategy:
    if options.tune:
        return Tuning(cells, options)
    searching = any(isinstance(cell, Case) and not cell.fixed_n for cell in cells)
    return Piloting(cells, options, axis) if options.dry_run and searching else Strategy(cells, options)


def judged(recipe: Recipe) -> Recipe:
    """The recipe, checked to have trials that succeed or fail."""
    problem = recipe.problem(0, 0)
    if isinstance(problem, Dataset) and problem.tolerance is None:
        raise InputError("this data set has no tolerance to search to; give it tolerance=, or sweep its loss")
    return recipe


def untuned(options: Options, function: str, remedy: str) -> Options:
    """The options, checked to tune nothing."""
    if options.tune:
        raise InputError(f"{function} takes no tune=; {remedy}")
    return options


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
    checked = Options.of(with_call(options, "sweep", problem, algorithm, grid))
    return run_experiment(recipe_of(problem, algorithm, grid, checked), checked, _measuring)


def _counts_at(case: Case, n: int) -> dict[str, Any]:
    return case.resources(n) | {"words": case.words(n)}


def _study(axis: str, logarithms: list[str], result: Sweep, strategy: Strategy) -> Study:
    cases = list(strategy.cases.values())
    found, sizes, best, likely = [], [], [], []
    for case, search in strategy.measured.values():
        if (n := search.threshold().n) and search.crossing:
            counts = functools.cache(functools.partial(_counts_at, case))
            found.append(case)
            sizes.append(case.cell.values[axis])
            best.append(counts(n))
            likely.append([counts(search.at(log_n)) for log_n in search.crossing.quantile(QUANTILES)])
    fit, slopes = fit_exponents(sizes, best, likely, result.method["confidence"], logarithms)
    # The theorems speak of the problem's own d, so an exponent of anything else cannot be set beside them.
    in_d = all(getattr(case.problem, "d", None) == case.cell.values[axis] for case in cases)
    problems = list({case.cell.values[axis]: case.problem for case in found or cases}.values())
    bound = bound_for(problems, best, fit, result.accounting) if in_d else None
    if logarithms:
        result = dataclasses.replace(result, method=result.method | {"logarithms": logarithms})
    return Study(**vars(result), axis=column_for(axis), fit=fit, slopes=slopes, bound=bound)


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
    varied |= {"logarithms": aside} if aside else {}
    if isinstance(algorithm, Mapping):
        raise InputError("measure fits the exponents of one algorithm, and was given several; call it for each")
    checked = Options.of(with_call(options, "measure", problem, algorithm, **varied))
    recipe = judged(recipe_of(problem, algorithm, {axis: sizes}, checked))
    if aside and recipe.algorithm(0, checked.min_n)._accounting != STREAMING:
        raise InputError("logarithms= names factors of N·T·s, and a protocol has none; leave it out")
    choose, finish = functools.partial(_measuring, axis=axis), functools.partial(_study, axis, aside)
    return run_experiment(recipe, checked, choose, finish)


def _frontier(prune: bool, result: Sweep, strategy: Optimising) -> Frontier:
    result = dataclasses.replace(result, method=result.method | {"prune": prune})
    return Frontier(**vars(result), winner=strategy.winner)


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
    asked = {} if prune is None else {"prune": prune}
    checked = Options.of(with_call(options, "frontier", problem, algorithm, grid, **asked))
    recipe = recipe_of(problem, algorithm, grid, untuned(checked, "frontier", "it tunes every axis of its grid"))
    for name in recipe.problem_factory.takes.values():
        varies = len({cell.labels.get(name) for cell in recipe.cells}) > 1
        if varies and (name == "d" or not all(each.names(name) for each in recipe.algorithm_factories.values())):
            raise InputError(f"a frontier compares algorithms on one problem, but {name} varies; give it one value")
    if prune is None:
        prune = isinstance(algorithm, Mapping) or len(recipe.cells) > _ALL_MEASURED
    optimising = functools.partial(Optimising, prune=prune)
    return run_experiment(judged(recipe), checked, optimising, functools.partial(_frontier, bool(prune)), lenient=True)
