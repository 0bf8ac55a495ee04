"""Hellinger information of a finite channel, and Fano's inequality for it."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamlb.model import InputError, real


def distributions(name: str, value: Any, ndim: int) -> np.ndarray:
    """A vector of probabilities, or a matrix with one in each row."""
    try:
        array = np.array(value, np.float64)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != ndim or not array.size or not (array >= 0).all():
        raise InputError(f"{name} must be a {'vector' if ndim == 1 else 'matrix'} of probabilities; got {value!r}")
    totals = array.sum(axis=-1, keepdims=True)
    if (worst := totals.flat[np.abs(totals - 1).argmax()]) > 1 + 1e-6 or worst < 1 - 1e-6:
        raise InputError(f"{name if ndim == 1 else f'a row of {name}'} sums to {worst:.9g}; it must sum to 1")
    return np.asarray(array / totals)


def prior_over(count: int, prior: Any) -> np.ndarray:
    """π over `count` parameters: uniform if `prior` is None."""
    weights = np.full(count, 1 / count) if prior is None else distributions("prior", prior, 1)
    if len(weights) != count:
        raise InputError(f"prior has {len(weights)} entries for {count} parameters; give one for each")
    return weights


def hellinger_information(likelihood: Any, prior: Any = None) -> float:
    """I_hel of (4): the least mean squared Hellinger distance from P_V to one law Q.

    With a(y) = Σ_v π(v) √P_v(y), it is 1 - ‖a‖, attained at Q = a² / ‖a‖².

    >>> import protocols
    >>> round(protocols.hellinger_information([[0.75, 0.25], [0.25, 0.75]]), 10)
    0.0340741737

    Args:
        likelihood: P_v(y), with a row for each v.
        prior: π; uniform by default.
    """
    roots = np.sqrt(distributions("likelihood", likelihood, 2))
    weights = prior_over(len(roots), prior)
    # 1 - ‖a‖² is a sum of variances, which keeps its digits when the information is tiny.
    gap = min(1.0, float(weights @ ((roots - weights @ roots) ** 2).sum(axis=1)))
    return gap / (1 + math.sqrt(1 - gap))


class Fano(NamedTuple):
    """Lower bounds on the Bayes risk under a 0-1 loss, from R₀ and I = I_hel."""

    bound: float
    """The sharp form: arcsin √(1 - risk) ≤ arcsin √(1 - R₀) + arccos(1 - I)."""
    simple: float
    """R₀ - √(2 I), which is weaker."""
    as_printed: float
    """R₀ - I, as Fact 2 states it. This is NOT a valid bound, and is given only for comparison."""


def fano(information: float, blind_risk: float) -> Fano:
    """Fano's inequality for Hellinger information, corrected.

    The joint law of (V, Y) has affinity 1 - I with π × Q, under which no estimate has risk below R₀. Reducing both
    laws to the event of success cannot lower their affinity.

    >>> import protocols
    >>> [round(bound, 5) for bound in protocols.fano(0.0340741737, blind_risk=0.5)]  # the true risk is 0.25
    [0.25, 0.23895, 0.46593]

    Args:
        information: I_hel.
        blind_risk: R₀, the least risk of a guess that ignores the transcript.
    """
    information, blind = real("information", information, 0, 1), real("blind_risk", blind_risk, 0, 1)
    angle = math.asin(math.sqrt(blind)) - 2 * math.asin(math.sqrt(information / 2))
    simple = blind - math.sqrt(2 * information)
    return Fano(math.sin(max(0.0, angle)) ** 2, max(0.0, simple), max(0.0, blind - information))
