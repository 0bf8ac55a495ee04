"""The law ν of the non-Gaussian component: the base class, and laws that a user supplies."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ...model.coins import root_key
from ...model.data.samples import require_finite
from ...model.errors import InputError
from ...model.parameters import Parameters
from ...model.validate import whole
from ..drawn import DrawnStream, Sampler

MAX_ORDER = 20
_BLOCK = 1024
_MATCHED = 1e-9
"""A Hermite coefficient found by quadrature counts as zero below this."""

Component = Callable[[int, np.ndarray], np.ndarray]
"""Gives η for samples start, start + 1, ..., from `start` and one fresh standard normal for each."""


def gaussian_density(z: Any) -> Any:
    """φ(z)."""
    return np.exp(-np.square(z) / 2) / math.sqrt(2 * math.pi)


def hermite_values(z: Any, degree: int) -> np.ndarray:
    """The orthonormal Hermite polynomials H_0(z) to H_degree(z), along a new first axis."""
    rows = [np.zeros(np.shape(z)), np.ones(np.shape(z))]
    for t in range(degree):
        rows.append((z * rows[-1] - math.sqrt(t) * rows[-2]) / math.sqrt(t + 1))
    return np.array(rows[1:])


class NonGaussianLaw(Parameters):
    """A law on the line. A subclass writes `draw` and `density`; its order, gap and divergences follow by quadrature.

    >>> import numpy as np, streamlb as sl
    >>> class Flat(sl.NonGaussianLaw):
    ...     support = (-np.sqrt(3), np.sqrt(3))
    ...     def draw(self, rng, n):
    ...         return rng.uniform(*self.support, n)
    ...     def density(self, z):
    ...         return (np.abs(z) <= np.sqrt(3)) / np.sqrt(12)
    >>> Flat().order, round(Flat().gap, 9)
    (4, -1.2)
    """

    @abstractmethod
    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """n independent values, using only `rng` for randomness."""

    @abstractmethod
    def density(self, z: Any) -> Any:
        """The density at z, a number or an array."""

    @property
    def support(self) -> tuple[float, float]:
        """The interval outside which the density is zero."""
        return -math.inf, math.inf

    @property
    def has_density(self) -> bool:
        """False for a discrete law."""
        return True

    @property
    def kappa(self) -> float | None:
        """The exponent κ of Assumption 3, if it is known to hold with a constant K as λ shrinks."""
        return None

    def ratio(self, z: Any) -> Any:
        """The likelihood ratio to N(0, 1)."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.exp(self._log_ratio(z))

    def _log_density(self, z: Any) -> Any:
        return np.log(self.density(z))

    def _log_ratio(self, z: Any) -> Any:
        # φ underflows past |z| = 38, where a wider density still carries part of χ².
        return self._log_density(z) + (np.square(z) + math.log(2 * math.pi)) / 2

    def expect(self, function: Callable[[Any], Any]) -> np.ndarray:
        """E function(η), where the function may return an array. It is NaN if the integral does not converge."""

        def integrand(z: float) -> Any:
            weight = float(self.density(z))
            return weight * function(z) if weight else np.zeros(shape)

        shape = np.shape(function(0.0))
        return self._integral(integrand)

    def _integral(self, integrand: Callable[[float], Any]) -> np.ndarray:
        from scipy.integrate import quad_vec

        with np.errstate(all="ignore"):
            value, error = quad_vec(integrand, *self.support, epsabs=1e-12, epsrel=1e-12, limit=300, points=(-2, 0, 2))
        return np.asarray(value if error <= _MATCHED * max(1.0, np.abs(value).max()) else np.full_like(value, math.nan))

    def hermite(self, degree: int) -> np.ndarray:
        """ν̂_t = E H_t(η) for t = 0 to `degree`, with exact zeros where they vanish."""
        degree = whole("degree", degree, 0)
        values = self.expect(lambda z: hermite_values(z, degree))
        if not abs(values[0] - 1) <= 1e-6:
            raise InputError(
                f"quadrature gives {self!r} a total mass of {values[0]:.6g}; it needs a density that integrates to 1, "
                f"the right `support`, and finite moments up to order {degree}"
            )
        sizes = np.maximum.accumulate(np.abs(values))  # a heavy tail's high coefficients dwarf the low ones
        return np.where(np.abs(values) <= _MATCHED * np.maximum(1.0, 1e-3 * sizes), 0.0, values)

    @cached_property
    def order(self) -> int:
        """k, the order of the first moment that differs from the Gaussian's."""
        for k in range(1, MAX_ORDER + 1):
            if self.hermite(k)[k]:
                return k
        raise InputError(f"{self!r} has the Gaussian's first {MAX_ORDER} moments; give a law that differs sooner")

    @cached_property
    def gap(self) -> float:
        """E η^k - E Z^k, whose magnitude is λ."""
        k = self.order
        return float(self.hermite(k)[k] * math.sqrt(math.factorial(k)))

    def _divergence(self, integral: Callable[[], Any]) -> float:
        value = float(integral()) if self.has_density else math.inf
        return max(value, 0.0) if math.isfinite(value) else math.inf

    @property
    def chi2(self) -> float:
        """χ²(ν, N(0, 1)), possibly infinite."""

        def integrand(z: float) -> Any:  # far out, the ratio overflows where its product with the density does not
            logarithm = self._log_density(z)
            return np.exp(logarithm + self._log_ratio(z)) - np.exp(logarithm)

        return self._divergence(lambda: self._integral(integrand))

    @property
    def kl(self) -> float:
        """KL(ν, N(0, 1)) in nats, possibly infinite."""
        return self._divergence(lambda: self.expect(self._log_ratio))

    @cached_property
    def _mismatch(self) -> float:
        """How far the draws' characteristic function lies from the density's. Chance gives about 0.01."""

        def waves(z: Any) -> np.ndarray:
            return np.array([wave(t * np.asarray(z, float)) for t in (1, 2) for wave in (np.cos, np.sin)])

        Sampler(self.draw, type(self).__name__, 0).require_seeded(64)
        return float(np.abs(waves(self.draw(np.random.default_rng(0), 20_000)).mean(axis=1) - self.expect(waves)).max())

    def component(self, seed: int, n: int) -> Component:
        """The replayable values of η in a stream of n samples."""
        sampler, key = Sampler(self.draw, type(self).__name__, seed), int(root_key(seed, "samples"))

        def block(call: int, count: int) -> np.ndarray:
            """Always drawn whole, so that a longer stream begins with the same values."""
            return sampler.rows(call, _BLOCK, np.random.default_rng([key, call]))[:count]

        draws = DrawnStream(block, n, _BLOCK)
        if draws.sample_shape:
            raise InputError(f"{type(self).__name__}.draw gave values of shape {draws.sample_shape}; return n numbers")
        if self._mismatch > 0.05:
            raise InputError(
                f"{type(self).__name__}.draw does not follow its density: the mean of a sine or cosine differs between "
                f"them by {self._mismatch:.2g}; correct one of the two"
            )

        def read(start: int, normal: np.ndarray) -> np.ndarray:
            values = draws.block(start, start + len(normal)).astype(np.float64)
            require_finite(values, start)
            return values

        return read


class ScipyLaw(NonGaussianLaw):
    """A frozen continuous distribution of `scipy.stats`. `NGCA(law=distribution)` wraps it in this by itself."""

    distribution: Any

    def __post_init__(self) -> None:
        if not all(hasattr(self.distribution, name) for name in ("pdf", "rvs", "support", "dist")):
            raise InputError(
                f"law={self.distribution!r} is not allowed; give 'mixture', 'bounded', a frozen continuous scipy.stats "
                "distribution such as uniform(-3**0.5, 12**0.5), a DiscreteLaw, or a NonGaussianLaw of your own"
            )

    def __repr__(self) -> str:
        frozen = self.distribution
        arguments = [*map(str, frozen.args), *(f"{name}={value}" for name, value in frozen.kwds.items())]
        return f"ScipyLaw({frozen.dist.name}({', '.join(arguments)}))"

    @property
    def support(self) -> tuple[float, float]:
        low, high = self.distribution.support()
        return float(low), float(high)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return np.asarray(self.distribution.rvs(size=n, random_state=rng))

    def density(self, z: Any) -> Any:
        return self.distribution.pdf(z)

    def _log_density(self, z: Any) -> Any:
        return self.distribution.logpdf(z)


class DiscreteLaw(NonGaussianLaw):
    """A law on finitely many points. Lattice methods make such an instance easy (Remark 4).

    Args:
        points: the values of η.
        weights: numbers in proportion to their probabilities; equal by default.
    """

    points: Any
    weights: Any = None

    def __post_init__(self) -> None:
        points = np.asarray(self.points)
        weights = np.ones(points.shape) if self.weights is None else np.asarray(self.weights)
        numeric = all(a.dtype.kind in "iuf" and a.ndim == 1 and np.isfinite(a).all() for a in (points, weights))
        if not (numeric and points.shape == weights.shape and (weights >= 0).all() and weights.any()):
            raise InputError(
                f"points={self.points!r} with weights={self.weights!r} is not allowed; "
                "give two lists of finite numbers of one length, with weights that are at least 0 and not all 0"
            )
        self._set(points=tuple(map(float, points)), weights=tuple(map(float, weights / weights.sum())))

    @property
    def has_density(self) -> bool:
        return False

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.choice(self.points, n, p=self.weights)

    def density(self, z: Any) -> Any:
        raise InputError(f"{self!r} is discrete, so it has no density; use `points` and `weights`")

    def expect(self, function: Callable[[Any], Any]) -> np.ndarray:
        return np.asarray(sum(p * function(z) for z, p in zip(self.points, self.weights, strict=True)))
