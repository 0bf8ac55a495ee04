"""Floors on figures: ours, and those that a user gave as `floor=`."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ... import theory
from ...model.errors import InputError
from ...model.method import STREAMING
from ...results import Record, own_floors
from . import canvas
from .style import GREY

_STEPS = 240
_OWN_DASHES = ("-.", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2)))


def floors(table: pd.DataFrame, y: str) -> pd.Series:
    """Our floor on a resource in each cell, and NaN where there is none that says anything."""
    least = table.get(f"floor_{y}", pd.Series(np.nan, table.index))
    return least.where(least > (table["N"] if y == "product" else 1))


def draw_floors(ax: Axes, x: Any, rows: pd.DataFrame, y: str, colour: str, math: bool, ours: bool = True) -> None:
    """A dotted line through our floors on the resource `y`, and other lines through the user's.

    A user's floor on N·T·s is known only at each cell's own values. On N, it is that divided by the cell's T·s.
    """
    lines: list[tuple[str, pd.Series, Any]] = [("finite-size floor", floors(rows, y), ":")] * ours
    if y in ("N", "product"):
        theirs = zip(own_floors(rows), itertools.cycle(_OWN_DASHES))
        lines += [(name, rows[name] / (rows["per sample"] if y == "N" else 1), dashes) for name, dashes in theirs]
    for name, least, dashes in lines:
        if (known := least.notna().to_numpy()).any():
            style: dict[str, Any] = {"linestyle": dashes, "marker": "_", "linewidth": 1.2}
            ax.plot(np.asarray(x, float)[known], least[known], color=colour, **style)
            for earlier in (line for line in ax.lines if line.get_label() == canvas.literal(name, 200, math)):
                earlier.set_color(GREY)  # the legend's entry now stands for lines of several colours
            ax.plot([], [], color=colour, label=canvas.once(ax, name, math), **style)


class Goal(NamedTuple):
    """What the floors are asked about, in the order in which they take it."""

    setting: theory.Setting
    level: float
    overlap: float

    def least_memory(self, n: float, passes: float | None = None) -> float:
        """The least s that the floors allow with so many samples and passes; without `passes`, the least T·s."""
        least = theory.least_pass_bits(self.setting, n, self.level, self.overlap) or 0.0
        return least if passes is None else max(least / passes, theory.least_bits(*self) or 0.0)


def goals_of(result: Record) -> dict[int, Goal | None]:
    """The goal of each cell that has trials; None where no floor speaks of it."""

    def goal(setting: dict[str, Any] | None) -> Goal | None:
        if result.accounting is not STREAMING or setting is None:
            return None
        setting = {"tensor_estimates": setting["family"] == "tpca"} | setting  # which 0.2.0 did not store
        found = Goal(theory.Setting(**setting), result.method["level"], result.method["overlap"] or 0.5)
        try:
            return found if any(floor(*found) for floor in (theory.least_samples, theory.least_bits)) else None
        except InputError:  # past the sizes for which the floors are computed
            return None

    return {cell: goal(result.settings[cell]) for cell in result.curves["cell"].unique()}


def goal_of(result: Record) -> Goal | None:
    """The goal that all of a result's trials had; None if they had several, or if no floor speaks of it."""
    goals = set(goals_of(result).values())
    return goals.pop() if len(goals) == 1 else None


def draw_excluded(ax: Axes, results: Sequence[Record], passes: float | None = None) -> None:
    """Widen the plane to take in our floors, and shade what they exclude for every problem of the results.

    The x axis is T·s, or else s for algorithms that make at most so many `passes`.
    """
    asked = {goal for result in results for goal in goals_of(result).values()}
    goals = [goal for goal in asked if goal]
    if not goals or None in asked:
        return
    cost = min(theory.least_cost(*goal) or theory.Floor(0.0, n=1) for goal in goals)
    fewest = min(floors(result.table, "N")[result.table["trials"] > 0].fillna(1).min() for result in results)
    samples = np.geomspace(max(1.0, fewest / 3), 2 * max(ax.dataLim.y1, 4 * np.nan_to_num(cost.n, posinf=0)), _STEPS)
    least = np.array([np.inf if n < fewest else min(g.least_memory(n, passes) for g in goals) for n in samples])
    proved = [ax.dataLim.x0, *least[least > 0.1]]  # a far lower floor says nothing, and would stretch the axis
    left, right = min(proved) / 3, 3 * max(ax.dataLim.x1, *filter(np.isfinite, proved))
    ax.set(xlim=(left, right), ylim=samples[[0, -1]])
    # The floor never rises with N, so each step takes it from its upper end, and shades nothing that is allowed.
    label = canvas.once(ax, "proved impossible" + (f" with T ≤ {passes:,.0f}" if passes else ""))
    ax.fill_betweenx(samples, left, least.clip(left, right), step="pre", color=GREY, alpha=0.3, lw=0, label=label)
    if 1 < cost < np.inf:
        corner, label = cost / cost.n / (passes or 1), canvas.priced("least N·T·s allowed", cost)
        ax.axline((corner, cost.n), (corner / 2, 2 * cost.n), color=GREY, linestyle=":", lw=1, label=label)
