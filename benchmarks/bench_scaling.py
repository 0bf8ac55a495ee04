"""Time at ten times the usual size, and a large state that is written sparsely."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import streamlb as sl

from .timing import Row, compare


class CountMin(sl.MemoryBoundedAlgorithm):
    """Four writes a sample, into 4 × `width` counters."""

    width: int

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, sl.Format]:
        return {"counts": sl.Fixed((4, self.width), bits=32, limit=2.0**31 - 1)}

    def update(self, state: Any, x: float, step: sl.Step) -> None:
        for row in range(4):
            state.counts[row, step.shared.integer(self.width, 4 * int(x) + row)] += 1

    def estimate(self, state: Any, step: sl.Step) -> Any:
        return state.counts.max()


def _tenfold(work: str, job: Callable[[int], object], size: int) -> Row:
    """A job that needs time in proportion to its size."""
    return compare(work.format(10 * size), partial(job, 10 * size), f"{size:,}", partial(job, size), 13)


def rows() -> Iterator[Row]:
    def ngca(d: int = 37, n: int = 1000, passes: int = 10) -> object:
        return sl.NGCASpectral(k=4, passes=passes).run(sl.NGCA(d=d, k=4).stream(n))

    def trace(n: int) -> object:
        return sl.PartialTrace().run(sl.TensorPCA(d=37, k=4).stream(n, matrix_free=True))

    yield _tenfold("`NGCASpectral`, N = {:,}", lambda n: ngca(n=n, passes=2), 10**6)
    yield _tenfold("`NGCASpectral`, d = {:,}", lambda d: ngca(d=d, n=10**4), 100)
    yield _tenfold("`NGCASpectral`, T = {:,}", lambda passes: ngca(passes=passes), 100)
    yield _tenfold("Matrix-free `PartialTrace`, N = {:,}", trace, 200_000)
    keys = np.random.default_rng(0).integers(10**6, size=4 * 10**6).astype(float)
    large, small = (partial(CountMin(width=width).run, keys) for width in (40_000, 400))
    yield compare("Count-min sketch, s = 5,120,000", large, "s = 51,200", small, None, (len(keys), len(keys)))
