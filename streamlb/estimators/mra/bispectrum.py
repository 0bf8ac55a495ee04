"""Summing the shift-invariant products of Fourier coefficients, and recovering phases from them."""

from typing import Any

import numpy as np

from ...model import Coins, InputError
from ...model.jit import kernel
from ...problems.mra.series import FAST, frequency, scratch, spectrum
from .base import ROWS

MOST_FREQUENCIES = 512
_RESTARTS = 2


def require_few(name: str, count: int) -> None:
    """Refuse a signal too long for a state that grows as the square of its length."""
    if count > MOST_FREQUENCIES:
        raise InputError(
            f"{name} would keep products of {count} frequencies, past its limit of {MOST_FREQUENCIES}; "
            f"use MRAQuasiNewton, whose state is linear in the length ({ROWS})"
        )


def triples(frequencies: np.ndarray, order: int) -> np.ndarray:
    """Rows (k, l, m) with k <= l, in the order of `add_moments`, that stand for the products y_k y_l y_m.

    k + l + m is 0, where y_-m = conj(y_m); or it is d, which is invariant under the d discrete shifts alone.
    No index is 0, so noise does not bias these products.
    """
    k, other = (frequencies[side] for side in np.triu_indices(frequencies.size))
    closed = np.isin(k + other, frequencies)
    wrapped = np.isin(order - k - other, frequencies) & (order - k - other >= other)
    rows = [np.stack([k, other, total - k - other], axis=1)[kept] for total, kept in ((0, closed), (order, wrapped))]
    return np.concatenate(rows)


@kernel(fastmath=FAST)
def add_moments(
    x: np.ndarray, support: np.ndarray, unit: float, order: int, power: np.ndarray, products: np.ndarray
) -> float:
    """Add each |y_k|² of x / unit to the front of `power`, and return their total.

    Unless `products` is empty, add the product for each row of `triples` to its front, as (real, imaginary) pairs.
    """
    y, energy = scratch(2 * (support.size if support.size else x.size // 2)), 0.0
    spectrum(x, support, unit, y)
    for a in range(y.size // 2):
        square = y[2 * a] ** 2 + y[2 * a + 1] ** 2
        power[a] += square
        energy += square
    if products.size:
        _add_triples(y, support, order, products)
    return energy


@kernel(fastmath=FAST)
def _add_triples(y: np.ndarray, support: np.ndarray, order: int, sums: np.ndarray) -> None:
    count, at = y.size // 2, 0
    for wrapped in range(2 if order else 1):
        for a in range(count):
            k, first = frequency(support, a), complex(y[2 * a], y[2 * a + 1])
            if support.size == 0:  # consecutive frequencies need no search
                low = max(a, order - k - count - 1) if wrapped else a
                high = min(count, (order - k) // 2) if wrapped else count - k
                for b in range(low, high):
                    at = _add_triple(first, y, b, order - k - b - 2 if wrapped else k + b, wrapped, sums, at)
                continue
            for b in range(a, count):
                m = order - k - support[b] if wrapped else k + support[b]
                c = np.searchsorted(support, m)
                if b <= c < count and support[c] == m:
                    at = _add_triple(first, y, b, c, wrapped, sums, at)


@kernel(fastmath=FAST, inline=True)
def _add_triple(first: complex, y: np.ndarray, b: int, c: Any, wrapped: int, sums: np.ndarray, at: int) -> int:
    one = np.uint64(1)  # unsigned indices spare the test for a negative one
    second, third, place = np.uint64(2 * b), np.uint64(2 * c), np.uint64(at)
    product = first * complex(y[second], y[second + one]) * complex(y[third], y[third + one] * (2 * wrapped - 1))
    sums[place] += product.real
    sums[place + one] += product.imag
    return at + 2


def ties_phases(power: np.ndarray, rows: np.ndarray, noise: float, n: int, d: int, order: int) -> bool:
    """Whether the triples leave no phase free, beyond a shift, among the frequencies that stand out of the noise.

    `power` is |c_k|² by frequency from 0, as estimated from n samples, and `noise` is σ².
    """
    present = power > max(4 * noise / np.sqrt(n) + 8 * noise / n, 1e-20 * power.max())
    rows = rows[present[np.abs(rows)].all(axis=1)]
    places, signs, gram = np.abs(rows), np.sign(rows), np.zeros((power.size, power.size))
    np.add.at(gram, (places[:, :, None], places[:, None, :]), signs[:, :, None] * signs[:, None, :])
    free = np.flatnonzero(present & (2 * np.arange(power.size) != d))
    return free.size == 0 or np.linalg.matrix_rank(gram[np.ix_(free, free)], hermitian=True) >= free.size - (order == 0)


def recover_phases(
    power: np.ndarray, rows: np.ndarray, products: np.ndarray, noise: float, order: int, coins: Coins
) -> np.ndarray:
    """The phases, by frequency from 0, that agree best with the mean `products` of the triples in `rows`.

    `power` is |c_k|² by frequency, and `noise` is σ². Frequency marching gives a first guess, which is improved by
    maximising the weighted agreement. A few random guesses guard against a spectrum that marching cannot cross.
    """
    from scipy.optimize import minimize

    guesses = np.pi * coins.normals((_RESTARTS + 1, power.size))
    places, signs = np.abs(rows), np.sign(rows)
    a, b, c = power[places].T
    repeats = np.array([1, 2, 6])[(np.diff(places, axis=1) == 0).sum(axis=1)]
    variance = repeats * (a * b + b * c + c * a + noise * (a + b + c + noise))
    pulls = products.conj() * np.sqrt(a * b * c) / np.maximum(variance, np.finfo(float).tiny)
    if not pulls.any():
        return np.asarray(guesses[0])
    pulls /= np.abs(pulls).max()

    def terms(phases: np.ndarray, chosen: Any = slice(None)) -> np.ndarray:
        return np.asarray(pulls[chosen] * np.exp(1j * (signs[chosen] * phases[places[chosen]]).sum(axis=1)))

    marched = guesses[0]
    for m in range(2, power.size):
        marched[m] += np.angle(terms(marched, rows[:, 2] == -m).sum())
    if order:  # marching is blind to a shift by a fraction of a place, and the wrapped triples are not
        marched -= np.arange(power.size) * np.angle(terms(marched, rows[:, 2] > 0).sum()) / order
    stiffness = np.sqrt(np.bincount(places.ravel(), np.repeat(np.abs(pulls), 3), power.size) + 1e-12)

    def disagreement(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        each = terms(scaled / stiffness)
        slope = np.bincount(places.ravel(), (signs * each.imag[:, None]).ravel(), power.size)
        return float((np.abs(each) - each.real).sum()), slope / stiffness

    options = {"maxiter": 300, "ftol": 1e-13, "gtol": 1e-9}
    fits = [
        minimize(disagreement, guess * stiffness, jac=True, method="L-BFGS-B", options=options) for guess in guesses
    ]
    return np.asarray(min(fits, key=lambda fit: fit.fun).x / stiffness)
