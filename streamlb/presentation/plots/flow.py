"""How probability flows through an algorithm's states."""

import pandas as pd
from matplotlib import colors, ticker
from matplotlib.axes import Axes

from . import canvas


def flow(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A map of `ExactLaw.flow`. Colour follows the square root of a probability, so that a wide law still shows."""
    ax, states = canvas.axes(ax), table.columns
    mesh = ax.pcolormesh(
        table.index, range(len(states)), table.T, cmap="Blues", norm=colors.PowerNorm(0.5, 0, 1), rasterized=True
    )
    ticks = range(0, len(states), -(-len(states) // 10))
    labels = [f"{states[at]:.6g}" if isinstance(states[at], float) else states[at] for at in ticks]
    ax.set_yticks(ticks, [canvas.literal(label, 24) for label in labels])
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="samples seen", ylabel=canvas.literal(states.name))
    ax.grid(False)
    ax.figure.colorbar(mesh, ax=ax, label="probability")
    return ax
