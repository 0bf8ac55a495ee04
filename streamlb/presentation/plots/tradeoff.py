"""The trade between samples, passes and memory: as measured, and as far as it is proved."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ... import theory
from ...model.errors import InputError
from ...model.method import STREAMING
from ...results import FrontierRecord, Record, ThresholdsRecord
from ..wording import COST_NAMES
from . import canvas
from .canvas import Results
from .resources import draw_points, with_costs
from .style import GREY

_STEPS = 240


def _lines(result: Record) -> list[str]:
    """One line for each value of an axis of words and, if there is one algorithm, for each T (or m)."""
    table, first = result.table, result.accounting.factors[0]
    apart = len(result.algorithms) == 1 and table[first].nunique() < len(table)
    return [first] * apart + canvas.worded(result)


def _draw_cells(ax: Axes, results: list[Record], by: Callable[[Record], list[str]], math: bool) -> None:
    """Each cell's threshold, or its known bound. Only the cells of one algorithm and T are joined."""
    canvas.log_scale(ax, "x")
    canvas.log_scale(ax, "y")
    ax.set(xlabel=canvas.literal(COST_NAMES[results[0].accounting]), ylabel="threshold N")
    join = by is _lines and all(len(result.algorithms) == 1 for result in results)
    tables = [with_costs(result).dropna(subset="cell cost") for result in results]
    for label, rows, style in canvas.series(ax, results, tables, by, math):
        rows = rows.sort_values("cell cost")
        draw_points(ax, rows["cell cost"], rows, "N", label, style if join else style | {"linestyle": "none"})


def _priced(name: str, product: float) -> str:
    return f"{canvas.literal(name)},\n{canvas.scientific(product) if product >= 1000 else f'{product:.3g}'}"


def _draw_cheapest(ax: Axes, result: FrontierRecord) -> None:
    """The line through the cheapest cell along which the product stays the same."""
    if (best := result.cheapest) is None:
        return
    name = _priced(f"cheapest {result.accounting.product}", best["product"])
    x, n = float(with_costs(result)["cell cost"][best.name]), float(best["N"])
    through = (2 * x, n / 2) if result.accounting is STREAMING else (x, 2 * n)
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    ax.axline((x, n), through, color=GREY, linestyle="--", linewidth=1, label=name)
    ax.set(**limits)


def frontier(results: Results, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """The threshold N against T·s (for protocols, m·b), with a line for each T, or a colour for each algorithm.

    A ring marks a cell that no other beats in all of N, T and s. The dashed line holds N·T·s at its cheapest.
    """
    given, ax = canvas.listed(results, FrontierRecord), canvas.axes(ax)
    _draw_cells(ax, given, _lines, math)
    for result in given:
        if len(rows := with_costs(result).query("efficient")):
            label = canvas.once(ax, "efficient")
            ax.plot(rows["cell cost"], rows["N"], "o", color=GREY, mfc="none", ms=11, mew=0.7, label=label)
        _draw_cheapest(ax, result)
    return canvas.legend(ax, "beside")


class Goal(NamedTuple):
    """What the floors are asked about, in the order in which they take it."""

    setting: theory.Setting
    level: float
    overlap: float


def goal_of(result: Record) -> Goal | None:
    """The goal that all of a result's trials had; None if they had several, or if no floor speaks of it."""
    setting, *others = [result.settings[cell] for cell in result.curves["cell"].unique()] or [None]
    if result.accounting is not STREAMING or setting is None or any(other != setting for other in others):
        return None
    setting = {"tensor_estimates": setting["family"] == "tpca"} | setting  # which 0.2.0 did not store
    goal = Goal(theory.Setting(**setting), result.method["level"], result.method["overlap"] or 0.5)
    try:
        return goal if theory.least_cost(*goal) else None
    except InputError:  # past the sizes for which the floors are computed
        return None


def _draw_excluded(ax: Axes, goal: Goal, cost: theory.Floor) -> None:
    """Widen the axes to take in the floors, and shade what they exclude."""
    fewest, highest = theory.least_samples(*goal) or 1.0, max(ax.dataLim.y1, 4 * cost.n)
    samples = np.geomspace(max(1.0, fewest / 3), 2 * highest, _STEPS)
    floors = np.array([theory.least_pass_bits(goal.setting, n, goal.level, goal.overlap) or 0 for n in samples], float)
    proved = [cost / cost.n, *floors[np.isfinite(floors) & (floors > 0)]]
    left, right = min(proved) / 3, 3 * max(ax.dataLim.x1, *proved)
    ax.set(xlim=(left, right), ylim=samples[[0, -1]])
    # The floor never rises with N, so each step takes it from its upper end, and shades nothing that is allowed.
    label = canvas.once(ax, "proved impossible")
    ax.fill_betweenx(samples, left, floors.clip(left, right), step="pre", color=GREY, alpha=0.3, lw=0, label=label)
    label = _priced("least N·T·s allowed", cost)
    ax.axline((cost / cost.n, cost.n), (cost / cost.n / 2, 2 * cost.n), color=GREY, linestyle=":", lw=1, label=label)


def plane(results: Results, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """Each algorithm's thresholds in the plane of N against T·s, with the region that the proofs exclude.

    The region is drawn at its true scale, for the problem, the success level and the overlap of the results.
    """
    given = canvas.listed(results, ThresholdsRecord)
    goal, *others = map(goal_of, given)
    if goal is None or any(other != goal for other in others) or not (cost := theory.least_cost(*goal)):
        raise InputError(
            "the plane needs streaming algorithms on one built-in problem that has floors, at one size, success level "
            "and overlap; draw the others with frontier or thresholds"
        )
    ax = canvas.axes(ax)
    _draw_cells(ax, given, canvas.worded, math)
    _draw_excluded(ax, goal, cost)
    confirmed = [result for result in given if isinstance(result, FrontierRecord) and result.cheapest is not None]
    if confirmed:
        _draw_cheapest(ax, min(confirmed, key=lambda result: result.cheapest["product"]))  # type: ignore[index]
    return canvas.legend(ax, "beside")
