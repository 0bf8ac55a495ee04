"""The evidence on which an iteration may say that it has converged."""

from typing import Any

import numpy as np

from ..model import Float

SETTLED = 1e-6
"""The squared sine below which a direction counts as still: a turn of 0.001 radians."""
_FEWEST_BITS = 11
"""In shorter words, rounding alone can hold a direction still."""

MOVEMENT = Float((), 8, 7, per_pass=True)
"""The format, of 16 bits, of a movement that must be remembered."""


def convergence(movement: float, bits: int, found: bool | np.bool_ = True) -> dict[str, Any]:
    """The report of an iteration whose last round turned its direction by the squared sine `movement`.

    Args:
        bits: the word length of the direction. Below 14, the movement that rounding itself causes is allowed for.
        found: False if the iteration ended on a zero vector.
    """
    if not found:
        advice = "the samples sum to zero along its iterate, so they show no direction"
    elif bits < _FEWEST_BITS:
        advice = f"words of {bits} bits are too coarse to show convergence, so give it at least {_FEWEST_BITS}"
    elif movement > max(SETTLED, 4.0 ** (4 - bits)):
        advice = f"its direction still turned by {movement**0.5:.2g} radians, so give it more passes, samples or bits"
    else:
        return {"movement": movement, "converged": True}
    return {"movement": movement, "converged": False, "advice": advice}
