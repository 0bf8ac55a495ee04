"""Probes: the linear contractions through which an algorithm reads a tensor sample.

A probe is small and factored. On dense samples the engine contracts each one. A matrix-free stream draws
the contraction from its exact law, and never forms a sample.
"""

import functools
import hashlib
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from ..validate import one_of, whole
from . import contractions, rank_one
from .contractions import JOINT, Request


def read_only(values: Any, dtype: Any = np.float64) -> np.ndarray:
    """A read-only, C-ordered view or copy. Kernels are compiled once if all their inputs are of this kind."""
    view = np.asarray(values, dtype, order="C")
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


def outer(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """The flattened outer product."""
    return functools.reduce(lambda a, b: np.multiply.outer(a, b).ravel(), vectors, np.ones(1))


def _numbers(name: str, value: Any) -> np.ndarray:
    array = np.array(value)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise InputError(f"a probe's {name} holds {array!r}; give finite real numbers")
    return read_only(array)


NO_NUMBERS, NO_INDICES = read_only([]), read_only([], np.int64)


def _request(kind: int, numbers: np.ndarray = NO_NUMBERS, lengths: Sequence[int] = (), **rest: Any) -> Request:
    outline = contractions.outline_of(read_only(lengths, np.int64), len(lengths))
    return Request(kind, numbers.ravel(), outline, NO_INDICES, 0, 0, 0)._replace(**rest)


def _sketch(value: Any) -> str:
    """A probe's argument, in which real arrays are known by their shapes."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(_sketch, value))}]"
    return f"<shape {value.shape}>" if isinstance(value, np.ndarray) and value.dtype == float else str(value)


class Probe:
    """A linear map from a tensor sample to a vector. The set of probes is closed: use one of the subclasses."""

    _request: Request
    _rule: ClassVar[str]
    """What the probe needs of a sample."""

    @functools.cached_property
    def _identity(self) -> tuple[object, ...]:
        parts = self._request
        return tuple(hashlib.sha256(part.data).digest() if isinstance(part, np.ndarray) else part for part in parts)

    def __repr__(self) -> str:
        given = (f"{name}={_sketch(value)}" for name, value in vars(self).items() if not name.startswith("_"))
        return f"{type(self).__name__}({', '.join(given)})"

    def output_size(self, shape: tuple[int, ...]) -> int:
        """The length of the contraction of a sample of this shape, which must suit the probe."""
        size = contractions.answer_size(self._request, read_only(shape, np.int64))
        if size == contractions.UNSUITED:
            raise InputError(f"{self!r} cannot read a sample of shape {shape}; it needs {self._rule}")
        return int(size)

    def contract(self, block: np.ndarray) -> np.ndarray:
        """The contraction of each sample of a block."""
        shape = block.shape[1:]
        out, rows = np.empty((len(block), self.output_size(shape))), read_only(block).reshape(-1, math.prod(shape))
        contractions.of_block(self._request, read_only(shape, np.int64), rows, out)
        return out

    def of_rank_one(self, factors: Sequence[np.ndarray]) -> np.ndarray:
        """The contraction of the outer product of `factors`."""
        shape, joined = tuple(map(len, factors)), read_only(np.concatenate(factors))
        out = np.empty(self.output_size(shape))
        rank_one.of_rank_one(self._request, read_only(shape, np.int64), joined, out)
        return out


def identity(probe: Probe) -> tuple[object, ...]:
    """A short key that is equal for probes that are the same."""
    return probe._identity


class DenseProbe(Probe):
    """X{psi, ·} of iteration (8), for any array psi of order k - 1."""

    _rule = "psi to match all but the sample's last mode"

    def __init__(self, psi: Any) -> None:
        self.tensor = _numbers("psi", psi)
        self._request = _request(contractions.DENSE, self.tensor, self.tensor.shape)


class _OfVector(Probe):
    _kind: int
    _rule = "at least two modes, each as long as its vector"

    def __init__(self, u: Any) -> None:
        self.u: Any = None if u is None else _numbers("vector", u)
        self._request = _request(self._kind) if self.u is None else _request(self._kind, self.u, self.u.shape)


class PowerProbe(_OfVector):
    """X{u ⊗ ... ⊗ u, ·}, as in the tensor power method."""

    _kind = contractions.POWER


class GradientProbe(_OfVector):
    """The gradient in u of ⟨X, u ⊗ ... ⊗ u⟩ / k. It is `PowerProbe` applied to the symmetrised sample."""

    _kind = contractions.GRADIENT


class TraceProbe(_OfVector):
    """The partial trace, which pairs off the leading modes.

    For even order it leaves a matrix M, and the probe is X{I ⊗ ... ⊗ I ⊗ u, ·} = Mᵀu, or (M + Mᵀ)u / 2 if
    `symmetrize`. For odd order it leaves a vector, and takes no `u`.
    """

    _rule = "at least two modes of equal length, and a vector of that length for even order, but none for odd"

    def __init__(self, u: Any = None, symmetrize: bool = False) -> None:
        self.symmetrize = one_of("symmetrize", symmetrize, (False, True)) and u is not None
        self._kind = contractions.SYMMETRIC_TRACE if self.symmetrize else contractions.TRACE
        super().__init__(u)


class LaplacianProbe(_OfVector):
    """`TraceProbe` applied to the symmetrised sample: the mean of the partial traces over every order of the modes.

    It is the direction that the gradient of ⟨X, u ⊗ ... ⊗ u⟩ takes when that is smoothed very widely. It keeps all
    of a symmetric spike, and at k = 4 and large d its noise has a twelfth of the variance of `TraceProbe`'s.
    """

    _kind, _rule = contractions.LAPLACIAN, TraceProbe._rule

    def __init__(self, u: Any = None) -> None:
        super().__init__(u)


class MatrixProbe(Probe):
    """Mat(X) v, or Mat(X)ᵀ v if `transpose`. The rows of Mat(X) run over the first k // 2 modes, as in (10)."""

    _rule = "at least two modes, and an entry for each column of the matrix, or for each row if it is transposed"

    def __init__(self, v: Any, transpose: bool = False) -> None:
        self.v = _numbers("vector", v).ravel()
        self.transpose = one_of("transpose", transpose, (False, True))
        self._request = _request(contractions.TRANSPOSED if transpose else contractions.MATRIX, self.v)

    @staticmethod
    def sides(shape: tuple[int, ...]) -> tuple[int, int]:
        """The numbers of rows and columns of Mat(X)."""
        return math.prod(shape[: len(shape) // 2]), math.prod(shape[len(shape) // 2 :])


class ModeProbe(Probe):
    """Every mode but `mode` is contracted with its own vector, as in alternating power iteration.

    `vectors` has one vector for each mode, as a sequence or as the rows of an array. That of `mode` is not used.
    """

    _rule = "a vector for each mode, as long as that mode"

    def __init__(self, vectors: Sequence[Any] | np.ndarray, mode: int) -> None:
        self.vectors = tuple(_numbers("vector", vector) for vector in vectors)
        self.mode = whole("mode", mode, 0, len(self.vectors) - 1)
        lengths = [vector.size if vector.ndim == 1 else 0 for vector in self.vectors]
        joined = read_only(np.concatenate(self.vectors, axis=None))
        self._request = _request(contractions.MODE, joined, lengths, mode=self.mode)


class TraceMatrixProbe(Probe):
    """The whole partial-trace matrix X{I ⊗ ... ⊗ I, ·, ·} of a sample of even order, row after row."""

    _rule = "an even number of modes of equal length"

    def __init__(self) -> None:
        self._request = _request(contractions.TRACE_MATRIX)


class EntriesProbe(Probe):
    """Entries `start` to `stop - 1` of the sample, counted in C order."""

    _rule = "all its entries to lie within the sample"

    def __init__(self, start: int, stop: int) -> None:
        self.start = whole("start", start, 0, 2**62)
        self.stop = whole("stop", stop, self.start + 1, 2**62)
        self._request = _request(contractions.RANGE, start=self.start, stop=self.stop)


class IndexProbe(Probe):
    """The sample's entries at `indices`, counted in C order. An index may be repeated, and gives the same number.

    A `probe` that returns it is called for each sample.
    """

    _rule = EntriesProbe._rule

    def __init__(self, indices: Any) -> None:
        array = np.array(indices)
        if array.dtype.kind not in "iu" or array.ndim != 1 or not array.size or array.min() < 0:
            raise InputError(f"indices={array!r} is not allowed; give a vector of one or more integers, from 0 up")
        self.indices = read_only(array, np.int64)
        self._request = _request(contractions.INDEXED, indices=self.indices)


class JointProbe(Probe):
    """Several probes of one sample, whose answers lie end to end. A `probe` hook asks for it with a tuple or a list."""

    def __init__(self, members: tuple[Probe, ...]) -> None:
        self.members = members
        numbers, indices = contractions.join(tuple(member._request for member in members))
        self._request = _request(JOINT, read_only(numbers), indices=read_only(indices, np.int64), stop=len(members))

    def output_size(self, shape: tuple[int, ...]) -> int:
        return sum(member.output_size(shape) for member in self.members)


class ReducedProbe(Probe):
    """A `MatrixProbe` whose answer is reduced further, mode by mode. It serves a whole pass.

    `rest` has an item for each mode that the product leaves: how many leading entries to keep, or a vector to
    contract it with. Since only the matrix is read, a matrix-free stream can answer any sequence of these.
    """

    def __init__(self, v: Any, transpose: bool, sides: tuple[int, ...], rest: Sequence[int | np.ndarray]) -> None:
        self.product, self._sides, self._rest = MatrixProbe(v, transpose), sides, rest
        self._identity = (identity(self.product), *(np.asarray(item).tobytes() for item in rest))

    def reduce(self, products: np.ndarray) -> np.ndarray:
        """The answers, given those of `product`, one to a row."""
        tensors = products.reshape(-1, *self._sides)
        for item in self._rest:
            tensors = np.moveaxis(tensors, 1, -1)
            tensors = tensors[..., :item] if isinstance(item, int) else (tensors * item).sum(axis=-1, keepdims=True)
        return np.ascontiguousarray(tensors.reshape(len(products), -1))

    def output_size(self, shape: tuple[int, ...]) -> int:
        return math.prod(item for item in self._rest if isinstance(item, int))

    def contract(self, block: np.ndarray) -> np.ndarray:
        return self.reduce(self.product.contract(block))


def as_probe(returned: Any) -> Probe:
    """What a `probe` hook returned, as one probe."""
    members = tuple(returned) if isinstance(returned, tuple | list) and returned else (returned,)
    for member in members:
        if not isinstance(member, Probe):
            raise InputError(
                f"probe returned a {type(member).__name__}; return a probe, such as sl.PowerProbe(state.u), "
                "or a tuple of probes"
            )
    return returned if isinstance(returned, Probe) else JointProbe(members)


def picks_indices(probe: Probe | None) -> bool:
    """Whether it is, or holds, an `IndexProbe`."""
    return any(isinstance(member, IndexProbe) for member in getattr(probe, "members", [probe]))
