"""The samples as the requirements and `whiten` read them: in views, without a label, and at a safe scale."""

import math
from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from .samples import Source

_RUNS = 32
_MOST_ENTRIES = 2**20
_FAR = 1e60
"""Scaled values are clipped here, so that sums of their fourth powers stay finite."""


class Features:
    """Reads blocks of shape (rows, views, d). A vector is one view, and a sample of shape (k, d) is k of them."""

    def __init__(self, source: Source, labelled: bool = False) -> None:
        shape = source.sample_shape
        if labelled and (len(shape) != 1 or shape[0] < 2):
            raise InputError(f"labelled=True needs rows of features with a label last, and the shape is {shape}")
        self.source, self.n = source, source.n
        self.views, self.d = math.prod(shape[:-1]), math.prod(shape[-1:]) - labelled

    def of(self, block: np.ndarray) -> np.ndarray:
        """The features of a block of samples."""
        return block.reshape(len(block), self.views, -1)[:, :, : self.d]

    def blocks(self) -> Iterator[np.ndarray]:
        """All the features, a bounded number at a time."""
        return map(self.of, self.source.blocks())

    def scaled(self, unit: np.ndarray, centre: np.ndarray | float = 0.0) -> Iterator[np.ndarray]:
        """The blocks, less a centre and over a unit."""
        for block in self.blocks():
            with np.errstate(over="ignore"):
                block -= centre
                block /= unit
            yield np.clip(block, -_FAR, _FAR, out=block)

    def excerpt(self, most: int = 256) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and the features of at most so many rows, in even runs from the first row to the last."""
        most = max(1, min(most, _MOST_ENTRIES // (self.views * self.d)))
        if self.n <= most:
            return np.arange(self.n), self.of(self.source[:])
        runs = min(_RUNS, most)
        length = most // runs
        starts = [run * (self.n - length) // max(1, runs - 1) for run in range(runs)]
        rows = np.concatenate([self.source[start : start + length] for start in starts])
        return np.add.outer(starts, np.arange(length)).ravel(), self.of(rows)

    def within(self, view: int) -> str:
        """The words that say which view is meant, if there are several."""
        return f" of view {view}" if self.views > 1 else ""


def magnitude(rows: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """The largest size along these axes, which are kept, or 1 where all are zero."""
    largest = np.abs(rows).max(axis=axis, keepdims=True)
    return np.where(largest > 0, largest, 1.0)
