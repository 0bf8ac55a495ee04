"""A result's table as text, with the lines that go under it."""

import pandas as pd

from ..results import Record, StudyRecord
from . import conclusions, wording
from .columns import columns_of
from .section import Section


def shown(result: Record) -> pd.DataFrame:
    """The main columns of a result's table, as text. N or the rate has its interval beside it, and a score in it."""
    texts, heading = {}, f"{wording.level(result)} interval"
    for name, column in columns_of(result).items():
        if column.inline or name in wording.chosen_scores(result):
            texts[f"{column.title} [{heading}]"] = column.with_intervals()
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
