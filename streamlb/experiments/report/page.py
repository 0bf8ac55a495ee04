"""Gathering a report's figures and tables, and writing the page."""

import base64
import io
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ...model.errors import InputError
from ...model.version import __version__
from .. import display, plots
from ..plots.canvas import Results, listed, names_of
from ..plots.phases import diagram_key
from ..results import Study, Sweep
from . import tables

MAX_ROWS = 500
"""The rows of a table that are shown. The CSV in the page has them all."""

_CAPTIONS = {
    "rates": "The share of trials that succeed, with binomial intervals.",
    "thresholds": "The least N at which half the trials succeed, with its interval.",
    "frontier": "The threshold N for each choice of resources. No other choice beats a ringed one in every resource.",
}


@dataclass(frozen=True)
class Section:
    """A part of a report that is yours. All its text is shown as text.

    Args:
        text: a paragraph, or several.
        table: shown as it is, without its index.
        figure: a matplotlib figure or axes, with its `caption`.
    """

    title: str
    text: str | Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Any = None
    caption: str = ""


def _uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _image(figure: Any) -> str:
    plots.save(figure, buffer := io.BytesIO(), "svg")
    return _uri("image/svg+xml", buffer.getvalue())


def _drawn(draw: Callable[..., Any], results: Results, caption: str, **options: Any) -> tuple[Any, str]:
    return draw(results, plots.new_figure().axes[0], **options), caption


def _groups(studies: Sequence[Study], key: Callable[[Study], Hashable]) -> list[list[Study]]:
    groups: dict[Hashable, list[Study]] = {}
    for study in studies:
        groups.setdefault(key(study), []).append(study)
    return [group for shared, group in groups.items() if shared is not None]


def _comparison(studies: list[Study]) -> dict[str, Any]:
    """Studies of one problem, side by side."""
    product = "The resources at that N. "
    if any(study.bound for study in studies):
        product += "A dashed line has the bound's slope; its height is arbitrary, since no constant is stated. "
    if any((study.table["floor_product"] > 0).any() for study in studies):
        product += (
            "No algorithm with that N can go below the dotted floor, which is this project's own and has had no "
            "outside review."
        )
    samples = _CAPTIONS["thresholds"]
    if any((study.table["floor_N"] > 0).any() for study in studies):
        samples += " Below the dotted floor no estimator succeeds so often, whatever its memory."
    figures = [
        _drawn(plots.scaling, studies, samples, y="N"),
        _drawn(plots.scaling, studies, product),
    ]
    caption = (
        "Measured exponents on the paper's phase diagram, with the word length factored out of μ. The regions are "
        "asymptotic, so a point measured at small d may lie in any of them."
    )
    figures += [_drawn(plots.phase_diagram, group, caption) for group in _groups(studies, diagram_key)]
    return {
        "problem": studies[0].problem,
        "exponents": tables.exponents(studies, names_of(studies)),
        "level": " and ".join(dict.fromkeys(f"{100 * study.method['confidence']:g}%" for study in studies)),
        "bounds": list({study.bound.name: study.bound for study in studies if study.bound}.values()),
        "figures": figures,
    }


def _figures(result: Sweep) -> Iterator[tuple[Any, str]]:
    if result.kind in ("thresholds", "frontier"):
        yield _drawn(plots.plot, result, _CAPTIONS[result.kind])
    if len(result.curves):
        searched = " Larger points have more trials. The curves and bars show the fitted thresholds."
        yield _drawn(plots.success, result, _CAPTIONS["rates"] + ("" if result.kind == "rates" else searched))
    if result.curves["overlap"].notna().any():
        yield _drawn(plots.overlap, result, "The mean squared cosine between estimate and truth, with t intervals.")


def _details(result: Sweep, name: str) -> dict[str, Any]:
    files = ("table",) if result.kind == "rates" else ("table", "curves")
    details = {
        "name": name,
        "result": result,
        "table": display.shown(result),
        "notes": tables.notes(result),
        "figures": list(_figures(result)),
        "files": {f"{what}.csv": _uri("text/csv", tables.csv_text(result, what).encode()) for what in files},
        "slopes": None,
        "checks": None,
    }
    if isinstance(result, Study) and len(result.slopes) > 1:
        details["slopes"] = tables.local_slopes(result)
    if isinstance(result, Study) and result.bound and result.bound.checks:
        rows = [(text, tables.MET[met], reason) for text, met, reason in result.bound.checks]
        details["checks"] = pd.DataFrame(rows, columns=["hypothesis", "here", "why"])
    return details


def write_report(
    results: Results, path: str | PathLike[str], *, title: str | None = None, sections: Sequence[Section] = ()
) -> Path:
    """Write one page, with no scripts and no outside files, and return its path.

    Args:
        results: one result or several; studies of one problem share a table of exponents and their figures.
        sections: further parts, which come before the details of each result.
    """
    given = [] if sections and results in ([], ()) else listed(results)
    names = names_of(given)
    studies = [result for result in given if isinstance(result, Study)]
    problems = dict.fromkeys(result.problem.partition("(")[0] for result in given)
    default = f"{', '.join(dict.fromkeys(names))} on {', '.join(problems)}" if 0 < len(given) < 4 else "Results"
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["image"] = _image
    page = environment.get_template("report.html").render(
        title=title or default,
        comparisons=[_comparison(group) for group in _groups(studies, lambda s: (s.problem, s.axis, s.model))],
        sections=sections,
        details=[_details(result, name) for result, name in zip(given, names, strict=True)],
        max_rows=MAX_ROWS,
        version=__version__,
    )
    target = Path(path).expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r} ({error.strerror}); choose another path") from None
    return target
