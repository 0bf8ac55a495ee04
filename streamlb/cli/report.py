"""`streamlb report`."""

from pathlib import Path

import click

import streamlb as sl

from ..model import InputError
from . import terminal
from .inputs import FILE
from .json_output import described, echo_json, json_option
from .specs import parse_values


@click.command("report")
@click.argument("store", type=click.Path(path_type=Path), default="results")
@click.option("-o", "--output", type=FILE, help="The page to write.  [default: report.html beside the store]")
@click.option("--only", metavar="LIST", help="The numbers of the results to include, such as 1,3..5.  [default: all]")
@click.option("--title", help="The page's heading.")
@click.option("--list", "listing", is_flag=True, help="Only show which results the store holds.")
@json_option
def command(
    store: Path, output: Path | None, only: str | None, title: str | None, listing: bool, as_json: bool
) -> None:
    """Write an HTML report of the results in a store, running nothing.

    STORE is a store's file, or a folder with trials.sqlite; by default, results.
    """
    import pandas as pd

    from ..presentation import wording
    from ..presentation.report import write_report

    store = store / "trials.sqlite" if store.is_dir() else store
    output = output or store.with_name("report.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(f"--output {output} is not allowed; give an .html file")
    with sl.Store(store, create=False) as opened:
        results = dict(enumerate(opened.results(), 1))
    if not results:
        raise InputError(f"{store} holds no saved result; run its experiment again, which resumes from its trials")
    chosen = list(results) if only is None else parse_values(only)
    if not all(number in results for number in chosen):
        raise InputError(f"--only {only} is not allowed; the results are numbered from 1 to {len(results)}")
    results = {number: results[number] for number in chosen}
    if as_json:
        echo_json([described(result) for result in results.values()])
        return
    rows = [
        {
            "number": number,
            "kind": result.kind,
            "name": name,
            "problem": result.problem,
            "sizes": "; ".join(f"{axis} = {wording.values_text(values)}" for axis, values in result.grid.items()),
            "status": wording.status(result),
            "seed": str(result.method["seed"]),
            "trials": wording.count(len(result.trials)),
        }
        for (number, result), name in zip(results.items(), wording.names_of(list(results.values())), strict=True)
    ]
    terminal.table(pd.DataFrame(rows), left=range(1, 6))
    if not listing:
        click.echo(f"\nSaved {write_report(list(results.values()), output, title=title)}")
