"""Samples prepared before the model begins. The memory that this takes is no part of s."""

import functools
import math
from typing import Any

import numpy as np

from .._engine.blas import serial_blas
from .._numba.jit import kernel
from ..coins import root_key
from ..errors import InputError
from ..validate import fits_in_memory, one_of
from .features import Features, magnitude
from .samples import Source, origins
from .spectrum import scatter
from .streams import Stream

_MOST_COPIED = 2**25
"""Lists and streams, whose rows are slow to make, are copied for a shuffle if they hold at most this many numbers."""


def _formed(samples: Any, verb: str) -> Source:
    source = Source.of(samples)
    if source.matrix_free:
        raise InputError(f"a matrix-free stream has no samples to {verb}; use stream(n) without matrix_free=True")
    return source


@kernel
def _transform(block: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Each view times its matrix. Unlike BLAS, it gives a row the same bits whatever block the row is in."""
    out = np.zeros((block.shape[0], block.shape[1], matrices.shape[2]))
    for i in range(block.shape[0]):
        for view in range(block.shape[1]):
            target = out[i, view]
            for j in range(block.shape[2]):
                weight, row = block[i, view, j], matrices[view, j]
                for c in range(row.size):
                    target[c] += weight * row[c]
    return out


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    """W with Wᵀ C W = I. At full rank it keeps each new column as close as can be to the old one, standardised."""
    spreads = np.sqrt(np.diag(covariance))
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)
    values, vectors = np.linalg.eigh(covariance * scales * scales[:, None])
    kept = values > 1e-12 * values[-1]
    root = scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    return np.asarray(root @ vectors.T if kept.all() else root)


class Whitened(Stream):
    """What `whiten` returns."""

    def __init__(self, samples: Any, labelled: bool) -> None:
        source = _formed(samples, "whiten")
        shape = source.sample_shape
        if len(shape) not in (1, 2):
            raise InputError(f"samples of shape {shape} cannot be whitened; give vectors, or views of shape (k, d)")
        self._features = features = Features(source, labelled)
        self._labelled, self.made_from = labelled, (source,)
        fits_in_memory(f"the covariance of {features.d:,} features", features.views * features.d**2, "use fewer")
        if features.n <= features.d:
            raise InputError(f"{features.n} samples of {features.d} features cannot be whitened; give more samples")
        # Sums are taken about a value that each column holds, so a large offset costs no digits.
        excerpt = features.excerpt()[1]
        self._origin = np.sort(excerpt, axis=0)[len(excerpt) // 2]
        reaches = (np.abs(block - self._origin).max(axis=0) for block in features.blocks())
        self._unit = magnitude(functools.reduce(np.maximum, reaches)[None], 0)[0]
        self._mean = sum(block.sum(axis=0) for block in features.scaled(self._unit, self._origin)) / features.n
        with serial_blas:
            covariances = scatter(block - self._mean for block in features.scaled(self._unit, self._origin))
            roots = [_inverse_root(covariance / features.n) for covariance in covariances]
        ranks = [root.shape[1] for root in roots]
        if min(ranks) == 0:
            raise InputError(f"no feature{features.within(ranks.index(0))} varies; give samples that differ")
        if min(ranks) < max(ranks):
            raise InputError(
                f"the views span {ranks} dimensions, since some features are constant or repeat others, and "
                f"whitened views must be of one length; keep {min(ranks)} independent features of each"
            )
        self._matrices = np.array(roots, order="C")
        super().__init__(source.n, (*shape[:-1], ranks[0] + labelled))
        self.columns = source.columns if self.sample_shape == shape else ()

    def block(self, start: int, stop: int) -> np.ndarray:
        given = self._features.source[start:stop]
        centred = (self._features.of(given) - self._origin) / self._unit - self._mean
        white = np.asarray(_transform(centred, self._matrices)).reshape(len(given), *self.sample_shape[:-1], -1)
        return np.column_stack([white, given[:, -1]]) if self._labelled else white

    def direction(self, estimate: Any) -> np.ndarray:
        """Weights on the original columns that give, once those are centred, the same projection as `estimate`.

        For views, `estimate` is a `RankOne` or one vector to a view, and the result has one row to a view.
        """
        views, _, rank = self._matrices.shape
        if hasattr(estimate, "factors"):
            vectors = all(factor.ndim == 1 for factor in estimate.factors)
            estimate = estimate.factors if vectors else [estimate.direction(mode) for mode in range(estimate.ndim)]
        given, shape = np.asarray(estimate, np.float64), (*self.sample_shape[:-1], rank)
        if given.shape != shape:
            raise InputError(f"the estimate has shape {given.shape}; give one from these samples, of shape {shape}")
        weights = np.einsum("vjc,vc->vj", self._matrices, given.reshape(views, rank)) / self._unit
        return np.asarray(weights.reshape(*shape[:-1], -1))


def whiten(samples: Any, *, labelled: bool | None = None) -> Whitened:
    """The samples with mean 0 and the identity as covariance. Each view of a (k, d) sample is whitened on its own.

    The mean and the covariance are measured at once, and rows are transformed as they are read. Features that are
    constant, or that repeat others, leave fewer dimensions. `direction` takes an estimate back to the old columns.

    >>> import numpy as np, streamlb as sl
    >>> samples = np.random.default_rng(0).normal([5.0, -1e6], [0.01, 30.0], size=(100, 2))
    >>> white = sl.whiten(samples)
    >>> np.allclose(white[:].T @ white[:] / 100, np.eye(2))
    True
    >>> np.allclose((samples - samples.mean(axis=0)) @ white.direction([0.6, 0.8]), white[:] @ [0.6, 0.8])
    True

    Args:
        labelled: the last entry of each sample is a label, which is left as it is. By default, that is so for what
            `sl.labelled` returns, shuffled or not.
    """
    labelled = any(isinstance(part, Labelled) for part in origins(samples)) if labelled is None else labelled
    return Whitened(samples, bool(one_of("labelled", labelled, (False, True))))


class Shuffled(Stream):
    """What `shuffled` returns. Its row i is row `order[i]` of the samples."""

    def __init__(self, samples: Any, seed: int) -> None:
        self._source = source = _formed(samples, "shuffle")
        super().__init__(source.n, source.sample_shape)
        self.columns, self.made_from = source.columns, (source,)
        fits_in_memory(f"an order for {self.n:,} samples", self.n, "shuffle them where they are stored")
        self._key = root_key(seed, "shuffle")
        is_small = self.n * math.prod(self.sample_shape) <= _MOST_COPIED
        self._copies = is_small and isinstance(samples, list | tuple | Stream)

    @functools.cached_property
    def order(self) -> np.ndarray:
        """For each row, its number among the samples."""
        return np.random.default_rng(self._key).permutation(self.n)

    @functools.cached_property
    def _rows(self) -> Source:
        if not self._copies:
            return self._source
        copy, start = np.empty((self.n, *self.sample_shape)), 0
        for block in self._source.blocks():  # all at once, a stream's working copies would be as large as the result
            copy[start : start + len(block)] = block
            start += len(block)
        return Source(copy)

    def block(self, start: int, stop: int) -> np.ndarray:
        return self._rows.take(self.order[start:stop])


def shuffled(samples: Any, seed: int = 0) -> Shuffled:
    """The samples in a random order, which is the same in every pass. An array or a table is not copied.

    >>> import streamlb as sl
    >>> sorted(sl.shuffled([10.0, 20.0, 30.0], seed=1)[:].tolist())
    [10.0, 20.0, 30.0]
    """
    return Shuffled(samples, seed)


class Labelled(Stream):
    """What `labelled` returns."""

    def __init__(self, features: Any, labels: Any) -> None:
        self._features, self._labels = _formed(features, "label"), _formed(labels, "use as labels")
        n, shape = self._features.n, self._features.sample_shape
        if len(shape) > 1:
            raise InputError(f"the features have the shape {shape} in each sample; give one vector to a row")
        if self._labels.n != n or self._labels.sample_shape not in ((), (1,)):
            found = (self._labels.n, *self._labels.sample_shape)
            raise InputError(f"the labels have the shape {found}; give one number for each of the {n:,} samples")
        super().__init__(n, (math.prod(shape) + 1,))
        self.made_from = self._features, self._labels
        self.columns = self._features.columns and (*self._features.columns, "(label)")

    def block(self, start: int, stop: int) -> np.ndarray:
        return np.column_stack([self._features[start:stop], self._labels[start:stop]])


def labelled(features: Any, labels: Any) -> Labelled:
    """Samples with their label last. Rows are paired by position and joined as they are read, so nothing is copied.

    >>> import streamlb as sl
    >>> sl.labelled([[0.5, 2.0], [1.5, 3.0]], [0, 1])[:].tolist()
    [[0.5, 2.0, 0.0], [1.5, 3.0, 1.0]]
    """
    return Labelled(features, labels)
