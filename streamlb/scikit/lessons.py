"""What kind of learner an algorithm is, and which labels it takes, found by teaching it a few rows."""

import numpy as np

from ..model import InputError, MemoryBoundedAlgorithm
from ..model._engine.plan import require_predict_hook

_ROWS = 16


def _answers(algorithm: MemoryBoundedAlgorithm, features: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """What it predicts for some rows once it has learnt from them. A row of scores stands for its greatest's place."""
    rows = np.column_stack([features, labels])
    try:
        with np.errstate(all="ignore"):
            live = algorithm.start(rows.shape[1], len(rows), engine="python")
            live.feed(np.tile(rows, (algorithm.count_passes(rows.shape[1:], len(rows)), 1)))
            answers = live.predict(features).reshape(len(rows), -1)
    except Exception:  # the rows are made up, so only a real run can show a fault
        return None
    return np.asarray(answers.argmax(axis=1) if answers.shape[1] > 1 else answers[:, 0])


def _learns(algorithm: MemoryBoundedAlgorithm, row: np.ndarray, first: int, then: int) -> bool | None:
    """Whether a row that is labelled `first` once, and `then` ever after, gets the later class. None if unknown."""
    answers = _answers(algorithm, np.tile(row, (_ROWS, 1)), np.array([first] + [then] * (_ROWS - 1)))
    return None if answers is None else bool(min(max(answers[0], 0), 2) == min(max(then, 0), 2))


def kind_of(algorithm: MemoryBoundedAlgorithm) -> str:
    """A classifier answers with whole numbers or with scores, and a binary one cannot be taught a third class."""
    try:
        require_predict_hook(algorithm)
    except InputError:
        return "labelled transformer" if getattr(algorithm, "labelled", False) else "transformer"
    for d in (2, *(value for value in vars(algorithm).values() if type(value) is int and 0 < value <= 2**16)):
        features = np.random.default_rng(0).uniform(-1, 1, (_ROWS, d))
        answers = _answers(algorithm, features, features[:, 0] > 0)
        if answers is not None and (answers % 1).any():
            return "regressor"
        if answers is not None and answers.any():
            return "classifier" if _learns(algorithm, features[0], 2, 2) else "binary classifier"
    raise InputError(
        f"a few made-up rows did not show what {type(algorithm).__name__} predicts; give kind='classifier' or "
        "kind='regressor'"
    )


def labels_for(algorithm: MemoryBoundedAlgorithm, row: np.ndarray, classes: int) -> np.ndarray:
    """The numbers that stand for so many classes: 0, 1, ..., or -1 and 1 if only -1 teaches it the first."""
    if classes > 2 and _learns(algorithm, row, classes - 1, classes - 1) is False:
        raise InputError(
            f"y has {classes} classes, and {type(algorithm).__name__} could not be taught to answer with more than "
            "two; have predict return the class's number, or a score for each"
        )
    # Large steps overshoot, and so may carry a learner that only approaches a label 0 to the other side.
    rows = (row, row / 10, row / 100) if classes == 2 else ()
    is_signed = any(_learns(algorithm, x, 1, 0) is False and _learns(algorithm, x, 1, -1) for x in rows)
    return np.array([-1, 1]) if is_signed else np.arange(classes)
