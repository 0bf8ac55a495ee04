"""The trade between samples, passes and memory: as measured, and as far as it is proved."""

import itertools
from collections.abc import Callable

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...model.errors import InputError
from ...model.method import STREAMING
from ...model.validate import one_of
from ...results import FrontierRecord, LeastCurveRecord, RatesRecord, Record, ShrunkRecord, ThresholdsRecord, own_floors
from ..conclusions import contenders
from ..wording import COST_NAMES, column_name, value_text
from . import canvas
from .canvas import Results
from .floors import draw_excluded, draw_floors, goal_of, goals_of
from .resources import draw_points, with_costs
from .style import GREY, joined, nth_style

_MOST_TICKS = 10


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
        draw_floors(ax, rows["cell cost"], rows, "N", style["color"], math, ours=False)
    if np.isfinite(corners := ax.dataLim.get_points()).all():  # a single cell would leave an axis with no length
        ax.update_datalim(corners * [[0.9], [1.1]])
        ax.autoscale_view()


def _draw_cheapest(ax: Axes, frontiers: list[FrontierRecord]) -> None:
    """Mark the cheapest cell and those tied with it, and draw the line along which the product stays the same."""
    if not frontiers or (rows := contenders(frontiers)).empty:
        return
    costs, accounting = pd.concat(map(with_costs, frontiers), ignore_index=True)["cell cost"], frontiers[0].accounting
    places = np.column_stack([costs[rows.index], rows["N"].fillna(rows["N_low"])]).astype(float)
    for marked, marker, size, label in (places[:1], "*", 20, "cheapest"), (places[1:], "D", 11, "tied with it"):
        if len(marked):
            ax.plot(*marked.T, marker, color=matplotlib.rcParams["text.color"], mfc="none", ms=size, label=label)
    name, (x, n) = canvas.priced(f"equal {accounting.product}", rows["product"].iloc[0]), places[0]
    through = (2 * x, n / 2) if accounting is STREAMING else (x, 2 * n)
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    ax.axline((x, n), through, color=GREY, linestyle="--", linewidth=1, label=name)
    ax.set(**limits)


def frontier(results: Results, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """The threshold N against T·s (for protocols, m·b), with a line for each T, or a colour for each algorithm.

    A star marks the cheapest cell, and a diamond each that is tied with it. The dashed line holds N·T·s at its value.
    A ring marks a cell that no other beats in all of N, T and s.
    """
    given, ax = canvas.listed(results, FrontierRecord), canvas.axes(ax)
    _draw_cells(ax, given, _lines if len(given) == 1 else canvas.worded, math)
    if len(rows := pd.concat(map(with_costs, given)).query("efficient")):
        ax.plot(rows["cell cost"], rows["N"], "o", color=GREY, mfc="none", ms=9, mew=0.7, label="efficient")
    _draw_cheapest(ax, given)
    return canvas.legend(ax, "beside")


def plane(results: Results, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """Each algorithm's thresholds in the plane of N against T·s, with the region that the proofs exclude.

    The region is drawn at its true scale, for the problem, the success level and the overlap of the results.
    """
    given = canvas.listed(results, ThresholdsRecord)
    goal, *others = map(goal_of, given)
    if any(other != goal for other in others) or not (goal or any(own_floors(result.table) for result in given)):
        raise InputError(
            "the plane needs streaming algorithms on one problem that has floors, at one size, success level and "
            "overlap; draw the others with frontier or thresholds"
        )
    ax = canvas.axes(ax)
    _draw_cells(ax, given, canvas.worded, math)
    draw_excluded(ax, given)
    _draw_cheapest(ax, [result for result in given if isinstance(result, FrontierRecord)])
    return canvas.legend(ax, "beside")


def _excluded(result: Record) -> dict[str, pd.Series]:
    """By the name of a floor, whether it rules out success in each cell of a table of rates."""
    table, ours = result.table, pd.Series(False, result.table.index)
    for cell, goal in goals_of(result).items():
        ours[cell] = bool(goal and table["s"][cell] < goal.least_memory(table["N"][cell], table["T"][cell]))
    theirs = {f"below {name}": table["product"] < table[name] for name in own_floors(table)}
    return {f"{result.method['level']:.0%} success proved impossible": ours} | theirs


def success_map(results: Results, ax: Axes | None = None, *, x: str = "s", y: str = "N", math: bool = False) -> Axes:
    """The success rate as a colour, with a row for each N and a column for each choice of the other axes.

    A cell that a floor rules out is marked.

    Args:
        x: what orders the columns and names them: "s", another resource, or an axis of the grid.
        y: "N". If `x` is "N" and this is the other, rows and columns change places.
    """
    result, *others = canvas.listed(results, RatesRecord)
    table, size = result.table, y if x == "N" else x
    if others or not result.judged or "N" not in (x, y):
        raise InputError("a map shows one result whose trials succeed or fail, with N on one of its axes")
    one_of("x", size, [name for name in dict.fromkeys([*result.resources, *result.grid]) if name != "N"])
    axes = canvas.varying(result, "N")
    groups = [rows for _, rows in table.groupby(axes, sort=False, dropna=False)] if axes else [table]
    if pd.api.types.is_numeric_dtype(table[size]):
        groups.sort(key=lambda rows: np.nan_to_num(rows[size].min(), nan=np.inf))

    # A state may grow with N, so a column has a range of s.
    ranges = ["–".join(dict.fromkeys(map(value_text, rows.sort_values("N")[size].iloc[[0, -1]]))) for rows in groups]
    told = [axis for axis in axes if axis != size and (len(axes) > 1 or len(set(ranges)) < len(ranges))]
    labels = [
        "\n".join(
            canvas.literal(part, 18, math) for part in [ends, *canvas.words_for({a: rows[a].iloc[0] for a in told})]
        )
        for ends, rows in zip(ranges, groups, strict=True)
    ]
    counts = sorted(result.grid["N"])
    column = pd.concat(pd.Series(at, rows.index) for at, rows in enumerate(groups)).sort_index().to_numpy()
    sides = [(column_name(result, size), labels, column)]
    sides.insert(x != "N", ("N", [f"{n:,}" for n in counts], np.searchsorted(counts, table["N"])))
    (_, columns, across), (_, rows, up) = sides
    rates = np.full((len(rows), len(columns)), np.nan)
    rates[up, across] = table["rate"].astype(float)

    ax = canvas.axes(ax)
    ax.figure.colorbar(ax.imshow(rates, vmin=0, vmax=1, origin="lower", aspect="auto"), ax=ax, label="success rate")
    for axis, (title, names, _) in zip((ax.xaxis, ax.yaxis), sides, strict=True):
        ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
        axis.set_ticks(ticks, [names[at] for at in ticks])
        axis.set_label_text(canvas.literal(title, math=math))
    widest = max(len(line) for text in columns for line in text.split("\n"))
    ax.tick_params("x", labelrotation=90 * (widest * min(len(columns), _MOST_TICKS) > 32))
    for (label, marked), marker in zip(_excluded(result).items(), itertools.cycle("x+12")):
        if marked.any():
            ax.plot(across[marked], up[marked], marker, color="#d55e00", label=canvas.literal(label, math=math))
    ax.grid(False)
    return canvas.legend(ax, "lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def least_memory(results: Results, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """The least bits that were shown to succeed against N, with a bar down to the least that were not ruled out."""
    given, ax = canvas.listed(results, LeastCurveRecord), canvas.axes(ax)
    memory = given[0].accounting.factors[-1]
    for result, name, style in canvas.styled(ax, given, math):
        canvas.points(ax, result.table["N"], result.table, memory, name, style | joined(), capsize=2)
    canvas.log_x(ax, [n for result in given for n in result.grid["N"]])
    ax.set(xlabel="N", ylabel=f"least {memory} (bits)", ylim=(0, 1.05 * ax.get_ylim()[1]))
    return canvas.legend(ax)


def field_bits(results: Results, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """The bits of each field as it was written, and with the format that was found for it."""
    (shrunk,), ax = canvas.listed(results, ShrunkRecord), canvas.axes(ax)
    table, places = shrunk.table, np.arange(len(shrunk.table))
    written = f"as written: {table['declared_bits'].sum():,} bits"
    ax.barh(places, table["declared_bits"], 0.7, color=GREY, alpha=0.25, label=written)
    if shrunk.formats:
        label = f"shrunk: {shrunk.s:,} bits, {shrunk.rate:.1%} success"
        bars = ax.barh(places, table["bits"], 0.7, color=nth_style(0)["color"], label=label)
        kinds = [type(own).__name__ + ", stochastic" * own.is_stochastic for own in shrunk.formats.values()]
        sizes = [f"{own.size:,} × {own.width} bits" for own in shrunk.formats.values()]
        ax.bar_label(bars, list(map("{}\n{}".format, sizes, kinds)), padding=4, fontsize="small")
    ax.set_yticks(places, [canvas.literal(name, 18, math) for name in table["field"]])
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.set(xlabel="bits", ylim=(len(table) - 0.5, -0.5))
    ax.grid(False, axis="y")
    return canvas.legend(ax, "below")
