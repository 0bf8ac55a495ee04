"""`streamlb sweep` and `streamlb shrink`."""

import functools
import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import click

import streamlb as sl

from ..model import InputError
from ..studies.jobs import Job, overview
from .catalog import load_file
from .files.options import TableOptions
from .inputs import file_options, open_samples, options, require_defaults
from .specs import Spec, parse_value, parse_values
from .workbench import experiment_options, perform


def parse_axis(text: str) -> tuple[str, list[Any]]:
    """The name and the values in `name=1,2,3`."""
    name, _, values = (part.strip() for part in text.partition("="))
    if not (name.isidentifier() and values):
        raise InputError(f"cannot read the axis {text!r}; write a name and its values, as in d=8,16,32 or N=10..1e4*10")
    return name, parse_values(values)


def factories(algorithms: Sequence[str], axes: Iterable[str]) -> dict[str, Any]:
    """The algorithms or protocols that a command names, by their labels, each as a factory for a grid."""
    specs = [Spec.parse(text, "algorithm", "protocol") for text in algorithms]
    if len({spec.cls._accounting for spec in specs}) > 1:
        raise InputError("algorithms and protocols count different resources; give them in separate commands")
    names, offered = [spec.name for spec in specs], dict.fromkeys([*axes, "N"])
    return {
        spec.name if names.count(spec.name) == 1 else text.strip(): spec.factory(offered)
        for spec, text in zip(specs, algorithms, strict=True)
    }


def files_name(algorithms: Sequence[str], subject: str) -> str:
    """The names of the algorithms' classes, and of what they run on."""
    return "-".join(dict.fromkeys([*(Spec.parse(text).name for text in algorithms), subject]))


def _loss(text: str, rows: Any) -> Any:
    """A ready loss, or a user's function or class. Each is given the rows if it has a parameter of that name."""
    file, _, name = text.rpartition(":")
    if not (file and name.isidentifier()) or isinstance(function := vars(load_file(file)).get(name), type):
        return Spec.parse(text).build(rows=rows)
    if not callable(function):
        raise InputError(f"{file} has no function named {name!r}; define one of an estimate, which returns a number")
    return functools.partial(function, rows=rows) if "rows" in inspect.signature(function).parameters else function


_subject_options = options(
    click.option("--problem", metavar="SPEC", help="A planted problem, such as 'TensorPCA(k=4)'."),
    click.option(
        "--whiten", is_flag=True, help="Centre and decorrelate --data, for the algorithms and the loss alike."
    ),
    click.option("--loss", metavar="SPEC", help="For --data: 'SubspaceLoss(components=2)', or file.py:function."),
    click.option("--tolerance", type=float, help="For --data: the greatest loss that counts as success."),
    click.option("--shuffle/--no-shuffle", default=None, help="For --data: shuffle the rows (the default), or do not."),
    click.option("--level", type=float, help="The success rate that a search looks for.  [default: 0.5]"),
)


def _subject(algorithm: str, grid: dict[str, list[Any]], given: dict[str, Any]) -> tuple[str, Any]:
    """The name of what is to be run on, and its factory. The options that say so are taken out of `given`."""
    problem, loss, tolerance, shuffle = map(given.pop, ("problem", "loss", "tolerance", "shuffle"))
    source = {name: given.pop(name) for name in ("data", "whiten", *TableOptions._fields)}
    if (problem is None) == (source["data"] is None):
        raise click.UsageError("give either --problem or --data")
    if problem is not None:
        message = "--loss, --tolerance, --whiten, --shuffle and the options for tables go with --data"
        require_defaults([*source, "loss", "tolerance", "shuffle"], message)
        planted = Spec.parse(problem, "problem")
        return planted.name, planted.factory(grid)
    first = Spec.parse(algorithm).build(**{"N": 1} | {name: values[0] for name, values in grid.items()})
    if loss is None:
        raise click.UsageError("--data needs --loss, such as SubspaceLoss or mine.py:error, to judge the estimates by")
    rows = open_samples(first, problem=None, n=None, dense=True, shuffle=False, seed=0, **source).rows
    return source["data"].path.stem, sl.Dataset(rows=rows, loss=_loss(loss, rows), tolerance=tolerance, shuffle=shuffle)


@click.command("sweep")
@file_options
@click.argument("algorithms", metavar="ALGORITHM...", nargs=-1, required=True)
@click.option("-g", "--grid", "axes", metavar="NAME=LIST", multiple=True, help="An axis; repeat it.")
@click.option("--frontier", is_flag=True, help="Compare the thresholds' N, T and s, and find the cheapest product.")
@_subject_options
@experiment_options
def command(algorithms: tuple[str, ...], axes: tuple[str, ...], frontier: bool, **given: Any) -> None:
    """Run trials over a grid, on a planted problem or on a data file.

    A grid with N gives success rates, and one without gives thresholds. On --data with no --tolerance it gives losses.
    An axis fills the parameter of its name (T fills `passes`), and can be used in arithmetic.

    \b
      streamlb sweep PartialTrace --problem 'TensorPCA(k=4)' -g d=8,16 -g 'N=32..2048*2'
      streamlb sweep PartialTrace --problem 'TensorPCA(d=16, k=4)' -g T=4,8,16 -g bits=10,14 --frontier
      streamlb sweep Oja PowerPCA --data table.csv --loss SubspaceLoss -g bits=8,12,16 --trials 20
    """
    grid = dict(map(parse_axis, axes))
    if len(grid) < len(axes):
        raise click.UsageError("two axes have the same name; give all its values in one --grid")
    subject, judged = _subject(algorithms[0], grid, given)
    made = factories(algorithms, grid)
    if frontier and len(made) > 1:  # they enter one contest
        made = {"": made}
    experiment = sl.frontier if frontier else sl.sweep
    jobs = [
        Job(label, experiment, {"problem": judged, "algorithm": each, "grid": grid}) for label, each in made.items()
    ]
    perform(functools.partial(overview, jobs, f"{experiment.__name__}-{files_name(algorithms, subject)}"), **given)


@click.command("shrink")
@file_options
@click.argument("algorithm")
@click.option("-n", metavar="N", help="The number of samples.  [default: all the rows of --data]")
@_subject_options
@experiment_options
def shrink(algorithm: str, n: str | None, **given: Any) -> None:
    """Find the smallest formats for an algorithm's fields with which it still succeeds.

    \b
      streamlb shrink TensorPower --problem 'TensorPCA(d=8, k=4)' -n 2000 --level 0.9
      streamlb shrink adam.py:Adam --data table.csv --loss adam.py:error --tolerance 0.05 --level 0.9
    """
    if n is None and given["problem"]:
        raise click.UsageError("--problem needs the number of samples; give -n")
    subject, judged = _subject(algorithm, {}, given)
    ((label, made),) = factories([algorithm], ()).items()
    job = Job(label, sl.shrink, {"problem": judged, "algorithm": made, "n": n and parse_value(n)})
    findings = perform(functools.partial(overview, [job], f"shrink-{files_name([algorithm], subject)}"), **given)
    if any(result.formats is None for result in findings):
        raise InputError("no formats were confirmed")
