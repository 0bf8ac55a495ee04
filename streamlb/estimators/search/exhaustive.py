"""Exhaustive search at small d, which shows that the conjectured hard phase can be solved with Nλ² of order d.

These maximise an additive score over the prior's support. They stand in for the paper's Theorems 5 and 7, whose
estimators search nets with unspecified constants, and are not those estimators.
"""

# mypy: disable-error-code="override"
# The hooks here take a state with more fields than their parents' do.

import math
from typing import Any, ClassVar

import numpy as np

from ...model import BinaryFeatures, BinaryLabels, Centred, Format, InputError, Requirement, Step, White
from ...model.parameters import checked
from ...model.validate import one_of, whole
from ...model.vectors import signed, unit
from ...problems.ngca.assumptions import as_law
from ...problems.rank_one import RankOne
from ..parts import SpreadState, flag, learn_spread, spread_format
from ..shapes import label_sign, require_cubical, require_vectors, require_views
from ..spectral.moment_power import hermite_pair
from ..spectral.standardised import divisor, moment_requirements, standard_features
from ..tensor.symmetry import SymmetricMean
from .scan import MAX_CANDIDATES, CandidateScan, CountingScan, ScanState

_GRID = 512
_REACH = 8
"""A log-likelihood is tabulated at `_GRID` points to the unit, out to ±`_REACH`."""


class DirectionSearch(CandidateScan):
    """A search over tuples of unit vectors. Each is a corner of the cube {±1/√d}^d, up to sign.

    Args:
        candidates: for a truth that is not on the cube, search this many public random tuples instead. About
            3 / `theory.guess_probability(problem, rho)` of them hold one of overlap ρ with probability 0.95.
    """

    candidates: int | None = checked(whole, 1, MAX_CANDIDATES, default=None)

    def tuples(self, factors: int, d: int) -> int:
        """The number of candidates that have this many vectors."""
        return 1 << (factors * (d - 1)) if self.candidates is None else self.candidates

    def fill(self, u: np.ndarray, index: int, factor: int, step: Step) -> None:
        """Write one vector of a candidate into u."""
        if self.candidates is None:
            signs = (index >> (factor * (u.size - 1))) << 1  # d - 1 bits a vector, since its first entry is positive
            entry = 1 / math.sqrt(u.size)
            for j in range(u.size):
                u[j] = entry * (1 - 2 * ((signs >> j) & 1))
        else:
            coins = step.shared.child(index)
            for j in range(u.size):
                u[j] = coins.normal(factor * u.size + j)
            u /= math.sqrt(u @ u)

    def vectors(self, index: int, factors: int, d: int, step: Step) -> np.ndarray:
        """A candidate's vectors, as rows, each with its largest entry positive."""
        rows = np.zeros((factors, d))
        for factor, row in enumerate(rows):
            self.fill(row, index, factor, step)
        return np.array([signed(row) for row in rows])


def _contract_first(tensor: np.ndarray, u: np.ndarray, out: np.ndarray, length: int) -> None:
    """Put a flat tensor's contraction with u over its first mode in `out[:length]`, which may be its own memory.

    A matrix product would allocate for every mode of every candidate.
    """
    for p in range(length):
        out[p] = u[0] * tensor[p]
    for j in range(1, u.size):
        weight, row = u[j], tensor[j * length : j * length + length]
        for p in range(length):
            out[p] += weight * row[p]


class ExhaustiveTensorPCA(DirectionSearch):
    """The maximum-likelihood estimator for Tensor PCA on the cube: the largest |⟨X̄, u ⊗ ... ⊗ u⟩|.

    There are C = 2^(d-1) candidates, each costing d^k operations a sample, and s = (B + 1) w + ⌈log2 C⌉ + 22 bits.
    The estimate is a unit vector, up to sign.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=8, k=4, snr=1.0, seed=0)
    >>> round(problem.overlap(sl.ExhaustiveTensorPCA().run(problem.stream(40)).estimate), 9)
    1.0

    Args:
        symmetric: if False, search the 2^(k(d-1)) products of k different vectors, and return a `RankOne`.
    """

    symmetric: bool = checked(flag, default=True)

    require = require_cubical

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return (SymmetricMean(),) if self.symmetric else ()

    def count(self, shape: tuple[int, ...]) -> int:
        factors = 1 if self.symmetric else len(shape)
        return self.tuples(factors, shape[0])

    def merit(self, score: float, step: Step) -> float:
        return abs(score)

    def add_scores(self, state: ScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        d, entries = len(x), x.reshape(x.size)
        u, rest = np.zeros(d), np.zeros(x.size // d)
        for c in range(size):
            self.fill(u, first + c, 0, step)
            length = rest.size
            _contract_first(entries, u, rest, length)
            for mode in range(1, x.ndim):
                if not self.symmetric:
                    self.fill(u, first + c, mode, step)
                length //= d
                _contract_first(rest, u, rest, length)
            state.scores[c] += rest[0]

    def candidate(self, index: int, step: Step) -> np.ndarray | RankOne:
        rows = self.vectors(index, 1 if self.symmetric else len(step.shape), step.shape[0], step)
        return rows[0] if self.symmetric else RankOne(rows)


class ScaledScanState(ScanState, SpreadState):
    pass


class ExhaustiveNGCA(DirectionSearch):
    """The corner of the cube along which the samples look least Gaussian, for NGCA and the GLM.

    The score is He_k(⟨x, u⟩), or the log-likelihood if the law is given. There are C = 2^(d-1) candidates, twice
    that for the likelihood of an asymmetric law, and s = (B + 2) w + ⌈log2 C⌉ + 34 bits. The features must be centred
    and white. Unless their mean square so far is 1 within sampling error, they are divided by its root.
    The estimate is a unit vector, up to sign.

    >>> import streamlb as sl
    >>> problem = sl.NGCA(d=8, k=4, snr=1.0, seed=0)
    >>> round(problem.overlap(sl.ExhaustiveNGCA(law=problem.law).run(problem.stream(400)).estimate), 9)
    1.0

    Args:
        k: the order of the moment score, from 2 to 20. Give this or `law`.
        sign: the sign of the moment gap, -1 or 1, for even k. By default the score's magnitude counts.
        law: ν, which must have a density. Its log-likelihood is tabulated on [-8, 8] and kept above -30.
        labelled: each sample ends in a label, as in the GLM, and x is the features, negated if that is not 1.
    """

    k: int | None = None
    sign: int | None = checked(one_of, (None, -1, 1), default=None)
    law: Any = None
    labelled: bool = checked(flag, default=False)

    _table: ClassVar[np.ndarray]
    """The law's log-likelihood ratios; empty for the moment score."""
    _order: ClassVar[int]
    _sought_sign: ClassVar[int]
    """The sign of a good score, or 0 if either will do."""
    _orientations: ClassVar[int]
    """2 if u and -u score differently, and so are both candidates. Otherwise 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.law is None:
            k = whole("k", self.k, 2, 20)
            sought = self.sign if self.sign and k % 2 == 0 else 0
            self._set(k=k, _table=np.zeros(0), _order=k, _sought_sign=sought, _orientations=1)
        elif self.k is not None or self.sign is not None:
            raise InputError(f"k={self.k!r} and sign={self.sign!r} have no effect with a law; leave them or it out")
        else:
            law, z = as_law(self.law), np.arange(-_REACH * _GRID, _REACH * _GRID + 1) / _GRID
            table = np.log(np.maximum(law.ratio(z), math.exp(-30)))
            orientations = 1 if np.allclose(table, table[::-1]) else 2
            self._set(law=law, _table=table, _order=law.order, _sought_sign=1, _orientations=orientations)

    @property
    def requires(self) -> tuple[Requirement, ...]:
        """A row's log-likelihood is bounded, so only the moment score needs there to be no outliers."""
        if self.law is None:
            return moment_requirements(self, self._order, self.labelled)
        return standard_features(self._order, self.labelled)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        return super().layout(shape, n) | {"spread": spread_format(self.word_length(n))}

    def require(self, shape: tuple[int, ...]) -> None:
        require_vectors(self, shape, self.labelled)

    def count(self, shape: tuple[int, ...]) -> int:
        return int(self._orientations * self.tuples(1, shape[0] - self.labelled))

    def merit(self, score: float, step: Step) -> float:
        return float(self._sought_sign * score if self._sought_sign else abs(score))

    def add_scores(self, state: ScaledScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        u, y = np.zeros(x.size - self.labelled), label_sign(x) if self.labelled else 1
        features = x[: u.size]
        if step.t == 0:
            learn_spread(state, features, step)
        scale = y / divisor(state.spread, step.N if step.t else step.i + 1, u.size, self._order)
        for c in range(size):
            index, flipped = divmod(first + c, self._orientations)
            self.fill(u, index, 0, step)
            state.scores[c] += self.score(scale * (1 - 2 * flipped) * (features @ u))

    def score(self, z: float) -> Any:
        """He_k(z), or the law's log-likelihood ratio at z."""
        if self._table.size == 0:
            return hermite_pair(z, self._order)[1]
        return self._table[int((min(max(z, -_REACH), _REACH) + _REACH) * _GRID + 0.5)]

    def candidate(self, index: int, step: Step) -> np.ndarray:
        return unit(self.vectors(index // self._orientations, 1, step.shape[0] - self.labelled, step)[0])


class ExhaustiveCCA(DirectionSearch, CountingScan):
    """The maximum-likelihood estimator for CCA with factors on the cube: the best total of Π_j sign⟨x_j, u_j⟩.

    There are C = 2^(k(d-1)) candidates, and s = (B + 1) w + ⌈log2 C⌉ + 22 bits. The estimate is a `RankOne`, up to
    sign. For 1-sparse factors use `CCABlockScan`.

    >>> import streamlb as sl
    >>> problem = sl.CCA(d=4, k=3, seed=0)
    >>> round(problem.overlap(sl.ExhaustiveCCA().run(problem.stream(60)).estimate), 9)
    1.0
    """

    requires = (Centred(), White())
    require = require_views

    def count(self, shape: tuple[int, ...]) -> int:
        return self.tuples(shape[0], shape[1])

    def add_scores(self, state: ScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        u = np.zeros(x.shape[1])
        for c in range(size):
            product = 1.0
            for view in range(x.shape[0]):
                self.fill(u, first + c, view, step)
                product *= np.sign(x[view] @ u)
            state.scores[c] += product

    def candidate(self, index: int, step: Step) -> RankOne:
        return RankOne(self.vectors(index, step.shape[0], step.shape[1], step))


class ExhaustiveParity(CountingScan):
    """The maximum-likelihood estimator for non-sparse parity with noise: the subset that fits the most labels.

    A label may mark either an even or an odd parity, so long as all do alike.

    There are C = 2^D - 1 candidates, and s = (B + 1) w + D + 22 bits. It needs NΛ² of order D. The estimate is
    D zeros and ones that mark the subset.

    >>> import streamlb as sl
    >>> problem = sl.Parity(d=10, snr=0.5, seed=0)
    >>> problem.success(sl.ExhaustiveParity().run(problem.stream(200)).estimate)
    True
    """

    labelled = True
    requires = (BinaryLabels(), BinaryFeatures())

    def require(self, shape: tuple[int, ...]) -> None:
        require_vectors(self, shape, labelled=True)

    def count(self, shape: tuple[int, ...]) -> int:
        return (1 << (shape[0] - 1)) - 1

    def add_scores(self, state: ScanState, x: np.ndarray, step: Step, first: int, size: int) -> None:
        y, bits = label_sign(x), 0
        for j in range(x.size - 1):
            bits |= int(x[j] <= 0) << j
        for c in range(size):
            subset = first + c + 1
            state.scores[c] += y * (1 - 2 * ((subset & bits).bit_count() & 1))

    def candidate(self, index: int, step: Step) -> np.ndarray:
        return ((index + 1) >> np.arange(step.shape[0] - 1)) & 1
