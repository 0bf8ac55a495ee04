"""Probes: the one linear contraction through which an algorithm reads each tensor sample in a pass.

A probe is small and factored. On dense samples the engine contracts each one. A matrix-free stream draws
the contraction from its exact law, and never forms a sample.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from .errors import InputError
from .jit import kernel
from .validate import one_of


@kernel
def _contract_front(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.zeros((block.shape[0], block.shape[2]))
    for i in range(block.shape[0]):
        for a in range(weights.size):
            weight, row, total = weights[a], block[i, a], out[i]
            if weight != 0.0:
                for b in range(row.size):
                    total[b] += weight * row[b]
    return out


@kernel(fastmath={"reassoc"})
def _contract_back(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty((block.shape[0], block.shape[1]))
    for i in range(block.shape[0]):
        for a in range(block.shape[1]):
            total, row = 0.0, block[i, a]
            for b in range(row.size):
                total += weights[b] * row[b]
            out[i, a] = total
    return out


def contract_front(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Contract each sample's leading modes with `weights`.

    A matrix product over the block would make a row's last bits depend on its place in the block.
    """
    return np.asarray(_contract_front(block.reshape(len(block), weights.size, -1), weights.ravel()))


def contract_back(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Contract each sample's trailing modes with `weights`."""
    return np.asarray(_contract_back(block.reshape(len(block), -1, weights.size), weights.ravel()))


def outer(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """The flattened outer product."""
    return functools.reduce(lambda a, b: np.multiply.outer(a, b).ravel(), vectors, np.ones(1))


def _numbers(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise InputError(f"a probe's {name} holds {array!r}; give finite real numbers")
    return array.astype(np.float64, order="C")


class Probe(ABC):
    """A linear map from a tensor sample to a vector. The set of probes is closed: use one of the subclasses."""

    @abstractmethod
    def output_size(self, shape: tuple[int, ...]) -> int:
        """The length of the contraction of a sample of this shape, which must suit the probe."""

    @abstractmethod
    def contract(self, block: np.ndarray) -> np.ndarray:
        """The contraction of each sample of a block."""

    @abstractmethod
    def of_rank_one(self, factors: Sequence[np.ndarray]) -> np.ndarray:
        """The contraction of the outer product of `factors`."""

    def _require(self, suits: bool, shape: tuple[int, ...], rule: str) -> None:
        if not suits:
            raise InputError(f"{type(self).__name__} cannot read a sample of shape {shape}; {rule}")


class PsiProbe(Probe):
    """X{psi, ·} of iteration (8): every mode but the last is contracted with the tensor psi."""

    @abstractmethod
    def psi(self, shape: tuple[int, ...]) -> np.ndarray:
        """psi, flattened."""

    @abstractmethod
    def against(self, factors: Sequence[np.ndarray]) -> float:
        """The inner product of psi with the outer product of `factors`."""

    def contract(self, block: np.ndarray) -> np.ndarray:
        return contract_front(block, self.psi(block.shape[1:]))

    def of_rank_one(self, factors: Sequence[np.ndarray]) -> np.ndarray:
        return self.against(factors[:-1]) * factors[-1]


class DenseProbe(PsiProbe):
    """X{psi, ·} for any array psi of order k - 1."""

    def __init__(self, psi: Any) -> None:
        self.tensor = _numbers("psi", psi)

    def output_size(self, shape: tuple[int, ...]) -> int:
        rule = f"psi has shape {self.tensor.shape}, and must match all but the sample's last mode"
        self._require(len(shape) > 0 and self.tensor.shape == shape[:-1], shape, rule)
        return shape[-1]

    def psi(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.tensor.ravel()

    def against(self, factors: Sequence[np.ndarray]) -> float:
        return float(self.tensor.ravel() @ outer(factors))


class PowerProbe(PsiProbe):
    """X{u ⊗ ... ⊗ u, ·}, as in the tensor power method."""

    def __init__(self, u: Any) -> None:
        self.u = _numbers("vector", u)

    def output_size(self, shape: tuple[int, ...]) -> int:
        rule = f"it needs at least two modes, each as long as its vector, which has shape {self.u.shape}"
        self._require(len(shape) >= 2 and all((side,) == self.u.shape for side in shape), shape, rule)
        return shape[-1]

    def psi(self, shape: tuple[int, ...]) -> np.ndarray:
        return outer([self.u] * (len(shape) - 1))

    def against(self, factors: Sequence[np.ndarray]) -> float:
        return math.prod(float(self.u @ factor) for factor in factors)


class TraceProbe(PsiProbe):
    """The partial trace, which pairs off the leading modes.

    For even order it leaves a matrix M, and the probe is X{I ⊗ ... ⊗ I ⊗ u, ·} = Mᵀu, or (M + Mᵀ)u / 2 if
    `symmetrize`. For odd order it leaves a vector, and takes no `u`.
    """

    def __init__(self, u: Any = None, symmetrize: bool = False) -> None:
        self.u = None if u is None else _numbers("vector", u)
        self.symmetrize = one_of("symmetrize", symmetrize, (False, True)) and u is not None

    def output_size(self, shape: tuple[int, ...]) -> int:
        self._require(len(shape) >= 2 and len(set(shape)) == 1, shape, "it needs at least two modes of equal length")
        given, wanted = None if self.u is None else self.u.shape, None if len(shape) % 2 else shape[:1]
        self._require(given == wanted, shape, "give a vector of the same length for even order, and none for odd")
        return shape[-1]

    @staticmethod
    def _identities(shape: tuple[int, ...]) -> list[np.ndarray]:
        return [np.eye(shape[0]).ravel() for _ in range((len(shape) - 1) // 2)]

    def psi(self, shape: tuple[int, ...]) -> np.ndarray:
        return outer(self._identities(shape) + ([] if self.u is None else [self.u]))

    def against(self, factors: Sequence[np.ndarray]) -> float:
        paired = math.prod(float(a @ b) for a, b in zip(factors[::2], factors[1::2], strict=False))
        return paired if self.u is None else paired * float(self.u @ factors[-1])

    def contract(self, block: np.ndarray) -> np.ndarray:
        if self.u is None or not self.symmetrize:
            return super().contract(block)
        matrices = contract_front(block, outer(self._identities(block.shape[1:])))
        return np.asarray((contract_front(matrices, self.u) + contract_back(matrices, self.u)) / 2)

    def of_rank_one(self, factors: Sequence[np.ndarray]) -> np.ndarray:
        plain = super().of_rank_one(factors)
        if not self.symmetrize:
            return plain
        return np.asarray((plain + super().of_rank_one([*factors[:-2], factors[-1], factors[-2]])) / 2)


class MatrixProbe(Probe):
    """Mat(X) v, or Mat(X)ᵀ v if `transpose`. The rows of Mat(X) run over the first k // 2 modes, as in (10)."""

    def __init__(self, v: Any, transpose: bool = False) -> None:
        self.v = _numbers("vector", v).ravel()
        self.transpose = one_of("transpose", transpose, (False, True))

    @staticmethod
    def sides(shape: tuple[int, ...]) -> tuple[int, int]:
        """The numbers of rows and columns of Mat(X)."""
        return math.prod(shape[: len(shape) // 2]), math.prod(shape[len(shape) // 2 :])

    def output_size(self, shape: tuple[int, ...]) -> int:
        rows, columns = self.sides(shape)
        rule = f"it needs at least two modes, and a vector that suits a {rows} x {columns} matrix, not {self.v.size}"
        self._require(len(shape) >= 2 and self.v.size == (rows if self.transpose else columns), shape, rule)
        return columns if self.transpose else rows

    def contract(self, block: np.ndarray) -> np.ndarray:
        return (contract_front if self.transpose else contract_back)(block, self.v)

    def of_rank_one(self, factors: Sequence[np.ndarray]) -> np.ndarray:
        left, right = outer(factors[: len(factors) // 2]), outer(factors[len(factors) // 2 :])
        return np.asarray((left @ self.v) * right if self.transpose else (right @ self.v) * left)
