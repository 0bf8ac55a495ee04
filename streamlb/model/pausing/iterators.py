"""Feeding a live run from a one-shot iterator."""

import itertools
from collections.abc import Iterator
from typing import Any

from .._engine.progress import Bar
from .._engine.running import Observer
from ..data.columns import names_in, snapshot, unnamed
from ..data.samples import Source, convert
from ..errors import InputError
from .live import Live
from .open_ended import require_one_pass


def _taken(samples: Iterator[Any], count: int) -> list[Any]:
    """The next samples, each copied as it comes, since an iterator may refill its buffers."""
    return list(map(snapshot, itertools.islice(samples, count)))


def first_shape(samples: Iterator[Any]) -> tuple[tuple[int, ...], Iterator[Any]]:
    """The shape of an iterator's first sample, and an iterator of them all."""
    first = list(itertools.islice(samples, 1))
    if first and hasattr(first[0], "columns"):
        raise InputError(
            "the iterator gives whole tables, and each would be read as one sample; give an iterator of their rows, "
            "or call start(shape) and feed each table"
        )
    return Source(first).sample_shape, itertools.chain(first, samples)


def feed_all(live: Live, samples: Iterator[Any], observer: Observer, bar: Bar) -> None:
    """Feed a one-shot iterator's samples, to its end."""
    plan, every = live._plan, observer.every
    require_one_pass(plan)
    most = min(live._chunk, 2**14)
    while taken := _taken(samples, min(most, max(64, live.fed), every - live.fed % every if every else most)):
        live._columns = live._columns or names_in(taken)
        live._absorb(Source(convert(unnamed(taken, live._columns, live.fed), live.fed, plan.dtype, plan.shape)))
        bar.count(len(taken))
        if every and live.fed % every == 0:
            observer.show(live._execution, 0, live.fed - 1)
    if not every or live.fed % every:
        observer.show(live._ended_here()[0], 0, live.fed - 1)
