"""Non-Gaussian component analysis (Section 6 of Dudeja and Hsu), and the binary GLM that it reduces to."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...model._numba.jit import kernel
from ...model.coins import root_key
from ...model.data.contractions import add_back
from ...model.data.probes import read_only
from ...model.data.streams import Stream
from ...model.errors import InputError
from ...model.parameters import checked
from ...model.validate import one_of, real, whole
from ..gaussian import normals
from ..priors import DENSE_PRIORS, draw_unit, require_unit
from ..problem import Problem
from .assumptions import as_law
from .constructions import BoundedLaw, MixtureLaw
from .laws import MAX_ORDER, NonGaussianLaw
from .reductions import require_balanced, to_glm


@kernel
def _move_along(block: np.ndarray, direction: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    for i in range(block.shape[0]):
        row, change = block[i], new[i] - old[i]
        for j in range(row.size):
            row[j] += change * direction[j]


class ComponentStream(Stream):
    """Standard normal vectors whose component along a unit vector is replaced by a draw from `law`."""

    def __init__(self, n: int, direction: np.ndarray, law: NonGaussianLaw, seed: int) -> None:
        super().__init__(whole("n", n, 1, 2**62 // direction.size), direction.shape)
        self.law, self._direction = law, direction
        self._key, self._component = root_key(seed, "ngca noise"), law.component(seed, self.n)

    def block(self, start: int, stop: int) -> np.ndarray:
        block = normals(self._key, start, stop, self._direction.size)
        along = np.zeros(len(block))
        add_back(read_only(block).ravel(), read_only(self._direction), along)
        _move_along(block, self._direction, along, self._component(start, along))
        return block


class GaussianMixture(NamedTuple):
    """The parameters of the mixture model (17): a weight and a mean for each component, and one covariance."""

    weights: np.ndarray
    means: np.ndarray
    covariance: np.ndarray


class _HiddenDirection(Problem):
    """The parameters that NGCA and the GLM share."""

    d: int = checked(whole, 1, 2**24)
    k: int = checked(whole, 2, MAX_ORDER, default=None)
    snr: float = checked(real, default=None)
    law: Any = None
    prior: str = checked(one_of, DENSE_PRIORS, default="cube")

    def __post_init__(self) -> None:
        super().__post_init__()
        # A law that was chosen by name follows k and snr when a copy of the problem changes them, as sweeps do.
        fits = self.k is None or (self.snr is None and self.k == getattr(self.law, "k", None))
        name = self.law if fits else getattr(self.law, "_asked_as", self.law)
        law = self._constructed(name) if name is None or isinstance(name, str) else as_law(name)
        k, snr = law.order, abs(law.gap)
        if k < 2:
            raise InputError(f"law={law!r} has mean {law.gap:.6g}, and must have mean 0; shift it")
        if self.k is None and snr < 1e-3 and np.abs(law.hermite(k + 2)[-2:]).max() > 100 * snr:
            raise InputError(
                f"moment {k} of law={law!r} differs from the Gaussian's by only {snr:.2g}, as if a constant were "
                f"rounded; make it match exactly, or give k={k} if that is the signal"
            )
        if self.k not in (None, k) or not (self.snr is None or math.isclose(self.snr, snr, rel_tol=1e-6)):
            raise InputError(
                f"k={self.k!r} with snr={self.snr!r} does not fit law={law!r}, which first differs from the Gaussian "
                f"in moment {k}, by {snr:.8g}; leave out k and snr, or change the law"
            )
        self._set(law=law, k=k, snr=snr)

    def _constructed(self, name: str | None) -> NonGaussianLaw:
        k = whole("k", self.k, 2, MAX_ORDER)
        law: NonGaussianLaw
        if one_of("law", name, (None, "mixture", "bounded")) == "mixture" or (name is None and k % 2 == 0):
            law = MixtureLaw(k=k, snr=MixtureLaw.limit(k) / 2 if self.snr is None else self.snr)
        else:
            law = BoundedLaw(k=k, snr=BoundedLaw.limit(k) if self.snr is None else self.snr)
        law._set(_asked_as=name)
        return law

    def plant(self, rng: np.random.Generator) -> np.ndarray:
        return draw_unit(rng, self.d, self.prior)

    def _dense_stream(self, n: int) -> Stream:
        return ComponentStream(n, require_unit(self.truth), self.law, self.seed)


class NGCA(_HiddenDirection):
    """Samples x = η v + (I - v vᵀ) z of (14): Gaussian in every direction but v, along which they follow ν.

    >>> import streamlb as sl
    >>> problem = sl.NGCA(d=8, k=4, snr=1.0, seed=0)
    >>> problem.law, problem.stream(100)[:].shape
    (MixtureLaw(k=4, snr=1.0), (100, 8))

    Args:
        d: the dimension.
        k: the order of the first moment in which ν differs from N(0, 1), from 2 to 20.
        snr: λ, the size of that difference. The default is the largest that the law's lemma covers.
        law: ν. "mixture" is Lemma 2's and the default for even k; "bounded" is Lemma 3's and the default for odd k.
            A `NonGaussianLaw` or a frozen `scipy.stats` distribution fixes k and snr by itself.
        prior: v is uniform on the "cube" {±1/√d}^d, as in the paper's proof, or on the "sphere".
    """

    family: ClassVar[str] = "ngca"

    @property
    def mixture(self) -> GaussianMixture:
        """The samples' law as the Gaussian mixture model (17), if ν is Lemma 2's."""
        if not isinstance(self.law, MixtureLaw):
            raise InputError(f"law={self.law!r} is not a Gaussian mixture; use law='mixture' with an even k")
        whole("d, for a covariance matrix,", self.d, 1, 2**14)
        covariance = np.eye(self.d) - (1 - self.law.variance) * np.outer(self.truth, self.truth)
        return GaussianMixture(self.law.weights, np.outer(self.law.means, self.truth), covariance)


class GLM(_HiddenDirection):
    """The binary GLM (18): d standard normal features f, then a label that is 1 with probability ρ(⟨f, v⟩).

    Its stream is `to_glm` of the stream of `NGCA` with the same arguments, so k must be odd.

    >>> import streamlb as sl
    >>> problem = sl.GLM(d=8, k=3, seed=0)
    >>> problem.stream(100)[:].shape, problem.regression([-1.0, 0.0, 1.0]).round(9)
    ((100, 9), array([0. , 0.5, 1. ]))
    """

    family: ClassVar[str] = "glm"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_balanced(self.law)

    def regression(self, z: Any) -> Any:
        """ρ(z) of (22), half the likelihood ratio of ν."""
        return self.law.ratio(np.asarray(z, np.float64)) / 2

    def _dense_stream(self, n: int) -> Stream:
        return to_glm(super()._dense_stream(n), self.seed)
