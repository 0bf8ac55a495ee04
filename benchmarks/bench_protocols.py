"""The cost of the blackboard: the relay against the plain run, and the time of a turn as the turns grow."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import protocols
import streamlb as sl

from .subjects import ArrayOja, NGCAUpdate, gaussian_rows
from .timing import Row, compare, duration


def _seconds_a_turn(turns: int) -> float:
    samples = np.random.default_rng(0).standard_normal((turns, 4))
    relay = protocols.StateRelay(algorithm=NGCAUpdate(), machines=turns)
    began = time.perf_counter()
    relay.run(samples)
    return (time.perf_counter() - began) / turns


def rows(turns: int = 10**6) -> Iterator[Row]:
    array, stream = gaussian_rows(128)[:128_000], sl.NGCA(d=128, k=4).stream(128_000)
    for name, algorithm, samples, n in (
        *(("loop-style subclass on an array", NGCAUpdate(), array, n) for n in (1000, 2000, 16000)),
        ("array-style subclass on an array", ArrayOja(), array, 2000),
        ("`NGCASpectral` on a stream", sl.NGCASpectral(k=4, passes=2), stream, 2000),
    ):
        relay = protocols.StateRelay(algorithm=algorithm, machines=len(samples) // n)
        work = f"Relay of {name}, d = 128, n = {n:,}"
        yield compare(work, partial(relay.run, samples), "the plain run", partial(algorithm.run, samples), 1.2)
    few = min(_seconds_a_turn(turns // 100) for _ in range(3))
    many = _seconds_a_turn(turns)
    detail = f"{duration(many)} against {duration(few)}"
    yield Row(f"One of {turns:,} relay turns, n = 1", f"one of {turns // 100:,}", many / few, 1.25, detail)
