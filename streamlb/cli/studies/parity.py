"""`streamlb measure parity`."""

from typing import Any

import click

from ..workbench import Workbench, study_options
from . import pairings


@click.command("parity")
@pairings.sizes_option
@click.option("-k", type=int, default=3, show_default=True, help="The size of the sparse parity.")
@click.option("--snr", type=float, default=0.5, show_default=True, help="Λ, but for elimination, which needs Λ = 1.")
@study_options
def command(sizes: str | None, k: int, snr: float, full: bool, **options: Any) -> None:
    """Parity: block scan on k coordinates, and elimination and exhaustive search on any subset."""
    bench = Workbench(pairings.file_name("parity", k, 3, full), **options)
    studies = pairings.measure(bench, [*pairings.sparse_parity(k, snr), *pairings.any_parity(snr)], sizes, full)
    bench.finish(studies, figure=pairings.figure(studies), title="Learning parities, against Theorem 4 and Corollary 4")
