"""What the `predict` hook is given and returns. That is written out and never read back, so it is no part of s."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..state.integers import EXACT_FLOATS
from ..validate import fits_in_memory
from .columns import Names
from .samples import Source, require_finite


def feature_rows(features: Any, d: int, columns: Names, dtype: Any) -> tuple[np.ndarray, bool]:
    """A user's features as rows of d entries in the order of `columns`, and whether they were one sample's."""
    if not d and (features is None or np.shape(features) == (0,)):
        return np.empty((1, 0), dtype), True
    is_one = features is None or isinstance(features, Mapping) or np.isscalar(features)
    source = Source.of([features] if is_one else features)
    if not is_one and (source.n, *source.sample_shape) == (d,):
        source, is_one = Source([features]), True
    if features is None or (source.sample_shape or (1,)) != (d,):
        found = "no features" if features is None else f"features of shape {np.shape(features)}"
        raise InputError(f"got {found}, and each sample has {d} besides its label; give those alone")
    rows = source.arranged(columns).feed(dtype).read(0, source.n).reshape(source.n, d)
    require_finite(rows, 0)
    return rows, is_one


def as_prediction(value: Any, where: str) -> np.ndarray:
    """What the hook returned, in doubles."""
    array = np.asarray(value)
    kind = array.dtype.kind
    if kind not in "biuf" or (kind in "iu" and ((array > EXACT_FLOATS) | (array < -EXACT_FLOATS)).any()):
        raise InputError(f"{where} returned {value!r}; return a number or an array of them, which doubles can hold")
    return array.astype(np.float64)


class Predictions:
    """One row for each sample from number `first` on. A sample that is run again overwrites its own."""

    def __init__(self, first: int = 0) -> None:
        self.first, self.rows = first, np.empty(0)

    def make_room(self, stop: int, shape: tuple[int, ...]) -> None:
        """For the samples before number `stop`, whose predictions have this shape."""
        kept, count = self.rows.reshape(len(self.rows), *shape), stop - self.first
        if len(kept) < count:
            fits_in_memory(f"{count:,} predictions", count * int(np.prod(shape)), "predict for fewer samples")
            self.rows = np.empty((max(count, 2 * len(kept)), *shape))
            self.rows[: len(kept)] = kept

    def write(self, i: int, prediction: np.ndarray) -> None:
        """Note sample i's."""
        if prediction.shape != self.rows.shape[1:]:
            raise InputError(
                f"predict returned the shape {prediction.shape} at sample {i}, and {self.rows.shape[1:]} before; "
                "return one shape on every path"
            )
        self.rows[i - self.first] = prediction

    def before(self, stop: int) -> np.ndarray:
        """A copy of those of the samples before number `stop`."""
        return self.rows[: stop - self.first].copy()
