"""Six updates, as loops and as arrays, against a hand-written numba loop with the same rounding, and tuned JAX."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from streamlb.model.context import trial

from .timing import Row, best_times, duration
from .updates import ALL
from .updates.common import Update, jax_job

_IN_CACHE = 2**20
"""The numbers in the samples, which take 8 MB and so stay in the processor's cache as a generated stream's do."""
_PASSES = 10


def _repeat(job: Callable[[], object]) -> None:
    for _ in range(_PASSES):
        job()


def _rows(update: Update, d: int) -> Iterator[Row]:
    words = update.arrays()._count_words((d,), 1)
    n = _IN_CACHE // d if words < 10 * d or d == 1 else 2**23 // words
    samples = np.random.default_rng(d).standard_normal((min(n, _IN_CACHE // d), d))
    styles = {"loops": update.loops, "arrays": update.arrays}
    peers = {"by hand": partial(update.hand, samples), "JAX": jax_job(update, samples)}
    for found in (peers["JAX"](), *(kind().run(samples, engine="numba").estimate for kind in styles.values())):
        np.testing.assert_allclose(found, peers["by hand"](), atol=1e-3)
    jobs = {style: partial(kind(passes=_PASSES).run, samples) for style, kind in styles.items()}
    jobs |= {peer: partial(_repeat, job) for peer, job in peers.items()}
    if hasattr(update.arrays, "rounding"):
        for style, kind in styles.items():
            jobs[f"stochastic {style}"] = partial(kind(passes=_PASSES, rounding="stochastic").run, samples)
    times = (spent / (_PASSES * len(samples)) for spent in best_times(*jobs.values(), seconds=0.5))
    each = dict(zip(jobs, times, strict=True))
    pairs = [(style, peer, most) for style in styles for peer, most in (("by hand", 1.2), ("JAX", None))]
    pairs += [(f"stochastic {style}", style, 2) for style in styles if f"stochastic {style}" in each]
    for ours, theirs, most in pairs:
        detail = f"{duration(each[ours])} against {duration(each[theirs])}"
        yield Row(f"{update.name}, d = {d}, {ours}", theirs, each[ours] / each[theirs], most, detail)


def rows() -> Iterator[Row]:
    with trial():  # what rounding does to these estimates is beside the point
        for update in ALL:
            for d in update.sizes:
                yield from _rows(update, d)
