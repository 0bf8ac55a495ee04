"""Gathering a report's figures and tables, and writing the page."""

import base64
import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ...model.version import __version__
from ...results import Record, StudyRecord, ThresholdsRecord
from .. import display, listings, wording
from ..export import exported, write_csv, write_text
from ..plots.canvas import Results, image_uri, listed
from ..section import Section
from . import figures

MAX_ROWS = 500
"""The rows of a table that are shown. The CSV in the page has them all."""


def _download(result: Record, what: str) -> str:
    write_csv(exported(result, what), buffer := io.BytesIO())
    return f"data:text/csv;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _compared_key(study: StudyRecord) -> tuple[Any, ...]:
    return study.problem, study.axis, study.accounting


def _comparison(studies: list[StudyRecord], names: dict[Record, str]) -> dict[str, Any]:
    """Studies of one problem, side by side."""
    bounds = {study.bound.name: study.bound for study in studies if study.bound and study.bound.exponent}
    return {
        "problem": studies[0].problem,
        "exponents": listings.exponents(studies, [names[study] for study in studies]),
        "level": " and ".join(dict.fromkeys(wording.level(study) for study in studies if study.fit)),
        "bounds": list(bounds.values()),
        "figures": list(figures.compared(studies, list(names))),
    }


def _details(result: Record, names: dict[Record, str]) -> dict[str, Any]:
    files = ("table", "curves") if isinstance(result, ThresholdsRecord) else ("table",)
    details = {
        "name": names[result],
        "result": result,
        "table": display.shown(result),
        "figures": list(figures.own(result, list(names))),
        "files": {f"{what}.csv": _download(result, what) for what in files},
        "varies": any("*" in part.parameters.values() for part in (*result.algorithms, *result.problems)),
        "slopes": None,
        "checks": None,
    }
    if isinstance(result, StudyRecord) and len(result.slopes) > 1:
        details["slopes"] = listings.local_slopes(result)
    if isinstance(result, StudyRecord) and result.bound and result.bound.checks:
        rows = [(text, wording.MET[met], reason) for text, met, reason in result.bound.checks]
        details["checks"] = pd.DataFrame(rows, columns=["hypothesis", "here", "why"])
    return details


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
        finding: the part with which the page begins. For one result, the default is a sentence and its main figure.
        sections: further parts, which come before the details of each result.
    """
    given = [] if (finding or sections) and results in ([], ()) else list(dict.fromkeys(listed(results)))
    names = dict(zip(given, wording.names_of(given), strict=True))
    studies = [result for result in given if isinstance(result, StudyRecord)]
    problems = dict.fromkeys(map(wording.problem_name, given))
    default = f"{', '.join(names.values())} on {', '.join(problems)}" if 0 < len(given) < 4 else "Results"
    comparisons = [_comparison(group, names) for group in figures.grouped(studies, _compared_key)]
    details = [_details(result, names) for result in given]
    if finding is None and len(given) == 1:
        drawn = next((part["figures"] for part in (*comparisons, *details) if part["figures"]), [(None, "")])
        finding = Section("Finding", wording.headline(given[0]), None, *drawn.pop(0))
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
        sections=sections,
        details=details,
        wording=wording,
        max_rows=MAX_ROWS,
        version=__version__,
    )
    return write_text(page, path)
