"""What all figures share: axes, colours, literal text, legends and files."""

import base64
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.transforms import offset_copy

from ...model.errors import InputError
from ...model.method import ACCOUNTINGS
from ...results import Record
from .. import tex
from ..wording import column_name, names_of, taken, value_text
from .style import GREY as GREY
from .style import dress, hollow, joined, next_style, nth_style, setting

_MOST_IN_LEGEND = 16
_LONGEST_NAME = 40
_COUNTS = ("N", "s", *(accounting.product for accounting in ACCOUNTINGS.values()))
"""The axes whose values are not round numbers, and so make poor ticks."""
_CHARACTERS = 36
"""About how many digits fit along an x axis."""

Results = Record | Sequence[Record]


class _Figure(Figure):
    among: Sequence[Record] = ()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """A notebook shows a plain figure only once pyplot has been used."""
        self.savefig(buffer := io.BytesIO(), format="png", dpi=200)
        return buffer.getvalue(), {"width": round(100 * self.get_figwidth())}


def new_figure(columns: int = 1, size: tuple[float, float] | None = None, among: Sequence[Record] = ()) -> Figure:
    """A figure with a row of axes, `figure.axes`. pyplot does not know of it, so it needs no display and no closing.

    Args:
        among: all the results that a set of figures shows. Each then has one name and colour in all of them.
    """
    width, height = setting("figure.figsize")
    figure = _Figure(figsize=size or (width if columns == 1 else 0.81 * width * columns, height), layout="constrained")
    figure.among = among
    for ax in figure.subplots(1, columns, squeeze=False, gridspec_kw={"wspace": 0.07})[0]:
        dress(ax)
    return figure


def axes(ax: Axes | None) -> Axes:
    """`ax`, or new axes that pyplot and notebooks will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return dress(pyplot.subplots(figsize=setting("figure.figsize"), layout="constrained")[1])


def save(figure: Any, target: str | PathLike[str] | IO[bytes], format: str | None = None) -> None:
    """Write a figure (or the figure of some axes) by default at 300 dpi, with embedded TrueType fonts and no date."""
    format = format or (Path(target).suffix[1:].lower() if isinstance(target, str | PathLike) else "") or "png"
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None, "Creator": None}}.get(format)
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "path", "svg.hashsalt": "streamlb"}):
        metadata = {"metadata": undated} if undated else {}
        figure.figure.savefig(target, format=format, dpi=setting("savefig.dpi"), **metadata)


def image_uri(figure: Any) -> str:
    """A figure as the source of an image in a page."""
    save(figure, buffer := io.BytesIO(), "svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def literal(text: Any, most: int = 60, math: bool = False) -> str:
    """Text as a label that is not hidden from the legend, and has formulas between dollar signs only with `math`."""
    line = tex.one_line(text)
    formulas = tex.pieces(line)[1::2] if math else []
    if len(line) > most and not formulas:  # names that begin alike differ at their ends
        line = line[: most // 2] + "…" + line[1 - most // 2 :]
    if matplotlib.rcParams["text.usetex"]:
        return tex.escaped(line, math)
    for formula in formulas:
        try:
            MathTextParser("path").parse(f"${formula}$")
        except ValueError:
            raise InputError(f"Matplotlib cannot typeset {formula!r} in {line!r}; mend it, or leave out math") from None
    if not math and matplotlib.rcParams["text.parse_math"]:
        line = line.replace("$", r"\$")
    return " " + line if line.startswith("_") else line


def listed(results: Results, kind: type[Record] = Record) -> list[Any]:
    """One result or several as a list, checked to be of this kind."""
    given = list(results) if isinstance(results, list | tuple) else [results]
    if not given:
        raise InputError("there are no results to draw; give at least one")
    for result in given:
        if not isinstance(result, Record):
            raise InputError(f"got a {type(result).__name__}; give what sl.measure, sl.sweep or sl.frontier returns")
        if not isinstance(result, kind):
            raise InputError(f"this figure is for {kind.kind}, not {result.kind}; result.plot() picks one")
    return given


def varying(result: Record, besides: str | None = None) -> list[str]:
    """The grid's columns that have more than one value."""
    return [name for name, values in result.grid.items() if len(values) > 1 and name != besides]


def worded(result: Record) -> list[str]:
    """Those of the `varying` columns that hold words, such as the names of algorithms."""
    return [name for name in varying(result) if any(isinstance(value, str) for value in result.grid[name])]


def _axis_along(result: Record, x: str) -> str | None:
    """The axis that a line runs along: `x`, or for a resource, the axis that gives it the most values.

    Numbers go before words, and no line joins one algorithm to another by its name.
    """
    if x in result.grid:
        return x
    table, axes = result.table, varying(result)

    def spread(axis: str) -> int:
        others = [name for name in axes if name != axis]
        return int(table.groupby(others, dropna=False)[x].nunique().max() if others else table[x].nunique())

    changing = [axis for axis in axes if spread(axis) > 1]
    numeric = [axis for axis in changing if axis not in worded(result)]
    return max(numeric or (changing if len(result.algorithms) == 1 else []), key=spread, default=None)


def styled(ax: Axes, results: Sequence[Record], math: bool = False) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    """Each result with its name and style, which its place in the figure's `among` decides, if it is there."""
    among = list(getattr(ax.figure, "among", ()))
    known = all(result in among for result in results)
    company = among if known else list(results)
    names = dict(zip(company, names_of(company), strict=True))
    # A run on every sample and its summed twin go by one label, and share a colour.
    twins = {result: (result.label, result.algorithms[0].name) if result.label else result for result in company}
    per_sample = {twins[result]: result for result in company if not result.summed}
    leads = {result: per_sample.get(twins[result], result) if result.summed else result for result in company}
    places = list(dict.fromkeys(leads.values()))
    styles: dict[Record, dict[str, Any]] = {}
    for result in results:
        if (lead := leads[result]) not in styles:
            unused = next_style(ax)
            styles[lead] = nth_style(places.index(lead)) if known else unused
        yield result, literal(names[result], _LONGEST_NAME, math), styles[lead]


def words_for(values: dict[str, Any]) -> list[str]:
    """Grid values for a label. One that is a word needs no name."""
    return [value if isinstance(value, str) else f"{name} = {value_text(value)}" for name, value in values.items()]


def series(
    ax: Axes,
    results: Sequence[Record],
    frames: Sequence[pd.DataFrame],
    by: Callable[[Record], list[str]],
    math: bool = False,
    dashes: Sequence[str] = ("-",),
) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """A label, some rows and a style for each line.

    Args:
        by: gives the columns that tell a result's lines apart.
        dashes: tell apart the values of the last of several columns, if there are enough. Colours do the rest.
    """
    if not any(map(by, results)):
        for (_, name, style), frame in zip(styled(ax, results, math), frames, strict=True):
            yield name, frame, style | joined()
        return
    count = itertools.count()
    for result, name, frame in zip(results, names_of(results), frames, strict=True):
        columns = by(result)
        dashed = list(map(value_text, frame[columns[-1]].unique())) if len(columns) > 1 else []
        dashed = dashed if len(dashed) <= len(dashes) else []
        styles: dict[tuple[str, ...], dict[str, Any]] = {}
        for key, rows in frame.groupby(columns, sort=False, dropna=False) if columns else [((), frame)]:
            words = words_for(taken(result, dict(zip(columns, key, strict=True))))
            if (coloured := tuple(map(value_text, key[:-1] if dashed else key))) not in styles:
                styles[coloured] = next_style(ax)
            line = joined(dashes[dashed.index(value_text(rows[columns[-1]].iloc[0]))] if dashed else "-")
            line |= {"marker": nth_style(next(count))["marker"]} if dashed else {}
            label = ", ".join([name, *words] if len(results) > 1 or not words else words)
            yield literal(label, math=math), rows, styles[coloured] | line


def points(
    ax: Axes, x: Any, rows: pd.DataFrame, y: str, label: str | None, style: dict[str, Any], capsize: float = 0
) -> Any:
    """A column with its intervals, if it has any. A row from summed passes gets a larger, open marker."""
    x, values, summed = np.asarray(x, float), rows[y].to_numpy(float), rows["summed"].to_numpy(bool)
    errors = bars(values, rows[f"{y}_low"], rows[f"{y}_high"]) if f"{y}_low" in rows else None
    style = {"linestyle": "none", **style}
    if summed.any():
        unjoined: dict[str, Any] = hollow(style) | {"linestyle": "none"}
        ax.plot([], [], label=once(ax, "summed passes"), **unjoined)[0].set(color=GREY, marker="o")
        if summed.all():
            style = hollow(style)
        else:
            ax.plot(x[summed], values[summed], **unjoined)
            style["markevery"] = np.flatnonzero(~summed).tolist()
    return ax.errorbar(x, values, errors, label=label, capsize=capsize, elinewidth=0.9, **style)


def bars(values: Any, low: Any, high: Any) -> np.ndarray:
    """Intervals as the lengths that `errorbar` takes."""
    values, low, high = (np.asarray(column, float) for column in (values, low, high))
    return np.nan_to_num(np.array([values - low, high - values])).clip(0)


def once(ax: Axes, label: str, math: bool = False) -> str | None:
    """`label`, unless the legend already has it."""
    label = literal(label, 200, math)
    return None if label in ax.get_legend_handles_labels()[1] else label


def axis_name(results: Sequence[Record], column: str) -> str:
    """What all the results call a column."""
    name, *others = {column_name(result, column) for result in results}
    if others:
        raise InputError("N·T·s and m·b are different quantities; draw algorithms and protocols apart, or use 'N'")
    return name


def lines_against(
    ax: Axes,
    results: Sequence[Record],
    frames: Sequence[pd.DataFrame],
    x: str,
    along: str | None,
    math: bool,
    dashes: Sequence[str] = ("-",),
) -> Iterator[tuple[str, np.ndarray, pd.DataFrame, dict[str, Any]]]:
    """Set up the x axis for the column `x`, and give each line's label, places, rows and style, from left to right."""
    name, values = axis_name(results, x), [value for frame in frames for value in frame[x].tolist()]
    words = list(dict.fromkeys(map(value_text, values)))
    numeric = all(isinstance(v, int | float) and not isinstance(v, bool) and not pd.isna(v) for v in values)
    ax.set_xlabel(literal(name, math=math))
    if not numeric:
        ax.set_xticks(range(len(words)), [literal(text, 18, math) for text in words])
    elif values and 0 < 8 * min(values) <= max(values) and name != "bits":
        log_x(ax, [] if name in _COUNTS else values)
    elif all(value == int(value) for value in values):
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True))

    def others(result: Record) -> list[str]:
        return varying(result, along or _axis_along(result, x))

    for label, rows, style in series(ax, results, frames, others, math, dashes):
        places = np.array(rows[x] if numeric else [words.index(value_text(value)) for value in rows[x]], float)
        order = np.argsort(places, kind="stable")
        yield label, places[order], rows.iloc[order], style


class _Decades(ticker.LogLocator):
    """Powers of ten, with 2 and 5 times them on an axis that spans few."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        span = vmax / vmin if vmin > 0 else np.inf
        if span < 5:
            return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        return ticker.LogLocator(subs=(1, 2, 5) if span < 150 else (1,), numticks=9).tick_values(vmin, vmax)


class _Labels(ticker.Formatter):
    """Plain numbers on an axis of small ones that spans few decades, and otherwise powers of ten."""

    def __call__(self, value: float, pos: int | None = None) -> str:
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (value, value)
        return f"{value:,.6g}" if low >= 0.01 and high < min(1e5, 150 * low) else scientific(value)


def scientific(value: float) -> str:
    """A number to three digits, typeset with a power of ten."""
    mantissa, _, power = f"{value:.2e}".partition("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    return "$\\mathdefault{" + ("" if mantissa == "1" else f"{mantissa}{{\\times}}") + f"10^{{{int(power)}}}}}$"


def priced(name: str, product: float) -> str:
    """A legend's entry that gives a product under its name."""
    return f"{literal(name)},\n{scientific(product) if product >= 1000 else f'{product:.3g}'}"


def log_scale(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with labels that do not collide however little it spans."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    axis.set_major_locator(_Decades())
    axis.set_major_formatter(_Labels())
    axis.set_minor_formatter(ticker.NullFormatter())


def log_x(ax: Axes, sizes: Sequence[float]) -> None:
    """A logarithmic x axis, marked at the sizes themselves if they are few, except where two labels would collide."""
    log_scale(ax, "x")
    marked = vars(ax).setdefault("sizes_drawn", set())
    marked.update(sizes)
    if not 0 < len(marked) <= 11:
        return
    labels = {size: f"{size:.7g}" if size >= 1000 else f"{size:.3g}" for size in sorted(marked, reverse=True)}
    span, kept = np.log(max(marked) / min(marked)), list[float]()
    for size, label in labels.items():
        if not kept or _CHARACTERS * np.log(kept[-1] / size) / span > (len(label) + len(labels[kept[-1]])) / 2 + 0.75:
            kept.append(size)
    ax.set_xticks(kept[::-1], [labels[size] for size in reversed(kept)])
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def legend(ax: Axes, place: str = "best", **options: Any) -> Axes:
    """Add a legend with the measured series first: "below" the axes, "beside" them, or at one of Matplotlib's places.

    A long one never goes inside. One that is too wide for its place goes below, in smaller type if need be.
    """
    entries = sorted(
        zip(*ax.get_legend_handles_labels(), strict=True), key=lambda entry: not isinstance(entry[0], tuple)
    )
    if not entries:
        return ax
    handles, labels = zip(*entries[:_MOST_IN_LEGEND], strict=True)
    shared: dict[str, Any] = {name: setting(f"legend.{name}") for name in ("fontsize", "title_fontsize")}
    shared["title"] = f"the first {_MOST_IN_LEGEND} of {len(entries)}" if len(entries) > _MOST_IN_LEGEND else None
    # At a fixed distance, which clears the label of the x axis however high the axes are.
    under = offset_copy(ax.transAxes, ax.figure.figure, y=-3.4 * matplotlib.rcParams["font.size"], units="points")
    below: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": under,
        "frameon": False,
    }
    where, room = below if place == "below" else {"loc": place}, ax.bbox.width
    if place == "beside" or (len(entries) > 7 and place != "below"):
        where, room, options = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}, room / 2, {}
    if ax.legend(handles, labels, **shared | where | options).get_window_extent().width > room:
        drawn = ax.legend(handles, labels, **shared | below)
        size = float(drawn.get_texts()[0].get_fontsize())
        shared["fontsize"] = size * min(1, ax.bbox.width / drawn.get_window_extent().width)
        ax.legend(handles, labels, **shared | below)
    return ax
