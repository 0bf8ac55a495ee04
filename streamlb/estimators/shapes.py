"""What the estimators ask of a sample."""

from typing import Any

import numpy as np

from ..model import InputError


def require_shape(algorithm: Any, shape: tuple[int, ...], suits: bool, needs: str) -> None:
    """Refuse samples of a shape that does not suit the algorithm."""
    if not suits:
        raise InputError(f"{type(algorithm).__name__} got samples of shape {shape}, and needs {needs}")


def require_tensors(algorithm: Any, shape: tuple[int, ...]) -> None:
    require_shape(algorithm, shape, len(shape) >= 2, "tensors with at least two modes; for vectors, use PowerPCA")


def require_cubical(algorithm: Any, shape: tuple[int, ...]) -> None:
    needs = "tensors of shape (d, ..., d) with at least two modes; for vectors, use PowerPCA"
    require_shape(algorithm, shape, len(shape) >= 2 and len(set(shape)) == 1, needs)


def require_views(algorithm: Any, shape: tuple[int, ...]) -> None:
    needs = "the shape (k, d), with at least two views; stack them with np.stack(views, axis=1)"
    require_shape(algorithm, shape, len(shape) == 2 and shape[0] >= 2, needs)


def require_vectors(algorithm: Any, shape: tuple[int, ...], labelled: bool) -> None:
    needs = "rows of features with a 0/1 label last" if labelled else "vectors, one to a row"
    require_shape(algorithm, shape, len(shape) == 1 and shape[0] > labelled, needs)


def label_sign(x: np.ndarray) -> Any:
    """2r - 1 for the label r that ends a sample."""
    label = x[x.size - 1]
    if label != 0 and label != 1:
        raise InputError("a sample's last entry is its label, and must be 0 or 1; map labels of ±1 with (y + 1) / 2")
    return 2 * label - 1


def parity_bit(x: np.ndarray) -> bool:
    """Whether the label says that an odd number of the parity's features are negative."""
    for j in range(x.size - 1):
        if x[j] == 0:
            raise InputError("a parity's features need a sign, and one is 0; map bits to ±1 with 1 - 2 * bits")
    return bool(label_sign(x) < 0)
