"""The data of each kind of result, from which every table, figure and report is made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..model.method import ACCOUNTINGS, Accounting
from ..model.state.formats import Format
from .bound import Bound
from .fit import Exponent, Fit

_ADVICE = {
    "trials": ("raise trials=", "raise --trials"),
    "max_n": ("raise max_n=", "raise --max-n"),
    "give_up": ("use more bits, or give_up=False to go on", "use more bits, or --no-give-up to go on"),
    "shuffle": ("give the data set shuffle=False, or else shuffle=True", "give --no-shuffle, or else --shuffle"),
}
"""For each option, the advice to a caller in Python and to a user of the command."""

OWN_FLOOR = " (your floor)"
"""How the name ends of a column that holds a bound which the user gave."""


ERRORS = ("false_alarm", "miss")
"""The scores of a test. Its trials under the null have the first, and the others the second."""
OVERFLOWED = "overflowed"
"""The score of a trial that failed because its numbers broke down, in a search that goes on after that."""


def shares_of(method: Mapping[str, Any]) -> tuple[str, ...]:
    """The scores whose mean is a share of trials, which has a binomial interval."""
    return (OVERFLOWED, *ERRORS) if method.get("test") else (OVERFLOWED,)


def own_floors(table: pd.DataFrame) -> list[str]:
    """The columns of a result's table that hold the user's own bounds on the product."""
    return [name for name in table.columns if name.endswith(OWN_FLOOR)]


class Description(NamedTuple):
    """A class and its parameters, as text, with * for a value that varies."""

    name: str
    parameters: dict[str, str]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value}' for name, value in self.parameters.items())})"


class Note(NamedTuple):
    """What there is to say of a cell, and the option that would take it further."""

    finding: str = ""
    remedy: str = ""

    def worded(self, call: str = "") -> str:
        """The note as a sentence, whose advice suits the Python call or the command that made the result."""
        advice = f"; {_ADVICE[self.remedy][call.startswith('streamlb ')]}." if self.remedy else ""
        return self.finding + advice


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    """A success rate or a threshold for each cell of a grid.

    Attributes:
        kind: "rates", "thresholds", "study", "frontier", "least", "least_curve" or "shrunk".
        model: "streaming" for an algorithm, "blackboard" for a protocol.
        call: the Python call or the command that reproduces it; empty if a store did not record one.
        grid: the values on each axis, by the name of its column.
        tuned: the candidates for each parameter that was tuned. `table` has the value that each cell chose.
        problems: a description of each class of problem. `algorithms` likewise.
        table: a row for each cell.
        notes: for each cell, the parts of its `note` in the table.
        curves: a row for each cell and N, with the success rate and its interval. `cell` is a row of `table`.
        trials: a row for each trial.
        choosing: how many more trials were spent on choosing tuned values or a winner, and are not in `trials`.
        settings: for each cell, the arguments of a `theory.Setting`, or None if the theory does not cover it.
        method: the options that decided which trials were run.
        environments: the versions and hardware that ran them.
        computed: how many trials were run for this call, and not found in the store.
        seconds: how long the call took.
    """

    kind: ClassVar[str]
    model: str
    label: str
    call: str = ""
    grid: dict[str, list[Any]]
    tuned: dict[str, list[Any]]
    problems: list[Description]
    algorithms: list[Description]
    table: pd.DataFrame
    notes: list[Note]
    curves: pd.DataFrame
    trials: pd.DataFrame
    choosing: int
    settings: list[dict[str, Any] | None]
    method: dict[str, Any]
    environments: list[dict[str, Any]]
    computed: int
    seconds: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", self.table.assign(note=[note.worded(self.call) for note in self.notes]))

    @property
    def problem(self) -> str:
        """The problem in words, with * for a parameter that varies."""
        return ", ".join(map(str, self.problems))

    @property
    def algorithm_text(self) -> str:
        """The algorithm or protocol in words, with * for a parameter that varies."""
        return ", ".join(map(str, self.algorithms))

    @property
    def algorithm(self) -> Any:
        """`algorithm_text`, except in the result of `shrink`."""
        return self.algorithm_text

    @property
    def accounting(self) -> Accounting:
        """What the result's model charges for."""
        return ACCOUNTINGS[self.model]

    @property
    def scores(self) -> list[str]:
        """The columns of `trials` that hold scores."""
        return list(self.trials.loc[:, "seconds":].columns[1:])

    @property
    def resources(self) -> tuple[str, ...]:
        """The columns that count resources."""
        return self.accounting.resources

    @property
    def matrix_free(self) -> bool:
        """Whether any cell ran on matrix-free streams."""
        return bool(self.table["matrix_free"].any())

    @property
    def summed(self) -> bool:
        """Whether any cell ran on summed passes."""
        return bool(self.table["summed"].any())

    @property
    def judged(self) -> bool:
        """Whether trials succeed or fail. Those on a data set without a tolerance have only a loss."""
        return bool(self.method["judged"])

    @property
    def tolerance(self) -> float | None:
        """The greatest loss that counts as success on a data set; None unless all cells have the same."""
        given = {problem.parameters.get("tolerance", "None") for problem in self.problems}
        return float(*given) if "orders" in self.method and len(given) == 1 and not given & {"None", "*"} else None

    @property
    def one_problem(self) -> bool:
        """Whether all cells have the same problem."""
        return len(self.problems) == 1 and "*" not in self.problems[0].parameters.values()

    @property
    def complete(self) -> bool:
        """Whether no cell was cut short by the time budget or by an error."""
        return not self.table["stop"].isin(["time", "error"]).any()


class RatesRecord(Record):
    """A success rate for each cell, at the N that the grid gives."""

    kind = "rates"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LeastRecord(RatesRecord):
    """The least value of a parameter that succeeds at one N, with a row for each value that was tried.

    Attributes:
        value: the least value that was shown to pass the level; None if there is none, or if time ran out.
        low: the least value above all those below `value` that were shown to fail, if there is a `value`.
    """

    kind = "least"

    parameter: str
    value: int | None
    low: int | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LeastCurveRecord(RatesRecord):
    """The least value of a parameter that succeeds, with a row for each N. `curves` has each value that was tried.

    Attributes:
        parameter: the name of its column. That and each resource has an interval, from `X_low` to `X_high`.
    """

    kind = "least_curve"

    parameter: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ShrunkRecord(RatesRecord):
    """The smallest formats that were confirmed for an algorithm's fields, with a row for each field.

    `curves` has a row for each set of formats that was tried. Its `cell` is -1 unless it is behind a row of `table`.

    Attributes:
        formats: each field's format; None if even wide ones were not shown to pass the level, or if time ran out.
        rate: their success rate in `confirming` fresh trials, from `rate_low` to `rate_high`, of which the share
            `overflowed` failed in that way. Without `formats`, these figures are those of the wide ones.
    """

    kind = "shrunk"

    formats: dict[str, Format] | None
    rate: float
    rate_low: float
    rate_high: float
    confirming: int
    overflowed: float
    reformatted: Any = None

    @property
    def algorithm(self) -> Any:
        """The algorithm with `formats`. A store keeps no code, so in a result read from one it is None."""
        return self.reformatted

    @property
    def s(self) -> int | None:
        """The bits of its state."""
        return None if self.formats is None else int(self.table["bits"].sum())


class ThresholdsRecord(Record):
    """A threshold N for each cell."""

    kind = "thresholds"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StudyRecord(ThresholdsRecord):
    """Thresholds against one size, with their exponents.

    Attributes:
        axis: the size's name, usually "d".
        fit: the exponents; None if fewer than two thresholds were found.
        slopes: the exponents between each pair of neighbouring sizes, `start` and `stop`.
        bound: the paper's lower bound for the problem, if it has one.
    """

    kind = "study"

    axis: str
    fit: Fit | None
    slopes: pd.DataFrame
    bound: Bound | None

    @property
    def logarithms(self) -> list[str]:
        """The factors that `measure` was told grow only as logarithms."""
        return list(self.method.get("logarithms", ()))

    def local_slopes(self, name: str) -> list[Exponent]:
        """One of the exponents, between each pair of neighbouring sizes."""
        return [Exponent(*ends) for ends in self.slopes[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)]

    @property
    def last_slope(self) -> Exponent | None:
        """`bound.compared` between the two largest sizes; None if there are no others."""
        bound, fit = self.bound, self.fit
        if not (bound and bound.compared and bound.follows and fit) or len(self.slopes) < 2:
            return None
        return self.local_slopes(bound.follows)[-1].moved(bound.compared.value - fit.exponents[bound.follows].value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FrontierRecord(ThresholdsRecord):
    """The threshold N for each choice of passes and memory, on one problem.

    In `table`, a confirmed row is `efficient` if no other needs no more of each resource and less of one. A row is a
    `contender` if the interval of its product reaches down to that of the cheapest, or if it was not ruled out.

    Attributes:
        winner: the row that was chosen as cheapest and then measured again.
    """

    kind = "frontier"

    winner: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        table, best = self.table, self.cheapest
        rows = table[self.confirmed]
        costs = rows[["N", *self.accounting.factors]].to_numpy(float)
        beaten = np.array([((costs <= row).all(axis=1) & (costs < row).any(axis=1)).any() for row in costs], bool)
        contender = table["product_low"] <= (np.nan if best is None else best["product_high"])
        contender |= table["stop"] == "close"
        marked = table.assign(efficient=table.index.isin(rows.index[~beaten]), contender=contender)
        object.__setattr__(self, "table", marked)

    @property
    def confirmed(self) -> "pd.Series[bool]":
        """For each row, whether its threshold was found to the requested precision."""
        return (self.table["status"] == "found") & (self.table["stop"] == "precision")

    @property
    def cheapest(self) -> "pd.Series[Any] | None":
        """The winner's row, from fresh trials; None unless those found its threshold to the requested precision."""
        return self.table.loc[self.winner] if self.winner is not None and self.confirmed[self.winner] else None
