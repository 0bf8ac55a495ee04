"""The cost of the blackboard: the relay against the plain run, and the time of a turn as the turns grow."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import protocols

from .subjects import NGCAUpdate, gaussian_rows
from .timing import Row, compare, duration


def _seconds_a_turn(turns: int) -> float:
    samples = np.random.default_rng(0).standard_normal((turns, 4))
    relay = protocols.StateRelay(algorithm=NGCAUpdate(), machines=turns)
    began = time.perf_counter()
    relay.run(samples)
    return (time.perf_counter() - began) / turns


def rows(entries: int = 2**24, turns: int = 10**6) -> Iterator[Row]:
    data, algorithm = gaussian_rows(128, entries), NGCAUpdate()
    for n in (1000, 4000, 16000):
        samples = data[: len(data) // n * n]
        relay = protocols.StateRelay(algorithm=algorithm, machines=len(samples) // n)
        work = f"Relay, d = 128, n = {n:,}"
        yield compare(work, partial(relay.run, samples), "the plain run", partial(algorithm.run, samples), 1.2)
    few = min(_seconds_a_turn(turns // 100) for _ in range(3))
    many = _seconds_a_turn(turns)
    detail = f"{duration(many)} against {duration(few)}"
    yield Row(f"One of {turns:,} relay turns, n = 1", f"one of {turns // 100:,}", many / few, 1.25, detail)
