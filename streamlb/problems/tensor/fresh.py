"""Matrix-free answers to probes that change with every sample, in a run of one pass.

No sample is met twice, so an answer is the signal's contraction plus fresh Gaussian noise, with no history. The noise
depends only on the probe and the sample's number.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...model._numba.intrinsics import window
from ...model._numba.jit import kernel
from ...model.coins import derive
from ...model.data import rank_one
from ...model.data.answers import Law, Oracle, borrowed
from ...model.data.contractions import (
    GRADIENT,
    JOINT,
    LAPLACIAN,
    MODE,
    POWER,
    RANGE,
    SYMMETRIC_TRACE,
    TRACE,
    TRACE_MATRIX,
    Request,
    entries_of,
    entry_at,
    member,
    part,
    single_size,
    zeroed,
)
from ...model.data.probes import read_only
from ...model.errors import InputError
from ...model.state.rounding import all_finite
from ...model.vectors import inner, length, length_from, unit
from ..gaussian import keyed_normal, memo_words, next_normals

_REMEMBERED = 4096
"""For this many places in an answer, the signal's entry that was last read there is kept."""
_SYMMETRISED = (GRADIENT, LAPLACIAN)
_MOST_DRAWN = 2**24
_JOINT_NOISE = 2**62
"""Where in the stream of normals those for several probes begin, far past those for single ones."""
_MODES = 64
"""Room for two numbers a mode. The work array holds these, the remembered entries, and then the memo of normals."""


@kernel(inline=True)
def laplacian_spreads(d: int, k: int) -> tuple[float, float]:
    """The standard deviations of a `LaplacianProbe`'s noise across its unit vector, and along it.

    Each is the norm of the symmetric tensor of a polynomial |z|^(2p) h(z), where h has degree 1 or 2. If h is harmonic
    of degree n, the j-th factor |z|² multiplies the squared norm by 2j (2j + 2n + d - 2) / ((2j + n) (2j + n - 1)).
    """
    n, harmonic, radial = 2 - k % 2, 1.0, 1.0 / d
    for j in range(1, (k - 1) // 2 + 1):
        harmonic *= 2 * j * (2 * j + 2 * n + d - 2) / ((2 * j + n) * (2 * j + n - 1))
        radial *= (2 * j + d) / (2 * j + 1)
    if k % 2:
        return math.sqrt(harmonic), math.sqrt(harmonic)
    return math.sqrt(harmonic / 2), math.sqrt(harmonic * (1 - 1 / d) + radial)


@kernel(inline=True)
def _covariances(a: Request, b: Request, d: int, k: int) -> tuple[float, float]:
    """Of two answers' noises at the same unit vectors: for one direction across the vector, and along it.

    Each probe may trace the sample, and may symmetrise it. The covariance is the variance of a probe that traces if
    both do, and that symmetrises if either does.
    """
    if a.kind == MODE:
        return 1.0 if a.mode == b.mode else 0.0, 1.0
    traced, symmetrised = min(a.kind, b.kind) >= TRACE, a.kind in _SYMMETRISED or b.kind in _SYMMETRISED
    if traced and symmetrised:
        across, along = laplacian_spreads(d, k)
        return across * across, along * along
    along = float(d) ** ((k - 1) // 2) if traced else 1.0
    return along / (k if symmetrised else 2 if SYMMETRIC_TRACE in (a.kind, b.kind) else 1), along


@kernel(inline=True)
def _noise(law: Law, first: int, count: int) -> np.ndarray:
    start = _MODES + 2 * _REMEMBERED
    return next_normals(law.key, first, count, window(law.work, start, (law.work.size - start,), np.float64))


@kernel(fastmath={"reassoc", "contract"}, inline=True)
def _with_vector(request: Request, law: Law, i: int, out: np.ndarray) -> None:
    """The noise for a probe of one vector or none, and the spike if it is symmetric, which shares its two loops."""
    kind, k, d = request.kind, law.sides.size, out.size
    v, noise = part(law.factors, 0, d), _noise(law, i * d, d)
    u = part(request.numbers, 0, d) if request.numbers.size else v  # with none, any unit vector gives the same
    square = along_spike = along_noise = 0.0
    for j in range(d):
        square += u[j] * u[j]
        along_spike += u[j] * v[j]
        along_noise += u[j] * noise[j]
    size = length_from(square, u)
    across, radial = size ** (k - 1) if kind <= GRADIENT else size, 0.0
    if kind != POWER:  # a power probe's noise is alike in all directions, so it skips these slow roots and quotients
        variances = _covariances(request, request, d, k)
        across, along = across * math.sqrt(variances[0]), across * math.sqrt(variances[1])
        radial = (along - across) / size * (along_noise / size) if along != across else 0.0
    signal = law.snr * (along_spike ** (k - 1) if kind in (POWER, GRADIENT) else along_spike) * law.symmetric
    for j in range(d):
        out[j] = signal * v[j] + across * noise[j] + radial * u[j]


@kernel(fastmath={"reassoc", "contract"}, inline=True)
def _of_mode(request: Request, law: Law, i: int, out: np.ndarray) -> None:
    """One loop over each mode's vector serves both the spike and the noise."""
    signal, spread, start, own, longest = law.snr, 1.0, 0, 0, 0
    for m in range(law.sides.size):
        side, square, along_spike = law.sides[m], 0.0, 0.0
        u, v = part(request.numbers, start, side), part(law.factors, start, side)
        if m == request.mode:
            own, spread = start, spread if all_finite(u) else math.nan
        else:
            for j in range(side):
                square += u[j] * u[j]
                along_spike += u[j] * v[j]
            signal, spread = signal * along_spike, spread * length_from(square, u)
        start, longest = start + side, max(longest, side)
    v, noise = part(law.factors, own, out.size), _noise(law, i * longest, longest)
    for j in range(out.size):
        out[j] = signal * v[j] + spread * noise[j]


@kernel(inline=True)
def _of_entries(request: Request, law: Law, i: int, out: np.ndarray) -> None:
    """The noise is keyed by the entry, so a repeated index gets the same number."""
    key, signals = derive(law.key, i), window(law.work, _MODES, (_REMEMBERED,), np.float64)
    after = window(law.work, _MODES + _REMEMBERED, (_REMEMBERED,), np.int64)  # 1 + the index, so that 0 is none
    for j in range(out.size):
        out[j] = keyed_normal(key, entry_at(request, j))
    for j in range(out.size):
        index, place = entry_at(request, j), j & (_REMEMBERED - 1)
        if after[place] != index + 1:
            after[place], signals[place] = index + 1, law.snr * rank_one.entry_of(law.factors, law.sides, index)
        out[j] += signals[place]


@kernel
def _of_wide(request: Request, law: Law, i: int, out: np.ndarray) -> None:
    """A probe whose vector or answer spans several modes."""
    rank_one.of_rank_one(request, law.sides, law.factors, out)
    traced = math.sqrt(law.sides[0]) ** (law.sides.size // 2 - 1)
    key, spread = derive(law.key, i), traced if request.kind == TRACE_MATRIX else length(request.numbers)
    for j in range(out.size):
        out[j] = law.snr * out[j] + spread * keyed_normal(key, j)


@kernel(inline=True)
def _shared_vectors(joint: Request, k: int) -> tuple[bool, np.ndarray]:
    """Whether the members all probe at one vector, or are all `ModeProbe`s at the same vectors; and those."""
    first = member(joint, 0)
    shared, vectors = joint.stop <= k + 1, first.numbers
    for p in range(joint.stop):
        one = member(joint, p)
        shared &= one.kind <= MODE and (one.kind == MODE) == (first.kind == MODE)
        vectors = vectors if vectors.size else one.numbers
        for j in range(one.numbers.size if shared else 0):
            shared &= one.numbers[j] == vectors[j]
    return shared, vectors


@kernel(inline=True)
def _factor_row(factor: np.ndarray, p: int) -> None:
    """Turn row p of a covariance matrix, which may be singular, into that of its Cholesky factor."""
    for q in range(p + 1):
        rest = factor[p, q] - inner(factor[p, :q], factor[q, :q])
        if q < p:
            factor[p, q] = rest / factor[q, q] if factor[q, q] else 0.0
        else:
            factor[p, p] = math.sqrt(rest) if rest > 1e-13 * factor[p, p] else 0.0


@kernel(fastmath={"reassoc", "contract"})
def _at_shared_vectors(joint: Request, vectors: np.ndarray, law: Law, i: int, out: np.ndarray) -> None:
    """Each member draws a normal vector. Their parts across the probes' vector are mixed, and so are those along it."""
    sides, k, count, longest = law.sides, law.sides.size, joint.stop, 0
    for m in range(k):
        longest = max(longest, sides[m])
    normals = _noise(law, _JOINT_NOISE + i * (k + 1) * longest, count * longest)
    across, along, radial, done = np.empty((count, count)), np.empty((count, count)), np.empty(count), 0
    for p in range(count):
        one = member(joint, p)
        answer, u, scale, start = zeroed(out, done, single_size(one, sides)), vectors, 1.0, 0
        for m in range(k if one.kind == MODE else 0):
            vector, start = part(vectors, start, sides[m]), start + sides[m]
            u, scale = (vector, scale) if m == one.mode else (u, scale * length(vector))
        size, degree = length(u), k - 1 if one.kind <= GRADIENT else 1
        if one.kind != MODE and one.numbers.size:
            scale = size**degree
        inverse, drawn, radial[p] = 1 / size if size else 0.0, normals[p * longest :], 0.0
        for j in range(u.size):
            radial[p] += inverse * u[j] * drawn[j]
        for q in range(p + 1):
            across[p, q], along[p, q] = _covariances(one, member(joint, q), sides[0], k)
        _factor_row(across, p)
        _factor_row(along, p)
        for q in range(p + 1):
            weight, drawn = scale * across[p, q], normals[q * longest :]
            for j in range(answer.size if weight else 0):
                answer[j] += weight * drawn[j]
        outwards = scale * inverse * (inner(along[p, : p + 1], radial) - inner(across[p, : p + 1], radial))
        for j in range(u.size):
            answer[j] += outwards * u[j]
        if law.symmetric and one.kind != MODE:
            signal = law.snr * (inner(u, law.factors) if one.numbers.size else 1.0) ** degree
            for j in range(answer.size):
                answer[j] += signal * law.factors[j]
        else:
            rank_one.add_factors(one, sides, law.factors, law.snr, law.work, answer)
        done += answer.size


@kernel
def _of_whole_sample(joint: Request, law: Law, i: int, out: np.ndarray) -> None:
    """Probes with nothing in common meet the spike, and then the noise one fibre at a time, as rank-one tensors."""
    sides, last, key = law.sides, law.sides[-1], derive(law.key, i)
    count = entries_of(sides, 0, sides.size)
    if count > _MOST_DRAWN:
        raise InputError(
            "these probes of one sample can be answered only by drawing all of it, and it has more than 2^24 entries; "
            "give them all the same vectors, or use a smaller d"
        )
    room, total = np.empty(out.size + law.factors.size), zeroed(out, 0, out.size)
    factors, weight = law.factors, law.snr
    for fibre in range(count // last + 1):
        done = 0
        for p in range(joint.stop):
            size = single_size(member(joint, p), sides)
            rank_one.of_rank_one(member(joint, p), sides, factors, window(room, done, (size,), np.float64))
            done += size
        for j in range(done):
            total[j] += weight * room[j]
        drawn, start, rest = zeroed(room, done, factors.size), 0, fibre
        for m in range(sides.size - 1):
            drawn[start + rest % sides[m]], start, rest = 1.0, start + sides[m], rest // sides[m]
        for j in range(last):
            drawn[start + j] = keyed_normal(key, fibre * last + j)
        factors, weight = part(drawn, 0, drawn.size), 1.0


@kernel
def _answer(request: Request, law: Law, row: np.ndarray, out: np.ndarray) -> bool:
    i, kind, law, out = int(row[0]), request.kind, borrowed(law), window(out, 0, out.shape, np.float64)
    if kind <= LAPLACIAN:
        _with_vector(request, law, i, out)
        if not law.symmetric:
            rank_one.add_factors(request, law.sides, law.factors, law.snr, law.work, out)
    elif kind == MODE:
        _of_mode(request, law, i, out)
    elif kind == JOINT:
        shared, vectors = _shared_vectors(request, law.sides.size)
        if shared:
            _at_shared_vectors(request, vectors, law, i, out)
        else:
            _of_whole_sample(request, law, i, out)
    elif kind >= RANGE:
        _of_entries(request, law, i, out)
    else:
        _of_wide(request, law, i, out)
    return all_finite(out)


def fresh_oracle(key: np.uint64, factors: Sequence[np.ndarray], snr: float) -> Oracle:
    """For the samples snr · factors[0] ⊗ ... ⊗ factors[k - 1] + W, given as rows that hold only their numbers."""
    sides, symmetric = [len(factor) for factor in factors], all(factor is factors[0] for factor in factors)
    units = [unit(factor) if np.any(factor) else np.eye(1, len(factor))[0] for factor in factors]
    strength = snr * math.prod(float(a @ b) for a, b in zip(factors, units, strict=True))
    work = np.zeros(_MODES + 2 * _REMEMBERED + memo_words((len(sides) + 1) * max(sides)))
    law = Law(read_only(sides, np.int64), work, read_only(np.concatenate(units)), strength, key, symmetric)
    return Oracle(_answer, law)
