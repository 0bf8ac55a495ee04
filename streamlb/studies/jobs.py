"""Running the experiments of a study, one after another."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import streamlb as sl

from ..model.validate import real
from .findings import Findings


class Job(NamedTuple):
    """One experiment of a study.

    Attributes:
        experiment: such as `sl.measure`. `arguments` are its keyword arguments, without the label.
        shown: whether its own table is worth printing, as soon as it is known.
    """

    label: str
    experiment: Callable[..., Any]
    arguments: Mapping[str, Any]
    shown: bool = True

    @property
    def name(self) -> str:
        """The label, told from that of a twin which absorbs every sample."""
        return self.label + " (summed)" * (self.arguments.get("engine") == "summed")

    def run(self, **options: Any) -> Any:
        """The experiment's result, with these options in place of the job's own."""
        return self.experiment(**{"label": self.label, **self.arguments, **options})


def conduct(
    jobs: Sequence[Job],
    conclude: Callable[[list[Any]], Findings],
    *,
    runner: Callable[..., Any] = Job.run,
    seconds: float | None = None,
    **options: Any,
) -> Findings:
    """Run the jobs, and draw the conclusions from their results. A dry run has only costs.

    Args:
        runner: called in place of `Job.run`. The command line's shows progress, and prints each result.
        seconds: the time budget. Each job gets an equal share of what is left.
    """
    deadline = None if seconds is None else time.monotonic() + real("seconds", seconds, 0)
    options = {name: value for name, value in options.items() if value is not None}
    results = []
    for done, job in enumerate(jobs):
        if deadline is not None:
            options["seconds"] = max(0.0, deadline - time.monotonic()) / (len(jobs) - done)
        results.append(runner(job, **options))
    if options.get("dry_run"):
        return Findings(name="dry-run", costs={job.name: cost for job, cost in zip(jobs, results, strict=True)})
    return conclude(results)


def overview(jobs: Sequence[Job], name: str, title: str | None = None, **options: Any) -> Findings:
    """Run the jobs and draw their results together. The exponents of those that fit any are set side by side."""

    def conclude(results: list[Any]) -> Findings:
        compared = [results] if results[0].kind == "study" else []
        return Findings(name=name, title=title, results=results, figure=sl.plots.overview(results), compared=compared)

    return conduct(jobs, conclude, **options)
