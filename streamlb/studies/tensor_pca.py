"""The main study, and the same measurement of any algorithms on any problem."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import protocols
import streamlb as sl

from ..model import StreamlbError, context
from ..model.method import STREAMING
from ..presentation.section import Section
from .arguments import ConflictError, Full, Order, Sizes, Strength, file_name, labelled
from .findings import Findings
from .jobs import Job, conduct
from .pairings import Pairing, selected

SIZES = (8, 16, 32, 64)
CORNERS = (6, 8, 11, 16, 32)
MACHINES = 8
_MOST_BITS = 2**30


def _replay(study: Any, job: Job, tune: Mapping[str, Any] | None) -> list[Section]:
    """Fact 1: run at one of the study's thresholds, as a stream and as a relay, and check that the bits agree.

    Returns:
        The sections for the report: none for a protocol, or if no threshold was found by absorbing every sample.
    """
    from ..experiments.design.preparation import recipe_of
    from ..experiments.running.trial import samples_of

    table, seed = study.table, study.method["seed"]
    if study.accounting != STREAMING:
        return []
    found = table.index[~table["censored"] & ~table["summed"] & (MACHINES * table["T"] * table["s"] <= _MOST_BITS)]
    if found.empty:
        return []
    row = found[(len(found) - 1) // 2]
    size, n = table[study.axis][row].item(), -(-int(table["N"][row]) // MACHINES) * MACHINES
    (axis,) = job.arguments.get("over", ["d"])
    recipe = recipe_of(job.arguments["problem"], job.arguments["algorithm"], {axis: size}, sl.Options(tune=tune or {}))
    chosen = [size, *(table[column][row] for column in study.tuned)]
    cell = [list(cell.labels.values()) for cell in recipe.cells].index(chosen)
    method: Any = recipe.algorithm(cell, n)
    stream = samples_of(recipe.problem(cell, seed), n, table["matrix_free"][row])
    with context.trial():  # the study has already checked this problem's samples, unless it was told not to
        run = method.run(stream, seed=seed, assume=True)
        relayed = protocols.StateRelay(algorithm=method, machines=MACHINES).run(stream, seed=seed, assume=True)
    profile, board, written = run.profile, relayed.parameters, len(relayed.transcript or ())
    last = relayed.turns[-1].bits
    if last != run.state or written != MACHINES * profile.s * profile.T:
        raise StreamlbError(
            f"the relay's bits differ from the streaming run's at {study.axis} = {size}, N = {n}, so something besides "
            "the state is carried between samples; run sl.check on the algorithm"
        )
    title = f"Fact 1: {type(method).__name__} at {study.axis} = {size}, replayed as a blackboard protocol"
    lines = [
        f"The stream (N, T, s) = ({profile.N}, {profile.T}, {profile.s}) is the relay (m, n, b) = ({board.m}, "
        f"{board.n}, {board.b}), which writes {written:,} bits.",
        f"Its last message is the stream's final state, {last[:24].to01()}{'…' * (len(last) > 24)}, in all "
        f"{profile.s:,} bits.",
    ]
    return [Section(title, lines)]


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
    jobs = [line.job(d, full)._replace(shown=False) for line in lines]
    if d is None and k == 4 and any(line.summed for line in lines):
        problem, grid = sl.AsymmetricTensorPCA(d=32, k=4, snr=snr), {"corner": CORNERS}
        arguments = {"problem": problem, "algorithm": sl.CornerPower, "grid": grid, "engine": "summed"}
        jobs.append(Job("corner power", sl.sweep, arguments, shown=False))
    if full and options.get("executor") is None:
        options["executor"] = 2  # a trial at d = 2^20 holds about half a gigabyte

    def conclude(results: list[Any]) -> Findings:
        from . import gap

        studies, corners = results[: len(lines)], results[len(lines) :]
        costs, power = gap.costs(studies), sl.theory.THEOREM_1.exponent(k)
        replayed = _replay(studies[0], jobs[0], options.get("tune"))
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
        sections = _replay(studies[0], jobs[0], options.get("tune"))
        figure = sl.plots.overview(studies)
        return Findings(name="custom", results=studies, figure=figure, compared=[studies], sections=sections)

    return conduct(jobs, conclude, **options)
