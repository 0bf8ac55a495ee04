"""Directions held as the rows of a matrix."""

import numpy as np

from ...model.vectors import unit


def orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows, of which the first j span what the first j of these do, if they are independent."""
    return np.ascontiguousarray(np.linalg.qr(np.array([unit(row) for row in rows]).T)[0].T)
