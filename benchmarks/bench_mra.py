"""Multi-reference alignment: the time to the MLE's accuracy, and the sampler."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import streamlb as sl

from .timing import Row, compare

D, SIGMA, N = 41, 3.0, 100_000
_BLOCK = 512


def em_steps(samples: np.ndarray, sigma: float) -> Iterator[np.ndarray]:
    """EM for discrete shifts from a random start: two matrix products a block, in the cache and in place."""
    n, d = samples.shape
    shifted = (np.arange(d)[:, None] + np.arange(d)) % d
    theta, ones = np.random.default_rng(1).standard_normal(d), np.ones(d)
    while True:
        copies, sums = theta[shifted] / sigma**2, np.zeros((d, d))
        for start in range(0, n, _BLOCK):
            block = samples[start : start + _BLOCK]
            weights = copies @ block.T  # a row for each shift, so that reductions run along the samples
            weights -= weights.max(axis=0)
            np.exp(weights, out=weights)
            weights *= 1 / (ones @ weights)
            sums += weights @ block
        theta = np.bincount(shifted.ravel(), sums.ravel()) / n
        yield theta


def _em(samples: np.ndarray, passes: int) -> np.ndarray:
    return next(theta for t, theta in enumerate(em_steps(samples, SIGMA), 1) if t == passes)


def _draw(windows: np.ndarray, rng: np.random.Generator, n: int) -> np.ndarray:
    samples = rng.standard_normal((n, D))
    samples *= SIGMA
    samples += windows[rng.integers(D, size=n)]
    return samples


def _draw_continuous(terms: np.ndarray, basis: np.ndarray, rng: np.random.Generator, n: int) -> np.ndarray:
    turns = np.cumprod(np.broadcast_to(np.exp(2j * np.pi * rng.random((n, 1))), (n, terms.size)), axis=1)
    samples = rng.standard_normal((n, D))
    samples *= SIGMA
    samples += (turns * terms).view(float) @ basis
    return samples


def rows(n: int = N) -> Iterator[Row]:
    signal, rng = np.random.default_rng(0).standard_normal(D), np.random.default_rng(0)
    problem = sl.MRA(signal=signal, sigma=SIGMA, shifts="discrete")
    samples, ours = problem.stream(n)[:], sl.MRALikelihood(sigma=SIGMA, shifts="discrete")

    # The finish line is a tenth of the statistical error from the MLE. EM is told when it gets there, free of charge;
    # MRALikelihood runs with its defaults, and pays for its own stopping rule.
    mle = sl.MRALikelihood(sigma=SIGMA, shifts="discrete", tolerance=1e-6).run(samples).estimate

    def arrived(estimate: np.ndarray) -> bool:
        return sl.orbit_distance(mle, estimate, "discrete") <= problem.distance(mle) / 10

    run = ours.run(samples, engine="numba")
    passes = next((t for t, theta in zip(range(1, 3000), em_steps(samples, SIGMA), strict=False) if arrived(theta)), 0)
    if not (passes and arrived(run.estimate)):
        raise RuntimeError("the two methods did not reach the same maximum, so their times cannot be compared")
    yield compare(
        f"MRALikelihood to the MLE's accuracy, {run.report['passes_used']} passes",
        lambda: ours.run(samples),
        f"NumPy EM by matrix products, {passes} passes",
        lambda: _em(samples, passes),
        1 / 5,
    )

    count, windows = min(n, 4096), sliding_window_view(np.tile(signal, 2), D)
    waves = np.exp(-2j * np.pi / D * np.outer(np.arange(D), np.arange(1, D // 2 + 1)))
    terms, basis = np.fft.rfft(signal)[1:], np.ascontiguousarray(waves.view(float).T) * 2 / D
    samplers = {
        "discrete": lambda: _draw(windows, rng, count),
        "continuous": lambda: _draw_continuous(terms, basis, rng, count),
    }
    for shifts, theirs in samplers.items():
        stream = sl.MRA(signal=signal - signal.mean(), sigma=SIGMA, shifts=shifts).stream(count)
        work = f"MRA samples, {shifts} shifts"
        yield compare(work, lambda stream=stream: stream[:], "vectorised NumPy", theirs, 1 / 2, (count, count))
