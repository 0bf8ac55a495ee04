"""The warnings that a finished run earns."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .errors import ConvergenceWarning, RoundingWarning
from .state.audit import WORRYING, Loss
from .state.formats import Format
from .state.layout import Layout


def _harm(name: str, declared: Format, loss: Loss) -> str:
    place = f"field '{name}'"
    if loss.entry >= 0:
        place = f"entry {[int(j) for j in np.unravel_index(loss.entry, declared.shape)]} of {place}"
    if not loss.biased:
        return f"rounding may have moved {place} by {loss.share:.0%}"
    if loss.share < 0:
        return f"rounding enlarged the updates to {place} by {-loss.share:.0%}"
    return f"rounding swallowed {loss.share:.0%} of the updates to {place}"


def rounding_warnings(layout: Layout, losses: Mapping[str, Loss]) -> Iterator[Warning]:
    """One for each field that rounding has harmed."""
    for name, loss in losses.items():
        if abs(loss.share) > WORRYING:
            declared, remedies = layout.formats[name], ["give it more bits"]
            if loss.entry >= 0:
                remedies.append("use Float if small entries matter, and as_whole=True if they do not")
            elif loss.biased:
                remedies.append("rounding='stochastic'")
            harm = _harm(name, declared, loss)
            yield RoundingWarning(f"{harm}, so the estimate may be wrong; {', or '.join(remedies)}")


def convergence_warnings(name: str, passes: int, report: Mapping[str, Any]) -> Iterator[Warning]:
    """One if the algorithm of this name reports that it has not converged."""
    if not report.get("converged", True):
        advice = report.get("advice", "give it more passes or more bits")
        yield ConvergenceWarning(f"{name} had not converged after {passes} pass{'es' * (passes > 1)}; {advice}")
