"""One self-contained HTML page for any results. Each figure's caption describes only what it shows."""

import base64
import dataclasses
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from ..model.version import __version__
from ..results import Record, StudyRecord, ThresholdsRecord
from . import conclusions, display, listings, plots, wording
from .export import exported, write_csv, write_text
from .plots.canvas import Results, image_uri, listed
from .plots.curves import drawn_curves
from .plots.floors import floors, goal_of
from .plots.phases import diagram_key
from .plots.resources import bound_slope
from .section import Section as Section

_MOST_ROWS = 500
"""The rows of a table that are shown. The CSV in the page has them all."""
_CAPTIONS = {
    "thresholds": "The threshold N in each cell.",
    "frontier": "Points on the dashed line cost as much as the cheapest. A triangle is a bound, and no measurement.",
    "least_curve": "The least memory that was shown to succeed, with a bar down to the least not ruled out.",
    "shrunk": "The bits of each field, as it was written and as it was shrunk.",
}
_UNREVIEWED = "Part of it rests on bounds of this project's own, which have had no outside review."


def _grouped(results: Sequence[Any], key: Callable[[Any], Any]) -> list[list[Any]]:
    """The results that share a key, but for those whose key is None."""
    groups: dict[Any, list[Any]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return [group for shared, group in groups.items() if shared is not None]


def _drawn(caption: str, draw: Callable[..., Any], results: Any, among: Sequence[Record], **options: Any) -> Section:
    return Section("", figure=draw(results, plots.new_figure(among=among).axes[0], **options), caption=caption)


def _has_floor(studies: Sequence[Record], y: str) -> bool:
    return any(floors(study.table, y).notna().any() for study in studies)


def shared(results: Sequence[Record], among: Sequence[Record]) -> Iterator[Section]:
    """The figures that results of one kind can share, the main one first. A cell with an error is in none of them."""
    first = results[0]
    if first.kind in _CAPTIONS and not (first.kind == "thresholds" and "loss" in first.scores):
        yield _drawn(_CAPTIONS[first.kind], plots.plot, results, among)
    if first.kind in ("least_curve", "shrunk") or all(drawn_curves(result).empty for result in results):
        return
    searched = isinstance(first, ThresholdsRecord)
    weights = " Larger points have more trials." * searched
    if "loss" in first.scores:
        caption = "The mean loss" + ", and the tolerance" * (first.tolerance is not None)
        yield _drawn(f"{caption}.{weights}", plots.score, results, among)
    if first.judged:
        fitted = " The curves and bars show the fitted thresholds." * (searched and not first.table["censored"].all())
        caption = f"The share of trials that succeed, with the level dotted.{weights}{fitted}"
        yield _drawn(caption, plots.success, results, among)
    for name in [*wording.chosen_scores(first), "overlap"] * (not searched):
        if name != "loss" and first.curves[name].notna().any():
            yield _drawn(f"The mean {name}.", plots.plot, results, among, y=name)


def compared(studies: list[StudyRecord], among: Sequence[Record]) -> Iterator[Section]:
    """The figures that studies share, the main one first. `among` is all the results on the page."""
    if not all(study.table["censored"].all() for study in studies):
        caption = f"{studies[0].accounting.product} at the threshold."
        if any(bound_slope(study) is not None for study in studies):
            caption += " A dashed line has the bound's slope; its height is arbitrary, since no constant is stated."
        if _has_floor(studies, "product"):
            caption += f" No algorithm with that N can go below the dotted floor. {_UNREVIEWED}"
        yield _drawn(caption, plots.scaling, studies, among)
    floor = " Below the dotted floor no estimator succeeds so often, whatever its memory." * _has_floor(studies, "N")
    yield _drawn(f"The threshold N.{floor}", plots.scaling, studies, among, y="N")
    for group in _grouped(studies, diagram_key):
        caption = (
            "Measured exponents on the paper's phase diagram. The regions are asymptotic, so a point measured at "
            "small d may lie in any of them."
        )
        yield _drawn(caption, plots.phase_diagram, group, among)


def own(result: Record, among: Sequence[Record]) -> Iterator[Section]:
    """The figures of one result."""
    yield from shared([result], among)
    curves = result.curves
    if result.kind == "frontier" and goal_of(result):
        caption = f"The cells, with the region in which no algorithm succeeds so often. {_UNREVIEWED}"
        yield _drawn(caption, plots.plane, result, among)
    traded = result.one_problem and result.judged and "s" in result.resources and curves["N"].nunique() > 1
    if result.kind in ("rates", "thresholds") and traded and curves.groupby("N")["s"].nunique().max() > 1:
        caption = "Success by N and memory." if result.kind == "rates" else "The threshold N against memory."
        yield _drawn(caption, plots.plot, result, among, x="s", y="N")


def _downloads(result: Record) -> Iterator[tuple[str, str]]:
    """The name and the content of each CSV file."""
    for what in ("table", "curves") if isinstance(result, ThresholdsRecord) else ("table",):
        write_csv(exported(result, what), buffer := io.BytesIO())
        yield f"{what}.csv", f"data:text/csv;base64,{base64.b64encode(buffer.getvalue()).decode()}"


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


def _fine_print(result: Record) -> Iterator[Section]:
    if isinstance(result, StudyRecord) and len(result.slopes) > 1:
        text = (
            "The exponents between neighbouring sizes. A drift shows that logarithms or lower-order terms bend the fit."
        )
        yield Section("Local slopes", text, listings.local_slopes(result))
    if isinstance(result, StudyRecord) and result.bound and result.bound.checks:
        lines = [f"{text}: {wording.MET[met]} ({reason})" for text, met, reason in result.bound.checks]
        yield Section(f"Hypotheses of {result.bound.name}", lines)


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
    groups = _grouped(studies, lambda study: (study.problem, _alike(study)))
    comparisons = [(_comparison(group, names), list(compared(group, given))) for group in groups]
    figures_of, first = {result: list(own(result, given)) for result in given}, given
    if finding is None and given:
        first = _grouped(given, _alike)[0]
        if first in groups[:1] or (len(first) == 1 and not isinstance(first[0], StudyRecord)):  # it is drawn already
            drawn = comparisons[0][1] if first in groups else figures_of[first[0]]
        else:
            draw: Any = compared if first[0] in studies else shared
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
    environment.filters.update(image=image_uri, downloads=_downloads, fine_print=_fine_print)
    page = environment.get_template("report.html").render(
        title=title or default,
        comparisons=comparisons,
        finding=finding,
        key=wording.key(first) if first else "",
        incomplete=[result for result in given if not result.complete],
        names=names,
        sections=sections,
        figures_of=figures_of,
        conclusions=conclusions,
        display=display,
        wording=wording,
        max_rows=_MOST_ROWS,
        version=__version__,
    )
    return write_text(page, path)
