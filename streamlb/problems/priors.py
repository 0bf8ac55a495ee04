"""Priors on unit vectors."""

import numpy as np

from ..model.vectors import unit
from .rank_one import RankOne

DENSE_PRIORS = ("cube", "sphere")
PRIORS = (*DENSE_PRIORS, "sparse")


def draw_unit(rng: np.random.Generator, d: int, prior: str) -> np.ndarray:
    """A unit vector: uniform on {±1/√d}^d for "cube", on the "sphere", or on the basis vectors for "sparse"."""
    if prior == "cube":
        return np.asarray(rng.choice([-1.0, 1.0], d) / np.sqrt(d))
    if prior == "sphere":
        return unit(rng.standard_normal(d))
    return np.eye(1, d, int(rng.integers(d)))[0]


def draw_factors(rng: np.random.Generator, d: int, k: int, prior: str) -> RankOne:
    """The outer product of k independent unit vectors."""
    return RankOne([draw_unit(rng, d, prior) for _ in range(k)])
