"""`streamlb sweep`."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

import streamlb as sl

from ..model import InputError
from .specs import Spec, parse_values
from .workbench import Workbench, experiment_options


def parse_axis(text: str) -> tuple[str, list[Any]]:
    """The name and the values in `name=1,2,3`."""
    name, _, values = (part.strip() for part in text.partition("="))
    if not (name.isidentifier() and values):
        raise InputError(f"cannot read the axis {text!r}; write a name and its values, as in d=8,16,32 or N=10..1e4*10")
    return name, parse_values(values)


def comparison(problem: str, algorithms: Sequence[str], grid: Mapping[str, Any]) -> tuple[str, list[dict[str, Any]]]:
    """A name for the files, and the problem, algorithm and label of an experiment for each algorithm."""
    planted = Spec.parse(problem, "problem")
    specs = [Spec.parse(text, "algorithm", "protocol") for text in algorithms]
    if len({issubclass(spec.cls, sl.MemoryBoundedAlgorithm) for spec in specs}) > 1:
        raise InputError("algorithms and protocols count different resources; give them in separate commands")
    names = [spec.name for spec in specs]
    jobs = [
        {
            "problem": planted.factory(grid),
            "algorithm": spec.factory({**grid, "N": None}),
            "label": spec.name if names.count(spec.name) == 1 else text.strip(),
        }
        for spec, text in zip(specs, algorithms, strict=True)
    ]
    return "-".join(dict.fromkeys([*names, planted.name])), jobs


@click.command("sweep")
@click.argument("algorithms", metavar="ALGORITHM...", nargs=-1, required=True)
@click.option("--problem", metavar="SPEC", required=True, help="The problem, such as 'TensorPCA(k=4)'.")
@click.option("-g", "--grid", "axes", metavar="NAME=LIST", multiple=True, required=True, help="An axis; repeat it.")
@click.option("--frontier", is_flag=True, help="Compare the thresholds' N, T and s, and find the cheapest product.")
@experiment_options
def command(algorithms: tuple[str, ...], problem: str, axes: tuple[str, ...], frontier: bool, **options: Any) -> None:
    """Run trials over a grid: success rates if it has N, and otherwise thresholds.

    An axis fills the parameter of its name (T fills `passes`), and can be used in arithmetic.

    \b
      streamlb sweep PartialTrace --problem 'TensorPCA(k=4)' -g d=8,16 -g 'N=32..2048*2'
      streamlb sweep PartialTrace --problem 'TensorPCA(d=16, k=4)' -g T=4,8,16 -g bits=10,14 --frontier
    """
    grid = dict(map(parse_axis, axes))
    if len(grid) < len(axes):
        raise click.UsageError("two axes have the same name; give all its values in one --grid")
    name, jobs = comparison(problem, algorithms, grid)
    bench = Workbench(f"{'frontier' if frontier else 'sweep'}-{name}", **options)
    jobs = [job | {"grid": grid} for job in jobs]
    results = bench.run(sl.frontier if frontier else sl.sweep, *jobs)
    bench.finish(results)
