"""A result's table for a reader: which columns are shown, and how they are written as text, HTML and LaTeX."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.errors import InputError
from ..model.validate import one_of
from ..results import (
    OVERFLOWED,
    FrontierRecord,
    LeastCurveRecord,
    Record,
    ShrunkRecord,
    StudyRecord,
    ThresholdsRecord,
    own_floors,
    shares_of,
)
from . import conclusions, wording
from .section import Section
from .tex import escaped

Form = Callable[[Any], str]

_DIAGNOSTICS = ("converged", "lost")
"""They may explain a failure, and are no measure of the estimate."""
_MEANINGS = {
    "product": "the cost",
    "trials": "how many runs the row rests on",
    "rate": "the share of trials that succeeded",
    "overlap": "the mean overlap of the estimate with the truth, from 0 to 1",
    "loss": "the mean of the data set's loss, of which less is better",
    "false_alarm": "the share of trials under the null that rejected it",
    "miss": "the share of trials under the alternative that did not detect it",
    "overflowed": "the share of trials that failed because a number outgrew its format",
    "converged": "the share of trials in which the algorithm reported that its estimate had settled",
    "lost": "the share by which rounding may have moved the worst entry of the state, which more bits would lower",
    "status": "whether the threshold was found or lies above or below the N tried, or why a row has no trials",
    "contender": "a row is tied if its interval reaches down to the cheapest's",
    "efficient": "no other confirmed row needs less of one resource and no more of the others",
    "summed": "each pass was drawn at once, from the law of its sum",
    "states": "how many values the state can take",
    "bits_sent": "the mean of the bits written before the protocol ended",
    "declared_bits": "the field's bits before it was shrunk",
}


class Column(NamedTuple):
    """A column as text. Numbers are written by `form`, and a column without one holds words or a user's labels."""

    title: str
    values: pd.Series
    form: Form | None = None
    low: pd.Series | None = None
    high: pd.Series | None = None
    inline: bool = False
    """Whether a printed table gives each interval beside its value."""

    def texts(self) -> list[str]:
        """Each value; nothing for a missing number."""
        return _written(self.values, self.form) if self.form else list(map(wording.value_text, self.values))

    def intervals(self) -> list[str]:
        """Each value's interval; nothing where it has none."""
        if self.form is None or self.low is None or self.high is None:
            return [""] * len(self.values)
        return list(map(wording.interval, _written(self.low, self.form), _written(self.high, self.form)))

    def is_shared(self) -> bool:
        """Whether it has one exact value in all rows."""
        return self.low is None and len(set(self.texts())) == 1 and all(self.texts())


def _written(values: pd.Series, form: Form) -> list[str]:
    return ["" if pd.isna(value) else form(value) for value in values]


def _numbers(result: Record, name: str, form: Form) -> Column:
    table = result.table
    return Column(
        wording.column_name(result, name), table[name], form, *map(table.get, (f"{name}_low", f"{name}_high"))
    )


def _counts(result: Record) -> dict[str, Column]:
    """The resources, the user's floors and the trials. A column with one large count has a power of ten in all."""
    states = [name for name in ("states", "states_in_all") if name in result.table and name not in result.grid]
    names = (*result.resources[:-1], *states, "product", *own_floors(result.table), "trials")
    large = {name: (result.table[name] >= 1e7).any() for name in names}
    return {name: _numbers(result, name, "{:.2e}".format if large[name] else wording.count) for name in large}


def _share_form(result: Record) -> Form:
    """With enough places to tell a rate from the level."""
    return "{:.4f}".format if result.method["level"] > 0.99 else "{:.3f}".format


def _score(result: Record, name: str) -> Column:
    """With three digits, or up to six if a narrow interval needs them."""
    if name in shares_of(result.method):
        return _numbers(result, name, _share_form(result))
    table = result.table
    narrowness = table[name].abs() / (table[f"{name}_high"] - table[f"{name}_low"])
    digits = int(np.clip(np.log10(narrowness[narrowness < 1e6].to_numpy(float).max(initial=1)) + 2, 3, 6))
    return _numbers(result, name, lambda value: f"{value:#.{digits}g}".rstrip("."))


def _marks(title: str, marked: pd.Series) -> Column:
    return Column(title, marked.map({True: "yes", False: ""}))


def _outcomes(result: Record) -> dict[str, Column]:
    """The columns that follow the counts in a table of rates."""
    table, scores = result.table, [*wording.chosen_scores(result), *{OVERFLOWED}.intersection(result.scores)]
    shares = ["rate"] * result.judged + ["overlap"] * bool(table["overlap"].notna().any())
    columns = {name: _numbers(result, name, _share_form(result)) for name in shares}
    columns |= {name: _score(result, name) for name in scores if table[name].notna().any()}
    if (unmeasured := table["stop"].isin(["skipped", "error"])).any():
        columns["status"] = Column("status", table["stop"].where(unmeasured, ""))
    return columns


def _of_fields(shrunk: ShrunkRecord) -> dict[str, Column]:
    table = shrunk.table
    columns = {"field": Column("field", table["field"]), "format": Column("format", table["format"])}
    columns["bits"] = _numbers(shrunk, "bits", wording.count)
    columns["declared_bits"] = Column("as written", table["declared_bits"], wording.count)
    columns["rate"] = _numbers(shrunk, "rate", _share_form(shrunk))._replace(title="rate with a bit fewer")
    return columns if shrunk.formats else {name: columns[name] for name in ("field", "declared_bits")}


def _of_least_curve(curve: LeastCurveRecord) -> dict[str, Column]:
    columns = {name: _numbers(curve, name, wording.count) for name in ("N", curve.parameter)} | _counts(curve)
    memory = (curve.parameter, curve.accounting.factors[-1])
    return columns | {name: columns[name]._replace(inline=True) for name in memory}


def _diagnostics(result: Record) -> dict[str, Column]:
    """Those that have something to say. A data set's loss judges the estimate, so there only a failure gets them."""
    table = result.table.reindex(columns=[*_DIAGNOSTICS, "rate", "status"]).astype(dict.fromkeys(_DIAGNOSTICS, float))
    if "orders" in result.method:
        table = table.where((table["status"] == "above") | (table["rate"] < result.method["level"]), axis=0)
    telling = {"converged": table["converged"] < 1, "lost": table["lost"].abs() > 0.01}
    return {name: Column(name, table[name], "{:z.0%}".format) for name in _DIAGNOSTICS if telling[name].any()}


def _columns(result: Record) -> dict[str, Column]:
    """The main columns, by their names in the result's table."""
    if isinstance(result, ShrunkRecord):
        return _of_fields(result)
    if isinstance(result, LeastCurveRecord):
        return _of_least_curve(result)
    table = result.table
    columns = {name: Column(name, table[name]) for name in result.grid}
    columns |= {name: Column(f"{name} (tuned)", table[name]) for name in result.tuned if name not in result.resources}
    columns |= _counts(result)
    if "bits_sent" in table and (table["bits_sent"] < table["product"]).any():
        columns["bits_sent"] = Column("bits sent", table["bits_sent"], wording.count)
    if not isinstance(result, ThresholdsRecord):
        columns |= _outcomes(result)
    elif table["censored"].any():
        dropped = table["stop"].map({"beaten": ", beaten", "close": ", close"}).fillna("")
        columns["status"] = Column("status", table["status"].astype(object) + dropped.astype(object))
    if isinstance(result, FrontierRecord):
        verdicts = table["censored"].map({False: "tied", True: "not ruled out"}).where(table["contender"], "")
        verdicts = verdicts.mask(table.index == result.winner, "cheapest")
        columns |= {} if result.cheapest is None else {"contender": Column("verdict", verdicts)}
        columns["product"] = columns["product"]._replace(inline=True)
        columns["efficient"] = _marks("efficient", table["efficient"])
    return columns | _diagnostics(result) | ({"summed": _marks("summed", table["summed"])} if result.summed else {})


def meanings(result: Record) -> dict[str, str]:
    """By its title, what each of the main columns holds, unless it is a resource or is named for what it is."""
    known = dict.fromkeys(result.scores, "the mean of this score") | _MEANINGS
    known |= {name: "a setting that was given" for name in result.grid if name not in result.resources}
    return {column.title: known[name] for name, column in _columns(result).items() if name in known}


def shown(result: Record) -> pd.DataFrame:
    """The main columns of a result's table, as text. N or the rate has its interval beside it, and a score in it."""
    texts, heading = {}, f"{wording.level(result)} interval"
    for name, column in _columns(result).items():
        if column.inline or name in wording.chosen_scores(result):
            pairs = zip(column.texts(), column.intervals(), strict=True)
            texts[f"{column.title} [{heading}]"] = [f"{text} {ends}".strip() for text, ends in pairs]
        else:
            texts[column.title] = column.texts()
        if name in ("N", "rate") and column.low is not None:
            texts[heading] = column.intervals()
    return pd.DataFrame(texts)


def as_section(result: Record) -> Section:
    """What a Python prompt and a notebook show."""
    lines = conclusions.summary(result)
    if isinstance(result, StudyRecord) and result.fit:
        exponents = ", ".join(f"{name} {exponent}" for name, exponent in result.fit.exponents.items())
        lines.insert(0, f"Exponents of {result.axis}: {exponents}")
    return Section(wording.title(result), lines, shown(result))


def _typeset(form: Form) -> Form:
    """`form` for mathematics mode, where a comma would be followed by a space."""

    def written(value: float) -> str:
        mantissa, _, power = form(value).partition("e")
        mantissa = mantissa.replace(",", "{,}").replace("%", r"\%").replace("inf", r"\infty")
        return rf"{mantissa}{{\times}}10^{{{int(power)}}}" if power else mantissa

    return written


def _cells(column: Column, math: bool) -> list[str]:
    if column.form is None:
        return [escaped(text, math) for text in column.texts()]
    column = column._replace(form=_typeset(column.form))
    cells = []
    for value, ends in zip(column.texts(), column.intervals(), strict=True):
        formula = rf"{value}\;{{\scriptstyle {ends}}}" if value and ends else value or ends
        cells.append("$" + formula.replace("≤", r"\le").replace(", ", r",\ ") + "$" if formula else "")
    return cells


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def as_latex(result: Record, names: Sequence[str] | None = None, math: bool = False) -> str:
    """A `tabular` of the columns `names`, or the main ones. Settings that all rows share are stated once under it."""
    known = _columns(result)
    settings = dict.fromkeys([*result.grid, *result.resources, "trials"])
    shared = [name for name in settings if name in known and known[name].is_shared() and name not in (names or ())]
    names = [name for name in known if name not in (*shared, *_DIAGNOSTICS)] if names is None else names
    values = [f"{escaped(known[name].title, math)} = {_cells(known[name], math)[0]}" for name in shared]
    notes = [f"In every row, {', '.join(values)}."] if values else []
    if isinstance(names, str) or not len(names):
        raise InputError(f"columns={names!r} is not allowed; give a list of some of {', '.join(map(repr, known))}")
    columns = [known[one_of("column", name, list(known))] for name in names]
    if any(any(column.intervals()) for column in columns):
        notes.append(escaped(f"Brackets hold {wording.level(result)} intervals."))
    notes += [escaped(f"Measured with {' and '.join(asked)}.")] if (asked := wording.criterion(result)) else []
    if result.summed and "summed" not in names:
        notes.append(f"Passes were summed in {result.table['summed'].sum()} of {len(result.table)} rows.")
    notes += [f"Incomplete: {clause}." for clause in wording.shortfalls(result)]
    lines = [
        f"% {escaped(wording.title(result))}",
        rf"\begin{{tabular}}{{{''.join('r' if column.form else 'l' for column in columns)}}}",
        r"\hline",
        _row(escaped(column.title, math) for column in columns),
        r"\hline",
        *map(_row, zip(*(_cells(column, math) for column in columns), strict=True)),
        r"\hline",
        *(_row([rf"\multicolumn{{{len(columns)}}}{{l}}{{\footnotesize {note}}}"]) for note in notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
