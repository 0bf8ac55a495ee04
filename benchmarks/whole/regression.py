"""Least squares by stochastic gradient descent, in long trials, with a 32-bit state."""

import numba
import numpy as np

import streamlb as sl

from .common import HAND, Experiment, grid_step

STEP = grid_step(32, 16.0)


class Regression(sl.Problem):
    d: int
    tolerance: float

    def plant(self, rng):
        return rng.standard_normal(self.d)

    def draw(self, rng, n):
        rows = rng.standard_normal((n, self.d + 1))
        rows[:, -1] += rows[:, :-1] @ self.truth
        return rows

    def success(self, estimate):
        return np.sum((estimate - self.truth) ** 2) < self.tolerance


class Descent(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"w": sl.Fixed(shape[0] - 1, bits=32, limit=16.0)}

    def update(self, state, x, step):
        state.w += (x[-1] - x[:-1] @ state.w) / (step.i + 20) * x[:-1]

    def estimate(self, state, step):
        return state.w


@numba.njit(**HAND)
def by_hand(rng, trials, d, n):
    wins, x = 0, np.empty(d)
    for _ in range(trials):
        truth, w = rng.standard_normal(d), np.zeros(d)
        for i in range(n):
            error = rng.standard_normal()
            for j in range(d):
                x[j] = rng.standard_normal()
                error += x[j] * (truth[j] - w[j])
            error /= i + 20
            for j in range(d):
                w[j] = np.rint((w[j] + error * x[j]) / STEP) * STEP
        wins += np.sum((w - truth) ** 2) < d / n
    return wins


def experiment(title, d, n, trials):
    def in_jax(jax, key):
        jnp, keys = jax.numpy, jax.random.split(key)
        truth, rows = jax.random.normal(keys[0], (d,)), jax.random.normal(keys[1], (n, d + 1))

        def update(i, w):
            x = rows[i, :-1]
            return jnp.rint((w + (rows[i, -1] + x @ (truth - w)) / (i + 20) * x) / STEP) * STEP

        return jnp.sum((jax.lax.fori_loop(0, n, update, jnp.zeros(d)) - truth) ** 2) < d / n

    def hand(rng, trials):
        return by_hand(rng, trials, d, n)

    return Experiment(title, Regression(d=d, tolerance=d / n), Descent(), n, trials, hand, in_jax)
