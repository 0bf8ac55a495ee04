"""The threshold search on success curves whose threshold is known, beside plain bisection.

`python -m tests.experiments.calibration [search|levels|races [RUNS]]` prints the tables in docs/searches.md.
"""

import itertools
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from streamlb.experiments.inference.race import Entrant, cheapest
from streamlb.experiments.inference.threshold import ThresholdSearch
from streamlb.experiments.options import MAX_N, Options
from streamlb.experiments.running.trial import Trial

CURVES = {  # the success rate at r = N / threshold
    "logistic in ln N, slope 1": lambda r: expit(np.log(r)),
    "logistic in ln N, slope 2": lambda r: expit(2 * np.log(r)),
    "logistic in ln N, slope 6": lambda r: expit(6 * np.log(r)),
    "all 16 signs of a Gaussian mean": lambda r: ndtr(ndtri(0.5 ** (1 / 16)) * np.sqrt(r)) ** 16,
    "1 − exp(−cN)": lambda r: 1 - 0.5**r,
    "levels off at 0.8": lambda r: 0.8 * expit(3 * np.log(r) + math.log(5 / 3)),
    "starts at 0.25": lambda r: 0.25 + 0.75 * expit(3 * np.log(r) - math.log(2)),
}


def signs_at(level):
    """All 16 signs of a Gaussian mean, which are right with this probability at r = 1."""
    return lambda r: ndtr(ndtri(level ** (1 / 16)) * np.sqrt(r)) ** 16


class Trap(NamedTuple):
    """A success curve that invites a wrong threshold."""

    curve: Callable[[float], float]
    is_wrong: Callable[[float], bool]
    """Whether a threshold found at this r is wrong."""


def window(rate, width):
    """Success at this rate from r = 1 to `width`, then none until it is certain from r = 30."""
    return Trap(lambda r: rate if 1 <= r <= width else float(r >= 30), lambda r: r > width)


TRAPS = {
    "levels off at 0.45": Trap(lambda r: 0.45 * expit(4 * np.log(r)), lambda r: True),
    "0.45 from N₀, and 1 from 30·N₀": Trap(lambda r: 0.45 * (r >= 1) if r < 30 else 1.0, lambda r: r < 20),
    "0.65 from N₀ to 3·N₀, and 1 from 30·N₀": window(0.65, 3),
    "0.65 from N₀ to 2·N₀, and 1 from 30·N₀": window(0.65, 2),
    "0.6 from N₀ to 2·N₀, and 1 from 30·N₀": window(0.6, 2),
    "0.9 from N₀ to 2·N₀, and 1 from 30·N₀": window(0.9, 2),
}


def case(least=1, most=MAX_N, accepted=int, summed=False, each=1):
    """All that a search asks of a cell, whose product is `each` times N."""
    return SimpleNamespace(
        cell=None, least=least, most=most, accepted=accepted, summed=summed, resources=lambda n: {"product": each * n}
    )


def drive(search, rate, seed=0):
    """Run a search on coin flips that succeed with probability `rate(N)`."""
    flip(search, search.steps(), rate, np.random.default_rng(seed))
    return search


def flip(search, steps, rate, rng):
    for batch in itertools.takewhile(bool, steps):
        for n, total in batch.items():
            flips = enumerate(rng.random(total - search.count(n)) < rate(n), search.count(n))
            search.record(n, [Trial(number, 0, bool(won), None, None, 0.0, {}) for number, won in flips])


def searched(rate, seed=0, **options):
    return drive(
        ThresholdSearch(case(most=options.get("max_n", MAX_N)), Options.of(options).for_thresholds()), rate, seed
    )


def thresholds(count, rng):
    return np.exp(rng.uniform(math.log(100), math.log(100_000), count))


def bisection_trials(curve, error, max_n=2**22, runs=4000):
    """The fewest trials with which bisection in ln N comes within `error` of ln(threshold) in 95% of runs.

    Each step runs the same odd number of trials and follows the majority. That number and the number of steps are
    tuned with knowledge of the curve, which no user has.
    """
    rng, best = np.random.default_rng(0), math.inf
    truth = np.log(thresholds(runs, rng))
    for each in np.unique(np.geomspace(1, 4000, 120).astype(int) | 1):
        guess, step = np.full(runs, math.log(max_n) / 2), math.log(max_n) / 4
        for steps in range(1, 14):
            passed = 2 * rng.binomial(each, curve(np.exp(guess - truth))) > each
            guess, step = guess + np.where(passed, -step, step), step / 2
            if np.mean(abs(guess - truth) <= error) >= 0.95:
                best = min(best, steps * int(each))
    return best


class Calibration(NamedTuple):
    coverage: float
    """The share of runs whose interval holds the threshold. A censored run counts as a miss."""
    error: float
    """The distance in ln N that 95% of the estimates keep to."""
    trials: float


def calibrate(curve, runs, **options):
    covered, errors, trials = 0, [], 0
    for seed, truth in enumerate(thresholds(runs, np.random.default_rng(1))):
        search = searched(lambda n, truth=truth: curve(n / truth), seed, **options)
        _, n, low, high = search.threshold()
        covered += bool(n and low <= math.ceil(truth) <= high)
        errors.append(abs(math.log(n / truth)) if n else 99.0)
        trials += search.spent
    return Calibration(covered / runs, float(np.quantile(errors, 0.95)), trials / runs)


class Mistakes(NamedTuple):
    wrong: float
    """The share of runs that found a wrong threshold."""
    censored: float
    trials: float


def mistakes(trap, runs, **options):
    wrong = censored = trials = 0
    for seed, scale in enumerate(thresholds(runs, np.random.default_rng(1))):
        search = searched(lambda n, scale=scale: trap.curve(n / scale), seed, **options)
        n = search.threshold().n
        wrong += bool(n and trap.is_wrong(n / scale))
        censored += n is None
        trials += search.spent
    return Mistakes(wrong / runs, censored / runs, trials / runs)


class Race(NamedTuple):
    share: float
    """The race's trials, its winner's second search included, as a share of those that measuring every cell takes."""
    coverage: float
    """How often the winner's interval holds the winner's true product."""
    best: float
    """How often it holds the least true product of all the cells."""
    regret: float
    """The winner's true product over the least, in the mean."""


def races(curve, runs, spread=30.0, cells=30):
    """Grids whose products lie log-uniformly within a factor of `spread`, with thresholds from 1,000 to 100,000."""
    rng, options = np.random.default_rng(2), Options.of({}).for_thresholds()
    spent, every, covered, best, regrets = 0, [], 0, 0, []
    for _ in range(runs):
        truths = np.exp(rng.uniform(math.log(1000), math.log(100_000), cells))
        products = 1e9 * spread ** rng.random(cells)
        entrants = [
            Entrant(case(each=product / truth), options) for product, truth in zip(products, truths, strict=True)
        ]
        rates = {
            entrant: lambda n, truth=truth: curve(n / truth) for entrant, truth in zip(entrants, truths, strict=True)
        }
        stages = cheapest(entrants, prune=True)
        try:
            while True:
                for search, steps in next(stages).items():
                    flip(search, steps, rates[search], rng)
        except StopIteration as end:
            winner = end.value
        again = searched(rates[winner], rng)
        spent += again.spent + sum(search.spent for search in rates)
        every.append(again.spent)  # the winner's second search is what measuring one cell takes
        found = again.threshold()
        low, high = map(winner.cost, (found.low, found.high) if found.n else (0, 0))  # none found is a miss
        product = products[entrants.index(winner)]
        covered += low <= product <= high
        best += low <= products.min() <= high
        regrets.append(product / products.min())
    return Race(spent / (cells * sum(every)), covered / runs, best / runs, float(np.mean(regrets)))


def main(runs=1000, precision=0.2):
    print("| Success curve | Coverage | Error | Trials | Bisection | Ratio |\n" + "|---" * 6 + "|")
    for name, curve in CURVES.items():
        coverage, error, trials = calibrate(curve, int(runs), precision=float(precision))
        plain = bisection_trials(curve, error)
        cells = (name, f"{coverage:.1%}", f"{math.expm1(error):.1%}", f"{trials:,.0f}", f"{plain:,}")
        print("|", " | ".join(cells), f"| {trials / plain:.2f} |", flush=True)
    print("\n| Success curve | Wrong | Censored | Trials |\n" + "|---" * 4 + "|")
    for name, trap in TRAPS.items():
        wrong, censored, trials = mistakes(trap, int(runs), precision=float(precision))
        print(f"| {name} | {wrong:.1%} | {censored:.1%} | {trials:,.0f} |", flush=True)


def main_levels(runs=200):
    print("| Level | Coverage | Error | Trials |\n" + "|---" * 4 + "|")
    for level in 0.25, 0.9:
        coverage, error, trials = calibrate(signs_at(level), int(runs), level=level)
        print(f"| {level} | {coverage:.1%} | {math.expm1(error):.1%} | {trials:,.0f} |", flush=True)


def main_races(runs=100):
    print("| Success curve | Spread | Share of trials | Coverage | Covers the best | Excess |\n" + "|---" * 6 + "|")
    usual = ("logistic in ln N, slope 2", "logistic in ln N, slope 6", "starts at 0.25")
    for name, spread in [*((name, 30) for name in usual), *((name, 2) for name in usual[:2])]:
        share, coverage, best, regret = races(CURVES[name], int(runs), spread)
        print(f"| {name} | {spread} | {share:.2f} | {coverage:.0%} | {best:.0%} | {regret - 1:.1%} |", flush=True)


if __name__ == "__main__":
    table, *arguments = sys.argv[1:] or ["search"]
    {"search": main, "levels": main_levels, "races": main_races}[table](*arguments)
