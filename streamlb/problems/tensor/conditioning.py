"""Answering probes of a Gaussian noise tensor that is never formed.

Each probe is written in an orthonormal basis of the probes so far. The noise of sample i along basis element a is
a normal vector keyed by (i, a), so a later pass meets the same noise again, with the exact conditional law (as in
Y. M. Lu's Householder Dice). A pass reads O(t) normal vectors a sample, of which a fixed number are kept.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ...model._numba.jit import kernel
from ...model.coins import child_key
from ...model.data.answers import Deferred
from ...model.data.probes import (
    DenseProbe,
    EntriesProbe,
    GradientProbe,
    JointProbe,
    LaplacianProbe,
    MatrixProbe,
    ModeProbe,
    PowerProbe,
    Probe,
    ReducedProbe,
    TraceMatrixProbe,
    TraceProbe,
    identity,
)
from ...model.data.streams import CHUNK_BYTES, Read
from ...model.errors import InputError
from ...model.vectors import inner
from ..gaussian import Kept, normal_columns, normals
from .fibres import Fibres, new_direction
from .fresh import fresh_oracle, laplacian_spreads

_JITTER = 1e-12


@kernel(fastmath={"reassoc"})
def _factor_last_row(factor: np.ndarray) -> None:
    """Turn the last row from a Gram matrix's into that of its Cholesky factor, which the other rows are already."""
    row, last = factor[-1], len(factor) - 1
    for j in range(last):
        row[j] = (row[j] - inner(factor[j, :j], row[:j])) / factor[j, j]
    # A small pivot is kept, not zeroed: an iterate may converge and then move off again.
    row[last] = math.sqrt(max(row[last] * (1 + _JITTER) - inner(row[:last], row[:last]), row[last] * _JITTER / 2))


class _LastMode:
    """Probes X{psi, ·}, of any mix of kinds. The basis is the Cholesky factor of their Gram matrix."""

    def __init__(self, key: np.uint64, shape: tuple[int, ...], n: int, later: int) -> None:
        self._draw, self._shape = partial(normals, key, kept=Kept.room(n * shape[-1], later)), shape
        self._probes: list[Probe] = []
        self._factor = np.zeros((0, 0))
        self._rows: dict[tuple[object, ...], np.ndarray] = {}

    def _inner(self, a: Probe, b: Probe) -> float:
        """The inner product of the two probes' tensors psi."""
        k, d = len(self._shape), self._shape[0]
        if isinstance(a, PowerProbe) and isinstance(b, PowerProbe):
            return math.prod([inner(a.u, b.u)] * (k - 1))
        for one, other in ((a, b), (b, a)):
            if isinstance(one, PowerProbe):
                return float(other.of_rank_one([*[one.u] * (k - 1), np.ones(d)])[0])
        if isinstance(a, DenseProbe) and isinstance(b, DenseProbe):
            return float(np.vdot(a.tensor, b.tensor))
        if isinstance(b, DenseProbe):
            a, b = b, a
        assert isinstance(b, TraceProbe)
        if isinstance(a, DenseProbe):
            traced = reduce(lambda tensor, _: tensor.trace(), range((k - 1) // 2), a.tensor)
            return float(traced if b.u is None else traced @ b.u)
        assert isinstance(a, TraceProbe)
        return float(d) ** ((k - 1) // 2) * (1.0 if a.u is None or b.u is None else float(a.u @ b.u))

    def _extend(self, probe: Probe) -> np.ndarray:
        square, known = self._inner(probe, probe), len(self._probes)
        if square == 0:
            return np.zeros(1)
        row = np.array([*(self._inner(probe, earlier) for earlier in self._probes), square])
        self._factor, before = np.zeros((known + 1, known + 1)), self._factor
        self._factor[:known, :known], self._factor[known] = before, row
        _factor_last_row(self._factor)
        self._probes.append(probe)
        return self._factor[known].copy()

    def answer(self, probe: Probe, mean: np.ndarray) -> Read:
        key = identity(probe)
        if key not in self._rows:
            self._rows[key] = self._extend(probe)
        weights = self._rows[key]
        return lambda start, stop: self._draw(start, stop, mean.size, weights=weights, mean=mean)


class _Reading(NamedTuple):
    """A new direction in which the matrix was read: from the right (side 1) or from the left (side 0)."""

    side: int
    direction: np.ndarray


@kernel(fastmath={"reassoc"})
def _replace_component(total: np.ndarray, direction: np.ndarray, noise: np.ndarray, along: np.ndarray) -> None:
    """Make each row's component along `direction` equal to that row of `noise` times `along`."""
    for i in range(total.shape[0]):
        row, drawn, change = total[i], noise[i], 0.0
        for j in range(drawn.size):
            change += drawn[j] * along[j]
        for j in range(row.size):
            change -= row[j] * direction[j]
        for j in range(row.size):
            row[j] += change * direction[j]


class _TwoSided:
    """A Gaussian matrix W that is read from both sides.

    A new right direction q adds (P g) qᵀ to W, and a new left direction p adds p (Q g)ᵀ, where P and Q project off
    the other side's directions as they stood then.
    """

    def __init__(self, key: np.uint64, sides: tuple[int, int], n: int, later: int) -> None:
        self._draw, self._sides = partial(normals, key, kept=Kept.room(n * max(sides), 2 * later)), sides
        self._readings: list[_Reading] = []

    def product(self, side: int, vector: np.ndarray) -> Read:
        """W v for side 1, and Wᵀ v for side 0."""
        basis = np.array([r.direction for r in self._readings if r.side == side]).reshape(-1, vector.size)
        if (direction := new_direction(basis, vector)) is not None:
            self._readings.append(_Reading(side, direction))
        terms: list[tuple[_Reading, np.ndarray]] = []
        rest = vector
        for reading in self._readings:
            if reading.side == side:
                weight = reading.direction @ rest
                terms.append((reading, np.array([weight])))
                rest = rest - weight * reading.direction
            else:
                terms.append((reading, rest))

        def read(start: int, stop: int) -> np.ndarray:
            total = np.zeros((stop - start, self._sides[1 - side]))
            for stream, (reading, weights) in reversed(list(enumerate(terms))):
                if reading.side == side:
                    self._draw(start, stop, total.shape[1], stream=stream, weights=weights, onto=total)
                    continue
                rows = max(1, total.size // vector.size)  # the other side may be far the longer
                for at in range(0, len(total), rows):
                    noise = self._draw(start + at, min(start + at + rows, stop), vector.size, stream=stream)
                    _replace_component(total[at : at + rows], reading.direction, noise, weights)
            return total

        return read


def _family(probe: Probe) -> str:
    """Names the probes that can follow one another in a run."""
    if isinstance(probe, Deferred | JointProbe):
        return "probes that need samples never met before"
    if isinstance(probe, TraceProbe) and probe.symmetrize:
        return "a symmetrised TraceProbe"
    return (
        "a probe of the last mode" if isinstance(probe, PowerProbe | TraceProbe | DenseProbe) else type(probe).__name__
    )


def _reduced(probe: ReducedProbe, product: Read, length: int) -> Read:
    """The products are far longer than the answers, so only a few are held at a time."""
    rows = max(1, CHUNK_BYTES // (8 * length))
    return lambda start, stop: np.vstack(
        [probe.reduce(product(at, min(at + rows, stop))) for at in range(start, stop, rows)]
    )


class Conditioner:
    """One run's view of the samples snr · factors[0] ⊗ ... ⊗ factors[k - 1] + W."""

    def __init__(self, key: np.uint64, n: int, factors: Sequence[np.ndarray], snr: float) -> None:
        self._key, self._n, self._factors, self._snr = key, n, factors, snr
        self._shape = tuple(map(len, factors))
        self._family = ""
        self._history: Any = None
        self._later = 0
        self._last: tuple[tuple[object, ...], Read] | None = None

    def __call__(self, probe: Probe, later: int = 0) -> Read:
        if isinstance(probe, Deferred):
            self._join(probe)
            probe.oracle = fresh_oracle(self._key, self._factors, self._snr)
            return lambda start, stop: np.arange(start, stop, dtype=np.float64)[:, None]
        # Each machine of a relay asks again, and must be answered with the very same arithmetic.
        key = identity(probe)
        if self._last is None or self._last[0] != key:
            self._later = later
            self._last = key, self._answer(probe)
            if isinstance(self._history, Fibres):
                self._history.require_room(later)
        return self._last[1]

    def _join(self, probe: Probe, kind: Any = None, shape: tuple[int, ...] | None = None) -> Any:
        """The run's history, which is a `kind`."""
        if self._family not in ("", family := _family(probe)):
            raise InputError(
                f"a matrix-free stream cannot answer {family} after {self._family} in one run; keep to one kind, "
                "or use a dense stream, or engine='summed' if one sample fits in memory"
            )
        if kind and not self._family:
            self._history = kind(self._key, shape or self._shape, self._n, self._later)
        self._family = family
        return self._history

    def _laplacian(self, probe: LaplacianProbe, mean: np.ndarray) -> Read:
        """At even order the noise is a multiple of G + Gᵀ for a Gaussian matrix G, plus a Gaussian multiple of I."""
        across, along = laplacian_spreads(self._shape[0], len(self._shape))
        matrix, key = self._join(probe, _TwoSided, self._shape[-2:]), np.uint64(child_key(self._key, 0))
        if (u := probe.u) is None:
            return lambda start, stop: normals(key, start, stop, mean.size, weights=np.array([across]), mean=mean)
        left, right = (matrix.product(side, u * (across / math.sqrt(2))) for side in (0, 1))
        level = u * math.sqrt(max(along**2 - 2 * across**2, 0.0))
        return lambda start, stop: left(start, stop) + right(start, stop) + normals(key, start, stop, 1) * level + mean

    def _joint(self, probe: JointProbe) -> Read:
        """Members of one family are answered in turn. Any others can be answered only if no sample is met again."""
        if self._family or self._later or len(set(map(_family, probe.members))) == 1:
            reads = [self._answer(member) for member in probe.members]
            return lambda start, stop: np.hstack([read(start, stop) for read in reads])
        self._join(probe)
        fresh = fresh_oracle(self._key, self._factors, self._snr)
        return lambda start, stop: np.array([fresh.answer(probe, np.array([i])) for i in range(start, stop)])

    def _answer(self, probe: Probe) -> Read:
        if isinstance(probe, JointProbe):
            return self._joint(probe)
        if isinstance(probe, ReducedProbe):
            return _reduced(probe, self._answer(probe.product), probe.product.output_size(self._shape))
        mean = self._snr * probe.of_rank_one(self._factors)
        if isinstance(probe, MatrixProbe):
            matrix = self._join(probe, _TwoSided, MatrixProbe.sides(self._shape))
            product = matrix.product(0 if probe.transpose else 1, probe.v)
            return lambda start, stop: product(start, stop) + mean
        if isinstance(probe, TraceProbe) and probe.u is not None and probe.symmetrize:
            trace = self._join(probe, _TwoSided, self._shape[-2:])
            half = probe.u * (self._shape[0] ** (len(self._shape) / 4 - 0.5) / 2)
            left, right = trace.product(0, half), trace.product(1, half)
            return lambda start, stop: left(start, stop) + right(start, stop) + mean
        if isinstance(probe, LaplacianProbe):
            return self._laplacian(probe, mean)
        if isinstance(probe, PowerProbe | TraceProbe | DenseProbe):
            return self._join(probe, _LastMode).answer(probe, mean)
        if isinstance(probe, ModeProbe | GradientProbe):
            return self._join(probe, Fibres).answer(probe, mean)
        if isinstance(probe, TraceMatrixProbe):
            self._join(probe)
            spread = np.array([self._shape[0] ** (len(self._shape) / 4 - 0.5)])
            return lambda start, stop: normals(self._key, start, stop, mean.size, weights=spread, mean=mean)
        if isinstance(probe, EntriesProbe):
            self._join(probe)
            return lambda start, stop: normal_columns(self._key, start, stop, probe.start, mean)
        raise InputError(f"a matrix-free stream cannot answer a {type(probe).__name__}; use a dense stream")
