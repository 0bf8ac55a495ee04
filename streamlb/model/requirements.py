"""What an estimator assumes of its samples, checked outside the algorithm and so at no cost in bits."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .data.features import Features, magnitude
from .data.samples import Source
from .data.spectrum import Spectrum, fold
from .data.streams import LazySamples
from .errors import InputError
from .parameters import Parameters, checked
from .validate import one_of, real, whole

_CHANCE = 1e-5
"""About how often one test may refuse honest samples."""


class Requirement(Parameters):
    """An assumption about the samples. Its check may refuse a run, and never changes an estimate."""

    @abstractmethod
    def check(self, source: Source) -> None:
        """Raise `InputError`, with the evidence and the remedy, if the samples break the assumption."""

    def check_law(self, stream: LazySamples) -> None:
        """Optional: the same for a built-in problem's own stream, from its parameters alone."""


class _OnFeatures(Requirement):
    labelled: bool = checked(one_of, (False, True), default=False)

    @property
    def _whiten(self) -> str:
        return f"sl.whiten(samples{', labelled=True' if self.labelled else ''}) (--whiten on the command line)"


class Centred(_OnFeatures):
    """Each feature has mean 0, within sampling error.

    Args:
        labelled: the last entry of each sample is a label, and no feature.
        median: ask this of the features' signs instead, for an estimator that reads nothing else.
    """

    median: bool = checked(one_of, (False, True), default=False)

    def check(self, source: Source) -> None:
        features = Features(source, self.labelled)
        unit = magnitude(features.excerpt()[1], 0)[0]
        sums, squares = np.zeros((2, *unit.shape))
        for block in map(np.sign, features.blocks()) if self.median else features.scaled(unit):
            sums += np.einsum("ivj->vj", block)
            squares += np.einsum("ivj,ivj->vj", block, block)
        errors = np.abs(sums) / np.sqrt(np.where(squares > 0, squares, 1.0))
        view, column = divmod(int(errors.argmax()), features.d)
        if errors[view, column] ** 2 <= 2 * math.log(2 * errors.size / _CHANCE):  # Hoeffding's bound
            return
        name, total = f"feature {column}{features.within(view)}", sums[view, column]
        if self.median:
            raise InputError(
                f"{name} is positive in {(1 + total / squares[view, column]) / 2:.0%} of the samples where it is "
                "not 0, and its signs must be balanced; subtract np.median(samples, axis=0), or map bits to ±1"
            )
        raise InputError(
            f"{name} has mean {total / features.n * unit[view, column]:.3g}, and the features must have mean 0; "
            f"subtract the samples' mean, or use {self._whiten}"
        )


class White(_OnFeatures):
    """The features are uncorrelated and of one variance, which may be any. Each view is judged on its own.

    Args:
        labelled: the last entry of each sample is a label, and no feature.
        spiked: one direction may have any variance, as when that is the signal. In the plane, the other
            direction must then have variance 1, since nothing else tells the two apart.
    """

    spiked: bool = checked(one_of, (False, True), default=False)

    def check(self, source: Source) -> None:
        features = Features(source, self.labelled)
        units = magnitude(features.excerpt()[1], (0, 2))[0]
        for view, spectrum in enumerate(Spectrum.of_views(lambda: features.scaled(units), features.n)):
            if not spectrum.values.any():
                raise InputError(f"every feature{features.within(view)} is 0 in every sample; give samples that vary")
            if self.spiked:
                self._check_spiked(spectrum, float(units[view, 0]))
            elif not spectrum.is_flat():
                raise InputError(
                    f"{spectrum.evidence(features.within(view))}, and the features must be centred, uncorrelated "
                    f"and of one variance; use {self._whiten}"
                )

    def _check_spiked(self, spectrum: Spectrum, unit: float) -> None:
        values = spectrum.values
        if values.size > 1 and values[0] > (1 - 1e-6) * values[-1]:
            raise InputError(
                "the samples have exactly one variance in all directions, and here the signal is a direction whose "
                "variance differs; do not whiten them"
            )
        if values.size == 2:
            spreads = np.sqrt(values) * unit
            low, high = np.sqrt(spectrum.edges())
            if not np.any((low <= spreads) & (spreads <= high)):
                raise InputError(
                    f"the samples spread {spreads[0]:.3g} and {spreads[1]:.3g} along their two axes, and in the plane "
                    "a scale cannot be told from a signal; rescale them so that the Gaussian direction has variance 1"
                )
        elif not any(spectrum.is_flat(part) for part in (slice(None), slice(1, None), slice(None, -1))):
            raise InputError(
                f"{spectrum.evidence()}, and all directions but one must have the same variance; whitening would "
                "erase the signal, so rescale by the noise's own covariance, or use PowerPCA"
            )


class UncorrelatedViews(Requirement):
    """Among four or more white views, no two are correlated. Two such pairs would pass for a signal of order 4."""

    def check(self, source: Source) -> None:
        features = Features(source)
        if features.views < 4:
            return
        units = magnitude(features.excerpt()[1], (0, 2))[0]
        squares = sum(np.einsum("ivj,ivj->v", block, block) for block in features.scaled(units))
        spreads = units * magnitude(np.sqrt(squares / features.n)[:, None], 1)

        def joined() -> Iterator[np.ndarray]:
            return (block.reshape(len(block), 1, -1) for block in features.scaled(spreads))

        (spectrum,) = Spectrum.of_views(joined, features.n)
        if not spectrum.is_flat():
            raise InputError(
                f"taken together, the views vary {spectrum.values[-1] / spectrum.values.mean():.3g} times as much "
                f"along one direction as on average, so some are correlated, and any {features.views - 1} of them "
                "must be independent; run on two views at a time"
            )


class Outliers(NamedTuple):
    """Rows that lie far beyond the others."""

    rows: np.ndarray
    ratio: float
    """The length of the longest other row over that of the shortest of these."""

    def text(self) -> str:
        """The evidence and the remedy."""
        count = self.rows.size
        named = ", ".join(map(str, sorted(self.rows)[:8])) + (f" and {count - 8} more" if count > 8 else "")
        return (
            f"{f'rows {named} are outliers' if count > 1 else f'row {named} is an outlier'}: no other row lies more "
            f"than {self.ratio:.2g} times as far from the centre, and no few rows may outweigh the rest; "
            "drop or correct such rows, or take logarithms of a heavy-tailed feature"
        )


class NoOutliers(_OnFeatures):
    """No few rows lie far beyond all the others and weigh heavily in a moment.

    A row is far out if the gap below its length is more than an exponential tail would leave, at the rate at which
    the next longest rows fall off. More than 64 such rows, or than one in 100, are taken as part of the law.

    Args:
        labelled: the last entry of each sample is a label, and no feature.
        order: the order of the moment that the estimator reads.
        share: far rows are allowed if they add less than this to that moment, in units of a feature's spread.
    """

    order: int = checked(whole, default=2)
    share: float = checked(real, 0, default=0.01)

    def check(self, source: Source) -> None:
        if found := self.find(source):
            raise InputError(found.text())

    def find(self, source: Source) -> Outliers | None:
        """The outliers, if there are any."""
        features = Features(source, self.labelled)
        excerpt = features.excerpt()[1]
        centre = np.median(excerpt, axis=0)
        distances = np.abs(excerpt - centre).max(axis=2, keepdims=True)
        typical = np.median(distances, axis=0)
        units = np.where(typical > 0, typical, magnitude(distances, 0)[0])
        most = min(64, -(-features.n // 100))
        rows, lengths, others = longest_rows(features.scaled(units, centre), min(most + 64, features.n // 2))
        for count in range(min(most, lengths.size - 2), 0, -1):
            spread = math.sqrt((others + np.sum(lengths[count:] ** 2)) / ((features.n - count) * centre.size))
            if lengths[count - 1] > lengths[count] + 3 * spread and _stand_apart(lengths, count):
                weight = lengths[0] * np.linalg.norm(lengths[:count] / lengths[0], self.order)
                if weight > spread * (self.share * features.n) ** (1 / self.order):
                    return Outliers(rows[:count], lengths[count] / lengths[count - 1])
        return None


def _stand_apart(lengths: np.ndarray, count: int) -> bool:
    """Whether the gap below the first `count` of these falling lengths is too wide for an exponential tail.

    In such a tail, j times the j-th gap is exponential, with one mean for all j.
    """
    evened = -np.diff(lengths) * np.arange(1, lengths.size)
    below = evened[count:]
    return bool(evened[count - 1] > below.sum() * ((3 * _CHANCE) ** (-1 / below.size) - 1))


def longest_rows(blocks: Iterable[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The numbers and the lengths of the longest rows, longest first, and the sum of the other rows' squares."""
    rows, squares, others, seen = np.zeros(0, np.int64), np.zeros(0), 0.0, 0
    for block in blocks:
        rows = np.concatenate([rows, seen + np.arange(len(block))])
        squares = np.concatenate([squares, np.einsum("ivj,ivj->i", block, block)])
        order = np.argpartition(-squares, min(count, squares.size - 1))
        others += squares[order[count:]].sum()
        rows, squares, seen = rows[order[:count]], squares[order[:count]], seen + len(block)
    order = np.argsort(-squares)
    return rows[order], np.sqrt(squares[order]), others


class RandomOrder(Requirement):
    """No stretch of the rows differs from the rest in its mean or its covariance along the three main directions.

    The test is on ranks, so it holds for any law. It reads at most 8,192 rows, spread over all the samples.
    """

    def check(self, source: Source) -> None:
        numbers, excerpt = Features(source).excerpt(8192)
        n, rng = len(numbers), np.random.default_rng(0)
        traits = _traits(fold(excerpt.reshape(n, 1, -1))[:, 0], rng)
        mixed = rng.permutation(n)  # breaks ties at random
        ranks = np.empty(traits.shape)
        np.put_along_axis(ranks, mixed[np.argsort(traits[:, mixed])], np.arange(n) - (n - 1) / 2, axis=1)
        # Wilcoxon's rank sum, for each stretch between two cuts.
        cuts = np.unique(np.linspace(0, n, 33).astype(int))
        starts, stops = (cuts[ends] for ends in np.triu_indices(cuts.size, 1))
        sums, sizes = np.pad(ranks.cumsum(axis=1), ((0, 0), (1, 0))), stops - starts
        variances = np.maximum(sizes * (n - sizes) * (n + 1) / 12, 1)
        errors = np.abs(sums[:, stops] - sums[:, starts]).max(axis=0) / np.sqrt(variances)
        worst = errors.argmax()
        if errors[worst] > 5.8:  # a normal passes this once in 1.5e8, and there are 6,336 sums, many of them alike
            raise InputError(
                f"rows {numbers[starts[worst]]} to {numbers[stops[worst] - 1]} differ from the others by "
                f"{errors[worst]:.0f} standard errors, and the rows must be in random order; "
                "use sl.shuffled(samples) (--shuffle on the command line)"
            )


def _traits(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows' components along three main directions, with their squares, products and differences of squares."""
    rows = rows - np.median(rows[:: -(-len(rows) // 256)], axis=0)
    rows /= magnitude(rows, (0, 1))
    rows -= rows.mean(axis=0)
    directions = rng.standard_normal((rows.shape[1], 3))
    for _ in range(4):
        directions = np.linalg.qr(rows.T @ (rows @ directions))[0]
    along = np.einsum("ij,ja->ai", rows, directions)  # unlike BLAS, it gives equal rows equal results
    first, second = (along[pair] for pair in np.triu_indices(len(along), 1))
    return np.concatenate([along, along**2, first * second, first**2 - second**2])


class BinaryLabels(Requirement):
    """The last entry of each sample is a label. All the labels are 0 or 1, or all are -1 or 1."""

    def check(self, source: Source) -> None:
        seen: set[float] = set()
        for block in source.blocks():
            seen.update(np.unique(block.reshape(len(block), -1)[:, -1]).tolist())
            if not (seen <= {0, 1} or seen <= {-1, 1}):
                shown = ", ".join(f"{label:g}" for label in sorted(seen)[:4])
                raise InputError(
                    f"the labels include {shown}; a sample's last entry is its label, and must be 0 or 1, or else "
                    "-1 or 1, so put the label last and recode it"
                )
        if len(seen) == 1 and source.n > 40:
            raise InputError(f"all {source.n:,} labels are {seen.pop():g}; give samples of both classes")


class BinaryFeatures(Requirement):
    """Each feature before the label stands for a bit that varies: by its sign, or as 0 and 1."""

    def check(self, source: Source) -> None:
        features = Features(source, labelled=True)
        negative, zero, positive = np.zeros((3, features.d), bool)
        for block in features.blocks():
            negative |= (block < 0).any(axis=(0, 1))
            zero |= (block == 0).any(axis=(0, 1))
            positive |= (block > 0).any(axis=(0, 1))
        remedy = "code each bit as 0 and 1, or by its sign"
        if (unclear := negative & zero).any():
            raise InputError(f"feature {unclear.argmax()} is both 0 and negative, so its bit is unclear; {remedy}")
        fixed = ~(positive & (negative | zero))
        if fixed.any() and features.n > math.log2(2 * features.d / _CHANCE) and not self.excuses(fixed, source):
            raise InputError(
                f"feature {fixed.argmax()} is {'always' if positive[fixed.argmax()] else 'never'} positive, so "
                f"nothing can show whether it is in the parity; drop it, or {remedy}"
            )

    def excuses(self, fixed: np.ndarray, source: Source) -> bool:
        """Whether the features that this mask marks may stay, although their bits never vary."""
        return False
