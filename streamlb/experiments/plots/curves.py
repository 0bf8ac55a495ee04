"""Success rates and mean overlaps against N, bits, passes or any other column of a grid."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...model.errors import InputError
from ...model.validate import one_of
from ..results import Sweep
from . import canvas
from .canvas import GREY, Results


def _rows(result: Sweep) -> pd.DataFrame:
    """A cell in which a trial raised is left out, since the trials that did not are a biased few."""
    return result.curves[(result.table["stop"].to_numpy() != "error")[result.curves["cell"].to_numpy(int)]]


def _draw(results: list[Sweep], ax: Axes | None, x: str | None, y: str, preferred: tuple[str, ...]) -> Axes:
    free = canvas.varying(results[0]) if results[0].kind == "rates" else []
    along = x or next((name for name in (*preferred, *free) if name in free), "N")
    for result in results:
        if result.kind != "rates" and along != "N":
            raise InputError(f"a search tries other N in each cell, so x={along!r} would mislead; put N in the grid")
        one_of("x", along, list(dict.fromkeys(["N", *result.grid])))
    ax, frames = canvas.axes(ax), [_rows(result) for result in results]
    place = canvas.positions(ax, along, [value for frame in frames for value in frame[along].tolist()])
    for label, rows in canvas.series(results, frames, lambda result: [c for c in canvas.varying(result) if c != along]):
        rows, style = rows.iloc[np.argsort(place(rows[along]))], canvas.next_style(ax)
        errors = canvas.bars(rows[y], rows[f"{y}_low"], rows[f"{y}_high"])
        drawn: Any = ax.errorbar(place(rows[along]), rows[y], errors, label=label, linewidth=1.1, **style)
        for lines in drawn.lines[2]:
            lines.set_alpha(0.4)
    ax.set_ylim(-0.03, 1.03)
    return canvas.legend(ax)


def success(results: Results, ax: Axes | None = None, *, x: str | None = None) -> Axes:
    """The success rate with its binomial interval against `x`, by default N, with a line for each other setting."""
    ax = _draw(canvas.listed(results), ax, x, "rate", ("N",))
    ax.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    ax.set_ylabel("success rate")
    return ax


def overlap(results: Results, ax: Axes | None = None, *, x: str | None = None) -> Axes:
    """The mean overlap with its interval against `x`: by default bits if that varies, and then N."""
    given = canvas.listed(results)
    if any(len(result.curves) and result.curves["overlap"].isna().all() for result in given):
        raise InputError("this problem's trials have no overlap; draw the success rate instead")
    ax = _draw(given, ax, x, "overlap", ("bits", "N"))
    ax.set_ylabel("mean overlap with the truth")
    return ax
