"""The figures of a report, each with a caption that describes only what it shows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...results import Record, StudyRecord, ThresholdsRecord
from .. import plots, wording
from ..plots.curves import drawn_curves
from ..plots.floors import floors, goal_of
from ..plots.phases import diagram_key
from ..plots.resources import bound_slope

_CAPTIONS = {
    "thresholds": "The threshold N in each cell.",
    "frontier": "The threshold N against the other resources. Points on the dashed line cost as much as the cheapest.",
    "least_curve": "The least memory that was shown to succeed, with a bar down to the least not ruled out.",
    "shrunk": "The bits of each field, as it was written and as it was shrunk.",
}
_UNREVIEWED = "Part of it rests on bounds of this project's own, which have had no outside review."


class Captioned(NamedTuple):
    """Axes that have been drawn, and the text that goes under them."""

    axes: Any
    caption: str


def grouped(results: Sequence[Any], key: Callable[[Any], Any]) -> list[list[Any]]:
    """The results that share a key, but for those whose key is None."""
    groups: dict[Any, list[Any]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return [group for shared, group in groups.items() if shared is not None]


def _axes(among: Sequence[Record]) -> Any:
    return plots.new_figure(among=among).axes[0]


def _has_floor(studies: Sequence[Record], y: str) -> bool:
    return any(floors(study.table, y).notna().any() for study in studies)


def _outcomes(results: Sequence[Record], among: Sequence[Record]) -> Iterator[Captioned]:
    """The loss, the success rate, and at given N the other scores and the overlap."""
    first = results[0]
    if all(drawn_curves(result).empty for result in results):
        return
    searched = isinstance(first, ThresholdsRecord)
    weights = " Larger points have more trials." * searched
    if "loss" in first.scores:
        caption = "The mean loss" + ", and the tolerance" * (first.tolerance is not None)
        yield Captioned(plots.score(results, _axes(among)), f"{caption}.{weights}")
    if first.judged:
        fitted = " The curves and bars show the fitted thresholds." * (searched and not first.table["censored"].all())
        yield Captioned(
            plots.success(results, _axes(among)),
            f"The share of trials that succeed, with the level dotted.{weights}{fitted}",
        )
    for name in [*wording.chosen_scores(first), "overlap"] * (not searched):
        if name != "loss" and first.curves[name].notna().any():
            yield Captioned(plots.plot(results, _axes(among), y=name), f"The mean {name}.")


def compared(studies: list[StudyRecord], among: Sequence[Record]) -> Iterator[Captioned]:
    """The figures that studies share, the main one first. `among` is all the results on the page."""
    if not all(study.table["censored"].all() for study in studies):
        caption = f"{studies[0].accounting.product} at the threshold."
        if any(bound_slope(study) is not None for study in studies):
            caption += " A dashed line has the bound's slope; its height is arbitrary, since no constant is stated."
        if _has_floor(studies, "product"):
            caption += f" No algorithm with that N can go below the dotted floor. {_UNREVIEWED}"
        yield Captioned(plots.scaling(studies, _axes(among)), caption)
    floor = " Below the dotted floor no estimator succeeds so often, whatever its memory." * _has_floor(studies, "N")
    yield Captioned(plots.scaling(studies, _axes(among), y="N"), f"The threshold N.{floor}")
    for group in grouped(studies, diagram_key):
        caption = (
            "Measured exponents on the paper's phase diagram. The regions are asymptotic, so a point measured at "
            "small d may lie in any of them."
        )
        yield Captioned(plots.phase_diagram(group, _axes(among)), caption)


def shared(results: Sequence[Record], among: Sequence[Record]) -> Iterator[Captioned]:
    """The figures that results of one kind can share, the main one first. A cell with an error is in none of them."""
    first = results[0]
    if first.kind in _CAPTIONS and not (first.kind == "thresholds" and "loss" in first.scores):
        yield Captioned(plots.plot(results, _axes(among)), _CAPTIONS[first.kind])
    if first.kind not in ("least_curve", "shrunk"):
        yield from _outcomes(results, among)


def own(result: Record, among: Sequence[Record]) -> Iterator[Captioned]:
    """The figures of one result."""
    yield from shared([result], among)
    curves = result.curves
    if result.kind == "frontier" and goal_of(result):
        caption = f"The cells, with the region in which no algorithm succeeds so often. {_UNREVIEWED}"
        yield Captioned(plots.plane(result, _axes(among)), caption)
    traded = result.one_problem and result.judged and "s" in curves and curves["N"].nunique() > 1
    if result.kind in ("rates", "thresholds") and traded and curves.groupby("N")["s"].nunique().max() > 1:
        caption = "Success by N and memory." if result.kind == "rates" else "The threshold N against memory."
        yield Captioned(plots.plot(result, _axes(among), x="s", y="N"), caption)
