"""The names, numbers and notes of a result, written once for the terminal, the notebook and the page."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from ..model.method import BLACKBOARD, STREAMING
from ..results import LOGARITHMS, OVERFLOWED, LeastCurveRecord, Note, Record, StudyRecord, ThresholdsRecord

MET = {True: "met", False: "not met", None: "cannot tell"}
"""The verdicts on a hypothesis."""

_SYMBOLS = {
    STREAMING: "N counts samples, T passes over them, and s the bits of memory.",
    BLACKBOARD: "Each of m machines holds n of the N samples, and writes b bits.",
}
COST_NAMES = {STREAMING: "T·s (passes × bits)", BLACKBOARD: "m·b (bits written)"}

_CUT_SHORT = {"time": "time ran out", "error": "a trial raised an error"}
_PASSED_OVER = {"beaten": "not noticeably cheaper", "close": "too close to call", "skipped": "skipped"}
_ORDERS = {"shuffled": "shuffled rows", "given": "rows in their own order"}
_HIDDEN_ORDER = Note(
    "The rows plainly have an order, which shuffling destroyed, and that can reverse a comparison. Choose whether to "
    "keep it",
    "shuffle",
)
_MOST_NOTES = 12


def count(value: Any) -> str:
    """A number of samples, bits or trials; nothing for a missing one."""
    return "" if pd.isna(value) else f"{value:,.0f}" if value < 1e7 else f"{value:.2e}"


def value_text(value: Any) -> str:
    """A grid value, which a table may have turned into a float or NaN."""
    return "None" if pd.isna(value) else f"{value:.7g}" if isinstance(value, float) else str(value)


def values_text(values: Iterable[Any]) -> str:
    """The values on an axis of a grid."""
    return ", ".join(map(value_text, values))


def interval(low: str, high: str) -> str:
    """An interval, of which either end may be missing."""
    return f"[{low}, {high}]" if low and high else f"> {low}" if low else f"≤ {high}" if high else ""


def level(result: Record) -> str:
    """The confidence level of a result's intervals."""
    return f"{100 * result.method['confidence']:g}%"


def column_name(result: Record, column: str) -> str:
    """What a reader calls a column of the table."""
    return result.accounting.product if column == "product" else column


def chosen_scores(result: Record) -> list[str]:
    """The loss and the user's scores, without those that runs add of themselves."""
    return [name for name in result.scores if name not in ("converged", "bits_sent", OVERFLOWED)]


def share(result: Record) -> str:
    """How many of the trials must succeed at a threshold."""
    level = result.method["level"]
    return {0.5: "half the trials", 2 / 3: "two thirds of the trials"}.get(level, f"{100 * level:g}% of the trials")


def criterion(result: Record) -> list[str]:
    """The order of a data set's rows, and the overlap and the success level where they were chosen."""
    level, overlap = result.method["level"], result.method["overlap"]
    parts = [_ORDERS[order] for order in result.method.get("orders", ())]
    parts += [] if overlap is None else [f"overlap ≥ {overlap:g}"]
    return parts + ([] if level == 0.5 else [f"{100 * level:.4g}% success"])


def title(result: Record) -> str:
    """What was run."""
    run = f"{result.label + ': ' if result.label else ''}{result.algorithm_text} on {result.problem}"
    return ", ".join([run, *["matrix-free"] * result.matrix_free, *criterion(result)])


def names_of(results: Sequence[Record]) -> list[str]:
    """A distinct name for each result: its label, and as much of its description as tells it from the others."""
    short = [result.label or ", ".join(algorithm.name for algorithm in result.algorithms) for result in results]

    def particular(result: Record, name: str) -> str:
        namesakes = [other for other, its in zip(results, short, strict=True) if its == name]
        alike = [_parts(other) for other in namesakes if other.summed == result.summed]
        own = [part for part in _parts(result) if not all(part in parts for parts in alike)]
        own += ["summed"] * (result.summed and len(alike) < len(namesakes))
        return f"{name} ({', '.join(own)})" if own else name

    names = [particular(result, name) for result, name in zip(results, short, strict=True)]
    return [f"{name} #{number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _parts(result: Record) -> list[str]:
    parts = []
    for described in (*result.algorithms, *result.problems):
        parts += [described.name, *(f"{name}={value}" for name, value in described.parameters.items())]
    return [*parts, f"seed={result.method['seed']}", *criterion(result)]


def shortfalls(result: Record) -> list[str]:
    """A clause for each reason why cells were cut short; none for a complete result."""
    stops = result.table["stop"]
    counts = {reason: int((stops == stop).sum()) for stop, reason in _CUT_SHORT.items()}
    return [f"{reason} in {cells} of {len(stops)} cells" for reason, cells in counts.items() if cells]


def status(result: Record) -> str:
    """How far a result got, in a few words."""
    clauses = shortfalls(result) or ["complete"]
    stops = result.table["stop"]
    if isinstance(result, ThresholdsRecord):
        found = result.table[~result.table["censored"]]
        rough = (found["stop"] != "precision").sum()
        remark = f", {rough} short of the precision" if rough else ""
        clauses.append(f"{len(found)} of {len(result.table)} thresholds found{remark}")
    clauses += [f"{cells} {words}" for stop, words in _PASSED_OVER.items() if (cells := (stops == stop).sum())]
    return "; ".join(clauses)


def taken(result: Record, values: Mapping[str, Any]) -> dict[str, Any]:
    """A cell's values, but for the axes that only the other algorithms take."""
    return {name: value for name, value in values.items() if len(result.algorithms) == 1 or not pd.isna(value)}


def cell(result: Record, row: int) -> str:
    """The values that tell a row of the table from the others."""
    axes = ["N"] if isinstance(result, LeastCurveRecord) else [*result.grid, *result.tuned]
    values = taken(result, {name: result.table[name][row] for name in axes})
    return ", ".join(f"{name}={value_text(value)}" for name, value in values.items())


def notes(result: Record) -> list[str]:
    """The notes on cells, each given once."""
    cells: dict[str, list[int]] = {}
    for row, text in enumerate(result.table["note"]):
        if text:
            cells.setdefault(text, []).append(row)
    lines = [
        f"{cell(result, rows[0]) or 'Note'}{f' and {len(rows) - 1} more' if rows[1:] else ''}: {note}"
        for note, rows in cells.items()
    ]
    if len(lines) > _MOST_NOTES:
        lines[_MOST_NOTES - 1 :] = [f"{len(lines) - _MOST_NOTES + 1} more notes are in the table's column 'note'."]
    return [_HIDDEN_ORDER.worded(result.call)] * result.method.get("hidden_order", False) + lines


def key(results: Sequence[Record]) -> str:
    """What a reader needs to be told before any number: the symbols, what success is, and what the intervals are."""
    parts = [_SYMBOLS[result.accounting] for result in results]
    parts += [f"A trial succeeds if its loss is at most {r.tolerance:g}." for r in results if r.tolerance is not None]
    parts += [_HIDDEN_ORDER.worded(result.call) for result in results if result.method.get("hidden_order")]
    parts += ["A trial succeeds if it picks the right hypothesis." for result in results if result.method.get("test")]
    searches = (result for result in results if isinstance(result, ThresholdsRecord))
    parts += [f"A threshold is the least N at which {share(result)} succeed." for result in searches]
    levels, trials = " or ".join(dict.fromkeys(map(level, results))), sum(len(result.trials) for result in results)
    return " ".join([*dict.fromkeys(parts), f"Intervals are at {levels} confidence, from {trials:,} trials in all."])


def set_aside(study: StudyRecord) -> str:
    """The logarithms that a study was told of."""
    factors = [LOGARITHMS[name] for name in study.logarithms]
    return f"the logarithm{'s' * (len(factors) > 1)} in {' and in '.join(factors)}"
