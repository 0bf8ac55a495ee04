"""The trade-off between samples, passes and memory that a block scan attains."""

from collections.abc import Sequence
from typing import Annotated, Any

import streamlb as sl

from ..presentation.section import Section
from .arguments import ConflictError, Order, Strength
from .findings import Findings
from .jobs import Job, conduct


def _summary(results: list[Any]) -> list[str]:
    import pandas as pd

    from ..presentation.conclusions import extent

    found, text = pd.concat(result.table for result in results).query("~censored"), extent(results, "product", "cost")
    if found.empty:
        return [text]
    passes, bits, cost = (found[name].max() / found[name].min() for name in ("T", "s", "product"))
    text = f"While T varies {passes:.3g}-fold and s {bits:.3g}-fold, N·T·s stays within a factor of {cost:.2f}. {text}"
    margins = (found["product"] / found["floor_product"]).dropna()
    return [text, *[f"It is at least {margins.min():,.1f} times the finite-size floor at the same N."] * any(margins)]


def block_scan(
    d: Annotated[int, "The dimension."] = 8,
    k: Order = 4,
    snr: Strength = 1.0,
    passes: Annotated[Sequence[int], "T."] = (1, 4, 16),
    blocks: Annotated[Sequence[int], "B, which sets s."] = (16, 64, 256, 1024),
    **options: Any,
) -> Findings:
    """Block scan on a 1-sparse tensor: samples, passes and memory trade one for one.

    A pair with T·B above d^k is left out, since its further passes would only read the same samples again.
    """
    problem, jobs = sl.AsymmetricTensorPCA(d=d, k=k, snr=snr, prior="sparse"), []
    for count in passes:
        scans = [sl.BlockScan(passes=count, block=block) for block in blocks]
        if fitting := [scan.block for scan in scans if scan.passes * (scan.block or 1) <= d**k]:
            arguments = {"problem": problem, "algorithm": scans[0], "grid": {"block": fitting}, "precision": 0.1}
            jobs.append(Job(f"T = {scans[0].passes}", sl.sweep, arguments))
    if not jobs:
        raise ConflictError(f"every T·B is above d^k = {d**k:,}; give a larger d, fewer passes or smaller blocks")

    def conclude(results: list[Any]) -> Findings:
        figure = sl.plots.new_figure(2, among=results)
        for ax, y in zip(figure.axes, ("N", "product"), strict=True):
            sl.plots.thresholds(results, ax, x="block", y=y).set_xlabel("scores held at a time, B")
        found = Section("The trade-off of Theorem 2", _summary(results), caption="N and N·T·s at the threshold.")
        return Findings(name="block-scan", title="Block scan", results=results, figure=figure, finding=found)

    return conduct(jobs, conclude, **options)
