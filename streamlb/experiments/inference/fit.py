"""Exponents of d in N, T and s, with bootstrap intervals."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...results.fit import EXPONENTS, REPLICATES, RESTS_ON, Exponent, Fit

_STEEP = 3
"""A local slope that rises but stays below this is put down to a constant term."""

QUANTILES = (np.arange(500) + 0.5) / 500
"""Where each threshold's distribution is sampled for the bootstrap."""


def _line(x: np.ndarray, y: np.ndarray, replicates: np.ndarray, confidence: float) -> Exponent:
    weights = (x - x.mean()) / ((x - x.mean()) ** 2).sum()
    value = float(((y - y[0]) * weights).sum())
    slopes = ((replicates - y[0]) * weights).sum(axis=1)
    low, high = np.quantile(slopes, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Exponent(value, min(float(low), value), max(float(high), value), float(y.mean() - value * x.mean()))


def _grows_exponentially(sizes: Sequence[float], counts: Sequence[float]) -> bool:
    """Whether exact counts look more like exp(c·d) than like a power of d. It takes three sizes to tell.

    The local slope of a power is constant, and that of an exponential is proportional to d. The line between them is
    drawn at a slope that grows as √d.
    """
    steps = np.diff(np.log(sizes))
    slopes, middles = np.diff([math.log(count) for count in counts]) / steps, np.diff(sizes) / steps
    return len(slopes) > 1 and bool(slopes[-1] > _STEEP and (np.diff(slopes / np.sqrt(middles)) >= 0).all())


def _exponential(sizes: Sequence[float], best: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    """The resources that grow exponentially. Memory is judged in words, which do not depend on the measured N."""
    columns = {"T": "T", "s": "words", "b": "b"}
    counts = {resource: [row.get(column, 0) for row in best] for resource, column in columns.items()}
    return tuple(resource for resource, column in counts.items() if all(column) and _grows_exponentially(sizes, column))


def _with_products(row: dict[str, Any], logarithms: Sequence[str]) -> dict[str, Any]:
    """Counts, with the other products whose exponents are fitted."""
    if "n" in row:
        return row | {"product_n": row["product"] * row["n"]}
    if not row.get("words"):
        return row
    passes, memory = 1 if "T" in logarithms else row["T"], row["words" if "word_length" in logarithms else "s"]
    aside = row["N"] * passes * memory if logarithms else None
    return row | {"product_words": row["N"] * row["T"] * row["words"], "product_aside": aside}


def fit_exponents(
    sizes: Sequence[float],
    best: Sequence[dict[str, Any]],
    likely: Sequence[Sequence[dict[str, Any]]],
    confidence: float,
    logarithms: Sequence[str] = (),
) -> tuple[Fit | None, pd.DataFrame]:
    """Least-squares lines through the logarithms, and the slopes between neighbouring sizes.

    Every size has the same weight, so that the exponents add up and do not depend on where trials were spent.
    Each replicate of the (parametric) bootstrap redraws every threshold, and takes T and s at the N that it drew.

    Args:
        sizes: d, increasing.
        best: the resources at each threshold.
        likely: for each threshold, the resources at each of its `QUANTILES`.
        logarithms: the factors to leave out of `total_aside`.
    """
    if len(sizes) < 2:
        return None, pd.DataFrame({"start": [], "stop": []})
    x, rng = np.log(np.asarray(sizes, float)), np.random.default_rng(0)
    draws = [rng.permutation(REPLICATES) % len(rows) for rows in likely]
    exponents, local = {}, {"start": list(sizes[:-1]), "stop": list(sizes[1:])}
    best, *likely = ([_with_products(row, logarithms) for row in rows] for rows in (best, *likely))
    exponential = _exponential(sizes, best)
    powerless = {name for resource in exponential for name in RESTS_ON[resource]}
    for name, column in EXPONENTS.items():
        if name in powerless or not all(row.get(column) for rows in (best, *likely) for row in rows):
            continue
        y, *spread = (np.array([math.log(row[column]) for row in rows]) for rows in (best, *likely))
        replicates = np.column_stack([values[drawn] for values, drawn in zip(spread, draws, strict=True)])
        exponents[name] = _line(x, y, replicates, confidence)
        pairs = [_line(x[i : i + 2], y[i : i + 2], replicates[:, i : i + 2], confidence) for i in range(len(x) - 1)]
        local[name] = [pair.value for pair in pairs]
        local[f"{name}_low"], local[f"{name}_high"] = [pair.low for pair in pairs], [pair.high for pair in pairs]
    return Fit(exponents, tuple(sizes), exponential), pd.DataFrame(local)
