"""Thresholds, and the resources at them, against a size or any other column of a grid."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...model.errors import InputError
from ...model.method import STREAMING
from ...model.validate import one_of
from ...results import EXPONENTS, Record, StudyRecord, ThresholdsRecord
from . import canvas
from .canvas import Results
from .floors import draw_excluded, draw_floors
from .style import GREY, joined


def with_costs(result: Record) -> pd.DataFrame:
    """The table with a column "cell cost": T·s, or m·b. A censored cell has those of the N tried at its known bound.

    The column "per sample" is the product over N. It is NaN for a protocol, whose product does not count N.
    """
    factors = list(result.accounting.factors)
    table = result.table.astype(dict.fromkeys(factors, float))
    for cell, bound in table["N_low"].fillna(table["N_high"])[table["censored"]].dropna().items():
        if len(tried := result.curves[result.curves["cell"] == cell]):
            table.loc[cell, factors] = tried.loc[(tried["N"] - bound).abs().idxmin(), factors].astype(float)
    cost = table[factors].prod(axis=1, skipna=False)
    return table.assign(**{"cell cost": cost, "per sample": cost if result.accounting is STREAMING else np.nan})


def bound_slope(study: StudyRecord) -> float | None:
    """The slope that the bound asks of the study's product; None if there is none to draw."""
    if not (study.bound and study.bound.exponent > 0 and study.bound.measured and study.fit):
        return None
    # A bound that also counts λ² or n asks of this product what is left once their slopes are taken off.
    return round(study.bound.exponent + study.fit.total.value - study.bound.measured.value, 2)


def draw_points(ax: Axes, x: Any, rows: pd.DataFrame, y: str, label: str | None, style: dict[str, Any]) -> None:
    """Thresholds with their intervals, and an open triangle at the known bound of each censored one.

    `rows` come from `with_costs`.
    """
    x, found = np.asarray(x, float), ~rows["censored"].to_numpy(bool)
    canvas.points(ax, x[found], rows[found], y, label, style, capsize=2)
    if y in ("N", "product"):
        scale = 1.0 if y == "N" else rows["per sample"].to_numpy(float)
        for column, marker, side, reach in ("N_low", "^", "above", 1.4), ("N_high", "v", "at or below", 0.7):
            ends = rows[column].to_numpy(float) * scale
            if (known := ~found & np.isfinite(ends)).any():
                hollow: dict[str, Any] = {"marker": marker, "linestyle": "none", "markerfacecolor": "none"}
                ax.plot(x[known], ends[known], color=style["color"], **hollow)
                ax.vlines(x[known], ends[known], reach * ends[known], style["color"], ":", linewidth=1)
                ax.plot([], [], color=GREY, label=canvas.once(ax, f"censored: {side}"), **hollow)


def _y_axis(ax: Axes, results: list[Record], y: str) -> None:
    for result in results:
        one_of("y", y, result.resources)
    canvas.log_scale(ax, "y")
    ax.set_ylabel(canvas.literal("threshold N" if y == "N" else f"{canvas.axis_name(results, y)} at the threshold"))


def _draw_bound(ax: Axes, studies: list[StudyRecord]) -> None:
    """The bound's slope, a little below the data. Its height means nothing, since the constant is not stated."""
    lines: dict[tuple[str, float], list[StudyRecord]] = {}
    for study in studies:
        if study.bound and (slope := bound_slope(study)) is not None:
            lines.setdefault((study.bound.name, slope), []).append(study)
    for ((name, slope), group), dashes in zip(lines.items(), itertools.cycle(["--", "-."])):
        rows = [study.table[~study.table["censored"]] for study in group]
        x, y = (
            np.concatenate([part[column].to_numpy(float) for part in rows]) for column in (group[0].axis, "product")
        )
        height, ends = np.min(y / x**slope) / 4, np.array([x.min(), x.max()])
        unmet = any(study.bound and study.bound.met is False for study in group)
        remark = "hypotheses not met" if unmet else "height arbitrary"
        if label := canvas.once(ax, f"{name}: slope {slope:g} ({remark})"):
            ax.plot(ends, height * ends**slope, color=GREY, linestyle=dashes, linewidth=1.2, label=label)


def scaling(
    studies: Results,
    ax: Axes | None = None,
    *,
    y: str = "product",
    bound: bool = True,
    floor: bool = True,
    below: bool = True,
    math: bool = False,
) -> Axes:
    """A resource at the threshold against d, on logarithmic axes, with the fitted line and its slope.

    Args:
        y: "product", or one of its factors, such as "N".
        bound: draw the theorem's slope, for the product.
        floor: draw the finite-size floor, where one is proved, and your own.
        below: put the legend under the axes, where it covers nothing.
    """
    given = canvas.listed(studies, StudyRecord)
    if len({study.axis for study in given}) > 1:
        raise InputError("these studies vary different sizes; draw them on separate axes")
    ax, axis = canvas.axes(ax), given[0].axis
    _y_axis(ax, given, y)
    exponent = next((name for name, column in EXPONENTS.items() if column == y), "")
    for study, name, style in canvas.styled(ax, given, math):
        table = with_costs(study)
        x, fitted = table[axis].to_numpy(float), study.fit.exponents.get(exponent) if study.fit else None
        remark = f": slope {fitted}" if fitted else ": no threshold" if table["censored"].all() else ""
        draw_points(ax, x, table, y, name + remark, style)
        if fitted:
            span = x[~table["censored"].to_numpy(bool)][[0, -1]]
            ax.plot(span, np.exp(fitted.intercept) * span**fitted.value, color=style["color"], **joined())
        if floor:
            draw_floors(ax, x, table, y, style["color"], math)
    if bound and y == "product":
        _draw_bound(ax, given)
    canvas.log_x(ax, [size for study in given for size in study.table[axis]])
    ax.set_xlabel("dimension d" if axis == "d" else canvas.literal(axis, math=math))
    return canvas.legend(ax, "below" if below else "best")


def thresholds(
    results: Results,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str = "N",
    along: str | None = None,
    floor: bool = True,
    math: bool = False,
) -> Axes:
    """The threshold N (or another resource, `y`) against `x`, with a line for each other setting.

    Args:
        x: an axis of the grid, or a resource. N against "s" is the trade between samples and memory.
        along: the axis whose cells a line joins, where several of them change the resource `x`.
        floor: draw the floors on the product, or for N against s, the region that they exclude.
    """
    given = canvas.listed(results, ThresholdsRecord)
    x = x or next(iter(canvas.varying(given[0]) or given[0].grid), "trials")
    for result in given:
        one_of("x", x, list(dict.fromkeys([*result.grid, *result.resources, "words", "trials"])))
        one_of("along", along, [None, *result.grid])
    ax = canvas.axes(ax)
    _y_axis(ax, given, y)
    tables = [with_costs(result).dropna(subset=[] if x in result.grid else [x]) for result in given]
    plane = floor and y == "N" and x == given[0].accounting.factors[-1]
    for label, places, rows, style in canvas.lines_against(ax, given, tables, x, along, math):
        draw_points(ax, places, rows, y, label, style)
        if floor:
            draw_floors(ax, places, rows, y, style["color"], math, ours=y == "product")
    if plane:
        canvas.log_scale(ax, "x")
        draw_excluded(ax, given, passes=pd.concat(tables).get("T", pd.Series()).max())
    return canvas.legend(ax, "below" if plane else "best")
