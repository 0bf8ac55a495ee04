"""What the main study finds: the gap between the algorithms and the proved floor, in words and in a figure."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

import streamlb as sl

from ..presentation import conclusions, wording
from ..presentation.plots import canvas
from ..presentation.plots.floors import goals_of
from ..presentation.section import Section
from ..results import LOGARITHMS


def costs(studies: Sequence[Any]) -> pd.DataFrame:
    """A row for each `algorithm` and d that has a threshold, with the `floor` on N·T·s at any N.

    Where both engines ran, the row is that of the one which absorbs every sample.
    """
    tables = []
    for study in studies:
        floors = {cell: goal and sl.theory.least_cost(*goal) for cell, goal in goals_of(study).items()}
        tables.append(study.table.assign(algorithm=study.label, floor=pd.Series(floors, dtype=float)))
    rows = pd.concat(tables, ignore_index=True)
    return rows[~rows["censored"]].drop_duplicates(["algorithm", "d"])


def finding(costs: pd.DataFrame, power: float, results: Sequence[Any]) -> Section:
    """N·T·s over the theorem's power of d, and how far the cheapest lies above the floor."""
    table = costs.pivot(index="d", columns="algorithm", values="product")[costs["algorithm"].unique()]
    table["proved floor"] = costs.groupby("d")["floor"].max()
    table = table.div(table.index.to_numpy(float) ** power, axis=0).T.map(
        lambda x: f"{float(f'{x:.3g}'):,.10g}" if x > 0 else ""
    )
    lines = []
    if len(proved := costs[costs["floor"] > 0]):
        best = proved.loc[(proved["product"] / proved["floor"]).idxmin()]
        times, low, high = (best[name] / best["floor"] for name in ("product", "product_low", "product_high"))
        cost, floor = wording.count(best["product"]), wording.count(best["floor"])
        lines.append(
            f"At d = {best['d']:,}, {best['algorithm']} needs N·T·s = {cost}, and no algorithm can do with less than "
            f"{floor}. So the true cost is known within a factor of {times:,.0f} [{low:,.0f}, {high:,.0f}]. The floor "
            "is this project's own, and has had no outside review."
        )
    else:
        lines.append(conclusions.headline([result for result in results if result.kind == "study"]))
    lines += [f"{result.label}, {note}" for result in results for note in wording.notes(result)]
    unit = f"N·T·s / d^{power:g}"
    caption = f"{unit} where {wording.share(results[0])} succeed, above the least that any algorithm could need."
    caption += " Beside it, N against s as the corner grows." * any(result.kind != "study" for result in results)
    table = table.rename(columns=str).reset_index(names=f"{unit} at d =")
    return Section(
        "Between the proved floor and the best algorithm", lines, table if len(costs) else None, caption=caption
    )


def exponents(studies: Sequence[Any], power: float) -> Section:
    """Each algorithm's exponents, from the study that reaches its largest sizes."""
    rows = {}
    for study in studies:
        if (fit := study.fit) and (compared := study.bound.compared):
            sizes = f"{fit.sizes[0]:,} to {fit.sizes[-1]:,}"
            aside = " and ".join(LOGARITHMS[name] for name in study.logarithms)
            rows[study.label] = [study.label, sizes, str(fit.eta), str(fit.total), str(compared), aside]
    table = pd.DataFrame(rows.values(), columns=["", "d", "N", "N·T·s", "logarithms aside", "in"])
    return Section(f"Exponents of d, beside Theorem 1's asymptotic {power:g} for N·T·s", table=table if rows else None)


def trade(corners: Any) -> Section:
    """How nearly samples and memory trade one for one."""
    found, title = corners.table[~corners.table["censored"]], f"Samples for memory: corner power on {corners.problem}"
    words, spent = found["words"], found["N"] * found["words"]
    text = (
        f"As memory grows {words.max() / words.min():.0f}-fold in words, N falls from {found['N'].max():,.0f} to "
        f"{found['N'].min():,.0f}, and N × words stays within a factor of {spent.max() / spent.min():.1f}."
    )
    return Section(title, text if len(found) > 1 else "Too few thresholds were found.")


def figure(costs: pd.DataFrame, power: float, corners: Sequence[Any]) -> Any:
    """The costs against d above the floor, and beside them N against s for the corners."""
    drawn = sl.plots.new_figure(1 + len(corners), (4.8 * (1 + len(corners)), 4.6))
    ax, products = drawn.axes[0], ["product", "product_low", "product_high", "floor"]
    scaled = costs.assign(**costs[products].div(costs["d"].astype(float) ** power, axis=0)).sort_values(
        "d", kind="stable"
    )
    for name in costs["algorithm"].unique():
        rows = scaled[scaled["algorithm"] == name]
        canvas.points(ax, rows["d"], rows, "product", name, canvas.next_style(ax) | canvas.joined(), capsize=2)
    canvas.log_x(ax, costs["d"].tolist())
    canvas.log_scale(ax, "y")
    if len(floor := scaled.groupby("d")["floor"].max().dropna()):
        ax.fill_between(
            floor.index, floor.min() / 10, floor, color=canvas.GREY, alpha=0.3, lw=0, label="proved impossible"
        )
        ax.set_ylim(bottom=floor.min() / 10)
    ax.set(
        xlabel="dimension d", ylabel=canvas.literal(f"N·T·s / $d^{{{power:g}}}$", math=True), title="Symmetric tensors"
    )
    canvas.legend(ax, "below", ncols=2)
    for result, ax in zip(corners, drawn.axes[1:], strict=True):
        result.plot(ax, x="s", y="N").set(xlabel="memory s, in bits", title="Asymmetric tensors, at d = 32")
        if len(found := result.table[~result.table["censored"]]):
            s, level = found["s"].min(), found["product"].median() / found["T"].max()
            label = canvas.literal("constant N·T·s, as in Theorem 2")
            ax.axline((s, level / s), (2 * s, level / s / 2), color=canvas.GREY, linestyle="--", lw=1, label=label)
        canvas.legend(ax, "below", ncols=2)
    return drawn
