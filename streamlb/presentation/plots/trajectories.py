"""The overlap after each pass."""

import dataclasses
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from ...model import MemoryBoundedAlgorithm, context
from ...model.errors import InputError
from ...model.validate import real, whole
from ...problems import Problem
from . import canvas
from .style import joined, next_style


def _overlaps(problem: Problem, algorithm: MemoryBoundedAlgorithm, n: int) -> list[float]:
    found: list[float] = []

    def observe(state: Any, step: Any) -> None:
        found.append(problem.overlap(algorithm.estimate(state, step)))

    free = problem.has_matrix_free and algorithm._reads_matrix_free(problem.stream(n, True).sample_shape, n)
    with context.trial():
        algorithm.run(problem.stream(n, True) if free else problem.stream(n), seed=problem.seed, observe=observe)
    return found


def passes(
    problem: Problem,
    algorithm: MemoryBoundedAlgorithm,
    n: int,
    ax: Axes | None = None,
    *,
    trials: int = 20,
    confidence: float = 0.95,
    label: str | None = None,
    math: bool = False,
) -> Axes:
    """Run trials on N = `n` samples, and draw the overlap after each pass: each trial faintly, and the mean.

    Trial i has the seed `problem.seed + i`, for its truth, samples and coins. The bars are Student's t intervals.
    """
    from scipy.special import stdtrit

    if not (isinstance(problem, Problem) and isinstance(algorithm, MemoryBoundedAlgorithm)):
        raise InputError(
            "passes takes a problem and an algorithm, as in passes(TensorPCA(d=8, k=4), PartialTrace(), 500)"
        )
    n, trials, confidence = whole("n", n), whole("trials", trials, 2), real("confidence", confidence, 0.5, 0.999)
    seeds = range(problem.seed, problem.seed + trials)
    runs = np.array([_overlaps(dataclasses.replace(problem, seed=seed), algorithm, n) for seed in seeds])
    t, mean = np.arange(1, runs.shape[1] + 1), runs.mean(axis=0)
    margin = stdtrit(trials - 1, (1 + confidence) / 2) * runs.std(axis=0, ddof=1) / np.sqrt(trials)

    ax = canvas.axes(ax)
    style = next_style(ax)
    ax.plot(t, runs[:50].T, color=style["color"], linewidth=0.5, alpha=0.18)
    errors = canvas.bars(mean, (mean - margin).clip(0), (mean + margin).clip(max=1))
    name = canvas.literal(f"{type(algorithm).__name__}, N = {n:,}" if label is None else label, math=math)
    ax.errorbar(t, mean, errors, label=name, elinewidth=0.8, **style | joined())
    ax.set(xlabel="passes made", ylabel="overlap with the truth", ylim=(-0.03, 1.03))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return canvas.legend(ax)
