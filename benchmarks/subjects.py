"""The algorithms that are timed, written as a user would write them."""

from typing import Any

import numpy as np

import streamlb as sl

BITS = 24
TOP = 2 ** (BITS - 1) - 1


def limit(d: int, n: int) -> float:
    """A range for the NGCA accumulator that Gaussian samples stay within."""
    return float(2 + 16 * np.sqrt(d / n))


class NGCAUpdate(sl.MemoryBoundedAlgorithm):
    """One power step of the order-4 NGCA spectral estimator, written as loops."""

    accumulator: Any = None

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, sl.Format]:
        return {
            "u": sl.Fixed(shape, bits=BITS, limit=1.0, per_pass=True),
            "acc": self.accumulator or sl.Fixed(shape, bits=BITS, limit=limit(shape[0], n)),
        }

    def start_pass(self, state: Any, step: sl.Step) -> None:
        state.u = 1 / np.sqrt(state.u.size)

    def update(self, state: Any, x: np.ndarray, step: sl.Step) -> None:
        square = along = 0.0
        for j in range(x.size):
            square += x[j] * x[j]
            along += x[j] * state.u[j]
        weight = (square - x.size) * along / step.N
        for j in range(x.size):
            state.acc[j] += weight * x[j]

    def estimate(self, state: Any, step: sl.Step) -> Any:
        return state.acc


class ArrayOja(sl.MemoryBoundedAlgorithm):
    """Oja's rule, written with array expressions."""

    rate: float = 1.0

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, sl.Format]:
        return {"u": sl.Fixed(shape, bits=BITS, limit=1.0)}

    def start_pass(self, state: Any, step: sl.Step) -> None:
        state.u = 1 / np.sqrt(state.u.size)

    def update(self, state: Any, x: np.ndarray, step: sl.Step) -> None:
        u = state.u + self.rate / (step.i + 10) * (x @ state.u) * x
        state.u = u / np.linalg.norm(u)

    def estimate(self, state: Any, step: sl.Step) -> Any:
        return state.u


def gaussian_rows(d: int, entries: int = 2**24) -> np.ndarray:
    """About 130 MB of samples, which is more than a processor's cache holds."""
    return np.random.default_rng(d).standard_normal((entries // d, d))
