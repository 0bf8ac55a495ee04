"""`streamlb measure custom`: any algorithms on any problem."""

from typing import Any

import click

import streamlb as sl

from .. import terminal
from ..replay import replay
from ..sweep import comparison, parse_axis
from ..workbench import Workbench, experiment_options


@click.command("custom")
@click.option(
    "--algorithm",
    "algorithms",
    metavar="SPEC",
    multiple=True,
    required=True,
    help="An algorithm or a protocol, such as 'mine.py:Power(passes=8)'. Repeat it to compare several.",
)
@click.option("--problem", metavar="SPEC", default="TensorPCA(k=4)", show_default=True, help="The problem, without d.")
@click.option("-d", "sizes", metavar="LIST", help="The dimensions.  [default: 8,16,32,64]")
@click.option("--over", metavar="NAME=LIST", help="Another size to vary in place of d, such as sigma=1,2,4.")
@experiment_options
def command(algorithms: tuple[str, ...], problem: str, sizes: str | None, over: str | None, **options: Any) -> None:
    """Your own algorithm, or your own problem.

    \b
      streamlb measure --problem 'mine.py:Sparse(k=3)' --algorithm 'mine.py:Power(passes=8)' -d 16..128*2
    """
    if sizes and over:
        raise click.UsageError("-d and --over exclude each other")
    grid = dict([parse_axis(over or f"d={sizes or '8,16,32,64'}")])
    name, jobs = comparison(problem, algorithms, grid)
    bench = Workbench(name, **options)
    studies = bench.run(sl.measure, *(job | {"over": grid} for job in jobs))
    terminal.show_exponents(studies)
    bench.finish(studies, sections=replay(studies[0], jobs[0]["problem"], jobs[0]["algorithm"], bench.seed))
