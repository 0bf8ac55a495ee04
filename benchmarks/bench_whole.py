"""Whole experiments with a user's own problem and algorithm, beside a numba program and JAX, all on every core."""

import dataclasses
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.stats import fisher_exact

import streamlb as sl
from streamlb.experiments.running.environment import usable_cores

from .timing import Row, best_times, duration
from .whole import EXPERIMENTS
from .whole.common import Experiment

CORES = usable_cores()
TARGETS = {"one-pass": 0.5, "eight-passes": 1.0}


def sweep(experiment: Experiment, executor: int | None = None) -> int:
    """The successes."""
    problem, algorithm, grid = experiment.problem, experiment.algorithm, {"N": experiment.n}
    return int(sl.sweep(problem, algorithm, grid, trials=experiment.trials, executor=executor).trials["success"].sum())


def by_hand(experiment: Experiment) -> int:
    """The successes of the numba program, with NumPy's quickest generator."""
    generators = [np.random.Generator(np.random.SFC64(core)) for core in range(CORES)]
    shares = map(len, np.array_split(range(experiment.trials), CORES))
    with ThreadPoolExecutor(CORES) as threads:
        return sum(threads.map(experiment.by_hand, generators, shares))


def plain_loop(experiment: Experiment) -> None:
    """The user's own `plant`, `draw` and `success`, with no algorithm at all."""
    for seed in range(experiment.trials):
        problem, rng = dataclasses.replace(experiment.problem, seed=seed), np.random.default_rng(seed)
        vars(problem)["truth"] = problem.plant(rng)
        problem.success(problem.draw(rng, experiment.n)[0])


def compared(name: str) -> Iterator[Row]:
    experiment = EXPERIMENTS[name]
    trials, wins = experiment.trials, sweep(experiment)
    jobs = lambda: sweep(experiment), lambda: sweep(experiment, 1), lambda: by_hand(experiment)
    ours, alone, hand = (seconds / trials for seconds in best_times(*jobs))
    command = [sys.executable, "-m", "benchmarks.whole.jax_peer", name, str(CORES)]
    in_jax, *jax_counts = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
    counts = (wins, trials), (by_hand(experiment), trials), tuple(jax_counts)
    rates = ", ".join(f"{won / tried:.3f}" for won, tried in counts)
    if any(fisher_exact([[wins, trials - wins], [won, tried - won]]).pvalue < 1e-4 for won, tried in counts):
        raise RuntimeError(f"{experiment.title}: the success rates {rates} of streamlb, numba and JAX disagree")
    detail = f"{duration(ours)} a trial; numba {duration(hand)}, JAX {duration(in_jax)}; rates {rates}"
    yield Row(experiment.title, "the faster peer", ours / min(hand, in_jax), TARGETS.get(name), detail)
    detail = f"{duration(ours)} against {duration(alone)}"
    yield Row(experiment.title, f"1 core of {CORES}", ours / alone, 1 / 1.7, detail)
    if name == "tiny":
        plain = best_times(lambda: plain_loop(experiment))[0] / trials
        detail = f"{duration(ours)} against {duration(plain)}"
        yield Row(experiment.title, "a plain loop of `plant`, `draw` and `success`", ours / plain, 1.0, detail)


def rows() -> Iterator[Row]:
    for name in EXPERIMENTS:
        yield from compared(name)
