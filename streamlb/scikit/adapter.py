"""Choosing the estimator that wraps an algorithm."""

from typing import Any

from ..model import InputError, MemoryBoundedAlgorithm
from ..model.validate import one_of
from .lessons import kind_of


def as_estimator(algorithm: MemoryBoundedAlgorithm, kind: str | None = None, **options: Any) -> Any:
    """The algorithm as a scikit-learn estimator, whose parameters include the algorithm's own.

    >>> import numpy as np, streamlb as sl
    >>> X = np.random.default_rng(0).normal(0, [1, 5, 1], size=(200, 3))
    >>> sl.as_estimator(sl.PowerPCA()).set_params(components=2).fit_transform(X).shape
    (200, 2)

    Args:
        kind: "classifier", "binary classifier", "regressor", "transformer" or "labelled transformer". By default, an
            algorithm with no `predict` hook is a transformer, and a labelled one if its attribute `labelled` is true.
            A short run on made-up rows tells the others apart.
        options: `random_state`, which is the `seed` of `run`; its `engine` and `assume`; `n_samples`, the N of a
            run that `partial_fit` feeds; and `labels`, (0, 1) or (-1, 1), which a binary classifier's `update` gets.
    """
    if not isinstance(algorithm, MemoryBoundedAlgorithm):
        raise InputError(f"{algorithm!r} is not an algorithm; give an instance of a MemoryBoundedAlgorithm")
    from .wrappers import KINDS, PresumedRegressor

    found = kind_of(algorithm) if kind is None else one_of("kind", kind, tuple(KINDS))
    return (PresumedRegressor if found == "regressor" and kind is None else KINDS[found])(algorithm, **options)
