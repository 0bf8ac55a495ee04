"""A test of whether a sampler's rows are independent, and of one law however many are asked for.

If they are, the rows of many calls can be shuffled among the calls, and no statistic can tell.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

Draw = Callable[[int, int], np.ndarray]
"""Given the number of a call, and a count, gives so many rows."""

_CALLS, _RUNS, _RUN = 32, 8, 32
"""From each call, some runs of neighbouring rows are kept."""
_COLUMNS, _SHUFFLES, _ROUNDS = 12, 24, 4
_EXTREMES = (64, 1024)


def _repeats(hashes: np.ndarray) -> int:
    return len(hashes) - len(np.unique(hashes))


def _repeats_oddly(draw: Draw, rows: int, rng: np.random.Generator) -> bool:
    """Whether rows repeat within a call at another rate than across calls, as when drawn without replacement."""

    def hashes(call: int) -> np.ndarray:
        words = np.ascontiguousarray(draw(call, rows), np.float64).reshape(rows, -1).view(np.uint64)
        multipliers = np.random.default_rng(0).bit_generator.random_raw(words.shape[1]) | 1
        return (words ^ words >> np.uint64(32)) @ multipliers

    both = np.array([hashes(0), hashes(1)])
    within, across = (sum(map(_repeats, pair)) for pair in (both, rng.permutation(both.ravel()).reshape(both.shape)))
    return abs(within - across) > 6 * math.sqrt(min(within + across, 4 * rows - within - across))


def _features(rows: np.ndarray) -> np.ndarray:
    """The first and last columns, and a mixture of all."""
    rows = rows.reshape(len(rows), -1).astype(np.float64)
    mixed = rows @ np.random.default_rng(0).standard_normal(rows.shape[1])
    ends = rows if rows.shape[1] <= _COLUMNS else rows[:, range(-_COLUMNS // 2, _COLUMNS // 2)]
    return np.column_stack([ends, mixed])


def _extremes(rows: np.ndarray) -> list[np.ndarray]:
    """The greatest sizes of rows, by each of three measures."""
    rows, kept = rows.reshape(len(rows), -1).astype(np.float64, copy=False), min(len(rows), _EXTREMES[-1] + 1)
    sizes = (lambda: rows.max(axis=1), lambda: -rows.min(axis=1), lambda: np.einsum("ij,ij->i", rows, rows))
    return [np.partition(size(), -kept)[-kept:].copy() for size in sizes]


def _is_unshared(extremes: tuple[np.ndarray, ...], share: float) -> bool:
    """Whether the first call has far too few of the greatest sizes, as when each call plants one odd row."""
    pooled = np.sort(np.concatenate(extremes))
    bars = [pooled[-count - 1] for count in _EXTREMES if count < len(pooled)]
    return any(special.bdtr((extremes[0] > bar).sum(), (pooled > bar).sum(), share) < 1e-3 for bar in bars)


def _statistics(table: np.ndarray) -> np.ndarray:
    """For each feature: how much calls, places, runs and neighbours differ. The axes are call, run, row and feature."""
    runs = table.mean(axis=2)
    spreads = runs.mean(axis=1).var(axis=0), table.mean(axis=0).var(axis=(0, 1)), runs.var(axis=(0, 1))
    steps = np.square(np.diff(table.reshape(-1, table.shape[-1]), axis=0)).mean(axis=0)
    return np.log(np.array([*spreads, steps]) + 1e-9)


def _outliers(draw: Draw, first_call: int, counts: list[int], rng: np.random.Generator) -> np.ndarray:
    """Which statistics lie far from those of shuffled rows."""
    run = min(_RUN, min(counts))
    runs = min(_RUNS, min(counts) // run)
    places = (np.linspace(0, count - run, runs).astype(int)[:, None] + np.arange(run) for count in counts)
    kept, extremes = [], []
    for call, (count, at) in enumerate(zip(counts, places, strict=True), first_call):
        kept.append(_features((drawn := draw(call, count))[at.ravel()]))
        extremes.append(_extremes(drawn))
    unshared = any(_is_unshared(sizes, counts[0] / sum(counts)) for sizes in zip(*extremes, strict=True))
    rows = np.concatenate(kept)
    rows = np.nan_to_num(rows - rows.mean(axis=0))
    rows /= np.maximum(rows.std(axis=0), 1e-300)
    rows = np.column_stack([rows, np.abs(rows)])
    shape = (len(counts), runs, run, -1)
    shuffled = np.array([_statistics(rng.permutation(rows).reshape(shape)) for _ in range(_SHUFFLES)])
    low, high = shuffled.min(axis=0), shuffled.max(axis=0)
    observed, margin = _statistics(rows.reshape(shape)), (high - low) / 2 + 1e-6
    return np.vstack([(observed < low - margin) | (observed > high + margin), np.full(rows.shape[1], unshared)])


def seems_independent(draw: Draw, block: int, most: int) -> bool:
    """Whether blocks of this many rows seem to have the law of one long call. No call asks for over `most`."""
    rng = np.random.default_rng(0)
    if _repeats_oddly(draw, min(most, 4 * block), rng):
        return False
    counts = [most, *[max(2, block // 2), max(2, block)] * (_CALLS // 2)]
    # Rare events make a statistic stray by chance, but not the same one in every round.
    odd: np.ndarray | bool = True
    for round_ in range(_ROUNDS):
        with np.errstate(all="ignore"):
            odd = odd & _outliers(draw, round_ * len(counts), counts, rng)
        if not np.any(odd):
            return True
    return False
