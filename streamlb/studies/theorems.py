"""The studies that set the estimators' exponents beside the theorems, one problem at a time or all together."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import streamlb as sl

from ..model.validate import one_of
from ..presentation.section import Section
from . import pairings
from .arguments import Full, Order, Sizes, Strength, file_name
from .findings import Findings
from .jobs import conduct, overview

FAMILIES = {
    "tpca": pairings.symmetric,
    "atpca": pairings.asymmetric,
    "ngca": pairings.ngca,
    "glm": pairings.glm,
    "single-index": pairings.single_index,
    "cca": pairings.cca,
    "parity": lambda: [*pairings.sparse_parity(), *pairings.any_parity()],
    "pca": pairings.covariance,
}


def _compare(
    name: str, title: str, lines: Sequence[pairings.Pairing], d: Sizes, full: bool, options: Mapping[str, Any]
) -> Findings:
    return overview([line.job(d, full) for line in pairings.selected(lines, d, options)], name, title, **options)


def atpca(d: Sizes = None, k: Order = 4, snr: Strength = 1.0, full: Full = False, **options: Any) -> Findings:
    """Asymmetric Tensor PCA against Theorem 2, and the price of asymmetry.

    Matricization and alternating power on asymmetric tensors are drawn beside the partial trace on symmetric ones.
    Each absorbs every sample at small d, and goes on with summed passes.
    """
    lines = [
        *(dataclasses.replace(p, label=f"symmetric: {p.label}") for p in pairings.partial_trace(k, snr)),
        *(dataclasses.replace(p, label=f"asymmetric: {p.label}") for p in pairings.asymmetric_iterations(k, snr)),
    ]
    title = f"The price of asymmetry at k = {k}: Theorem 2 beside Theorem 1"
    return _compare(file_name("atpca", full, k), title, lines, d, full, options)


def ngca(
    d: Sizes = None,
    k: Annotated[int, "The first moment that is not Gaussian."] = 4,
    snr: Annotated[float | None, "λ; by default, the largest that the law's lemma covers."] = None,
    full: Full = False,
    **options: Any,
) -> Findings:
    """NGCA: the spectral estimator, moment power and exhaustive search, against Theorem 3.

    For odd k there is no spectral estimator, and λ is at most 0.033, so the study takes far longer.
    """
    title = f"Non-Gaussian component analysis at k = {k}, against Theorem 3"
    return _compare(file_name("ngca", full, k), title, pairings.ngca(k, snr), d, full, options)


def cca(
    d: Sizes = None,
    k: Annotated[int, "The number of views."] = 4,
    snr: Annotated[float | None, "λ; by default, the largest, (2/π)^(k/2)."] = None,
    full: Full = False,
    **options: Any,
) -> Findings:
    """CCA: the spectral estimator and block scan, against Theorem 4.

    Exhaustive search is shown too, always at k = 2 and half the largest λ.
    """
    title = f"Canonical correlation analysis at k = {k}, against Theorem 4"
    return _compare(file_name("cca", full, k), title, pairings.cca(k, snr), d, full, options)


def parity(
    d: Sizes = None,
    k: Annotated[int, "The size of the sparse parity."] = 3,
    snr: Annotated[float, "Λ, but for elimination, which needs Λ = 1."] = 0.5,
    full: Full = False,
    **options: Any,
) -> Findings:
    """Parity: block scan on k coordinates, and elimination and exhaustive search on any subset."""
    lines = [*pairings.sparse_parity(k, snr), *pairings.any_parity(snr)]
    title = "Learning parities, against Theorem 4 and Corollary 4"
    return _compare(file_name("parity", full, k, usual_k=3), title, lines, d, full, options)


def _row(pairing: pairings.Pairing, study: Any) -> dict[str, str]:
    from ..presentation import wording

    problem, algorithm = pairing.problem, pairing.algorithm
    fitted = study.fit.exponents if study.fit else {}
    polynomial = math.isfinite(pairing.mu)

    def measured(name: str, interval: bool = True) -> str:
        if name not in fitted:
            return "not fitted"
        return str(fitted[name]) if interval else f"{round(fitted[name].value, 2) + 0.0:.2f}"

    bound = ""
    if study.bound and study.bound.exponent:
        bound = f"{study.bound.exponent:g} ({study.bound.name}{', does not cover it' * (study.bound.met is False)})"
    details = [f"k = {problem.k}"] * (problem.k is not None) + ["sparse"] * (problem.prior == "sparse")
    remarks = ["known sign"] * bool(getattr(algorithm, "sign", None)) + ["summed"] * study.summed
    return {
        "estimator": ", ".join([type(algorithm).__name__, *remarks]),
        "problem": ", ".join([type(problem).__name__, *details]),
        "d": wording.values_text(study.fit.sizes) if study.fit else "",
        "N predicted": f"{pairing.eta:g}",
        "N measured": measured("eta"),
        "words predicted": f"{pairing.mu:g}" if polynomial else "exponential",
        "words measured": measured("mu_words", interval=False) if polynomial else "",
        "N·T·s predicted": f"{pairing.eta + pairing.mu:g}" if polynomial else "",
        "N·T·s measured": measured("total", interval=False) if polynomial else "",
        "logarithms aside": measured("total_aside") if polynomial else "",
        "last local slope": f"{study.slopes['total_aside'].iloc[-1]:.2f}" if "total_aside" in fitted else "",
        "bound": bound,
    }


def _finding(lines: Sequence[pairings.Pairing], studies: Sequence[Any]) -> Section:
    """The table, after a sentence on the exponents of N and a figure of them."""
    import pandas as pd

    from ..presentation.plots import canvas

    fits = [(line.eta, *study.fit.eta[:3]) for line, study in zip(lines, studies, strict=True) if study.fit]
    rows = pd.DataFrame(fits, columns=["predicted", "eta", "eta_low", "eta_high"], dtype=float).assign(summed=False)
    ax = sl.plots.new_figure().axes[0]
    canvas.points(ax, rows["predicted"], rows, "eta", None, canvas.next_style(ax), capsize=2)
    ax.axline((1, 1), slope=1, color=canvas.GREY, linestyle="--", linewidth=1)
    ax.set(xlabel="predicted exponent of d in N", ylabel="measured")
    near = ((rows["eta"] - rows["predicted"]).abs() <= 0.25).sum()
    inside = rows["predicted"].between(rows["eta_low"], rows["eta_high"]).sum()
    text = (
        f"Of {len(rows)} fitted exponents of d in N, {near} lie within 0.25 of the prediction, and {inside} have it in "
        "their interval. An interval covers the noise of the trials, and not the logarithms that bend a fit at small d."
    )
    table, caption = pd.DataFrame(map(_row, lines, studies)), "On the dashed line, the two are equal."
    return Section("Exponents of d at the threshold", text, table, ax, caption)


def exponents(*families: str, d: Sizes = None, full: Full = False, **options: Any) -> Findings:
    """One table of measured against predicted exponents, for every estimator or for those of some problems.

    The families of problems are tpca, atpca, ngca, glm, single-index, cca, parity and pca.
    """
    for family in families:
        one_of("family", family, tuple(FAMILIES))
    every = [line for name, make in FAMILIES.items() if name in families or not families for line in make()]
    lines = pairings.selected(every, d, options)
    jobs = [line.job(d, full)._replace(label=f"{type(line.problem).__name__}: {line.label}") for line in lines]

    def conclude(studies: list[Any]) -> Findings:
        return Findings(
            name=file_name("-".join(["exponents", *families]), full),
            title="Measured against predicted exponents",
            results=studies,
            finding=_finding(lines, studies),
        )

    return conduct(jobs, conclude, **options)
