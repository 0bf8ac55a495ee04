"""Measuring what rounding does to each entry of the state. No hook can read the measurements.

Some updates are audited, and each stands for those around it. A ledger keeps five running sums for each entry.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._numba.jit import kernel
from .formats import RealFormat
from .rounding import binade

WORRYING = 0.05
"""The share by which rounding may move an entry before there is a warning."""
_LEEWAY = 2.0  # noise that is this many times WORRYING beside the updates' own adds only 1% to their variance
_GROSS = 0.25  # a share of a whole field's updates that needs no test of significance

SATURATED, WAITING, LEDGER_START, LEDGER_SIZE = range(4)
TALLY = 4
"""A field's tally counts the values that were clipped, says whether an audit is waiting for the field's next
update, and locates its ledger."""

# A ledger starts with these words.
_UNIT, _LATEST_PASS, _LATEST_SAMPLE, _STRIDE = range(4)
_HEAD = 4
# Then comes each of these sums for all its rows: of the changes' sizes, of how far rounding shrank them, of its
# signed errors, of their squares, and of the changes' squares.
_ASKED, _LOST, _DRIFT, _NOISE, _TRAVEL = range(5)
_SUMS = 5


def ledger_size(rows: int) -> int:
    """The words of a ledger with a row for each entry of a field, or with one row for them all."""
    return _HEAD + _SUMS * rows


def audit_stride(n: int, passes: int, words: int) -> int:
    """The samples from one audit to the next. It is odd, which avoids most periods in the data."""
    total = n * passes
    wanted = min(max(total // 15, 128), 512)
    affordable = max(64 * total, 2**16) // max(1, words)  # an audit costs a few loops over the state
    return min(n, total // max(2 * passes, min(wanted, affordable))) | 1


@kernel(inline=True)
def _differ(before: np.ndarray, wanted: np.ndarray) -> bool:
    changed = False
    for j in range(before.size):
        changed |= wanted[j] != before[j]
    return changed


@kernel(inline=True)
def _unit(before: np.ndarray, wanted: np.ndarray, ledger: np.ndarray) -> float:
    """The size of the field's first change, in units of which no square overflows."""
    if ledger[_UNIT] == 0:
        for j in range(before.size):
            ledger[_UNIT] = max(ledger[_UNIT], abs(wanted[j] - before[j]), 1e-300)
    return ledger[_UNIT]


@kernel(inline=True)
def _column(ledger: np.ndarray, kind: int) -> np.ndarray:
    rows = (ledger.size - _HEAD) // _SUMS
    return ledger[_HEAD + kind * rows : _HEAD + (kind + 1) * rows]


@kernel(inline=True)
def _terms(before: float, wanted: float, after: float, grid: tuple[float, float], scale: float) -> tuple[float, ...]:
    """What one entry's update adds to each of the ledger's sums."""
    least_step, relative_step = grid
    change, error = (wanted - before) * scale, (after - wanted) * scale
    # Stochastic rounding is charged its variance, since the audited errors could miss a rare, large jump.
    step = max(least_step, binade(wanted) * relative_step) * scale
    noise = abs(error) * (step - abs(error) if step else abs(error))
    return abs(change), -error if change > 0 else error, error, noise, (_LEEWAY * change) * (_LEEWAY * change)


@kernel(fastmath={"reassoc"})
def note_update(
    before: np.ndarray,
    wanted: np.ndarray,
    after: np.ndarray,
    grid: tuple[float, float],
    ledger: np.ndarray,
    t: int,
    i: int,
    stride: int,
) -> bool:
    """Enter the update at sample i of pass t, and say whether it asked for any change."""
    if not _differ(before, wanted):
        return False
    if t < ledger[_LATEST_PASS] or (t == ledger[_LATEST_PASS] and i < ledger[_LATEST_SAMPLE]):
        return True  # the engine is going over that sample again
    ledger[_LATEST_PASS], ledger[_LATEST_SAMPLE], ledger[_STRIDE] = t, i + 1, stride
    # An audit that had to wait for an update found a field that changes seldom, so it stands for fewer.
    weight = stride / (1 + (i - stride // 2) % stride)
    scale = 1 / _unit(before, wanted, ledger)
    if ledger.size == _HEAD + _SUMS:
        asked = lost = drift = noise = travel = 0.0
        for j in range(before.size):
            terms = _terms(before[j], wanted[j], after[j], grid, scale)
            asked, lost, drift = asked + terms[_ASKED], lost + terms[_LOST], drift + terms[_DRIFT]
            noise, travel = noise + terms[_NOISE], travel + terms[_TRAVEL]
        for kind, total in enumerate((asked, lost, drift, noise, travel)):
            ledger[_HEAD + kind] += weight * total
        return True
    asks, losses, drifts = _column(ledger, _ASKED), _column(ledger, _LOST), _column(ledger, _DRIFT)
    noises, travels = _column(ledger, _NOISE), _column(ledger, _TRAVEL)
    for j in range(before.size):
        terms = _terms(before[j], wanted[j], after[j], grid, scale)
        asks[j] += weight * terms[_ASKED]
        losses[j] += weight * terms[_LOST]
        drifts[j] += weight * terms[_DRIFT]
        noises[j] += weight * terms[_NOISE]
        travels[j] += weight * terms[_TRAVEL]
    return True


@kernel
def note_write(before: np.ndarray, wanted: np.ndarray, after: np.ndarray, ledger: np.ndarray) -> None:
    """Enter a write between passes. Such errors do not add up as a sum's do, so only the largest counts."""
    if not _differ(before, wanted):
        return
    noises, travels, scale = _column(ledger, _NOISE), _column(ledger, _TRAVEL), 1 / _unit(before, wanted, ledger)
    width = before.size // noises.size
    for row in range(noises.size):
        noise = travel = 0.0
        for j in range(row * width, (row + 1) * width):
            noise += ((after[j] - wanted[j]) * scale) ** 2
            travel += ((wanted[j] - before[j]) * scale) ** 2
        noises[row], travels[row] = max(noises[row], noise), max(travels[row], travel)


class Loss(NamedTuple):
    """The worst that rounding did to a field."""

    share: float
    """Of the updates, if `biased`, and negative if they grew. Otherwise the rounding noise's share of the value."""
    entry: int
    """The entry that suffered it, or -1 for the field as a whole."""
    biased: bool
    swallowed: float
    """The share of the updates that the least affected entry lost."""


@kernel(inline=True)
def _share(sums: tuple[float, ...], size: float, spread: float, doubt: float, unbiased: bool) -> tuple[float, bool]:
    """The greater of a row's bias and noise, and whether it is the bias.

    `size` and `spread` are the 1-norm and 2-norm of the row's values. `doubt` is how far the audited errors' sums
    may lie from the true ones.
    """
    asked, lost, drift, noise, travel = sums
    certain = 0.0 if unbiased else max(abs(lost) - doubt, 0.0)
    bias = (lost if certain > WORRYING / 2 * asked else math.copysign(certain, lost)) / asked if certain else 0.0
    if abs(drift) + doubt < WORRYING * size:  # the updates were too small to matter, even if all were lost
        bias = math.copysign(min(abs(bias), abs(drift) / size), bias)
    jitter = min(math.sqrt(noise) / max(spread, math.sqrt(travel)), 1.0) if noise else 0.0
    return (max(min(bias, 1.0), -1.0), True) if abs(bias) > 0.99 * jitter else (jitter, False)


@kernel
def _worst(values: np.ndarray, ledger: np.ndarray, unbiased: bool, shared_step: float) -> tuple[Any, ...]:
    asked, lost, drift = _column(ledger, _ASKED), _column(ledger, _LOST), _column(ledger, _DRIFT)
    noise, travel = _column(ledger, _NOISE), _column(ledger, _TRAVEL)
    scale, unseen = 1 / ledger[_UNIT], max(ledger[_STRIDE] - 1, 0.0)
    size = square = 0.0
    for j in range(values.size):
        size += abs(values[j] * scale)
        square += (values[j] * scale) ** 2
    # Errors of different entries do not cancel, so a field of several drifts by all that it lost.
    whole = (asked.sum(), lost.sum(), (lost if values.size > 1 else drift).sum(), noise.sum(), travel.sum())
    doubt = 0.0 if abs(lost.sum()) > _GROSS * asked.sum() else 3 * math.sqrt(unseen * noise.sum())
    worst, biased = _share(whole, size, math.sqrt(square), doubt, unbiased)
    entry, deviations = -1, math.sqrt(9 + 2 * math.log(asked.size))  # the largest of many strays further
    coarsening = (shared_step * scale) ** 2 / 12 if noise.sum() else 0.0
    for j in range(asked.size if asked.size > 1 else 0):
        size, doubt = abs(values[j] * scale), deviations * math.sqrt(unseen * noise[j])
        sums = (asked[j], lost[j], drift[j], max(noise[j], coarsening if travel[j] else 0.0), travel[j])
        share, is_bias = _share(sums, size, size, doubt, unbiased)
        if abs(share) > 1.01 * abs(worst):
            worst, entry, biased = share, j, is_bias
    swallowed = np.inf
    for j in range(asked.size):
        swallowed = min(swallowed, lost[j] / asked[j] if asked[j] else np.inf)
    return worst, entry, biased, 0.0 if unbiased or swallowed == np.inf else swallowed


def judge(values: np.ndarray, ledger: np.ndarray, declared: RealFormat) -> Loss | None:
    """What a ledger says of a field that now holds `values`; None if the field never changed."""
    if not ledger[_UNIT]:
        return None
    # When a shared exponent grows, every entry is rounded anew, at a sample that is unlikely to be audited.
    shared_step = declared.steps(values)[0] if declared.shares_exponent and not declared.as_whole else 0.0
    return Loss(*_worst(values, ledger, declared.is_stochastic, shared_step))
