"""Confidence bounds on Hellinger information from sampled runs, valid at any number of trials.

Put S = (1 - I_hel)² = Σ_y a(y)². By Cauchy-Schwarz, S is the least value of E[π(V) / w(V | Y)] over all laws w(· | y).
Both bounds follow from that, and docs/information.md derives them.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlb.model import InputError, Source, fits_in_memory, real, root_key, serial_blas, whole
from streamlb.problems import Problem

from ..protocol import Protocol
from ..referee import Referee, locally, rules_for
from .exact import require_protocol, table
from .hellinger import fano, prior_over
from .models import FiniteModel

_SHRINKAGES = (0.003, 0.03, 0.15, 0.5)


@dataclass(frozen=True, repr=False)
class InformationBounds:
    """The outcome of `sampled_information`. Risks are probabilities of not naming V exactly."""

    low: float
    high: float
    """I_hel lies between `low` and `high` with probability at least `confidence`."""
    plug_in: float
    """The information of the observed frequencies. It is too high, badly so where `unseen` is not small."""
    unseen: float
    """The share of trials whose transcript came only once, which estimates the probability of a new one."""
    trials: int
    confidence: float
    blind_risk: float
    """R₀: the risk of the best guess that ignores the board."""
    bayes_risk_high: float
    """An upper confidence bound on the Bayes risk, from a decoder fitted on half the trials and tried on the rest."""

    @property
    def bayes_risk_low(self) -> float:
        """The corrected Fano bound at `high`."""
        return fano(self.high, self.blind_risk).bound

    def __repr__(self) -> str:
        level = f"{100 * self.confidence:g}% confidence, {self.trials:,} trials"
        return table(
            [
                ("Hellinger information", f"{self.low:.4f} to {self.high:.4f}  ({level})"),
                ("plug-in value (too high)", f"{self.plug_in:.4f}  ({self.unseen:.1%} of transcripts came once)"),
                ("blind risk R0", f"{self.blind_risk:.4f}"),
                ("Bayes risk", f"{self.bayes_risk_low:.4f} (Fano) to {self.bayes_risk_high:.4f} (a fitted decoder)"),
            ]
        )


def _counts(parameters: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    counts = np.zeros(shape)
    np.add.at(counts, (parameters, labels), 1)
    return counts


def _most_affinity(fitted: np.ndarray, prior: np.ndarray, held: tuple[np.ndarray, np.ndarray], miss: float) -> float:
    """An upper bound on S: the empirical Bernstein inequality on held-out trials."""
    roots = np.sqrt(prior[:, None] * fitted)
    totals = roots.sum(axis=0)
    guess = np.where(totals > 0, roots / np.where(totals > 0, totals, 1), prior[:, None])
    count, log = len(held[0]), math.log(2 * len(_SHRINKAGES) / miss)
    best = 1.0
    for shrinkage in _SHRINKAGES:
        ratios = prior[:, None] / ((1 - shrinkage) * guess + shrinkage * prior[:, None])
        seen, span = ratios[held], np.ptp(ratios)
        best = min(best, seen.mean() + math.sqrt(2 * seen.var(ddof=1) * log / count) + 7 * span * log / (3 * count - 3))
    return float(best)


def _least_affinity(observed: float, trials: int, miss: float) -> float:
    """A lower bound on S, by Cantelli's inequality for a mean of terms with expectation S and variance S (1 - S)."""
    c = (1 - miss) / miss / trials
    return (observed + c / 2 - math.sqrt(c * observed * (1 - observed) + c * c / 4)) / (1 + c)


def bounds_from(
    parameters: np.ndarray, labels: np.ndarray, prior: np.ndarray, bits: int, confidence: float
) -> InformationBounds:
    """The bounds, from independent draws of V's index and of a label 0, 1, 2, ... for the transcript."""
    from scipy.special import betaincinv

    trials, half, miss = len(labels), len(labels) // 2, (1 - confidence) / 2
    shape = (len(prior), int(labels.max()) + 1)
    fits_in_memory("the table of parameters by transcripts", math.prod(shape), "use fewer trials or parameters")
    counts, fitted = _counts(parameters, labels, shape), _counts(parameters[:half], labels[:half], shape)
    held = (parameters[half:], labels[half:])
    observed = min(1.0, float((np.sqrt(prior[:, None] * counts / trials).sum(axis=0) ** 2).sum()))
    # No transcript tells more than V itself does, or than its own bits can.
    least = max(_least_affinity(observed, trials, miss), float(prior @ prior), 2.0 ** -min(bits, 1000))
    most = max(_most_affinity(fitted, prior, held, miss), least)
    blind = 1 - float(prior.max())
    wrong, tried = int(((fitted + prior[:, None]).argmax(axis=0)[held[1]] != held[0]).sum()), trials - half
    return InformationBounds(
        low=max(0.0, 1 - math.sqrt(most)),
        high=max(0.0, 1 - math.sqrt(least)),
        plug_in=1 - math.sqrt(observed),
        unseen=float((counts.sum(axis=0) == 1).sum() / trials),
        trials=trials,
        confidence=confidence,
        blind_risk=blind,
        bayes_risk_high=min(blind, float(betaincinv(wrong + 1, tried - wrong, 1 - miss))) if wrong < tried else blind,
    )


def _sampler(law: Any, total: int, trials: int, rng: np.random.Generator) -> Callable[[int], Source]:
    """Gives the N samples of a trial, by its number."""
    if isinstance(law, Problem):
        # Each trial reads its own part of the stream, so problems that share a seed do not share noise.
        first = int(rng.integers(2**30))
        source = Source(law.stream(first + trials * total))
        return lambda trial: source.shard(first + trial * total, first + (trial + 1) * total)
    if not callable(law):
        raise InputError(f"a law is {law!r}; give a problem, or a function draw(rng, n) that returns n samples")
    return lambda trial: Source(law(rng, total))


def sampled_information(
    protocol: Protocol,
    model: FiniteModel | Sequence[Any],
    n: int = 1,
    *,
    prior: Any = None,
    trials: int = 4000,
    confidence: float = 0.95,
    seed: int = 0,
) -> InformationBounds:
    """Bound the Hellinger information of a protocol's transcript, for samples of any law.

    The interval holds however many transcripts there are. If they seldom repeat, it is wide.

    >>> import protocols
    >>> laws = [lambda rng, n: rng.normal(-1, size=n), lambda rng, n: rng.normal(1, size=n)]
    >>> found = protocols.sampled_information(protocols.SignVote(machines=3), laws, trials=500)
    >>> found.low < 0.1663 < found.high
    True

    Args:
        model: a `FiniteModel`, or for each value of V a problem or a function `draw(rng, n)`.
        n: the samples on each machine.
        prior: π over those; uniform by default. A `FiniteModel` has its own.
        trials: the number of runs.
        seed: fixes the trials and the public coins. The results are conditional on the coins.
    """
    require_protocol(protocol)
    total, trials = protocol.machines * whole("n", n), whole("trials", trials, 4, 2**26)
    confidence = real("confidence", confidence, 0, 1 - 1e-12, above=True)
    if isinstance(model, FiniteModel):
        if prior is not None:
            raise InputError("prior= was given beside a FiniteModel, which has its own; give it to the model")
        draw, prior = model.draw, model.prior
        model = [lambda rng, n, at=at: draw(at, rng, n) for at in range(len(prior))]
    if not isinstance(model, Sequence) or not model:
        raise InputError(f"model={model!r} is not allowed; give a list with one problem or function for each V")
    weights, rng = prior_over(len(model), prior), np.random.default_rng(root_key(seed, "information trials"))
    samplers = [_sampler(law, total, trials, rng) for law, weight in zip(model, weights, strict=True) if weight]
    weights = weights[weights > 0]
    parameters, labels = rng.choice(len(weights), trials, p=weights), np.empty(trials, np.int64)
    rules = rules_for(protocol, samplers[0](0).sample_shape, total, seed)
    rules.require_room(rules.m, "use fewer machines or bits")
    known: dict[bytes, int] = {}
    with serial_blas:
        for trial, at in enumerate(parameters):
            source = samplers[at](trial)
            if (source.n, source.sample_shape) != (total, rules.shape):
                raise InputError(
                    f"a law gave {source.n} samples of shape {source.sample_shape}; "
                    f"each must give the {total} that it is asked for, of shape {rules.shape}"
                )
            bits = Referee(rules).play(locally(source)).bits
            labels[trial] = known.setdefault(hashlib.sha256(bits.tobytes()).digest(), len(known))
    return bounds_from(parameters, labels, weights, rules.m * rules.b, confidence)
