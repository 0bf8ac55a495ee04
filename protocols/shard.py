"""One machine's samples, as its `write` hook sees them."""

from typing import Any

import numpy as np

from streamlb.model import (
    CHUNK_BYTES,
    Feed,
    Probe,
    Source,
    StateLeakError,
    raise_if_stopped,
    require_finite,
    whole,
)


class _ReadOnlyView:
    """Lends NumPy a block's memory, read-only, without a `.base` that leads to the samples around it."""

    __slots__ = ("__array_interface__", "_block")

    def __init__(self, block: np.ndarray) -> None:
        interface = block.__array_interface__
        self._block, self.__array_interface__ = block, interface | {"data": (interface["data"][0], True)}


class Shard(Source):
    """The n samples of the machine that is speaking. It can be read only during that turn.

    `shard[:]` is an (n, *shape) array of the protocol's `sample_dtype`, and other indices work as on that array.
    `blocks()` and `average()` need little memory whatever n is. `algorithm.advance` takes a shard as its samples.
    """

    _source: Source
    _start: int
    _open: list[bool]
    _dtype: Any

    def __init__(self, source: Source, start: int, n: int, first: int, is_open: list[bool], dtype: Any) -> None:
        """The n samples of `source` from `start` on, which are numbers `first`, `first + 1`, ... of the run."""
        own = self.__dict__
        own["n"], own["first"] = n, first
        own["sample_shape"], own["matrix_free"] = source.sample_shape, source.matrix_free
        own["_source"], own["_start"], own["_open"], own["_dtype"] = source, start, is_open, dtype

    def __setattr__(self, name: str, value: Any) -> None:
        raise StateLeakError(f"a shard is read-only, and '{name}' was set on it; keep notes on the board")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a shard has no attribute '{name}'; shard[:] gives its samples as an array")

    def _samples_now(self) -> Source:
        if not self._open[0]:
            raise StateLeakError("a shard was kept from an earlier turn; read only the one that `write` is given")
        return self._source

    def _read(self, start: int, stop: int, dtype: Any) -> np.ndarray:
        return self._samples_now().feed(self._dtype).read(self._start + start, self._start + stop)

    def __getitem__(self, index: Any) -> np.ndarray:
        if isinstance(index, int | np.integer | slice):
            return super().__getitem__(index)  # type: ignore[index]
        return np.asarray(self[:])[index][()]

    def shard(self, start: int, stop: int) -> "Shard":
        start = whole("start", start, 0, self.n - 1)
        count = whole("stop", stop, start + 1, self.n) - start
        return Shard(self._samples_now(), self._start + start, count, self.first + start, self._open, self._dtype)

    def feed(self, dtype: Any = np.float64, probe: Probe | None = None, earlier: int = 0, later: int = 0) -> Feed:
        feed = self._samples_now().feed(dtype, probe, earlier, later)

        def read(start: int, stop: int) -> np.ndarray:
            if not 0 <= start < stop <= self.n:
                raise StateLeakError(f"samples {start} to {stop - 1} are not among this machine's {self.n}")
            self._samples_now()
            block = feed.read(self._start + start, self._start + stop)
            return block if block.base is None else np.asarray(_ReadOnlyView(block))

        return Feed(feed.shape, read, feed.entries)

    def average(self, probe: Probe | None = None) -> np.ndarray:
        """The mean of the samples, or of their contractions with `probe`. It cannot overflow."""
        feed, scale = self._samples_now().feed(self._dtype, probe), 2.0 ** -self.n.bit_length()
        rows = max(1, CHUNK_BYTES // (8 * max(feed.entries, int(np.prod(feed.shape)))))
        total = np.zeros(feed.shape)
        for start in range(0, self.n, rows):
            raise_if_stopped()
            block = feed.read(self._start + start, self._start + min(start + rows, self.n))
            require_finite(block, self.first + start)
            total += (block * scale).sum(axis=0)
        return np.asarray(total / (self.n * scale))
