"""A recovered signal over the truth, for multi-reference alignment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from ...model.errors import InputError
from ...problems.mra import MRA
from . import canvas
from .style import GREY, joined, next_style


def recovery(problem: MRA, estimates: Any, ax: Axes | None = None, *, math: bool = False) -> Axes:
    """Each estimate, shifted to match the truth, with its relative error in the legend.

    Args:
        estimates: one vector, or a dict from names to vectors.
    """
    if not isinstance(problem, MRA):
        raise InputError(f"got a {type(problem).__name__}; give the sl.MRA whose signal was estimated")
    named = estimates if isinstance(estimates, Mapping) else {"estimate": estimates}
    lines = [
        (f"{name} ({100 * problem.relative_error(estimate):.1f}% off)", problem.align(estimate))
        for name, estimate in named.items()
    ]
    ax, places = canvas.axes(ax), np.arange(problem.d)
    ax.plot(places, problem.truth, color=GREY, alpha=0.4, linewidth=5, label=canvas.once(ax, "truth"))
    for label, aligned in lines:
        style = next_style(ax) | joined()
        ax.plot(places, aligned, label=canvas.literal(label, 72, math), markevery=1 + problem.d // 64, **style)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.set(xlabel="entry", ylabel="value")
    return canvas.legend(ax, "below")
