"""The figures of a report, each with a caption that describes only what it shows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...results import Record, StudyRecord, ThresholdsRecord
from .. import plots, wording
from ..plots.curves import drawn_curves
from ..plots.floors import floors, goal_of
from ..plots.phases import diagram_key
from ..plots.resources import bound_slope
from ..section import Section

_CAPTIONS = {
    "thresholds": "The threshold N in each cell.",
    "frontier": "Points on the dashed line cost as much as the cheapest. A triangle is a bound, and no measurement.",
    "least_curve": "The least memory that was shown to succeed, with a bar down to the least not ruled out.",
    "shrunk": "The bits of each field, as it was written and as it was shrunk.",
}
_UNREVIEWED = "Part of it rests on bounds of this project's own, which have had no outside review."


def grouped(results: Sequence[Any], key: Callable[[Any], Any]) -> list[list[Any]]:
    """The results that share a key, but for those whose key is None."""
    groups: dict[Any, list[Any]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return [group for shared, group in groups.items() if shared is not None]


def _drawn(caption: str, draw: Callable[..., Any], results: Any, among: Sequence[Record], **options: Any) -> Section:
    return Section("", figure=draw(results, plots.new_figure(among=among).axes[0], **options), caption=caption)


def _has_floor(studies: Sequence[Record], y: str) -> bool:
    return any(floors(study.table, y).notna().any() for study in studies)


def _outcomes(results: Sequence[Record], among: Sequence[Record]) -> Iterator[Section]:
    """The loss, the success rate, and at given N the other scores and the overlap."""
    first = results[0]
    if all(drawn_curves(result).empty for result in results):
        return
    searched = isinstance(first, ThresholdsRecord)
    weights = " Larger points have more trials." * searched
    if "loss" in first.scores:
        caption = "The mean loss" + ", and the tolerance" * (first.tolerance is not None)
        yield _drawn(f"{caption}.{weights}", plots.score, results, among)
    if first.judged:
        fitted = " The curves and bars show the fitted thresholds." * (searched and not first.table["censored"].all())
        yield _drawn(
            f"The share of trials that succeed, with the level dotted.{weights}{fitted}", plots.success, results, among
        )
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
    for group in grouped(studies, diagram_key):
        caption = (
            "Measured exponents on the paper's phase diagram. The regions are asymptotic, so a point measured at "
            "small d may lie in any of them."
        )
        yield _drawn(caption, plots.phase_diagram, group, among)


def shared(results: Sequence[Record], among: Sequence[Record]) -> Iterator[Section]:
    """The figures that results of one kind can share, the main one first. A cell with an error is in none of them."""
    first = results[0]
    if first.kind in _CAPTIONS and not (first.kind == "thresholds" and "loss" in first.scores):
        yield _drawn(_CAPTIONS[first.kind], plots.plot, results, among)
    if first.kind not in ("least_curve", "shrunk"):
        yield from _outcomes(results, among)


def own(result: Record, among: Sequence[Record]) -> Iterator[Section]:
    """The figures of one result."""
    yield from shared([result], among)
    curves = result.curves
    if result.kind == "frontier" and goal_of(result):
        caption = f"The cells, with the region in which no algorithm succeeds so often. {_UNREVIEWED}"
        yield _drawn(caption, plots.plane, result, among)
    traded = result.one_problem and result.judged and "s" in curves and curves["N"].nunique() > 1
    if result.kind in ("rates", "thresholds") and traded and curves.groupby("N")["s"].nunique().max() > 1:
        caption = "Success by N and memory." if result.kind == "rates" else "The threshold N against memory."
        yield _drawn(caption, plots.plot, result, among, x="s", y="N")
