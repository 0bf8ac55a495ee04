"""Exponents of d in N, T and s, with bootstrap intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

EXPONENTS = {
    "eta": "N",
    "tau": "T",
    "mu": "s",
    "m": "m",
    "n": "n",
    "b": "b",
    "total": "product",
    "total_n": "product_n",
    "mu_words": "words",
}
"""From each exponent to the column whose growth it measures."""

QUANTILES = (np.arange(500) + 0.5) / 500
"""Where each threshold's distribution is sampled for the bootstrap."""
REPLICATES = 4000


class Exponent(NamedTuple):
    """A fitted power: ln y = intercept + value · ln d. The interval covers the noise of the trials, and no more."""

    value: float
    low: float
    high: float
    intercept: float = 0.0

    def __str__(self) -> str:
        return "{:.2f} [{:.2f}, {:.2f}]".format(*(round(number, 2) + 0.0 for number in self[:3]))


@dataclass(frozen=True)
class Fit:
    """The exponents, as attributes.

    An algorithm has `eta` (N), `tau` (T), `mu` (s), `total` (N·T·s), and `mu_words`, which is `mu` with the word
    length factored out. A protocol has `eta`, `m`, `n`, `b`, `total` (m·b) and `total_n` (m·b·n).
    """

    exponents: dict[str, Exponent]

    def __getattr__(self, name: str) -> Exponent:
        exponents = vars(self).get("exponents", {})
        if name not in exponents:
            raise AttributeError(f"this fit has no exponent {name!r}; it has {', '.join(exponents)}")
        return exponents[name]

    def __dir__(self) -> list[str]:
        return ["exponents", *self.exponents]

    def __repr__(self) -> str:
        return f"Fit({', '.join(f'{name}={exponent}' for name, exponent in self.exponents.items())})"


def _line(x: np.ndarray, y: np.ndarray, replicates: np.ndarray, confidence: float) -> Exponent:
    weights = (x - x.mean()) / ((x - x.mean()) ** 2).sum()
    value = float(((y - y[0]) * weights).sum())
    slopes = ((replicates - y[0]) * weights).sum(axis=1)
    low, high = np.quantile(slopes, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Exponent(value, min(float(low), value), max(float(high), value), float(y.mean() - value * x.mean()))


def fit_exponents(
    sizes: Sequence[float],
    best: Sequence[dict[str, Any]],
    likely: Sequence[Sequence[dict[str, Any]]],
    confidence: float,
) -> tuple[Fit | None, pd.DataFrame]:
    """Least-squares lines through the logarithms, and the slopes between neighbouring sizes.

    Every size has the same weight, so that the exponents add up and do not depend on where trials were spent.
    Each replicate of the (parametric) bootstrap redraws every threshold, and takes T and s at the N that it drew.

    Args:
        sizes: d, increasing.
        best: the resources at each threshold.
        likely: for each threshold, the resources at each of its `QUANTILES`.
    """
    if len(sizes) < 2:
        return None, pd.DataFrame({"start": [], "stop": []})
    x, rng = np.log(np.asarray(sizes, float)), np.random.default_rng(0)
    draws = [rng.permutation(REPLICATES) % len(rows) for rows in likely]
    exponents, local = {}, {"start": list(sizes[:-1]), "stop": list(sizes[1:])}
    for name, column in EXPONENTS.items():
        if not all(row.get(column) for rows in (best, *likely) for row in rows):
            continue
        y, *spread = (np.array([math.log(row[column]) for row in rows]) for rows in (best, *likely))
        replicates = np.column_stack([values[drawn] for values, drawn in zip(spread, draws, strict=True)])
        exponents[name] = _line(x, y, replicates, confidence)
        pairs = [_line(x[i : i + 2], y[i : i + 2], replicates[:, i : i + 2], confidence) for i in range(len(x) - 1)]
        for at, suffix in enumerate(("", "_low", "_high")):
            local[name + suffix] = [pair[at] for pair in pairs]
    return Fit(exponents), pd.DataFrame(local)
