"""What enforcement costs, next to loops written by hand."""

import time
from collections.abc import Iterator
from functools import partial

import numba
import numpy as np

import streamlb as sl
from streamlb.model.state.rounding import fixed_nearest

from .subjects import BITS, TOP, ArrayOja, NGCAUpdate, gaussian_rows, limit
from .timing import Row, compare, duration


@numba.njit(fastmath=True, error_model="numpy")
def handwritten_ngca(samples: np.ndarray, spec: tuple[float, ...] | None) -> np.ndarray:
    """With a `spec`, it rounds after each sample, with the engine's own kernel."""
    n, d = samples.shape
    u, acc = np.full(d, 1 / np.sqrt(d)), np.zeros(d)
    for i in range(n):
        square = along = 0.0
        for j in range(d):
            square += samples[i, j] * samples[i, j]
            along += samples[i, j] * u[j]
        weight = (square - d) * along / n
        for j in range(d):
            acc[j] += weight * samples[i, j]
        if spec is not None and not fixed_nearest(acc, spec, np.uint64(0)):
            raise OverflowError
    return acc


def numpy_ngca(samples: np.ndarray) -> np.ndarray:
    n, d = samples.shape
    u, acc, step = np.full(d, 1 / np.sqrt(d)), np.zeros(d), limit(d, n) / TOP
    for x in samples:
        acc = np.rint((acc + (x @ x - d) * (x @ u) / n * x) / step)
        if np.abs(acc).max() > TOP:
            raise OverflowError
        acc *= step
    return acc


def numpy_oja(samples: np.ndarray) -> np.ndarray:
    u = np.full(samples.shape[1], samples.shape[1] ** -0.5)
    for i, x in enumerate(samples):
        u = u + 1 / (i + 10) * (x @ u) * x
        u = np.rint(u / np.linalg.norm(u) * TOP)
        if np.abs(u).max() > TOP:
            raise OverflowError
        u /= TOP
    return u


def compile_time(count: int) -> float:
    """The first run of an update that adds to each of `count` vectors. Its code is new, so no cache can hold it."""
    fields, names = {f"f{j}": sl.Fixed(3, BITS, 1e4) for j in range(count)}, {"__name__": __name__}
    body = "".join(f"\n    state.{name} += x * {j + time.time() % 1}" for j, name in enumerate(fields))
    exec(f"def update(self, state, x, step):{body}", names)
    hooks = {"update": names["update"], "layout": lambda self, shape, n: fields, "estimate": lambda *_: 0}
    algorithm, began = type("Many", (sl.MemoryBoundedAlgorithm,), hooks)(), time.perf_counter()
    algorithm.run(np.ones((5, 3)), engine="numba")
    return time.perf_counter() - began


def rows() -> Iterator[Row]:
    _, eight, many = map(compile_time, (1, 8, 32))  # the first warms up
    yield Row("Compiling 32 fields", "8 fields", many / eight, 5, f"{duration(many)} against {duration(eight)}")
    loops, arrays = NGCAUpdate(), ArrayOja()
    for d in (19, 150, 900):
        samples = gaussian_rows(d)
        few, n = samples[:4000], len(samples)
        np.testing.assert_allclose(loops.run(few).estimate, numpy_ngca(few), atol=1e-3)
        np.testing.assert_allclose(arrays.run(few).estimate, numpy_oja(few), atol=1e-3)
        ours, work = partial(loops.run, samples), f"Loop-style subclass, d = {d}"
        bare = partial(handwritten_ngca, samples, None)
        yield compare(work, ours, "numba loop, no rounding", bare, None, (n, n))
        rounded = partial(handwritten_ngca, samples, loops.describe(d, n).formats["acc"].spec)
        yield compare(work, ours, "numba loop with the engine's rounding", rounded, 1.2, (n, n))
        for style, algorithm, loop, most in (
            ("Loop", loops, numpy_ngca, 1 / 100),
            ("Array", arrays, numpy_oja, 1 / 20),
        ):
            if d <= 150:
                work, ours = f"{style}-style subclass, d = {d}", partial(algorithm.run, samples)
                yield compare(work, ours, "NumPy loop", partial(loop, few), most, (n, len(few)))
    d = 150
    samples = gaussian_rows(d)
    for declared in (
        sl.Fixed(d, BITS, limit(d, len(samples)), rounding="stochastic"),
        *(sl.Float(d, 8, 23, rounding=rounding) for rounding in ("nearest", "stochastic")),
        *(sl.BlockFloat(d, BITS, rounding=rounding) for rounding in ("nearest", "stochastic")),
    ):
        work, ours = (
            f"{type(declared).__name__}, {declared.rounding}, d = {d}",
            NGCAUpdate(accumulator=declared),
        )
        yield compare(
            work,
            partial(ours.run, samples),
            "Fixed, nearest",
            partial(loops.run, samples),
            None,
            (len(samples),) * 2,
        )
