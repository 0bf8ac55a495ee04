"""Checking an experiment and setting up its cells, so that a mistake shows before any trial is run."""

import math
import time
from collections.abc import Mapping
from typing import Any

from ...model.errors import InputError
from ...model.method import Method
from ...problems.dataset import Dataset
from ...results import ERRORS, Note
from ..columns import RESERVED
from ..options import Options
from ..running.trial import Recipe
from .cases import REFUSALS, SMALL_N_HINT, Absent, Case, Setup
from .grid import MAX_CELLS, Cell, Factory, Label, axis_of, cells_of, listed

ALWAYS_STARTED = 32
"""So many cells are set up and looked up in the store however short the time, so `seconds=0` shows what is stored."""
_CHECKED_SAMPLES, _CHECKED_NUMBERS, _FEWEST_CHECKED = 2**14, 2**24, 256


def _check_names(grid: Mapping[str, Any], options: Options) -> None:
    if "seed" in grid:
        raise InputError(
            "the grid cannot have a seed, since each trial gets its own; use the options seed= and trials="
        )
    ends = {f"{score}_{end}" for score in (*options.scores, "loss") for end in ("low", "high")}
    for name in (*grid, *options.scores):
        if name in ends or (name in options.scores and name in (*RESERVED, *grid, *"NTsmnb")):
            raise InputError(f"{name!r} is the name of a column of the results; call it something else")


def _cells_by_algorithm(grid: Mapping[str, Any], axes: Mapping[Label, set[str]]) -> list[Cell]:
    """For each algorithm, the combinations of the axes that matter to it. The other axes are None."""
    cells = []
    for label, names in axes.items():
        blank = {"algorithm": label, **dict.fromkeys(grid)}
        own = cells_of({name: values for name, values in grid.items() if name in names})
        cells += [Cell(blank | cell.values, blank | cell.labels, label) for cell in own]
        if len(cells) > MAX_CELLS:
            raise InputError(f"the algorithms have more than {MAX_CELLS:,} cells in all; use fewer values")
    return cells


def recipe_of(problem: Any, algorithm: Any, grid: Mapping[str, Any], options: Options) -> Recipe:
    """The experiment's cells and factories, once its names have been checked. Tuned parameters are axes here."""
    given, grid = grid, {**grid, **listed(options.tune)}
    _check_names(grid, options)
    several = isinstance(algorithm, Mapping)
    if several and "algorithm" in grid:
        raise InputError("a dict of algorithms is itself the axis 'algorithm'; give the grid's axis another name")
    # An axis such as `rows` is the algorithm's, and must not replace the contents of a data set.
    withheld = {"rows", "X", "y", "loss"} if isinstance(problem, Dataset) else set()
    problems = Factory("problem", problem, [*(name for name in grid if name not in withheld), "seed"])
    # The algorithm is never offered the seed, from which it could rebuild the truth.
    sources = axis_of("algorithm", algorithm) if several else {None: algorithm}
    algorithms = {label: Factory("algorithm", source, {**grid, "N": 0}) for label, source in sources.items()}
    common = {"N", "memory", *problems.takes.values()}
    if callable(options.engine):
        common.update(Factory("engine", options.engine, grid).takes.values())
    axes = {label: {*common, *factory.takes.values()} for label, factory in algorithms.items()}
    for name in grid:
        if not any(name in names for names in axes.values()):
            hint = "the number of samples is N" if name == "n" else "name it in a factory's signature, or leave it out"
            raise InputError(
                f"neither the problem nor the algorithm takes {name!r}, so it would change nothing; {hint}"
            )
        if name in options.tune and (name in given or name in common):
            raise InputError(f"{name!r} cannot be tuned; tune a parameter that only the algorithm takes, and no axis")
    cells = _cells_by_algorithm(grid, axes) if several else cells_of(grid)
    return Recipe(problems, algorithms, cells, dict(options.scores), options.overlap)


def _samples_to_check(case: Case, problem: Any, greatest_n: int) -> Any:
    """Enough samples to give a check power, or as many as a problem with a finite supply has."""
    if case.supply:
        return problem.stream(case.supply)
    affordable = max(_FEWEST_CHECKED, _CHECKED_NUMBERS // math.prod(case.shape))
    n = max(min(_CHECKED_SAMPLES, affordable), greatest_n)
    while n > case.least:
        try:
            return problem.stream(n)
        except Exception:  # a problem may refuse in any way, and a fault that is not about n shows again below
            n //= 2
    return problem.stream(case.least)


def _objection(case: Case, algorithm: Method, greatest_n: int) -> InputError | None:
    """Why the problem's samples break the algorithm's requirements, if they do."""
    try:
        for problem in case.hypotheses():
            algorithm.check_samples(_samples_to_check(case, problem, greatest_n))
    except InputError as error:
        return error
    return None


def _check(case: Case, setup: Setup, greatest_n: int) -> None:
    """Raise if the algorithm has a leak that shows without running it, or the problem breaks its requirements."""
    algorithm = case.algorithm(case.least)
    setup.once(("code", type(algorithm)), lambda: algorithm._check_code(case.shape, case.least))
    if isinstance(case.problem, Dataset):  # a trial sees only a shuffle of them
        algorithm._check_apart(case.problem.rows, case.shape, case.least)
    if setup.options.assume or case.matrix_free or not algorithm._checks_samples:
        return
    needs = tuple(algorithm.requires) or algorithm  # a method may check samples without listing requirements
    if cause := setup.once(
        ("samples", case.problem_labels, repr(needs)), lambda: _objection(case, algorithm, greatest_n)
    ):
        raise InputError(f"{cause} (the option assume=True skips this check of the problem's samples)") from cause


def _placed(error: Exception, recipe: Recipe, cell: Cell, min_n: int | None) -> Exception:
    """The error, with the cell at which it arose, and with the search's first N if that may be the cause."""
    if min_n and "N" not in cell.values and recipe.algorithm_factories[cell.algorithm].names("N"):
        return type(error)(f"at {cell.at(min_n)}, {error} ({SMALL_N_HINT})")
    return type(error)(f"at {cell}, {error}" if cell.values else str(error))


def cases_of(setup: Setup, deadline: float) -> list[Case | Absent]:
    """The cells, set up in order until the deadline. It is an error if the algorithms refuse them all."""
    recipe, options = setup.recipe, setup.options
    greatest_n = max(cell.values.get("N", 0) for cell in recipe.cells)
    cells: list[Case | Absent] = []
    cases: list[Case] = []
    refusals: list[Exception] = []
    for index, cell in enumerate(recipe.cells):
        if len(cases) >= ALWAYS_STARTED and time.monotonic() >= deadline:
            cells.append(Absent(cell, "time", Note("Time ran out before this cell was set up.")))
            continue
        problem = case = None
        try:
            problem = recipe.problem(index, 0)
            case = Case(setup, index, problem)
            _check(case, setup, greatest_n)
        except REFUSALS as error:
            refusals.append(_placed(error, recipe, cell, None if case else options.min_n))
            if not setup.lenient or problem is None:
                raise refusals[-1] from error
            cells.append(Absent(cell, "skipped", Note(f"Skipped, since {error}.")))
        else:
            cases.append(case)
            cells.append(case)
    if not cases:
        raise refusals[0]
    if len({(case.accounting, case.is_test, case.fixed_n is None) for case in cases}) > 1:
        raise InputError(
            "the grid mixes algorithms and protocols, tests and other problems, or data sets with a tolerance and "
            "without, which are measured differently; sweep them separately"
        )
    if cases[0].is_test and (taken := {*options.scores, *recipe.cells[0].labels} & {*ERRORS}):
        raise InputError(f"{min(taken)!r} is the name of a column of a test's results; call it something else")
    if options.precision and not all(case.judged for case in cases):
        raise InputError("precision= is that of a success rate, which needs a tolerance; give trials= in its place")
    return cells
