"""From finished searches to tables. Their column `note` holds `Note`s, which the result then puts into words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..results import OVERFLOWED, OWN_FLOOR
from .columns import SWALLOWED, THRESHOLD, THRESHOLD_DETAIL, TRIAL, column_for
from .inference.bounds import floors_of
from .inference.curve import binomial_interval
from .inference.search import Row, Search
from .inference.threshold import ThresholdSearch
from .running.trial import Trial


def labels_frame(rows: Sequence[Row]) -> pd.DataFrame:
    """The grid's columns. One that is named like a score, or like a resource that it differs from, ends in _given."""
    clashes: set[str] = set()
    for row in rows:
        if isinstance(row, Search):
            for n in (row.case.least, *row.trials):
                counts = row.case.point(n).resources
                clashes.update(name for name in counts if row.cell.labels.get(name) not in (None, counts[name]))
                clashes.update(name for trial in row.trials.get(n, ()) for name in trial.scores)
    axes = {name: [row.cell.labels[name] for row in rows] for name in rows[0].cell.labels}
    columns = {name: pd.Series(labels, dtype=object if None in labels else None) for name, labels in axes.items()}
    frame = pd.DataFrame(columns, index=range(len(rows)))
    return frame.rename(columns=lambda name: f"{name}_given" if name in clashes else column_for(name))


def _joined(labels: pd.DataFrame, rest: pd.DataFrame) -> pd.DataFrame:
    """Side by side. A resource that is also an axis keeps the axis's value in rows that lack it."""
    columns = dict(labels.reset_index(drop=True).items())
    for name, column in rest.items():
        gaps = name in columns and column.isna().any()
        columns[name] = column.fillna(pd.to_numeric(columns[name], errors="coerce")) if gaps else column
    return pd.DataFrame(columns)


def points_frame(points: Sequence[tuple[int, Search, int]], labels: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The row number, grid values and resources (which have these names), given each row's number, search and N."""
    cells = [cell for cell, _, _ in points]
    resources = [search.case.point(n).resources for _, search, n in points]
    frame = _joined(labels.iloc[cells], pd.DataFrame(resources, columns=list(names)))
    frame.insert(0, "cell", np.array(cells, int))
    return frame


def trials_frame(points: pd.DataFrame, trials: Sequence[Sequence[Trial]]) -> pd.DataFrame:
    """A row for each trial, given the trials of each row of `points`, whose columns up to `product` are repeated."""
    flat = [trial for group in trials for trial in group]
    repeated = points.loc[:, :"product"].iloc[np.repeat(np.arange(len(points)), [len(group) for group in trials])]
    judged = all(trial.success is not None for trial in flat)
    types = dict(zip(TRIAL, (int, int, bool if judged else float, float, float, float), strict=True))
    outcomes = pd.DataFrame([trial.outcome for trial in flat], columns=list(TRIAL)).astype(types)
    names = sorted({name for trial in flat for name in trial.scores} - {SWALLOWED})
    scores = pd.DataFrame({name: np.array([t.scores.get(name) for t in flat], float) for name in names}, outcomes.index)
    scores = scores.fillna({OVERFLOWED: 0.0})
    return _joined(repeated, outcomes.join(scores.rename(columns=lambda n: f"{n}_score" if n in repeated else n)))


def curves_frame(points: pd.DataFrame, trials: pd.DataFrame, confidence: float, shares: Sequence[str]) -> pd.DataFrame:
    """`points` with the success rate and the means of the overlap and of each score, all with their intervals.

    The scores in `shares` are 0 or 1.
    """
    from scipy.special import stdtrit

    groups = trials.groupby(["cell", "N"], sort=False)
    group = groups.ngroup().to_numpy()

    def mean_of(name: str, least: float = -math.inf, most: float = math.inf) -> dict[str, Any]:
        """The mean, with Student's t interval."""
        mean, count = (groups[name].agg(statistic).to_numpy(float) for statistic in ("mean", "count"))
        # In a unit near each group's greatest value, squares neither overflow nor vanish. A power of two is exact.
        unit = np.ldexp(0.5, np.frexp(trials[name].abs().groupby(group).max().to_numpy(float))[1])
        error = (trials[name] / unit[group]).groupby(group).sem().to_numpy(float) * unit
        margin = error * stdtrit(count - 1, (1 + confidence) / 2)
        return {
            name: mean,
            f"{name}_low": np.maximum(mean - margin, least),
            f"{name}_high": np.minimum(mean + margin, most),
        }

    count, successes = groups.size().to_numpy(), groups["success"].sum(min_count=1).to_numpy()
    low, high = binomial_interval(successes, count, confidence)
    columns = {"trials": count, "successes": successes, "rate": successes / count, "rate_low": low, "rate_high": high}
    columns |= mean_of("overlap", 0, 1) | {name: groups[name].mean().to_numpy() for name in ("lost", "seconds")}
    for score in trials.loc[:, "seconds":].columns[1:]:
        columns |= mean_of(score)
        if score in shares:
            ends = binomial_interval(groups[score].sum().to_numpy(), groups[score].count().to_numpy(), confidence)
            columns[f"{score}_low"], columns[f"{score}_high"] = ends
    return points.join(pd.DataFrame(columns))


def _common(row: Row) -> dict[str, Any]:
    """How a row's trials were run, and why they stopped."""
    matrix_free, summed = (row.case.matrix_free, row.case.summed) if isinstance(row, Search) else (False, False)
    return {"matrix_free": matrix_free, "summed": summed, "stop": row.stop, "note": row.note}


def rates_table(rows: Sequence[Row], labels: pd.DataFrame, curves: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A row for each cell. One whose trial raised has no rate, since the trials that did not raise are a biased few."""
    resources = [row.case.point(row.case.least).resources if isinstance(row, Search) else {} for row in rows]
    sound = curves[np.array([rows[cell].stop != "error" for cell in curves["cell"]], bool)]
    table = _joined(labels, pd.DataFrame(resources, columns=list(names))).join(
        sound.set_index("cell").loc[:, "trials":]
    )
    table["trials"] = table["trials"].fillna(0).astype(int)
    if sound["successes"].notna().all():
        table["successes"] = table["successes"].fillna(0).astype(int)
    return table.join(pd.DataFrame(map(_common, rows)))


def with_states(table: pd.DataFrame, rows: Sequence[Row]) -> pd.DataFrame:
    """The table, with the number of states beside s where layouts count them, unless an axis gives just that."""
    known = zip(rows, table["N"], strict=True)
    states = pd.Series([row.case.states(int(n)) if isinstance(row, Search) and n > 0 else None for row, n in known])
    name = "states" if "states" not in table else "states_in_all"
    if states.notna().any() and not (states.isna() | (states == table.get("states"))).all():
        table.insert(list(table).index("s") + 1, name, pd.to_numeric(states))
    return table


def _beaten_floors(row: dict[str, Any]) -> list[str]:
    """What to say of any floor that a row's whole interval lies below."""
    tops = {"N": row["N_high"], "s": row.get("s", math.inf), "product": row.get("product_high", math.inf)}
    ours = [name for name, top in tops.items() if top < row.get(f"floor_{name}", 0)][:1]
    theirs = [name for name in row if name.endswith(OWN_FLOOR) and tops["product"] < row[name]]
    said = [
        f"The measured {name} is below its proved floor, which no honest run can be; look for a leak." for name in ours
    ]
    return said + [f"The product is below {name}; check the bound, or look for a leak." for name in theirs]


def _unknown_resources(search: ThresholdSearch) -> list[str]:
    """The counts that go with an N: all but the passes, machines and grid axes that were the same at every N."""
    tried = [search.case.point(n).resources for n in (search.case.least, *search.trials)]
    settings = {"T", "m", *search.cell.labels}
    return ["words", *(name for name in tried[0] if name not in settings or len({at[name] for at in tried}) > 1)]


def _threshold_row(search: Row) -> dict[str, Any]:
    row = _common(search)
    if not isinstance(search, ThresholdSearch):
        return row | {"trials": 0, "censored": True, "status": "unfinished" if search.stop == "time" else search.stop}
    case, (status, n, low, high) = search.case, search.threshold()
    at = n or high or max(search.trials, default=case.least)
    row |= case.resources(at) | {"N_low": low, "N_high": high, "censored": n is None, "status": status}
    if n and low and high and search.crossing:
        products = [case.resources(end)["product"] for end in (low, n, high)]
        row |= {"product_low": min(products), "product_high": max(products), "steepness": search.crossing.steepness}
        row |= case.own_floors(n)
    else:
        row |= {"N": None, "product": None}
    row |= {"trials": search.spent, "words": case.words(at)}
    if search.trials:
        nearest = search.trials[min(search.trials, key=lambda tried: abs(math.log(tried / at)))]
        lost = [trial.lost for trial in nearest if trial.lost is not None]
        row["lost"] = np.mean(lost) if lost else None
        row |= floors_of(case.problem, n, case.accounting, search.level, search.options.overlap)
    if high and (beaten := _beaten_floors(row)):
        row["note"] = row["note"]._replace(finding=" ".join([*beaten, row["note"].finding]).strip())
    return row if n else row | dict.fromkeys(_unknown_resources(search))


def thresholds_table(
    rows: Sequence[Row], labels: pd.DataFrame, names: Sequence[str], floors: Sequence[str]
) -> pd.DataFrame:
    """A row for each cell. A censored one has no N, and none of the counts that go with an N."""
    filled = [_threshold_row(row) for row in rows]
    names = (*names, *THRESHOLD, *THRESHOLD_DETAIL, *floors)
    columns = {name: [math.nan if row.get(name) is None else row[name] for row in filled] for name in names}
    return _joined(labels, pd.DataFrame(columns))
