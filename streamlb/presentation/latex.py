"""A result's table as a LaTeX `tabular` that needs no package."""

from collections.abc import Iterable, Sequence

from ..model.errors import InputError
from ..model.validate import one_of
from ..results import Record
from . import wording
from .columns import DIAGNOSTICS, Column, Form, columns_of
from .tex import escaped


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


def _is_shared(column: Column) -> bool:
    """Whether a column has one exact value in all rows."""
    return column.low is None and len(set(column.texts())) == 1 and all(column.texts())


def as_latex(result: Record, names: Sequence[str] | None = None, math: bool = False) -> str:
    """The columns `names`, or the main ones, with the settings that all rows share stated once under the table."""
    known = columns_of(result)
    settings = dict.fromkeys([*result.grid, *result.resources, "trials"])
    shared = [name for name in settings if name in known and _is_shared(known[name]) and name not in (names or ())]
    names = [name for name in known if name not in (*shared, *DIAGNOSTICS)] if names is None else names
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
