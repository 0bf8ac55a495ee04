"""An experiment's method in plain words, for a report or a paper. It tells only of steps that were taken."""

from collections.abc import Callable
from typing import Any

from ..results import REPLICATES, FrontierRecord, Record, ShrunkRecord, StudyRecord, ThresholdsRecord, shares_of
from . import wording

_ORDERS = {
    "shuffled": (
        "The trials of a data set are shuffles of the same rows, so its intervals cover the order and the coins, "
        "and say nothing of rows that are not in it."
    ),
    "given": (
        "Trials that read the rows in their own order differ only in their coins, so their intervals say nothing of "
        "other rows or of another order."
    ),
}


def methods_of(result: Record) -> list[str]:
    """One paragraph for each step from trials to exponents."""
    if result.trials.empty:
        return ["No trial was completed.", *_interruptions(result)]
    return [*_trials(result), *_STEPS[result.kind](result), *_interruptions(result)]


def _design(result: Record) -> str:
    method = result.method
    text = (
        f"The result rests on {len(result.trials):,} trials, from seed {method['seed']}. Each has a seed, which fixes "
        "its samples, its coins and whatever is random in its truth. Every pass of a trial reads the same samples."
    )
    if method["paired"] and len(result.table) > 1 and not isinstance(result, StudyRecord):
        text += " Cells with the same problem and N are paired: their trials see the same truths and samples."
    if method["overlap"] is not None:
        return f"{text} A trial succeeded if its overlap with the truth was at least {method['overlap']:g}."
    return text + " The problem's own rule decides whether a trial succeeded." * result.judged


def _intervals(result: Record) -> str:
    level = wording.level(result)
    sentences = [f"Success rates carry {level} Clopper-Pearson intervals."] * result.judged
    if result.method.get("test"):
        sentences.append(
            "The trials alternate between the two hypotheses, so the success rate is one less the mean of the rates of "
            "false alarms and of misses, which carry such intervals too."
        )
    if scores := [name for name in wording.chosen_scores(result) if name not in shares_of(result.method)]:
        sentences.append(f"Mean scores ({', '.join(scores)}) carry {level} intervals from Student's t.")
    return " ".join(sentences + [_ORDERS[order] for order in result.method.get("orders", ())])


def _where(result: Record, column: str) -> str:
    """How many of the cells that have trials are marked in this column, unless all are."""
    marked = result.table[column][result.table["trials"] > 0]
    return "" if marked.all() else f" in {marked.sum()} of {len(marked)} cells"


def _trials(result: Record) -> list[str]:
    lines = [_design(result), _intervals(result)]
    if result.matrix_free:
        lines.append(
            f"Matrix-free streams were used{_where(result, 'matrix_free')}: no tensor was formed, and each contraction "
            "that the algorithm asked for was drawn from its exact law given the earlier ones."
        )
    if result.summed:
        lines.append(
            f"Passes were summed{_where(result, 'summed')}, which the table marks: the sum of a pass's N answers was "
            "drawn at once from its exact law. The state was rounded after each pass. The rounding after each sample "
            "was not simulated, but bounded, and a run whose bound was too large would have been refused."
        )
    if result.tuned:
        candidates = "; ".join(f"{name} among {wording.values_text(values)}" for name, values in result.tuned.items())
        lines.append(
            f"Each cell was tuned ({candidates}) on {result.choosing:,} separate trials in all, and the chosen value "
            "was then measured on fresh ones."
        )
    if result.method.get("assume"):
        lines.append("The samples were not checked against the algorithm's requirements.")
    return lines


def _rates(result: Record) -> list[str]:
    table, lines = result.table, []
    if full := (table["stop"] == "trials").sum():
        lines.append(f"In {full} of {len(table)} cells, all {result.method['trials']:,} trials were run.")
    if early := (table["stop"] == "precision").sum():
        lines.append(
            f"In {early} of {len(table)} cells, trials stopped once the interval's half-width was at most "
            f"{result.method['precision']:g}."
        )
    return lines


def _bisection(least: Any) -> list[str]:
    text = (
        f"The search took success to rise with {least.parameter}. It climbed in doubling steps until a value passed, "
        f"and then bisected. Each value had trials until a sequential likelihood-ratio test showed that more than "
        f"{wording.share(least)} succeed or that fewer do, and at most {least.method['trials']:,}. The rates' "
        "intervals do not allow for that stopping rule. A trial whose state overflowed counts as a failure."
    )
    return [text]


def _narrowing(shrunk: ShrunkRecord) -> list[str]:
    if shrunk.formats is None:
        return ["The algorithm was first run with 64 bits for each number, and no narrower formats were confirmed."]
    text = (
        "Each field's range was learnt with 64 bits for each number. Kinds and roundings were compared, and the "
        f"fields were then narrowed together, on {(~shrunk.trials['fresh']).sum():,} trials in all. The formats that "
        f"held were run on {shrunk.confirming:,} fresh trials, from the smallest up, until the "
        f"{wording.level(shrunk)} interval of one lay above the level. That interval is the one reported. A trial "
        "whose numbers overflowed counts as a failure. The search is greedy, so smaller formats may exist."
    )
    return [text]


def _search(result: ThresholdsRecord) -> list[str]:
    table, method, tried = result.table, result.method, result.curves["N"]
    found = table[~table["censored"]]
    lines = [
        f"A threshold is the least N at which at least {wording.share(result)} succeed. The search doubled N in order "
        f"to bracket it, and ran trials from N = {tried.min():,} to {tried.max():,}. A threshold was found in "
        f"{len(found)} of {len(table)} cells."
    ]
    if result.summed:
        lines[0] += " With summed passes it took success to rise with N, and so began with longer strides."
    if len(found) < len(table):
        lines[0] += " A cell without one is censored, and has no N, memory or product."
    if len(found):
        precise = (found["stop"] == "precision").sum()
        lines.append(
            f"Further trials were run on both sides of each threshold, to bring its {wording.level(result)} interval "
            f"within about ±{100 * method['precision']:g}%. That was reached for {precise} of {len(found)}. The "
            "interval is Bayesian. It takes the success rate to be logistic in ln N near the threshold, and averages "
            "over the curve's steepness, floor and ceiling."
        )
    if spent := (table["stop"] == "trials").sum():
        lines.append(f"The limit of {method['trials']:,} trials ended the search in {spent} of {len(table)} cells.")
    return lines


def _fit(study: StudyRecord) -> list[str]:
    if not study.fit:
        return _search(study)
    bend = "the local slopes show that" if len(study.slopes) > 1 else "two sizes cannot show a bend"
    text = (
        f"Exponents are unweighted least-squares slopes against ln {study.axis}, over {study.axis} = "
        f"{wording.values_text(study.fit.sizes)}. Their {wording.level(study)} intervals come from "
        f"{REPLICATES:,} parametric bootstrap replicates, each of which redraws every threshold. They cover the "
        f"noise of the trials, but not the bending that logarithms and lower-order terms cause at these sizes; {bend}."
    )
    if study.logarithms:
        text += f" Logarithms aside means without {wording.set_aside(study)}, which the caller named."
    return [*_search(study), text]


def _choice(frontier: FrontierRecord) -> list[str]:
    lines, stops = _search(frontier), frontier.table["stop"]
    if dropped := stops.isin(["beaten", "close"]).sum():
        lines.append(
            "Cells were compared at equal cost: each was tried at the N that the leader's "
            f"{frontier.accounting.product} would buy it. In {dropped} of {len(stops)} cells it did not look cheaper "
            "there, and no threshold was sought."
        )
    if frontier.cheapest is not None:
        again = "The winner was therefore measured again on fresh trials, and its row has only those. "
        lines.append(
            f"The cheapest of several noisy products tends to be measured too low. {again * bool(frontier.choosing)}"
            "A cell that may be as cheap is marked as tied, or as not ruled out if it has no threshold."
        )
    return lines


_STEPS: dict[str, Callable[[Any], list[str]]] = {"rates": _rates, "thresholds": _search, "study": _fit}
_STEPS |= {"frontier": _choice, "least": _bisection, "least_curve": _bisection, "shrunk": _narrowing}
"""For each kind of result, which trials were run and what was made of them."""


def _interruptions(result: Record) -> list[str]:
    if result.complete:
        return []
    text = f"The experiment was cut short: {', and '.join(wording.shortfalls(result))}."
    if (result.table["stop"] == "time").any():
        text += (
            f" It had a time budget, and stopped after {result.seconds:,.1f} s. How far those cells got depends on the "
            "machine, so a rerun may give other numbers for them."
        )
    return [text]
