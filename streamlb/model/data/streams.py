"""Lazy samples, made on demand so that memory does not grow with N."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..errors import InputError
from ..validate import MAX_N, fits_in_memory, whole
from .probes import Probe

Read = Callable[[int, int], np.ndarray]
"""Gives samples start to stop - 1, one to a row."""

CHUNK_BYTES = 2**21
"""About how much of the data is held at a time."""

KEPT_NUMBERS = 2**24
"""Samples of up to so many numbers may be made at once, and kept for later passes."""

# Once glibc has freed a block this large, it stops handing smaller ones back to the system after every chunk.
np.empty(30 * 2**20, np.uint8)


class LazySamples:
    """N samples of one shape."""

    known_law = False
    """Whether they are a built-in problem's own, which no requirement need check."""

    def __init__(self, n: int, sample_shape: tuple[int, ...]) -> None:
        self.n = whole("n", n, 1, MAX_N)
        self.sample_shape = sample_shape

    def __len__(self) -> int:
        return self.n

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.n:,} samples of shape {self.sample_shape}>"


class Stream(LazySamples, ABC):
    """Replayable samples, where sample i depends only on i. `stream[a:b]` is an ndarray."""

    def __init__(self, n: int, sample_shape: tuple[int, ...]) -> None:
        super().__init__(n, sample_shape)
        remedy = "use a smaller d, or stream(n, matrix_free=True) with an algorithm that has a probe"
        fits_in_memory(f"one sample of shape {sample_shape}", math.prod(sample_shape), remedy)

    @abstractmethod
    def block(self, start: int, stop: int) -> np.ndarray:
        """A new array of samples start to stop - 1, where 0 <= start < stop <= N."""

    def __getitem__(self, index: int | slice) -> np.ndarray:
        if not isinstance(index, slice):
            if type(index) is not int and (isinstance(index, tuple) or np.ndim(index)):
                raise InputError("a stream takes a row's number or a slice; for any other index, use stream[:][index]")
            if not -self.n <= operator.index(index) < self.n:
                raise IndexError(f"sample {index} is out of range for a stream of {self.n:,}")
            return self.block(index % self.n, index % self.n + 1)[0]
        rows = range(self.n)[index]
        size = len(rows) * math.prod(self.sample_shape)
        fits_in_memory(f"{len(rows):,} samples at once", size, "take a shorter slice, or pass the stream itself")
        if not rows:
            return np.empty((0, *self.sample_shape))
        return self.block(rows.start, rows.stop) if rows.step == 1 else np.array([self[i] for i in rows])

    def __iter__(self) -> Iterator[np.ndarray]:
        rows = max(1, CHUNK_BYTES // (8 * math.prod(self.sample_shape)))
        for start in range(0, self.n, rows):
            yield from self[start : start + rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class MatrixFreeStream(LazySamples, ABC):
    """Tensor samples that are never formed, and can be read only through probes."""

    @abstractmethod
    def open(self) -> Callable[[Probe, int], Read]:
        """A reader for one run. It remembers the probes so far, since they condition the later answers.

        It is also told how many probes are still to come, so that it can refuse at once a run that it cannot finish.
        """

    def pooled(self) -> "MatrixFreeStream":
        """A stream of one sample whose law is that of the sum of all N, over √N."""
        raise InputError(f"a {type(self).__name__} cannot be summed; leave out engine='summed'")

    def formed(self, draw: int) -> Stream:
        """Dense samples of the same law, which are independent of these and of any other `draw`'s."""
        raise InputError(f"a {type(self).__name__} cannot answer these probes in one run; keep to one kind")

    def __getitem__(self, index: Any) -> np.ndarray:
        raise InputError("a matrix-free stream has no samples to index; use stream(n) without matrix_free=True")
