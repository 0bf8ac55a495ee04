"""Reading the user's samples in bounded chunks, as C-ordered float64 or int64."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..state.integers import EXACT_FLOATS
from ..validate import fits_in_memory, shown, whole
from .columns import Names, names_in, positions, unnamed
from .probes import Probe
from .streams import CHUNK_BYTES, LazySamples, MatrixFreeStream, Read

_FEW = 8
_SMALL = 2**24
"""An array of no more numbers than this is within every limit, and so is opened without checks."""
_SCANNED = 2**13
"""Reading one row on its own costs about as much as scanning this many numbers."""


def _require(good: np.ndarray, first: int, values: np.ndarray, rule: str) -> None:
    """Refuse the first of the `values` that is not `good`."""
    if not good.all():
        row, *entry = np.argwhere(~good)[0].tolist()
        raise InputError(
            f"row {first + row} holds {shown(values[row, *entry])}{f' at {entry}' if entry else ''}; {rule}"
        )


def require_finite(block: np.ndarray, first: int) -> None:
    """Refuse NaN and infinity, naming the row. `first` is the number of the block's first row."""
    _require(np.isfinite(block), first, block, "samples must be finite, so drop or fill in that row")


def is_sparse(samples: Any) -> bool:
    """Whether these are one of SciPy's sparse arrays or matrices."""
    return hasattr(type(samples), "tocsr")


def dense(chunk: Any) -> Any:
    """A slice of samples, with its zeros filled in if it is sparse."""
    return chunk.toarray() if is_sparse(chunk) else chunk


def _as_array(chunk: Any, first: int, shape: tuple[int, ...] | None) -> np.ndarray:
    chunk = dense(chunk)
    masks = chunk if isinstance(chunk, list | tuple) else [chunk]
    if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, masks))) and any(map(np.ma.is_masked, masks)):
        masked = np.ma.array(chunk)
        _require(~np.ma.getmaskarray(masked), first, masked, "drop or fill in the masked entries")
    try:
        array = np.asarray(chunk)
    except ValueError:  # ragged
        array = None
    if array is None or (shape is not None and array.shape[1:] != shape):
        shapes = [np.asarray(row, dtype=object).shape for row in chunk]
        row = next((at for at, found in enumerate(shapes) if found != shape), 0)
        raise InputError(
            f"row {first + row} has shape {shapes[row]} or is ragged; every sample must be an array of one shape"
            + ("" if shape is None else f", here {shape}")
        )
    # A list or table that mixes kinds is upcast whole, which hides the true culprit or rounds large integers.
    upcast = array.dtype.kind in "US" or (array.dtype.kind == "f" and not isinstance(chunk, np.ndarray))
    if upcast and (array.dtype.kind != "f" or (np.abs(array) >= EXACT_FLOATS).any()):
        return np.array(chunk.astype(object) if hasattr(chunk, "iloc") else chunk, dtype=object)
    return array


def convert(chunk: Any, first: int, dtype: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """A chunk of samples as a C-ordered array of `dtype`. Nothing but a real number's last bits may change."""
    if type(chunk) is np.ndarray and chunk.dtype == dtype and chunk.shape[1:] == shape and chunk.flags.carray:
        return chunk
    array = _as_array(chunk, first, shape)
    kind = array.dtype.kind
    if kind == "O":
        real = np.vectorize(lambda v: isinstance(v, numbers.Real | np.bool_), otypes=[bool])(array)
        _require(real, first, array, "samples must be real numbers, so drop or encode text and missing values")
    elif kind not in "biuf":
        raise InputError(f"the samples have type {array.dtype}; convert each entry to one or more real numbers")
    if dtype is np.int64 and kind in "fuO":
        with np.errstate(invalid="ignore"):
            fits = (array >= -(2**63)) & (array < 2**63) & (array % 1 == 0) if kind != "u" else array < 2**63
        _require(fits, first, array, "this algorithm takes whole numbers that fit in a signed 64-bit integer")
    if dtype is np.float64 and (kind == "O" or (kind in "iu" and array.itemsize == 8)):
        large = (array > EXACT_FLOATS) | (array < -EXACT_FLOATS)
        large[large] = [isinstance(v, numbers.Integral) and not _survives(int(v)) for v in array[large]]
        remedy = "give one array of integers to a class that sets sample_dtype = np.int64, or rescale"
        _require(~large, first, array, f"a float64 cannot hold it exactly; {remedy}")
    return np.require(array, dtype, ["C", "A"])


def _survives(value: int) -> bool:
    return value.bit_length() < 1024 and int(float(value)) == value


class Feed(NamedTuple):
    """What `update` is given during one pass."""

    shape: tuple[int, ...]
    read: Read
    entries: int
    """The numbers that must be held for each sample read; 0 if reading makes no copy."""


class Source(LazySamples):
    """Samples opened for one run, or a consecutive share of them. It slices like an array of float64."""

    matrix_free = False
    known_stream: Any = None
    """The built-in problem's stream that these samples are, if they are one."""
    first = 0
    """The number, among all the samples, of this share's first."""
    columns: Names = ()
    """The names of a sample's entries, if they have any."""
    _held_columns: Names = ()  # the same, in the order in which the samples hold them
    _reader: Callable[[Probe, int], Read] | None = None
    _gathers = False  # whether what holds them takes an array of row numbers as an index

    def __init__(self, samples: Any) -> None:
        self.made_from = (samples,)
        if type(samples) is np.ndarray and samples.ndim and 0 < samples.size <= _SMALL and not samples.dtype.names:
            self._samples, self._gathers = samples, True
            self.n, self.sample_shape = len(samples), samples.shape[1:]
            return
        samples = samples.tocsr() if is_sparse(samples) else samples  # the one form whose rows are quick to slice
        self.matrix_free = isinstance(samples, MatrixFreeStream)
        self.known_law = isinstance(samples, LazySamples) and samples.known_law
        self.known_stream = samples if self.known_law else None
        self._samples = samples.iloc if hasattr(samples, "iloc") else samples
        self._gathers = type(samples) in (np.ndarray, np.memmap) or is_sparse(samples) or hasattr(samples, "iloc")
        self._reader = samples.open() if self.matrix_free else None
        self._probed: set[int] = set()  # the passes that the reader has served, for all the shares together
        n = _count(samples)
        shape = samples.sample_shape if isinstance(samples, LazySamples) else self._shape_of_first()
        if 0 in shape:
            raise InputError(f"each sample has shape {shape}, so it is empty; give at least one number in each")
        self.columns = self._held_columns = names_in(samples) if shape else ()
        super().__init__(n, shape)

    @classmethod
    def of(cls, samples: Any) -> "Source":
        """`samples` if it is already open, or else a new source."""
        return samples if isinstance(samples, Source) else cls(samples)

    def _shape_of_first(self) -> tuple[int, ...]:
        declared = getattr(self._samples, "shape", ())
        fits_in_memory("one sample", math.prod(declared[1:]), "use smaller samples")
        try:
            first = self._samples[0:1]
        except TypeError as error:
            kind = type(self._samples).__name__
            raise InputError(f"the samples are a {kind}, which cannot be sliced; use list(...) or an array") from error
        return _as_array(unnamed(first, (), 0), 0, None).shape[1:]

    def shard(self, start: int, stop: int) -> "Source":
        """Samples start to stop - 1 of these."""
        start = whole("start", start, 0, self.n - 1)
        share = object.__new__(Source)
        vars(share).update(vars(self), first=self.first + start, n=whole("stop", stop, start + 1, self.n) - start)
        return share

    def arranged(self, columns: Names) -> "Source":
        """These samples with their columns in this order. If either lacks names, positions are all that there is."""
        if columns == self.columns or not (columns and self.columns):
            return self
        positions(self.columns, columns, self.first, movable=len(self.sample_shape) == 1)
        share = self.shard(0, self.n)
        share.columns, share._gathers = columns, False
        return share

    def _read(self, start: int, stop: int, dtype: Any) -> np.ndarray:
        start, stop = self.first + start, self.first + stop
        block = convert(unnamed(self._samples[start:stop], self._held_columns, start), start, dtype, self.sample_shape)
        if len(block) != stop - start:
            raise InputError(f"samples[{start}:{stop}] gave {len(block)} rows; a slice must give all the rows in it")
        if self.columns is not self._held_columns:
            return block.take(positions(self._held_columns, self.columns, start), axis=1)
        return block

    def __getitem__(self, index: int | slice) -> np.ndarray:
        rows = range(self.n)[index]
        if isinstance(rows, int):
            return self[rows : rows + 1][0]
        if not rows:
            return np.empty((0, *self.sample_shape))
        low, high = min(rows[0], rows[-1]), max(rows[0], rows[-1]) + 1
        block = self._read(low, high, np.float64)
        require_finite(block, self.first + low)
        return np.array(block[:: rows.step])

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The samples of these numbers, by the quickest way that what holds them allows."""
        are_inside = rows.min(initial=0) >= 0 and rows.max(initial=0) < self.n  # or else they index as in a list
        if are_inside and self._gathers:
            block = _as_array(self._samples[self.first + rows], 0, None)
            if block.dtype.kind in "biuf" and np.isfinite(block).all():  # or else the ways below name the bad row
                return block
        if not are_inside or self.n * math.prod(self.sample_shape) > _SCANNED * len(rows):
            return np.array([self[int(row)] for row in rows])
        block, first = np.empty((len(rows), *self.sample_shape)), 0
        for chunk in self.blocks():
            inside = (first <= rows) & (rows < first + len(chunk))
            block[inside] = chunk[rows[inside] - first]
            first += len(chunk)
        return block

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def blocks(self) -> Iterator[np.ndarray]:
        """All the samples, a bounded number at a time."""
        rows = max(1, CHUNK_BYTES // (8 * math.prod(self.sample_shape)))
        return (self[start : start + rows] for start in range(0, self.n, rows))

    def __iter__(self) -> Iterator[np.ndarray]:
        return (sample for block in self.blocks() for sample in block)

    def feed(self, dtype: Any = np.float64, probe: Probe | None = None, earlier: int = 0, later: int = 0) -> Feed:
        """The samples, or their contractions with `probe`, in a run with `earlier` and `later` passes besides.

        The caller checks what it reads for NaN.
        """
        size = math.prod(self.sample_shape)
        if probe is None:
            if self.matrix_free:
                raise InputError(
                    "a matrix-free stream can be read only through a probe, and this algorithm has no probe hook; "
                    "use stream(n) without matrix_free=True"
                )
            held, first = self._samples, self.first
            if type(held) is np.ndarray and held.dtype == dtype and held.flags.c_contiguous and held.flags.aligned:
                return Feed(self.sample_shape, lambda a, b: held[first + a : first + b], 0)
            return Feed(self.sample_shape, lambda a, b: self._read(a, b, dtype), size)
        length = probe.output_size(self.sample_shape)
        if self._reader is not None:
            if earlier and not self._probed:
                raise InputError(
                    f"pass {earlier} is the first to read this matrix-free stream since it was opened, so it would "
                    "meet other noise than the earlier passes did; use one sl.Source(stream) for all the passes"
                )
            answer = self._reader(probe, later)
            self._probed.add(earlier)
            return Feed((length,), lambda a, b: answer(self.first + a, self.first + b), length)

        def contracted(start: int, stop: int) -> np.ndarray:
            block = self._read(start, stop, np.float64)
            if not isinstance(self._samples, LazySamples):
                require_finite(block, self.first + start)
            return probe.contract(block)

        return Feed((length,), contracted, size)


def origins(samples: Any) -> Iterator[Any]:
    """The samples and all that they were made from, such as the X and y of `labelled`."""
    yield samples
    for part in getattr(samples, "made_from", ()) if isinstance(samples, LazySamples) else ():
        yield from origins(part)


def first_shape(samples: Iterator[Any]) -> tuple[tuple[int, ...], Iterator[Any]]:
    """The shape of an iterator's first sample, and an iterator of them all."""
    first = list(itertools.islice(samples, 1))
    if first and hasattr(first[0], "columns"):
        raise InputError(
            "the iterator gives whole tables, and each would be read as one sample; give an iterator of their rows, "
            "or call start(shape) and feed each table"
        )
    return Source(first).sample_shape, itertools.chain(first, samples)


def _looks_like_columns(parts: tuple[Any, ...]) -> bool:
    """Whether a tuple may be (X, y) or the like, and not a sample to a place."""
    arrays = [part for part in parts if getattr(part, "ndim", 0) or isinstance(part, LazySamples)]
    if arrays and len(parts) <= _FEW:
        return True
    return any(len(part) > len(parts) for part in (*arrays, *(part for part in parts if isinstance(part, list))))


def is_empty(samples: Any) -> bool:
    """Whether these are a list, an array or a table with no rows."""
    return not samples if isinstance(samples, list | tuple | range) else getattr(samples, "shape", ())[:1] == (0,)


def _count(samples: Any) -> int:
    kind = type(samples).__name__
    if isinstance(samples, Iterator):
        raise InputError(f"the samples are a one-shot {kind}, but passes must reread them; use list(...) or an array")
    if isinstance(samples, tuple) and _looks_like_columns(samples):
        raise InputError(
            f"the samples are a tuple of {len(samples)} arrays, which would be read as N = {len(samples)} samples; "
            "join features and labels with sl.labelled(X, y), other columns with np.column_stack, or views with "
            "np.stack(..., axis=1), or give a list of samples"
        )
    try:
        n: int | None = len(samples)
    except TypeError:
        n = samples.shape[0] if getattr(samples, "shape", ()) else None
    if n is None or isinstance(samples, str | bytes | Mapping | Set) or not hasattr(samples, "__getitem__"):
        raise InputError(f"the samples are a {kind}; give an array or a table of them, or problem.stream(n)")
    if n == 0:
        raise InputError("there are no samples; give at least one")
    return int(n)
