"""The tables of text that the report and the command line share."""

import dataclasses
import io
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .. import display
from ..fit import Exponent
from ..results import Study, Sweep

MET = {True: "met", False: "not met", None: "cannot tell"}
_ROWS = {"eta": "N (η)", "tau": "T (τ)", "mu": "s (μ)", "mu_words": "s / word length", "m": "m", "n": "n", "b": "b"}


def _rows(study: Study) -> dict[str, str]:
    return _ROWS | {"total": "N·T·s" if study.model == "streaming" else "m·b"}


def exponents(studies: Sequence[Study], names: Sequence[str]) -> pd.DataFrame:
    """A column of fitted exponents for each study, with the bound's exponent and the distance to it below."""
    columns = []
    for study in studies:
        fitted = study.fit.exponents if study.fit else {}
        column = {text: str(fitted[name]) for name, text in _rows(study).items() if name in fitted}
        column = column or {_ROWS["eta"]: "not fitted"}
        if bound := study.bound:
            column |= {bound.counts: str(bound.measured)} if bound.measured else {}
            column[f"{bound.name}: {bound.counts} at least"] = f"{bound.exponent:g}"
            column |= {} if bound.distance is None else {"measured - bound": f"{bound.distance:+.2f}"}
            verdicts = {met for _, met, _ in bound.checks}
            column["hypotheses"] = MET[False if False in verdicts else True if verdicts == {True} else None]
        columns.append(column)
    rows = list(dict.fromkeys(row for column in sorted(columns, key=len, reverse=True) for row in column))
    body = [[row, *(column.get(row, "") for column in columns)] for row in rows]
    return pd.DataFrame(body, columns=[f"exponent of {studies[0].axis} in", *names])


def local_slopes(study: Study) -> pd.DataFrame:
    """The exponents between neighbouring sizes."""
    slopes = study.slopes
    columns = {study.axis: [f"{a:g} to {b:g}" for a, b in zip(slopes["start"], slopes["stop"], strict=True)]}
    for name, text in _rows(study).items():
        if name in slopes and name != "mu_words":
            ends = slopes[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
            columns[text] = [str(Exponent(*row)) for row in ends]
    return pd.DataFrame(columns)


def notes(result: Sweep) -> list[str]:
    """What goes under a result's own table, but for a study's exponents, which have a table of their own."""
    return display.summary(dataclasses.replace(result, kind="thresholds") if isinstance(result, Study) else result)


def csv_text(result: Sweep, what: str = "table") -> str:
    """What `to_csv` writes."""
    buffer: Any = io.StringIO()
    result.to_csv(buffer, what)
    return str(buffer.getvalue())
