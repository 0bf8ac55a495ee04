"""Oja's rule on a spiked covariance, with a 24-bit state."""

import numba
import numpy as np

import streamlb as sl

from .common import HAND, Experiment, grid_step

STEP = grid_step(24, 1.0)


class Spiked(sl.Problem):
    d: int
    snr: float

    def plant(self, rng):
        v = rng.standard_normal(self.d)
        return v / np.linalg.norm(v)

    def draw(self, rng, n):
        return rng.standard_normal((n, self.d)) + rng.normal(0, self.snr**0.5, (n, 1)) * self.truth


class Oja(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"w": sl.Fixed(shape, bits=24, limit=1.0)}

    def start_pass(self, state, step):
        if step.t == 0:
            w = step.coins.normals(step.shape[0])
            state.w = w / np.linalg.norm(w)

    def update(self, state, x, step):
        w = state.w + 2 / (step.t * step.N + step.i + 20) * (x @ state.w) * x
        state.w = w / np.linalg.norm(w)

    def estimate(self, state, step):
        return state.w


@numba.njit(**HAND)
def by_hand(rng, trials, d, n, passes, snr):
    wins, rows = 0, np.empty((n if passes > 1 else 1, d))
    for _ in range(trials):
        v, w = rng.standard_normal(d), rng.standard_normal(d)
        v /= np.sqrt(np.sum(v * v))
        w /= np.sqrt(np.sum(w * w))
        for t in range(passes):
            for i in range(n):
                x = rows[i if passes > 1 else 0]
                if t == 0:
                    along = np.sqrt(snr) * rng.standard_normal()
                    for j in range(d):
                        x[j] = rng.standard_normal() + along * v[j]
                product = square = 0.0
                for j in range(d):
                    product += x[j] * w[j]
                product *= 2 / (t * n + i + 20)
                for j in range(d):
                    w[j] += product * x[j]
                    square += w[j] * w[j]
                scale = 1 / (np.sqrt(square) * STEP)
                for j in range(d):
                    w[j] = np.rint(w[j] * scale) * STEP
        wins += np.sum(v * w) ** 2 >= 0.5 * np.sum(w * w)
    return wins


def experiment(title, d, n, passes, snr, trials):
    def in_jax(jax, key):
        jnp, keys = jax.numpy, jax.random.split(key, 4)
        v, w = (jax.random.normal(key, (d,)) for key in keys[:2])
        v /= jnp.linalg.norm(v)
        rows = jax.random.normal(keys[2], (n, d)) + snr**0.5 * jax.random.normal(keys[3], (n, 1)) * v

        def update(count, w):
            x = rows[count % n]
            w = w + 2 / (count + 20) * (x @ w) * x
            return jnp.rint(w / (jnp.linalg.norm(w) * STEP)) * STEP

        w = jax.lax.fori_loop(0, passes * n, update, w / jnp.linalg.norm(w))
        return (v @ w) ** 2 >= 0.5 * (w @ w)

    def hand(rng, trials):
        return by_hand(rng, trials, d, n, passes, snr)

    return Experiment(title, Spiked(d=d, snr=snr), Oja(passes=passes), n, trials, hand, in_jax)
