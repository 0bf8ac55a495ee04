"""`streamlb measure cca`."""

from typing import Any

import click

from ..workbench import Workbench, study_options
from . import pairings


@click.command("cca")
@pairings.sizes_option
@click.option("-k", type=int, default=4, show_default=True, help="The number of views.")
@click.option("--snr", type=float, help="λ.  [default: the largest, (2/π)^(k/2)]")
@study_options
def command(sizes: str | None, k: int, snr: float | None, full: bool, **options: Any) -> None:
    """CCA: the spectral estimator and block scan, against Theorem 4.

    Exhaustive search is shown too, always at k = 2 and half the largest λ.
    """
    bench = Workbench(pairings.file_name("cca", k, 4, full), **options)
    studies = pairings.measure(bench, pairings.cca(k, snr), sizes, full)
    bench.finish(
        studies, figure=pairings.figure(studies), title=f"Canonical correlation analysis at k = {k}, against Theorem 4"
    )
