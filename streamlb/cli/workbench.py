"""What `sweep` and the studies of `measure` share: their options, running, and the files that they leave."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
from click.core import ParameterSource

from ..model import InputError
from ..studies.findings import Findings
from ..studies.jobs import Job
from . import terminal
from .inputs import ENGINE, FILE, options, seed_option
from .json_output import described, echo_json, json_option
from .specs import parse_value

experiment_options = options(
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        default="results",
        show_default=True,
        help="The folder for the figure, the CSV, the report and the store.",
    ),
    click.option("--name", help="The files' name, without a suffix."),
    click.option("--store", type=FILE, help="Where trials are kept, for resuming.  [default: OUT/trials.sqlite]"),
    click.option("--no-store", is_flag=True, help="Keep no trials."),
    seed_option,
    click.option("--precision", type=float, help="The half-width to reach: relative for a threshold, such as 0.1."),
    click.option("--trials", type=click.IntRange(1), help="The most trials for one cell."),
    click.option("--max-n", metavar="N", help="The greatest N that a search tries."),
    click.option("--no-give-up", is_flag=True, help="Search up to --max-n even where more samples seem not to help."),
    click.option("--seconds", type=click.FloatRange(0), help="A time budget for the trials."),
    click.option("--dense", is_flag=True, help="Form every sample, even where a matrix-free stream would serve."),
    click.option("--engine", type=ENGINE, help="How update is run; summed draws a whole pass at once."),
    click.option("--assume", is_flag=True, help="Skip the check of the samples against the algorithm's requirements."),
    click.option("--keep-going", is_flag=True, help="Let a trial that raises end only its own cell."),
    click.option("-j", "--threads", type=click.IntRange(1), help="How many trials run at once.  [default: cores]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster."),
    click.option("--dry-run", is_flag=True, help="Estimate the cost from a short pilot, and stop."),
    click.option("--latex", is_flag=True, help="Also write each result's table for a paper, as .tex."),
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
    json_option,
)
"""The options whose values `perform` takes."""

_LOCAL = ("out", "name", "store", "no_store", "threads", "scheduler", "latex", "quiet", "as_json")
"""Options that change no number. They name this machine's paths and hosts, which a shared page should not."""


def _command_line() -> str:
    """The running subcommand with its arguments, quoted so that a reader of its report can run it in a POSIX shell."""
    context = click.get_current_context()
    words = context.command_path.removeprefix(context.find_root().command_path).split()
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in _LOCAL or context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        given = context.params[name]
        values = [str(value) for value in (given if parameter.multiple or parameter.nargs != 1 else [given])]
        if not isinstance(parameter, click.Option):
            words += values
        elif parameter.is_flag:
            words.append((parameter.opts if given else parameter.secondary_opts)[-1])
        else:
            words += [word for value in values for word in (parameter.opts[-1], value)]
    return shlex.join(["streamlb", *words])


def perform(study: Callable[..., Findings], default_name: str | None = None, **given: Any) -> Findings:
    """Run a study as the command line asks, show it, and save it as OUT/NAME.*.

    It fails if a trial raised an error, as one may under --keep-going.

    Args:
        given: the values of `experiment_options`, and any further arguments of the study. None leaves its own choice.
    """
    local = SimpleNamespace(**{name: given.pop(name) for name in _LOCAL})
    if local.store and local.no_store:
        raise click.UsageError("--store and --no-store exclude each other")
    if local.threads and local.scheduler:
        raise click.UsageError("--threads and --scheduler exclude each other")
    if local.name and Path(local.name).name != local.name:
        raise click.UsageError(f"--name {local.name} is not a file's name; give the folder with --out")
    store = None if local.no_store else local.store or local.out / "trials.sqlite"
    given |= {
        "max_n": given["max_n"] and parse_value(given["max_n"]),
        "matrix_free": False if given.pop("dense") else None,
        "give_up": False if given.pop("no_give_up") else None,
        "assume": given["assume"] or None,
        "errors": "record" if given.pop("keep_going") else None,
    }

    def run(job: Job, **options: Any) -> Any:
        """Run one experiment, showing its progress and then its result."""
        if not given["dry_run"]:
            local.out.mkdir(parents=True, exist_ok=True)
        try:
            result = job.run(**options, progress=None if local.quiet else terminal.progress(job.name))
        except KeyboardInterrupt:
            if store and store.exists():
                click.echo(f"\nThe trials so far are in {store}; the same command resumes.", err=True, nl=False)
            raise
        if given["dry_run"]:
            click.echo(f"{job.name}\n{result!r}\n")
        elif job.shown:
            terminal.show(result)
        return result

    findings = study(**given, call=_command_line(), store=store, executor=local.scheduler or local.threads, runner=run)
    name = local.name or re.sub(r"[^\w-]+", "-", default_name or findings.name)[:100]
    if not given["dry_run"]:
        for part in findings.summary:
            terminal.section(part)
        click.echo(f"\nSaved {', '.join(map(str, findings.save(local.out, name, latex=local.latex)))}")
    results = [*findings.sources, *findings.results]
    if local.as_json:
        costs = [{"label": k, "trials": c.trials, "seconds": c.seconds, **vars(c)} for k, c in findings.costs.items()]
        tables = [{"kind": "table", "label": f"{name}-{key}", "table": table} for key, table in findings.tables.items()]
        echo_json([*costs, *map(described, results), *tables])
    if failed := sum(int((result.table["stop"] == "error").sum()) for result in results):
        raise InputError(f"a trial raised an error in {failed} of the cells; their notes say why")
    return findings
