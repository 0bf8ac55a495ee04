"""Problems whose success rate is known exactly, an algorithm that is quick on them, and ways to compare results."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import streamlb as sl

ROOT = Path(__file__).parents[2]


class Signs(sl.Problem):
    """Recover d signs from noisy copies. The mean of N samples does so with probability Φ(snr·√N)^d."""

    d: int = 4
    snr: float = 0.25

    def plant(self, rng):
        return rng.choice([-1.0, 1.0], self.d)

    def draw(self, rng, n):
        return self.snr * self.truth + rng.standard_normal((n, self.d))

    def success(self, estimate):
        return bool((np.sign(estimate) == self.truth).all())

    def rate(self, n):
        return special.ndtr(self.snr * np.sqrt(n)) ** self.d

    def threshold(self):
        return (special.ndtri(0.5 ** (1 / self.d)) / self.snr) ** 2


class Sum(sl.MemoryBoundedAlgorithm):
    bits: int = 32

    def layout(self, shape, n):
        return {"total": sl.Fixed(shape, bits=self.bits, limit=4096.0, overflow="saturate")}

    def update(self, state, x, step):
        for j in range(x.size):
            state.total[j] += x[j]

    def estimate(self, state, step):
        return state.total


class Needs(Signs):
    """Succeeds exactly when the estimate, which `Work` makes from its resources, is at least d^power."""

    power: float = 2.0

    def success(self, estimate):
        return bool(estimate >= self.d**self.power)


class Work(Sum):
    """Its estimate is N·T, with passes past the fourth wasted, and nothing below 16 bits."""

    def estimate(self, state, step):
        return step.N * min(step.T, 4) * (self.bits >= 16)


def assert_same(first, second):
    """Two results agree in everything but time."""
    for name in "table", "curves", "trials":
        frames = (getattr(result, name).drop(columns="seconds", errors="ignore") for result in (first, second))
        pd.testing.assert_frame_equal(*frames, check_exact=True)


def start(script, *arguments, **variables):
    """Start a new interpreter on a script."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, str(script), *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def output(process):
    """What a process printed. It must end well."""
    try:
        out, errors = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out.strip()
