"""A user's own rows as a problem for a learner, which predicts each label before it sees it."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from ..model.data.prepared import labelled, shuffled
from ..model.data.samples import Source
from ..model.errors import InputError
from ..model.parameters import checked
from ..model.validate import one_of
from .dataset import Dataset


class Prequential(Dataset):
    """Rows in their own order, and a loss for what an algorithm's `predict` makes of each before it learns from it.

    >>> import numpy as np, streamlb as sl
    >>> series = sl.Prequential(y=[1.0, 2.0, 6.0], loss=lambda y, predictions: np.abs(y - predictions).mean())
    >>> series.loss_of([0.0, 1.0, 2.0])
    2.0

    Args:
        X: the features, one row to a sample. `update` gets each row with its label last. With no X, the samples are
            the series y alone, which is forecast from its past.
        y: one number for each sample.
        loss: `loss(y, predictions)`, for a trial's N labels and predictions. Less is better.
        tolerance: the greatest loss that counts as success. Without one, experiments measure only the loss.
        shuffle: True gives each trial an order of its own, for rows whose order means nothing.
    """

    X: Any = field(default=None, repr=False, kw_only=False)
    y: Any = field(default=None, repr=False, kw_only=False)
    loss: Callable[[np.ndarray, np.ndarray], float]  # type: ignore[assignment]
    shuffle: bool = checked(one_of, (False, True), default=False)
    rows: Any = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        if self.y is None:
            raise InputError("there are no labels; give Prequential(X, y, ...), or Prequential(y=series, ...)")
        if (shape := Source.of(self.y).sample_shape) not in ((), (1,)):
            raise InputError(f"each row of y has the shape {shape}; give one number for each sample")
        Source.of(self.y)[0]  # raises unless the labels are numbers
        self._set(rows=self.y if self.X is None else labelled(self.X, self.y))
        super().__post_init__()

    def _loss(self, estimate: Any) -> Any:
        """That of the predictions for the first rows. Columns are flattened, or `y - predictions` would be a square."""
        predictions = np.asarray(estimate, np.float64)
        labels = Source.of(shuffled(self.y, self.seed) if self.shuffle else self.y).shard(0, len(predictions))[:]
        return self.loss(labels.ravel(), predictions.ravel() if predictions.size == labels.size else predictions)
