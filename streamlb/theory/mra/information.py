"""The KL divergence, the Fisher information and the Cramér-Rao value, as integrals over the noise.

Only the frequencies that a signal has take part. Up to two are integrated on a Gauss-Hermite grid, and more by
scrambled Sobol points.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...model._numba.jit import kernel
from ...model.coins import root_key
from ...model.errors import InputError
from ...model.validate import whole
from ...problems.mra.orbit import (
    Shifts,
    as_signal,
    check_sigma,
    check_support,
    coordinate_weights,
    coordinates,
    from_coordinates,
    group_order,
    orbit_distance,
)
from ...problems.mra.posterior import score_and_harmonic
from ...problems.mra.signals import fourier_support
from .moments import centred

_NATS = 45.0
_BLOCK = 4096
_LOUDEST = 1e5
"""The greatest norm of a signal, over σ, at which log-likelihoods keep enough digits."""


@kernel
def _scores(samples: np.ndarray, point: np.ndarray, support: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    scores, likelihoods = samples.copy(), np.empty(len(samples))
    for i in range(len(samples)):
        likelihoods[i] = score_and_harmonic(scores[i], point, support, order, _NATS, 0)[0]
    return scores, likelihoods


def _point(signal: np.ndarray, support: np.ndarray, sigma: float) -> np.ndarray:
    """A signal's coordinates in units of σ."""
    point = (coordinates(signal)[support - 1] / sigma).view(float)
    if (norm := math.hypot(*point)) > _LOUDEST:
        raise InputError(f"a signal's norm is {norm:.3g} sigma, past the limit of {_LOUDEST:g}; give a larger sigma")
    return point


def _real_places(support: np.ndarray, d: int) -> np.ndarray:
    """The coordinates that can vary: all but the imaginary part at frequency d / 2."""
    return np.flatnonzero(np.arange(2) < coordinate_weights(d)[support - 1, None])


def _noise(size: int, draws: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of points and weights that integrate against the standard normal law in `size` dimensions."""
    if size <= 4:
        nodes, weights = np.polynomial.hermite_e.hermegauss(24 if size > 2 else 160)
        places = np.indices([nodes.size] * size).reshape(size, -1).T
        yield nodes[places], (weights / weights.sum())[places].prod(axis=1)
        return
    from scipy.stats import qmc

    law = qmc.MultivariateNormalQMC(np.zeros(size), seed=np.random.default_rng(root_key(seed, "integral")))
    blocks = -(-draws // _BLOCK)
    for _ in range(blocks):
        yield law.random(_BLOCK), np.full(_BLOCK, 1 / (blocks * _BLOCK))


def _samples(
    point: np.ndarray, support: np.ndarray, d: int, draws: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weighted samples around a point. They need no shift, since all that is integrated is invariant."""
    places = _real_places(support, d)
    for noise, weights in _noise(places.size, whole("draws", draws, 1, 2**30), seed):
        samples = np.tile(point, (len(noise), 1))
        samples[:, places] += noise
        yield samples, weights


def kl_divergence(
    theta: Any, phi: Any, sigma: float, shifts: Shifts = "continuous", *, draws: int = 2**17, seed: int = 0
) -> float:
    """D(P_θ ‖ P_φ) for one sample. It is 0 within one orbit; a value that round-off would spoil is refused.

    >>> import streamlb as sl
    >>> print(f"{kl_divergence(*sl.hard_pair(11, bandwidth=2), sigma=4):.4e}")
    3.6433e-06

    Args:
        draws: the number of points, if the signals have more than two frequencies between them. Change `seed` to see
            the error of the integral.
    """
    (a, b, gap), sigma = centred(theta, phi, shifts), check_sigma(sigma)
    support = np.array(sorted({*fourier_support(theta), *fourier_support(phi)}) or [1])
    u, v, order = _point(a, support, sigma), _point(b, support, sigma), group_order(a.size, shifts)
    means, size = (gap / sigma) ** 2 / 2, math.hypot(*u)
    if orbit_distance(a / sigma, b / sigma, shifts) <= 1e-13 * size:
        return float(means)
    plain = steady = spread = 0.0
    for samples, weights in _samples(u, support, a.size, draws, seed):
        ratio = _scores(samples, v, support, order)[1] - _scores(samples, u, support, order)[1]
        # Since E exp(ratio) = 1, adding expm1(ratio) changes nothing but removes the first-order noise.
        excess = np.where(np.abs(ratio) < 1e-5, ratio**2 / 2 + ratio**3 / 6, np.expm1(np.minimum(ratio, 50)) - ratio)
        plain, steady, spread = plain - weights @ ratio, steady + weights @ excess, spread + weights @ ratio**2
    # Between distant laws, exp(ratio) has its mass where no point falls, and the plain mean is the better one.
    divergence = float((steady if spread < 1 else plain) + means)
    if divergence < 1e-27 * (1 + size**2) ** 2:
        raise InputError(f"at sigma={sigma:g} the divergence is lost in round-off; use kl_leading_term for its limit")
    return divergence


def _information(signal: np.ndarray, sigma: float, order: int, draws: int, seed: int) -> tuple[np.ndarray, ...]:
    """σ² times the information, as squared singular values and their axes, as signals in rows.

    The weighted scores are factored and never squared, so an eigenvalue of 1e-20 is still resolved.
    """
    d, support = signal.size, np.array(check_support(fourier_support(signal) or [1], signal.size))
    point, places = _point(signal, support, sigma), _real_places(support, d)
    root = np.zeros((0, places.size))
    for samples, weights in _samples(point, support, d, max(draws, 100 * places.size), seed):
        scores = _scores(samples, point, support, order)[0][:, places]
        root = np.asarray(np.linalg.qr(np.vstack([root, scores * np.sqrt(weights)[:, None]]), mode="r"))
    _, values, axes = np.linalg.svd(root)
    padded = np.zeros((len(axes), point.size))
    padded[:, places] = axes
    return values**2, np.array([from_coordinates(axis.view(complex), d, support) for axis in padded])


def fisher_information(
    signal: Any, sigma: float, shifts: Shifts = "continuous", *, draws: int = 2**17, seed: int = 0
) -> np.ndarray:
    """One sample's d × d information matrix about the signal's mean and the frequencies that it has.

    It is zero on absent frequencies, which are taken as known, and along a continuous shift. `draws` and `seed` are
    as in `kl_divergence`.
    """
    signal, sigma = as_signal("signal", signal), check_sigma(sigma)
    order = group_order(signal.size, shifts)
    values, axes = _information(signal, sigma, order, whole("draws", draws), seed)
    return np.asarray(((axes.T * values) @ axes + 1 / signal.size) / sigma**2)


def cramer_rao(
    signal: Any, sigma: float, shifts: Shifts = "continuous", *, mean: bool = False, draws: int = 2**17, seed: int = 0
) -> float:
    """The limit of √(n E ρ²) for an efficient estimator that knows the Fourier support.

    >>> import streamlb as sl
    >>> round(cramer_rao(sl.hard_pair(11, bandwidth=2)[0], sigma=1), 3)
    4.129

    Args:
        mean: whether to count the error in the signal's mean, as `MRA.distance` does. It adds σ² to the square.
        draws: as in `kl_divergence`, with `seed`.
    """
    signal, sigma = as_signal("signal", signal), check_sigma(sigma)
    order, values = group_order(signal.size, shifts), np.zeros(0)
    if fourier_support(signal):
        values = _information(signal, sigma, order, whole("draws", draws), seed)[0][: None if order else -1]
        if values[-1] < 1e-24 * (1 + np.var(signal / sigma) * signal.size):
            raise InputError(
                f"at sigma={sigma:g} the information in some direction is lost in round-off, so the value is above "
                "about 1e11 sigma; give a smaller sigma"
            )
    return sigma * math.sqrt(np.sum(1 / values) + bool(mean))
