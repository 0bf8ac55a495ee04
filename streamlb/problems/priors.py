"""Priors on unit vectors."""

from typing import Any

import numpy as np

from ..model.errors import InputError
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


def require_unit(truth: Any) -> np.ndarray:
    """A vector, or several as rows, for a sampler that projects onto it. A subclass's `plant` may have drawn it."""
    vectors = np.asarray(truth, np.float64)
    lengths = np.linalg.norm(vectors, axis=-1)
    if not abs(lengths - 1).max() < 1e-6:
        raise InputError(f"plant gave a truth of length {lengths}, and this problem needs unit vectors; divide by that")
    return vectors


def draw_factors(rng: np.random.Generator, d: int, k: int, prior: str) -> RankOne:
    """The outer product of k independent unit vectors."""
    return RankOne([draw_unit(rng, d, prior) for _ in range(k)])
