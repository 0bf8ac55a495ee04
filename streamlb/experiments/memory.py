"""`least` and `shrink`, which find how little memory an algorithm needs at a given N."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any, Unpack, cast, overload

import pandas as pd

from ..model.algorithm import MemoryBoundedAlgorithm
from ..model.errors import InputError
from ..model.validate import whole
from ..problems.dataset import Dataset
from ..results import OVERFLOWED, Note
from .api import judged, untuned
from .design.calls import with_call
from .design.grid import listed
from .design.preparation import recipe_of
from .experiment import described, run_experiment
from .options import Options, OptionValues
from .results import Least, LeastCurve, Shrunk, Sweep
from .shrinking import Shrinking
from .strategies import Bisecting

_LEAST_TRIALS, _SHRINK_TRIALS = 6400, 200


def _options(function: str, given: Mapping[str, Any]) -> Options:
    options = Options.of(given)
    if options.dry_run or options.precision:
        raise InputError(f"{function} takes no dry_run= or precision=, as its trials go on until they give a verdict")
    return untuned(options, function, "fix the other parameters in the algorithm")


def _regrouped(result: Sweep, table: pd.DataFrame, places: Mapping[int, int], notes: list[Note]) -> dict[str, Any]:
    """A result's attributes, with a table that sums up its own. `places` takes a row of the old to one of the new."""
    frames = {"curves": result.curves, "trials": result.trials}
    frames = {name: f.assign(cell=f["cell"].map(places).fillna(-1).astype(int)) for name, f in frames.items()}
    table = table.assign(note=[note.worded() for note in notes], trials=table["trials"].fillna(0).astype(int))
    table = table.assign(matrix_free=result.matrix_free, summed=result.summed)
    return vars(result) | frames | {"table": table, "notes": notes, "settings": result.settings[:1] * len(table)}


def _least(parameter: str, result: Sweep, strategy: Bisecting) -> Least:
    _, passing, possible = strategy.bracket(*result.grid["N"])
    value, low = (end.cell.values[parameter] if end else None for end in (passing, possible))
    return Least(**vars(result), parameter=parameter, value=value, low=low)


def _least_curve(parameter: str, result: Sweep, strategy: Bisecting) -> LeastCurve:
    column, counted = next(iter(result.grid)), (*result.accounting.factors, "product")
    rows: list[dict[Any, Any]] = []
    notes, places = list[Note](), dict[int, int]()
    for n in result.grid["N"]:
        tried, passing, possible = strategy.bracket(n)
        own = [strategy.rows.index(row) for row in tried]
        places |= dict.fromkeys(own, len(rows))
        row: dict[Any, Any] = {"N": n, "stop": "fails"}
        if passing and possible:
            row = result.table.loc[strategy.rows.index(passing)].to_dict()
            lowest = possible.resources(n) | {column: possible.cell.values[parameter]}
            for name in column, *counted:
                row[f"{name}_low"], row[f"{name}_high"] = sorted((lowest[name], row[name]))
        troubled = [at for at in own if result.table["stop"][at] in ("time", "error", "skipped")]
        notes.append(result.notes[troubled[0]] if troubled else Note("" if passing else "No value was shown to pass."))
        row |= {"stop": result.table["stop"][troubled[0]]} if troubled else {}
        rows.append(row | {"trials": result.table["trials"][own].sum()})
    ends = [f"{name}{end}" for name in (column, *counted) for end in ("", "_low", "_high")]
    table = pd.DataFrame(rows, columns=list(dict.fromkeys(["N", *ends, *result.table])))
    table = table.drop(columns="successes")  # they are those of one value, and `trials` counts those of all
    return LeastCurve(**_regrouped(result, table, places, notes), parameter=column)


@overload
def least(
    problem: Any,
    algorithm: Any,
    parameter: str,
    *,
    n: int,
    values: Iterable[int] = ...,
    **options: Unpack[OptionValues],
) -> Least: ...
@overload
def least(problem: Any, algorithm: Any, parameter: str, *, n: Iterable[int], **options: Any) -> LeastCurve: ...
def least(problem: Any, algorithm: Any, parameter: str, *, n: Any, values: Any = range(1, 257), **options: Any) -> Any:
    """Find the least value of a whole-number parameter with which an algorithm succeeds on N = n samples.

    >>> import streamlb as sl
    >>> found = sl.least(sl.TensorPCA(d=8, k=4), sl.PartialTrace, "T", n=4000)
    >>> found.low <= found.value <= 3
    True

    Args:
        problem: as for `sweep`; `algorithm` likewise.
        parameter: the name of a parameter of the algorithm. Success is taken to grow with it.
        n: one N, for a `Least`, or several, for a `LeastCurve`.
        values: those to choose from. Any that the algorithm refuses are passed over, and an overflow is a failed trial.
        options: see `Options`. A value close to the level gets up to `trials` trials, which is 6,400 by default.
    """
    if not isinstance(parameter, str) or parameter in ("N", "memory") or isinstance(algorithm, Mapping):
        raise InputError(f"least needs one algorithm and the name of one of its parameters, and got {parameter!r}")
    ordered = sorted({whole("values", value, 0) for value in listed({parameter: values})[parameter]})
    shown = values if isinstance(values, range) else ordered
    sizes, several = sorted(set(listed({"N": n})["N"])), isinstance(n, Iterable)
    call = with_call(options, "least", problem, algorithm, parameter, n=sizes if several else n, values=shown)
    checked = _options("least", call)
    recipe = judged(recipe_of(problem, algorithm, {parameter: ordered, "N": sizes}, checked))
    checked = checked.for_search(_LEAST_TRIALS, recipe.default_level)
    finish = functools.partial(_least_curve if several else _least, parameter)
    return run_experiment(recipe, checked, Bisecting, finish, lenient=True)


def _shrunk(result: Sweep, strategy: Shrinking) -> Shrunk:
    found, declared, fewer, case = strategy.found, strategy.declared, strategy.fewer, strategy.answer.case
    fields = pd.DataFrame(
        {
            "field": list(declared),
            "format": [repr(found[name]) if found else "" for name in declared],
            "entries": [own.size for own in declared.values()],
            "bits": [found[name].total_bits if found else math.nan for name in declared],
            "declared_bits": [own.total_bits for own in declared.values()],
            "one_bit_fewer": [repr(fewer[name][0]) if found and name in fewer else "" for name in declared],
        }
    )
    behind = [strategy.rows.index(fewer[name][1]) if found and name in fewer else -1 for name in declared]
    outcomes = result.table.loc[:, "trials":].reindex(behind).reset_index(drop=True)
    table = fields.join(outcomes.assign(stop="trials" if result.complete else "time"))
    places = {at: row for row, at in enumerate(behind)}
    answer = result.table.loc[strategy.rows.index(strategy.answer)]
    summed_up = _regrouped(result, table, places, [Note()] * len(table))
    summed_up |= {"grid": {"N": [case.least]}, "algorithms": described([case.recipe.algorithm(0, case.least)])}
    summed_up |= {name: float(answer.get(name, 0.0)) for name in ("rate", "rate_low", "rate_high", OVERFLOWED)}
    algorithm = case.algorithm(case.least) if found else None
    return Shrunk(**summed_up, formats=found, confirming=int(answer["trials"]), reformatted=algorithm)


def shrink(problem: Any, algorithm: Any, *, n: int | None = None, **options: Unpack[OptionValues]) -> Shrunk:
    """Find the smallest formats for an algorithm's fields with which it still succeeds, and confirm them afresh.

    Args:
        problem: a planted problem, or a `Dataset` with a tolerance.
        algorithm: any algorithm. None of its widths need be a parameter.
        n: the number of samples; by default, all the rows of a data set.
        options: see `Options`. `level` is the success rate to keep, and `trials` how many fresh trials confirm it:
            by default 200 at a level of 1/2, and 560 at 0.9.
    """
    checked = _options("shrink", with_call(options, "shrink", problem, algorithm, **({} if n is None else {"n": n})))
    if checked.errors != "raise":
        raise InputError("shrink takes no errors=, as an overflow is a failed trial already; leave it out")
    if n is None and not isinstance(problem, Dataset):
        raise InputError("shrink needs the number of samples, unless the problem is a data set; give n=")
    size = problem.shape[0] if n is None else whole("n", n)
    recipe = judged(recipe_of(problem, algorithm, {"N": size}, checked))
    if isinstance(algorithm, Mapping) or not isinstance(recipe.algorithm(0, size), MemoryBoundedAlgorithm):
        raise InputError("shrink narrows the fields of one algorithm; give one, and use least for a protocol's widths")
    checked = checked.for_search(_SHRINK_TRIALS, recipe.default_level)
    return cast(Shrunk, run_experiment(recipe, checked, Shrinking, _shrunk))
