"""What runs show of a submission: how sure its score is, and whether its estimate comes from the samples."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...model import MatrixFreeStream, Method, Run, Source, same
from ..inputs import Samples

LOOKS = frozenset(10 * 2**k for k in range(30))
"""The numbers of runs after which a verdict may be reached. Each look is a chance to err, so they are few."""
_CONFIDENCE = 0.995
_ALWAYS = 0.95
"""No number of runs shows that a rate is 1, so a pass mark of 1 is clear once a rate with no failure is past this."""


class Score(NamedTuple):
    """A mean score with its interval, which is exact for scores of 0 and 1, and Student's for others."""

    mean: float
    low: float
    high: float
    close: bool
    """Whether the interval leaves it open on which side of the pass mark the true mean lies."""

    @classmethod
    def of(cls, scores: Sequence[float], pass_mark: float) -> "Score":
        """The score of these runs."""
        from scipy.special import stdtrit

        from ...experiments.inference.curve import binomial_interval

        runs, mean = len(scores), sum(scores) / len(scores)
        if set(scores) <= {0, 1}:
            low, high = map(float, binomial_interval(sum(scores), runs, _CONFIDENCE))
            pass_mark = _ALWAYS if mean == pass_mark == 1 else pass_mark
        elif runs == 1 or not math.isfinite(mean):
            return cls(mean, math.nan, math.nan, math.isfinite(mean))
        else:
            mean = float(np.clip(mean, min(scores), max(scores)))  # equal scores must not round to below their value
            margin = float(stdtrit(runs - 1, (1 + _CONFIDENCE) / 2) * np.std(scores, ddof=1)) / math.sqrt(runs)
            low, high = mean - margin, mean + margin
        return cls(mean, low, high, low < pass_mark <= high)


def replanted(samples: Samples, seed: int) -> Samples:
    """As many samples of the same problem, with the truth of another seed."""
    problem, n = dataclasses.replace(samples.problem, seed=seed), len(samples.rows)
    free = isinstance(samples.rows, MatrixFreeStream)
    return Samples(problem.stream(n, matrix_free=True) if free else problem.stream(n), problem)


class _Altered:
    """Samples x that are read as `alter(x, i)`, where i is their number."""

    def __init__(self, source: Source, dtype: Any, alter: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self._n, self._read, self._alter = source.n, source.feed(dtype).read, alter

    def __len__(self) -> int:
        return self._n

    def __getitem__(self, index: slice) -> np.ndarray:
        start, stop, _ = index.indices(self._n)
        return self._alter(self._read(start, stop).T, np.arange(start, stop)).T


_ALTERATIONS = (np.add, lambda x, i: -x, lambda x, i: x * (i % 2), lambda x, i: 0 * x + 1, lambda x, i: 0 * x)
"""The mildest come first, since an honest submission seldom meets the others, and may not be ready for them."""


def _decoys(method: Method, samples: Samples, run: Any) -> Iterator[Any]:
    source = Source.of(samples.rows)
    if samples.problem is not None:
        yield from (replanted(samples, samples.problem.seed + k).rows for k in range(1, 12))
    if not source.matrix_free:
        yield from (_Altered(source, np.dtype(method.sample_dtype).type, alter) for alter in _ALTERATIONS)
        if isinstance(run, Run) and run.state.any() and source.n > 1:  # it may count samples, and not look at them
            yield source.shard(0, max(1, source.n // 16))


def _near(a: Any, b: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return np.shape(a) == np.shape(b) and bool(np.allclose(a, b, rtol=1e-3, atol=0, equal_nan=True))
    return same(a, b)


def ignores_samples(method: Method, samples: Samples, run: Any, seed: int) -> bool:
    """Whether, with the coins of `run`, the estimate stays within 0.1% on all the other samples that it takes."""
    tried = False
    for decoy in _decoys(method, samples, run):
        with contextlib.suppress(Exception):  # these samples may be outside what the homework asks for
            if not _near(method.run(decoy, seed=seed, assume=True).estimate, run.estimate):
                return False
            tried = True
    return tried
