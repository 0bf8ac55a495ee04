"""Figures of experiments. Each function draws on `ax` (or a new pyplot figure), shows intervals, and returns the axes.

Those that take results take one or a list, and can be called again on the same axes. They follow Matplotlib's
current style, and change none of it. With `math=True`, a label may have formulas between dollar signs.
"""

from .canvas import new_figure, save
from .choice import overview, plot
from .curves import overlap, score, success
from .phases import phase_diagram
from .resources import scaling, thresholds
from .signal import recovery
from .tradeoff import frontier, plane, success_map
from .trajectories import passes

__all__ = [
    "frontier",
    "new_figure",
    "overlap",
    "overview",
    "passes",
    "phase_diagram",
    "plane",
    "plot",
    "recovery",
    "save",
    "scaling",
    "score",
    "success",
    "success_map",
    "thresholds",
]
