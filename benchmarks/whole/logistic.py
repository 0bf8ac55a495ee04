"""Telling even digits from odd by logistic regression, on the UCI digits that scikit-learn ships."""

import math

import numba
import numpy as np
from sklearn.datasets import load_digits

import streamlb as sl

from .common import HAND, Experiment, grid_step

STEP, RATE, TOLERANCE = grid_step(16, 8.0), 0.05, 0.09
IMAGES, DIGITS = load_digits(return_X_y=True)
X, Y = IMAGES / 16, (DIGITS % 2).astype(float)


class Logistic(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"w": sl.Fixed(shape[0] - 1, bits=16, limit=8.0)}

    def update(self, state, x, step):
        state.w += RATE * (x[-1] - 1 / (1 + math.exp(-(x[:-1] @ state.w)))) * x[:-1]

    def estimate(self, state, step):
        return state.w


def error_rate(w):
    return np.mean((X @ w > 0) != Y)


@numba.njit(**HAND)
def by_hand(rng, trials, features, labels, passes):
    wins, (n, d) = 0, features.shape
    for _ in range(trials):
        w, order = np.zeros(d), rng.permutation(n)
        for _ in range(passes):
            for i in order:
                x, logit = features[i], 0.0
                for j in range(d):
                    logit += x[j] * w[j]
                error = RATE * (labels[i] - 1 / (1 + math.exp(-logit)))
                for j in range(d):
                    w[j] = np.rint((w[j] + error * x[j]) / STEP) * STEP
        wins += np.mean((features @ w > 0) != labels) <= TOLERANCE
    return wins


def experiment(title, passes, trials):
    def in_jax(jax, key):
        jnp, order = jax.numpy, jax.random.permutation(key, len(X))
        features, labels = jnp.asarray(X), jnp.asarray(Y)

        def update(count, w):
            i = order[count % len(X)]
            return jnp.rint((w + RATE * (labels[i] - jax.nn.sigmoid(features[i] @ w)) * features[i]) / STEP) * STEP

        w = jax.lax.fori_loop(0, passes * len(X), update, jnp.zeros(X.shape[1]))
        return jnp.mean((features @ w > 0) != labels) <= TOLERANCE

    def hand(rng, trials):
        return by_hand(rng, trials, X, Y, passes)

    data = sl.Dataset(rows=np.column_stack([X, Y]), loss=error_rate, tolerance=TOLERANCE)
    return Experiment(title, data, Logistic(passes=passes), len(X), trials, hand, in_jax)
