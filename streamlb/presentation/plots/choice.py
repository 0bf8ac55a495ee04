"""Choosing the figure that suits a result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...results import RatesRecord, StudyRecord, own_floors
from . import canvas
from .canvas import Results
from .curves import overlap, score, success
from .floors import floors
from .resources import scaling, thresholds
from .tradeoff import field_bits, frontier, least_memory, success_map


def _outcome(results: Results, ax: Axes | None = None, *, y: str | None = None, **options: Any) -> Axes:
    """The figure for `y`, by default the loss if there is one, and otherwise the success rate."""
    first = canvas.listed(results)[0]
    y = y or ("rate" if first.judged and "loss" not in first.scores else "loss")
    draw: Any = {"rate": success, "overlap": overlap}.get(y, partial(score, y=y))
    return draw(results, ax, **options)


_MAIN: dict[str, Callable[..., Axes]] = {"thresholds": thresholds, "study": scaling, "frontier": frontier}
_OF_MEMORY: dict[str, Callable[..., Axes]] = {"least_curve": least_memory, "shrunk": field_bits}


def plot(results: Results, ax: Axes | None = None, **options: Any) -> Axes:
    """The main figure: `scaling` for a study, `thresholds` or `frontier`, and at given N the loss or else `success`.

    With `y="rate"`, `"overlap"` or the name of a score, it is `success`, `overlap` or `score`. With any other `x` and
    `y`, such as "s" and "N", it is `thresholds`, or at given N `success_map`.
    """
    first, y = canvas.listed(results)[0], options.get("y")
    if y in ("rate", "overlap", "loss", *first.scores):
        draw: Callable[..., Axes] = _outcome
    elif first.kind in _OF_MEMORY:
        draw = _OF_MEMORY[first.kind]
    elif isinstance(first, RatesRecord):
        draw = success_map if y in (*first.resources, *first.grid) else _outcome
    else:
        draw = thresholds if options.get("x") else _MAIN[first.kind]
    return draw(results, ax, **options)


def overview(results: Results, *, below: bool = True, math: bool = False) -> Figure:
    """A figure for a paper: N beside the product for studies, and success beside overlap for rates.

    A finite-size floor is drawn only if it lies within a factor of 100 of some study, so as not to flatten the rest.
    `below` puts the studies' legends under their axes.
    """
    given = canvas.listed(results)
    if isinstance(given[0], StudyRecord):
        figure = canvas.new_figure(2, among=given)
        for y, ax in zip(("N", "product"), figure.axes, strict=True):
            near = any(
                (study.table[y] / floors(study.table, y)).max() <= 100 or own_floors(study.table) for study in given
            )
            scaling(given, ax, y=y, floor=near, below=below, math=math)
        figure.set_figheight(figure.get_figheight() + (0.4 + 0.17 * len(given)) * below)
        return figure
    scored = all(result.kind in ("rates", "least") and result.curves["overlap"].notna().any() for result in given)
    figure = canvas.new_figure(2 if scored else 1, among=given)
    for draw, ax in zip((plot, overlap), figure.axes, strict=False):
        draw(given, ax, math=math)
    return figure
