"""Finding the one frequent key among a million, with a Count-Min sketch and the best key so far."""

import numba
import numpy as np

import streamlb as sl

from .common import HAND, Experiment

KEYS, SHARE, ROWS, WIDTH, PRIME = 10**6, 0.003, 3, 64, 2**31 - 1
FACTORS = (1_103_515_245, 1_664_525_017, 1_234_567_891)


class HeavyHitter(sl.Problem):
    def plant(self, rng):
        return int(rng.integers(KEYS))

    def draw(self, rng, n):
        return np.where(rng.random(n) < SHARE, self.truth, rng.integers(KEYS, size=n))

    def success(self, estimate):
        return estimate == self.truth


class CountMin(sl.MemoryBoundedAlgorithm):
    sample_dtype = np.int64

    def layout(self, shape, n):
        return {"counts": sl.Int((ROWS, WIDTH), bits=16), "best": sl.Int((), bits=21), "most": sl.Int((), bits=16)}

    def update(self, state, x, step):
        least = step.N
        for row in range(ROWS):
            column = FACTORS[row] * x % PRIME % WIDTH
            state.counts[row, column] += 1
            least = min(least, state.counts[row, column])
        if least > state.most:
            state.best, state.most = x, least

    def estimate(self, state, step):
        return state.best


@numba.njit(**HAND)
def by_hand(rng, trials, n):
    wins = 0
    for _ in range(trials):
        truth, counts, best, most = rng.integers(0, KEYS), np.zeros((ROWS, WIDTH), np.int64), 0, 0
        keys = rng.integers(0, KEYS, n)
        for i in range(n):
            x, least = truth if rng.random() < SHARE else keys[i], n
            for row in range(ROWS):
                column = FACTORS[row] * x % PRIME % WIDTH
                counts[row, column] += 1
                least = min(least, counts[row, column])
            if least > most:
                best, most = x, least
        wins += best == truth
    return wins


def experiment(title, n, trials):
    def in_jax(jax, key):
        jnp, keys = jax.numpy, jax.random.split(key, 3)
        truth = jax.random.randint(keys[0], (), 0, KEYS)
        samples = jnp.where(jax.random.uniform(keys[1], (n,)) < SHARE, truth, jax.random.randint(keys[2], n, 0, KEYS))

        def update(i, state):
            (counts, best, most), x = state, samples[i]
            places = jnp.arange(ROWS), jnp.array(FACTORS) * x % PRIME % WIDTH
            counts = counts.at[places].add(1)
            least = counts[places].min()
            return counts, jnp.where(least > most, x, best), jnp.maximum(least, most)

        return jax.lax.fori_loop(0, n, update, (jnp.zeros((ROWS, WIDTH), int), 0, 0))[1] == truth

    return Experiment(title, HeavyHitter(), CountMin(), n, trials, lambda rng, trials: by_hand(rng, trials, n), in_jax)
