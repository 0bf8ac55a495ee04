"""How close an estimate is to the truth."""

import math
from typing import Any

import numpy as np

from ..model.errors import InputError
from .rank_one import RankOne


def _factored(tensor: Any) -> RankOne:
    return tensor if isinstance(tensor, RankOne) else RankOne([tensor])


def overlap(truth: Any, estimate: Any) -> float:
    """The squared cosine between two arrays or `RankOne` tensors of one shape; 0 if either is zero."""
    if (
        type(truth) is type(estimate) is np.ndarray
        and truth.shape == estimate.shape
        and truth.dtype == estimate.dtype == float
    ):
        squares = float(np.vdot(truth, truth)), float(np.vdot(estimate, estimate))
        if all(1e-100 < square < 1e100 for square in squares):  # or else they must be rescaled, as below
            return min(1.0, float(np.vdot(truth, estimate)) ** 2 / math.prod(squares))
    given = estimate if isinstance(estimate, RankOne) else np.asarray(estimate)
    if isinstance(given, np.ndarray) and given.dtype.kind == "f" and not np.isfinite(given).all():
        raise InputError("the estimate holds NaN or infinity, and must be finite; look for a division by zero")
    real = isinstance(given, RankOne) or given.dtype.kind in "biuf"
    if given.shape != np.shape(truth) or not real:
        raise InputError(
            f"the estimate has shape {given.shape} and type {given.dtype}; "
            f"it must be finite and real, with the truth's shape {np.shape(truth)}"
        )
    return min(1.0, _factored(truth).cosine(_factored(given)) ** 2)
