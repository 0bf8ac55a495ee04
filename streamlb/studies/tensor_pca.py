"""The main study, and the same measurement of any algorithms on any problem."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import streamlb as sl

from . import gap
from .arguments import ConflictError, Full, Order, Sizes, Strength, file_name, labelled
from .findings import Findings
from .jobs import Job, conduct
from .pairings import Pairing, selected
from .replay import replay

SIZES = (8, 16, 32, 64)
CORNERS = (6, 8, 11, 16, 32)


def _lines(k: int, snr: float, passes: int | None, full: bool, dense: bool) -> list[Pairing]:
    """The exponents rest on the summed sizes, so the precision is spent there."""
    problem = sl.TensorPCA(d=8, k=k, snr=snr)
    given: dict[str, Any] = {} if passes is None else {"passes": passes}
    trace = Pairing("partial trace", problem, sl.PartialTrace(**given), SIZES, (), (k + 1) // 2, 1, 0.15)
    trace = dataclasses.replace(trace, passes_per_log=None if given else 3)
    # Tensor power converges in a few passes once it is under way. More of them act as fresh random starts, which lower
    # its threshold by a power of ln T, so a growing T would bend its exponent.
    power = Pairing("tensor power", problem, sl.TensorPower(**given), SIZES, (), k - 1, 1, 0.3)
    lines = [
        *trace.with_summed((64, 256, 1024, 4096, 16384), (2**17, 2**20), precision=0.05),
        *power.with_summed((64, 1024, 16384), (256, 4096), precision=0.15 if full else 0.25),
    ]
    if k == 4 and snr > 0 and not dense:  # one dense sample at d = 256 would take 34 GB
        lines.append(Pairing("counter descent", problem, sl.CounterDescent(snr=snr), (16, 64, 256), (1024,), 2, 1, 0.1))
    return lines


def _corners(snr: float) -> Job:
    problem, grid = sl.AsymmetricTensorPCA(d=32, k=4, snr=snr), {"corner": CORNERS}
    arguments = {"problem": problem, "algorithm": sl.CornerPower, "grid": grid, "engine": "summed"}
    return Job("corner power", sl.sweep, arguments)


def tpca(
    d: Sizes = None,
    k: Order = 4,
    snr: Strength = 1.0,
    passes: Annotated[int | None, "T; by default ⌈3 ln d⌉ for the partial trace, and 12 for tensor power."] = None,
    full: Full = False,
    **options: Any,
) -> Findings:
    """Tensor PCA: what N·T·s it takes, between a proved floor and the best algorithm.

    The partial trace and tensor power absorb every sample up to d = 64, and sum their passes from there to 16,384. At
    k = 4, counter descent joins them, and corners trade samples for memory on an asymmetric tensor. The full study
    goes to larger d. At dimensions of your own there are no corners, and passes are summed only on request.
    """
    lines = selected(_lines(k, snr, passes, full, dense=options.get("matrix_free") is False), d, options)
    jobs = [line.job(d, full) for line in lines]
    if d is None and k == 4 and any(line.summed for line in lines):
        jobs.append(_corners(snr))
    # A trial at d = 2^20 holds about half a gigabyte, so by default only two run at once.
    jobs = [
        job._replace(shown=False, arguments={"executor": 2} | dict(job.arguments) if full else job.arguments)
        for job in jobs
    ]

    def conclude(results: list[Any]) -> Findings:
        studies, corners = results[: len(lines)], results[len(lines) :]
        costs, power = gap.costs(studies), sl.theory.THEOREM_1.exponent(k)
        replayed = replay(studies[0], jobs[0].arguments["problem"], jobs[0].arguments["algorithm"])
        return Findings(
            name=file_name("tpca", full, k),
            title=f"Tensor PCA at k = {k}, λ = {snr:g}: samples × passes × bits",
            results=results,
            figure=gap.figure(costs, power, corners),
            finding=gap.finding(costs, power, results),
            sections=[gap.exponents(studies, power), *map(gap.trade, corners), *replayed],
        )

    return conduct(jobs, conclude, **options)


def custom(
    problem: Any,
    algorithms: Mapping[str, Any],
    d: Sizes = None,
    over: Mapping[str, Sequence[Any]] | None = None,
    **options: Any,
) -> Findings:
    """Your own algorithms, or your own problem. One run of the first algorithm is replayed as a blackboard protocol.

    Args:
        problem: as for `sl.measure`, and so are `over` and `d`, which is 8, 16, 32 and 64 by default.
        algorithms: each algorithm or protocol, by its label.
    """
    if d is not None and over is not None:
        raise ConflictError("d and over exclude each other")
    shared = {"problem": problem, "over": over or {"d": SIZES if d is None else d}}
    jobs = [
        Job(label, sl.measure, shared | {"algorithm": algorithm}) for label, algorithm in labelled(algorithms).items()
    ]

    def conclude(studies: list[Any]) -> Findings:
        sections = replay(studies[0], problem, jobs[0].arguments["algorithm"])
        figure = sl.plots.overview(studies)
        return Findings(name="custom", results=studies, figure=figure, compared=[studies], sections=sections)

    return conduct(jobs, conclude, **options)
