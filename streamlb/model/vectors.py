"""Normalising, safe at any scale."""

from typing import Any

import numpy as np


def unit(vector: Any) -> np.ndarray:
    """`vector` scaled to norm 1, or zeros if it is zero. Its squares need not be representable."""
    array = np.asarray(vector, np.float64)
    largest = np.abs(array).max()
    if largest == 0:
        return np.zeros(array.shape)
    scaled = array / largest
    return np.asarray(scaled / np.sqrt(np.vdot(scaled, scaled)))
