"""Each name, verdict and sentence about a result, written once for the terminal, the notebook and the page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import singledispatch
from typing import Any

import pandas as pd

from ..model.method import BLACKBOARD, STREAMING
from ..results import (
    LOGARITHMS,
    OVERFLOWED,
    Bound,
    FrontierRecord,
    LeastCurveRecord,
    LeastRecord,
    Note,
    Record,
    ShrunkRecord,
    StudyRecord,
    ThresholdsRecord,
)

MET = {True: "met", False: "not met", None: "cannot tell"}
"""The verdicts on a hypothesis."""

LEGENDS = {
    STREAMING: "N counts samples, T passes over them, and s the bits of memory.",
    BLACKBOARD: "Each of m machines holds n of the N samples, and writes b bits.",
}
COST_NAMES = {STREAMING: "T·s (passes × bits)", BLACKBOARD: "m·b (bits written)"}

_CUT_SHORT = {"time": "time ran out", "error": "a trial raised an error"}
_PASSED_OVER = {"beaten": "not noticeably cheaper", "close": "too close to call", "skipped": "skipped"}
_ORDERS = {"shuffled": "shuffled rows", "given": "rows in their own order"}
_HIDDEN_ORDER = (
    "The rows plainly have an order, which shuffling destroyed, and that can reverse a comparison. To keep it, give "
    "the data set shuffle=False (--no-shuffle); to confirm the shuffle, shuffle=True."
)
_MOST_NOTES = 12


def count(value: Any) -> str:
    """A number of samples, bits or trials; nothing for a missing one."""
    return "" if pd.isna(value) else f"{value:,.0f}" if value < 1e7 else f"{value:.2e}"


def value_text(value: Any) -> str:
    """A grid value, which a table may have turned into a float or NaN."""
    return "None" if pd.isna(value) else f"{value:.7g}" if isinstance(value, float) else str(value)


def values_text(values: Iterable[Any]) -> str:
    """The values on an axis of a grid."""
    return ", ".join(map(value_text, values))


def interval(low: str, high: str) -> str:
    """An interval, of which either end may be missing."""
    return f"[{low}, {high}]" if low and high else f"> {low}" if low else f"≤ {high}" if high else ""


def level(result: Record) -> str:
    """The confidence level of a result's intervals."""
    return f"{100 * result.method['confidence']:g}%"


def column_name(result: Record, column: str) -> str:
    """What a reader calls a column of the table."""
    return result.accounting.product if column == "product" else column


def chosen_scores(result: Record) -> list[str]:
    """The loss and the user's scores, without those that runs add of themselves."""
    return [name for name in result.scores if name not in ("converged", "bits_sent", OVERFLOWED)]


def problem_name(result: Record) -> str:
    """The problem's class."""
    return result.problems[0].name


def share(result: Record) -> str:
    """How many of the trials must succeed at a threshold."""
    level = result.method["level"]
    return {0.5: "half the trials", 2 / 3: "two thirds of the trials"}.get(level, f"{100 * level:g}% of the trials")


def criterion(result: Record) -> list[str]:
    """The order of a data set's rows, and the overlap and the success level where they were chosen."""
    level, overlap = result.method["level"], result.method["overlap"]
    parts = [_ORDERS[order] for order in result.method.get("orders", ())]
    parts += [] if overlap is None else [f"overlap ≥ {overlap:g}"]
    return parts + ([] if level == 0.5 else [f"{100 * level:.4g}% success"])


def title(result: Record) -> str:
    """What was run."""
    run = f"{result.label + ': ' if result.label else ''}{result.algorithm_text} on {result.problem}"
    return ", ".join([run, *["matrix-free"] * result.matrix_free, *criterion(result)])


def names_of(results: Sequence[Record]) -> list[str]:
    """A distinct name for each result: its label, and as much of its description as tells it from the others."""
    short = [result.label or ", ".join(algorithm.name for algorithm in result.algorithms) for result in results]

    def particular(result: Record, name: str) -> str:
        namesakes = [other for other, its in zip(results, short, strict=True) if its == name]
        alike = [_parts(other) for other in namesakes if other.summed == result.summed]
        own = [part for part in _parts(result) if not all(part in parts for parts in alike)]
        own += ["summed"] * (result.summed and len(alike) < len(namesakes))
        return f"{name} ({', '.join(own)})" if own else name

    names = [particular(result, name) for result, name in zip(results, short, strict=True)]
    return [f"{name} #{number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _parts(result: Record) -> list[str]:
    parts = []
    for described in (*result.algorithms, *result.problems):
        parts += [described.name, *(f"{name}={value}" for name, value in described.parameters.items())]
    return [*parts, f"seed={result.method['seed']}", *criterion(result)]


def shortfalls(result: Record) -> list[str]:
    """A clause for each reason why cells were cut short; none for a complete result."""
    stops = result.table["stop"]
    counts = {reason: int((stops == stop).sum()) for stop, reason in _CUT_SHORT.items()}
    return [f"{reason} in {cells} of {len(stops)} cells" for reason, cells in counts.items() if cells]


def status(result: Record) -> str:
    """How far a result got, in a few words."""
    clauses = shortfalls(result) or ["complete"]
    stops = result.table["stop"]
    if isinstance(result, ThresholdsRecord):
        found = result.table[~result.table["censored"]]
        rough = (found["stop"] != "precision").sum()
        remark = f", {rough} short of the precision" if rough else ""
        clauses.append(f"{len(found)} of {len(result.table)} thresholds found{remark}")
    clauses += [f"{cells} {words}" for stop, words in _PASSED_OVER.items() if (cells := (stops == stop).sum())]
    return "; ".join(clauses)


def taken(result: Record, values: Mapping[str, Any]) -> dict[str, Any]:
    """A cell's values, but for the axes that only the other algorithms take."""
    return {name: value for name, value in values.items() if len(result.algorithms) == 1 or not pd.isna(value)}


def _cell(result: Record, row: int) -> str:
    axes = ["N"] if isinstance(result, LeastCurveRecord) else [*result.grid, *result.tuned]
    values = taken(result, {name: result.table[name][row] for name in axes})
    return ", ".join(f"{name}={value_text(value)}" for name, value in values.items())


def notes(result: Record, worded: Callable[[Note], str] = Note.worded) -> list[str]:
    """The notes on cells, each given once."""
    cells: dict[str, list[int]] = {}
    for row, note in enumerate(result.notes):
        if text := worded(note):
            cells.setdefault(text, []).append(row)
    lines = [
        f"{_cell(result, rows[0]) or 'Note'}{f' and {len(rows) - 1} more' if rows[1:] else ''}: {note}"
        for note, rows in cells.items()
    ]
    if len(lines) > _MOST_NOTES:
        lines[_MOST_NOTES - 1 :] = [f"{len(lines) - _MOST_NOTES + 1} more notes are in the table's column 'note'."]
    return [_HIDDEN_ORDER] * result.method.get("hidden_order", False) + lines


def cheapest(frontier: FrontierRecord) -> str:
    """The cheapest cell of a frontier, or why none is named."""
    table, best = frontier.table, frontier.cheapest
    if best is None and table["censored"].all():
        return "No cell is named cheapest, since no threshold was found."
    if best is None:
        return "No cell is named cheapest, since no winner was confirmed to the requested precision."
    unsettled = int((~frontier.confirmed & ~table["status"].isin(["above", "skipped"])).sum())
    product = f"{count(best['product'])} {interval(count(best['product_low']), count(best['product_high']))}"
    which = "Cheapest of the confirmed cells" if unsettled else "Cheapest"
    text = f"{which}: {_cell(frontier, best.name)}, with {frontier.accounting.product} = {product}"
    text += ", measured again on fresh trials." if frontier.choosing else "."
    if rivals := int(table["contender"].drop(best.name).sum()):
        text += f" The trials do not show that it is cheaper than {rivals} of the others."
    if unsettled:
        text += f" Of the {len(table)} cells, {unsettled} did not get a confirmed threshold, and may be cheaper."
    return text


def _fit(study: Any) -> list[str]:
    if study.fit is None:
        return ["No exponents were fitted, since fewer than two thresholds were found."]
    lines = [f"The fit uses {study.axis} = {values_text(study.fit.sizes)}."]
    if unused := [size for size in study.table[study.axis] if size not in study.fit.sizes]:
        lines[0] += f" No threshold was found at {study.axis} = {values_text(unused)}."
    if study.fit.exponential:
        growing = " and ".join(study.fit.exponential)
        lines.append(
            f"The growth of {growing} is exponential, so no power is fitted to it or to {study.accounting.product}."
        )
    if len(study.slopes) > 1:
        lines.append(f"Local slopes of N: {', '.join(f'{slope:.2f}' for slope in study.slopes['eta'])}.")
    else:
        lines.append("Two sizes cannot tell a power from other growth; add a third.")
    return lines


def asymptotic(bound: str) -> str:
    """The caveat that goes with any comparison with the bound of this name."""
    return f"{bound} is asymptotic: a measurement lies near its exponent or far from it, and cannot test it."


def set_aside(study: StudyRecord) -> str:
    """The logarithms that a study was told of."""
    factors = [LOGARITHMS[name] for name in study.logarithms]
    return f"the logarithm{'s' * (len(factors) > 1)} in {' and in '.join(factors)}"


def _comparison(study: StudyRecord, bound: Bound) -> str:
    if not bound.exponent:
        return f"{bound.name} rules nothing out at this signal strength."
    text = f"{bound.name} bounds the exponent of {bound.counts} below by {bound.exponent:g}, as d grows."
    if (compared := bound.compared) and (distance := bound.distance) is not None:
        text += f" It measures {bound.measured}"
        text += f", and with {set_aside(study)} set aside {bound.aside}" if bound.aside else ""
        text += f", which is {abs(distance):.2f} {'above' if distance > 0 else 'below'} the bound"
        text += f"; the interval contains {bound.exponent:g}" * (compared.low <= bound.exponent <= compared.high) + "."
        text += f" The last local slope is {study.last_slope}." if study.last_slope else ""
    if bound.met is False:
        text += " This experiment does not meet its hypotheses, so the bound does not cover it."
    return text


@singledispatch
def findings(result: Record) -> list[str]:
    """What a result shows beyond its table: a study's fit and its comparison with the bound, or the cheapest cell."""
    return []


@findings.register
def _(study: StudyRecord) -> list[str]:
    return _fit(study) + ([_comparison(study, study.bound)] if study.bound else [])


@findings.register
def _(frontier: FrontierRecord) -> list[str]:
    return [cheapest(frontier)]


def _overflows(result: Record) -> list[str]:
    if OVERFLOWED not in result.scores:
        return []
    return [f"In {count(result.trials[OVERFLOWED].sum())} trials the state overflowed, which counts as a failure."]


@findings.register
def _(least: LeastRecord) -> list[str]:
    (n,) = least.grid["N"]
    goal = f"{least.parameter} at which more than {share(least)} were shown to succeed, with N = {count(n)}"
    if least.value is None and not least.complete:
        return ["The search was cut short."]
    if least.value is None:
        unsettled = ["Some values had no verdict; raise trials=."] * ("trials" in {*least.table["stop"]})
        return [f"The search found no value of {goal}.", *unsettled, *_overflows(least)]
    lines = [f"The least value of {goal}, is {least.value:,}."]
    if least.low != least.value:
        lines.append(f"The true least may be as low as {least.low:,}; raise trials= to narrow the gap.")
    return lines + _overflows(least)


@findings.register
def _(curve: LeastCurveRecord) -> list[str]:
    memory, found = curve.accounting.factors[-1], curve.table.dropna(subset=curve.parameter)
    goal = f"value of {curve.parameter} at which more than {share(curve)} were shown to succeed"
    if found.empty:
        return [f"The search found no {goal}." if curve.complete else "The search was cut short.", *_overflows(curve)]
    ends = (found.iloc[at] for at in (0, -1))
    ends_text = dict.fromkeys(f"{memory} = {count(row[memory])} with N = {count(row['N'])}" for row in ends)
    return [f"The least {goal} gives {', and '.join(ends_text)}.", *_overflows(curve)]


@findings.register
def _(shrunk: ShrunkRecord) -> list[str]:
    if not shrunk.complete:
        return ["Time ran out before any formats were confirmed."]
    places = 2 if shrunk.method["level"] > 0.99 else 1
    rate, low, high = (f"{value:.{places}%}" for value in (shrunk.rate, shrunk.rate_low, shrunk.rate_high))
    interval_text, n = f"({level(shrunk)} interval {low} to {high})", count(shrunk.grid["N"][0])
    if shrunk.formats is None:
        return [
            f"Even with wide formats, the algorithm was not shown to succeed in {share(shrunk)} with N = {n}: it did "
            f"in {rate} of {shrunk.confirming:,} {interval_text}. Nothing smaller was sought.",
            "Raise trials= to tell." if shrunk.rate > shrunk.method["level"] else "Give it more samples, or ask less.",
            *_overflows(shrunk),
        ]
    lines = [
        f"With {shrunk.s:,} bits, against {shrunk.table['declared_bits'].sum():,} as written, "
        f"{shrunk.algorithms[0].name} succeeded in {rate} of {shrunk.confirming:,} fresh trials of N = {n} "
        f"{interval_text}."
    ]
    if shrunk.overflowed:
        lines.append(f"In {100 * shrunk.overflowed:.2g}% of them its numbers overflowed, which counts as a failure.")
    if "given" in shrunk.method.get("orders", ()):
        lines.append("Every trial read the same rows in the same order, so that rate covers only the coins.")
    pasted = ", ".join(f'"{name}": sl.{own!r}' for name, own in shrunk.formats.items())
    return [*lines, f"For layout: {{{pasted}}}"]


def _range(result: Record, column: str, name: str, form: Callable[[Any], str]) -> str:
    """The least and the greatest value in a column of the table, each with its interval and its cell."""
    table = result.table

    def at(row: Any) -> str:
        ends = interval(*(form(table[f"{column}_{end}"][row]) for end in ("low", "high")))
        return f"{form(table[column][row])} {ends}" + (f" at {cell}" if (cell := _cell(result, row)) else "")

    if column not in table or (values := table[column].dropna()).empty:
        return f"No {name} was found."
    if values.nunique() == 1:
        return f"The {name} is {at(values.index[0])}" + ", and the same wherever it was found" * (len(values) > 1) + "."
    return f"The {name} runs from {at(values.idxmin())} to {at(values.idxmax())}."


def headline(result: Record) -> str:
    """A result's finding, in one sentence."""
    if isinstance(result, StudyRecord) and result.fit and {"eta", "total"} <= (fitted := result.fit.exponents).keys():
        product = result.accounting.product
        return f"The exponent of {result.axis} is {fitted['eta']} in N, and {fitted['total']} in {product}."
    if not isinstance(result, StudyRecord) and (found := findings(result)):
        return found[0]
    if isinstance(result, ThresholdsRecord):
        return _range(result, "N", "threshold N", count)
    column, name = ("loss", "mean loss") if "loss" in result.scores else ("rate", "success rate")
    return _range(result, column, name, lambda value: "" if pd.isna(value) else f"{value:.4g}")


def summary(result: Record, worded: Callable[[Note], str] = Note.worded) -> list[str]:
    """The lines that go under a table: notes, findings, and each hypothesis that is not plainly met."""
    checks = result.bound.checks if isinstance(result, StudyRecord) and result.bound else []
    doubts = [f"Hypothesis that {text}: {MET[met]} ({reason})" for text, met, reason in checks if not met]
    return [*notes(result, worded), *findings(result), *doubts]
