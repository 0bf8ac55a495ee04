"""Timing two ways of doing one job, side by side."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One comparison. `ratio` is our time over theirs, and meets the target if it is at most `most`."""

    work: str
    against: str
    ratio: float
    most: float | None
    detail: str = ""


def best_times(*jobs: Callable[[], object], seconds: float = 1.0) -> list[float]:
    """Each job's least time, after one run to warm up. The jobs take turns, so a noisy moment hits all alike."""
    for job in jobs:
        job()
    best, rounds, end = [float("inf")] * len(jobs), 0, time.perf_counter() + seconds
    while rounds < 3 or time.perf_counter() < end:
        rounds += 1
        for at, job in enumerate(jobs):
            began = time.perf_counter()
            job()
            best[at] = min(best[at], time.perf_counter() - began)
    return best


def compare(
    work: str,
    ours: Callable[[], object],
    against: str,
    theirs: Callable[[], object],
    most: float | None,
    per: tuple[float, float] = (1, 1),
) -> Row:
    """Time both. `per` gives the number of items that each handles, if they differ or a time for each is wanted."""
    mine, other = (spent / count for spent, count in zip(best_times(ours, theirs), per, strict=True))
    return Row(work, against, mine / other, most, f"{duration(mine)} against {duration(other)}")


def duration(seconds: float) -> str:
    """A time in a unit that suits it."""
    scale, unit = next((pair for pair in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")] if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"
