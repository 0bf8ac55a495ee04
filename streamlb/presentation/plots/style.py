"""The look of figures. Ours fills in only where the user has left Matplotlib's own defaults."""

from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler

GREY = "#737373"
"""For marks that belong to no series. It shows on white and on black."""

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
_OURS = {
    "axes.prop_cycle": cycler(color=_COLOURS),
    "figure.figsize": (5.2, 3.9),
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    "savefig.dpi": 300,
}
_FRAME = ("axes.grid", "axes.spines.", "axes.facecolor", "grid.", "xtick.top", "ytick.right")
"""How the names of the settings begin that say what frames a plot."""
_MARKERS = "osDPXhp*"
_SERIES = "streamlb-series"


def _is_default(name: Any) -> bool:
    return bool(matplotlib.rcParams[name] == matplotlib.rcParamsDefault[name])


def setting(name: Any) -> Any:
    """The user's value of one of Matplotlib's settings, or ours if they have not changed it."""
    follows_font = name.startswith("legend.") and not _is_default("font.size")
    return _OURS[name] if _is_default(name) and not follows_font else matplotlib.rcParams[name]


def dress(ax: Axes) -> Axes:
    """Give new axes their colours and, unless the user's style has a frame of its own, a light grid."""
    ax.set_prop_cycle(setting("axes.prop_cycle"))
    if all(_is_default(name) for name in matplotlib.rcParams if name.startswith(_FRAME)):
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#e6e6e6", linewidth=0.6)
        ax.set_axisbelow(True)
    return ax


def _style(colour: Any, place: int) -> dict[str, Any]:
    marker = _MARKERS[place % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": setting("lines.markersize")}


def nth_style(place: int) -> dict[str, Any]:
    """The colour and marker of the series with this number, in any figure."""
    colours = setting("axes.prop_cycle").by_key().get("color", [matplotlib.rcParams["text.color"]])
    return _style(colours[place % len(colours)], place)


def next_style(ax: Axes) -> dict[str, Any]:
    """The axes' next colour, and a marker that tells it from the series already here in greyscale."""
    count = sum(line.get_gid() == _SERIES for line in ax.lines)
    (line,) = ax.plot([], [], gid=_SERIES)
    return _style(line.get_color(), count)


def hollow(style: dict[str, Any]) -> dict[str, Any]:
    """A series' style for summed passes. The marker is large enough to hold that of a run on every sample."""
    return style | {"markerfacecolor": "none", "markersize": 1.6 * style["markersize"]}


def joined(dashes: str = "-") -> dict[str, Any]:
    """The options for a line through a series' points."""
    return {"linestyle": dashes, "linewidth": setting("lines.linewidth")}
