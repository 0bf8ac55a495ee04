"""Arrays that may be too large for memory: their packed values, and a choice of their rows and columns."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...model import InputError
from ...model.data.samples import convert, dense
from ...model.data.streams import CHUNK_BYTES
from .options import TableOptions, choose_columns, listed

_CF_ATTRIBUTES = ("_FillValue", "missing_value", "scale_factor", "add_offset")


class Selection:
    """Some columns of an array, without the rows whose numbers are in `dropped`. It is read a slice at a time."""

    def __init__(self, array: Any, columns: Any, dropped: np.ndarray) -> None:
        self._array, self._columns, self._dropped = array, columns, dropped
        self._kept_before = dropped - np.arange(len(dropped))

    def __len__(self) -> int:
        return int(self._array.shape[0]) - len(self._dropped)

    def blocks(self, start: int, stop: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The numbers and the chosen columns of the array's rows in this range, a bounded number at a time."""
        rows = max(1, CHUNK_BYTES // (8 * max(1, math.prod(self._array.shape[1:]))))
        for first in range(start, stop, rows):
            block = dense(self._array[first : min(first + rows, stop)])
            yield first + np.arange(len(block)), block[:, self._columns]

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        low, high = np.searchsorted(self._kept_before, [start, stop - 1], "right")
        blocks = self.blocks(start + low, stop + high)
        return np.concatenate([block[~np.isin(numbers, self._dropped[low:high])] for numbers, block in blocks])


class Unpacked:
    """An HDF5 data set as the CF conventions define its values, with NaN for the missing ones."""

    dtype = np.dtype(float)

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.ndim = array, array.shape, array.ndim
        given = {name: np.ravel(array.attrs[name]) for name in _CF_ATTRIBUTES if name in array.attrs}
        # HDF5's own fill value stands for what was never written.
        if array.dtype.kind in "iuf" and array.dtype.itemsize > 1 and abs(array.fillvalue) > 0:
            given.setdefault("_FillValue", np.ravel(array.fillvalue))
        self.notes = [f"applied {name} = {listed(list(map(str, values)))}" for name, values in given.items()]
        self._scale = float(np.squeeze(given.pop("scale_factor", 1)))
        self._offset = float(np.squeeze(given.pop("add_offset", 0)))
        # A marker such as 1e20 matches float32 data only when it is rounded as they were.
        markers = np.concatenate([np.zeros(0, np.int8), *given.values()])
        self._markers = markers.astype(array.dtype) if array.dtype.kind == "f" else markers

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: slice) -> np.ndarray:
        stored = self._array[rows]
        missing = np.isin(stored, self._markers)
        values = convert(np.where(missing, 0, stored), rows.start or 0, np.float64)
        return np.where(missing, np.nan, values * self._scale + self._offset)


def dropped_note(rows: np.ndarray) -> str:
    """The words for incomplete rows that were left out, given their numbers from 0."""
    shown = rows if len(rows) < 10 else np.r_[rows[:8], rows[-1]]
    return f"left out incomplete rows: {len(rows):,} (rows {listed(list(map(str, shown)))})"


def select(array: Any, options: TableOptions) -> tuple[Any, list[str]]:
    """What `--columns` and `--drop-incomplete` leave of an array, and in words the rows that were left out."""
    if not array.shape:
        raise InputError("it holds one number; save an array with one sample to a row")
    columns: Any = ...
    if options.columns is not None:
        if array.ndim != 2:
            raise InputError(f"--columns needs an array with two axes, and this one has shape {array.shape}")
        chosen = choose_columns(options.columns, array.shape[1], [])
        columns = chosen[0] if len(chosen) == 1 else chosen
    whole = Selection(array, columns, np.zeros(0, int))
    if options.drop_incomplete and array.dtype.kind == "f" and len(whole):
        blocks = whole.blocks(0, len(whole))
        dropped = np.concatenate([rows[np.isnan(block).reshape(len(rows), -1).any(axis=1)] for rows, block in blocks])
        if len(dropped):
            return Selection(array, columns, dropped), [dropped_note(dropped)]
    return array if options.columns is None else whole, []
