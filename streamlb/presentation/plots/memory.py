"""The figures of `shrink`, and of `least` at several N."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from ...results import LeastCurveRecord, ShrunkRecord
from . import canvas
from .canvas import Results
from .style import GREY, joined, nth_style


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
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.set(xlabel="bits", ylim=(len(table) - 0.5, -0.5))
    ax.grid(False, axis="y")
    return canvas.legend(ax, "below")
