"""Results as text for a terminal and as HTML for a notebook."""

import html
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

_HEADS = {"streaming": "N·T·s", "blackboard": "m·b"}
_MET = {True: "met", False: "not met", None: "undecided"}


def _count(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:,.0f}" if value < 1e7 else f"{value:.2e}"


def _form(*columns: Any) -> Callable[[Any], str]:
    """One way to write all the counts in these columns."""
    if any((column >= 1e7).any() for column in columns):
        return lambda value: "" if pd.isna(value) else f"{value:.2e}"
    return _count


def _share(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.3f}"


def _intervals(lows: Iterable[Any], highs: Iterable[Any], text: Callable[[Any], str]) -> list[str]:
    def one(low: str, high: str) -> str:
        return f"[{low}, {high}]" if low and high else f"> {low}" if low else f"≤ {high}" if high else ""

    return [one(text(low), text(high)) for low, high in zip(lows, highs, strict=True)]


def shown(result: Any) -> pd.DataFrame:
    """The main columns of a result's table, as text."""
    table, level = result.table, f"{100 * result.method['confidence']:g}% interval"
    columns = {name: [f"{v:.6g}" if isinstance(v, float) else str(v) for v in table[name]] for name in result.grid}
    for name in result.resources:
        columns[_HEADS[result.model] if name == "product" else name] = list(map(_form(table[name]), table[name]))
        if name == "N" and result.kind != "rates":
            columns[level] = _intervals(table["N_low"], table["N_high"], _form(table["N_low"], table["N_high"]))
    columns["trials"] = [_count(value) for value in table["trials"]]
    if result.kind == "rates":
        columns["rate"] = [_share(value) for value in table["rate"]]
        columns[level] = _intervals(table["rate_low"], table["rate_high"], _share)
        for name in ("overlap", *table.loc[:, "seconds":"matrix_free"].columns[1:-1]):
            if table[name].notna().any():
                columns[name] = ["" if pd.isna(value) else f"{value:.3g}" for value in table[name]]
    elif table["censored"].any():
        columns["censored"] = list(table["status"].where(table["censored"], ""))
    if (table["lost"].astype(float).abs() > 0.01).any():
        columns["lost"] = ["" if pd.isna(value) else f"{value:.0%}" for value in table["lost"]]
    if result.kind == "frontier":
        columns["efficient"] = ["yes" if value else "" for value in table["efficient"]]
    return pd.DataFrame(columns)


def _cell(result: Any, row: int) -> str:
    return ", ".join(f"{name}={result.table[name][row]}" for name in result.grid)


def _study_lines(study: Any) -> list[str]:
    if study.fit is None:
        lines = ["No exponents: fewer than two thresholds were found."]
    else:
        lines = [f"Exponents of {study.axis}: " + ", ".join(f"{k} {v}" for k, v in study.fit.exponents.items())]
        if len(study.slopes) > 1:
            lines.append("Local slopes of N: " + ", ".join(f"{slope:.2f}" for slope in study.slopes["eta"]))
    if bound := study.bound:
        text = f"{bound.name} bounds the exponent of {bound.counts} below by {bound.exponent:g}, as d grows."
        if bound.measured:
            side = "above" if bound.distance >= 0 else "below"
            text += f" Measured: {bound.measured}, which is {abs(bound.distance):.2f} {side} it."
        lines.append(text)
        lines += [f"Hypothesis {_MET[met]}: {name} ({reason})" for name, met, reason in bound.checks if not met]
    return lines


def summary(result: Any) -> list[str]:
    """The lines that go under the table: notes on cells, then the exponents or the cheapest cell."""
    notes: dict[str, list[int]] = {}
    for row, note in enumerate(result.table["note"]):
        if note:
            notes.setdefault(note, []).append(row)
    lines = [
        f"{_cell(result, rows[0]) or 'Note'}{f' and {len(rows) - 1} more' if rows[1:] else ''}: {note}"
        for note, rows in notes.items()
    ]
    lines = lines if len(lines) <= 12 else [*lines[:10], f"{len(lines) - 10} more notes are in table['note']."]
    if result.kind == "study":
        lines += _study_lines(result)
    if result.kind == "frontier" and (best := result.cheapest) is not None:
        interval = _intervals([best["product_low"]], [best["product_high"]], _count)[0]
        text = (
            f"Cheapest: {_cell(result, best.name)}, with {_HEADS[result.model]} = {_count(best['product'])} {interval}."
        )
        rivals = int(result.table["contender"].sum()) - 1
        lines.append(text + (f" Its interval overlaps that of {rivals} more." if rivals else ""))
    return lines


def _title(result: Any) -> str:
    streams = ", matrix-free" if result.matrix_free else ""
    return f"{result.label + ': ' if result.label else ''}{result.algorithm} on {result.problem}{streams}"


def as_text(result: Any) -> str:
    """For a terminal."""
    return "\n".join([_title(result), shown(result).to_string(index=False, max_rows=60), *summary(result)])


def as_html(result: Any) -> str:
    """For a notebook. All text is escaped, and kept from being typeset as mathematics."""
    lines = "".join(f"<p>{html.escape(line)}</p>" for line in summary(result))
    table = shown(result).to_html(index=False, max_rows=60, border=0, escape=True)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(_title(result))}</b></p>{table}{lines}</div>'
