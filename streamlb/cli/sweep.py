"""`streamlb sweep`."""

import functools
import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import click

import streamlb as sl

from ..model import InputError
from ..studies.findings import Findings
from ..studies.jobs import Job, conduct
from . import run
from .catalog import load_file
from .files.options import TableOptions
from .inputs import open_samples, require_defaults
from .specs import Spec, parse_values
from .workbench import Workbench, experiment_options

_FILE_OPTIONS = ("data", *TableOptions._fields)
"""The options that name a file and say how to read it, which are those of `run`."""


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


def _dataset(algorithm: Any, loss: str | None, tolerance: float | None, **source: Any) -> Any:
    if loss is None:
        raise click.UsageError("--data needs --loss, such as SubspaceLoss or mine.py:error, to judge the estimates by")
    rows = open_samples(algorithm, problem=None, n=None, dense=True, shuffle=False, seed=0, **source).rows
    return sl.Dataset(rows=rows, loss=_loss(loss, rows), tolerance=tolerance)


@click.command("sweep", params=[option for option in run.command.params if option.name in _FILE_OPTIONS])
@click.argument("algorithms", metavar="ALGORITHM...", nargs=-1, required=True)
@click.option("--problem", metavar="SPEC", help="A planted problem, such as 'TensorPCA(k=4)'.")
@click.option("-g", "--grid", "axes", metavar="NAME=LIST", multiple=True, help="An axis; repeat it.")
@click.option("--frontier", is_flag=True, help="Compare the thresholds' N, T and s, and find the cheapest product.")
@click.option("--whiten", is_flag=True, help="Centre and decorrelate --data, for the algorithms and the loss alike.")
@click.option("--loss", metavar="SPEC", help="For --data: 'SubspaceLoss(components=2)', or file.py:function.")
@click.option("--tolerance", type=float, help="For --data: the greatest loss that counts as success.")
@experiment_options
def command(
    algorithms: tuple[str, ...], problem: str | None, axes: tuple[str, ...], frontier: bool, **given: Any
) -> None:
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
    source = {name: given.pop(name) for name in (*_FILE_OPTIONS, "whiten", "loss", "tolerance")}
    if (problem is None) == (source["data"] is None):
        raise click.UsageError("give either --problem or --data")
    made, bench = factories(algorithms, grid), Workbench(**given)
    if problem is None:
        first = Spec.parse(algorithms[0]).build(**{"N": 1} | {name: values[0] for name, values in grid.items()})
        subject, judged = source["data"].path.stem, _dataset(first, **source)
    else:
        require_defaults(source, "--loss, --tolerance, --whiten and the options for tables go with --data")
        planted = Spec.parse(problem, "problem")
        subject, judged = planted.name, planted.factory(grid)
    experiment = sl.frontier if frontier else sl.sweep
    jobs = [
        Job(label, experiment, {"problem": judged, "algorithm": each, "grid": grid}) for label, each in made.items()
    ]

    def conclude(results: list[Any]) -> Findings:
        name = f"{'frontier' if frontier else 'sweep'}-{files_name(algorithms, subject)}"
        return Findings(name=name, results=results, figure=sl.plots.overview(results))

    bench.finish(conduct(jobs, conclude, **bench.options))
