"""`streamlb measure ngca`."""

from typing import Any

import click

from ..workbench import Workbench, study_options
from . import pairings


@click.command("ngca")
@pairings.sizes_option
@click.option("-k", type=int, default=4, show_default=True, help="The first moment that is not Gaussian.")
@click.option("--snr", type=float, help="λ.  [default: the largest that the law's lemma covers]")
@study_options
def command(sizes: str | None, k: int, snr: float | None, full: bool, **options: Any) -> None:
    """NGCA: the spectral estimator, moment power and exhaustive search, against Theorem 3.

    For odd k there is no spectral estimator, and λ is at most 0.033, so the study takes far longer.
    """
    bench = Workbench(pairings.file_name("ngca", k, 4, full), **options)
    studies = pairings.measure(bench, pairings.ngca(k, snr), sizes, full)
    bench.finish(
        studies, figure=pairings.figure(studies), title=f"Non-Gaussian component analysis at k = {k}, against Theorem 3"
    )
