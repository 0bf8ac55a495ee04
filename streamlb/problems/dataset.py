"""A user's own rows as a problem, scored by a loss."""

import contextlib
import math
import numbers
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from ..model.data.prepared import shuffled
from ..model.data.samples import Source
from ..model.errors import InputError
from ..model.parameters import checked
from ..model.validate import fits_in_memory, one_of, real, whole
from .problem import Problem

_COMPARED_ROWS, _COMPARED_NUMBERS, _COMPARED_COLUMNS = 2048, 2**21, 64


def _resemble_neighbours(rows: np.ndarray) -> bool:
    """Whether, in some column, each row's rank is plainly correlated with the next one's."""
    from scipy.special import ndtri

    columns = rows.reshape(len(rows), -1).T
    columns = columns[np.unique(np.linspace(0, len(columns) - 1, _COMPARED_COLUMNS).astype(int))]
    bar = max(0.1, -ndtri(5e-4 / len(columns)) / math.sqrt(len(rows)))  # chance passes it one time in a thousand
    for column in columns:
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks = (counts.cumsum() - counts / 2)[places] - len(column) / 2
        varies = (len(column) - counts.max()) ** 2 > 25 * len(column)  # or else a few rare neighbours would decide
        if varies and abs(ranks[1:] @ ranks[:-1]) > bar * (ranks @ ranks):
            return True
    return False


class Dataset(Problem):
    """Rows that are given, and a loss for estimates. By default, each seed puts the rows in an order of its own.

    >>> import streamlb as sl
    >>> data = sl.Dataset(rows=[1.0, 2.0, 6.0], loss=lambda estimate: abs(estimate - 3), tolerance=0.5)
    >>> sorted(data.stream(3)[:].tolist()), data.success(3.25)
    ([1.0, 2.0, 6.0], True)

    Args:
        rows: an array, a table or a stream, with one sample to a row. They are not copied.
        loss: a function of an estimate that returns a number. Less is better.
        tolerance: the greatest loss that counts as success. Without one, experiments measure only the loss.
        shuffle: False keeps the rows' own order, as a time series needs. If it is left out they are shuffled, and
            results say so where they plainly had an order.
    """

    rows: Any = field(repr=False)
    loss: Callable[[Any], float]
    tolerance: float | None = checked(real, default=None)
    shuffle: bool | None = checked(one_of, (None, False, True), default=None)
    shape: tuple[int, ...] = field(init=False, default=())
    """The number of rows, and then the shape of one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.loss):
            raise InputError(f"loss={self.loss!r} is not allowed; give a function that returns a number")
        rows = shuffled(self.rows)
        self._set(shape=(len(rows), *rows.sample_shape))

    def plant(self, rng: np.random.Generator) -> None:
        """Nothing is planted in rows that are given."""

    def stream(self, n: int) -> Source:  # type: ignore[override]
        """The first n rows, of this seed's shuffle unless `shuffle` is False. No row comes twice."""
        if whole("n", n) > self.shape[0]:
            raise InputError(f"N={n} is more than the {self.shape[0]:,} rows of the data set; use at most that many")
        return Source.of(self.rows if self.order == "given" else shuffled(self.rows, self.seed)).shard(0, n)

    @property
    def order(self) -> str:
        """How trials read the rows: "shuffled", or as they were "given"."""
        return "shuffled" if self.shuffle in (None, True) else "given"

    def hides_an_order(self) -> bool:
        """Whether the rows are shuffled only by default, though they plainly have an order, near or far."""
        if self.shuffle is not None:
            return False
        source, n = Source.of(self.rows), self.shape[0]
        count = min(n, _COMPARED_ROWS, max(64, _COMPARED_NUMBERS // math.prod(self.shape[1:])))
        with contextlib.suppress(InputError):  # a bad row is for a trial to name, if one reads it
            return any(_resemble_neighbours(source.take(np.arange(count) * step)) for step in {1, n // count})
        return False

    def _loss(self, estimate: Any) -> Any:
        return self.loss(estimate)

    def loss_of(self, estimate: Any) -> float:
        """The estimate's loss, checked to be one number."""
        loss = self._loss(estimate)
        if isinstance(loss, np.ndarray | np.generic) and loss.size == 1:
            loss = loss.item()
        if not isinstance(loss, numbers.Real) or math.isnan(loss):
            raise InputError(f"the loss returned {loss!r}; return one real number, or math.inf for a useless estimate")
        return float(loss)

    def overlap(self, estimate: Any) -> float:
        raise InputError("a data set has no truth for an estimate to overlap; judge estimates by loss= and tolerance=")

    def success(self, estimate: Any) -> bool:
        """Whether the loss is within the tolerance."""
        if self.tolerance is None:
            raise InputError("this data set has no tolerance, so nothing counts as success; give it tolerance=")
        return self.loss_of(estimate) <= self.tolerance


class SubspaceLoss:
    """The share of the variance along the rows' leading principal components that an estimated subspace misses.

    With C the rows' covariance and P the projection onto the estimate's span, it is 1 - tr(PC) / (λ₁ + ... + λₖ).
    It is 0 for any best subspace, even where eigenvalues tie, and 1 for a zero estimate.

    >>> import streamlb as sl
    >>> loss = sl.SubspaceLoss([[2.0, 0], [-2, 0], [0, 1], [0, -1]])
    >>> loss([5.0, 0.0]), loss([0.0, 1.0])
    (0.0, 0.75)

    Args:
        rows: vectors of length d. They are read twice, a chunk at a time, and only C is kept.
        components: k. An estimate has shape (k, d), or (d,) if k = 1. Its rows need not be orthonormal.
    """

    def __init__(self, rows: Any, components: int = 1) -> None:
        source = Source.of(rows)
        if len(source.sample_shape) != 1:
            raise InputError(f"rows of shape {source.sample_shape} have no principal components; give vectors")
        (d,) = source.sample_shape
        self.components = whole("components", components, 1, d)
        fits_in_memory(f"the covariance of {d:,} features", d * d, "write a loss of your own")
        origin, total, reach = source[0], np.zeros(d), 0.0  # sums are taken about a row, so an offset costs no digits
        for block in source.blocks():
            total += ((block - origin) / source.n).sum(axis=0)
            reach = max(reach, np.abs(block - origin).max())
        if not reach:
            raise InputError("all the rows are equal, so they have no principal components; give rows that differ")
        centred = ((block - origin - total) / reach for block in source.blocks())
        scatter = sum((block.T @ block for block in centred), np.zeros((d, d)))
        self._shares = scatter / np.linalg.eigvalsh(scatter)[-self.components :].sum()

    def __call__(self, estimate: Any) -> float:
        vectors, shape = np.atleast_2d(np.asarray(estimate, np.float64)), (self.components, len(self._shares))
        if vectors.shape != shape or not np.isfinite(vectors).all():
            raise InputError(
                f"the estimate has shape {np.shape(estimate)}, and must be finite, with shape {shape}; "
                "give the loss and the algorithm the same number of components"
            )
        sizes = np.abs(vectors).max(axis=1, keepdims=True)
        _, weights, directions = np.linalg.svd(vectors / np.where(sizes > 0, sizes, 1), full_matrices=False)
        basis = directions[weights > 1e-10]  # a row that repeats the others adds no direction
        return max(0.0, 1 - float(np.sum(basis @ self._shares * basis)))

    def __repr__(self) -> str:
        return f"SubspaceLoss(components={self.components})"
