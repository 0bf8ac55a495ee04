"""What results show, in sentences. A headline is the finding with its doubt, for one result or several of a kind."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..results import OVERFLOWED, Bound, LeastCurveRecord, LeastRecord, Note, Record, ShrunkRecord, StudyRecord
from .wording import MET, cell, count, interval, level, names_of, notes, set_aside, share, values_text

_FORMS = {"rate": ".1%", "loss": ".3g"}
_MOST_NAMED = 3
"""So many ties or settings are named in a sentence. The table has them all."""


def _cells(results: Sequence[Record]) -> pd.DataFrame:
    """The results' tables, one under another. "cell name" tells a row from all others, and "cell of" is its result."""
    tables = []
    for at, (result, name) in enumerate(zip(results, names_of(results), strict=True)):
        names = (filter(None, [name * (len(results) > 1), cell(result, row)]) for row in result.table.index)
        tables.append(result.table.assign(**{"cell name": list(map(", ".join, names)), "cell of": at}))
    return pd.concat(tables, ignore_index=True)


def measured(row: Any, column: str) -> str:
    """A row's count, rate or loss, with its interval."""
    form = _FORMS.get(column, ".2e" if row[column] >= 1e7 else ",.0f")
    numbers = (row.get(f"{column}{end}") for end in ("", "_low", "_high"))
    value, low, high = ("" if pd.isna(number) else format(number, form) for number in numbers)
    return f"{value} {interval(low, high)}".strip()


def _some(parts: Sequence[str]) -> str:
    return "; ".join(parts if len(parts) <= _MOST_NAMED else [*parts[:_MOST_NAMED], "and more"])


def extent(results: Sequence[Record], column: str, name: str) -> str:
    """The least and the greatest value in a column of the tables, each with its interval and its cell."""
    rows = _cells(results)
    if column not in rows or (values := rows[column].dropna()).empty:
        return f"No {name} was found."
    ends = (rows.loc[at] for at in dict.fromkeys([values.idxmin(), values.idxmax()]))
    low, *high = (measured(row, column) + f" at {row['cell name']}" * bool(row["cell name"]) for row in ends)
    text = f"runs from {low} to {high[0]}" if high else f"is {low}" + ", and the same elsewhere" * (len(values) > 1)
    return f"The {name} {text}." + f" None was found in {len(rows) - len(values)} of {len(rows)} cells." * (
        len(values) < len(rows)
    )


def contenders(frontiers: Sequence[Any]) -> pd.DataFrame:
    """The cheapest of the winners, then the rows whose intervals meet its. The index runs through all tables."""
    rows = _cells(frontiers)
    won = [each.cheapest is not None and row == each.winner for each in frontiers for row in each.table.index]
    if not any(won):
        return rows[:0]
    best = rows["product"][won].idxmin()
    tied = rows["product_low"] <= rows["product_high"][best]
    return rows.loc[[best, *rows[tied].drop(best).sort_values("product").index]]


def cheapest(*frontiers: Any) -> str:
    """The cheapest cell and those tied with it, or why none is named."""
    if (rows := contenders(frontiers)).empty:
        found = not all(each.table["censored"].all() for each in frontiers)
        reason = "no winner was confirmed to the requested precision" if found else "no threshold was found"
        return f"No cell is named cheapest, since {reason}."
    best, *tied = rows.to_dict("records")
    table = pd.concat(each.table.assign(settled=each.confirmed) for each in frontiers)
    unsettled = ~table["settled"] & ~table["status"].isin(["above", "skipped"])
    text = f"Cheapest{' of the confirmed cells' * bool(unsettled.any())}: {best['cell name'] or 'the only cell'}, with "
    text += f"{frontiers[0].accounting.product} = {measured(best, 'product')}"
    text += ", measured again on fresh trials." if frontiers[best["cell of"]].choosing else "."
    rivals = [f"{row['cell name']} ({measured(row, 'product')})" for row in tied]
    doubts = [f"It is a tie with {_some(rivals)}"] * bool(rivals)
    if open_cells := (unsettled | (table["stop"] == "close")).sum():
        doubts.append(f"{open_cells} of the {len(table)} cells got no confirmed threshold, and were not ruled out")
    return text + f" {'; '.join(doubts)}." * bool(doubts)


def _least_settings(results: Sequence[Record]) -> str:
    """For each algorithm and problem, the cell of the least product among those that reach the level."""
    first, rows, parts = results[0], _cells(results), []
    apart = [name for name in first.grid if name == "algorithm" or (name != "N" and not first.one_problem)]
    memory, shown = first.accounting.factors[-1], {"N": "threshold N"}
    if "rate" in rows:
        shown = {"rate": "success rate"} | ({"loss": "mean loss"} if "loss" in first.scores else {})
    for _, own in rows.groupby(["cell of", *apart], sort=False, dropna=False):
        met = own[own["rate"] >= first.method["level"] if "rate" in rows else ~own["censored"]]
        if len(met):
            row = met.loc[met["product"].idxmin()]
            figures = ", ".join(f"{name} {measured(row, column)}" for column, name in shown.items())
            doubt = ""
            if row.get("rate_low", 1) < (wanted := first.method["level"]):
                surer = met[met["rate_low"] >= wanted].sort_values("product")["cell name"]
                doubt = f", so the true rate may be below {wanted:.1%}"
                doubt += "".join(f"; the least shown to pass is {name}" for name in surer[:1])
            parts.append(f"{row['cell name'] or 'the only one'} ({memory} = {count(row[memory])}, {figures}{doubt})")
        else:
            parts.append("none was found" + f" up to {own['cell name'].iloc[-1]}" * (len(own) < len(rows)))
    goal = "succeed" if first.tolerance is None else f"meet the tolerance of {first.tolerance:g}"
    each = [*["result"] * (len(results) > 1), *(name for name in apart if len(first.grid[name]) > 1)]
    start = f"For each {' and '.join(each)}, the" if each else "The"
    return f"{start} least setting by {first.accounting.product} at which {share(first)} {goal}: {_some(parts)}."


def _exponents(studies: Sequence[Any]) -> str:
    """The least and the greatest exponent of the product, or of N where that has none, and a bound on them all."""
    fits = {name: study.fit.exponents for name, study in zip(names_of(studies), studies, strict=True) if study.fit}
    if not fits:
        return "No exponents were fitted, since fewer than two thresholds were found."
    parts = []
    for exponent, resource in ("total", studies[0].accounting.product), ("eta", "N"):
        if ranked := sorted((fit[exponent], name) for name, fit in fits.items() if exponent in fit):
            ends = (f"{value}" + f" for {name}" * (len(studies) > 1) for value, name in (ranked[0], ranked[-1]))
            parts.append(f"in {resource} is {'from ' * (len(ranked) > 1)}{' to '.join(dict.fromkeys(ends))}")
    text = f"The exponent of {studies[0].axis} {', and '.join(parts if len(studies) == 1 else parts[:1])}."
    bounds = {(b.exponent, b.counts, b.name) if b and b.met is not False else None for b in (s.bound for s in studies)}
    if len(bounds) == 1 and (shared := bounds.pop()) and shared[0]:
        text += " As d grows, it must be at least {:g} in {} ({}).".format(*shared)
    return text


def headline(results: Sequence[Record]) -> str:
    """The finding of some results of one kind, and how sure it is."""
    first = results[0]
    if first.kind == "study":
        return _exponents(results)
    if first.kind == "frontier":
        return cheapest(*results)
    if first.kind in _SEARCHES:
        return _SEARCHES[first.kind](first)[0]
    if first.kind == "thresholds" and (first.tolerance is None or not first.one_problem):
        return extent(results, "N", "threshold N")
    if not first.judged:
        return extent(results, "loss", "mean loss")
    if any(len(result.trials) for result in results) and (first.one_problem or len(first.grid["N"]) > 1):
        return _least_settings(results)
    return extent(results, "rate", "success rate")


def _fit(study: Any) -> list[str]:
    if study.fit is None:
        return [_exponents([study])]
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


def _least(least: LeastRecord) -> list[str]:
    goal = (
        f"{least.parameter} at which more than {share(least)} were shown to succeed, with N = {count(*least.grid['N'])}"
    )
    if least.value is None:
        text = f"The search found no value of {goal}." if least.complete else "The search was cut short."
        unsettled = "trials" in {*least.table["stop"]}
        return [text + Note(" Some values had no verdict", "trials").worded(least.call) * unsettled]
    row = least.table[least.table[next(iter(least.grid))] == least.value].iloc[0]
    text = f"The least value of {goal}, is {least.value:,}. Its success rate is {measured(row, 'rate')}."
    doubt = Note(f" The true least may be as low as {least.low:,}", "trials").worded(least.call)
    return [text + doubt * (least.low != least.value)]


def _least_curve(curve: LeastCurveRecord) -> list[str]:
    memory, goal = curve.accounting.factors[-1], f"more than {share(curve)} were shown to succeed"
    text = extent([curve], memory, f"least {memory} with which {goal}")
    return [text + " A bracket reaches down to the least that was not ruled out."]


def _shrunk(shrunk: ShrunkRecord) -> list[str]:
    if not shrunk.complete:
        return ["Time ran out before any formats were confirmed."]
    places = 2 if shrunk.method["level"] > 0.99 else 1
    rate, low, high = (f"{value:.{places}%}" for value in (shrunk.rate, shrunk.rate_low, shrunk.rate_high))
    interval_text, n = f"({level(shrunk)} interval {low} to {high})", count(shrunk.grid["N"][0])
    if shrunk.formats is None:
        doubt = Note("That may be chance", "trials").worded(shrunk.call)
        return [
            f"Even with wide formats, the algorithm was not shown to succeed in {share(shrunk)} with N = {n}: it did "
            f"in {rate} of {shrunk.confirming:,} {interval_text}. Nothing smaller was sought.",
            doubt if shrunk.rate > shrunk.method["level"] else "Give it more samples, or ask less.",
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
    if passing := ", ".join(shrunk.table["field"][shrunk.table["rate_low"] > shrunk.method["level"]]):
        text = f"With a bit fewer in {passing}, it missed the level on the trials for choosing, and may yet pass"
        lines.append(Note(text, "trials").worded(shrunk.call))
    pasted = ", ".join(f'"{name}": sl.{own!r}' for name, own in shrunk.formats.items())
    return [*lines, f"For layout: {{{pasted}}}"]


_SEARCHES: dict[str, Any] = {"least": _least, "least_curve": _least_curve, "shrunk": _shrunk}
"""The searches for the least memory. Each has findings of its own, which are not pooled with another's."""


def findings(result: Record) -> list[str]:
    """What a result shows beyond its table."""
    if isinstance(result, StudyRecord):
        return _fit(result) + ([_comparison(result, result.bound)] if result.bound else [])
    if result.kind not in _SEARCHES:
        return [headline([result])] if result.kind == "frontier" or result.tolerance is not None else []
    lines: list[str] = _SEARCHES[result.kind](result)
    if OVERFLOWED in result.scores and not getattr(result, "formats", None):
        lines.append(f"In {count(result.trials[OVERFLOWED].sum())} trials the state overflowed, which is a failure.")
    return lines


def summary(result: Record) -> list[str]:
    """The lines that go under a table: notes, findings, and each hypothesis that is not plainly met."""
    checks = result.bound.checks if isinstance(result, StudyRecord) and result.bound else []
    doubts = [f"Hypothesis that {text}: {MET[met]} ({reason})" for text, met, reason in checks if not met]
    return [*notes(result), *findings(result), *doubts]
