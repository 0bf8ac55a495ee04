"""The records: the least N·T·s that any of our algorithms needs, beside the least that the proofs allow."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import streamlb as sl

from ..model.errors import InputError
from ..model.validate import one_of
from .arguments import Algorithms, labelled
from .findings import Findings
from .jobs import Job, conduct


class Entry(NamedTuple):
    """An algorithm, and the settings among which its cheapest is sought.

    Attributes:
        precision: rough for an algorithm that is known to be far from the record.
        told: what it knows of the problem, besides the samples' shape and N.
    """

    algorithm: Any
    grid: Mapping[str, Any]
    precision: float = 0.3
    told: str = "nothing"


class Contest(NamedTuple):
    """A problem on which a record is kept. `max_n` is well past the threshold of each of our entries."""

    problem: Any
    max_n: int
    entries: Mapping[str, Entry]


_SIGNED = "λ and its sign"
_USUAL = ("symmetric", "asymmetric", "sparse")


def _contests() -> dict[str, Contest]:
    symmetric = {
        "CounterDescent": Entry(sl.CounterDescent(snr=1.0), {"bits": [5, 6, 7]}, 0.04, _SIGNED),
        "SmoothedSGD": Entry(sl.SmoothedSGD(), {"bits": [6, 7, 8]}, 0.1),
        "LaplacianPower": Entry(sl.LaplacianPower(rounding="stochastic"), {"T": [4, 5], "bits": [8, 9]}),
        "PartialTrace": Entry(sl.PartialTrace(rounding="stochastic"), {"T": [4, 5, 7], "bits": [11, 12]}),
    }
    asymmetric = {
        "AlternatingCounters": Entry(sl.AlternatingCounters(), {"bits": [5, 6, 7]}, 0.07),
        "CornerPower": Entry(sl.CornerPower(passes=16, rounding="stochastic"), {"corner": [8], "bits": [10]}),
        "AlternatingPower": Entry(sl.AlternatingPower(rounding="stochastic"), {"T": [8, 12], "bits": [10, 12]}),
        "Matricization": Entry(sl.Matricization(rounding="stochastic"), {"T": [4, 6], "bits": [9, 11]}),
    }
    sparse = {
        "SequentialScan": Entry(sl.SequentialScan(snr=0.1), {"slots": [32, 64, 128], "bits": [5, 6, 7]}, 0.1, _SIGNED),
        "BlockScan": Entry(sl.BlockScan(passes=8), {"block": [256, 512]}),
    }
    large = {"CounterDescent": Entry(sl.CounterDescent(snr=1.0), {"bits": [10]}, told=_SIGNED)}
    return {
        "symmetric": Contest(sl.TensorPCA(d=64, k=4), 2**17, symmetric),
        "asymmetric": Contest(sl.AsymmetricTensorPCA(d=16, k=4), 2**16, asymmetric),
        "sparse": Contest(sl.AsymmetricTensorPCA(d=8, k=4, snr=0.1, prior="sparse"), 2**19, sparse),
        "large": Contest(sl.TensorPCA(d=1024, k=4), 2**20, large),
    }


def _refusal(algorithm: Any, contest: Contest) -> str:
    """Why a user's algorithm cannot take this contest's samples; nothing if it can."""
    from ..experiments.design.grid import Factory

    problem = contest.problem
    made = Factory("algorithm", algorithm, ["d", "N"])({"d": problem.d, "N": contest.max_n})
    if not isinstance(made, sl.MemoryBoundedAlgorithm):
        raise InputError(f"{made!r} is not allowed; records are of N·T·s, so enter a MemoryBoundedAlgorithm")
    try:
        made._count_resources((problem.d,) * problem.k, contest.max_n)
    except InputError as error:
        return str(error)
    return ""


def _section(family: str, contest: Contest, results: Mapping[str, Any], skipped: Sequence[str]) -> Any:
    from ..presentation.conclusions import cheapest
    from ..presentation.listings import winners
    from ..presentation.section import Section

    problem, method = contest.problem, next(iter(results.values())).method
    floor = sl.theory.least_cost(problem, method["level"], method["overlap"] or 0.5)
    table, lines = winners(results), [cheapest(*results.values())]
    table.insert(1, "is told", [contest.entries[name].told if name in contest.entries else "" for name in table.index])
    table["times the floor"] = [f"{c / floor:,.0f}" if floor and c < math.inf else "" for c in table.pop("cost")]
    if floor:
        lines.append(f"No algorithm can cost less than {floor:,.0f}, by the floor '{floor.name}' at N = {floor.n:,}.")
    title = f"{family.capitalize()} tensors at k = {problem.k}, d = {problem.d}, λ = {problem.snr:g}"
    return Section(title, [*lines, *skipped], table)


def records(
    *families: str,
    algorithms: Algorithms = None,
    d: Annotated[int | None, "One dimension for every family, in place of the sizes of the records."] = None,
    **options: Any,
) -> Findings:
    """The cheapest algorithms that we know for symmetric, asymmetric and 1-sparse tensors, beside the best floors.

    Name some of the families symmetric, asymmetric and sparse to leave out the others. The family large, which is
    symmetric at d = 1,024, takes seconds a trial, and is run only if it is named.
    """
    own = {} if algorithms is None else labelled(algorithms)
    known = _contests()
    contests = {name: known[one_of("family", name, tuple(known))] for name in families or _USUAL}
    jobs: dict[tuple[str, str], Job] = {}
    skipped: dict[str, list[str]] = {family: [] for family in contests}
    for family, contest in contests.items():
        if d is not None:
            contest = contests[family] = contest._replace(problem=dataclasses.replace(contest.problem, d=d))
        entries = dict(contest.entries)
        for name, algorithm in own.items():
            if reason := _refusal(algorithm, contest):
                skipped[family].append(f"{name} is left out, since {reason}.")
            else:
                entries[f"{name} (yours)"] = Entry(algorithm, {"d": contest.problem.d}, 0.1)
        shared = {"problem": contest.problem, "max_n": contest.max_n, "prune": True}
        for name, (algorithm, grid, precision, _) in entries.items():
            arguments = shared | {"algorithm": algorithm, "grid": grid, "precision": precision}
            jobs[family, name] = Job(f"{family}: {name}", sl.frontier, arguments, shown=False)

    def conclude(results: list[Any]) -> Findings:
        from ..presentation.plots.tradeoff import goal_of

        figure, sections = sl.plots.new_figure(len(contests), (8.5, 3.8 * len(contests)), among=results), []
        rows = figure.add_gridspec(len(contests), 1)  # one above another, since each has a legend beside it
        for row, ax in enumerate(figure.axes):
            ax.set_subplotspec(rows[row])
        for (family, contest), ax in zip(contests.items(), figure.axes, strict=True):
            entered = {name: result for (its, name), result in zip(jobs, results, strict=True) if its == family}
            sections.append(_section(family, contest, entered, skipped[family]))
            if drawable := list(filter(goal_of, entered.values())):  # those with trials, on a problem that has floors
                sl.plots.plane(drawable, ax)
            ax.set_title(sections[-1].title)
        name = "-".join(["records", *families])
        return Findings(name=name, title="Records of N·T·s", results=results, figure=figure, sections=sections)

    return conduct(list(jobs.values()), conclude, **options)
