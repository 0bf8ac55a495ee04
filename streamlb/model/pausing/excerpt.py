"""What is kept of samples that come in pieces, so that they can be checked once all have come."""

import functools
from typing import NamedTuple

import numpy as np

from .._numba.jit import kernel
from ..coins import GAMMA, mix
from ..context import warn
from ..data.samples import Source
from ..errors import InputError, StreamlbWarning
from ..method import Method
from ..state.integers import EXACT_FLOATS

_MOST_NUMBERS, _MOST_SAMPLES, _FEWEST_SAMPLES = 2**22, 2**17, 16


@kernel
def checksum(rows: np.ndarray) -> np.uint64:
    """A sum of the rows' hashes, so the same however they are cut or ordered."""
    total = np.uint64(0)
    for row in rows:
        hashed = np.uint64(0)
        for j in range(row.size):
            word = np.float64(row[j] + 0.0).view(np.uint64)
            if isinstance(row[j], np.int64) and not -EXACT_FLOATS <= row[j] <= EXACT_FLOATS:
                word ^= mix(np.uint64(row[j]))  # the float has lost its low bits
            hashed += mix(word + np.uint64(j) * GAMMA)
        total += mix(hashed)
    return total


class Excerpt(NamedTuple):
    """All the samples while they fit in 32 MB, and after that every second, then every fourth, and so on.

    It never changes, so the branches of a run can share it.
    """

    seen: int = 0
    stride: int = 1
    parts: tuple[np.ndarray, ...] = ()
    refusal: str = ""
    """Why a built-in problem's stream among them breaks the requirements, if one does."""
    has_gap: bool = False
    """Whether earlier samples came that it should have seen, and did not."""

    def add(self, block: np.ndarray) -> "Excerpt":
        """This, with the next samples."""
        room = max(_FEWEST_SAMPLES, min(_MOST_SAMPLES, _MOST_NUMBERS // block[0].size))
        seen, stride = self.seen + len(block), self.stride
        parts = [*self.parts, block[-self.seen % stride :: stride].astype(np.float64)]
        while len(parts) > 1 and len(parts[-2]) <= len(parts[-1]) * 2:  # so there are only a few, however many came
            parts[-2:] = [np.concatenate(parts[-2:])]
        while seen > room * stride:
            parts, stride = [np.concatenate(parts)[::2].copy()], 2 * stride
        return self._replace(seen=seen, stride=stride, parts=tuple(parts))

    def add_law(self, method: Method, source: Source) -> "Excerpt":
        """This, with a built-in problem's stream, which is judged by its parameters and not by its samples."""
        try:
            method.check_samples(source)
        except InputError as error:
            return self._replace(refusal=str(error))
        return self

    def check(self, method: Method) -> None:
        """Raise `InputError` if the samples break the method's requirements."""
        if self.has_gap and not self.seen and method._checks_samples:
            text = "the checkpoint is of version 1, which kept no samples, so the requirements were not checked"
            warn(StreamlbWarning(f"{text}; call check_samples on the samples, and pass assume=True"))
        try:
            if self.refusal:
                raise InputError(self.refusal)
            if self.seen:
                method.check_samples(Source(np.concatenate(self.parts)))
        except InputError as error:
            among = f"in one of every {self.stride} samples, " if self.stride > 1 else ""
            raise InputError(f"{among}{error} (assume=True skips this check)") from error

    def after_range(self, method: Method, source: Source, start: int, n: int) -> "Excerpt":
        """This, with a range of the first pass. The range that ends the pass has them all checked, and keeps none."""
        if source.n == n or source.known_law or source.matrix_free:
            method.check_samples(source)
            return Excerpt()
        excerpt = functools.reduce(Excerpt.add, source.blocks(), self if start else Excerpt())
        if start + source.n < n:
            return excerpt
        excerpt.check(method)
        return Excerpt()
