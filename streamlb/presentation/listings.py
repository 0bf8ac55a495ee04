"""The tables of exponents and of winners that the report and the command line share."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from ..results import RESTS_ON, FrontierRecord, StudyRecord
from . import wording
from .conclusions import measured
from .section import Section

_ROWS = {"eta": "N (η)", "tau": "T (τ)", "mu": "s (μ)", "mu_words": "s in words", "m": "m", "n": "n", "b": "b"}


def _rows(study: StudyRecord) -> dict[str, str]:
    aside = {"total_aside": "N·T·s, logarithms aside"} if study.logarithms else {}
    return _ROWS | {"total": study.accounting.product} | aside


def _fitted(study: StudyRecord) -> dict[str, str]:
    if study.fit is None:
        return {_ROWS["eta"]: "not fitted"}
    texts = {name: "exponential" for resource in study.fit.exponential for name in RESTS_ON[resource]}
    texts |= {name: str(exponent) for name, exponent in study.fit.exponents.items()}
    return {row: texts[name] for name, row in _rows(study).items() if name in texts}


def _compared(study: StudyRecord) -> dict[str, str]:
    if not (bound := study.bound) or not bound.exponent:
        return {}
    column = {f"{bound.name}: {bound.counts} at least": f"{bound.exponent:g}"}
    if bound.distance is not None:
        column["measured" + ", logarithms aside" * bool(bound.aside)] = str(bound.compared)
        column["measured - bound"] = f"{bound.distance:+.2f}"
    if study.last_slope:
        column["last local slope"] = str(study.last_slope)
    return column | {"hypotheses": wording.MET[bound.met]}


def exponents(studies: Sequence[StudyRecord], names: Sequence[str]) -> pd.DataFrame:
    """A column for each study: its exponents, how they compare with the bound, and the sizes that they rest on."""
    axis, body = studies[0].axis, []
    for columns in list(map(_fitted, studies)), list(map(_compared, studies)):
        rows = dict.fromkeys(row for column in sorted(columns, key=len, reverse=True) for row in column)
        body += [[row, *(column.get(row, "") for column in columns)] for row in rows]
    if any(study.fit for study in studies):
        body.append([f"fitted at {axis} =", *(wording.values_text(s.fit.sizes) if s.fit else "" for s in studies)])
    if any(study.summed for study in studies):
        sizes = (study.table[axis][study.table["summed"]] for study in studies)
        body.append([f"summed passes at {axis} =", *map(wording.values_text, sizes)])
    return pd.DataFrame(body, columns=[f"exponent of {axis} in", *names])


def exponents_section(studies: Sequence[StudyRecord], names: Sequence[str] = ()) -> Section:
    """The fitted exponents of several studies, beside the bound."""
    bounds = dict.fromkeys(study.bound.name for study in studies if study.bound and study.bound.exponent)
    text = "{} is asymptotic: a measurement lies near its exponent or far from it, and cannot test it."
    title = f"Exponents, with {' or '.join(dict.fromkeys(map(wording.level, studies)))} intervals"
    return Section(title, list(map(text.format, bounds)), exponents(studies, names or wording.names_of(studies)))


def winners(frontiers: Mapping[str, FrontierRecord]) -> pd.DataFrame:
    """By its name, the cheapest confirmed setting of each frontier. The cheapest of them comes first."""
    rows = {name: {"algorithm": name, "N·T·s": "not confirmed", "cost": math.inf} for name in frontiers}
    for name, result in frontiers.items():
        if (best := result.cheapest) is not None:
            settings = [f"{axis} = {wording.value_text(best[axis])}" for axis in result.grid if axis not in ("d", "T")]
            rows[name] |= {"algorithm": ", ".join([name, *settings]), "N·T·s": measured(best, "product")}
            rows[name] |= {resource: wording.count(best[resource]) for resource in "NTs"} | {"cost": best["product"]}
    table = pd.DataFrame(rows.values(), list(rows), ["algorithm", "N", "T", "s", "N·T·s", "cost"], dtype=object)
    return table.sort_values("cost", kind="stable").fillna("")


def local_slopes(study: StudyRecord) -> pd.DataFrame:
    """The exponents between neighbouring sizes."""
    slopes = study.slopes
    columns = {study.axis: [f"{a:g} to {b:g}" for a, b in zip(slopes["start"], slopes["stop"], strict=True)]}
    for name, text in (_rows(study) | {"total_words": "N·T·s in words"}).items():
        if name in slopes and name != "mu_words":
            columns[text] = list(map(str, study.local_slopes(name)))
    return pd.DataFrame(columns)
