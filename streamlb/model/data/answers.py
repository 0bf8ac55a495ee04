"""Answering probes that change with every sample.

The algorithm queries an oracle: a compiled function that gives a probe's answer for one sample. The loop calls it by
its address, so one loop serves dense and matrix-free samples, and both engines get the same answers.
"""

from typing import Any, NamedTuple

import numpy as np

from .._numba.intrinsics import read_window, window
from .._numba.jit import kernel
from ..state.rounding import all_finite
from . import contractions
from .contractions import Request
from .probes import NO_INDICES, NO_NUMBERS, Probe, read_only


class Law(NamedTuple):
    """What an oracle is told of the samples, and its room to work in."""

    sides: np.ndarray
    work: np.ndarray
    factors: np.ndarray = NO_NUMBERS
    """The spike's, end to end, as unit vectors."""
    snr: float = 0.0
    key: np.uint64 = np.uint64(0)
    symmetric: bool = False
    """Whether the factors are all one vector."""


NO_LAW = Law(NO_INDICES, np.empty(0))


@kernel(inline=True)
def borrowed(law: Law) -> Law:
    """The same law in views that own nothing, so that using it costs no reference counts."""
    sides, work = read_window(law.sides, 0, law.sides.shape, np.int64), window(law.work, 0, law.work.shape, np.float64)
    return Law(sides, work, contractions.part(law.factors, 0, law.factors.size), law.snr, law.key, law.symmetric)


class Oracle(NamedTuple):
    """`kernel(request, law, row, out)` puts in `out` the answer for the sample that one flat row of a feed holds.

    It returns whether the request and the answer are finite.
    """

    kernel: Any
    law: Law

    def answer(self, probe: Probe, row: np.ndarray) -> np.ndarray:
        """The same, for the Python engine."""
        out = np.empty(probe.output_size(tuple(self.law.sides.tolist())))
        self.kernel(probe._request, self.law, read_only(row).ravel(), out)
        return out


@kernel
def _contract(request: Request, law: Law, row: np.ndarray, out: np.ndarray) -> bool:
    contractions.of_dense(request, law.sides, row, borrowed(law).work, out)
    return all_finite(request.numbers) and all_finite(out)


def dense_oracle(shape: tuple[int, ...]) -> Oracle:
    """For rows that are the samples themselves."""
    sides = read_only(shape, np.int64)
    return Oracle(_contract, Law(sides, np.empty(contractions.dense_work(sides))))


class Deferred(Probe):
    """Stands for probes that are yet to be chosen, one for each sample.

    A matrix-free stream that is asked for it gives each sample's number as its row, and leaves an `oracle` here.
    """

    oracle: Oracle | None = None

    def output_size(self, shape: tuple[int, ...]) -> int:
        return 1
