"""A planted problem as plain data: all that the theory needs to know about it."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..model.errors import InputError
from ..model.validate import one_of, real, whole
from ..problems import CCA, Problem, TensorPCA
from ..problems.priors import PRIORS

FAMILIES = ("tpca", "atpca", "ngca", "glm", "cca", "parity")
MAX_ORDER = 64
_DEFINING = ("plant", "truth", "draw", "stream", "_matrix_free_stream", "overlap", "success")
"""The methods that fix a problem's prior, its law and its meaning of success."""


class Law(Protocol):
    """What the theory reads from the non-Gaussian law ν of NGCA and the GLM."""

    def hermite(self, degree: int) -> np.ndarray:
        """E H_t(η) for t = 0 to `degree`, H_t orthonormal, with exact zeros where they vanish."""

    @property
    def chi2(self) -> float:
        """χ²(ν, N(0, 1)), possibly infinite."""

    @property
    def kl(self) -> float:
        """KL(ν, N(0, 1)) in nats, possibly infinite."""

    @property
    def kappa(self) -> float | None:
        """The exponent κ of Assumption 3, or None if the assumption is not known to hold."""


@dataclass(frozen=True)
class Setting:
    """A problem's family, size, signal strength and prior.

    Args:
        family: "tpca", "atpca", "ngca", "glm", "cca" or "parity".
        d: the dimension (of one view for CCA; the paper's D for parity).
        k: the order. Non-sparse parity does not use it.
        snr: the paper's λ (Λ for parity).
        prior: the law of each unit factor: "cube" ({±1/√d}^d), "sphere" or "sparse" (a basis vector).
            For parity, "sparse" is k coordinates, "cube" a uniform subset and "sphere" an unknown basis.
            None stands for a truth that was given and not drawn, about which no floor says anything.
        law: ν, for "ngca" and "glm".
        tensor_estimates: whether an estimate of v ⊗ ... ⊗ v may succeed as well as one of v, as in `TensorPCA`.

    >>> Setting("cca", d=8, k=2, snr=0.25, prior="sparse").bias
    0.39269908169872414
    """

    family: str
    d: int
    k: int
    snr: float
    prior: str | None = "cube"
    law: Law | None = None
    tensor_estimates: bool = False

    def __post_init__(self) -> None:
        one_of("family", self.family, FAMILIES)
        one_of("prior", self.prior, (*PRIORS, None))
        d = whole("d", self.d, 2, 10**15)
        if self.family == "parity":
            k = whole("k", self.k, 0 if self.prior == "cube" else 1, d)
        else:
            k = whole("k", self.k, 2, MAX_ORDER)
        strongest = {"cca": CCA.limit(k) * (1 + 1e-12), "parity": 1.0}.get(self.family, 1e100)
        for name, value in ("d", d), ("k", k), ("snr", real("snr", self.snr, 0.0, strongest)):
            object.__setattr__(self, name, value)
        if self.law is not None and not self.has_law:
            raise InputError(f"family={self.family!r} has no law; give one only for 'ngca' or 'glm'")

    @classmethod
    def of(cls, problem: Any) -> "Setting":
        """The setting of a problem that the theory covers, or of a plain record with the same attributes."""
        if isinstance(problem, cls):
            return problem
        if not is_covered(problem):
            raise InputError(
                f"the theory does not cover {type(problem).__name__}, which has no `family` of the paper's with d, k, "
                "snr and prior, or has its own prior, law of samples or meaning of success; give a built-in problem "
                "or a Setting(family, d, k, snr, prior)"
            )
        k = 0 if problem.k is None else problem.k
        law = getattr(problem, "law", None) if problem.family in ("ngca", "glm") else None
        tensor_estimates = isinstance(problem, TensorPCA)
        return cls(problem.family, problem.d, k, problem.snr, problem.prior, law, tensor_estimates)

    @property
    def has_law(self) -> bool:
        """Whether the family is defined by a non-Gaussian law."""
        return self.family in ("ngca", "glm")

    @property
    def symmetric(self) -> bool:
        """Whether the truth is one vector, and not a product of k."""
        return self.family in ("tpca", "ngca", "glm")

    @property
    def factors(self) -> int:
        """The number of unit vectors that make up the truth."""
        return 1 if self.symmetric else self.k

    @property
    def non_sparse_parity(self) -> bool:
        """Whether this is the problem (34), in which the parity may take any subset."""
        return self.family == "parity" and self.prior == "cube"

    @property
    def bias(self) -> float:
        """Λ, the mean of the product of signs, for CCA (λ/λ_k) and parity."""
        one_of("family", self.family, ("cca", "parity"))
        return self.snr if self.family == "parity" else min(1.0, self.snr / CCA.limit(self.k))


def is_covered(problem: Any) -> bool:
    """Whether the paper's results speak of `problem`. Every theorem, phase, floor and p₀ asks this first.

    A subclass inherits its parent's `family`, which says nothing once it has changed what the problem is.
    """
    unchanged = not isinstance(problem, Problem) or problem.inherits(*_DEFINING)
    described = all(hasattr(problem, name) for name in ("family", "d", "k", "snr", "prior"))
    return unchanged and described and problem.family in FAMILIES
