"""What the theory says about an experiment, as plain data."""

import math
from collections.abc import Sequence
from typing import Any

from ... import theory
from ...model.errors import InputError
from ...model.method import STREAMING, Accounting
from ...results import Bound, Exponent, Fit
from ...theory.phases import has_phases


def setting_of(problem: Any) -> dict[str, Any] | None:
    """The arguments of a `theory.Setting` for this problem, without its law; None if the theory does not cover it."""
    try:
        setting = theory.Setting.of(problem)
    except InputError:
        return None
    return {name: getattr(setting, name) for name in ("family", "d", "k", "snr", "prior", "tensor_estimates")}


def floors_of(
    problem: Any, n: int | None, accounting: Accounting, level: float = 0.5, overlap: float | None = None
) -> dict[str, float]:
    """The best finite-size floors on N, s and N·T·s that are proved for this problem, at the threshold `n`.

    A floor that one sample or one bit already meets says nothing, and is left out.
    """
    goal: dict[str, Any] = {"p": level, "rho": overlap or 0.5}
    try:
        samples, bits = theory.least_samples(problem, **goal) or 0.0, theory.least_bits(problem, **goal) or 0.0
        product = max(theory.least_product(problem, n, **goal) or 0.0, n * bits) if n else 0.0
    except InputError:  # past the sizes for which the floors are computed
        return {}
    floors = {"N": samples, "s": bits, STREAMING.product: product if product > (n or 0) else 0.0}
    columns = {name: f"floor_{name}" for name in accounting.resources} | {accounting.product: "floor_product"}
    return {columns[name]: floor for name, floor in floors.items() if name in columns and 1 < floor < math.inf}


def bound_for(
    problems: Sequence[Any], resources: Sequence[dict[str, Any]], fit: Fit | None, accounting: Accounting
) -> Bound | None:
    """The theorem (or, for a protocol, the proposition) about these problems, one for each d."""
    settings = [setting_of(problem) or {} for problem in problems]
    if not all(settings) or len({(s["family"], s["prior"]) for s in settings}) != 1:
        return None
    fitted, streaming = fit.exponents if fit else {}, accounting == STREAMING
    result: Any = (theory.theorem_for if streaming else theory.proposition_for)(problems[-1])
    if result is None:
        return None
    given: dict[str, Any] = {name: fitted.get(name) for name in ("eta", "tau", "mu")}
    if not streaming:
        given = {name: [row[name] for row in resources] for name in ("m", "n", "b")}
    counted = streaming or (len(resources) == len(problems) and all(given["b"]))
    total = result.total(problems, **given) if counted and "total" in fitted else None
    ours = "total_n" if result.counts_snr and not streaming else "total"

    def measured(name: str) -> Exponent | None:
        """What the result counts differs from our product by a power of λ at most, which is known exactly."""
        return fitted[name].moved(total - fitted[ours].value) if total is not None and name in fitted else None

    return Bound(
        name=result.name,
        statement=result.statement,
        counts=result.counts,
        caveat=result.caveat,
        exponent=result.bound(problems),
        checks=result.check(problems, **given) if counted else [],
        has_phases=all(map(has_phases, problems)),
        measured=measured(ours),
        in_words=measured("total_words"),
        aside=measured("total_aside"),
        follows="total_aside" if "total_aside" in fitted else ours,
    )
