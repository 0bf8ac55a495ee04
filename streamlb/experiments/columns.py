"""The names of the results' columns."""

from ..results import OVERFLOWED

TRIAL = ("trial", "seed", "success", "overlap", "lost", "seconds")
CURVE = ("trials", "successes", "rate", "rate_low", "rate_high", "overlap", "overlap_low", "overlap_high", "lost")
THRESHOLD = ("N_low", "N_high", "product_low", "product_high", "censored", "status", "stop", "note", "trials")
THRESHOLD_DETAIL = ("steepness", "lost", "words", "matrix_free", "summed", "floor_N", "floor_s", "floor_product")

SWALLOWED = "_swallowed"
"""A score that only the search reads. A trial has it if rounding swallowed most updates of every entry of the state."""

_OTHERS = (SWALLOWED, OVERFLOWED, "cell", "product", "efficient", "contender")
RESERVED = {*TRIAL, *CURVE, *THRESHOLD, *THRESHOLD_DETAIL, *_OTHERS}
"""Names that a score may not have."""


def column_for(axis: str) -> str:
    """The column of a grid's axis. One with a reserved name, such as a step size called `rate`, gets a suffix."""
    return f"{axis}_given" if axis in RESERVED else axis
