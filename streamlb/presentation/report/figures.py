"""The figures of a report, each with a caption that describes only what it shows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...results import FrontierRecord, Record, StudyRecord, ThresholdsRecord, shares_of
from .. import plots, wording
from ..plots.curves import drawn_curves
from ..plots.floors import floors, goal_of
from ..plots.phases import diagram_key
from ..plots.resources import bound_slope

_OF_MEMORY = {
    "least_curve": "The least memory that was shown to succeed, with a bar down to the least not ruled out.",
    "shrunk": "The bits of each field, as it was written and as it was shrunk.",
}


class Captioned(NamedTuple):
    """Axes that have been drawn, and the text that goes under them."""

    axes: Any
    caption: str


def grouped(studies: Sequence[StudyRecord], key: Callable[[StudyRecord], Any]) -> list[list[StudyRecord]]:
    """The studies that share a key, but for those whose key is None."""
    groups: dict[Any, list[StudyRecord]] = {}
    for study in studies:
        groups.setdefault(key(study), []).append(study)
    return [group for shared, group in groups.items() if shared is not None]


def _axes(among: Sequence[Record]) -> Any:
    return plots.new_figure(among=among).axes[0]


def _found(results: Sequence[Record]) -> bool:
    return not all(result.table["censored"].all() for result in results)


def _drawable(results: Sequence[Record]) -> bool:
    """Whether some threshold was found, or is known to lie above or below some N."""
    return any(result.table["status"].isin(["found", "above", "below"]).any() for result in results)


def _thresholds(results: Sequence[Record]) -> str:
    share = " or ".join(dict.fromkeys(map(wording.share, results)))
    return f"The least N at which {share} succeed, with its interval." if _found(results) else "No threshold was found."


def _has_floor(studies: Sequence[StudyRecord], y: str) -> bool:
    return any(floors(study.table, y).notna().any() for study in studies)


def compared(studies: list[StudyRecord], among: Sequence[Record]) -> Iterator[Captioned]:
    """The figures that studies of one problem share. `among` is all the results on the page."""
    if _drawable(studies):
        caption = _thresholds(studies)
        if _has_floor(studies, "N"):
            caption += " Below the dotted floor no estimator succeeds so often, whatever its memory."
        yield Captioned(plots.scaling(studies, _axes(among), y="N"), caption)
    if _found(studies):
        caption = f"{studies[0].accounting.product} at the threshold, counted in bits."
        if any(bound_slope(study) is not None for study in studies):
            caption += " A dashed line has the bound's slope; its height is arbitrary, since no constant is stated."
        if _has_floor(studies, "product"):
            caption += (
                " No algorithm with that N can go below the dotted floor. It is N times the least s, or where that is "
                "higher, a bound of this project's own that has had no outside review."
            )
        yield Captioned(plots.scaling(studies, _axes(among)), caption)
    for group in grouped(studies, diagram_key):
        caption = (
            "Measured exponents on the paper's phase diagram. The regions are asymptotic, so a point measured at "
            "small d may lie in any of them."
        )
        yield Captioned(plots.phase_diagram(group, _axes(among)), caption)


def _trades_memory(result: Record) -> bool:
    """Whether several N and several sizes of memory were tried on one problem."""
    curves, fixed = result.curves, "*" not in result.problems[0].parameters.values()
    return (
        fixed
        and result.judged
        and "s" in curves
        and curves["N"].nunique() > 1
        and curves.groupby("N")["s"].nunique().max() > 1
    )


def own(result: Record, among: Sequence[Record]) -> Iterator[Captioned]:
    """The figures of one result. A cell in which a trial raised an error is in none of them."""
    if result.kind in _OF_MEMORY:
        yield Captioned(plots.plot(result, _axes(among)), _OF_MEMORY[result.kind])
        return
    searched = isinstance(result, ThresholdsRecord)
    if searched and not isinstance(result, StudyRecord) and _drawable([result]):
        caption = _thresholds([result])
        if isinstance(result, FrontierRecord) and result.cheapest is not None:
            caption += " No other confirmed choice beats a ringed one in every resource."
        yield Captioned(plots.plot(result, _axes(among)), caption)
        if isinstance(result, FrontierRecord) and goal_of(result):
            caption = (
                "The same cells, with the region in which no algorithm succeeds so often, at its true scale. Part of "
                "it rests on bounds of this project's own, which have had no outside review."
            )
            yield Captioned(plots.plane(result, _axes(among)), caption)
    curves = drawn_curves(result)
    if _trades_memory(result) and not isinstance(result, StudyRecord | FrontierRecord):
        caption = "The threshold N against memory." if searched else "The success rate for each N and memory."
        yield Captioned(plots.plot(result, _axes(among), x="s", y="N"), caption)
    for name in wording.chosen_scores(result) if len(curves) and not searched else ():
        kind = "binomial" if name in shares_of(result.method) else "t"
        yield Captioned(plots.score(result, _axes(among), y=name), f"The mean {name}, with {kind} intervals.")
    if len(curves) and result.judged:
        caption = "The share of trials that succeed, with binomial intervals."
        if searched:
            caption += " Larger points have more trials."
            caption += " Dropped cells are left out." * bool(result.table["stop"].isin(["beaten", "close"]).any())
            caption += " The curves and bars show the fitted thresholds." if _found([result]) else ""
        yield Captioned(plots.success(result, _axes(among)), caption)
    if curves["overlap"].notna().any():
        yield Captioned(plots.overlap(result, _axes(among)), "The mean overlap with the truth, with t intervals.")
