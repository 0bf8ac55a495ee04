"""`streamlb measure atpca`."""

import dataclasses
from typing import Any

import click

from ..workbench import Workbench, study_options
from . import pairings


@click.command("atpca")
@pairings.sizes_option
@click.option("-k", type=int, default=4, show_default=True, help="The tensor's order.")
@click.option("--snr", type=float, default=1.0, show_default=True, help="λ.")
@study_options
def command(sizes: str | None, k: int, snr: float, full: bool, **options: Any) -> None:
    """Asymmetric Tensor PCA against Theorem 2, and the price of asymmetry.

    Matricization and alternating power on asymmetric tensors are drawn beside the partial trace on symmetric ones.
    """
    bench = Workbench(pairings.file_name("atpca", k, 4, full), **options)
    _, matricization, alternating, _ = pairings.asymmetric(k, snr)
    lines = [
        dataclasses.replace(pairings.partial_trace(k, snr), label="symmetric: partial trace"),
        *(dataclasses.replace(p, label=f"asymmetric: {p.label}") for p in (matricization, alternating)),
    ]
    studies = pairings.measure(bench, lines, sizes, full)
    bench.finish(
        studies, figure=pairings.figure(studies), title=f"The price of asymmetry at k = {k}: Theorem 2 beside Theorem 1"
    )
