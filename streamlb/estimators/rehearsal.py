"""Requirements that refuse an order or an outlier only where it spoils one estimator's answer.

Real data are seldom in perfectly random order, or free of far rows, and mostly that does no harm. So when a cheap test
fires, the estimator is rehearsed on the samples, and its answer is compared with one that is free of the fault.
"""

import contextlib
import math
from typing import Any

import numpy as np

from ..model import (
    BinaryFeatures,
    ConvergenceWarning,
    InputError,
    MemoryBoundedAlgorithm,
    NoOutliers,
    RandomOrder,
    Requirement,
    Source,
    StateOverflowError,
    Stream,
    shuffled,
    whiten,
)
from ..model.context import collected, complain, in_trial
from ..model.data.features import Features, magnitude
from ..model.requirements import Outliers, longest_rows
from ..model.vectors import unit
from ..problems.rank_one import RankOne
from ..problems.score import overlap

SAME = 0.95
"""The overlap from which two answers on the same rows count as one."""
_NEAR = 0.8
"""The same, where one of them is from fewer rows, whitened afresh."""
_GAUSSIAN_CHANCE = 3e-4
"""How often the longest of N Gaussian rows counts as suspect."""


def rehearse(algorithm: MemoryBoundedAlgorithm, samples: Any) -> Any:
    with collected():  # the real run gives its own warnings
        return algorithm.run(samples, assume=True).estimate


def _agrees(algorithm: MemoryBoundedAlgorithm, source: Source, reference: Any, least: float) -> bool:
    try:
        return overlap(reference, rehearse(algorithm, source)) >= least
    except StateOverflowError:
        return False


class HarmlessOrder(Requirement):
    """The rows are in random order, or `algorithm` gives the same answer as if they were."""

    algorithm: MemoryBoundedAlgorithm

    def check(self, source: Source) -> None:
        try:
            RandomOrder().check(source)
        except InputError:
            if not _agrees(self.algorithm, source, rehearse(self.algorithm, shuffled(source)), SAME):
                raise


class HarmlessFixedBits(BinaryFeatures):
    """Each feature is a bit that varies, or `algorithm` plainly finds its parity among those that do."""

    algorithm: MemoryBoundedAlgorithm

    def excuses(self, fixed: np.ndarray, source: Source) -> bool:
        with collected():
            run = self.algorithm.run(source, assume=True)
        return bool(run.report["converged"] and not run.estimate[fixed].any())


class HarmlessOutliers(NoOutliers):
    """There are no outliers, or `algorithm` gives the same answer without them, as when heavy tails are the signal.

    Args:
        rewhiten: whiten the other rows. If outliers were among the samples when those were whitened, they left a dent.
    """

    algorithm: MemoryBoundedAlgorithm
    rewhiten: bool = True

    def check(self, source: Source) -> None:
        if (found := self.find(source)) is None:
            return
        with contextlib.suppress(InputError):  # too few other rows to judge by
            if _agrees(self.algorithm, source, self.answer_without(found.rows, source), _NEAR):
                return
        raise InputError(found.text())

    def answer_without(self, rows: np.ndarray, source: Source) -> Any:
        """The estimate from all the other rows."""
        others = _Without(source, rows)
        if not self.rewhiten:
            return rehearse(self.algorithm, others)
        white = whiten(others, labelled=self.labelled)
        direction = white.direction(rehearse(self.algorithm, white))
        return unit(direction) if direction.ndim == 1 else RankOne(map(unit, direction))


class NotMisled(HarmlessOutliers):
    """The estimate is not drawn away from a direction in which the samples are plainly not Gaussian.

    A row of 7 standard deviations stands apart from no exponential tail, yet its fourth power can outweigh a signal.
    So an answer that is not plain itself is compared with the one from the shorter rows, whitened afresh.

    Args:
        always: do so even if no row is too long for a Gaussian, for an estimator that a column 5% too wide can mislead.
            Chance alone can do the same to honest samples, so that is a failed run, which warns, and not a refusal.
    """

    always: bool = False

    def check(self, source: Source) -> None:
        from scipy.special import chdtri

        features = Features(source)
        n, d, scale = features.n, features.d, magnitude(features.excerpt()[1], (0, 2))[0]
        rows, lengths, others = longest_rows(features.scaled(scale), min(64, -(-n // 100)))
        distances = lengths / math.sqrt((others + lengths @ lengths) / (n * d))
        far = np.sum(distances > max(math.sqrt(chdtri(d, _GAUSSIAN_CHANCE / n)), (self.share * n) ** (1 / self.order)))
        if not (far or (self.always and not in_trial())):
            return
        if self._is_plain(found := rehearse(self.algorithm, source), source, scale):
            return
        try:
            direction = self.answer_without(rows[: max(1, far)], source)
        except InputError:  # too few other rows to show anything
            return
        rest = Source.of(_Without(source, rows[: max(1, far)]))
        if overlap(direction, found) < (_NEAR if far else 0.5) and self._is_plain(direction, rest, scale):
            text = (
                "the estimate misses a direction that the samples plainly show once they are whitened without their "
                f"longest rows (row {rows[0]} lies {distances[0]:.2g} standard deviations from the centre); "
                "drop or correct any row that is wrong, and use sl.whiten(samples), or --whiten"
            )
            if far:
                raise InputError(text)
            complain(ConvergenceWarning(text))

    def _is_plain(self, direction: np.ndarray, source: Source, scale: np.ndarray) -> bool:
        """Whether the Hermite moment along a fitted direction is more than fitting d numbers to noise would give."""
        along = np.concatenate([block[:, 0] @ direction for block in Features(source).scaled(scale)])
        terms = np.polynomial.HermiteE.basis(self.order)((along - along.mean()) / (along.std() or 1.0))
        return bool(
            direction.any() and abs(terms.sum()) > (math.sqrt(2 * direction.size) + 3) * math.sqrt(terms @ terms)
        )


class HarmlessLabels(HarmlessOutliers):
    """No few real labels outweigh all the rest, or `algorithm` gives the same answer without their rows.

    A polynomial of degree `order` in a Gaussian has heavy tails, so the labels' roots of that order are what is tested.
    """

    labelled: bool = True
    rewhiten: bool = False

    def find(self, source: Source) -> Outliers | None:
        labels = np.concatenate([block[:, -1:].copy() for block in source.blocks()])
        deviations = labels - np.median(Features(source).excerpt()[1][..., -1])
        roots = np.sign(deviations) * np.abs(deviations) ** (1 / self.order)
        found = NoOutliers(order=2 * self.order, share=1.0).find(Source.of(roots))
        return found and Outliers(found.rows, found.ratio**self.order)


class _Without(Stream):
    """The samples less some rows."""

    def __init__(self, source: Source, rows: np.ndarray) -> None:
        super().__init__(source.n - rows.size, source.sample_shape)
        self._source = source
        self._kept_before = np.sort(rows) - np.arange(rows.size)

    def block(self, start: int, stop: int) -> np.ndarray:
        places = np.arange(start, stop)
        places += np.searchsorted(self._kept_before, places, side="right")
        return np.asarray(self._source[int(places[0]) : int(places[-1]) + 1][places - places[0]])
