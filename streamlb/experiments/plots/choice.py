"""Choosing the figure that suits a result."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import canvas
from .canvas import Results
from .curves import overlap, success
from .resources import scaling, thresholds
from .tradeoff import frontier

_MAIN: dict[str, Callable[..., Axes]] = {
    "study": scaling,
    "rates": success,
    "thresholds": thresholds,
    "frontier": frontier,
}


def plot(results: Results, ax: Axes | None = None, **options: Any) -> Axes:
    """The main figure: `scaling` for a study, `success` for rates, and otherwise `thresholds` or `frontier`."""
    return _MAIN[canvas.listed(results)[0].kind](results, ax, **options)


def overview(results: Results) -> Figure:
    """A figure for a paper: N beside the product for studies, and success beside overlap for rates."""
    given = canvas.listed(results)
    scored = all(result.curves["overlap"].notna().any() for result in given)
    figure = canvas.new_figure(2 if given[0].kind == "study" or (given[0].kind == "rates" and scored) else 1)
    if given[0].kind == "study":
        scaling(given, figure.axes[0], y="N")
        scaling(given, figure.axes[1])
    else:
        for draw, ax in zip((plot, overlap), figure.axes, strict=False):
            draw(given, ax)
    return figure
