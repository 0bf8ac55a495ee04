"""The arithmetic of every probe, on one dense sample.

A probe reaches these kernels as a `Request`, whether it was made in Python for a pass or in compiled code for a sample.
"""

from typing import Any, NamedTuple

import numpy as np

from .._numba.intrinsics import read_window, window
from .._numba.jit import kernel
from ..vectors import inner

# The kinds of probe, in an order that the kernels rely on. The first six answer a rank-one tensor with its factors.
POWER, GRADIENT, TRACE, SYMMETRIC_TRACE, LAPLACIAN, MODE = range(6)
DENSE, MATRIX, TRANSPOSED, TRACE_MATRIX = range(6, 10)
RANGE, INDEXED, JOINT = range(10, 13)
UNSUITED = -1
_COUNTLESS = 2**62


class Request(NamedTuple):
    """A probe of any kind, in one form that compiled code can hold. Its arrays are flat and read-only."""

    kind: int
    numbers: np.ndarray
    """The probe's vectors, end to end."""
    outline: int
    """Stands for the lengths that the vectors had."""
    indices: np.ndarray
    mode: int
    start: int
    stop: int


_ROW = 9


@kernel(inline=True)
def join(members: Any) -> tuple[np.ndarray, np.ndarray]:
    """The `numbers` and `indices` of a `JOINT` request, whose `stop` counts these members.

    Its indices begin with a row for each member: five fields of its own, and where its two arrays lie.
    """
    size, count = 0, _ROW * len(members)
    for one in members:
        size, count = size + one.numbers.size, count + one.indices.size
    numbers, indices = np.empty(size), np.empty(count, np.int64)
    size, count = 0, _ROW * len(members)
    for p, one in enumerate(members):
        row = one.kind, one.outline, one.mode, one.start, one.stop, size, one.numbers.size, count, one.indices.size
        for j in range(_ROW):
            indices[_ROW * p + j] = row[j]
        for j in range(one.numbers.size):
            numbers[np.uint64(size + j)] = one.numbers[j]
        for j in range(one.indices.size):
            indices[count + j] = one.indices[j]
        size, count = size + one.numbers.size, count + one.indices.size
    return numbers, indices


@kernel(inline=True)
def member(joint: Request, p: int) -> Request:
    """Member p of a `JOINT` request."""
    row = read_window(joint.indices, _ROW * p, (_ROW,), np.int64)
    numbers, indices = part(joint.numbers, row[5], row[6]), read_window(joint.indices, row[7], (row[8],), np.int64)
    return Request(row[0], numbers, row[1], indices, row[2], row[3], row[4])


@kernel(inline=True)
def extend_outline(outline: int, length: int) -> int:
    """The outline after one more length."""
    return outline * 0x1E3779B97F4A7C15 + length + 1


@kernel(inline=True)
def outline_of(lengths: Any, count: int) -> int:
    """A hash of the first `count` lengths, which costs no allocation as a list of them would."""
    outline = 0
    for m in range(count):
        outline = extend_outline(outline, lengths[m])
    return outline


@kernel(inline=True)
def entries_of(sides: Any, first: int, stop: int) -> int:
    """The product of the sides of modes `first` to `stop - 1`, or 2^62 if that is less."""
    count = 1
    for m in range(first, stop):
        count = count * sides[m] if float(count) * sides[m] < _COUNTLESS else _COUNTLESS
    return count


@kernel(inline=True)
def answer_size(request: Request, sides: Any) -> int:
    """The length of the answer for a sample of this shape, or `UNSUITED`. No other kernel checks anything."""
    return _joint_size(request, sides) if request.kind == JOINT else single_size(request, sides)


@kernel
def _joint_size(joint: Request, sides: Any) -> int:
    total = 0
    for p in range(joint.stop):
        size = single_size(member(joint, p), sides)
        if size == UNSUITED:
            return UNSUITED
        total += size
    return total if total else UNSUITED


@kernel(inline=True)
def single_size(request: Request, sides: Any) -> int:
    """`answer_size` for a request that is not `JOINT`."""
    kind, k, given = request.kind, len(sides), request.numbers.size
    cubical, total = k >= 2, 0
    for m in range(k):
        cubical, total = cubical and sides[m] == sides[0], total + sides[m]
    if kind <= LAPLACIAN:
        vectors = 0 if kind >= TRACE and k % 2 else 1
        suits = cubical and request.outline == outline_of(sides, vectors) and given == vectors * sides[0]
        return sides[0] if suits else UNSUITED
    if kind == MODE:
        suits = 0 <= request.mode < k and request.outline == outline_of(sides, k) and given == total
        return sides[request.mode] if suits else UNSUITED
    if kind == DENSE:
        suits = k >= 1 and request.outline == outline_of(sides, k - 1) and given == entries_of(sides, 0, k - 1)
        return sides[k - 1] if suits else UNSUITED
    if kind in (MATRIX, TRANSPOSED):
        rows, columns = entries_of(sides, 0, k // 2), entries_of(sides, k // 2, k)
        read, left = (columns, rows) if kind == MATRIX else (rows, columns)
        return left if k >= 2 and given == read else UNSUITED
    if kind == TRACE_MATRIX:
        return sides[0] ** 2 if cubical and k % 2 == 0 else UNSUITED
    count = entries_of(sides, 0, k)
    if kind == RANGE:
        return request.stop - request.start if 0 <= request.start < request.stop <= count else UNSUITED
    suits = request.indices.size > 0
    for j in range(request.indices.size):
        suits &= (request.indices[j] >= 0) & (request.indices[j] < count)
    return request.indices.size if suits else UNSUITED


@kernel(inline=True)
def entry_at(request: Request, j: int) -> int:
    """The entry of the sample that is number j of the answer, for a probe that picks entries."""
    return request.indices[j] if request.kind == INDEXED else request.start + j


@kernel(inline=True)
def part(numbers: np.ndarray, start: int, size: int) -> np.ndarray:
    """A read-only slice that costs no checks and no reference count."""
    return read_window(numbers, start, (size,), np.float64)


@kernel(inline=True)
def zeroed(work: np.ndarray, start: int, size: int) -> np.ndarray:
    """A slice to write in, filled with zeros."""
    room = window(work, start, (size,), np.float64)
    for j in range(size):
        room[j] = 0.0
    return room


@kernel
def outer_of(
    vectors: np.ndarray, shared: bool, sides: np.ndarray, first: int, stop: int, out: np.ndarray
) -> np.ndarray:
    """The outer product of the vectors of modes `first` to `stop - 1`, written at the front of `out`.

    The modes' vectors lie end to end, unless all are one `shared` vector.
    """
    out[0], size, start = 1.0, 1, 0
    for m in range(stop):
        side = sides[m]
        if m >= first:
            vector = part(vectors, start, side)
            for p in range(size - 1, -1, -1):
                weight, row = out[p], window(out, p * side, (side,), np.float64)
                for j in range(side):
                    row[j] = weight * vector[j]
            size *= side
        start += 0 if shared else side
    return part(out, 0, size)


@kernel
def _add_front(tensor: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` the contraction of a flat tensor's leading modes with `weights`."""
    for a in range(weights.size):
        weight, row = weights[a], part(tensor, a * out.size, out.size)
        if weight != 0.0:
            for b in range(out.size):
                out[b] += weight * row[b]


@kernel(fastmath={"reassoc"})
def add_back(tensor: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` the contraction of a flat tensor's trailing modes with `weights`.

    A matrix product would make an entry's last bits depend on its place.
    """
    for a in range(out.size):
        out[a] += inner(weights, part(tensor, a * weights.size, weights.size))


@kernel
def _add_trace(tensor: np.ndarray, side: int, pairs: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Pair off 2 * `pairs` leading modes, contract the next ones with `weights`, and add the rest to `out`."""
    size = weights.size * out.size
    for diagonal in range(side**pairs):
        start, stride = 0, size
        for _ in range(pairs):
            start += diagonal % side * (side + 1) * stride
            diagonal, stride = diagonal // side, stride * side * side
        _add_front(part(tensor, start, size), weights, out)


@kernel(fastmath={"reassoc"})
def _add_gradient(tensor: np.ndarray, sides: np.ndarray, u: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    """Add the gradient of ⟨X, u ⊗ ... ⊗ u⟩. Each round takes the term of the last mode, and contracts that mode."""
    d, rest = u.size, window(work, tensor.size, (tensor.size,), np.float64)
    for order in range(sides.size, 0, -1):
        weights = outer_of(u, True, sides, 0, order - 1, work)
        for p in range(weights.size):
            weight, row, along = weights[p], part(tensor, p * d, d), 0.0
            for j in range(d):
                along += row[j] * u[j]
                out[j] += weight * row[j]
            rest[p] = along
        tensor = part(rest, 0, weights.size)


@kernel
def _laplacian(tensor: np.ndarray, d: int, order: int, work: np.ndarray) -> np.ndarray:
    """Take the mean of the traces over each pair of modes, again and again, until a vector or a matrix is left."""
    used = 0
    while order > 2:
        traced, share = zeroed(work, used, tensor.size // d**2), 2 / (order * (order - 1))
        for first in range(order):
            for second in range(first + 1, order):
                between, after = d ** (second - first - 1), d ** (order - second - 1)
                for p in range(d**first * between):
                    total = window(traced, p * after, (after,), np.float64)
                    start = (p // between * d * between + p % between) * d * after
                    for j in range(d):
                        row = part(tensor, start + j * (between * d + 1) * after, after)
                        for b in range(after):
                            total[b] += share * row[b]
        tensor, used, order = part(traced, 0, traced.size), used + traced.size, order - 2
    return tensor


@kernel
def _symmetric_product(matrix: np.ndarray, u: np.ndarray, out: np.ndarray) -> None:
    """Put (M + Mᵀ) u / 2 in `out`, which holds zeros."""
    _add_front(matrix, u, out)
    add_back(matrix, u, out)
    for j in range(out.size):
        out[j] /= 2


_ONE = np.ones(1)


@kernel(inline=True)
def dense_work(sides: np.ndarray) -> int:
    """Room for two samples, and for the traces of a sample of one entry, which do not shrink."""
    return 2 * entries_of(sides, 0, sides.size) + sides.size


@kernel(inline=True)
def of_dense(request: Request, sides: np.ndarray, tensor: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    """Put the answer for a flat sample in `out`. `work` has `dense_work(sides)` entries."""
    start = 0
    for p in range(request.stop if request.kind == JOINT else 1):
        one = member(request, p) if request.kind == JOINT else request
        size = single_size(one, sides) if request.kind == JOINT else out.size
        _of_single(one, sides, tensor, work, window(out, start, (size,), np.float64))
        start += size


@kernel
def _of_single(request: Request, sides: np.ndarray, tensor: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    kind, numbers, k, out = request.kind, request.numbers, sides.size, zeroed(out, 0, out.size)
    one = part(_ONE, 0, 1)
    if kind == POWER:
        _add_front(tensor, outer_of(numbers, True, sides, 0, k - 1, work), out)
    elif kind == GRADIENT:
        _add_gradient(tensor, sides, numbers, work, out)
        for j in range(out.size):
            out[j] /= k
    elif kind in (TRACE, TRACE_MATRIX):
        _add_trace(tensor, sides[0], (k - 1) // 2, numbers if numbers.size else one, out)
    elif kind == SYMMETRIC_TRACE:
        size = out.size**2
        _add_trace(tensor, sides[0], (k - 1) // 2, one, zeroed(work, 0, size))
        _symmetric_product(part(work, 0, size), numbers, out)
    elif kind == LAPLACIAN and k % 2:
        _add_front(_laplacian(tensor, sides[0], k, work), one, out)
    elif kind == LAPLACIAN:
        _symmetric_product(_laplacian(tensor, sides[0], k, work), numbers, out)
    elif kind == MODE:
        if request.mode:
            size = entries_of(sides, request.mode, k)
            _add_front(tensor, outer_of(numbers, False, sides, 0, request.mode, work), zeroed(work, tensor.size, size))
            tensor = part(work, tensor.size, size)
        add_back(tensor, outer_of(numbers, False, sides, request.mode + 1, k, work), out)
    elif kind in (DENSE, TRANSPOSED):
        _add_front(tensor, numbers, out)
    elif kind == MATRIX:
        add_back(tensor, numbers, out)
    else:
        for j in range(out.size):
            out[j] = tensor[entry_at(request, j)]


@kernel
def of_block(request: Request, sides: np.ndarray, block: np.ndarray, out: np.ndarray) -> None:
    """Put the answer for each row of `block` in that row of `out`."""
    size, length = block.shape[1], out.shape[1]
    work = np.empty(dense_work(sides))
    for i in range(block.shape[0]):
        of_dense(request, sides, part(block, i * size, size), work, window(out, i * length, (length,), np.float64))
