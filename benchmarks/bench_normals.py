"""The Gaussian generator."""

from collections.abc import Iterator

import numpy as np

import streamlb as sl

from .timing import Row, compare


def rows() -> Iterator[Row]:
    stream, rng = sl.TensorPCA(d=16, k=2).stream(1024), np.random.default_rng(0)
    count = 1024 * 16 * 16
    yield compare(
        "Gaussian samples",
        lambda: stream[:],
        "Generator.standard_normal",
        lambda: rng.standard_normal(count),
        1 / 4,
        (count, count),
    )
