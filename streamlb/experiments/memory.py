"""`least`, which finds how little of a parameter an algorithm needs at a given N, and what `shrink` shares with it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack, overload

import pandas as pd

from ..model.errors import InputError, StateOverflowError
from ..model.validate import whole
from ..results import Note
from .design.calls import options_of_call
from .design.cases import Absent, Case
from .design.grid import listed
from .design.preparation import recipe_of
from .experiment import Experiment, judged
from .inference.search import RateSearch, Row, Stage, Stages, side_by_side
from .options import Options, OptionValues, effort
from .results import Least, LeastCurve, Sweep

_LEAST_TRIALS, _FIRST_ROUND = 6400, 400
"""The trials that a bisection allows each value in the end and at first, at a level of 1/2."""


def regrouped(result: Sweep, table: pd.DataFrame, places: Mapping[int, int], notes: list[Note]) -> dict[str, Any]:
    """A result's attributes, with a table that sums up its own. `places` takes a row of the old to one of the new."""
    frames = {"curves": result.curves, "trials": result.trials}
    frames = {name: f.assign(cell=f["cell"].map(places).fillna(-1).astype(int)) for name, f in frames.items()}
    table = table.assign(
        trials=table["trials"].fillna(0).astype(int), matrix_free=result.matrix_free, summed=result.summed
    )
    return vars(result) | frames | {"table": table, "notes": notes, "settings": result.settings[:1] * len(table)}


class _Bisection:
    """At one N, among cells in increasing order of one parameter, finds the first that succeeds.

    It goes in rounds. Each allows a value more trials than the last did, and looks only in the gap that is left.
    """

    def __init__(self, cells: Sequence[Case | Absent], options: Options) -> None:
        self._cases, self._options = [cell for cell in cells if isinstance(cell, Case)], options
        self._tried: dict[int, RateSearch] = {}
        last = cells[-1]
        self._absent = [last] if isinstance(last, Absent) and (last.stop == "time" or not self._cases) else []

    @property
    def rows(self) -> list[Row]:
        """Those of the values that were tried, in increasing order, and one that says why others could not be."""
        return [*(self._tried[at] for at in sorted(self._tried)), *self._absent]

    def _try(self, at: int, patience: int) -> Stages[str]:
        search = self._tried.setdefault(at, RateSearch(self._cases[at], self._options, (StateOverflowError,)))
        if search.stop in ("time", "trials"):
            yield {search: search.judge(patience)}
        return search.stop

    def _gap(self) -> tuple[int, int]:
        """The places of the least value that passes, and before that of the greatest that fails; or else the ends."""
        high = min((at for at, search in self._tried.items() if search.stop == "passes"), default=len(self._cases))
        return max((at for at, search in self._tried.items() if at < high and search.stop == "fails"), default=-1), high

    def _round(self, patience: int) -> Stages[None]:
        low, high = self._gap()
        if high == (end := len(self._cases)):
            ladder = {min(low + 2**k, end - 1) for k in range(end.bit_length() + 1)} - {low}
            undecided = {at for at, search in self._tried.items() if search.stop == "trials"}  # success may fall again
            for at in sorted(ladder | undecided):
                if (yield from self._try(at, patience)) == "passes":
                    break
            else:
                return
        for below in ("fails", "trials", "error"), ("fails",):
            low, high = self._gap()
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if (yield from self._try(middle, patience)) in below else (low, middle)

    def stages(self) -> Stages[None]:
        limit, first = self._options.trials or 0, round(_FIRST_ROUND * effort(self._options.level or 0.5))
        for patience in sorted({min(first, limit), min(4 * first, limit), limit}):
            yield from self._round(patience)

    def bracket(self) -> tuple[RateSearch, Case] | None:
        """The first value that passes, and the first above all those below it that fail. None if time ran out."""
        low, high = self._gap()
        known = high in self._tried and all(row.stop != "time" for row in self.rows)
        return (self._tried[high], self._cases[low + 1]) if known else None


@dataclass
class _Bisecting(Experiment):
    """A bisection at each N."""

    parameter: str
    several: bool

    lenient = True

    def _with_defaults(self, level: float) -> Options:
        return self.options.for_search(_LEAST_TRIALS, level)

    def _plan(self, cells: Sequence[Case | Absent]) -> None:
        sizes: dict[int, list[Case | Absent]] = {}
        for cell in cells:
            sizes.setdefault(cell.cell.values["N"], []).append(cell)
        self._bisections = {n: _Bisection(own, self.options) for n, own in sizes.items()}

    def _stages(self) -> Iterator[Stage]:
        for stage in side_by_side(each.stages() for each in self._bisections.values()):
            self.rows = [row for each in self._bisections.values() for row in each.rows]
            yield stage

    def _conclude(self, result: Sweep) -> Least | LeastCurve:
        if self.several:
            return self._curve(result)
        (bisection,) = self._bisections.values()
        value, low = [end.cell.values[self.parameter] for end in bisection.bracket() or ()] or (None, None)
        return Least(**vars(result), parameter=self.parameter, value=value, low=low)

    def _curve(self, result: Sweep) -> LeastCurve:
        column, counted = next(iter(result.grid)), (*result.accounting.factors, "product")
        rows: list[dict[Any, Any]] = []
        notes, places = list[Note](), dict[int, int]()
        for n, bisection in self._bisections.items():
            own = [self.rows.index(row) for row in bisection.rows]
            places |= dict.fromkeys(own, len(rows))
            row: dict[Any, Any] = {"N": n, "stop": "fails"}
            note = Note("No value was shown to pass.")
            if bracket := bisection.bracket():
                passing, possible = bracket
                row, note = result.table.loc[self.rows.index(passing)].to_dict(), Note()
                lowest = possible.resources(n) | {column: possible.cell.values[self.parameter]}
                for name in column, *counted:
                    row[f"{name}_low"], row[f"{name}_high"] = sorted((lowest[name], row[name]))
            if troubled := [tried for tried in bisection.rows if tried.stop in ("time", "error", "skipped")]:
                row["stop"], note = troubled[0].stop, troubled[0].note
            rows.append(row | {"trials": result.table["trials"][own].sum()})
            notes.append(note)
        ends = [f"{name}{end}" for name in (column, *counted) for end in ("", "_low", "_high")]
        table = pd.DataFrame(rows, columns=list(dict.fromkeys(["N", *ends, *result.table])))
        table = table.drop(columns="successes")  # they are those of one value, and `trials` counts those of all
        return LeastCurve(**regrouped(result, table, places, notes), parameter=column)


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
    checked = options_of_call(options, "least", problem, algorithm, parameter, n=sizes if several else n, values=shown)
    checked.refuse("least", "dry_run", "precision", "tune")
    recipe = judged(recipe_of(problem, algorithm, {parameter: ordered, "N": sizes}, checked))
    return _Bisecting(recipe, checked, parameter, several).run()
