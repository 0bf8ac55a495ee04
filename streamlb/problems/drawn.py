"""Streams of the samples that a user's `draw` makes, and the checks of that sampler."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..model.data.streams import CHUNK_BYTES, KEPT_NUMBERS, Stream
from ..model.errors import InputError
from .generator import generator
from .independence import seems_independent

_TRIED_ROWS, _MANY_VALUES = 64, 16


class Sampler(NamedTuple):
    """A function `draw(rng, n)`, the name of its class, and the seed of its generators."""

    draw: Callable[[np.random.Generator, int], Any]
    name: str
    seed: int

    def generator(self, call: int) -> np.random.Generator:
        """The generator for the call with this number."""
        return generator(f"samples/{self.seed}/{call}")

    def rows(self, call: int, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """What the call with this number draws."""
        given = self.draw(rng or self.generator(call), count)
        if isinstance(given, tuple) and len(given) != count:
            raise InputError(f"{self.name}.draw returned a tuple of {len(given)}; join X and y with np.column_stack")
        drawn = np.asarray(given)
        if drawn.shape[:1] != (count,):
            raise InputError(
                f"{self.name}.draw(rng, {count}) returned shape {drawn.shape}; return {count} rows, one a sample"
            )
        return drawn

    def require_seeded(self, count: int) -> None:
        """Refuse a `draw` whose randomness does not all come from its generator."""
        remedy, rng = "take all randomness from its `rng` argument, and return a new array", self.generator(0)
        first = self.rows(0, count, rng)
        if not np.array_equal(first.copy(), self.rows(0, count), equal_nan=first.dtype.kind == "f"):
            raise InputError(
                f"{self.name}.draw gave different samples from equal generators, so the seed would not fix them; "
                f"{remedy}"
            )
        # Rare events may agree by chance, but not many different values. Fixed samples need no generator.
        if np.array_equal(first, self.rows(1, count)) and (first != first[0]).any():
            unused = rng.random() == self.generator(0).random()
            if unused or len(np.unique(first)) > _MANY_VALUES:
                raise InputError(
                    f"{self.name}.draw gave the same samples from different generators, so the stream would repeat "
                    f"them for ever; {remedy}"
                )

    def rows_per_call(self, n: int) -> int:
        """How a stream of n samples is drawn: in one call if they can be kept, or else in blocks if those are right."""
        try:
            size = max(1, self.rows(0, min(n, 2))[0].size)
            tried = min(n, _TRIED_ROWS, max(2, CHUNK_BYTES // 8 // size))
            self.rows(0, tried)
        except Exception:  # it may be written for the stream's own n alone, and any other fault shows again there
            if n > KEPT_NUMBERS:
                raise
            size, tried = 1, n
        self.require_seeded(tried)
        if n * size <= KEPT_NUMBERS or n == 1:
            return n
        block = max(1, CHUNK_BYTES // 8 // size)
        if not seems_independent(self.rows, block, max(2, KEPT_NUMBERS // size)):
            raise InputError(
                f"{n:,} samples of {self.name} hold more than the {KEPT_NUMBERS:,} numbers that are drawn in one call, "
                "and cannot be drawn in blocks, since the rows of one call are not independent and of one law; "
                f"use N of at most {KEPT_NUMBERS // size:,}, or write stream(self, n) to return the whole array"
            )
        return block


class DrawnStream(Stream):
    """Samples that are drawn `per_call` at a time. The rows of the latest call are kept.

    Args:
        rows: given the number of a call, and a count, gives so many rows.
    """

    def __init__(self, rows: Callable[[int, int], np.ndarray], n: int, per_call: int) -> None:
        self._rows, self._per_call = rows, per_call
        first = rows(0, min(n, per_call))
        self._latest = (0, first)
        self.whole = first if n <= per_call else None
        """All the samples, if one call has drawn them."""
        super().__init__(n, first.shape[1:])

    def block(self, start: int, stop: int) -> np.ndarray:
        parts, size = [], self._per_call
        for call in range(start // size, (stop - 1) // size + 1):
            if (latest := self._latest)[0] != call:
                latest = self._latest = (call, self._rows(call, min(size, self.n - call * size)))
            parts.append(latest[1][max(start - call * size, 0) : stop - call * size])
        return np.concatenate(parts)
