"""Priors on unit vectors."""

import numpy as np

from ..model.vectors import unit


def draw_unit(rng: np.random.Generator, d: int, prior: str) -> np.ndarray:
    """A unit vector: uniform on {±1/√d}^d for "cube", on the "sphere", or on the basis vectors for "sparse"."""
    if prior == "cube":
        return np.asarray(rng.choice([-1.0, 1.0], d) / np.sqrt(d))
    if prior == "sphere":
        return unit(rng.standard_normal(d))
    return np.eye(1, d, int(rng.integers(d)))[0]
