"""What a rule that follows the rows one by one needs of them."""

import contextlib

import numpy as np

from ...model import InputError, NoOutliers, RandomOrder, Requirement, Source, StateOverflowError
from ...model.data.features import Features, magnitude
from ..rehearsal import SAME, rehearse
from .covariance import CovarianceAlgorithm


class FindsComponents(Requirement):
    """The rows are in random order and none outweighs the rest, or `algorithm` finds each component anyway."""

    algorithm: CovarianceAlgorithm

    def check(self, source: Source) -> None:
        try:
            RandomOrder().check(source)
            NoOutliers(share=0.1).check(source)
        except InputError:
            with contextlib.suppress(StateOverflowError):
                found = np.atleast_2d(rehearse(self.algorithm, source))
                exact = _components(Features(source), len(found), self.algorithm.center)
                if all((row @ other) ** 2 >= SAME for row, other in zip(exact, found, strict=False)):
                    return
            raise


def _components(features: Features, count: int, center: bool) -> np.ndarray:
    """Leading eigenvectors of the covariance, by Lanczos's method. The last of d is left out, as the others fix it."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    if (d := features.d) == 1:
        return np.ones((0, 1))
    origin = next(features.blocks())[0] if center else 0.0  # a value that each column holds, so no digits are lost
    scale = magnitude(np.array([np.abs(block - origin).max() for block in features.blocks()]), 0)
    mean = sum(block.sum(axis=0) for block in features.scaled(scale, origin)) / features.n if center else 0.0

    def product(vector: np.ndarray) -> np.ndarray:
        deviations = ((block - mean)[:, 0] for block in features.scaled(scale, origin))
        return np.asarray(sum(rows.T @ (rows @ vector) for rows in deviations))

    covariance, start = LinearOperator((d, d), product, dtype=float), np.random.default_rng(0).standard_normal(d)
    _, vectors = eigsh(covariance, k=min(count, d - 1), v0=start, ncv=min(d, 2 * count + 8), tol=1e-4)
    return np.asarray(vectors.T[::-1])
