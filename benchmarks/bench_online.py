"""Predicting each sample and then learning from it, next to River. The predictions are checked to be equal."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import streamlb as sl

from .timing import Row, compare

RATE = 0.01


class Logistic(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"w": sl.Float(shape[0] - 1, 11, 52), "b": sl.Float((), 11, 52)}

    def predict(self, state, x, step):
        return 1 / (1 + np.exp(-(state.w @ x + state.b)))

    def update(self, state, x, step):
        move = RATE * (x[-1] - self.predict(state, x[:-1], step))
        state.w += move * x[:-1]
        state.b += move

    def estimate(self, state, step):
        return state.w


def river_logistic(features: list[dict[int, float]], labels: list[bool]) -> list[float]:
    """It is given its rows as dicts, ready made."""
    from river import linear_model, optim

    model, predictions = linear_model.LogisticRegression(optim.SGD(RATE), intercept_lr=RATE), []
    for x, label in zip(features, labels, strict=True):
        predictions.append(model.predict_proba_one(x)[True])
        model.learn_one(x, label)
    return predictions


def rows() -> Iterator[Row]:
    rng, n, d, learner = np.random.default_rng(0), 10_000, 20, Logistic()
    X = rng.standard_normal((n, d))
    y = X @ rng.standard_normal(d) + rng.logistic(size=n) > 0
    theirs = partial(river_logistic, [dict(enumerate(x)) for x in X.tolist()], y.tolist())

    def ours() -> np.ndarray | None:
        return learner.run(sl.labelled(X, y), predict=True).predictions

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-9)
    yield compare(f"Logistic regression, predicting and learning, d = {d}", ours, "River", theirs, 1 / 20, (n, n))
