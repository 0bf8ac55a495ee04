"""The study of multi-reference alignment."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

import streamlb as sl

from ..model import context
from ..model.validate import whole
from ..presentation.section import Section
from ..theory.mra import MINIMAX_RATE, cramer_rao
from .arguments import Full, file_name
from .findings import Findings
from .jobs import Job, conduct

if TYPE_CHECKING:
    import pandas as pd

SIGMAS = {2: (0.25, 0.5, 1.0, 2.0), 3: (0.25, 0.5, 0.8)}
"""For each bandwidth s. N grows as σ^(4s - 2), so the harder signal stops sooner."""
FULL_SIGMAS = {2: (*SIGMAS[2], 2.8, 4.0), 3: (*SIGMAS[3], 1.0, 1.4)}
PASSES: dict[Any, tuple[int, ...]] = {
    sl.MRAInvariants: (1,),
    sl.MRALikelihood: (2, 4),
    sl.ModifiedMLE: (2, 4),
    sl.MRAQuasiNewton: (6, 10, 16),
    sl.MRAEM: (8, 12, 24),
    sl.AlignAndAverage: (1, 8),
}
TRIALS, FULL_TRIALS = 80, 400
"""How many trials measure each error."""
_MOST_SAMPLES, _SHOWN_N = 10**9, 10_000


def _hard_signal(bandwidth: int) -> np.ndarray:
    return sl.hard_pair(max(9, 2 * whole("bandwidth", bandwidth, 2) + 1), bandwidth)[0]


def _rate_job(bandwidth: int, sigma: float, trials: int) -> Job:
    """N is such that the error is small next to the signal's orbit, where Theorem 1's asymptotics apply."""
    signal = _hard_signal(bandwidth)
    n = max(4000, math.ceil((cramer_rao(signal, sigma) * bandwidth / 0.2) ** 2))
    if n > _MOST_SAMPLES:
        raise sl.InputError(
            f"bandwidth {bandwidth} at sigma={sigma:g} needs {n:.2g} samples a trial, past the limit of "
            f"{_MOST_SAMPLES:.0e}; lower sigma, or compute the value with sl.theory.mra.cramer_rao"
        )
    arguments = {
        "problem": sl.MRA(signal=signal, sigma=sigma),
        "algorithm": sl.ModifiedMLE(sigma=sigma, shifts="continuous", passes=30),
        "grid": {"N": n},
        "trials": trials,
    }
    return Job(f"bandwidth {bandwidth}, σ = {sigma:g}", _all_trials, arguments, shown=False)


def _all_trials(precision: float | None = None, **arguments: Any) -> Any:
    """A sweep that ignores `precision`, which would be that of a success rate, since errors are measured here."""
    return sl.sweep(**arguments)


def _cost_jobs(problem: sl.MRA, full: bool) -> Iterator[Job]:
    for estimator, passes in PASSES.items():
        given = {} if estimator is sl.AlignAndAverage else {"sigma": problem.sigma}
        arguments = {
            "problem": problem,
            "algorithm": estimator(shifts=problem.shifts, **given),
            "grid": {"T": passes},
            "min_n": 64,
            "max_n": 2**20 if full else 2**15,
            "precision": 0.1 if full else 0.2,
        }
        yield Job(estimator.__name__, sl.frontier, arguments, shown=False)


def rate_table(cells: list[tuple[int, float]], sweeps: list[Any]) -> "pd.DataFrame":
    """√(N · mean ρ²) for each bandwidth and σ, with a t interval on its logarithm."""
    import pandas as pd
    from scipy.special import stdtrit

    rows = []
    for (bandwidth, sigma), sweep in zip(cells, sweeps, strict=True):
        n, count = int(sweep.table["N"][0]), len(sweep.trials)
        row = {"bandwidth": bandwidth, "sigma": sigma, "N": n, "trials": count}
        row |= dict.fromkeys(("unconverged", "error", "error_low", "error_high"), math.nan)
        if count > 1 and sweep.table["stop"][0] != "error":
            squares = n * sweep.trials["distance"] ** 2
            error, quantile = math.sqrt(squares.mean()), stdtrit(count - 1, (1 + sweep.method["confidence"]) / 2)
            margin = math.exp(quantile * squares.sem() / (2 * squares.mean()))
            row |= {"error": error, "error_low": error / margin, "error_high": error * margin}
            row["unconverged"] = int((sweep.trials["converged"] == 0).sum())
        bound = cramer_rao(_hard_signal(bandwidth), sigma, mean=True)
        rows.append(row | {"cramer_rao": bound, "rate": MINIMAX_RATE.error(sigma, 1, bandwidth)})
    return pd.DataFrame(rows)


def _shown_rates(table: "pd.DataFrame") -> "pd.DataFrame":
    shown = table[["bandwidth", "sigma", "N", "trials"]].rename(columns={"sigma": "σ"})
    shown["not converged"] = table["unconverged"].map("{:.0f}".format)
    shown["error·√N"] = [f"{row.error:.3g} [{row.error_low:.3g}, {row.error_high:.3g}]" for row in table.itertuples()]
    shown["Cramér-Rao"] = table["cramer_rao"].map("{:.3g}".format)
    shown["ratio"] = (table["error"] / table["cramer_rao"]).map("{:.2f}".format)
    shown["σ^(2s-1)"] = table["rate"].map("{:.3g}".format)
    return shown.replace(r"^nan.*", "too few trials", regex=True)


def _draw_rates(table: "pd.DataFrame", ax: Any) -> Any:
    from ..presentation.plots import canvas

    for bandwidth, rows in table.groupby("bandwidth"):
        style, sigmas = canvas.next_style(ax), np.geomspace(rows["sigma"].min() / 1.1, rows["sigma"].max() * 1.5, 9)
        errors = canvas.bars(rows["error"], rows["error_low"], rows["error_high"])
        ax.errorbar(rows["sigma"], rows["error"], errors, linestyle="", label=f"bandwidth {bandwidth}", **style)
        bound = [cramer_rao(_hard_signal(bandwidth), sigma, mean=True) for sigma in sigmas]
        ax.plot(sigmas, bound, color=style["color"], linewidth=1)
        power = MINIMAX_RATE.exponent(bandwidth)
        limit = MINIMAX_RATE.hard_constant(bandwidth) * sigmas**power
        label = f"{MINIMAX_RATE.hard_constant(bandwidth):.3g} $\\sigma^{{{power}}}$"
        ax.plot(sigmas, limit, color=style["color"], linewidth=1, linestyle="--", label=label)
    ax.plot([], [], color=canvas.GREY, linewidth=1, label="Cramér-Rao")
    canvas.log_x(ax, sorted(set(table["sigma"])))
    canvas.log_scale(ax, "y")
    ax.set(xlabel="σ", ylabel="ModifiedMLE's error × √N")
    ax.set_ylim(bottom=table["cramer_rao"].min() / 2)
    return canvas.legend(ax)


def _figure(problem: sl.MRA, rates: "pd.DataFrame", frontiers: list[Any]) -> Any:
    algorithms = [
        sl.MRALikelihood(sigma=problem.sigma, shifts=problem.shifts),
        sl.MRAInvariants(sigma=problem.sigma, shifts=problem.shifts),
        sl.AlignAndAverage(shifts=problem.shifts, passes=8),
    ]
    samples = problem.stream(_SHOWN_N)
    with context.trial():
        estimates = {type(each).__name__: each.run(samples, seed=problem.seed).estimate for each in algorithms}
    figure = sl.plots.new_figure(3, (13.5, 4.8))
    by_noise, by_cost, recovered = figure.axes
    _draw_rates(rates, by_noise)
    sl.plots.thresholds(frontiers, by_cost, x="T", y="product")
    sl.plots.recovery(problem, estimates, recovered)
    return figure


def _sections(problem: sl.MRA, rates: "pd.DataFrame", frontiers: list[Any]) -> list[Section]:
    from ..presentation.listings import winners

    ratios = rates[["error", "error_low", "error_high"]].div(rates["cramer_rao"], axis=0).dropna().sort_values("error")
    ends = dict.fromkeys("{:.2f} [{:.2f}, {:.2f}]".format(*row) for row in [*ratios.values[:1], *ratios.values[-1:]])
    found = (
        f"ModifiedMLE's error is {' to '.join(ends)} times the Cramér-Rao value." if ends else "No error was measured."
    )
    return [
        Section(
            "Error against noise: ModifiedMLE on the hard signals of Proposition 7",
            [
                found,
                "The error is the root mean square of ρ, the signal's mean included. Theorem 1 is asymptotic: only at "
                "high noise does the Cramér-Rao value near a multiple of σ^(2s-1), where s is the bandwidth.",
            ],
            _shown_rates(rates),
            caption="Left: measured errors, the Cramér-Rao value by quadrature, and its limit at high noise. Middle: "
            f"N·T·s at equal error. Right: the signal that each estimator recovers from the same {_SHOWN_N:,} samples.",
        ),
        Section(
            f"The cost of a relative error of {problem.tolerance:g} at d = {len(problem.truth)}, σ = {problem.sigma:g}",
            "The signal is a unit vector with every frequency, under discrete shifts. N is where half the trials reach "
            "that error, and each estimator is shown at the cheapest T whose threshold was confirmed.",
            winners({result.label: result for result in frontiers}).drop(columns="cost"),
        ),
    ]


def mra(
    bandwidths: Annotated[Sequence[int], "The hard signals' s."] = (2, 3),
    sigmas: Annotated[Sequence[float] | None, "The hard signals' noise levels; by default, from 0.25 to 2."] = None,
    d: Annotated[int, "The length of the signal on which costs are compared."] = 21,
    sigma: Annotated[float, "Its noise level; its norm is 1."] = 0.4,
    error: Annotated[float, "The relative error at which they are."] = 0.1,
    full: Full = False,
    **options: Any,
) -> Findings:
    """Multi-reference alignment: error against noise, and each estimator's N·T·s at equal error.

    In the full study, the noise goes to σ = 4, and there are more trials.
    """
    known, seed = FULL_SIGMAS if full else SIGMAS, options.get("seed") or 0
    problem = sl.MRA(signal=sl.random_signal(d), sigma=sigma, shifts="discrete", tolerance=error, seed=seed)
    levels = {s: known.get(s, (0.25, 0.35, 0.5)) if sigmas is None else sigmas for s in bandwidths}
    cells = [(s, level) for s in levels for level in levels[s]]
    jobs = [*(_rate_job(*cell, trials=FULL_TRIALS if full else TRIALS) for cell in cells), *_cost_jobs(problem, full)]

    def conclude(results: list[Any]) -> Findings:
        sweeps, frontiers = results[: len(cells)], results[len(cells) :]
        rates = rate_table(cells, sweeps)
        errors, costs = _sections(problem, rates, frontiers)
        return Findings(
            name=file_name("mra", full),
            title="Multi-reference alignment",
            results=frontiers,
            figure=_figure(problem, rates, frontiers),
            finding=errors,
            sections=[costs],
            tables={"rate": rates},
            sources=sweeps,
        )

    return conduct(jobs, conclude, **options)
