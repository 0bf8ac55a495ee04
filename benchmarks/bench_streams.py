"""The NGCA and CCA samplers."""

from collections.abc import Iterator

import numpy as np

import streamlb as sl

from .timing import Row, compare

ENTRIES = 2**18
"""The size of one slice, which is about what the engine reads at a time."""


def numpy_ngca(problem: sl.NGCA, n: int, rng: np.random.Generator) -> np.ndarray:
    law, samples = problem.law, rng.standard_normal((n, problem.d))
    along = samples @ problem.truth
    component = rng.choice(law.means, n, p=law.weights) + np.sqrt(law.variance) * along
    samples += np.outer(component - along, problem.truth)
    return samples


def numpy_cca(problem: sl.CCA, n: int, rng: np.random.Generator) -> np.ndarray:
    factors, views = np.array(problem.truth.factors), rng.standard_normal((n, problem.k, problem.d))
    along = np.einsum("ikd,kd->ik", views, factors)
    wrong = (along.prod(axis=1) > 0) != (rng.random(n) < (1 + problem.bias) / 2)
    views[:, 0] -= np.outer(2 * along[:, 0] * wrong, factors[0])
    return views


def _row(problem: sl.NGCA | sl.CCA, entries: int) -> Row:
    n, rng = ENTRIES // entries, np.random.default_rng(0)
    stream = problem.stream(n)
    return compare(
        f"{type(problem).__name__} samples, d = {problem.d}, k = {problem.k}",
        lambda: stream[:],
        "vectorised NumPy",
        lambda: numpy_ngca(problem, n, rng) if isinstance(problem, sl.NGCA) else numpy_cca(problem, n, rng),
        1 / 2,
        (n, n),
    )


def rows() -> Iterator[Row]:
    for d in (16, 128):
        yield _row(sl.NGCA(d=d, k=4), d)
        yield _row(sl.CCA(d=d, k=4), 4 * d)
