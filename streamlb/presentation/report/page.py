"""Gathering a report's figures and tables, and writing the page."""

import base64
import dataclasses
import io
import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from ...model.version import __version__
from ...results import Record, StudyRecord, ThresholdsRecord
from .. import conclusions, display, listings, wording
from ..columns import meanings
from ..export import exported, write_csv, write_text
from ..plots.canvas import Results, image_uri, listed
from ..section import Section
from . import figures

MAX_ROWS = 500
"""The rows of a table that are shown. The CSV in the page has them all."""


def _download(result: Record, what: str) -> str:
    write_csv(exported(result, what), buffer := io.BytesIO())
    return f"data:text/csv;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _alike(result: Record) -> Any:
    """What results must share for one sentence and one figure to speak of them all."""
    if isinstance(result, StudyRecord):
        return result.axis, result.accounting
    goal = result.kind, result.problem, result.accounting, result.method["level"], result.method["overlap"]
    apart = tuple(result.grid), "loss" in result.scores
    return {"frontier": goal, "rates": (goal, apart), "thresholds": (goal, apart)}.get(result.kind, result)


def _comparison(studies: list[StudyRecord], names: dict[Record, str]) -> Section:
    """Studies of one problem, side by side."""
    section = listings.exponents_section(studies, [names[study] for study in studies])
    bounds = (study.bound for study in studies if study.bound and study.bound.exponent)
    stated = dict.fromkeys(f"{b.name} (Dudeja and Hsu, 2022). {b.statement} {b.caveat}" for b in bounds)
    return dataclasses.replace(section, text=[f"On {studies[0].problem}.", *stated, *section.text])


def _fine_print(result: Record) -> list[Section]:
    parts = []
    if isinstance(result, StudyRecord) and len(result.slopes) > 1:
        text = (
            "The exponents between neighbouring sizes. A drift shows that logarithms or lower-order terms bend the fit."
        )
        parts.append(Section("Local slopes", text, listings.local_slopes(result)))
    if isinstance(result, StudyRecord) and result.bound and result.bound.checks:
        lines = [f"{text}: {wording.MET[met]} ({reason})" for text, met, reason in result.bound.checks]
        parts.append(Section(f"Hypotheses of {result.bound.name}", lines))
    return parts


def _details(result: Record, names: dict[Record, str]) -> dict[str, Any]:
    files = ("table", "curves") if isinstance(result, ThresholdsRecord) else ("table",)
    return {
        "name": names[result],
        "result": result,
        "table": display.shown(result),
        "meanings": meanings(result),
        "findings": conclusions.findings(result),
        "figures": list(figures.own(result, list(names))),
        "files": {f"{what}.csv": _download(result, what) for what in files},
        "fine_print": _fine_print(result),
    }


def write_report(
    results: Results,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    finding: Section | None = None,
    sections: Sequence[Section] = (),
) -> Path:
    """Write one page, with no scripts and no outside files, and return its path.

    Args:
        results: one result or several; studies of one problem share a table of exponents and their figures.
        finding: the part with which the page begins. By default it is a sentence and a figure, for the first
            result and those of its kind.
        sections: further parts, which come before the details of each result.
    """
    given = [] if (finding or sections) and results in ([], ()) else list(dict.fromkeys(listed(results)))
    names = dict(zip(given, wording.names_of(given), strict=True))
    studies = [result for result in given if isinstance(result, StudyRecord)]
    problems = dict.fromkeys(result.problems[0].name for result in given)
    default = f"{', '.join(names.values())} on {', '.join(problems)}" if 0 < len(given) < 4 else "Results"
    groups = figures.grouped(studies, lambda study: (study.problem, _alike(study)))
    comparisons = [(_comparison(group, names), list(figures.compared(group, given))) for group in groups]
    details, first = [_details(result, names) for result in given], given
    if finding is None and given:
        first = figures.grouped(given, _alike)[0]
        if first in groups[:1] or (len(first) == 1 and not isinstance(first[0], StudyRecord)):  # it is drawn already
            drawn = comparisons[0][1] if first in groups else details[0]["figures"]
        else:
            draw: Any = figures.compared if first[0] in studies else figures.shared
            drawn = list(itertools.islice(draw(first, given), 1))
        named = [dataclasses.replace(result, label=names[result]) for result in first]
        text = f"{names[first[0]]}: " * (len(first) == 1 < len(given)) + conclusions.headline(named)
        finding = dataclasses.replace(drawn.pop(0) if drawn else Section(""), text=text)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["image"] = image_uri
    page = environment.get_template("report.html").render(
        title=title or default,
        comparisons=comparisons,
        finding=finding,
        key=wording.key(first) if first else "",
        incomplete=[result for result in given if not result.complete],
        names=names,
        sections=sections,
        details=details,
        wording=wording,
        max_rows=MAX_ROWS,
        version=__version__,
    )
    return write_text(page, path)
