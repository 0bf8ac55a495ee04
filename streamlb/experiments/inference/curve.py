"""Where a success curve crosses a level, usually 1/2, and how sure one can be of it.

The curve is logistic in ln N, with unknown steepness. It may start above 0 (lucky guesses) and level off below 1
(unlucky starts), which also lets it be lopsided. The likelihood is integrated over those unknowns on a grid. The
result depends on the counts alone, and not on the rule that chose where to run trials or when to stop.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Tally(NamedTuple):
    """The outcomes at one N."""

    successes: int = 0
    trials: int = 0


Counts = Mapping[int, Tally]

_STEEPNESS = 0.35 * 1.5 ** np.arange(21)
_FLOOR, _CEILING = np.array(
    [[0.001, 0.999], [0.001, 0.85], [0.001, 0.72], [0.001, 0.62], [0.2, 0.999], [0.15, 0.75], [0.45, 0.999]]
).T[:, :, None, None, None]
"""The shapes for a level of 1/2. For another, they keep their share of the room below it and above it."""
# Gentle curves are favoured, since a steep one that is believed too soon gives too narrow an interval.
_PRIOR = np.array([0.4, 0.2, 0.15, 0.05, 0.15, 0.05, 0.01])[:, None, None] * _STEEPNESS[None, :, None] ** -0.75
_REACH = 4.0
"""How far beyond the N that were tried the crossing may lie, in ln N."""


@dataclass(frozen=True)
class Crossing:
    """The distribution of ln N at the crossing, as a piecewise linear distribution function."""

    edges: np.ndarray
    below: np.ndarray
    steepness: float
    """The slope of the log-odds of success in ln N, at the crossing."""

    def quantile(self, share: Any) -> Any:
        """The ln N below which the crossing lies with this probability."""
        return np.interp(share, self.below, self.edges)

    def interval(self, confidence: float) -> tuple[float, float]:
        """The central interval for ln N."""
        low, high = self.quantile([(1 - confidence) / 2, (1 + confidence) / 2])
        return float(low), float(high)


def _integrate(edges: np.ndarray, x: np.ndarray, wins: np.ndarray, losses: np.ndarray, level: float) -> Crossing:
    middles = (edges[1:] + edges[:-1]) / 2
    floor, ceiling = 2 * level * _FLOOR, 1 - 2 * (1 - level) * (1 - _CEILING)
    odds = (ceiling - level) / (level - floor)  # shifts each shape so that it passes the level at the crossing
    decay = np.exp(np.clip(_STEEPNESS[:, None, None] * (middles[:, None] - x), -30, 30))
    p = floor + (ceiling - floor) / (1 + odds * decay)
    likelihood = np.einsum("ijkl,l->ijk", np.log(p), wins) + np.einsum("ijkl,l->ijk", np.log(1 - p), losses)
    mass = np.exp(likelihood - likelihood.max()) * _PRIOR * np.diff(edges)
    mass /= mass.sum()
    slopes = ((1 - floor / level) * (ceiling - level) / (1 - level) / (ceiling - floor))[..., 0] * _STEEPNESS[:, None]
    below = np.concatenate([[0.0], np.cumsum(mass.sum(axis=(0, 1)))])
    return Crossing(edges, below, math.exp((mass * np.log(slopes)).sum()))


def crossing(counts: Counts, level: float = 0.5) -> Crossing:
    """The crossing that the counts imply.

    >>> found = crossing({100: (20, 100), 400: (80, 100)})
    >>> round(math.exp(found.quantile(0.5)), -2)
    200.0
    """
    ns = sorted(counts)
    x = np.log(ns)
    wins, trials = np.array([counts[n] for n in ns], float).T
    beyond = _REACH * np.array([0.02, 0.06, 0.12, 0.25, 0.5, 1.0])
    # Each N that was tried is an edge, so a sharp step between two of them is placed between them exactly.
    frame = np.concatenate([x[0] - beyond, x, x[-1] + beyond])
    found = _integrate(np.unique(frame), x, wins, trials - wins, level)
    for size in 16, 40:
        low, high = found.quantile([0.002, 0.998])
        fine = np.linspace(low - (high - low) / 4, high + (high - low) / 4, size)
        found = _integrate(np.union1d(frame, fine.clip(frame.min(), frame.max())), x, wins, trials - wins, level)
    return found


def first_fall(counts: Counts) -> int | None:
    """The N from which success is clearly rarer than at some smaller N, if there is one.

    >>> first_fall({10: (0, 20), 20: (12, 20), 40: (1, 20), 80: (0, 20)})
    40
    """
    ns = sorted(counts)
    wins, trials = np.vstack([[0, 0], np.cumsum([counts[n] for n in ns], axis=0)]).T.astype(float)
    start, split = np.triu_indices(len(ns), 1)
    if not len(split):
        return None
    early, late = trials[split] - trials[start], trials[-1] - trials[split]
    drop = (wins[split] - wins[start]) / early - (wins[-1] - wins[split]) / late
    pooled = (wins[-1] - wins[start] + 1) / (early + late + 2)
    weight = 1 / early + 1 / late
    z = (drop - weight / 2) / np.sqrt(pooled * (1 - pooled) * weight)
    # Many windows are compared, again and again, so the bar is high.
    return ns[split[z.argmax()]] if z.max() > 3.5 else None


_CONVINCING = 100
"""The likelihood ratio that shows success to pass the level. It is high because every N that is tried has a chance."""
_UNLIKELY = 50
"""An N is dismissed when lower rates explain its trials this many times better than a noticeable rate does."""


def _noticeable(level: float) -> float:
    """The rate whose odds are half as high again as the level's: 0.6 for a level of 1/2."""
    return 3 * level / (2 + level)


def first_trials(level: float) -> int:
    """An N is also dismissed if so many trials all fail, which at a noticeable rate happens one time in 39 at most."""
    return max(4, math.ceil(math.log(39) / -math.log(1 - _noticeable(level))))


def verdict(
    successes: int, trials: int, level: float = 0.5, wanted: float | None = None, care: float = 1
) -> bool | None:
    """True if the success rate at one N is above the level, False if success is too rare there, and None if unsure.

    Each side is a likelihood ratio, averaged over the rates on that side. Where the side is wrong, the chance that its
    ratio ever reaches R is at most 1/R (Ville's inequality), so it may be consulted after every trial.

    >>> [verdict(*counts) for counts in [(9, 9), (8, 9), (0, 3), (0, 4), (130, 200), (90, 200)]]
    [True, None, None, False, True, False]

    Args:
        wanted: success is too rare if it is shown to be below this rate. By default that is a noticeable one.
        care: how many times more evidence to ask for than usual.
    """
    from scipy.special import betainc, betaln

    if not successes and wanted is None:
        return False if trials >= first_trials(level) else None
    failures = trials - successes

    def evidence(against: float, mass: float, width: float) -> float:
        """ln of the likelihood, averaged over rates that hold this mass of it, less its ln at one rate."""
        averaged = betaln(successes + 1, failures + 1) + math.log(mass / width)
        return float(averaged - successes * math.log(against) - failures * math.log(1 - against))

    if successes > level * trials:
        above = evidence(level, betainc(failures + 1, successes + 1, 1 - level), 1 - level)
        return True if above >= math.log(care * _CONVINCING) else None
    rate = wanted or _noticeable(level)
    below = evidence(rate, betainc(successes + 1, failures + 1, rate), rate)
    return False if below >= math.log(care * _UNLIKELY) else None


def binomial_interval(successes: Any, trials: Any, confidence: float) -> tuple[Any, Any]:
    """The Clopper-Pearson interval, which covers the rate at least as often as it claims.

    >>> [round(float(end), 4) for end in binomial_interval(0, 10, 0.95)]
    [0.0, 0.3085]
    """
    from scipy.special import betaincinv

    wins, losses = np.asarray(successes, float), np.asarray(trials, float) - successes
    tail = (1 - confidence) / 2
    low = np.where(wins == 0, 0.0, betaincinv(np.maximum(wins, 1), losses + 1, tail))
    return low, np.where(losses == 0, 1.0, betaincinv(wins + 1, np.maximum(losses, 1), 1 - tail))
