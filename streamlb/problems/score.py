"""How close an estimate is to the truth."""

from typing import Any

import numpy as np

from ..model.errors import InputError
from ..model.vectors import unit


def overlap(truth: Any, estimate: Any) -> float:
    """The squared cosine between two arrays of one shape; 0 if either is zero."""
    given = np.asarray(estimate)
    if given.shape != np.shape(truth) or given.dtype.kind not in "biuf" or not np.isfinite(given).all():
        raise InputError(
            f"the estimate has shape {given.shape} and type {given.dtype}; "
            f"it must be finite and real, with the truth's shape {np.shape(truth)}"
        )
    return min(1.0, float(np.vdot(unit(truth), unit(given))) ** 2)
