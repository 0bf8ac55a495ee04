"""Distances between moment tensors, and what they say of the KL divergence (Section 4 of the paper)."""

import math
from typing import Any

import numpy as np

from ...model.errors import InputError
from ...model.validate import whole
from ...problems.mra.orbit import Shifts, as_signal, check_sigma, coordinates, group_order

MAX_ORDER = 200
_ROUNDOFF = 1e-13


def _as_pair(theta: Any, phi: Any, shifts: Shifts) -> tuple[np.ndarray, np.ndarray]:
    """Two signals of one length that suits the shifts."""
    theta = as_signal("theta", theta)
    group_order(theta.size, shifts)
    return theta, as_signal("phi", phi, theta.size)


def _scaled_square(a: np.ndarray, b: np.ndarray, m: int, shifts: Shifts) -> tuple[float, float]:
    """‖Δ_m‖² / size^(2m), and that size, which is the greater norm."""
    size = max(math.hypot(*a), math.hypot(*b)) or 1.0
    a, b, nodes = a / size, b / size, group_order(a.size, shifts) or m * (a.size // 2) + 1

    def moment(x: np.ndarray, y: np.ndarray) -> float:
        terms = np.append(x.size * x.mean() * y.mean(), coordinates(x).conj() * coordinates(y))
        return float(np.mean(np.fft.fft(terms, nodes).real ** m))

    square = moment(a, a) - 2 * moment(a, b) + moment(b, b)
    return (square if square > _ROUNDOFF else 0.0), size


def moment_distance(theta: Any, phi: Any, m: int, shifts: Shifts = "continuous") -> float:
    """‖Δ_m‖, the norm of E(Rθ)^⊗m - E(Rφ)^⊗m, with no tensor formed. Less than 3e-7 ‖θ‖^m is round-off, and gives 0.

    >>> import streamlb as sl
    >>> [round(moment_distance(*sl.hard_pair(11, bandwidth=2), m) ** 2, 6) for m in (1, 2, 3)]
    [0.0, 0.0, 0.1875]
    """
    m = whole("m", m, 1, MAX_ORDER)
    square, size = _scaled_square(*_as_pair(theta, phi, shifts), m, shifts)
    return float(math.sqrt(square) * np.float64(size) ** m) if square else 0.0


def centred(theta: Any, phi: Any, shifts: Shifts) -> tuple[np.ndarray, np.ndarray, float]:
    """The signals less their means, and ‖Δ_1‖, which is 0 if it is round-off."""
    a, b = _as_pair(theta, phi, shifts)
    gap = abs(a.mean() - b.mean())
    return a - a.mean(), b - b.mean(), math.sqrt(a.size) * gap * (gap > 1e-15 * np.abs([a, b]).max())


def first_differing_moment(theta: Any, phi: Any, shifts: Shifts = "continuous") -> int | None:
    """The least m with Δ_m ≠ 0. None if round-off hides every difference up to order 200, as within one orbit."""
    a, b, gap = centred(theta, phi, shifts)
    return 1 if gap else next((m for m in range(2, MAX_ORDER + 1) if _scaled_square(a, b, m, shifts)[0]), None)


def _term(a: np.ndarray, b: np.ndarray, m: int, sigma: float, shifts: Shifts) -> float:
    """‖Δ_m‖² / (m! σ^(2m))."""
    square, size = _scaled_square(a, b, m, shifts)
    return square and square * math.exp(2 * m * math.log(size / sigma) - math.lgamma(m + 1))


def kl_leading_term(theta: Any, phi: Any, sigma: float, shifts: Shifts = "continuous") -> float:
    """‖Δ_k‖² / (2 k! σ^(2k)) at the first differing order k: the limit of the KL divergence as σ grows."""
    (a, b, gap), sigma = centred(theta, phi, shifts), check_sigma(sigma)
    if (k := first_differing_moment(theta, phi, shifts)) is None:
        return 0.0
    return float((gap / sigma) ** 2 if k == 1 else _term(a, b, k, sigma, shifts)) / 2


def kl_upper_bound(theta: Any, phi: Any, sigma: float, shifts: Shifts = "continuous") -> float:
    """exp(‖θ‖² / 2σ²) Σ_m ‖Δ_m‖² / (m! σ^(2m)) for the centred signals, plus the means' exact share.

    This is the upper half of Theorem 3 with explicit constants. It tends to twice the divergence as σ grows.
    """
    (a, b, gap), sigma = centred(theta, phi, shifts), check_sigma(sigma)
    if (ratio := max(math.hypot(*a), math.hypot(*b)) / sigma) > 8:
        raise InputError(f"a signal's norm is {ratio:.3g} sigma, and past 8 this bound is vacuous; use kl_divergence")
    series = sum(_term(a, b, m, sigma, shifts) for m in range(2, MAX_ORDER + 1))
    return float((gap / sigma) ** 2 / 2 + math.exp((math.hypot(*a) / sigma) ** 2 / 2) * series)
