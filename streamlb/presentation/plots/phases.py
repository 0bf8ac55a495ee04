"""The phase diagrams of Dudeja and Hsu (Figures 2 and 3), with measured exponents on them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from ... import theory
from ...model.errors import InputError
from ...results import Record, StudyRecord
from . import canvas
from .style import hollow


def _has_exponents(study: StudyRecord) -> bool:
    return study.fit is not None and {"tau", "mu"} <= study.fit.exponents.keys()


def _memory(study: Any) -> tuple[float, str]:
    """The exponent of s, and the unit that it counts if that is not the bit."""
    return (study.fit.mu_words.value, " in words") if "word_length" in study.logarithms else (study.fit.mu.value, "")


def diagram_key(study: StudyRecord) -> tuple[Any, ...] | None:
    """What studies on one diagram must share; None for a study that has no place on any."""
    if not (_has_exponents(study) and study.bound and study.bound.has_phases):
        return None
    keys = {(setting["family"], setting["k"], setting["prior"]) for setting in study.settings if setting}
    signal = all(setting["snr"] > 0 for setting in study.settings if setting)
    return keys.pop() if len(keys) == 1 and signal else None


def _gamma(study: StudyRecord) -> float:
    """γ in λ² ≍ d^-γ, over the sizes that were fitted."""
    fitted = [s for s, censored in zip(study.settings, study.table["censored"], strict=True) if s and not censored]
    return float(-np.polyfit(np.log([s["d"] for s in fitted]), 2 * np.log([s["snr"] for s in fitted]), 1)[0])


def _draw_regions(ax: Axes, diagram: theory.PhaseDiagram, left: float, right: float, top: float) -> None:
    edges = (left, diagram.possible_from, min(diagram.easy_from, right), right)
    regions = (("impossible", "#777777"), ("conjectured hard", "#ef843f"), ("easy", "#70bf9b"))
    for start, stop, (name, colour) in zip(edges, edges[1:], regions, strict=False):
        if stop > start:
            ax.axvspan(start, stop, color=colour, alpha=0.25, linewidth=0, zorder=0)
            narrow = stop - start < 0.19 * (right - left)
            name = name if narrow else name.replace(" ", "\n")
            ax.text((start + stop) / 2, 0.97 * top, name, ha="center", va="top", size="small", rotation=90 * narrow)
    if diagram.ruled_out:
        label = canvas.literal(f"ruled out by {diagram.theorem.name}" + " if λ vanishes" * diagram.theorem.counts_snr)
        ax.add_patch(Polygon(diagram.ruled_out, fill=False, hatch="///", color="#b5471b", linewidth=0.8, label=label))
    if diagram.spectral:
        label = "spectral estimator, as d grows"
        ax.plot(*diagram.spectral, "o", color="#1a9641", mfc="#a6d96a", ms=11, zorder=1.5, label=label)


def phase_diagram(
    source: Any, ax: Axes | None = None, *, mu: float | None = None, gamma: float | None = None, math: bool = False
) -> Axes:
    """The plane of η and τ for memory s ≍ d^μ, with the region that the theorem rules out.

    Args:
        source: studies of one problem, whose exponents are drawn; or a problem or `theory.Setting`, for no points.
            A study with no exponents is left out, and the others keep the colours that they have in `scaling`.
        mu: by default 1, or the largest μ among the studies.
        gamma: γ in λ² ≍ d^-γ, which only non-sparse parity needs; by default 0, or fitted from the first study.
    """
    given = canvas.listed(source, StudyRecord) if isinstance(source, Record | list | tuple) else []
    studies = [study for study in given if _has_exponents(study)]
    if given and (len(keys := set(map(diagram_key, studies))) != 1 or None in keys):
        raise InputError(
            "a phase diagram needs fitted studies of streaming algorithms on one built-in problem, with one k, one "
            "prior and a finite χ²; draw the others with scaling"
        )
    setting = theory.Setting(**next(filter(None, studies[0].settings))) if studies else theory.Setting.of(source)
    if mu is None:
        mu = max((max(0.0, round(_memory(study)[0], 1)) for study in studies), default=1.0)
    diagram = theory.phase_diagram(setting, mu, (_gamma(studies[0]) if studies else 0.0) if gamma is None else gamma)
    points = {study: (study.fit.eta.moved(-_gamma(study)), study.fit.tau) for study in studies}
    corners = [(diagram.easy_from, 1), (diagram.possible_from, 1), *diagram.ruled_out]
    corners += [(eta.high, tau.high) for eta, tau in points.values()]
    left = min([0.0, *(eta.low - 0.2 for eta, _ in points.values())])
    right, top = (max(c[at] for c in corners if np.isfinite(c[at])) + margin for at, margin in enumerate((1, 0.5)))

    ax = canvas.axes(ax)
    _draw_regions(ax, diagram, left, right, top)
    for study, name, style in canvas.styled(ax, given, math):
        if study in points:
            eta, tau = points[study]
            across, up = (canvas.bars([each.value], [each.low], [each.high]) for each in (eta, tau))
            label, style = (
                r"{} ($\mu$ = {:.2f}{})".format(name, *_memory(study)),
                hollow(style) if study.summed else style,
            )
            ax.errorbar(eta.value, tau.value, up, across, linestyle="none", capsize=2, label=label, **style)
    ax.set(xlim=(left, right), ylim=(min([0.0, *(tau.low for _, tau in points.values())]) - 0.06 * top, top))
    ax.set_xlabel(canvas.literal("η, the exponent of d in N·λ²"))
    ax.set_ylabel(canvas.literal("τ, the exponent of d in T"))
    order = "" if setting.non_sparse_parity else f", k = {setting.k}"
    memory = "d" if mu == 1 else f"d^{{{mu:g}}}"
    ax.set_title(f"{setting.family.upper()}{order}, with memory $s \\asymp {memory}$", fontsize="medium")
    ax.grid(False)
    return canvas.legend(ax, "below", ncols=2)
