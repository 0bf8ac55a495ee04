"""Cutting one sample's likelihood ratio, and the constant γ that each cut earns.

A Gaussian shift of length u has the likelihood ratio L = exp(u·Z - u²/2). Cutting it at M = exp(u²/2 + u·z) loses
a mass e, and leaves the density f = min(L, M)/(1-e), which is at most M' = M/(1-e). A signal may have several parts,
each cut on its own. A law that gives the product of their densities the mean r must pay for it in divergence, and γ is
the largest ratio of ψ(r) = r - 1 - ln r to that cost. Nothing here estimates γ: each step bounds it from above, so a
coarse grid can only weaken a floor. The proofs are in docs/floor-proof.md.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, ndtr

HEIGHTS = np.concatenate([np.arange(0, 8, 1 / 8), np.arange(8, 16.5, 1 / 2)])
"""The values of z that the floors try."""
LEAST_SHIFT, MOST_SHIFT = 0.01, 6.0
"""Outside this range of u, floating point cannot carry the search for γ, and the bound from M' is used."""
_ROUNDING = 1e-9
"""The relative error allowed for in each computed expectation."""


class Part(NamedTuple):
    """A part of the signal.

    Attributes:
        shift: its length u.
        relative_kappa: its κ, as a share of the first part's.
        lift: how much higher than the first part it is cut.
    """

    shift: float
    relative_kappa: float = 1.0
    lift: float = 0.0


class Cuts(NamedTuple):
    """For each of several cuts, ln M' and -ln(1 - e)."""

    log_cap: np.ndarray
    loss: np.ndarray


class _Density(NamedTuple):
    """A finite law that stands in for one part's f, and the price w of one nat of divergence along that part."""

    values: np.ndarray
    masses: np.ndarray
    price: float


def cuts_at(u: float, z: np.ndarray) -> Cuts:
    """The cuts of a shift of length `u` at the heights `z`."""
    above = ndtr(-z)
    if u < 1e-6:  # the exact form cancels; this one is larger by a factor 1 + O(u), so the floor stays valid
        e = u * (np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) - z * above)
        loss = -np.log1p(-e)
    else:
        cut = np.exp(-(z**2) / 2) * erfcx((z + u) / math.sqrt(2)) / 2  # M·Φ(-z-u), without overflow
        loss = np.where(z > 0, -np.log1p(np.minimum(cut - above, 0.0).clip(-0.5)), -np.log(ndtr(z) + cut))
    return Cuts(u * u / 2 + u * z + loss, loss)


@lru_cache(maxsize=2**14)
def log_gamma(parts: tuple[Part, ...], z: float) -> float:
    """The logarithm of an upper bound on γ, when the first part is cut at the height `z`."""
    cuts = [cuts_at(part.shift, np.array(z + part.lift)) for part in parts]
    from_cap = float(sum(cut.log_cap for cut in cuts)) + math.log(sum(part.relative_kappa for part in parts))
    if not all(LEAST_SHIFT <= part.shift <= MOST_SHIFT for part in parts):
        return from_cap
    densities = [_spread_out(part, z + part.lift, float(cut.loss)) for part, cut in zip(parts, cuts, strict=True)]
    squares = np.cumprod([f.masses @ f.values**2 for f in densities])
    transport = float(squares @ [part.relative_kappa for part in parts])
    cap = math.prod(f.values[-1] for f in densities)
    least_tilt = 0.02 * min(f.price for f in densities) / cap

    # The tilts go on until each part's law has gathered at its cut.
    nats = (z + max(part.lift + part.shift for part in parts)) ** 2 + 20
    most_tilt = max(f.price * nats / (f.values[-1] - 1) for f in densities)
    gamma = _ratios(densities, _geometric(least_tilt, most_tilt), cap - 1)[1].max()
    if gamma < transport:  # otherwise the transport bound settles every r below 1
        log_ends, ratios = _ratios(densities, -_geometric(least_tilt, 600 * densities[0].price), 1 - 1e-6)
        from_here_down = transport * np.append(1.0, 2 * _above_tangent(log_ends) / log_ends**2)
        gamma = np.minimum(np.append(ratios, np.inf), from_here_down).max(initial=gamma)
    return min(from_cap, math.log(gamma) + 1000 * _ROUNDING)


def _normal_masses(edges: np.ndarray) -> np.ndarray:
    """The standard normal's mass between consecutive edges, each taken from its nearer tail to keep its digits."""
    return np.where(edges[1:] <= 0, np.diff(ndtr(edges)), -np.diff(ndtr(-edges)))


def _spread_out(part: Part, z: float, loss: float) -> _Density:
    """A finite law that gives every convex function at least the mean that f gives it.

    The range of Z is divided into cells. The mass of each cell moves to the values that f has at the cell's two
    ends, in the shares that keep its mean.
    """
    u = part.shift
    edges = np.append(-np.inf, np.linspace(-5, z + u, 64))
    ratios = np.exp(u * edges - u * u / 2)
    masses, means = _normal_masses(edges), _normal_masses(edges - u)
    raised = (means - masses * ratios[:-1]) / np.diff(ratios)
    masses = np.append(masses - raised, ndtr(-z - u)) + np.append(0.0, raised)
    return _Density(ratios * math.exp(loss), masses, u * u / part.relative_kappa)


def _geometric(first: float, last: float) -> np.ndarray:
    """Points from `first` to just past `last`, each 4% larger than the one before."""
    return first * 1.04 ** np.arange(math.log(last / first, 1.04) + 2)


def _above_tangent(x: np.ndarray) -> np.ndarray:
    """exp(x) - 1 - x, which is ψ(exp(x)). Where the difference would lose its digits, it is rounded up."""
    return np.where(np.abs(x) < 1e-4, 0.5001 * x * x, np.expm1(x) - x)


def _excess(densities: Sequence[_Density], tilts: np.ndarray) -> np.ndarray:
    """Upper bounds on Λ(θ) - θ, at tilts θ of one sign. Every law's cost is at least θ·r - Λ(θ)."""
    (values, masses, price), *later = densities
    inner = np.zeros((len(tilts), len(values)))
    if later:  # their Λ is convex, so it lies below the chords between any nodes
        sizes = np.outer(np.abs(tilts), values)
        nodes = _geometric(abs(tilts[0]) / 2, sizes[-1, -1])
        inner = np.interp(sizes, np.append(0.0, nodes), np.append(0.0, _excess(later, np.sign(tilts[0]) * nodes)))
    exponents = (np.outer(tilts, values - 1) + inner) / price
    # Since f has mean 1, E exp(x) - 1 is a sum of positive terms. Where it would overflow a factor is taken out,
    # and the sum is then too large by that factor's logarithm.
    shifts = np.maximum(exponents.max(axis=1) - 600, 0.0)
    growth = (_above_tangent(np.minimum(exponents - shifts[:, None], 600)) + inner / price) @ masses
    return price * (shifts + np.log1p(growth)) * (1 + _ROUNDING)


def _curvature(densities: Sequence[_Density], tilt: float) -> float:
    """A number c such that Λ(θ) - θ ≤ c·θ²/2 wherever |θ| ≤ `tilt`."""
    (values, masses, price), *later = densities
    inner = values**2 * (_curvature(later, tilt * values[-1]) if later else 0.0)
    reach = np.abs(values - 1) + inner * tilt / 2
    return float(masses @ (inner + reach**2 * np.exp(tilt * reach / price) / price))


def _ratios(densities: Sequence[_Density], tilts: np.ndarray, widest: float) -> tuple[np.ndarray, np.ndarray]:
    """Intervals of r that lead away from 1, as ln r at their far ends, and a bound on ψ(r)/cost on each.

    They lie on the side that the tilts' sign gives, and end where |r - 1| is `widest`. On the first, the cost is above
    a parabola. On each other it is above one tilt's line, and the convex ψ is the largest multiple of that at an end.
    """
    sign, slopes, excess = np.sign(tilts[0]), np.abs(tilts), _excess(densities, tilts)
    curvature = _curvature(densities, slopes[0])
    crossings = np.diff(excess) / np.diff(slopes)
    gaps = np.maximum.accumulate([curvature * slopes[0], *crossings, widest]).clip(max=widest)
    log_ends = np.log1p(sign * gaps)
    psi = _above_tangent(log_ends)
    with np.errstate(divide="ignore"):
        near, far = (psi[end] / np.maximum(slopes * gaps[end] - excess, 0.0) for end in (np.s_[:-1], np.s_[1:]))
    on_lines = np.where(np.diff(gaps) > 0, np.maximum(near, far), 0.0)
    return log_ends, np.append(curvature / min(1.0, 1 + sign * gaps[0]), on_lines)
