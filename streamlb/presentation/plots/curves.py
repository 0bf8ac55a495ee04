"""Success rates and mean overlaps against N, bits, passes or any other column of a grid."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from ... import theory
from ...model.errors import InputError
from ...model.validate import one_of
from ...results import RatesRecord, Record
from . import canvas
from .canvas import Results
from .style import GREY, joined

_CROSSING = ["N", "N_low", "N_high", "steepness"]
_DASHES = ("-", "--", ":")
_WIDE = 20
"""Scores that span this factor get a logarithmic axis."""
_FAR_BELOW = 16
"""A search climbs from the least N, and its rungs more than this factor below the threshold are not drawn."""


def drawn_curves(result: Record) -> pd.DataFrame:
    """The curves, without the cells that a frontier dropped or that an error cut down to a biased few trials."""
    return result.curves[~result.curves["cell"].map(result.table["stop"]).isin(["error", "beaten", "close"])]


def _rows(result: Record) -> pd.DataFrame:
    rows = drawn_curves(result)
    rows = rows.assign(
        **{"cell setting": [result.settings[cell] for cell in rows["cell"]], "cell level": result.method["level"]}
    )
    rows = rows.assign(summed=result.table["summed"].to_numpy()[rows["cell"].to_numpy(int)])
    if isinstance(result, RatesRecord):
        return rows
    crossings = result.table[_CROSSING].add_prefix("crossing ")
    rows = rows.join(crossings, on="cell")
    return rows[~(rows["N"] * _FAR_BELOW < rows["crossing N"])]


def _draw_search(ax: Axes, rows: pd.DataFrame, drawn: Any, level: float | None) -> None:
    """A search leaves many points of a few trials each, so they are weighted by their trials and not joined."""
    marks, _, (intervals,) = drawn.lines
    weight, colour = np.sqrt(rows["trials"] / rows["trials"].max()).to_numpy(), marks.get_color()
    marks.set(linestyle="none", markersize=2.5)
    intervals.set_color([to_rgba(colour, 0.08 + 0.4 * share) for share in weight])
    faces = ["none" if summed else colour for summed in rows["summed"]]
    x, y = marks.get_data()
    ax.scatter(x, y, 4 + 30 * weight**2, fc=faces, ec=colour, marker=marks.get_marker(), zorder=3)
    n, low, high, steepness = (rows[f"crossing {name}"].iloc[0] for name in _CROSSING)
    if level and np.isfinite(n * steepness):
        odds = np.linspace(*np.clip(steepness * np.log(rows["N"].iloc[[0, -1]] / n), -2.5, 2.5))
        rates = 1 / (1 + np.exp(-odds) * (1 - level) / level)
        ax.plot(n * np.exp(odds / steepness), rates, color=colour, scalex=False, **joined())
        ax.plot([low, high], [level, level], color=colour, linewidth=2.5, solid_capstyle="butt")


def _draw_prediction(ax: Axes, rows: pd.DataFrame, estimator: str, colour: str) -> None:
    if (setting := rows["cell setting"].iloc[0]) is None:
        raise InputError(f"predicted={estimator!r} needs a built-in problem; leave it out")
    curve = theory.prediction(theory.Setting(**setting), estimator)
    n = np.geomspace(rows["N"].min(), rows["N"].max(), 200)
    dashed: dict[str, Any] = {"linestyle": "--", "linewidth": 1}
    ax.plot(n, [curve.overlap(value) for value in n], color=colour, **dashed)
    ax.plot([], [], color=GREY, label=canvas.once(ax, curve.formula), **dashed)


def _x_column(results: list[Record], x: str | None, preferred: tuple[str, ...]) -> str:
    free = canvas.varying(results[0]) if isinstance(results[0], RatesRecord) else []
    column = x or next((name for name in (*preferred, *free) if name in free), "N")
    column = "product" if column == results[0].accounting.product else column
    for result in results:
        if column != "N" and not isinstance(result, RatesRecord):
            raise InputError(f"a search tries other N in each cell, so x={x!r} would mislead; put N in the grid")
        one_of("x", column, list(dict.fromkeys([*result.resources, *result.grid])))
    canvas.axis_name(results, column)
    return column


def _draw(
    results: list[Record],
    ax: Axes | None,
    x: str,
    y: str,
    math: bool,
    along: str | None = None,
    predicted: str | None = None,
) -> Axes:
    for result in results:
        one_of("along", along, [None, *result.grid])
    ax, frames = canvas.axes(ax), [_rows(result) for result in results]
    dashes = _DASHES if isinstance(results[0], RatesRecord) and not predicted else ("-",)
    along = along or ("N" if x == "N" else None)  # a search's own N is no axis of its grid
    for label, places, rows, style in canvas.lines_against(ax, results, frames, x, along, math, dashes):
        if missing := int((~np.isfinite(rows[y].to_numpy(float))).sum()):
            label += f" ({missing} not finite)"
        drawn = canvas.points(ax, places, rows, y, label, style)
        if "crossing steepness" in rows and len(rows):
            _draw_search(ax, rows, drawn, rows["cell level"].iloc[0] if y == "rate" else None)
        if predicted and len(rows):
            _draw_prediction(ax, rows, predicted, style["color"])
    return ax


def success(
    results: Results, ax: Axes | None = None, *, x: str | None = None, along: str | None = None, math: bool = False
) -> Axes:
    """The success rate with its binomial interval against `x`, by default N, with a line for each other setting.

    For a search, a point's area shows its trials, and a logistic curve and a bar show the threshold that was fitted.
    Its first steps, at less than a sixteenth of the threshold, are left out. `along` is as in `score`.
    """
    given = canvas.listed(results)
    if not all(result.judged for result in given):
        raise InputError("these trials neither succeed nor fail; draw y='loss', or give the data set a tolerance")
    ax = _draw(given, ax, x := _x_column(given, x, ("N",)), "rate", math, along)
    for level in {result.method["level"] for result in given}:
        ax.axhline(level, color=GREY, linewidth=0.8, linestyle=":")
    ax.set(ylabel="success rate", ylim=(-0.03, 1.03))
    return canvas.legend(ax, "lower right" if x == "bits" else "best")


def overlap(
    results: Results,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    along: str | None = None,
    predicted: str | None = None,
    math: bool = False,
) -> Axes:
    """The mean overlap with its interval against `x`: by default bits if that varies, and then N.

    Args:
        along: as in `score`.
        predicted: an estimator that `theory.prediction` knows, such as "partial_trace", to add its large-d curve.
    """
    given = canvas.listed(results)
    if any(len(result.curves) and result.curves["overlap"].isna().all() for result in given):
        raise InputError("this problem's trials have no overlap; draw the success rate or a score instead")
    x = _x_column(given, x, ("bits", "N"))
    if predicted and x != "N":
        raise InputError(f"a prediction is a curve against N, not {x}; give x='N', or leave out predicted")
    ax = _draw(given, ax, x, "overlap", math, along, predicted)
    ax.set(ylabel="mean overlap with the truth", ylim=(-0.03, 1.03))
    return canvas.legend(ax, "lower right" if x == "bits" else "best")


def score(
    results: Results,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str = "loss",
    along: str | None = None,
    math: bool = False,
) -> Axes:
    """The mean loss, or another score `y`, with its interval, and a line for each value of the other axes.

    A data set's tolerance is dashed.

    Args:
        x: an axis of the grid, or a resource: "s", "T", "N" or "product". By default bits if that varies, and then N.
        along: the axis whose cells a line joins, where several of them change the resource `x`.
    """
    given = canvas.listed(results)
    for result in given:
        if y not in result.scores and len(result.trials):
            known = f"choose from {', '.join(result.scores)}" if result.scores else "record one with scores="
            raise InputError(f"this result has no score {y!r}; {known}")
    x, given = _x_column(given, x, ("bits", "N")), [result for result in given if len(result.trials)]
    if not given:
        return canvas.axes(ax)
    ax = _draw(given, ax, x, y, math, along)
    tolerances = {result.tolerance for result in given if y == "loss" and result.tolerance is not None}
    for tolerance in tolerances:
        ax.axhline(
            tolerance, color=GREY, linestyle="--", linewidth=1, label=canvas.once(ax, f"tolerance {tolerance:g}")
        )
    means = np.concatenate([*(_rows(result)[y].to_numpy(float) for result in given), list(tolerances)])
    means = means[np.isfinite(means)]
    if len(means) and 0 < _WIDE * means.min() <= means.max():
        canvas.log_scale(ax, "y")
    ax.set_ylabel(canvas.literal(f"mean {y}", math=math))
    return canvas.legend(ax)
